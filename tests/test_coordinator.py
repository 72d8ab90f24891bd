"""The coordinator with real nodes."""

import re
import subprocess

from localcluster.spec import MEMLOOP
from support import MIB, eventually, frozen, memloop, noise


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
    with frozen(a.status()["pid"]):
        eventually(lambda: coordinator.nodes() == ["b"])
        assert coordinator.places(b.data / "f") == [("b", "idle")]
    eventually(lambda: coordinator.places(b.data / "f") == [("a", "memory")])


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


def test_a_frozen_node_is_named_and_keeps_no_other_from_evicting(coordinator, hdfs, mount_on):
    coordinator.start()
    hdfs.put("f", b"x")
    a, b = (mount_on(hdfs, coordinator=coordinator.address, node_name=name) for name in "ab")
    assert a.read("f") == b.read("f")
    eventually(lambda: coordinator.nodes() == ["a", "b"])
    evict = ("evict", hdfs.uri, "--coordinator", coordinator.address)
    with frozen(a.status()["pid"]):
        # It is frozen during the call, unless this machine is so slow that it is down already.
        done = subprocess.run([MEMLOOP, *evict], env=hdfs.env, capture_output=True, text=True)
        assert re.search(r"(failed: node|left out:) a$", done.stderr), done.stderr
        assert "Evicted 1 B" in done.stdout and b.ls("f")["cached_bytes"] == 0
        assert "down, and are left out: a" in memloop(*evict, env=hdfs.env).stderr
        shown = memloop("status", "--coordinator", coordinator.address).stdout
        assert re.search(r"^a .* down: it fell silent", shown, re.M)
    eventually(lambda: coordinator.ask("status")["departures"] == [])
