"""A daemon that is killed or frozen, and a store that stops answering."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support import KIB, MIB, crash, eventually, fails_with, frozen, noise

DATA = noise(8 * MIB)


def write_until_killed(path, rng):
    """Returns how much a close or an fsync has vouched for."""
    written = vouched = 0
    opened = []
    with suppress(OSError):
        opened.append(os.open(path, os.O_WRONLY | os.O_CREAT))
        while written < len(DATA) - 2 * MIB:
            piece = DATA[written : written + rng.choice([1, 5 * KIB, 300 * KIB, MIB + 1])]
            how = rng.choice(["hold", "fsync", "duplicate", "child", "reopen"])
            if how == "child":
                # cat fails if the close of its inherited output does.
                child = subprocess.run(
                    ["cat"], input=piece, stdout=opened[0], stderr=subprocess.PIPE
                )
                if child.returncode != 0:
                    break
                written += len(piece)
            else:
                written += os.write(opened[0], piece)
            if how == "fsync":
                os.fsync(opened[0])
            elif how == "duplicate":
                os.close(os.dup(opened[0]))
            elif how == "reopen":
                os.close(opened.pop())
            vouched = vouched if how == "hold" else written
            opened = opened or [os.open(path, os.O_WRONLY | os.O_APPEND)]
    for descriptor in opened:
        with suppress(OSError):
            os.close(descriptor)
    return vouched


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("kills", [5, pytest.param(200, marks=pytest.mark.soak)])
def test_a_kill_loses_nothing_that_was_closed_or_synced(store, mount_on, kills):
    mount, rng, total = mount_on(store), random.Random(kills), 0
    longest = 0.4 if store.env else 0.03
    with ThreadPoolExecutor(1) as pool:
        for number in range(kills):
            name, pid = str(number), mount.status()["pid"]
            writer = pool.submit(write_until_killed, mount.data / name, random.Random(number))
            time.sleep(rng.uniform(0, longest) if number else 2)
            crash(pid)
            vouched = writer.result()
            mount_on(store, after=mount)
            if vouched:
                stored = store.get(name)
                assert len(stored) >= vouched and DATA.startswith(stored), name
                store.delete(name)
            total += vouched
    assert total > 0


@pytest.mark.soak
def test_a_crashed_daemons_lease_is_ended_by_the_next(hdfs, mount_on):
    mount = mount_on(hdfs)
    pid, file = mount.status()["pid"], os.open(mount.data / "f", os.O_WRONLY | os.O_CREAT)
    os.write(file, b"kept")
    os.fsync(file)
    os.write(file, b" or not")
    crash(pid)
    with fails_with("ENOTCONN"):
        os.close(file)
    mount_on(hdfs, after=mount)
    assert not hdfs.is_closed("f")
    eventually(lambda: hdfs.is_closed("f"), seconds=120)
    assert mount.read("f") == hdfs.get("f") in (b"kept", b"kept or not")


def data_nodes(cluster):
    return [cluster.daemons[f"{worker.name}-datanode"].pid for worker in cluster.spec.workers]


def waits_for_a_mount(pid):
    where = Path(f"/proc/{pid}/wchan").read_text()
    # Debian's Linux 5.10 always says 0. Its stack tells, but only to root.
    if where == "0":
        with suppress(PermissionError, FileNotFoundError):
            return "request_wait_answer" in Path(f"/proc/{pid}/stack").read_text()
    return where.startswith(("request_wait_answer", "folio_wait", "fuse"))


def blocked_reader(path):
    reader = subprocess.Popen(["cat", path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(0.5)
    eventually(lambda: waits_for_a_mount(reader.pid))
    return reader


@pytest.mark.parametrize("silent", ["namenode", "datanodes"])
def test_ctrl_c_frees_a_reader_that_waits_for_the_store(cluster, hdfs, mount_on, silent):
    hdfs.put("f", DATA)
    mount = mount_on(hdfs)
    pids = [cluster.daemons["master-namenode"].pid] if silent == "namenode" else data_nodes(cluster)
    with frozen(*pids):
        reader = blocked_reader(mount.data / "f")
        reader.send_signal(signal.SIGINT)
        # Sooner than any of the store's own deadlines.
        assert reader.wait(timeout=6) == -signal.SIGINT
    assert mount.read("f") == DATA


def test_a_frozen_daemons_reader_is_freed_by_ctrl_c_or_by_its_death(directory, mount_on):
    directory.put("f", DATA)
    mount = mount_on(directory)
    pid = mount.status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        interrupted = blocked_reader(mount.data / "f")
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.wait(timeout=20) == -signal.SIGINT
        patient = blocked_reader(mount.data / "f")
    finally:
        crash(pid)
    assert patient.wait(timeout=20) == 1
    assert mount_on(directory, after=mount).read("f") == DATA


@pytest.mark.soak
def test_with_every_datanode_frozen_calls_fail_and_leave_nothing_behind(cluster, hdfs, mount_on):
    hdfs.put("read", DATA)
    mount = mount_on(hdfs)
    file = os.open(mount.data / "written", os.O_WRONLY | os.O_CREAT)
    os.write(file, DATA[: MIB // 2])
    with ThreadPoolExecutor() as pool, frozen(*data_nodes(cluster)):
        calls = [pool.submit(os.close, file), pool.submit(mount.read, "read")]
        assert [isinstance(call.exception(timeout=150), OSError) for call in calls] == [True] * 2
    assert mount.used("variant", "memory") == 0
    eventually(lambda: hdfs.is_closed("written"), seconds=120)
    assert (mount.read("written"), mount.read("read")) == (hdfs.get("written"), DATA)
