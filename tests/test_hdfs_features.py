"""Erasure coding and encryption zones, on five DataNodes."""

import json
import os
import subprocess

import pytest

from localcluster import cluster as clusters
from localcluster import jars
from localcluster.spec import TARGET, Host, Spec
from support import MIB, fails_with, memloop, noise

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def cluster(fuse, tmp_path_factory):
    keys = f"jceks://file{tmp_path_factory.mktemp('keys')}/keys.jceks"
    workers = tuple(Host(f"worker{n}", f"127.0.0.{n + 1}") for n in range(1, 6))
    settings = {"hadoop.security.key.provider.path": keys}
    spec = Spec(root=TARGET / "wide-cluster", workers=workers, yarn=False, settings=settings)
    shell = ["java", "-cp", jars.install(spec.hadoop_version).all]
    shell += ["org.apache.hadoop.crypto.key.KeyShell", "create", "key", "-provider", keys]
    subprocess.run(shell, check=True, capture_output=True)
    with clusters.running(spec) as running:
        yield running


def test_plaintext_never_reaches_the_cache(client, hdfs, mount_on, probe_on):
    client.run("hdfs", "crypto", "-createZone", "-keyName", "key", "-path", hdfs.root)
    mount, data = mount_on(hdfs), noise(MIB + 7)
    probe = probe_on(mount)
    probe.put(f"{hdfs.root}/f", data)
    assert [probe.get(f"{hdfs.root}/f") for _ in range(2)] == [data] * 2
    for mode, name in (("rb", "f"), ("ab", "f"), ("wb", "f"), ("wb", "new")):
        with fails_with("ENOTSUP"), (mount.data / name).open(mode, buffering=0) as file:
            file.write(b"plain")
    assert "encryption zone" in mount.log()
    assert "encrypt" in memloop("warm", mount.data / "f", env=hdfs.env, status=1).stderr
    assert (mount.memory_allocated(), mount.disk_allocated()) == (0, 0)
    assert (probe.get(f"{hdfs.root}/f"), "new" in hdfs.names()) == (data, False)


def erasure_coded(client, hdfs, policy):
    client.run("hdfs", "ec", "-enablePolicy", "-policy", policy, stock=True)
    hdfs.request("PUT", "SETECPOLICY", "", ecpolicy=policy)


def test_an_erasure_coded_file_is_synced_and_overwritten(client, hdfs, mount_on):
    erasure_coded(client, hdfs, "RS-3-2-1024k")
    mount, data = mount_on(hdfs), noise(4 * MIB + 5)
    with (mount.data / "f").open("wb", buffering=0) as file:
        for length in (MIB, len(data)):
            file.write(data[file.tell() : length])
            os.fsync(file.fileno())
            assert hdfs.get("f") == data[:length]
    assert (mount.read("f"), mount.fetched()) == (data, 0)
    with fails_with("ENOTSUP"):
        os.truncate(mount.data / "f", 5)
    assert hdfs.get("f") == data

    hdfs.request("PUT", "SETOWNER", "f", owner="nobody", group="daemon")
    for acl in ("user::rw-,group::r--,other::---", "user::rw-,user:bin:r--,group::---,other::---"):
        hdfs.request("PUT", "SETACL", "f", aclspec=acl)
        rights = hdfs.request("GET", "GETACLSTATUS", "f")
        for new in (b"short", b"", b"again"):
            (mount.data / "f").write_bytes(new)
            assert (mount.read("f"), hdfs.get("f")) == (new, new)
        assert hdfs.request("GET", "GETACLSTATUS", "f") == rights
    assert json.loads(hdfs.request("GET", "GETFILESTATUS", "f"))["FileStatus"]["ecBit"]


def test_parity_of_another_codec_is_never_written(client, hdfs, mount_on):
    erasure_coded(client, hdfs, "XOR-2-1-1024k")
    hdfs.put("f", noise(3 * MIB))
    mount = mount_on(hdfs)
    for mode, name in (("ab", "f"), ("wb", "f"), ("wb", "new")):
        with fails_with("ENOTSUP"):
            (mount.data / name).open(mode)
    assert (mount.read("f"), hdfs.names()) == (noise(3 * MIB), ["f"])
    report = memloop("doctor", mount.path, env=hdfs.env, status=1).stdout
    assert "cannot write under the erasure coding policy XOR-2-1-1024k" in report


def test_an_erasure_coded_file_reads_right_with_a_datanode_lost(
    cluster, client, hdfs, mount_on, probe_on
):
    policy = ["-policy", "RS-3-2-1024k"]
    client.run("hdfs", "ec", "-enablePolicy", *policy)
    client.run("hdfs", "ec", "-setPolicy", *policy, "-path", hdfs.root)
    mount = mount_on(hdfs, block_size="2m")
    probe = probe_on(mount, "dfs.blocksize=2m")
    files = {str(size): noise(size, size) for size in (0, 5, MIB + 1, 3 * MIB, 13 * MIB + 77)}
    for name, data in files.items():
        probe.put(f"{hdfs.root}/{name}", data)
        (mount.data / f"{name}.mount").write_bytes(data)
    for name in ("5", "5.mount"):
        with (mount.data / name).open("ab") as file:
            file.write(noise(3 * MIB))
    files["5"] += noise(3 * MIB)

    def check():
        for read in (mount.read, lambda name: probe.get(f"{hdfs.root}/{name}")):
            mount.run("evict", mount.data)
            for name, data in files.items():
                assert [read(name), read(f"{name}.mount"), read(name)] == [data] * 3, name
            assert mount.ls(name)["cached_share"] == 1
        mount.run("evict", mount.data)
        with (mount.data / name).open("rb", buffering=0) as file:
            assert os.pread(file.fileno(), 100, 7 * MIB - 50) == data[7 * MIB - 50 :][:100]

    check()
    cluster.kill("worker1-datanode")
    check()
