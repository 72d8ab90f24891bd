"""One mount and one coordinator for the two namespaces of a ViewFs mount table."""

import os
import shutil
from types import SimpleNamespace

import pytest

import sites
from localcluster import cluster as clusters
from localcluster.client import Client
from localcluster.spec import TARGET, Spec
from probe import Probe
from site_kinds.router import NAMESPACES, RouterCluster
from support import MIB, eventually, fails_with, memloop, noise

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def cluster(fuse):
    """Its Router is left aside."""
    with clusters.running(
        Spec(root=TARGET / "table-cluster", yarn=False), RouterCluster
    ) as running:
        yield running


@pytest.fixture
def behind(cluster):
    return [Client(cluster.through(name)) for name in NAMESPACES]


@pytest.fixture
def table(cluster, behind, home, local):
    """/a and /teams/b lead to the same path in the two namespaces, where `f` differs."""
    settings = {"fs.defaultFS": "viewfs://t/"}
    for seed, (link, client) in enumerate(zip(["/a", "/teams/b"], behind, strict=True)):
        client.put(f"{home}/f", noise(2 * MIB, seed), blocksize=MIB)
        settings[f"fs.viewfs.mounttable.t.link.{link}"] = client.uri(home)
    env = sites.with_settings(cluster.env, local / "conf", settings)
    return SimpleNamespace(uri="viewfs://t/", env=env)


def test_the_table_is_one_tree_within_one_limit(table, behind, mount_on, home):
    mount = mount_on(table, memory="5m", disk="0")
    assert [sorted(os.listdir(mount.data / d)) for d in ("", "teams")] == [["a", "teams"], ["b"]]
    for _ in range(2):
        assert [mount.read(f"{d}/f") for d in ("a", "teams/b")] == [
            noise(2 * MIB, n) for n in (0, 1)
        ]
    assert mount.fetched() == 4 * MIB
    with (mount.data / "teams/b/new").open("wb", buffering=0) as new:
        new.write(noise(MIB))
        mount.run("restart", mount.path)
        new.write(noise(MIB))
    assert behind[1].get(f"{home}/new") == 2 * noise(MIB) and mount.total("memory") <= 5 * MIB
    with fails_with("EXDEV"):
        (mount.data / "teams/b/new").rename(mount.data / "a/new")
    shutil.move(mount.data / "teams/b/new", mount.data / "a/new")
    assert [sorted(client.names(home)) for client in behind] == [["f", "new"], ["f"]]
    with fails_with("EROFS"):
        (mount.data / "teams/c").mkdir()


def test_tasks_commands_and_rules_reach_both_namespaces(table, mount_on, coordinator, local):
    coordinator.start("--coordinator-state-dir", local / "state")
    mount = mount_on(table, coordinator=coordinator.address, node_name="a")
    eventually(coordinator.nodes)
    env = table.env | {"MEMLOOP_COORDINATOR": coordinator.address}
    memloop("pin", "viewfs://t/", env=env)
    assert len({pin["path"] for pin in coordinator.ask("pins")["pins"]}) == 2
    probe = Probe(table.env, [f"memloop.mountpoint={mount.path}"], local / "probe.log")
    try:
        assert [probe.get(f"/{d}/f") for d in ("a", "teams/b")] == [
            noise(2 * MIB, n) for n in (0, 1)
        ]
        eventually(lambda: mount.status()["hit_bytes"] == mount.fetched() == 4 * MIB)
        memloop("rule", "add", "never", "/a", env=env)
        memloop("rule", "add", "quota", "viewfs://t/teams/b", "--in-memory", "32m", env=env)
        eventually(lambda: mount.status()["tenants"])
        for name in ("a/out", "teams/b/out"):
            probe.put(f"/{name}", noise(MIB))
    finally:
        probe.end()
    assert [mount.ls(name)["cached_bytes"] for name in ("a/out", "teams/b/out")] == [0, MIB]
    memloop("evict", "viewfs://t/teams/b/out", env=env)
    memloop("rule", "add", "keep", mount.data / "teams/b", env=env)
    eventually(lambda: mount.ls("teams/b/out")["cached_bytes"] == MIB)
    said = memloop("rule", "add", "keep", "viewfs://t/", env=env, status=1).stderr
    assert "each its own rule" in said
    report = memloop("doctor", mount.path, env=env, status=1).stdout
    assert report.count("and its WebHDFS answer") == 2
