"""What hits, misses and an idle mount cost the NameNode."""

import time

import pytest

from audit import calls_to
from probe import JavaError
from support import MIB, NOBODY, acting_as, eventually, need_root, noise

USER = "reader"


@pytest.fixture
def mount(hdfs, mount_on):
    return mount_on(hdfs)


@pytest.fixture
def probe(hdfs, mount, probe_on):
    """It has opened a file by itself already, as a task has its job's, and so knows its cluster."""
    need_root()
    prefetch = f"dfs.client.read.prefetch.size={4 * MIB}"
    probe = probe_on(mount, prefetch, uid=NOBODY, HADOOP_USER_NAME=USER)
    hdfs.put("first", b"first")
    probe.get(f"{hdfs.root}/first")
    return probe


def test_a_hit_costs_one_call_and_a_miss_two(cluster, hdfs, mount, probe):
    path, data = f"{hdfs.root}/f", noise(3 * MIB)
    hdfs.put("f", data)
    for expected in (2, 1):
        with calls_to(cluster, USER) as calls:
            assert probe.get(path) == data
        assert calls == [(USER, "open", path)] * expected


def test_an_open_does_not_list_all_blocks(cluster, hdfs, mount, probe):
    hdfs.put("f", noise(9 * MIB))
    with calls_to(cluster, USER) as calls:
        probe.do("open", f"{hdfs.root}/f")
        assert probe.do("read", 10) == noise(9 * MIB)[:10]
    assert len(calls) == 2


def test_a_stream_from_the_nodes_answer_is_like_hadoops_own(hdfs, mount, probe):
    path, data = f"{hdfs.root}/f", noise(3 * MIB)

    def story():
        hdfs.put("f", data)
        mount.run("warm", mount.data / "f")
        before = int(probe.do("opens"))
        probe.do("open", path)
        mount.run("evict", mount.data / "f")
        hdfs.rename("f", "moved")
        told = [probe.do("read", 4 * MIB) == data, int(probe.do("opens")) - before]
        hdfs.rename("moved", "f")
        mount.run("warm", mount.data / "f")
        hdfs.chmod("f", 0o600)
        for refused in (path, hdfs.root, f"{path}/below", f"{hdfs.root}/none"):
            with pytest.raises(JavaError) as caught:
                probe.do("open", refused)
            told.append(str(caught.value).splitlines()[0])
        return told

    ours = story()
    probe.do("stock")
    assert ours == story() and ours[:2] == [True, 1]


def test_an_open_of_data_is_audited_with_its_path_and_user(cluster, hdfs, mount):
    need_root()
    (mount.data / "f").write_bytes(b"text")
    with calls_to(cluster, "nobody") as calls, acting_as(NOBODY):
        assert mount.read("f") == b"text"
    assert [call[1:] for call in calls if call[1] == "open"] == [("open", f"{hdfs.root}/f")]


def test_uncached_reads_ask_once_where_the_blocks_are(cluster, client, hdfs, mount):
    need_root()
    data = noise(32 * MIB)
    client.put(f"{hdfs.root}/f", data, blocksize=32 * MIB)
    mount.run("bypass", "on", mount.path)
    with calls_to(cluster, "nobody") as calls, acting_as(NOBODY):
        assert mount.read("f") == data
    # Two to open it, the locations, and a check after each of 1, 2, 4, 8, 8, 8 and 1 MiB.
    assert [command for _, command, _ in calls].count("open") <= 3 + 7 + 2


def test_an_idle_mount_asks_nothing_until_room_or_figures_are_wanted(cluster, hdfs, mount_on):
    need_root()
    mount = mount_on(hdfs, memory="4m", disk="0")
    hdfs.chmod("", 0o777)

    def write(name):
        with acting_as(NOBODY):
            (mount.data / name).write_bytes(noise(MIB))

    write("a")
    write("b")
    hdfs.delete("a")
    with calls_to(cluster, "nobody") as calls:
        time.sleep(4.5)
    assert calls == []
    eventually(lambda: write("c") or mount.ls("c")["cached_bytes"])
    hdfs.delete("b")
    eventually(lambda: mount.used("variant", "memory") == MIB)
