"""`scratch/`: POSIX, spilling, and its limits."""

import fcntl
import mmap
import os
import random
import re
import subprocess

import pytest

from localcluster import cluster as clusters
from localcluster.client import Client
from localcluster.spec import TARGET, Host, Spec
from support import KIB, MIB, NOBODY, as_nobody, eventually, fails_with, memloop, need_root, noise

TOOLS = TARGET / "tools/bin"


@pytest.fixture
def small(mount_on, directory):
    """Room for 2 MiB in memory, and 8 MiB on disk."""
    return mount_on(directory, memory="4m", disk="8m")


def held(mount):
    scratch = mount.status()["scratch"]
    return scratch["memory_bytes"], scratch["disk_bytes"]


def test_a_file_spills_in_its_middle_and_is_never_uploaded(small, directory):
    data = noise(5 * MIB + 7)
    (small.scratch / "f").write_bytes(data)
    memory, disk = held(small)
    assert MIB < memory <= 2 * MIB and memory + disk == 5 * MIB + 4 * KIB
    assert small.used("variant", "memory") == memory
    assert (small.scratch / "f").read_bytes() == data
    assert (os.listdir(small.data), small.status()["store_bytes_written"]) == ([], 0)
    (small.scratch / "f").unlink()
    eventually(lambda: held(small) == (0, 0))
    assert os.listdir(small.cache_dir / "memloop-scratch") == []


def test_cached_copies_give_way_and_then_space_runs_out_with_nothing_lost(small, directory):
    directory.put("read", noise(6 * MIB))
    small.read("read")
    (small.data / "written").write_bytes(noise(3 * MIB))
    room = os.statvfs(small.scratch)
    assert room.f_bavail * room.f_frsize == 10 * MIB
    data = noise(10 * MIB, 1)
    with (small.scratch / "f").open("wb", buffering=0) as file:
        for offset in range(0, len(data), 64 * KIB):
            file.write(data[offset : offset + 64 * KIB])
        with fails_with("ENOSPC"):
            file.write(b"x")
        with fails_with("ENOSPC"):
            os.posix_fallocate(file.fileno(), 0, 1 << 50)
    assert os.statvfs(small.scratch).f_bavail == 0
    assert (small.read("read"), small.read("written")) == (noise(6 * MIB), noise(3 * MIB))
    assert (small.scratch / "f").read_bytes() == data


def test_random_operations_match_a_plain_file(small, local):
    rng, spilled = random.Random(1), False
    files = [os.open(home / "f", os.O_RDWR | os.O_CREAT) for home in (small.scratch, local)]
    for step in range(600):
        offset, size = rng.randrange(6 * MIB), rng.randrange(1, 200 * KIB)
        spilled = spilled or all(held(small))
        match rng.randrange(8):
            case 0:
                [os.ftruncate(file, offset) for file in files]
            case 1:
                [os.posix_fallocate(file, offset, size) for file in files]
            case 2 | 3 | 4:
                [os.pwrite(file, noise(size, step), offset) for file in files]
            case _:
                os.posix_fadvise(files[0], 0, 0, os.POSIX_FADV_DONTNEED)
                assert os.pread(files[0], MIB, offset) == os.pread(files[1], MIB, offset), step
    assert spilled
    [os.close(file) for file in files]
    assert (small.scratch / "f").read_bytes() == (local / "f").read_bytes()


def test_what_a_node_manager_needs(small):
    top = small.scratch
    (top / "a").mkdir(0o710)
    (top / "a/run").write_text("#!/bin/sh\necho ran\n")
    (top / "a/run").chmod(0o500)
    (top / "a").rename(top / "b")
    (top / "link").symlink_to("b/run")
    (top / "hard").hardlink_to(top / "b/run")
    assert subprocess.check_output(top / "link") == b"ran\n"
    assert ((top / "b").stat().st_mode & 0o7777, (top / "hard").stat().st_nlink) == (0o710, 2)
    assert sorted(os.listdir(top)) == ["b", "hard", "link"]
    with (top / "f").open("w+b") as file, (top / "f").open("rb") as other:
        (top / "f").unlink()
        file.truncate(3 * MIB)
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:] = noise(3 * MIB)
        fcntl.flock(file, fcntl.LOCK_EX)
        with fails_with("EAGAIN"):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with (top / "copy").open("wb") as copy:
            assert os.sendfile(copy.fileno(), other.fileno(), MIB, MIB) == MIB
    assert (top / "copy").read_bytes() == noise(3 * MIB)[MIB : 2 * MIB]
    with fails_with("EXDEV"):
        (top / "copy").rename(small.data / "copy")


def test_users_are_kept_apart(small):
    need_root()
    top = small.scratch
    (top / "private").mkdir(0o700)
    (top / "private/open").write_text("x")
    (top / "secret").touch(0o600)
    os.mkfifo(top / "fifo", 0o600)
    for refused in (
        "cat private/open",
        "cat secret",
        "rm -f secret",
        "chmod 644 secret",
        "ln secret l",
        "exec 3<>fifo",
    ):
        assert as_nobody(f'cd "$1" && {refused}', top).returncode != 0, refused
    assert (
        as_nobody('cd "$1" && echo x > own && chmod 4755 own && echo y >> own', top).returncode == 0
    )
    assert ((top / "own").stat().st_uid, (top / "own").stat().st_mode & 0o7777) == (NOBODY, 0o755)


def test_it_cannot_be_evicted(small):
    assert "only files under" in memloop("evict", small.scratch, status=1).stderr


def test_it_starts_empty(small, mount_on, directory):
    (small.scratch / "f").write_bytes(noise(5 * MIB))
    memloop("unmount", small.path)
    assert os.listdir(mount_on(directory, after=small).scratch) == []


def test_hadoop_conf_names_scratch_only_when_asked():
    assert "scratch" not in memloop("hadoop-conf").stdout
    said = memloop("hadoop-conf", "--scratch", "--mountpoint=/m&n").stdout
    assert "<value>/m&amp;n/scratch/nm-local-dir</value>" in said
    refused = memloop("hadoop-conf", "--scratch", "--mountpoint=/${env.NM_HOST}", status=2)
    assert "this node's own --mountpoint" in refused.stderr


@pytest.mark.soak
def test_pjdfstest_passes_as_on_tmpfs(small, local):
    need_root()
    config = local / "pjdfstest.toml"
    config.write_text(
        "[features]\nposix_fallocate = {}\nrename_ctime = {}\nutime_now = {}\nutimensat = {}\n"
        "[settings]\nnaptime = 0.02\nallow_remount = false\nexpected_failures = []\n"
        '[dummy_auth]\nentries = [["nobody", "nogroup"], ["daemon", "daemon"]]\n'
    )

    def outcomes(path):
        command = [TOOLS / "pjdfstest", "-c", config, "-p", path]
        said = subprocess.run(command, cwd=path, capture_output=True, text=True).stdout
        return dict(re.findall(r"^(\S+::\S+) +(ok|skipped|FAILED)", said, re.M)), said

    (local / "tmpfs").mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "nodev,nosuid", "tmpfs", local / "tmpfs"], check=True
    )
    try:
        expected, _ = outcomes(local / "tmpfs")
    finally:
        subprocess.run(["umount", local / "tmpfs"], check=True)
    found, said = outcomes(small.scratch)
    assert list(expected.values()).count("ok") > 350
    # A stranger may not even `stat` a private FIFO or socket; docs/semantics.md says why.
    exceptions = {f"rename::unchanged_ctime_failed::{kind}" for kind in ("fifo", "socket")}
    assert {name for name, how in found.items() if how != expected[name]} == exceptions, said
    assert found.keys() == expected.keys()


@pytest.mark.soak
def test_fsx_through_spills(mount_on, directory, local):
    mount = mount_on(directory, memory="256k", disk="8m")
    weights = [
        "close_open",
        "posix_fallocate",
        "punch_hole",
        "sendfile",
        "posix_fadvise",
        "copy_file_range",
    ]
    config = local / "fsx.toml"
    config.write_text(f"flen = {MIB}\n[weights]\n" + "".join(f"{name} = 1\n" for name in weights))
    command = [TOOLS / "fsx", "-N", "100000", "-S", "1", "-f", config, "-P", local]
    fsx, spilled = subprocess.Popen([*command, mount.scratch / "f"]), False
    while fsx.poll() is None and not spilled:
        spilled = all(held(mount))
    assert fsx.wait() == 0 and spilled


@pytest.mark.soak
def test_terasort_runs_with_its_local_directories_on_scratch(fuse):
    spec = Spec(
        root=TARGET / "scratch-cluster",
        workers=(Host("worker1", "127.0.0.2"),),
        mount_flags=("--memory", "64MiB", "--disk", "2GiB"),
        settings={"mapreduce.task.io.sort.mb": "16"},
        local_dirs="tmp/memloop/scratch",
    )
    with clusters.running(spec) as cluster:
        client, mount = Client(cluster), spec.mountpoint("worker1")
        example = ("hadoop", "jar", cluster.exports["HADOOP_EXAMPLES_JAR"])
        [made] = client.run(*example, "teragen", 1_000_000, "/in").jobs
        sort = client.start(*example, "terasort", "-Dmapreduce.job.reduces=2", "/in", "/out")
        eventually(lambda: client.memloop("status", mount)["scratch"]["disk_bytes"] > 50 * MIB, 120)
        assert list(mount.glob("scratch/*/usercache/*/appcache/*/container_*"))
        assert sort.communicate() and sort.returncode == 0
        client.run(*example, "teravalidate", "/out", "/report")
        report = client.table("/report")
        assert list(report) == ["checksum"] and int(report["checksum"], 16) == made["CHECKSUM"]

        # Without YARN, a job spills to mapreduce.cluster.local.dir.
        settings = client.memloop("hadoop-conf", "--scratch", "--mountpoint", mount)
        local = [f"-D{key}={value}" for key, value in settings.items()]
        client.run(
            *example,
            "terasort",
            "-Dmapreduce.framework.name=local",
            *local,
            "/in",
            "/again",
            stock=True,
        )
        assert list(mount.glob("scratch/mapred-*/localRunner"))
        assert client.output("/again") == client.output("/out")
