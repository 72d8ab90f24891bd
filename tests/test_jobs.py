"""Unmodified MapReduce jobs on the real cluster, with MemLoop on and off."""

import gzip
import os
import signal
from contextlib import suppress

import pytest

from jobs import (
    cache_away_from_its_replica,
    counts,
    example,
    hit_share,
    in_mount,
    pausing_count,
    prose,
    streaming,
)
from localcluster.client import finish
from support import MIB, eventually


def test_wordcount_of_text_and_gzip_is_the_same_and_the_second_run_hits(client, home):
    text, zipped = prose(int(3.5 * MIB)), prose(MIB, seed=1)
    client.put(f"{home}/in/text", text, blocksize=MIB)
    client.put(f"{home}/in/more.gz", gzip.compress(zipped))
    client.put(f"{home}/in/empty", b"")

    def run(name, **how):
        command = example(client, "wordcount", f"{home}/in", f"{home}/{name}")
        return client.run(*command, **how).jobs[0]

    off, first, second = run("off", stock=True), run("first"), run("second")
    assert client.table(f"{home}/off") == counts(text + zipped)
    assert client.output(f"{home}/first") == client.output(f"{home}/off")
    assert client.output(f"{home}/second") == client.output(f"{home}/off")
    assert "Bytes from memory" not in off
    assert first["Bytes from HDFS"] >= len(text)
    assert hit_share(second) >= 0.99
    assert second["Bytes from memory"] >= len(text)
    assert second["Maps on their cached node"] == second["Maps with cached input"] == 5
    assert second["Fallbacks to HDFS"] == 0


@pytest.mark.soak
def test_terasort_reads_its_predecessors_output_from_variant(client, home):
    def run(name, **how):
        rows, ordered, report = (f"{home}/{name}/{step}" for step in ("rows", "sorted", "report"))
        options = ["-Ddfs.blocksize=4m", "-Dmapreduce.job.maps=2", "-Dmapreduce.job.reduces=2"]
        steps = [
            ("teragen", 120_000, rows),
            ("terasort", rows, ordered),
            ("teravalidate", ordered, report),
        ]
        jobs = [
            client.run(*example(client, tool, *options, *rest), **how).jobs[0]
            for tool, *rest in steps
        ]
        return jobs, client.output(ordered), client.output(report)

    (_, sort, validate), *on = run("on")
    assert on == list(run("off", stock=True)[1:])
    assert len(on[0]) == 12_000_000
    assert on[1].startswith(b"checksum\t")
    for job in (sort, validate):
        assert hit_share(job, "Bytes from the Variant region") >= 0.99


@pytest.mark.soak
def test_grep_is_the_same_through_its_sequence_file(client, home):
    client.put(f"{home}/in", prose(int(1.5 * MIB)), blocksize=MIB)
    outputs = []
    for stock in (True, False):
        command = example(client, "grep", f"{home}/in", f"{home}/{stock}", r"w{40}\d+")
        run = client.run(*command, stock=stock)
        outputs.append(sorted(client.output(f"{home}/{stock}").splitlines()))
    assert outputs[0] == outputs[1] != []
    assert hit_share(run.jobs[1], "Bytes from the Variant region") >= 0.99


COUNT_WORDS = """
import sys
for line in sys.stdin:
    for word in line.split():
        print(f"LongValueSum:{word}\\t1")
"""


@pytest.mark.soak
def test_python_streaming_over_a_sequence_file_of_several_blocks(client, home, local):
    write = ["-Ddfs.blocksize=1m", "-Dmapreduce.randomtextwriter.totalbytes=2500000"]
    write.append("-Dmapreduce.randomtextwriter.bytespermap=2500000")
    client.run(*example(client, "randomtextwriter", *write, f"{home}/in"), stock=True)

    def run(name, **how):
        job = ["-reducer", "aggregate", "-input", f"{home}/in", "-output", f"{home}/{name}"]
        job += ["-inputformat", "SequenceFileAsTextInputFormat"]
        counters = client.run(*streaming(client, local, COUNT_WORDS, *job), **how).jobs[0]
        return client.output(f"{home}/{name}"), counters

    (off, _), (cold, _), (warm, counters) = run("off", stock=True), run("cold"), run("warm")
    assert off == cold == warm != b""
    assert counters["Bytes from memory"] >= 2_500_000


PRINT_HOST = """
import os, sys
sys.stdin.read()
print(os.environ["mapreduce_map_input_file"].rsplit("/")[-1], os.environ["NM_HOST"], sep="\\t")
"""


def test_maps_run_where_their_split_is_cached_and_not_where_its_replica_is(client, home, local):
    cached_on = {}
    for name in "abcdef":
        path = f"{home}/in/{name}"
        client.put(path, prose(1000))
        cached_on[name] = cache_away_from_its_replica(client, path)
    job = ["-input", f"{home}/in", "-output", f"{home}/out", "-numReduceTasks", "0"]
    command = streaming(client, local, PRINT_HOST, *job)
    # The wait is for a free slot, however slow this machine is.
    client.run(*command[:3], "-Dmemloop.placement.wait=60s", *command[3:])
    assert client.table(f"{home}/out") == cached_on


WAIT_FOR_THE_OTHER_WORKER = """
import os, sys, time
if os.environ["NM_HOST"] == "worker2":
    open("{local}/go", "w").close()
while not os.path.exists("{local}/go"):
    time.sleep(0.05)
print(sys.stdin.read().strip(), os.environ["NM_HOST"], sep="\\t")
"""


def test_an_idle_node_takes_over_from_a_full_one_and_caches_the_split(cluster, client, home, local):
    for number in range(cluster.spec.slots + 1):
        client.put(f"{home}/in/{number}", f"{number}\n".encode())
    client.memloop("warm", in_mount(cluster, "worker1", f"{home}/in"))
    job = ["-input", f"{home}/in", "-output", f"{home}/out", "-numReduceTasks", "0"]
    client.run(*streaming(client, local, WAIT_FOR_THE_OTHER_WORKER.format(local=local), *job))
    [moved] = [name for name, host in client.table(f"{home}/out").items() if host == "worker2"]
    [file] = client.memloop("ls", client.uri(f"{home}/in/{moved}"))["files"]
    assert file["nodes"] == ["worker1", "worker2"]


def test_a_job_runs_without_the_coordinator(cluster, client, home):
    text = prose(MIB // 2)
    client.put(f"{home}/in", text)
    cluster.kill("coordinator")
    try:
        run = client.run(*example(client, "wordcount", f"{home}/in", f"{home}/out"))
    finally:
        cluster.start_coordinator()
        cluster.await_mounts()
    assert client.table(f"{home}/out") == counts(text)
    assert "without its coordinator" in run.stderr


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_mount_that_fails_in_mid_read_costs_no_task(cluster, client, home, local, fault):
    process, text = pausing_count(client, local, home, "-Dmemloop.mount.timeout=3s")
    names = [f"{worker.name}-mount" for worker in cluster.spec.workers]
    daemons = [node["pid"] for node in cluster.get("coordinator", "/v1/status")["nodes"]]
    try:
        eventually((local / "paused").exists, seconds=120)
        for pid in [cluster.daemons[name].pid for name in names] + daemons:
            with suppress(ProcessLookupError):
                os.kill(pid, fault)
        (local / "go").touch()
        [counters] = finish(process).jobs
    finally:
        for name, worker in zip(names, cluster.spec.workers, strict=True):
            cluster.kill(name)
            cluster.start_mount(worker)
        cluster.await_mounts()
    assert client.table(f"{home}/out") == counts(text)
    assert counters["Fallbacks to HDFS"] >= 1
    assert counters["Launched map tasks"] == 1
