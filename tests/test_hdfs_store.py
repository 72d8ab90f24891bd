"""What only HDFS does: its errors, its keys, its snapshots."""

import json
import os
import subprocess

import pytest

import names
from localcluster.client import finish
from support import MIB, eventually, fails_with, frozen, memloop, noise


def test_quotas_and_safe_mode_have_their_errno(hdfs, mount_on, client, local):
    mount = mount_on(hdfs)
    (mount.data / "names").mkdir()
    (mount.data / "space").mkdir()
    hdfs.request("PUT", "SETQUOTA", "names", namespacequota=1)
    hdfs.request("PUT", "SETQUOTA", "space", storagespacequota=MIB)
    with fails_with("EDQUOT"):
        (mount.data / "names/f").touch()

    file = os.open(mount.data / "space/f", os.O_WRONLY | os.O_CREAT)
    with fails_with("EDQUOT"):
        for _ in range(3):
            os.write(file, noise(MIB))
    with fails_with("EDQUOT"):
        os.close(file)
    assert mount.used("variant", "memory") == 0
    eventually(lambda: hdfs.is_closed("space/f"))

    # Started first, since a child that inherits the file would complete it.
    script = f"until [ -e {local}/go ]; do sleep 0.05; done; hdfs dfsadmin -safemode enter"
    entering = client.start("sh", "-c", script)
    file = os.open(mount.data / "caught", os.O_WRONLY | os.O_CREAT)
    os.write(file, b"unsaved")
    (local / "go").touch()
    finish(entering)
    try:
        with fails_with("EROFS"):
            (mount.data / "d").mkdir()
        with fails_with("EROFS"):
            os.close(file)
    finally:
        client.run("hdfs", "dfsadmin", "-safemode", "leave")
    assert mount.used("variant", "memory") == 0
    eventually(lambda: hdfs.is_closed("caught"))
    assert mount.read("caught") == hdfs.get("caught")


def test_close_fails_when_hdfs_has_lost_the_file(hdfs, mount_on):
    mount = mount_on(hdfs)
    file = os.open(mount.data / "f", os.O_WRONLY | os.O_CREAT)
    os.write(file, b"unsaved")
    hdfs.delete("f")
    with fails_with("ESTALE"):
        os.close(file)
    assert mount.used("variant", "memory") == 0


def test_a_second_writer_is_told_that_the_file_is_busy(hdfs, mount_on):
    first, second = mount_on(hdfs), mount_on(hdfs)
    with (first.data / "f").open("wb", buffering=0) as file:
        file.write(b"mine")
        with fails_with("EBUSY"), (second.data / "f").open("ab", buffering=0) as other:
            other.write(b"theirs")
    assert second.read("f") == b"mine"


def test_a_copy_survives_an_outside_rename_and_goes_with_an_outside_delete(hdfs, mount_on):
    mount = mount_on(hdfs)
    (mount.data / "temporary").write_bytes(noise(2 * MIB))
    hdfs.request("PUT", "RENAME", "temporary", destination=f"{hdfs.root}/committed")
    assert mount.read("committed") == noise(2 * MIB)
    assert (mount.fetched(), mount.ls("committed")["region"]) == (0, "variant")
    hdfs.delete("committed")
    eventually(lambda: mount.used("variant", "memory") == 0)


def test_a_replacement_with_the_same_length_and_time_is_noticed(hdfs, mount_on):
    mount = mount_on(hdfs)

    def put(data):
        hdfs.put("f", data)
        hdfs.request("PUT", "SETTIMES", "f", modificationtime=1000)

    put(b"one")
    assert mount.read("f") == b"one"
    with (mount.data / "f").open("rb") as held:
        put(b"two")
        assert (mount.read("f"), held.read()) == (b"two", b"one")


def test_a_snapshot_keeps_its_own_bytes(hdfs, mount_on):
    mount = mount_on(hdfs)
    hdfs.put("f", b"then")
    hdfs.request("PUT", "ALLOWSNAPSHOT", "")
    hdfs.request("PUT", "CREATESNAPSHOT", "", snapshotname="s")
    hdfs.append("f", b" and now")
    assert (mount.read("f"), mount.read(".snapshot/s/f")) == (b"then and now", b"then")


def test_a_deleted_file_that_a_snapshot_keeps_is_not_taken_for_its_successor(hdfs, mount_on):
    mount = mount_on(hdfs)
    hdfs.put("f", b"first")
    hdfs.request("PUT", "ALLOWSNAPSHOT", "")
    hdfs.request("PUT", "CREATESNAPSHOT", "", snapshotname="s")
    with (mount.data / "f").open("ab", buffering=0) as file:
        hdfs.put("f", b"another's")
        with fails_with("ESTALE"):
            file.truncate(0)
    assert hdfs.get("f") == b"another's"


def test_every_close_completes_the_file_however_late_the_datanode_reports(
    mount_on, hdfs, client, home
):
    mount, expected = mount_on(hdfs), b""
    for step in range(40):
        piece = noise([1, 70_000, MIB - len(expected) % MIB][step % 3], step)
        with (mount.data / "f").open("ab") as file:
            file.write(piece)
        expected += piece
        blocks = json.loads(client.request("GET", "GET_BLOCK_LOCATIONS", f"{home}/f"))[
            "LocatedBlocks"
        ]
        assert (blocks["isUnderConstruction"], blocks["fileLength"]) == (False, len(expected))
    assert client.get(f"{home}/f") == expected


def test_listings_and_lookups_are_those_of_hdfs(hdfs, mount_on):
    names.compare(hdfs, mount_on(hdfs), count=160)


@pytest.mark.parametrize(
    "acl",
    ["default:user:nobody:rwx", "default:user::rwx,default:group::rwx,default:other::---", None],
    ids=["named", "minimal", "none"],
)
def test_a_default_acl_takes_the_place_of_the_umask(hdfs, mount_on, acl):
    if acl:
        hdfs.request("PUT", "MODIFYACLENTRIES", "", aclspec=acl)
    mount = mount_on(hdfs)
    (mount.data / "file").write_bytes(b"x")
    (mount.data / "directory").mkdir()
    # Both modes, as Hadoop's client sends them.
    hdfs.request("PUT", "CREATE", "stock-file", b"x", permission="644", unmaskedpermission="666")
    hdfs.request("PUT", "MKDIRS", "stock-directory", permission="755", unmaskedpermission="777")
    for name in ("file", "directory"):
        ours, stock = (hdfs.request("GET", "GETACLSTATUS", one) for one in (name, f"stock-{name}"))
        assert ours == stock
    assert bool(hdfs.mode("file") & 0o020) == bool(acl)


@pytest.mark.soak
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_file_with_checksums_of_another_size_can_be_appended_to(
    hdfs, mount_on, client, local, replicas
):
    data = noise(3000)
    (local / "f").write_bytes(data)
    unusual = ["-Ddfs.bytes-per-checksum=1024", f"-Ddfs.replication={replicas}"]
    client.run("hadoop", "fs", *unusual, "-put", local / "f", hdfs.root, stock=True)
    mount, other = mount_on(hdfs), mount_on(hdfs)
    (mount.data / "old").mkdir()
    with (mount.data / "f").open("ab", buffering=0) as file:
        file.write(b"moved")
        with fails_with("EBUSY"):
            (other.data / "f").write_bytes(b"")
        (mount.data / "f").rename(mount.data / "old/f")
    data += b"moved"
    (mount.data / "old/f").rename(mount.data / "f")
    (mount.data / "old").rmdir()
    for step in range(3):
        with (mount.data / "f").open("ab") as file:
            file.write(noise(700, step))
        data += noise(700, step)
        assert (mount.read("f"), hdfs.get("f"), hdfs.names()) == (data, data, ["f"])
    assert other.read("f") == data


@pytest.mark.soak
def test_a_namenode_that_is_slow_to_give_its_first_answer_is_waited_for(hdfs, mount_on, cluster):
    hdfs.put("f", b"there")
    pid = cluster.daemons["master-namenode"].pid
    with frozen(pid), subprocess.Popen(["sh", "-c", f"sleep 7; kill -CONT {pid}"]):
        mount = mount_on(hdfs)
    assert mount.read("f") == b"there"


def test_doctor_names_a_checksum_size_that_is_not_the_namenodes(hdfs, local):
    site = "<configuration><property name='dfs.bytes-per-checksum' value='1024'/></configuration>"
    (local / "hdfs-site.xml").write_text(site)
    flags = ["--store", hdfs.uri, "--webhdfs", hdfs.client.cluster.addresses["webhdfs"], "--json"]
    env = {"HADOOP_CONF_DIR": str(local), "PATH": "/nowhere"}
    checks = json.loads(memloop("doctor", *flags, env=env, status=1).stdout)["checks"]
    [found] = [check for check in checks if check["check"] == "site"]
    assert (found["state"], "1024 here and 512" in found["detail"]) == ("warn", True)
