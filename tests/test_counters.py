"""Where MemLoop's counters show, and that they never cost a job its own."""

import re
from contextlib import suppress
from urllib.error import HTTPError

import pytest

from localcluster.client import finish
from support import eventually

pytestmark = pytest.mark.soak

GROUP = "io.memloop.hadoop.MemLoopCounter"
HISTORY = "/ws/v1/history/mapreduce/jobs"
# Each line is a command. The map of the larger file has the number 0.
OBEY = ("-mapper", "sh", "-reducer", "NONE", "-inputformat", "KeyValueTextInputFormat")


def group_of(answer, name=GROUP):
    """From the counters of a job or of a task."""
    [counters] = answer.values()
    groups = counters.get("counterGroup") or counters.get("taskCounterGroup", [])
    return {
        counter["name"]: counter.get("value", counter.get("totalCounterValue"))
        for group in groups
        if group["counterGroupName"] == name
        for counter in group["counter"]
    }


class TwoMaps:
    """A running job whose map 0 has ended, and whose map 1 waits to run its command."""

    def __init__(self, client, home, local, first, second):
        self.cluster, self.go = client.cluster, local / "go"
        wait = f"until test -e {self.go}; do sleep 0.1; done"
        self.sizes = [2000, 1000]
        for number, line in enumerate([first, f"{wait}; {second}"]):
            client.put(f"{home}/in/{number}", f"{line}\n".encode().rjust(self.sizes[number]))
        client.memloop("warm", client.uri(f"{home}/in"))
        options = [f"-Dmapreduce.job.name={home}", "-Dmapreduce.job.maps=1"]
        paths = ["-input", f"{home}/in", "-output", f"{home}/out"]
        self.process = client.start("mapred", "streaming", *options, *paths, *OBEY, unpooled=True)

        def running():
            apps = self.cluster.get("rm-web", "/ws/v1/cluster/apps?states=RUNNING")["apps"] or {}
            self.apps = [app["id"] for app in apps.get("app", []) if app["name"] == home]
            return self.apps

        eventually(running, 180)
        self.id = self.apps[0].replace("application", "job")
        self.tasks = [f"/tasks/{self.id.replace('job', 'task')}_m_00000{n}" for n in (0, 1)]
        eventually(self._first_has_ended, 180)

    def _first_has_ended(self):
        try:
            return self.now(self.tasks[0])["task"]["state"] == "SUCCEEDED"
        except (HTTPError, TimeoutError):
            return False

    def now(self, path):
        jobs = f"/proxy/{self.apps[0]}/ws/v1/mapreduce/jobs"
        return self.cluster.get("rm-web", f"{jobs}/{self.id}{path}")

    def history(self, path):
        return self.cluster.get("history-web", f"{HISTORY}/{self.id}{path}")

    def end(self):
        self.go.touch()
        return finish(self.process).jobs[0]


@pytest.fixture
def two_maps(client, home, local):
    yield lambda *commands: TwoMaps(client, home, local, *commands)
    (local / "go").touch()


def test_they_show_for_each_task_while_the_job_runs_and_in_its_history(two_maps):
    job = two_maps("true", "true")
    assert group_of(job.now(f"{job.tasks[0]}/counters"))["BYTES_FROM_MEMORY"] == job.sizes[0]
    so_far = group_of(job.now("/counters"))
    assert so_far["BYTES_FROM_MEMORY"] >= job.sizes[0]
    assert so_far["MAPS_WITH_CACHED_INPUT"] >= 1
    assert job.end()["Bytes from memory"] == sum(job.sizes)
    for task, size in zip(job.tasks, job.sizes, strict=True):
        assert group_of(job.history(f"{task}/counters"))["BYTES_FROM_MEMORY"] == size
    total = group_of(job.history("/counters"))
    assert (total["BYTES_FROM_MEMORY"], total["MAPS_WITH_CACHED_INPUT"]) == (sum(job.sizes), 2)


def test_they_give_way_when_a_later_task_needs_their_room(two_maps):
    # With the two of the input and output formats, these make 120.
    job = two_maps(*(f"seq -f reporter:counter:own,{name}%g,1 59 >&2" for name in "ab"))
    assert "BYTES_FROM_MEMORY" in group_of(job.now("/counters"))
    printed, kept = job.end(), job.history("/counters")
    assert ("a59" in printed, "b59" in printed, "Bytes from memory" in printed) == (1, 1, 0)
    assert (len(group_of(kept, "own")), group_of(kept)) == (118, {})


def test_the_tasks_of_an_uber_job_count_only_their_own_reads(client, home):
    for name, size in (("a", 2000), ("b", 1000)):
        client.put(f"{home}/in/{name}", b"true\n".rjust(size))
    uber = ["-Dmapreduce.job.ubertask.enable=true", "-Dmapreduce.map.memory.mb=128"]
    paths = ["-Dmapreduce.job.maps=1", "-input", f"{home}/in", "-output", f"{home}/out"]
    [job] = client.run("mapred", "streaming", *uber, *paths, *OBEY, unpooled=True).jobs
    assert (job["NUM_UBER_SUBMAPS"], job["Files opened"]) == (2, 2)
    assert job["Bytes from memory"] + job["Bytes from HDFS"] == 3000


def once_in_history(cluster, url):
    """A pooled job's history follows its end by a moment."""
    with suppress(HTTPError):
        return cluster.get("history-web", url)


def test_a_job_at_the_counter_limit_keeps_its_counters(cluster, client, home, local):
    client.put(f"{home}/in", b"line\n")
    # With the two of the input and output formats and the six of the shuffle, these make 120.
    (local / "count.sh").write_text("cat; seq -f reporter:counter:own,$1%g,1 $2 >&2")
    tasks = ["-mapper", f"sh {local}/count.sh m 2", "-reducer", f"sh {local}/count.sh r 110"]

    def own_counters(side):
        paths = ["-Dmapreduce.job.maps=1", "-input", f"{home}/in", "-output", f"{home}/{side}"]
        run = client.run("mapred", "streaming", *paths, *tasks, stock=side == "stock")
        url = f"{HISTORY}/" + re.findall(r"job_\d+_\d+", run.stderr)[0]
        history = eventually(lambda: once_in_history(cluster, f"{url}/counters"))
        [kept] = [g for g in history["jobCounters"]["counterGroup"] if "own" in g.values()]
        return {name: n for name, n in run.jobs[0].items() if re.fullmatch(r"[mr]\d+", name)}, kept

    printed, kept = own_counters("loops")
    assert (printed, kept) == own_counters("stock")
    assert len(printed) == len(kept["counter"]) == 112
