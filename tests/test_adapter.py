"""The adapter's streams, beside a mount of the test's own."""

import subprocess
from contextlib import suppress

import pytest

from localcluster import jars
from localcluster.spec import ADAPTER_JAR, EXAMPLES_JAR
from probe import JavaError
from support import KIB, MIB, eventually, fails_with, memloop, noise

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


def answers(probe, path, script):
    """What each call gives, and the position after it. Of an error, only its class counts."""
    probe.do("open", path)
    found = []
    for call in script.split(", "):
        for words in (call.split(), ["position"]):
            try:
                found.append((call, probe.do(*words)))
            except JavaError as error:
                found.append((call, str(error).partition(":")[0]))
    return found


def test_the_rarer_methods_of_a_stream_answer_as_hdfs_does(hdfs, mount_on, probe_on):
    mount, path = mount_on(hdfs), f"{hdfs.root}/f"
    hdfs.put("f", noise(2 * MIB + 10))
    mount.run("warm", mount.data / "f")
    probe = probe_on(mount, "dfs.client.retry.window.base=1")
    scripts = [
        "new-source 1000, read 9, byte, pread 9, seek 5, skip 3, read 9",
        f"read 9, new-source {MIB + 5}, read 9, new-source {3 * MIB}, close, new-source 0",
        "read 9, wrapped-position, read 9, wrapped-byte, byte, wrapped-seek 500, read 9, skip 7",
        f"wrapped-position, seek {MIB}, wrapped-byte, close, wrapped-byte, byte",
        f"block, datanode, read 9, block, datanode, seek {MIB}, block, byte, block, datanode, byte",
        "read 9, clear-statistics, byte",
        f"pooled 9, pooled 0, pooled -1, byte, seek {2 * MIB + 10}, pooled 9",
    ]
    cached = [answers(probe, path, script) for script in scripts]

    before = mount.status()["hit_bytes"]
    probe.do("open", path)
    probe.do("wrapped-position")
    probe.do("read", MIB)
    probe.do("close")
    eventually(lambda: mount.status()["hit_bytes"] >= before + MIB)

    probe.do("stock")
    assert cached == [answers(probe, path, script) for script in scripts]


@pytest.mark.soak
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(("count", "size", "heap"), [(600, 10, "128m"), (300, 40 * KIB, "64m")])
def test_many_open_streams_fit_a_small_heap(hdfs, mount_on, probe_on, count, size, heap):
    mount = mount_on(hdfs)
    probe = probe_on(mount, JAVA_TOOL_OPTIONS=f"-Xmx{heap} -XX:+ExitOnOutOfMemoryError")
    texts = {str(number): noise(size // 2, number).hex() for number in range(count)}
    for name, text in texts.items():
        probe.do("hold-writer", f"{hdfs.root}/{name} {text}")
    probe.do("close-held")
    assert all(mount.read(name).decode() == texts[name] for name in list(texts)[::10])
    assert mount.fetched() == 0

    probe.put(f"{hdfs.root}/large", data := noise(MIB))
    for _ in range(2 * count):
        probe.do("open", f"{hdfs.root}/large")
        assert probe.do("read", 10) + probe.do("read", 20 * KIB) == data[: 10 + 20 * KIB]
        probe.do("hold-reader")
    probe.do("close-held")


@pytest.mark.soak
@pytest.mark.parametrize("version", ["3.3.6", "3.4.2", "3.5.0"])
def test_a_task_shows_its_position_on_each_line_of_hadoop(version, tmp_path):
    hadoop, line = jars.install(version), tmp_path / "tmp/memloop-progress"
    line.parent.mkdir()
    class_path = f"{hadoop.all}:{ADAPTER_JAR}:{EXAMPLES_JAR.with_name('test-classes')}"
    java = ["java", *hadoop.java_options.split(), "-cp", class_path]
    command = [*java, "io.memloop.examples.ReportingTask"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE):
        words = eventually(lambda: line.exists() and line.read_text().split(), 60)
    assert words[2:4] == ["map", "0.0"]
