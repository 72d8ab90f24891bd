"""Commands on a directory in which not every file can be cached."""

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
