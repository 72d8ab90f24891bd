"""A node that is short of descriptors, or has many readers."""

import os
import resource
from contextlib import ExitStack
from pathlib import Path

from support import KIB, MIB, memloop, noise


def test_more_files_can_be_pinned_than_the_daemon_has_descriptors(directory, mount_on):
    mount = mount_on(directory, prefix=["prlimit", "--nofile=256"])
    (mount.data / "many").mkdir()
    for number in range(300):
        directory.put(f"many/{number}", b"x")
    mount.run("pin", mount.data / "many")
    assert mount.status()["pinned_bytes"] == 300 * 4 * KIB


def test_a_shortage_of_descriptors_is_named_and_costs_no_pin(directory, mount_on):
    mount = mount_on(directory)
    directory.put("f", noise(MIB))
    mount.run("pin", mount.data / "f")
    pid = mount.status()["pid"]
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    # The store's file gets the last one, and the cached file none.
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(set(range(1000)) - used) + 1, limits[1]))
    assert mount.read("f") == noise(MIB)
    assert "Too many open files" in memloop("warm", mount.data / "f", status=1).stderr
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert (mount.status()["pinned_bytes"], mount.tiers("f")) == (MIB, ["memory"])


def test_readers_of_uncached_data_share_a_bounded_buffer(directory, mount_on):
    mount, data = (
        mount_on(directory, memory="0", disk="0", block_size="16m"),
        noise(300 * MIB // 8) * 8,
    )
    directory.put("f", data)
    with ExitStack() as stack:
        for offset in range(0, len(data), MIB):
            file = stack.enter_context((mount.data / "f").open("rb", buffering=0))
            assert os.pread(file.fileno(), 100, offset) == data[offset : offset + 100]
        status = Path(f"/proc/{mount.status()['pid']}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) * KIB < 128 * MIB
