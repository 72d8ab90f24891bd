"""Machines whose names resolve as they do at real sites. Each is a namespace of its own."""

import subprocess

import pytest

from localcluster.site import free_ports
from localcluster.spec import MEMLOOP
from support import eventually, fetch, need_root

SCRIPT = """
mount --bind "$0/hosts" /etc/hosts
mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf
hostname worker1
RESOLV_MULTI=on exec "$@"
"""


@pytest.fixture
def start(local):
    """Starts a daemon on a machine called worker1, which has `hosts` and no DNS."""
    need_root()
    daemons = []

    def start(hosts, *words):
        (local / "hosts").write_text(hosts)
        (local / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        command = ["unshare", "--mount", "--uts", "sh", "-ec", SCRIPT, local, MEMLOOP, *words]
        daemons.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return daemons[-1].stderr

    yield start
    for daemon in daemons:
        daemon.terminate()
        daemon.communicate()


@pytest.fixture
def mount_words(fuse, local, directory):
    (local / "mount").mkdir()
    return ["mount", directory.uri, local / "mount", f"--cache-dir={local}/cache", "--foreground"]


@pytest.mark.parametrize(
    ("hosts", "canonical"),
    [
        ("127.0.1.1 worker1.example.com worker1\n", "worker1.example.com"),
        ("127.0.0.9 rack7-03\n::1 worker1\n127.0.0.9 worker1\n", "rack7-03"),
        ("127.0.0.1 localhost\n", "worker1"),
    ],
)
def test_a_node_has_its_node_managers_name_and_answers_to_its_host_name(
    start, mount_words, coordinator, hosts, canonical
):
    coordinator.start()
    start(hosts, *mount_words, f"--coordinator={coordinator.address}")
    assert eventually(coordinator.nodes) == [canonical]
    for name in (canonical, "worker1"):
        assert len(coordinator.ask("bypass", "off", name)["nodes"]) == 1


def test_a_name_is_served_on_each_of_its_addresses(start, mount_words):
    hosts, (port, metrics) = "127.0.1.1 master\n127.0.0.9 master\n", free_ports(2)
    assert "listening" in start(hosts, "coordinator", f"--listen=master:{port}").readline()
    log = start(hosts, *mount_words, f"--metrics-listen=master:{metrics}")
    assert any("mounted" in line for line in log)
    for address in ("127.0.1.1", "127.0.0.9"):
        assert fetch(f"http://{address}:{port}/v1/status")[0] == 200
        assert fetch(f"http://{address}:{metrics}/metrics")[0] == 200


@pytest.mark.timeout(60)
def test_a_name_that_no_other_machine_can_reach_gets_a_warning(start):
    [port] = free_ports(1)
    log = start("127.0.1.1 master\n", "coordinator", f"--listen=master:{port}")
    assert f"listening on 127.0.1.1:{port}" in log.readline()
    assert "no other machine can attach" in log.readline()
