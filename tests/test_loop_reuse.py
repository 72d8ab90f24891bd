"""The reduce caches never change a result, and never answer for something that has changed."""

import json
import random
from collections import Counter
from functools import reduce

import pytest

from localcluster import processes
from localcluster.client import finish
from loops import counter, iterations, jar_of
from support import eventually

SWITCHES = ["read", "write", "placement", "reuse", "compare", "sort"]


class Ordered:
    """The data of `OrderedLoop.java`, and the same computation without Hadoop."""

    def __init__(self, client, home, local, **options):
        rng = random.Random(0)
        self.groups = [str(group) for group in range(100, 130)]
        self.facts = [
            (rng.choice(self.groups), rng.randrange(10, 100), rng.randrange(1000))
            for _ in range(5000)
        ]
        self.client, self.home = client, home
        for name, half in (("a", self.facts[:2500]), ("b", self.facts[2500:])):
            text = "".join(f"{group} {place} {amount}\n" for group, place, amount in half)
            client.put(f"{home}/facts/{name}", text.encode(), **options)
        start = "".join(f"{group}\t1\n" for group in self.groups)
        client.put(f"{home}/state/0/start", start.encode(), **options)
        self.jar = jar_of("OrderedLoop", local)

    def command(self, count, *options):
        paths = [f"{self.home}/facts", f"{self.home}/state"]
        main = "io.memloop.examples.OrderedLoop"
        return ("hadoop", "jar", self.jar, main, *options, *paths, count)

    def states(self, count):
        states = dict.fromkeys(self.groups, 1)
        for _ in range(count):
            sums = {group: Counter({10 + state % 90: state}) for group, state in states.items()}
            for group, place, amount in self.facts:
                sums[group][place] += amount
            for group, places in sums.items():
                amounts = [amount for _, amount in sorted(places.items(), reverse=True)]
                states[group] = reduce(lambda a, b: (a * 31 + b) % 10007, amounts, 0)
        return states

    def check(self, last):
        before, after = self.states(last["iteration"] - 1), self.states(last["iteration"])
        found = self.client.table(f"{self.home}/state/{last['iteration']}")
        assert found == {group: str(state) for group, state in after.items()}
        assert last["distance"] == sum((after[g] - before[g]) ** 2 for g in self.groups)
        assert counter(last, "facts") == len(self.facts)


@pytest.mark.parametrize(
    "off",
    [[], *(pytest.param(off, marks=pytest.mark.soak) for off in [SWITCHES, *zip(SWITCHES)])],
    ids=lambda off: f"without-{'-'.join(off) or 'nothing'}",
)
def test_combiner_secondary_sort_partitioner_and_multiple_inputs(client, home, local, off):
    ordered = Ordered(client, home, local)
    options = [f"-Dmemloop.{switch}.enabled=false" for switch in off]
    _, last = iterations(client.run(*ordered.command(2, *options)))
    ordered.check(last)
    assert counter(last, "MAPS_SKIPPED") == (0 if "reuse" in off else 2)
    assert any("the driver reads it" in note for note in last["notes"]) == ("compare" in off)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("action", "path", "why"),
    [("read", "state/0/start", "read HDFS files besides"), ("write", "side", "write side outputs")],
)
def test_mappers_that_touch_other_files_are_not_skipped(client, home, local, action, path, why):
    ordered = Ordered(client, home, local)
    _, last = iterations(client.run(*ordered.command(2, f"-Dordered.{action}={home}/{path}")))
    ordered.check(last)
    assert counter(last, "MAPS_SKIPPED") == 0
    assert why in last["notes"][0]


@pytest.mark.soak
def test_a_killed_worker_costs_only_time(cluster, client, home, local):
    ordered = Ordered(client, home, local, replication=2)
    options = ["-Ddfs.replication=2", "-Dmapreduce.client.submit.file.replication=2"]
    # Stock Hadoop waits for minutes on a host that has gone.
    options += ["-Dipc.client.connect.max.retries=1", "-Dmapreduce.am.max-attempts=3"]
    options += ["-Ddfs.client.block.write.replace-datanode-on-failure.policy=NEVER"]
    driver = client.start(*ordered.command(3, *options))
    assert json.loads(driver.stdout.readline())["iteration"] == 1

    def busy_worker():
        apps = cluster.get("rm-web", "/ws/v1/cluster/apps?states=RUNNING")["apps"] or {}
        for app in apps.get("app", []):
            if app["runningContainers"] > 1:
                master = app["amHostHttpAddress"].split(":")[0]
                return next(worker for worker in cluster.spec.workers if worker.name != master)

    worker = eventually(busy_worker, seconds=60)
    try:
        for daemon in ("mount", "nodemanager", "datanode"):
            cluster.kill(f"{worker.name}-{daemon}")
        processes.kill_all(cluster.spec.root, cluster.spec.conf_dir(worker.name))
        *_, last = iterations(finish(driver))
        ordered.check(last)
    finally:
        cluster.start_worker(worker)
    assert counter(last, "MAPS_SKIPPED") == 2
    assert (counter(last, "REDUCES_ON_CACHED_NODE"), last["hit_share"]) == (2, 1)


CHANGES = """
max_iterations = 7
[[step]]
name = "job"
command = "sh step.sh {home} {iteration}"
output = "{home}/{iteration}"
reuse_map_output = ["{home}/in"]
keep = true
"""

# From the third iteration on, each changes one more thing.
STEP = """
since() { if [ "$N" -ge "$1" ]; then echo new; else echo old; fi; }
N=$2
if [ "$N" = 3 ]; then echo new | hadoop fs -put -f - "$1/in"; fi
since 4 > side
since 5 > packed
mapred streaming -files side,map.sh -D "word=$(since 6)" -D mapreduce.job.maps=1 \\
  -D "mapreduce.job.reduces=$((1 + N / 7))" -input "$1/in" -output "$1/$N" \\
  -mapper "sh map.sh" -reducer cat -file packed
"""


def test_a_change_is_never_answered_from_the_old_cache(client, home, local, loop_file):
    client.put(f"{home}/in", b"old\n")
    (local / "step.sh").write_text(STEP)
    (local / "map.sh").write_text("echo $(cat - side packed) $word\n")
    done = loop_file.write(CHANGES).run()
    words = [client.output(f"{home}/{number}").decode().split() for number in range(1, 8)]
    assert words == [["new"] * new + ["old"] * (4 - new) for new in (0, 0, 1, 2, 3, 4, 4)]
    assert [counter(one, "MAPS_SKIPPED") > 0 for one in done] == [False, True, *[False] * 5]
    causes = ["the input", "file side", "jar", "setting word", "setting mapreduce.job.reduces"]
    for one, cause in zip(done[2:], causes, strict=True):
        assert cause in one["notes"][0]


def test_a_job_that_cannot_reuse_runs_the_ordinary_way_and_says_why(client, home, loop_file):
    client.put(f"{home}/in", b"a\n")
    [done] = loop_file.write("""
        [[step]]
        name = "job"
        command = "mapred streaming -input {home}/in -output {home}/out -mapper cat -reducer NONE"
        reuse_map_output = ["{home}/in"]
    """).run()
    assert client.output(f"{home}/out") == b"a\t\n"
    assert done["notes"] == [
        "a job of 'job' runs without the reduce input cache: it has no reducers"
    ]
