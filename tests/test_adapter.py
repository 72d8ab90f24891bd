"""The adapter's streams, beside a mount of the test's own."""

from contextlib import suppress

import pytest

from probe import JavaError
from support import MIB, eventually, fails_with, memloop, noise

NAMES = [
    *("a b", " padded ", "100%", "a%20b", "%2F", "%", "a+b", "a;b=c", "q?x#y&z", "[*]{,}", "-"),
    *("back\\slash", "new\nline", "tab\t", "cr\r", "\x01\x7f", "\"'`$(x)", "<b>&amp;", "...", "~"),
    *("\xe9", "e\u0301", "漢", "\U0001f600", "\u2028", "n" * 255, "\xe9" * 127),
]


def test_every_name_that_hdfs_allows_works_everywhere(hdfs, mount_on, probe_on, client):
    mount = mount_on(hdfs)
    probe = probe_on(mount)
    for name in NAMES:
        probe.put(f"{hdfs.root}/{name}/adapter", name.encode())
        (mount.data / name / name).write_bytes(name.encode())
    assert hdfs.names() == sorted(entry.name for entry in mount.data.iterdir()) == sorted(NAMES)
    assert [mount.read(f"{name}/adapter").decode() for name in NAMES] == NAMES
    assert mount.fetched() == 0

    size = sum(len(name.encode()) for name in NAMES)
    assert mount.run("evict", *(mount.data / name for name in NAMES))["bytes"] == 2 * size
    assert [probe.get(f"{hdfs.root}/{name}/{name}").decode() for name in NAMES] == NAMES
    assert [mount.read(f"{name}/{name}").decode() for name in NAMES] == NAMES
    assert mount.fetched() == size
    uris = [f"{hdfs.uri}/{name}/{name}" for name in NAMES]
    assert client.memloop("warm", *uris)["fetched_bytes"] == size
    assert len(client.memloop("ls", *uris)["files"]) == len(NAMES)


def test_any_other_name_is_refused(hdfs, mount_on):
    mount = mount_on(hdfs)
    for name, error in (("a:b", "EINVAL"), ("\udcff", "EINVAL"), ("n" * 256, "ENAMETOOLONG")):
        with fails_with(error):
            (mount.data / name).write_text("x")
        with fails_with(error):
            (mount.data / name).mkdir()
    with pytest.raises(OSError):
        (mount.data / ".snapshot").mkdir()
    assert "no ':'" in memloop("ls", f"{hdfs.uri}/a:b", env=hdfs.env, status=1).stderr
    assert hdfs.names() == []


def test_a_stream_never_mixes_two_versions(hdfs, mount_on, probe_on):
    mount = mount_on(hdfs)
    probe, (old, new) = probe_on(mount), (noise(4 * MIB, seed) for seed in (1, 2))

    def overwrite():
        (mount.data / "f").write_bytes(new)

    def replace():
        hdfs.put("f", new)

    for change in (overwrite, replace):
        hdfs.put("f", old)
        probe.do("open", f"{hdfs.root}/f")
        got = probe.do("read", MIB + 10)
        change()
        assert mount.read("f") == new
        with suppress(JavaError):
            while piece := probe.do("read", MIB // 2):
                got += piece
        assert got == old[: len(got)] and len(got) > MIB
        assert probe.get(f"{hdfs.root}/f") == new


@pytest.mark.parametrize("verb", ["read", "pread"])
def test_one_large_read_caches_its_splits_and_a_glance_does_not(hdfs, mount_on, probe_on, verb):
    mount, data = mount_on(hdfs), noise(3 * MIB)
    probe = probe_on(mount)
    hdfs.put("f", data)
    probe.do("open", f"{hdfs.root}/f")
    assert probe.do(verb, 2 * MIB + 100) == data[: 2 * MIB + 100]
    probe.do("close")
    assert mount.ls("f")["cached_bytes"] == 2 * MIB


def test_a_file_that_is_being_written_is_read_or_refused_and_not_cached(hdfs, mount_on, probe_on):
    mount, data = mount_on(hdfs), noise(2 * MIB + 1000)
    probe = probe_on(mount, "dfs.blocksize=1m", "memloop.write.enabled=false")
    probe.do("create", f"{hdfs.root}/f")
    probe.do("write", data)
    assert probe.get(f"{hdfs.root}/f") == data
    with (mount.data / "f").open("rb", buffering=0) as file:
        assert file.read(MIB) == data[:MIB]
    with fails_with("EBUSY"):
        mount.read("f")
    assert mount.used("invariant", "memory") == 0
    probe.do("finish")
    assert mount.read("f") == data


def test_the_adapter_keeps_to_its_paths_and_off_a_bypassed_node(hdfs, mount_on, probe_on):
    mount = mount_on(hdfs)
    probe = probe_on(mount, f"memloop.paths=/elsewhere, {hdfs.root}/in")
    for name in ("in/a", "in/b", "inn/c"):
        hdfs.put(name, b"text")

    def cached_by_reading(name):
        assert probe.get(f"{hdfs.root}/{name}") == b"text"
        return mount.ls(name)["cached_bytes"] > 0

    assert not cached_by_reading("inn/c")
    eventually(lambda: cached_by_reading("in/a"))
    mount.run("bypass", "on", mount.path)
    probe.put(f"{hdfs.root}/in/written", b"text")
    assert not cached_by_reading("in/b") and not cached_by_reading("in/written")
    mount.run("bypass", "off", mount.path)
    eventually(lambda: cached_by_reading("in/b"))
