"""What a release has stored opens whole. Java's `ReleasedCacheTest` opens its reduce input cache.

A sample names things that went with the cluster that made it, such as content keys, inode ids and
cgroups. A test puts its own in their place, and changes no other byte.
"""

import json
import shutil
from getpass import getuser
from hashlib import sha256
from pathlib import Path

import google_crc32c
import pytest

from cgroups import CPU_WEIGHT, NodeManager, cgroup_of, weight_of
from releases import FROZEN, RELEASES
from releases.mixed import LOOP, unfinished
from support import MIB, crash, eventually, memloop, need_root

pytestmark = pytest.mark.parametrize("frozen", [FROZEN / one for one in RELEASES], ids=RELEASES)


def replace_cache_directory(mount, frozen):
    shutil.rmtree(mount.cache_dir)
    shutil.copytree(frozen / "cache", mount.cache_dir).chmod(0o700)


@pytest.mark.parametrize("damaged", [False, True])
def test_the_disk_tier_serves_its_splits_and_stays_bypassed(frozen, directory, mount_on, damaged):
    splits, mount = json.loads((frozen / "cache.json").read_text()), mount_on(directory)
    roll = (frozen / "cache/splits/roll").read_bytes()[:-4]
    with mount.control() as call:
        for name, split in enumerate(splits):
            # The store has other bytes, so the sample's can only have come from the disk tier.
            directory.put(str(name), b"-" * (split["index"] * MIB + len(split["text"])))
            key = call(describe={"path": str(name)})["file"]["file"]["key"]
            roll = roll.replace(bytes.fromhex(split["key"]), bytes.fromhex(key))
    memloop("unmount", mount.path)
    replace_cache_directory(mount, frozen)
    checksum = google_crc32c.value(roll) ^ damaged
    (mount.cache_dir / "splits/roll").write_bytes(roll + checksum.to_bytes(4, "little"))

    mount_on(directory, after=mount)
    assert mount.status()["bypassed"]
    mount.run("bypass", "off", mount.path)
    for name, split in enumerate(splits):
        text = mount.read(str(name))[split["index"] * MIB :].decode()
        assert text == ("-" * len(text) if damaged else split["text"])


def test_a_file_that_was_being_written_is_reclaimed(frozen, hdfs, mount_on, client, cluster):
    need_root()
    mount = mount_on(hdfs)
    mount.data.chmod(0o777)
    pid = mount.status()["pid"]
    with unfinished(mount.data / "f"):
        crash(pid)
    status = json.loads(client.request("GET", "GETFILESTATUS", f"{hdfs.root}/f"))["FileStatus"]
    replace_cache_directory(mount, frozen)
    [entry] = mount.cache_dir.glob("writing-*/*")
    entry.rename(entry.with_name(str(status["fileId"])))

    # HDFS refuses for a minute, which `test_upgrade.py` waits out.
    mount_on(hdfs, after=mount)
    log = cluster.spec.log("master-namenode")
    eventually(lambda: f"Failed to APPEND_FILE {hdfs.root}/f " in log.read_text())


@pytest.fixture
def node(local):
    need_root()
    made = NodeManager(local / "node")
    yield made
    made.stop()


def restore(frozen, name, node, container, state):
    text = (frozen / f"journal/{name}.json").read_text()
    for neutral, real in {
        "BOOT": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "container": container,
        "cpu.shares": CPU_WEIGHT,
        "CGROUPS/node": str(node.slices[0]),
    }.items():
        text = text.replace(neutral, real)
    (state / "journal").mkdir(parents=True)
    (state / f"journal/{container}.json").write_text(text)
    done = memloop("level", "--restore", f"--state-dir={state}", "--json")
    assert json.loads(done.stdout)["restored_containers"] == 1


def test_a_journal_gives_yarns_cgroup_its_weight_back(frozen, node, local):
    task = node.start(0, 1000, weight=900)
    restore(frozen, "yarn", node, task.container, local / "state")
    assert weight_of(task.pid) == 200


def test_a_journal_dissolves_the_levelers_own_cgroup(frozen, node, local):
    task = node.start(0, 1000)
    (made := node.cgroup / f"memloop-{task.container}").mkdir()
    (made / "cgroup.procs").write_text(str(task.pid))
    restore(frozen, "own", node, task.container, local / "state")
    assert cgroup_of(task.pid) == node.cgroup and not made.exists()


def test_a_loop_resumes_from_its_checkpoint(frozen, client, home, local):
    (local / "loop.toml").write_text(LOOP.format(home=home, options=""))
    for name in ("facts", "1/part-00000"):
        client.put(f"{home}/{name}", b"ant\t1\n")
    loop = sha256(f"[{client.uri(home)}/1, loop/gate]".encode()).hexdigest()[:16]
    checkpoint = (frozen / "loop-state/checkpoint").read_bytes()
    client.put(f"/user/{getuser()}/.memloop/{loop}/checkpoint", checkpoint)
    # Only an iteration that the checkpoint says has started may have left an output.
    client.put(f"{home}/2/part-00000", b"half")
    run = client.run("memloop", "run", local / "loop.toml", "--resume", "--dry-run")
    client.request("DELETE", "DELETE", f"/user/{getuser()}/.memloop/{loop}", recursive="true")
    assert "iterations 2 to 2" in run.stdout
