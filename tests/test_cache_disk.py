"""A cache disk that fills up, fails or hangs, and the limits on a sound one."""

import fcntl
import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import MIB, Mount, allocated, crash, eventually, memloop, need_root, noise

EXT4_IOC_SHUTDOWN = 0x8004587D
WITHOUT_FLUSHING = struct.pack("I", 2)


@pytest.fixture
def small_disk(local):
    need_root()
    image, disk = local / "image", local / "disk"
    disk.mkdir()
    subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", image, "48M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def mount(small_disk, mount_on, directory, local):
    """It has only the disk tier, in which is the file `old`."""
    (local / "m").mkdir()
    mount = Mount(local / "m", small_disk / "cache", None)
    mount_on(directory, after=mount, memory="0", disk="16m")
    for seed, name in enumerate(["old", "new"]):
        directory.put(name, noise(6 * MIB, seed))
    mount.run("warm", mount.data / "old")
    yield mount
    memloop("unmount", mount.path, "--force")


def fill(disk):
    for size in ("1M", "4k"):
        command = ["dd", "if=/dev/zero", f"of={disk}/filler", f"bs={size}", "conv=notrunc"]
        subprocess.run([*command, "oflag=append"], capture_output=True)
        os.sync()


@contextmanager
def frozen_disk(disk):
    """Yields a pool: a call that waits for the disk would keep this thread from thawing it."""
    with ThreadPoolExecutor(1) as pool:
        subprocess.run(["fsfreeze", "--freeze", disk], check=True)
        try:
            yield lambda call: pool.submit(call).result(timeout=30)
        finally:
            subprocess.run(["fsfreeze", "--unfreeze", disk], check=True)


def assert_works(mount, directory):
    (mount.data / "written").write_bytes(noise(3 * MIB, 2))
    assert directory.get("written") == noise(3 * MIB, 2)
    assert [mount.read(name) for name in ("old", "new")] == [noise(6 * MIB, n) for n in (0, 1)]


def test_a_full_disk_is_left_until_it_has_room_again(small_disk, mount, directory):
    fill(small_disk)
    assert_works(mount, directory)
    assert "No space left" in mount.status()["disk_fault"]
    eventually(lambda: mount.disk_allocated() == 0)
    assert_works(mount, directory)
    (small_disk / "filler").unlink()
    eventually(lambda: not mount.status()["disk_fault"], seconds=60)
    assert_works(mount, directory)
    assert mount.tiers("old", "new") == ["disk"] * 2


def test_copies_give_way_to_scratch_on_a_disk_that_others_have_filled(small_disk, mount):
    fill(small_disk)
    (mount.scratch / "f").write_bytes(noise(4 * MIB))
    assert (mount.scratch / "f").read_bytes() == noise(4 * MIB)


def test_a_mount_starts_again_on_a_full_disk(small_disk, mount, mount_on, directory):
    memloop("unmount", mount.path)
    fill(small_disk)
    mount_on(directory, after=mount, memory="0", disk="16m")
    assert_works(mount, directory)


@pytest.mark.parametrize("disk", ["0", "16m"])
def test_nothing_waits_for_a_frozen_disk_to_thaw(small_disk, mount_on, store, local, disk):
    mount = Mount(local / "m", small_disk / "cache", store.env)
    mount.path.mkdir()
    mount_on(store, after=mount, memory="4m", disk=disk)
    for seed, name in enumerate(["old", "hit", "cold"]):
        store.put(name, noise(2 * MIB, seed))
    mount.run("warm", mount.data / "old")
    mount.run("warm", mount.data / "hit")

    def work():
        assert [mount.read(name) for name in ("cold", "hit")] == [noise(2 * MIB, n) for n in (2, 1)]
        (mount.scratch / "f").write_bytes(b"in memory")
        (mount.scratch / "f").unlink()
        (mount.data / "written").write_bytes(noise(3 * MIB))
        assert store.get("written") == noise(3 * MIB)
        eventually(lambda: disk == "0" or "overdue" in mount.status()["disk_fault"])

    try:
        with frozen_disk(small_disk) as without_hanging:
            without_hanging(work)
        eventually(lambda: not mount.status()["disk_fault"])
        assert [mount.read(name) for name in ("old", "written")] == [noise(n * MIB) for n in (2, 3)]
    finally:
        memloop("unmount", mount.path, "--force")


def test_a_restart_keeps_all_of_a_disk_tier_of_the_default_size(small_disk, directory, local):
    mount = Mount(local / "m", small_disk / "cache", None)
    mount.path.mkdir()
    directory.put("big", noise(16 * MIB))
    flags = ["--memory=0", "--block-size=1m", f"--cache-dir={mount.cache_dir}"]
    for fetched in (16 * MIB, 0):
        memloop("mount", directory.uri, mount.path, *flags)
        try:
            assert mount.run("warm", mount.data / "big")["fetched_bytes"] == fetched
        finally:
            memloop("unmount", mount.path)


def test_a_failed_disk_is_taken_out_of_use(small_disk, mount, directory):
    root = os.open(small_disk, os.O_RDONLY)
    fcntl.ioctl(root, EXT4_IOC_SHUTDOWN, WITHOUT_FLUSHING)
    os.close(root)
    assert_works(mount, directory)
    assert "Input/output error" in mount.status()["disk_fault"]
    assert_works(mount, directory)


def test_the_limits_hold_at_five_times_the_capacity_and_across_a_crash(directory, mount_on):
    limits, names = {"memory": "6m", "disk": "10m"}, "abcdefgh"
    mount = mount_on(directory, **limits)
    for name in names:
        directory.put(name, noise(5 * MIB, name))

    def work(name):
        for _ in range(2):
            (mount.data / f"{name}.out").write_bytes(mount.read(name)[::-1])
            assert mount.read(f"{name}.out") == noise(5 * MIB, name)[::-1]

    for _ in range(2):
        with ThreadPoolExecutor(len(names)) as pool:
            workers = [pool.submit(work, name) for name in names]
            while not all(worker.done() for worker in workers):
                regions = mount.status()["regions"].values()
                assert sum(region["memory_bytes"] for region in regions) <= 6 * MIB
                assert sum(region["disk_bytes"] for region in regions) <= 10 * MIB
            assert [worker.result() for worker in workers] == [None] * len(names)
        eventually(lambda: mount.memory_allocated() == mount.total("memory") <= 6 * MIB)
        eventually(lambda: 0 < mount.disk_allocated() == mount.total("disk") <= 10 * MIB)
        crash(mount.status()["pid"])
        mount_on(directory, after=mount, **limits)
        assert mount.disk_allocated() <= 10 * MIB


@pytest.fixture
def two_disks(small_disk, mount_on, directory):
    """Eight files of 2 MiB are spread over `--cache-dir` and the small disk."""
    mount = mount_on(directory, memory="0", disk=f"12m,{small_disk}/more=12m")
    for number in range(8):
        directory.put(str(number), noise(2 * MIB, number))
    mount.run("warm", mount.data)
    yield mount
    memloop("unmount", mount.path, "--force")


def read_all(mount):
    """Returns how much came from the store."""
    before = mount.fetched()
    assert [mount.read(str(n)) for n in range(8)] == [noise(2 * MIB, n) for n in range(8)]
    return mount.fetched() - before


def test_several_disks_each_keep_to_their_limit(two_disks, small_disk, mount_on, directory):
    assert read_all(two_disks) == 0
    memloop("unmount", two_disks.path)
    mount_on(directory, after=two_disks, memory="0", disk=f"12m,{small_disk}/more=12m")
    two_disks.run("restart", two_disks.path)
    assert read_all(two_disks) == 0
    directory.put("large", noise(40 * MIB))
    for name in ("large", "0", "1", "2", "3", "4", "5", "6", "7"):
        two_disks.read(name)
    for disk in two_disks.status()["disks"]:
        files = Path(disk["directory"], "splits")
        assert 0 < disk["used_bytes"] <= 12 * MIB
        eventually(lambda files=files: allocated(files.glob("[0-9]*")) <= 12 * MIB)


def test_a_disk_that_hangs_costs_only_its_own_part(two_disks, small_disk, directory):
    for number in range(8, 11):
        directory.put(str(number), noise(2 * MIB, number))
    with frozen_disk(small_disk) as soon:
        for number in range(8, 11):
            assert soon(lambda n=number: two_disks.read(str(n))) == noise(2 * MIB, number)
            eventually(lambda: soon(two_disks.status)["disk_fault"])
        first, second = soon(two_disks.status)["disks"]
        assert (first["fault"], bool(second["fault"])) == ("", True)
        before = soon(two_disks.fetched)
        assert soon(lambda: two_disks.read("10")) and soon(two_disks.fetched) == before
    eventually(lambda: not two_disks.status()["disk_fault"], seconds=60)


def test_a_mount_starts_and_restarts_without_a_disk_that_has_failed(
    two_disks, small_disk, mount_on, directory
):
    memloop("unmount", two_disks.path)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    mount_on(directory, after=two_disks, memory="0", disk=f"16m,{small_disk}/more=12m")
    two_disks.run("restart", two_disks.path)
    assert read_all(two_disks) == 8 * MIB
    first, second = two_disks.status()["disks"]
    assert first["fault"] == "" and "Read-only" in second["fault"]


def test_a_bad_list_of_disks_is_refused(fuse, directory, local):
    (local / "m").mkdir()
    for disks, cause in [
        (f"1g,{local}/a", "DIR=SIZE"),
        (f"{local}/a=1", "unit"),
        ("a=1g", "from the root"),
        (f"{local}/a=1g,{local}/a/=2g", "already"),
        (f"{local}/a=1g,{local}/a/b=1g", "overlap"),
        (f"1g,{local}/cache=1g", "overlap"),
    ]:
        words = [directory.uri, local / "m", "--cache-dir", local / "cache", "--disk", disks]
        assert cause in memloop("mount", *words, status=2).stderr
    assert sorted(path.name for path in local.iterdir()) == ["m", "store"]
