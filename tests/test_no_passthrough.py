"""Hits on a kernel without passthrough."""

import os

import pytest

from localcluster.without_passthrough import WITHOUT_PASSTHROUGH
from support import MIB, NOBODY, acting_as, eventually, fails_with, need_root, noise

DATA = noise(3 * MIB)


@pytest.fixture
def paged(mount_on):
    """Mounts a store, with the file `f` cached. A first hit shows the daemon the refusal."""

    def mount(store, **flags):
        made = mount_on(store, prefix=WITHOUT_PASSTHROUGH, **flags)
        store.put("f", DATA)
        eventually(lambda: made.read("f") == DATA and not made.status()["passthrough"])
        return made

    return mount


def kept(mount):
    return mount.status()["kept_page_bytes"]


def read_by_daemon(mount):
    with open(f"/proc/{mount.status()['pid']}/io") as counters:
        return int(counters.read().split()[1])


def test_a_second_reader_gets_the_kept_pages_of_its_own_version_alone(paged, store):
    mount = paged(store)
    eventually(lambda: mount.read("f") and kept(mount) == len(DATA))
    before, hits = read_by_daemon(mount), mount.status()["hit_bytes"]
    assert mount.read("f") == DATA
    assert read_by_daemon(mount) < before + MIB
    assert mount.status()["hit_bytes"] == hits + len(DATA)

    for seed, write in enumerate(
        [store.put, lambda name, new: (mount.data / name).write_bytes(new)]
    ):
        eventually(lambda: mount.read("f") and kept(mount) >= len(DATA))
        write("f", new := noise(len(DATA), seed + 1))
        assert [mount.read("f") for _ in range(3)] == [new] * 3


def test_kept_pages_take_only_free_memory_and_leave_with_the_copy(paged, directory):
    mount = paged(directory, memory="8m")
    eventually(lambda: mount.read("f") and kept(mount) == len(DATA))
    directory.put("other", DATA)
    mount.run("warm", mount.data / "other")
    eventually(lambda: kept(mount) == 0)
    mount.run("evict", mount.data / "other")
    eventually(lambda: mount.read("f") and kept(mount) == len(DATA))

    fetched = mount.fetched()
    mount.run("bypass", "on", mount.path)
    assert (mount.read("f"), mount.fetched()) == (DATA, fetched + len(DATA))
    mount.run("bypass", "off", mount.path)
    eventually(lambda: mount.read("f") and kept(mount) == len(DATA))
    eventually(lambda: mount.run("evict", mount.data / "f")["bytes"])
    eventually(lambda: kept(mount) == 0)


def test_the_time_to_live_covers_one_users_opens(paged, directory):
    need_root()
    mount = paged(directory, metadata_ttl="1h", memory="4m")
    assert mount.read("f") == DATA
    directory.delete("f")
    assert mount.read("f") == DATA
    with acting_as(NOBODY), fails_with("ENOENT"):
        os.open(mount.data / "f", os.O_RDONLY)


def test_the_adapter_reads_any_way_through_the_daemon(paged, hdfs, probe_on):
    mount, data = paged(hdfs), noise(9 * MIB + 7, 1)
    hdfs.client.put(f"{hdfs.root}/large", data, blocksize=4 * MIB)
    mount.run("warm", mount.data / "large")
    probe, fetched = probe_on(mount), mount.fetched()
    probe.do("open", f"{hdfs.root}/large")
    for position, counts in [(0, [1, 5000, MIB, 40_000, 3 * MIB]), (77, [MIB, 9 * MIB]), (5, [9])]:
        probe.do("seek", position)
        got = b"".join(probe.do("read", count) for count in counts)
        assert got == data[position : position + sum(counts)]
    assert probe.do("pread-in-threads", len(data)) == data
    assert (int(probe.do("own-bytes")), mount.fetched()) == (0, fetched)
