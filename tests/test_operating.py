"""Bypassing, draining and watching nodes."""

import itertools
import json
import os
import pty
import socket
import subprocess

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from localcluster.site import free_ports
from localcluster.spec import MEMLOOP
from support import MIB, eventually, fetch, memloop, noise

ODD = 'a"\\\n<b>\x1b[2J'


@pytest.fixture
def nodes(coordinator, directory, mount_on):
    """Two, of which `a` has the file `f`."""
    coordinator.start()
    directory.put("f", noise(MIB))
    a, b = (mount_on(directory, coordinator=coordinator.address, node_name=name) for name in "ab")
    a.read("f")
    eventually(lambda: coordinator.nodes() == ["a", "b"])
    eventually(lambda: coordinator.places(a.data / "f") == [("a", "memory")])
    return a, b


def test_a_bypassed_node_uses_the_store_alone_even_after_a_restart(
    coordinator, nodes, directory, mount_on
):
    a, b = nodes
    assert coordinator.ask("bypass", "on", "a")["nodes"] == ["a"]
    (a.data / "g").write_bytes(b"new")
    assert (a.read("f"), directory.get("g"), a.fetched()) == (noise(MIB), b"new", 2 * MIB)
    assert a.tiers("f", "g") == ["memory", None]
    eventually(lambda: coordinator.places(a.data / "f") == [("b", "idle")])

    assert sorted(coordinator.ask("bypass", "on")["nodes"]) == ["a", "b"]
    memloop("unmount", b.path)
    mount_on(directory, after=b)
    assert b.status()["bypassed"]
    assert "bypass off" in memloop("warm", b.data / "f", status=1).stderr

    coordinator.ask("bypass", "off", "a", b.path)
    assert (a.read("f"), a.fetched(), b.status()["bypassed"]) == (noise(MIB), 2 * MIB, False)
    stranger = ["bypass", "on", "c", "--coordinator", coordinator.address]
    assert "no node 'c'" in memloop(*stranger, status=1).stderr


def test_drain_waits_for_open_files_and_then_empties_the_node(coordinator, nodes):
    a, _ = nodes
    a.run("pin", a.data / "f")
    drain = ["drain", "a", "--coordinator", coordinator.address]
    with (a.data / "f").open("rb") as file:
        assert "1 open file" in memloop(*drain, "--drain-timeout=300ms", status=1).stderr
        assert file.read() == noise(MIB)
    memloop(*drain)
    assert (a.total("memory"), a.status()["bypassed"]) == (0, True)
    memloop("unmount", a.path)


def samples(address):
    status, text = fetch(f"http://{address}/metrics")
    assert status == 200
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def value(found, name, **labels):
    [one] = [s for s in found if s.name == f"memloop_{name}" and labels.items() <= s.labels.items()]
    return one.value


def test_metrics_parse_and_names_stay_labels(coordinator, directory, mount_on):
    coordinator.start()
    directory.put("f", noise(MIB))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = {"coordinator": coordinator.address, "node_name": ODD, "metrics_listen": address}
    mount = mount_on(directory, **flags)
    assert mount.read("f") == mount.read("f")
    coordinator.http(
        "/v1/loops", {"id": "7" * 32, "name": ODD, "iteration": 3, "lease_millis": 60_000}
    )
    eventually(lambda: any(node["hit_bytes"] for node in coordinator.ask("status")["nodes"]))
    node, cluster = samples(address), samples(coordinator.address)
    for found in (node, cluster):
        assert [value(found, f"{way}_bytes_total", node=ODD) for way in ("hit", "miss")] == [
            MIB
        ] * 2
        assert value(found, "cached_bytes", region="invariant", tier="memory") == MIB
    assert value(node, "fuse_seconds_bucket", operation="open", le="+Inf") >= 2
    assert value(node, "store_seconds_count", operation="fetch") == 1
    assert value(cluster, "coordinator_seconds_sum", operation="status") > 0
    assert value(cluster, "loop_iteration", loop=ODD) == 3


def test_watch_redraws_a_terminal_through_a_restart(coordinator, directory, mount_on):
    coordinator.start()
    screen, terminal = pty.openpty()
    command = [MEMLOOP, "status", "--watch", "--coordinator", coordinator.address]
    watcher = subprocess.Popen(command, stdout=terminal)

    def shows(words):
        frames = os.read(screen, MIB).replace(b"\x1b[H\x1b[2J", b"")
        assert b"\x1b" not in frames
        return words in frames

    try:
        eventually(lambda: shows(b"No node is attached"))
        coordinator.kill()
        eventually(lambda: shows(b"cannot reach"))
        coordinator.start()
        mount_on(directory, coordinator=coordinator.address, node_name=ODD)
        eventually(lambda: shows(b"<b>\\u{1b}[2J"))
    finally:
        watcher.kill()
        watcher.wait()
        for descriptor in (screen, terminal):
            os.close(descriptor)


def test_each_miss_is_told_by_its_cause(coordinator, nodes, directory):
    (a, b), jobs = nodes, itertools.count(1)

    def read(mount, name, job):
        """As the adapter does."""
        with mount.control() as ask:
            file = ask(describe={"path": name})["file"]["file"]
            ticket = ask(open_split={"file": file, "fill": True, "job": job})["ticket"]
            if ticket["name"]:
                with (mount.path / ".memloop" / ticket["name"]).open("rb", buffering=0) as split:
                    split.read(ticket["end"])
            said = {key: ticket[key] for key in ("split", "outcome")}
            ask(account={"reads": [{"job": job, "bytes": ticket["end"], **said}]})

    def sources(mount, name):
        read(mount, name, job := f"application_1_{next(jobs):04}")

        def told():
            total = json.loads(coordinator.http(f"/v1/explain?job={job}")[1])["total"] or {}
            return [source.removesuffix("_bytes") for source, count in total.items() if count]

        return eventually(told)

    assert (sources(a, "f"), sources(b, "f")) == (["memory"], ["misplaced"])
    directory.put("g", b"one")
    assert sources(a, "g") == ["cold"]
    a.run("evict", a.data / "g")
    assert sources(a, "g") == ["evicted"]
    directory.put("g", b"two")
    assert sources(a, "g") == ["changed"]
    a.run("bypass", "on", a.path)
    assert sources(a, "g") == ["bypassed"]
    table = memloop("explain", "job_1_0002", "--coordinator", coordinator.address).stdout
    assert "HDFS, misplaced" in table and "locality 0%" in table


def test_a_daemon_tells_systemd_once_it_is_ready(fuse, directory, local):
    (local / "m").mkdir()
    mount = ["mount", directory.uri, local / "m", "--foreground", "--cache-dir", local / "cache"]
    level = ["level", "--dry-run", "--state-dir", local / "state"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(local / "notify"))
        manager.settimeout(20)
        for command in (mount, level, ["coordinator", "--listen", "127.0.0.1:0"]):
            env = os.environ | {"NOTIFY_SOCKET": str(local / "notify")}
            with subprocess.Popen([MEMLOOP, *command], env=env) as daemon:
                try:
                    assert b"READY=1" in manager.recv(100)
                    assert (local / "m/data").is_dir() == (command is mount)
                finally:
                    daemon.terminate()
            assert daemon.returncode == 0
