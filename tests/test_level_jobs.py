"""The leveler beside real jobs on the real cluster."""

import itertools
import json
import os
import re
import time
from xml.etree import ElementTree

import pytest

import spark
from cgroups import cgroup_of
from localcluster.client import finish
from localcluster.leveler import LINES_A_UNIT, busy_job, levelling, put_work
from support import eventually, fetch, need_root

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def leveler(cluster, local):
    need_root()
    with levelling(local / "state", "--coordinator", cluster.addresses["coordinator"]) as running:
        yield running
    assert "WARN" not in running.log.read_text()


def watch(leveler, job):
    """Every sighting of a task until the job ends."""
    seen = []
    while job.poll() is None:
        seen += leveler.tasks()
        time.sleep(0.15)
    finish(job)
    return seen


def test_a_skewed_job_is_levelled_shown_and_drawn(client, home, leveler):
    put_work(client, f"{home}/in", [4, 1, 1, 1, 1])
    name = "<b>skew</b> & \u202eé"
    options = [f"-Dmapreduce.job.name={name}", "-Dmapreduce.job.reduces=1"]
    command = busy_job(client, f"{home}/in", f"{home}/out", "cpu 12000", *options)
    # In a warm worker, the reduce would end between two of the leveler's looks.
    job = client.start("env", "LC_ALL=C.UTF-8", *command, unpooled=True)
    if os.cpu_count() < 5:
        [first] = eventually(lambda: [t for t in leveler.tasks() if t["share"] > 1.5], 90)[:1]
        assert (first["phase"], first["number"], first["source"]) == ("map", 0, "adapter")
        assert cgroup_of(first["pid"]).name == f"memloop-{first['container']}"
    eventually(lambda: any(t["progress"] for t in client.memloop("status")["tasks"]), 90)
    table = client.run("memloop", "status").stdout
    assert "ENDS IN" in table and r"<b>skew</b> & \u{202e}é" in table
    seen = watch(leveler, job)
    assert sorted(client.output(f"{home}/out").split()[::2]) == [b"2000"] + [b"500"] * 4

    longest = [task for task in seen if (task["phase"], task["number"]) == ("map", 0)]
    assert len({task["progress"] for task in longest}) > 8
    assert (
        longest[-1]["progress"] > 0.8 and longest[-1]["cpu_seconds"] > 1.5 * seen[1]["cpu_seconds"]
    )
    assert any("none of its I/O can be levelled" in task["note"] for task in longest)

    job_id = seen[0]["job"].replace("application", "job")
    eventually(
        lambda: sum(t["ended_millis"] > 0 for t in client.memloop("timeline", job_id)["tasks"]) == 6
    )
    for where in ([], ["--local", f"--state-dir={leveler.state}"]):
        svg = ElementTree.fromstring(client.run("memloop", "timeline", job_id, *where).stdout)
        texts = [text.text for text in svg.iter(f"{SVG}text")]
        assert "<b>skew</b> &" in texts[0] and {"map phase", "reduce phase"} <= set(texts)
        assert sum(" on " in text for text in texts) == 6


@pytest.mark.soak
def test_each_attempt_in_a_warm_worker_is_a_task_of_its_own_job(cluster, client, home, leveler):
    client.memloop("pool", "stop")
    attempts = []
    for name, work in (("long", [4, 1, 1, 1, 1]), ("short", [0.5] * 6)):
        put_work(client, f"{home}/{name}", work)
        options = ["-Dmemloop.pool.enabled=true", f"-Dmapreduce.job.name={name}"]
        if name == "short":
            options.append("-Dmapreduce.job.running.map.limit=2")
        job = client.start(
            *busy_job(client, f"{home}/{name}", f"{home}/{name}-out", "cpu 12000", *options)
        )
        if name == "long" and os.cpu_count() < 5:
            [first] = eventually(lambda: [t for t in leveler.tasks() if t["share"] > 1.5], 90)[:1]
            assert (first["number"], first["source"]) == (0, "adapter")
            assert cgroup_of(first["pid"]).name == f"memloop-{first['container']}"
        job_id = re.search(r"Running job: (\S+)", finish(job).stderr)[1]
        eventually(lambda: not leveler.tasks())
        assert list(leveler.state.glob("journal/*")) == []

        application = job_id.replace("job", "application")
        eventually(lambda: not client.memloop("status")["tasks"])
        tasks = client.memloop("timeline", job_id)["tasks"]
        found = sorted((task["job"], task["job_name"], task["number"]) for task in tasks)
        assert found == [(application, name, number) for number in range(len(work))]
        routes = f"http://{cluster.addresses['coordinator']}/v1"
        assert json.loads(fetch(f"{routes}/timeline?job={application}")[1])["tasks"] == tasks
        report = client.memloop("explain", job_id)
        assert report["job"] == application
        assert report["total"]["cold_bytes"] == sum(work) * LINES_A_UNIT * 16384
        attempts += tasks

    [pool] = client.memloop("pool", "ls")["pools"]
    assert all(pool["application"].removeprefix("application") in t["container"] for t in attempts)
    attempts.sort(key=lambda task: (task["container"], task["started_millis"]))
    turns = [(a, b) for a, b in itertools.pairwise(attempts) if a["container"] == b["container"]]
    assert {a["job"] == b["job"] for a, b in turns} == {True, False}
    for earlier, later in turns:
        assert earlier["pid"] == later["pid"]
        assert earlier["ended_millis"] <= later["started_millis"] + 1
    # Were a worker's counters not begun anew, a later attempt would seem to have done more.
    costs = {
        name: [t["io_bytes"] for t in attempts if t["job_name"] == name]
        for name in ("long", "short")
    }
    assert 0 < min(costs["short"]) <= max(costs["short"]) < min(costs["long"])


@pytest.mark.soak
def test_a_reduce_shows_its_position(client, home, leveler):
    put_work(client, f"{home}/in", [1])
    *job, _, mapper = busy_job(
        client, f"{home}/in", f"{home}/out", "cpu 20000", "-Dmapreduce.job.reduces=1"
    )
    seen = watch(leveler, client.start(*job, "-mapper", "cat", "-reducer", mapper))
    reducing = [task for task in seen if task["stages"][-1]["name"] == "reduce"]
    parts = [task["progress"] for task in reducing if task["source"] == "adapter"]
    assert len(set(parts)) >= 3 and parts[0] < parts[-1]


@pytest.mark.soak
def test_without_the_adapter_a_second_run_is_estimated_from_the_first(client, home, local, cluster):
    need_root()
    put_work(client, f"{home}/in", [1])
    sources = []
    for run in (9, 10):
        name = f"-Dmapreduce.job.name=step {run}"
        command = busy_job(client, f"{home}/in", f"{home}/out{run}", "cpu 20000", name)
        with levelling(local / "state", "--dry-run") as leveler:
            seen = watch(leveler, client.start(*command, stock=True))
        sources.append({task["source"] for task in seen} - {"none"})
    assert sources == [set(), {"profile"}]
    parts = [task["progress"] for task in seen if task["progress"]]
    assert min(parts) < 0.5 and max(parts) > 0.8


@pytest.mark.soak
def test_spark_executors_are_found_and_estimated_on_a_second_run(client, cluster, local):
    need_root()
    runs = []
    for _ in range(2):
        # Spark says too much for a pipe that nobody reads meanwhile.
        quiet = ["sh", "-c", '"$@" 2> "$0" || { tail "$0" >&2; false; }', local / "spark.log"]
        with levelling(local / "state") as leveler:
            job = client.start(*quiet, *spark.example(cluster, "pi", 30), stock=True)
            runs.append(watch(leveler, job))
            eventually(lambda: not leveler.tasks())
    found = {
        (task["job_name"], task["phase"], task["number"]) for task in runs[0] if task["job_name"]
    }
    assert found == {("PythonPi", "executor", 1), ("PythonPi", "executor", 2)}
    assert {task["number"] for task in runs[1] if task["source"] == "profile"} == {1, 2}
