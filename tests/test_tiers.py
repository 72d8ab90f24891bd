"""Moving between the tiers: promotion, memory pressure, and the disk tier across a restart."""

import os
import subprocess
import sys
import time

import pytest

from cgroups import V2, cgroup_of
from support import MIB, cannot_run, crash, eventually, memloop, need_root, noise


def test_a_disk_hit_that_is_read_again_returns_to_memory(mount_on, directory):
    mount = mount_on(directory, memory="2m")
    for seed, name in enumerate("abc"):
        directory.put(name, noise(MIB, seed))
        mount.read(name)
    assert mount.tiers("a", "b", "c") == ["disk", "memory", "memory"]
    mount.read("a")
    time.sleep(0.3)
    assert mount.tiers("a") == ["disk"]
    mount.read("a")
    eventually(lambda: mount.tiers("a", "b", "c") == ["memory", "disk", "memory"])
    assert (mount.read("a"), mount.fetched()) == (noise(MIB), 3 * MIB)


def test_a_file_that_is_due_for_memory_can_be_appended_to(mount_on, directory):
    mount = mount_on(directory, memory="4m", block_size="16m")
    (mount.data / "first").write_bytes(noise(2 * MIB))
    (mount.data / "f").write_bytes(noise(MIB))
    (mount.data / "first").unlink()
    assert mount.read("f") == mount.read("f")
    time.sleep(0.01)
    with (mount.data / "f").open("ab", buffering=0) as file:
        for _ in range(200):
            file.write(b"x" * 1000)
            time.sleep(0.0005)
    assert (mount.read("f"), mount.fetched()) == (noise(MIB) + b"x" * 200_000, 0)


def damage(file, offset=5):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(b"damage")


def test_a_damaged_split_is_not_promoted(mount_on, directory):
    mount = mount_on(directory, memory="1m")
    for seed, name in enumerate("ab"):
        directory.put(name, noise(MIB, seed))
        mount.read(name)
    mount.read("a")
    with (mount.data / "a").open("rb") as file:
        file.read(1)
        damage(mount.disk_files()[0])
    eventually(lambda: mount.ls("a")["cached_bytes"] == 0)
    assert mount.read("a") == noise(MIB)


@pytest.fixture
def on_disk(mount_on, store):
    """Two files that were read and one that was written, all in the disk tier."""
    mount = mount_on(store, memory="0")
    for seed, name in enumerate("ab"):
        store.put(name, noise(3 * MIB + 5, seed))
        mount.read(name)
    (mount.data / "c").write_bytes(noise(3 * MIB + 5, 2))
    return mount


def assert_right(mount):
    assert [mount.read(name) for name in "abc"] == [noise(3 * MIB + 5, seed) for seed in range(3)]


@pytest.mark.parametrize("end", ["unmount", "kill"])
def test_the_disk_tier_is_used_again_after_a_restart(on_disk, mount_on, store, end):
    if end == "unmount":
        memloop("unmount", on_disk.path)
    else:
        eventually(lambda: (on_disk.cache_dir / "splits/roll").stat().st_size > 12 * 48)
        crash(on_disk.status()["pid"])
    mount = mount_on(store, after=on_disk, memory="0")
    with open(f"/proc/{mount.status()['pid']}/io") as counters:
        assert int(counters.read().split()[1]) < 3 * MIB
    assert mount.tiers("a", "b", "c") == ["disk"] * 3
    assert_right(mount)
    assert mount.fetched() == 0


def test_what_was_damaged_cut_or_lost_while_stopped_is_fetched_again(on_disk, mount_on, store):
    memloop("unmount", on_disk.path)
    a, b, c = on_disk.disk_files()
    damage(a, MIB + 5)
    os.truncate(b, 2 * MIB + 1)
    c.rename(c.with_name("99"))
    mount = mount_on(store, after=on_disk, memory="0")
    assert_right(mount)
    assert mount.fetched() == MIB + (MIB + 5) + (3 * MIB + 5)
    eventually(lambda: mount.disk_allocated() <= mount.used("invariant", "disk") + 64 * 1024)


@pytest.mark.passthrough
@pytest.mark.parametrize("disk", ["64m", "2m"])
def test_a_reader_that_outlives_the_daemon_never_meets_a_hole(mount_on, directory, disk):
    directory.put("f", noise(3 * MIB))
    mount = mount_on(directory, memory="0")
    if not mount.status()["passthrough"]:
        cannot_run("this test needs passthrough")
    mount.run("warm", mount.data / "f")
    reader = os.open(mount.data / "f", os.O_RDONLY)
    memloop("unmount", mount.path, "--force")
    mount_on(directory, after=mount, memory="0", disk=disk).run("evict", mount.data / "f")
    assert os.pread(reader, 3 * MIB, 0) == noise(3 * MIB)
    os.close(reader)


def test_a_smaller_disk_tier_keeps_the_newest(on_disk, mount_on, store):
    memloop("unmount", on_disk.path)
    mount = mount_on(store, after=on_disk, memory="0", disk="5m")
    assert [mount.ls(name)["cached_bytes"] for name in "abc"] == [0, MIB + 5, 3 * MIB + 5]
    assert mount.disk_allocated() <= 5 * MIB
    assert_right(mount)


@pytest.mark.parametrize("change", ["block size", "damaged roll", "no roll"])
def test_a_disk_tier_that_does_not_fit_is_not_misread(mount_on, directory, change):
    directory.put("f", noise(5 * MIB))
    mount = mount_on(directory, memory="0")
    mount.read("f")
    memloop("unmount", mount.path)
    if change == "damaged roll":
        damage(mount.cache_dir / "splits/roll", 30)
    elif change == "no roll":
        (mount.cache_dir / "splits/roll").unlink()
    mount_on(
        directory, after=mount, memory="0", block_size="2m" if change == "block size" else "1m"
    )
    assert (mount.read("f"), mount.fetched()) == (noise(5 * MIB), 5 * MIB)
    assert len(mount.disk_files()) == 1


@pytest.fixture
def limited():
    """The words that run a command in a cgroup of 400 MiB."""
    need_root()
    cgroup = cgroup_of(os.getpid(), "memory")
    cgroup = (cgroup.parent if V2 else cgroup) / f"memloop-test-{os.getpid()}"
    cgroup.mkdir()
    (cgroup / ("memory.max" if V2 else "memory.limit_in_bytes")).write_text(str(400 * MIB))
    yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]
    eventually(lambda: not (cgroup / "cgroup.procs").read_text())
    cgroup.rmdir()


HOG = """
import sys, time
kept = []
for _ in range(55):
    kept.append(b"x" * (5 << 20))
    time.sleep(0.05)
print("full", flush=True)
sys.stdin.read()
"""


def test_memory_is_given_back_to_a_task_and_taken_again(limited, mount_on, directory):
    mount = mount_on(directory, prefix=limited, memory="320m", disk="400m")
    for name, size in (("pinned", 10), ("open", 10), ("idle", 150)):
        directory.put(name, bytes(size * MIB))
        mount.run("pin" if name == "pinned" else "warm", mount.data / name)
    (mount.data / "written").write_bytes(bytes(40 * MIB))
    (mount.scratch / "f").write_bytes(noise(60 * MIB))
    assert mount.tiers("idle", "written") == ["memory"] * 2
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        (mount.data / "open").open("rb"),
        subprocess.Popen([*limited, sys.executable, "-c", HOG], **pipes) as hog,
    ):
        assert hog.stdout.readline() == b"full\n"
        eventually(lambda: mount.status()["scratch"]["disk_bytes"] > 0)
        assert mount.tiers("pinned", "open") == ["memory"] * 2
        assert mount.status()["memory_usable_bytes"] < 100 * MIB
    assert hog.returncode == 0
    eventually(lambda: mount.status()["memory_usable_bytes"] > 250 * MIB)
    mount.run("evict", mount.data / "idle")
    mount.run("warm", mount.data / "idle")
    assert mount.tiers("idle") == ["memory"]
    assert (mount.scratch / "f").read_bytes() == noise(60 * MIB)
