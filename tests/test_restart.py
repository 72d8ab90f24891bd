"""`memloop restart`, and a mount that comes back after a crash."""

import itertools
import json
import mmap
import os
import random
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import pytest

from localcluster import cluster as clusters
from localcluster.client import Client, finish
from localcluster.spec import MEMLOOP, TARGET, Host, Spec
from localcluster.without_passthrough import WITHOUT_PASSTHROUGH
from support import (
    MIB,
    Mount,
    as_nobody,
    eventually,
    fails_with,
    is_mounted,
    kill,
    memloop,
    need_root,
    noise,
    supervisor_of,
)

DATA = noise(5 * MIB + 17)
each_way = pytest.mark.parametrize("prefix", [(), WITHOUT_PASSTHROUGH], ids=["as-is", "paged"])


def restart(mount):
    before = mount.status()["pid"]
    assert mount.run("restart", mount.path)["pid"] != before


@each_way
def test_all_that_is_open_or_cached_goes_on(store, mount_on, prefix):
    for name in ("hit", "cold", "pinned"):
        store.put(name, DATA)
    names = [f"{number:04}" for number in range(60 if store.env else 3000)]
    for name in names:
        store.put(f"many/{name}", b"")
    mount = mount_on(store, prefix=prefix)
    mount.run("warm", mount.data / "hit")
    mount.run("pin", mount.data / "pinned")
    (mount.scratch / "d").mkdir()
    with ExitStack() as stack:
        hit, cold, written, scratch = (
            stack.enter_context(path.open(how, buffering=0))
            for path, how in (
                (mount.data / "hit", "rb"),
                (mount.data / "cold", "rb"),
                (mount.data / "written", "wb"),
                (mount.scratch / "d/f", "w+b"),
            )
        )
        nameless = stack.enter_context(tempfile.TemporaryFile(dir=mount.data, buffering=0))
        mapping = stack.enter_context(mmap.mmap(hit.fileno(), 0, prot=mmap.PROT_READ))
        listing = stack.enter_context(os.scandir(mount.data / "many"))
        listed = [next(listing).name]
        for file in (written, scratch, nameless):
            file.write(DATA[:MIB])
        follower = stack.enter_context((mount.data / "written").open("rb", buffering=0))
        assert [file.read(100) for file in (hit, cold, follower)] == [DATA[:100]] * 3
        number = (mount.data / "hit").stat().st_ino
        for _ in range(2):
            restart(mount)
        assert mount.read("hit") == mount.read("pinned") == mapping[:] == DATA
        assert (mount.fetched(), mount.tiers("hit")) == (0, ["memory"])
        assert (mount.data / "hit").stat().st_ino == number
        for file in (written, scratch, nameless):
            file.write(DATA[MIB : 2 * MIB])
        assert [file.read() for file in (hit, cold)] == [DATA[100:]] * 2
        assert follower.read() == DATA[100 : 2 * MIB]
        assert os.pread(nameless.fileno(), 3 * MIB, 0) == DATA[: 2 * MIB]
        assert sorted(listed + [entry.name for entry in listing]) == names
    assert store.get("written") == (mount.scratch / "d/f").read_bytes() == DATA[: 2 * MIB]
    [pin] = mount.run("pins", mount.path)["pins"]
    assert pin["path"].endswith("/pinned") and pin["bytes"] == len(DATA)
    assert mount.run("evict", mount.data / "pinned")["bytes"] == 0
    shutil.rmtree(mount.scratch / "d")
    mount.run("drain", mount.path)
    eventually(lambda: mount.memory_allocated() == mount.total("memory") == 0)


@each_way
def test_busy_programs_notice_only_a_pause(directory, mount_on, prefix):
    for number in range(8):
        directory.put(f"in/{number}", DATA[number:])
    mount, done = mount_on(directory, prefix=prefix, memory="12m", disk="24m"), threading.Event()

    def read(rng):
        number = rng.randrange(8)
        assert mount.read(f"in/{number}") == DATA[number:]

    def write_in(where):
        def write(rng):
            data = DATA[: rng.randrange(3 * MIB)]
            with (where / "new").open("wb", buffering=0) as file:
                for start in range(0, len(data), 100_000):
                    file.write(data[start : start + 100_000])
            assert (where / "new").rename(where / "old").read_bytes() == data

        return write

    def repeat(step, seed):
        rng = random.Random(seed)
        return sum(step(rng) is None for _ in iter(done.is_set, True))

    steps = [read, read, write_in(mount.data), write_in(mount.scratch)]
    with ThreadPoolExecutor(len(steps)) as pool:
        rounds = pool.map(repeat, steps, itertools.count())
        try:
            for _ in range(10):
                restart(mount)
        finally:
            done.set()
        assert all(rounds)
    eventually(lambda: mount.memory_allocated() == mount.total("memory") <= 12 * MIB)
    eventually(lambda: mount.disk_allocated() <= mount.total("disk") <= 24 * MIB)


def test_a_task_goes_on_reading_and_writing(hdfs, mount_on, probe_on):
    hdfs.put("hit", DATA)
    hdfs.put("cold", DATA)
    mount = mount_on(hdfs)
    mount.run("warm", mount.data / "hit")
    probe = probe_on(mount)
    probe.do("create", f"{hdfs.root}/written")
    for name in ("hit", "cold"):
        probe.do("open", f"{hdfs.root}/{name}")
        probe.do("write", DATA)
        start = probe.do("read", MIB + 100)
        restart(mount)
        assert start + probe.do("read", len(DATA)) == DATA
        probe.do("close")
    probe.do("finish")
    assert probe.get(f"{hdfs.root}/written") == 2 * DATA
    before = mount.fetched()
    assert probe.get(f"{hdfs.root}/hit") == DATA and mount.fetched() == before
    assert "WARN" not in probe.log.read_text().replace("WARN util.NativeCodeLoader", "")


@pytest.fixture
def installed(fuse, directory, local):
    """A mount by a link to the command, and by a configuration file, both named relatively."""
    directory.put("f", DATA)
    mount = Mount(local / "mount", local / "cache", None)
    mount.path.mkdir()
    (local / "memloop").symlink_to(MEMLOOP)
    (local / "m.toml").write_text('store = "store"\nmountpoint = "mount"\ncache_dir = "cache"\n')
    subprocess.run(["./memloop", "mount", "--config", "m.toml"], cwd=local, check=True)
    yield mount
    memloop("unmount", mount.path, "--force")


def test_the_installed_binary_and_the_present_settings_are_used(installed, local):
    (local / "memloop").unlink()
    shutil.copy(MEMLOOP, local / "memloop")
    with (local / "m.toml").open("a") as settings:
        settings.write('memory = "24m"\n')
    words = [MEMLOOP, "restart", "--config", "m.toml", "--json"]
    status = json.loads(subprocess.check_output(words, cwd=local))
    assert Path(f"/proc/{status['pid']}/exe").readlink() == local / "memloop"
    assert status["memory_limit_bytes"] == 24 * MIB


def test_the_old_daemon_serves_on_if_the_new_one_cannot_start(installed, local):
    pid, settings = installed.status()["pid"], (local / "m.toml").read_text()
    (installed.scratch / "f").write_bytes(DATA)
    (local / "other").mkdir()

    def refusal():
        said = memloop("restart", installed.path, status=1).stderr
        assert (installed.status()["pid"], installed.read("f")) == (pid, DATA)
        assert (installed.scratch / "f").read_bytes() == DATA and len(said.splitlines()) == 1
        return said

    for old, new, cause in [
        ("store =", "stor =", "unknown key 'stor'"),
        ('"store"', '"other"', "the store has changed"),
        ('"cache"', '"other"', "the cache directories have changed"),
        ('"mount"', '"other"', "the mountpoint has changed"),
    ]:
        (local / "m.toml").write_text(settings.replace(old, new))
        assert cause in refusal()
    (local / "m.toml").write_text(settings)
    (local / "memloop").unlink()
    assert "cannot start" in refusal()
    (local / "memloop").symlink_to("/bin/false")
    assert "without a word" in refusal()
    (local / "memloop").unlink()
    (local / "memloop").symlink_to(MEMLOOP)
    restart(installed)


def test_only_an_operator_may_restart_and_both_are_logged(directory, mount_on):
    need_root()
    mount = mount_on(directory)
    call = 'exec 3<> "$1"; printf %s "$2" >&3; cat <&3'
    refused = as_nobody(call, mount.path / ".memloop/control", '{"kind": {"restart": {}}}')
    assert b"only root" in refused.stdout
    restart(mount)
    eventually(lambda: "restarted on" in mount.log())
    assert "refused to uid 65534" in mount.log() and "for uid 0" in mount.log()


def test_after_a_crash_the_mount_and_its_pins_come_back(store, mount_on):
    for name in ("pinned", "unpinned", "changed"):
        store.put(name, DATA)
    mount = mount_on(store)
    mount.run("pin", mount.data)
    mount.run("unpin", mount.data / "unpinned")
    restart(mount)
    writer = os.open(mount.data / "written", os.O_WRONLY | os.O_CREAT)
    os.write(writer, b"x")
    kill(mount.status()["pid"])
    store.put("changed", b"other")
    eventually(lambda: os.path.exists(mount.data / "pinned"))
    for call in (
        lambda: os.write(writer, b"y"),
        lambda: os.fsync(writer),
        lambda: os.close(writer),
    ):
        with fails_with("ENOTCONN"):
            call()
    eventually(lambda: len(mount.run("pins", mount.path)["pins"]) == 1)
    eventually(lambda: mount.status()["pinned_bytes"] >= len(DATA))
    assert (mount.read("pinned"), mount.fetched()) == (DATA, len(DATA))
    memloop("unmount", mount.path)
    assert mount_on(store, after=mount).run("pins", mount.path)["pins"] == []


def test_the_foreground_process_lasts_as_long_as_the_mount(fuse, directory, local):
    mount = Mount(local / "mount", local / "cache", None)
    mount.path.mkdir()
    words = [directory.uri, mount.path, "--cache-dir", mount.cache_dir, "--foreground"]
    with subprocess.Popen([MEMLOOP, "mount", *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "mounted on" in process.stderr.readline()
            restart(mount)
            assert supervisor_of(mount.status()["pid"]) == process.pid
        finally:
            process.terminate()
        assert "restarted on" in process.stderr.read()
    assert (process.returncode, is_mounted(mount.path)) == (0, False)


def test_an_unmount_of_a_dead_mount_is_for_good(directory, mount_on):
    mount = mount_on(directory)
    directory.put("f", DATA)
    mount.run("pin", mount.data)
    pid = mount.status()["pid"]
    supervisor = supervisor_of(pid)
    kill(pid)
    memloop("unmount", mount.path, "--force")
    assert not Path(f"/proc/{supervisor}/exe").exists() and not is_mounted(mount.path)
    assert mount_on(directory, after=mount).run("pins", mount.path)["pins"] == []


@pytest.mark.soak
@pytest.mark.timeout(1200)
def test_fifty_restarts_under_terasort_on_scratch_fail_no_task(fuse):
    spec = Spec(
        root=TARGET / "restart-cluster",
        workers=(Host("worker1", "127.0.0.2"),),
        mount_flags=("--memory", "64MiB", "--disk", "2GiB"),
        settings={"mapreduce.task.io.sort.mb": "16", "mapreduce.map.maxattempts": "1"}
        | {"mapreduce.reduce.maxattempts": "1", "mapreduce.am.max-attempts": "1"},
        local_dirs="tmp/memloop/scratch",
    )
    with clusters.running(spec) as cluster:
        client, mount = Client(cluster), Mount(spec.mountpoint("worker1"), None, None)
        example = ("hadoop", "jar", cluster.exports["HADOOP_EXAMPLES_JAR"])
        [made], restarts = client.run(*example, "teragen", 1_000_000, "/in").jobs, 0
        while restarts < 50:
            out = f"/out{restarts}"
            sort = client.start(*example, "terasort", "-Dmapreduce.job.reduces=2", "/in", out)
            with ThreadPoolExecutor(1) as pool:
                sorting = pool.submit(finish, sort)
                while not wait([sorting], timeout=0.3).done:
                    restart(mount)
                    restarts += mount.status()["scratch"]["disk_bytes"] > 0
            [counters] = sorting.result().jobs
            assert (counters["Reduce output records"], counters["Failed Shuffles"]) == (10**6, 0)
            assert not [name for name, count in counters.items() if "Failed" in name and count]
            client.run(*example, "teravalidate", out, f"{out}-report")
            assert int(client.table(f"{out}-report")["checksum"], 16) == made["CHECKSUM"]
