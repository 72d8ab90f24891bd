"""The mount behind an HDFS Router, whose namespaces give out the same inode ids."""

import json
import os
import subprocess
import tempfile
from types import SimpleNamespace

import pytest

import names
from localcluster import cluster as clusters
from localcluster.spec import TARGET, Spec
from site_kinds.router import RouterCluster
from stores import HdfsStore
from support import MIB, crash, eventually, fails_with, memloop, noise

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def cluster(fuse):
    spec = Spec(root=TARGET / "router-cluster", yarn=False, settings={"dfs.ls.limit": "50"})
    with clusters.running(spec, RouterCluster) as running:
        yield running


@pytest.fixture
def whole(cluster):
    return SimpleNamespace(uri=f"{cluster.store}/", env=cluster.env)


@pytest.fixture
def sales(client, home):
    return HdfsStore(client, f"/sales{home}")


def file_id(client, path):
    return json.loads(client.request("GET", "GETFILESTATUS", path))["FileStatus"]["fileId"]


@pytest.mark.parametrize("directory", ["sales", "archive"])
def test_a_file_is_never_taken_for_the_one_with_its_id_elsewhere(
    client, whole, mount_on, directory
):
    # The namespace that is behind catches up, until the two files have one id.
    ours, other = f"/{directory}/f", f"/other-{directory}"
    contents = {ours: noise(2 * MIB + 1, 1), other: noise(2 * MIB + 1, 2)}
    for path in contents:
        client.put(path, contents[path], blocksize=MIB)
    while file_id(client, ours) != file_id(client, other):
        behind = min(contents, key=lambda path: file_id(client, path))
        client.put(behind, contents[behind], blocksize=MIB)
    mount = mount_on(whole)
    path = mount.data / ours[1:]
    assert [path.read_bytes(), mount.read(other[1:])] == list(contents.values())
    path.write_bytes(b"new")
    with path.open("ab") as file:
        file.write(b" and more")
    os.truncate(path, 7)
    assert [client.get(ours), path.read_bytes()] == [b"new and"] * 2
    assert client.get(other) == contents[other]
    assert {"sales", "archive", other[1:]} <= set(os.listdir(mount.data))
    assert os.statvfs(mount.data).f_blocks > 0


def test_listings_and_lookups_are_those_of_the_router(sales, mount_on):
    names.compare(sales, mount_on(sales), count=300, seed=1)


def test_an_open_file_follows_the_mounts_own_rename(sales, mount_on):
    mount, data = mount_on(sales, memory="0", disk="0"), noise(3 * MIB)
    (mount.data / "d").mkdir()
    sales.put("d/read", data)
    with (mount.data / "d/read").open("rb") as reader, (mount.data / "d/log").open("wb") as writer:
        writer.write(data[:MIB])
        writer.flush()
        (mount.data / "d").rename(mount.data / "e")
        writer.write(data[MIB:])
        assert reader.read() == data
    assert sales.get("e/log") == data


def test_an_open_file_is_not_mistaken_for_the_one_that_takes_its_name(sales, mount_on):
    mount = mount_on(sales)
    for name, seed in (("f", 1), ("g", 2)):
        sales.put(name, noise(2 * MIB, seed))
    reader, writer = (
        os.open(mount.data / "f", how) for how in (os.O_RDONLY, os.O_WRONLY | os.O_APPEND)
    )
    sales.rename("g", "f")
    for use in (
        lambda: os.read(reader, 9),
        lambda: os.write(writer, b"x"),
        lambda: os.ftruncate(writer, 0),
    ):
        with fails_with("ESTALE"):
            use()
    os.close(reader)
    os.close(writer)
    assert sales.get("f") == noise(2 * MIB, 2)


def test_a_temporary_file_outlives_its_path(sales, mount_on):
    with tempfile.TemporaryFile(dir=mount_on(sales).data) as file:
        file.write(b"text")
        file.seek(0)
        assert (file.read(), sales.names()) == (b"text", [])


def test_a_move_between_namespaces_copies(client, whole, mount_on):
    client.put("/moving", b"bytes")
    mount = mount_on(whole)
    with fails_with("EXDEV"):
        (mount.data / "moving").rename(mount.data / "sales/moved")
    subprocess.run(["mv", mount.data / "moving", mount.data / "sales/moved"], check=True)
    assert (client.get("/sales/moved"), "moving" in client.names("/")) == (b"bytes", False)


def test_the_next_daemon_ends_a_lease_in_the_second_namespace(sales, mount_on):
    mount = mount_on(sales)
    pid, file = mount.status()["pid"], os.open(mount.data / "f", os.O_WRONLY | os.O_CREAT)
    os.write(file, noise(MIB + 1))
    crash(pid)
    with pytest.raises(OSError):
        os.close(file)
    assert not sales.is_closed("f")
    mount_on(sales, after=mount)
    eventually(lambda: sales.is_closed("f"), seconds=120)


def test_the_two_addresses_must_both_be_the_routers(cluster, whole, local):
    first = cluster.through("ns0")
    (local / "mount").mkdir()
    for store, web in ((cluster, first), (first, cluster)):
        words = [store.store, local / "mount", "--webhdfs", web.addresses["webhdfs"]]
        words += ["--cache-dir", local / "cache"]
        assert "is not that of" in memloop("mount", *words, env=cluster.env, status=1).stderr
    report = memloop("doctor", "--store", whole.uri, env=cluster.env, status=1).stdout
    assert "answer, as a Router" in report
