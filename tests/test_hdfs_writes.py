"""Writes that Hadoop's client carries through: late block reports, and a DataNode that fails."""

import os
import signal

import pytest

from localcluster import cluster as clusters
from localcluster.client import finish
from localcluster.spec import TARGET, Host, Spec
from support import MIB, noise

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def cluster(fuse):
    # The mount looks a DataNode's name up, as it does not the addresses of its blocks.
    workers = tuple(Host(f"127.0.0.{n}", f"127.0.0.{n}") for n in (2, 3))
    settings = {
        "dfs.replication": "2",
        "dfs.blockreport.incremental.intervalMsec": "1000",
        "dfs.client.socket-timeout": "10000",
    }
    spec = Spec(root=TARGET / "writes-cluster", workers=workers, yarn=False, settings=settings)
    with clusters.running(spec) as running:
        yield running


def test_a_write_of_many_blocks_waits_for_late_reports(hdfs, mount_on):
    mount, data = mount_on(hdfs), noise(9 * MIB + 5)
    (mount.data / "f").write_bytes(data)
    assert "Not replicated yet" in mount.log()
    for step in range(3):
        with (mount.data / "f").open("ab") as file:
            file.write(noise(MIB, step))
        data += noise(MIB, step)
    assert (hdfs.get("f"), mount.read("f"), hdfs.is_closed("f")) == (data, data, True)


def test_a_writer_whose_lease_was_taken_leaves_its_successor_alone(client, hdfs, mount_on, local):
    first, second = mount_on(hdfs, block_size="32m"), mount_on(hdfs)
    # Started first, since a child that inherits the file would complete it.
    wait = f"until [ -e {local}/go ]; do sleep 0.05; done"
    recover = f"hdfs org.apache.hadoop.hdfs.tools.DebugAdmin recoverLease -path {hdfs.root}/f"
    taking = client.start("sh", "-c", f"{wait}; {recover} -retries 5", stock=True)
    fenced = os.open(first.data / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fenced, noise(MIB))
    (local / "go").touch()
    finish(taking)
    kept = hdfs.get("f")
    with (second.data / "f").open("ab", buffering=0) as successor:
        successor.write(noise(MIB, 1))
        with pytest.raises(OSError):
            for _ in range(20):
                os.write(fenced, noise(MIB))
        with pytest.raises(OSError):
            os.close(fenced)
        successor.write(noise(MIB, 2))
    assert hdfs.get("f") == kept + noise(MIB, 1) + noise(MIB, 2)


@pytest.mark.parametrize(
    "worker, fault", [(0, signal.SIGSTOP), (1, signal.SIGSTOP), (1, signal.SIGKILL)]
)
def test_a_write_outlasts_a_datanode_of_its_pipeline(cluster, hdfs, mount_on, worker, fault):
    mount, data = mount_on(hdfs, block_size="32m"), noise(70 * MIB + 5)
    name = f"{cluster.spec.workers[worker].name}-datanode"
    pid = cluster.daemons[name].pid
    try:
        with (mount.data / "f").open("wb") as file:
            file.write(data[: 20 * MIB])
            os.kill(pid, fault)
            file.write(data[20 * MIB :])
        assert mount_on(hdfs).read("f") == data
    finally:
        os.kill(pid, signal.SIGCONT)
