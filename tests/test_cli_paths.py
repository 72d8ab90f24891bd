"""What PATH stands for: globs, and directories in which not every file can be cached."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support import eventually, memloop


@pytest.mark.parametrize("command", ["ls", "warm", "pin", "evict"])
def test_a_file_that_comes_and_goes_does_not_fail_the_rest(directory, mount_on, command):
    mount, done = mount_on(directory), Event()
    directory.put("stays", b"1")

    def flicker():
        while not done.is_set():
            (directory.path / "below").mkdir()
            directory.put("below/flickers", b"22")
            directory.delete("below/flickers")
            (directory.path / "below").rmdir()

    with ThreadPoolExecutor() as pool:
        flickering = pool.submit(flicker)
        try:
            for _ in range(30):
                mount.run(command, mount.data)
        finally:
            done.set()
        flickering.result()
    assert mount.ls("stays")["cached_bytes"] == (command in ("warm", "pin"))


def test_a_name_that_is_not_utf8_is_left_out_unless_it_is_named(directory, mount_on):
    mount, latin = mount_on(directory), os.fsdecode(b"caf\xe9")
    for name in ("plain", latin):
        directory.put(name, b"1")
    done = memloop("warm", mount.data, "--json")
    assert json.loads(done.stdout)["cached_bytes"] == 1
    assert done.stderr == f"memloop: {mount.data}/caf\ufffd is left out: its name is not UTF-8\n"
    assert "not UTF-8" in memloop("warm", mount.data / latin, status=1).stderr


def test_a_file_that_is_being_written_is_left_out_unless_it_is_named(hdfs, mount_on):
    mount = mount_on(hdfs)
    hdfs.put("closed", b"1")
    # In another process, since each child of this one would close the file as it starts.
    copy = ["dd", f"of={mount.data}/open", "bs=64K", "status=none"]
    with subprocess.Popen(copy, stdin=subprocess.PIPE) as writer:
        writer.stdin.write(bytes(3 << 20))
        assert not hdfs.is_closed("open")
        done = memloop("warm", mount.data, "--json", env=mount.env)
        assert json.loads(done.stdout)["files"] == 1
        assert "/open is left out: it is being written" in done.stderr
        assert "being written" in memloop("warm", mount.data / "open", status=1).stderr
        hdfs.delete("closed")
        assert "every file was left out" in memloop("warm", mount.data, status=1).stderr


def test_a_node_with_another_store_fails_a_pin(coordinator, hdfs, directory, mount_on):
    hdfs.put("file", b"1")
    coordinator.start()
    mount_on(directory, coordinator=coordinator.address, node_name="astray")
    eventually(lambda: coordinator.nodes() == ["astray"])
    done = memloop("pin", hdfs.uri, "--coordinator", coordinator.address, env=hdfs.env, status=1)
    assert "/file: node astray: " in done.stderr
    assert "left out" not in done.stderr


NAMES = ["d1/part-0", "d1/part-1", "d1/_SUCCESS", "d2/part-0", "d2/below/x", "e/part-0", "[e]"]


@pytest.mark.parametrize("glob", ["d*/part-?", "{d2,e}", "d[^1]/*"])
def test_a_glob_means_what_it_does_to_hadoop(client, home, cluster, glob):
    for name in NAMES:
        client.put(f"{home}/{name}", b"1")
    listed = client.run("hadoop", "fs", "-ls", "-R", f"{home}/{glob}", stock=True).stdout
    wanted = sorted(line.split()[-1] for line in listed.splitlines() if line.startswith("-"))
    assert wanted
    for root in (client.uri(""), f"{cluster.spec.mountpoint('worker1')}/data"):
        found = client.memloop("ls", f"{root}{home}/{glob}")["files"]
        assert [row["path"].removeprefix(root) for row in found] == wanted
    assert client.memloop("warm", client.uri(f"{home}/{glob}"))["cached_bytes"] == len(wanted)


def test_a_name_stands_for_itself_and_a_glob_must_match(client, home, cluster):
    for name in NAMES:
        client.put(f"{home}/{name}", b"1")
    [row] = client.memloop("ls", client.uri(f"{home}/[e]"))["files"]
    assert row["path"].endswith("/[e]")
    for glob, status, message in (("z*", 1, "nothing matches"), ("{d1", 2, "unclosed")):
        done = memloop("warm", client.uri(f"{home}/{glob}"), env=cluster.env, status=status)
        assert message in done.stderr


@pytest.mark.parametrize(
    ("path", "hint"), [("/no/such", "hdfs:///no/such"), ("/etc", "hdfs:///etc"), ("/no/*", "'hdfs")]
)
def test_a_path_outside_any_mount_may_be_one_of_hdfs(path, hint):
    assert f"for a file of HDFS, write {hint}" in memloop("warm", path, status=1).stderr
