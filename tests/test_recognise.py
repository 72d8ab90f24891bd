"""Programs that declare nothing: their loops are recognised, and their users told of reuse."""

import json
import re
from getpass import getuser
from itertools import dropwhile
from unittest.mock import ANY

import pytest

from jobs import counts, prose
from localcluster import graphs
from localcluster.spec import EXAMPLES_JAR
from loops import jar_of
from support import KIB, eventually, memloop

ADVICE = re.compile(r"If they always will, (.*) skips them, which saves ([\d.]+) s of map time")
TWO_REDUCERS = "-Dmapreduce.job.reduces=2"


@pytest.fixture
def run(client, local):
    """Runs a class of the examples' tests."""

    def program(name, *arguments):
        command = "env", f"HADOOP_CLASSPATH={EXAMPLES_JAR}:{jar_of(name, local)}", "hadoop"
        return client.run(*command, f"io.memloop.examples.{name}", *arguments)

    return program


def cached(client, path):
    """The region and the nodes of each file that is not empty."""
    files = client.memloop("ls", client.uri(path))["files"]
    return [(file["region"], file["nodes"]) for file in files if file["bytes"]]


def regions(client, path):
    return {region for region, _ in cached(client, path)}


def loops_named(client, name, kind="loops"):
    return [loop for loop in client.memloop("status")[kind] if loop["name"] == name]


def test_a_plain_for_loop_gets_holds_and_lifetimes_until_it_stops(run, client, home):
    edges = list(graphs.web(vertices=200, edges=1000))
    client.put(f"{home}/edges", graphs.as_text(edges))
    vertices = {vertex for edge in edges for vertex in edge}
    client.put(f"{home}/start", "".join(f"{vertex}\t1\n" for vertex in vertices).encode())
    run("PlainPageRank", TWO_REDUCERS, f"{home}/edges", f"{home}/start", home, 3)

    [loop] = loops_named(client, "pagerank-join")
    assert (loop["recognised"], loop["user"], loop["iteration"]) == (True, getuser(), 3)
    assert (loop["invariant_files"], loop["dependent_files"]) == (1, 2)
    assert re.search(r"pagerank-join +3 .* recognised", client.run("memloop", "status").stdout)
    assert [regions(client, f"{home}/ranks/{number}") for number in (1, 2)] == [{None}, {None}]

    eventually(lambda: not loops_named(client, "pagerank-join"), 60)
    assert loops_named(client, "pagerank-join", "ended_loops")[0]["iteration"] == 3
    assert regions(client, f"{home}/edges") == {"invariant"}
    assert regions(client, f"{home}/ranks/3") == {"variant"}
    assert graphs.largest_error(client.table(f"{home}/ranks/3"), graphs.pagerank(edges, 3)) < 1e-9


def test_a_loop_of_several_processes_keeps_its_partitions_on_their_nodes(run, client, home):
    text = prose(8 * KIB)
    client.put(f"{home}/in", text)
    before = client.memloop("status")["loops"]
    run("TinyJobs", "-Dmemloop.recognise.enabled=false", f"{home}/in", f"{home}/unseen", 2)
    assert all(loop in before for loop in client.memloop("status")["loops"])

    run("TinyJobs", TWO_REDUCERS, f"{home}/in", f"{home}/first", 1)
    run("TinyJobs", TWO_REDUCERS, f"{home}/in", f"{home}/later", 6)
    assert (7, 1) in [
        (it["iteration"], it["invariant_files"]) for it in loops_named(client, "tiny")
    ]
    # The partitions share a node until the pool has a worker on the other.
    places = [[nodes for _, nodes in cached(client, f"{home}/later/{job}")] for job in range(6)]
    apart = list(dropwhile(lambda nodes: nodes[0] == nodes[1], places))
    assert len(apart) > 1 and all(nodes == apart[0] for nodes in apart), places
    assert client.table(f"{home}/later/2") == counts(text)


def test_maps_that_repeat_their_output_earn_advice_and_still_run(run, client, home):
    for name in "ab":
        client.put(f"{home}/my words/{name}", prose(8 * KIB, seed=ord(name)))
    done = run("TinyJobs", f"{home}/my words", f"{home}/out", 3)
    jobs = re.findall(r"^job_\S+", done.stdout, re.M)
    flag = f"'-Dmemloop.reuse.paths={home}/my words'"
    [advice] = ADVICE.finditer(done.stderr)
    assert advice[1] == flag
    assert done.stderr.index(jobs[1]) < advice.start() < done.stderr.index(jobs[2])
    assert all(job["Shuffled Maps "] == 2 for job in done.jobs)

    reuse = client.memloop("explain", jobs[1])["reuse"]
    assert (reuse["paths"], reuse["flag"]) == ([f"{home}/my words"], flag)
    assert reuse["map_seconds"] > 0
    assert ADVICE.search(client.run("memloop", "explain", jobs[1]).stdout)[1] == flag


def test_reports_pass_through_a_mount_and_other_output_withdraws_the_advice(
    coordinator, directory, mount_on
):
    coordinator.start()
    mount = mount_on(directory, coordinator=coordinator.address)
    eventually(coordinator.nodes)

    def submit_and_map(number, digest):
        """Returns the advice that came with the submission."""
        job = f"application_1_{number}"
        reusable = [{"path": "/edges", "maps": [{"map": 0, "digest": "split", "files": 1}]}]
        _, answer = coordinator.http("/v1/jobs", {"job": job, "reusable": reusable})
        with mount.control() as ask:
            report = {"job": job, "map": 0, "digest": digest, "millis": 2500, "opened_files": 1}
            assert "error" not in ask(report_map=report)
        return json.loads(answer)["reuse"]

    def advice():
        return json.loads(coordinator.http("/v1/explain?job=application_1_2")[1])["reuse"]

    assert [submit_and_map(number, -(2**63)) for number in (1, 2)] == [None, None]
    expected = {"paths": ["/edges"], "flag": "-Dmemloop.reuse.paths=/edges", "map_seconds": 2.5}
    expected["text"] = ANY
    assert eventually(advice) == expected
    explained = memloop("explain", "job_1_2", "--coordinator", coordinator.address).stdout
    assert ADVICE.search(explained).groups() == (expected["flag"], "2.5")
    assert submit_and_map(3, 7) == expected
    eventually(lambda: advice() is None)
