"""The mount beside an Observer NameNode that lags, and is listed first."""

import os

import pytest

from localcluster import cluster as clusters
from localcluster.spec import TARGET, Spec
from site_kinds.observer import ObserverCluster
from support import MIB, memloop, noise

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def cluster(fuse):
    settings = {"dfs.ha.tail-edits.period": "8s"}
    spec = Spec(root=TARGET / "observer-cluster", yarn=False, settings=settings)
    with clusters.running(spec, ObserverCluster) as running:
        yield running


def test_a_change_shows_before_the_observer_has_it(cluster, hdfs, mount_on):
    hdfs.put("f", noise(MIB + 1))
    cluster.await_observer()
    mount, lagged = mount_on(hdfs), 0
    for seed in range(4):
        data = noise(MIB + 1, seed)
        hdfs.put("f", data)
        hdfs.put(f"new{seed}", b"x")
        assert [mount.read("f"), mount.read("f")] == [data] * 2
        assert sorted(os.listdir(mount.data)) == hdfs.names()
        (mount.data / "own").write_bytes(data)
        assert (mount.read("own"), hdfs.get("own")) == (data, data)
        lagged += cluster.is_behind()
    assert lagged and mount.status()["hit_bytes"] > 0


def test_an_observers_own_address_is_refused(cluster, local):
    (local / "mount").mkdir()
    words = [cluster.store, local / "mount", "--cache-dir", local / "cache"]
    words += ["--webhdfs", cluster.addresses["observer-web"]]
    said = memloop("mount", *words, env=cluster.env, status=1).stderr
    assert "is not the active NameNode" in said
