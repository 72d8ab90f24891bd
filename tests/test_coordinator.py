"""The coordinator with real nodes."""

import json
import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from localcluster.spec import MEMLOOP
from support import MIB, eventually, memloop, noise


class Coordinator:
    def __init__(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.process = None

    def start(self, *flags):
        command = [MEMLOOP, "coordinator", "--listen", self.address, "--node-timeout=2s", *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "listening" in self.process.stderr.readline()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def ask(self, *arguments):
        return json.loads(memloop(*arguments, "--coordinator", self.address, "--json").stdout)

    def nodes(self, *flags):
        return [node["name"] for node in self.ask("status", *flags)["nodes"]]

    def places(self, path):
        return [(split["node"], split["reason"]) for split in self.ask("place", path)["splits"]]


@pytest.fixture
def coordinator():
    made = Coordinator()
    yield made
    made.kill()


def test_splits_are_reported_and_a_restart_rebuilds_the_catalog(coordinator, directory, mount_on):
    coordinator.start()
    directory.put("f", noise(2 * MIB))
    a = mount_on(directory, coordinator=coordinator.address, node_name="a", memory="0")
    b = mount_on(directory, coordinator=coordinator.address, node_name="b")
    a.read("f")
    with (b.data / "f").open("rb", buffering=0) as file:
        file.read(1)
    expected = [("b", "memory"), ("a", "disk")]
    eventually(lambda: coordinator.places(a.data / "f") == expected)

    coordinator.kill()
    assert a.read("f") == noise(2 * MIB)
    assert (
        "cannot reach" in memloop("status", "--coordinator", coordinator.address, status=1).stderr
    )
    coordinator.start()
    eventually(lambda: coordinator.places(a.data / "f") == expected)

    b.run("evict", b.data)
    eventually(lambda: coordinator.places(a.data / "f") == [("a", "disk")] * 2)


def test_a_silent_node_expires_and_comes_back(coordinator, directory, mount_on):
    coordinator.start()
    directory.put("f", b"x")
    a, b = (mount_on(directory, coordinator=coordinator.address, node_name=name) for name in "ab")
    a.read("f")
    eventually(lambda: coordinator.nodes() == ["a", "b"])
    pid = a.status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        eventually(lambda: coordinator.nodes() == ["b"])
        assert coordinator.places(b.data / "f") == [("b", "idle")]
    finally:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: coordinator.places(b.data / "f") == [("a", "memory")])


def test_another_address_needs_a_secret(coordinator):
    refusal = memloop("coordinator", "--listen", f"0.0.0.0:{coordinator.port}", status=2).stderr
    assert "--secret-file" in refusal
    assert "--insecure" in refusal


def test_a_secret_keeps_out_whoever_lacks_it(coordinator, directory, mount_on, local):
    right, wrong, weak = local / "right", local / "wrong", local / "weak"
    right.write_text("a-secret-of-enough-length\r\n")
    wrong.write_text("a-secret-of-enough-lengtH\n")
    weak.write_text("short\n")
    assert "at least 16" in memloop("coordinator", "--secret-file", weak, status=1).stderr
    coordinator.start("--secret-file", right)
    mount_on(directory, coordinator=coordinator.address, node_name="out", secret_file=wrong)
    mount_on(directory, coordinator=coordinator.address, node_name="in", secret_file=right)
    eventually(lambda: coordinator.nodes("--secret-file", right) == ["in"])
    assert "secret" in memloop("status", "--coordinator", coordinator.address, status=1).stderr
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        direct.open(f"http://{coordinator.address}/v1/status")


def test_an_hdfs_uri_reaches_the_whole_cluster(client, home):
    data = noise(6 * MIB)
    client.put(f"{home}/f", data, blocksize=MIB, replication=2)
    uri = client.uri(home)
    assert {split["reason"] for split in client.memloop("place", uri)["splits"]} == {"replica"}
    assert client.memloop("pin", uri)["fetched_bytes"] == len(data)
    [row] = client.memloop("ls", uri)["files"]
    assert (row["nodes"], row["pinned_bytes"]) == (["worker1", "worker2"], len(data))
    assert client.memloop("warm", uri)["fetched_bytes"] == 0
    assert client.memloop("evict", uri)["bytes"] == 0
    assert client.memloop("unpin", uri)["bytes"] == len(data)
    assert client.memloop("evict", uri)["bytes"] == len(data)
    assert client.memloop("ls", uri)["files"][0]["nodes"] == []
    assert client.get(f"{home}/f") == data
