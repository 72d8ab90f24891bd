"""Fixtures: one real cluster for the whole run, and a real mount for each test that asks."""

import itertools
import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from coordinators import Coordinator
from localcluster import cluster as clusters
from localcluster.client import Client
from localcluster.spec import TARGET, Spec
from loops import LoopFile
from pools import User
from probe import Probe
from stores import DirectoryStore, HdfsStore
from support import Mount, cannot_run, is_mounted, memloop


def pytest_addoption(parser):
    parser.addoption("--without-hadoop", action="store_true", help="leave out what needs a cluster")


def pytest_collection_modifyitems(config, items):
    def needs_hadoop(item):
        return "cluster" in item.fixturenames or re.search(r"[\[-]hdfs\b", item.name)

    if config.getoption("--without-hadoop"):
        config.hook.pytest_deselected(items=list(filter(needs_hadoop, items)))
        items[:] = [item for item in items if not needs_hadoop(item)]


@pytest.fixture(scope="session")
def fuse():
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        cannot_run("/dev/fuse is missing, or this user may not open it")
    clusters.raise_on_termination()
    os.umask(0o022)


@pytest.fixture(scope="session")
def cluster(fuse):
    settings = {"mapreduce.task.io.sort.mb": "16", "memloop.loop.lease": "6s"}
    # The NameNode's pages of a listing are short, so that few names fill several.
    settings["dfs.ls.limit"] = "50"
    spec = Spec(root=TARGET / "test-cluster", settings=settings)
    clusters.stop(spec.root)
    with clusters.running(spec) as running:
        yield running


@pytest.fixture(scope="module")
def client(cluster):
    return Client(cluster)


@pytest.fixture
def home():
    """A new directory of HDFS."""
    return f"/tests/{uuid.uuid4().hex[:8]}"


@pytest.fixture
def local():
    """A local directory that other users can reach, unlike pytest's own."""
    path = Path(tempfile.mkdtemp(prefix="memloop-test-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def directory(local):
    return DirectoryStore(local / "store")


@pytest.fixture
def hdfs(client, home):
    return HdfsStore(client, home)


@pytest.fixture(params=["directory", "hdfs"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def mount_on(fuse, local):
    """Mounts a store with 1 MiB splits. Keywords are flags; `after` is a mount to replace."""
    mounts, numbers = [], itertools.count()

    def mount(store, after=None, prefix=(), **flags):
        number = next(numbers)
        made = after or Mount(local / f"mount{number}", local / f"cache{number}", store.env)
        if not after:
            made.path.mkdir()
            mounts.append(made)
        flags = {"memory": "64m", "disk": "64m", "block_size": "1m", **flags}
        words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        words.append(f"--cache-dir={made.cache_dir}")
        memloop("mount", store.uri, made.path, *words, env=store.env, prefix=prefix)
        return made

    yield mount
    for made in mounts:
        if is_mounted(made.path):
            memloop("unmount", made.path, "--force")
        log = made.cache_dir / "memloop.log"
        assert not log.exists() or "panicked" not in log.read_text()


@pytest.fixture
def mount(mount_on, store):
    return mount_on(store)


@pytest.fixture
def loop_file(client, local, home):
    client.request("PUT", "MKDIRS", home)
    return LoopFile(client, local / "loop.toml", home)


@pytest.fixture
def user(client, home, local):
    made = User(client, home, local)
    yield made
    made.end()


@pytest.fixture
def coordinator():
    made = Coordinator()
    yield made
    made.kill()


@pytest.fixture
def probe_on(client, local):
    """Starts a JVM that uses the adapter on a mount. Other keywords are its environment."""
    probes = []

    def start(mount, *settings, uid=None, **env):
        words = [f"memloop.mountpoint={mount.path}", *settings]
        log = local / f"probe{len(probes)}.log"
        probes.append(Probe(client.cluster.env | env, words, log, uid))
        return probes[-1]

    yield start
    for probe in probes:
        probe.end()
