"""What only HDFS does: its errors, its keys, its snapshots."""

import json
import os

from localcluster.client import finish
from support import MIB, eventually, fails_with, noise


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
