"""A task reads a missing split through Hadoop's own stream, and hands it to the node."""

import pytest

from support import KIB, MIB, NOBODY, eventually, memloop, need_root, noise

DATA = noise(8 * MIB)
DAEMON = 1


@pytest.fixture
def path(client, hdfs):
    """A file of one block."""
    client.put(f"{hdfs.root}/f", DATA, blocksize=16 * MIB)
    return f"{hdfs.root}/f"


def brought(mount):
    """The bytes that tasks have handed in, and those that the daemon has fetched."""
    status = mount.status()
    return status["handed_in_bytes"], status["store_bytes_read"] - status["handed_in_bytes"]


def test_two_users_in_turn_both_hit_and_the_second_gets_the_daemons_bytes(
    hdfs, path, mount_on, probe_on
):
    need_root()
    mount, size = mount_on(hdfs, memory="0"), len(DATA)
    first, second = (probe_on(mount, uid=uid) for uid in (NOBODY, DAEMON))
    assert [first.get(path), first.get(path)] == [DATA] * 2
    assert (brought(mount), mount.status()["hit_bytes"]) == ((size, 0), size)

    memloop("unmount", mount.path)
    mount_on(hdfs, after=mount, memory="0")
    assert first.get(path) == DATA
    assert (brought(mount), mount.status()["hit_bytes"]) == ((0, 0), size)

    assert [second.get(path), second.get(path), first.get(path), mount.read("f")] == [DATA] * 4
    assert (brought(mount), mount.status()["hit_bytes"]) == ((0, size), 4 * size)


def test_two_tasks_that_miss_one_split_fetch_it_about_once(hdfs, path, mount_on, probe_on):
    mount = mount_on(hdfs)
    slow, fast = probe_on(mount), probe_on(mount)
    slow.do("open", path)
    start = slow.do("read", MIB + KIB)
    eventually(lambda: brought(mount) == (MIB, 0))
    assert fast.get(path) == DATA
    assert start + slow.do("read", 8 * MIB) == DATA
    assert brought(mount) == (MIB, 7 * MIB)
    assert int(fast.do("own-bytes")) == 0 and int(slow.do("own-bytes")) < len(DATA)


def test_a_split_is_cached_however_its_reader_moves(hdfs, path, mount_on, probe_on):
    mount = mount_on(hdfs)
    probe = probe_on(mount)
    for steps, is_all_handed_in in [
        ([(4, 8 * MIB - 4)], True),
        ([(0, 100), (50, MIB), (2 * MIB, 6 * MIB)], True),
        ([(0, 100)], False),
        ([(0, MIB), (6 * MIB, 2 * MIB)], False),
        ([(5 * MIB, 100)], False),
    ]:
        before = brought(mount)
        probe.do("open", path)
        for position, count in steps:
            probe.do("seek", position)
            assert probe.do("read", count) == DATA[position : position + count]
        probe.do("close")
        eventually(lambda: mount.ls("f")["cached_bytes"] == len(DATA))
        assert (brought(mount)[1] == before[1]) == is_all_handed_in, steps
        assert mount.read("f") == DATA and sum(brought(mount)) == sum(before) + len(DATA)
        eventually(lambda: not mount.run("evict", mount.data / "f")["open_bytes"])


def test_bytes_that_hadoop_has_not_checked_are_not_handed_in(hdfs, path, mount_on, probe_on):
    mount = mount_on(hdfs)
    probe = probe_on(mount)
    probe.do("skip-checksums")
    assert (probe.get(path), brought(mount)) == (DATA, (0, len(DATA)))


@pytest.mark.parametrize("uid", [None, NOBODY])
def test_a_file_that_takes_the_name_is_not_cached_as_the_old_one(hdfs, mount_on, probe_on, uid):
    """Hadoop's stream asks for later blocks by the path, and does not notice."""
    need_root()
    mount, (old, new) = mount_on(hdfs), (noise(4 * MIB, seed) for seed in (1, 2))
    probe = probe_on(mount, f"dfs.client.read.prefetch.size={2 * MIB}", uid=uid)
    hdfs.put("f", old)
    probe.do("open", f"{hdfs.root}/f")
    hdfs.rename("f", "old")
    hdfs.put("f", new)
    assert probe.do("read", 2 * MIB + 10)[-10:] == new[2 * MIB :][:10]
    hdfs.rename("f", "new")
    hdfs.rename("old", "f")
    probe.do("read", 2 * MIB)
    assert probe.get(f"{hdfs.root}/f") == mount.read("f") == old


@pytest.mark.parametrize("memory", ["64m", "0"])
def test_threads_share_a_stream(hdfs, mount_on, probe_on, memory):
    mount = mount_on(hdfs, memory=memory, disk="0")
    probe = probe_on(mount)
    hdfs.put("f", DATA)
    for _ in range(2):
        probe.do("open", f"{hdfs.root}/f")
        assert probe.do("pread-in-threads", len(DATA)) == probe.do("vectored", len(DATA)) == DATA
        probe.do("close")
    status = mount.status()
    assert status["hit_bytes"] + status["miss_bytes"] == 4 * len(DATA)
    eventually(lambda: not mount.run("evict", mount.data / "f")["open_bytes"])
