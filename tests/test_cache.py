"""The regions, tiers and limits, seen through a real mount."""

import ctypes
import json
import mmap
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from localcluster.spec import MEMLOOP
from support import KIB, MIB, eventually, memloop, need_root, noise


def put_files(store, names, size=MIB):
    for name in names:
        store.put(name, noise(size, seed=name))


def read_files(mount, names, size=MIB):
    for name in names:
        assert mount.read(name) == noise(size, seed=name), name


@pytest.mark.passthrough
def test_a_hit_is_read_by_the_kernel_without_the_daemon(store, mount):
    need_root()
    put_files(store, "a", 3 * MIB)
    read_files(mount, "a", 3 * MIB)
    status = mount.status()
    assert status["passthrough"]
    with (mount.data / "a").open("rb", buffering=0) as file:
        os.kill(status["pid"], signal.SIGSTOP)
        with ThreadPoolExecutor() as pool:
            try:
                data = pool.submit(os.pread, file.fileno(), 3 * MIB, 0).result(timeout=20)
            finally:
                os.kill(status["pid"], signal.SIGCONT)
    assert data == noise(3 * MIB, seed="a")
    assert mount.fetched() == 3 * MIB


def test_without_the_privilege_hits_use_the_page_cache(directory, local):
    """In a user namespace the daemon may mount, but the kernel refuses it passthrough."""
    put_files(directory, "a", 3 * MIB)
    (local / "m").mkdir()
    script = """
        "$0" mount store m --cache-dir cache --memory 8m; trap '"$0" unmount m --force' EXIT
        for _ in 1 2 3; do cmp store/a m/data/a; done; "$0" status m --json; "$0" status m
    """
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", script, MEMLOOP]
    as_json, table = subprocess.check_output(command, cwd=local, text=True).split("\n", 1)
    status = json.loads(as_json)
    assert (status["passthrough"], status["store_bytes_read"]) == (False, 3 * MIB)
    assert "by page cache" in table


def test_lru_demotes_to_disk_and_then_evicts(store, mount_on):
    mount = mount_on(store, memory="3m", disk="2m")
    put_files(store, "abcdef")
    read_files(mount, "abcad")
    assert mount.tiers(*"abcd") == ["memory", "disk", "memory", "memory"]
    read_files(mount, "ef")
    assert mount.tiers(*"abcdef") == ["disk", None, "disk", "memory", "memory", "memory"]
    read_files(mount, "ac")
    assert mount.fetched() == 6 * MIB
    assert (mount.total("memory"), mount.total("disk")) == (3 * MIB, 2 * MIB)
    eventually(lambda: mount.disk_allocated() == 2 * MIB)


def test_variant_spills_and_displaces_nothing(store, mount_on):
    mount = mount_on(store, memory="4m", disk="2m")
    put_files(store, "ij")
    read_files(mount, "ij")
    for name in "abcde":
        (mount.data / name).write_bytes(noise(MIB, seed=name))
    assert mount.tiers(*"ijabcde") == [*["memory"] * 4, "disk", "disk", None]
    assert [mount.ls(name)["region"] for name in "iac"] == ["invariant", "variant", "variant"]
    assert [store.get(name) for name in "abcde"] == [noise(MIB, seed=name) for name in "abcde"]
    read_files(mount, "abcd")
    assert mount.fetched() == 2 * MIB


def test_a_split_spills_in_the_middle_of_being_written(directory, mount_on):
    mount = mount_on(directory, memory="1m", block_size="4m")
    with (mount.data / "f").open("wb", buffering=0) as file:
        for offset in range(0, 3 * MIB, 100 * KIB):
            file.write(noise(3 * MIB)[offset : offset + 100 * KIB])
    assert mount.read("f") == noise(3 * MIB)
    assert (mount.tiers("f"), mount.fetched(), mount.total("memory")) == (["disk"], 0, 0)


def test_invariant_borrows_memory_and_gives_it_back(directory, mount_on):
    mount = mount_on(directory, memory="4m")
    put_files(directory, "abcd")
    read_files(mount, "abcd")
    assert mount.used("invariant", "memory") == 4 * MIB
    (mount.data / "v").write_bytes(noise(3 * MIB))
    assert mount.tiers(*"abcd") == ["disk", "disk", "memory", "memory"]
    assert (mount.used("variant", "memory"), mount.used("variant", "disk")) == (2 * MIB, MIB)
    assert mount.read("v") == noise(3 * MIB)


@pytest.mark.parametrize("how", ["open", "mapped"])
def test_what_is_in_use_is_not_evicted(directory, mount_on, how):
    mount = mount_on(directory, memory="2m", disk="0")
    put_files(directory, "ab", 2 * MIB)
    read_files(mount, "a", 2 * MIB)
    with (mount.data / "a").open("rb") as file:
        read = map_without_descriptor(file, 2 * MIB) if how == "mapped" else file.read
        read_files(mount, "b", 2 * MIB)
        assert mount.run("evict", mount.data / "a")["open_bytes"] == 2 * MIB
        assert read() == noise(2 * MIB, seed="a")
    assert mount.tiers("a", "b") == ["memory", None]
    read_files(mount, "b", 2 * MIB)
    assert mount.tiers("a", "b") == [None, "memory"]


def map_without_descriptor(file, size):
    """Maps and closes `file`. Returns a function that reads the mapping and ends it."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    arguments = (mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), ctypes.c_long(0))
    address = libc.mmap(None, ctypes.c_size_t(size), *arguments)
    file.close()

    def read():
        data = ctypes.string_at(address, size)
        libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(size))
        return data

    return read


def test_only_the_splits_that_are_read_are_fetched(store, mount):
    data = noise(5 * MIB)
    store.put("f", data)
    with (mount.data / "f").open("rb", buffering=0) as file:
        file.seek(MIB)
        # A line reader: its own split, and a little of the next.
        got = b"".join(file.read(64 * KIB) for _ in range(17))
    assert got == data[MIB : 2 * MIB + 64 * KIB]
    assert mount.ls("f")["cached_bytes"] == MIB
    assert mount.read("f") == data
    assert mount.ls("f")["cached_share"] == 1


def test_concurrent_misses_share_one_fetch(store, mount):
    data = noise(12 * MIB)
    store.put("f", data)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(mount.read, ["f"] * 8)) == [data] * 8
    assert mount.fetched() == len(data)


def test_rename_and_chmod_keep_the_copy_and_delete_frees_it(store, mount):
    put_files(store, "a")
    read_files(mount, "a")
    (mount.data / "a").rename(mount.data / "b")
    (mount.data / "b").chmod(0o600)
    assert mount.read("b") == noise(MIB, seed="a")
    assert mount.fetched() == MIB
    (mount.data / "b").unlink()
    eventually(lambda: mount.total("memory") == 0)


def test_idle_variant_data_expires(directory, mount_on):
    mount = mount_on(directory, variant_ttl="200ms")
    put_files(directory, "i")
    read_files(mount, "i")
    (mount.data / "v").write_bytes(b"v")
    eventually(lambda: mount.tiers("v", "i") == [None, "memory"])
    assert mount.read("v") == b"v"


def test_warm_pin_unpin_and_evict(store, mount_on):
    mount = mount_on(store, memory="2m", disk="0")
    put_files(store, "abc")
    store.put("big", noise(3 * MIB))
    assert mount.run("warm", mount.data / "b")["fetched_bytes"] == MIB
    mount.run("pin", mount.data / "a")
    read_files(mount, "bcbc")
    assert mount.tiers(*"abc") == ["memory", None, "memory"]

    assert "no room" in memloop("pin", mount.data / "big", env=mount.env, status=1).stderr
    assert mount.status()["pinned_bytes"] == MIB
    assert mount.run("evict", mount.data)["pinned_bytes"] == MIB
    assert mount.run("unpin", mount.data / "a")["bytes"] == MIB
    assert mount.run("evict", mount.data)["bytes"] == MIB
    assert (mount.total("memory"), store.names()) == (0, ["a", "b", "big", "c"])
