"""A part of the pool that is killed or frozen in mid-job costs time, and never the answer."""

import os
import signal
from contextlib import suppress

import pytest

import pools
from localcluster import processes
from localcluster.programs import yarn
from support import eventually

pytestmark = pytest.mark.soak

TIMEOUT = "-Dmemloop.pool.timeout=8s"
FAULTS = pytest.mark.parametrize(
    "fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"]
)


@pytest.fixture
def strike(user):
    """Sends a signal. What is frozen is thawed when the test ends."""
    struck = []

    def send(fault, *pids):
        assert pids
        struck.extend(pids)
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, fault)

    send.thaw = lambda: send(signal.SIGCONT, *struck) if struck else None
    yield send
    send.thaw()
    user.go()
    yarn.stop_pools(user.client)


def midway(user):
    """A job whose maps have ended, and whose reducer waits."""
    job = user.shell("job", "abc", "echo $line", TIMEOUT, reducer="pause reduce; cat")
    return job, *user.paused("reduce")


def check(user, job):
    user.go()
    counters = job.finish()
    assert user.table("job") == dict.fromkeys("abc", "")
    assert user.client.names(user.out("job")) == ["_SUCCESS", "part-00000"]
    assert (counters["Map input records"], counters["Reduce output records"]) == (3, 3)
    return counters


@FAULTS
def test_a_worker(user, strike, fault):
    job, worker, _ = midway(user)
    strike(fault, worker)
    counters = check(user, job)
    assert counters["Launched reduce tasks"] == 2 and "Failed reduce tasks" not in counters


@FAULTS
def test_the_master(user, cluster, strike, fault):
    job, _, _ = midway(user)
    strike(fault, *pools.jvms(cluster, pools.MASTER, job.pool))
    check(user, job)
    eventually(lambda: job.id in yarn.finished_jobs(cluster))
    later = user.shell("later", "d", "echo $line", TIMEOUT)
    later.finish()
    assert later.pool != job.pool


def test_the_master_while_the_client_is_gone(user, cluster, client, strike):
    job, _, _ = midway(user)
    pool = job.pool
    strike(signal.SIGKILL, job.process.pid, *pools.jvms(cluster, pools.MASTER, pool))
    user.go()
    eventually(lambda: "_SUCCESS" in client.names(user.out("job")), pools.PATIENCE)
    assert user.table("job") == dict.fromkeys("abc", "")


@FAULTS
def test_an_idle_master(user, cluster, strike, fault):
    first = user.shell("first", "d", "echo $line", TIMEOUT)
    first.finish()
    eventually(lambda: first.id in yarn.finished_jobs(cluster))
    strike(fault, *pools.jvms(cluster, pools.MASTER, first.pool))
    job = user.shell("job", "abc", "echo $line", TIMEOUT, reducer="cat")
    check(user, job)
    assert job.pool != first.pool


def test_the_whole_application(user, cluster, client, strike):
    job, _, _ = midway(user)
    client.run("yarn", "application", "-kill", job.pool)
    check(user, job)
    assert "the ordinary way, because its pool has ended" in job.log
    assert pools.application(cluster, job.id)["applicationType"] == "MAPREDUCE"


@FAULTS
def test_a_node(user, cluster, strike, fault):
    job, _, host = midway(user)
    worker = next(one for one in cluster.spec.workers if one.name == host)
    # Its DataNode has the only replicas here.
    spared = {cluster.daemons[f"{host}-{daemon}"].pid for daemon in ("datanode", "mount")}
    spared |= {node["pid"] for node in cluster.get("coordinator", "/v1/status")["nodes"]}
    members = set(processes.members(cluster.spec.root, cluster.spec.conf_dir(host))) - spared
    try:
        strike(fault, *members)
        check(user, job)
    finally:
        strike(signal.SIGKILL, *members)
        cluster.kill(f"{host}-nodemanager")
        cluster.start_hadoop(worker, "nodemanager")
        cluster.await_node_managers()


@FAULTS
@pytest.mark.parametrize("algorithm", [1, 2])
def test_the_master_in_a_commit(user, cluster, local, strike, fault, algorithm):
    """As on stock Hadoop, only a commit that says it may be repeated is."""
    (local / "file").write_text("text")
    commit = f"echo >> {local}/commits; until test -e {local}/go; do sleep 0.05; done"
    options = [f"-Dfeature.commit={commit}", "-files", local / "file", TIMEOUT]
    options.append(f"-Dmapreduce.fileoutputcommitter.algorithm.version={algorithm}")
    job = user.java("FeatureJob", "job", ["file"], *options)
    eventually((local / "commits").exists, pools.PATIENCE)
    [master] = pools.jvms(cluster, pools.MASTER, job.pool)
    strike(fault, master)
    eventually(lambda: master not in pools.jvms(cluster, pools.MASTER, job.pool), pools.PATIENCE)
    user.go()
    if algorithm == 1:
        assert (
            "Job commit from a prior MRAppMaster attempt is potentially in progress" in job.fail()
        )
        assert (local / "commits").read_text() == "\n"
    else:
        job.finish()
        assert user.table("job") == {"file": "text"}
