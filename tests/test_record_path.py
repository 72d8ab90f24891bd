"""The map buffer and gathered writes, in real tasks."""

import pytest

from jobs import counts, prose
from localcluster.site import settings_in
from loops import jar_of
from support import MIB, eventually

WAYS = {"pooled": {}, "unpooled": {"unpooled": True}, "stock": {"stock": True}}
EACH_WAY = pytest.mark.parametrize(
    "way", ["pooled", *(pytest.param(way, marks=pytest.mark.soak) for way in ("unpooled", "stock"))]
)


@EACH_WAY
def test_a_file_that_a_task_never_closes_has_every_byte(client, home, local, way):
    text = b"one\nflush\nlast\n"
    client.put(f"{home}/in", text)
    program = jar_of("CarelessWriter", local), "io.memloop.examples.CarelessWriter"
    client.run("hadoop", "jar", *program, f"{home}/in", f"{home}/out", f"{home}/side", **WAYS[way])
    seen = client.output(f"{home}/out").split()
    assert seen == b"position 4 position 10 visible 10 position 15".split()
    eventually(lambda: client.get(f"{home}/side") == text)


@EACH_WAY
def test_a_map_that_spills_many_times_counts_every_word(client, home, way):
    text = prose(4 * MIB)
    client.put(f"{home}/in", text)
    [job] = client.run(
        *("hadoop", "jar", client.cluster.exports["HADOOP_EXAMPLES_JAR"], "wordcount"),
        *("-Dmapreduce.task.io.sort.mb=1", "-Dmapreduce.job.reduces=2"),
        *("-Dmapreduce.map.output.compress=true", f"{home}/in", f"{home}/out"),
        **WAYS[way],
    ).jobs
    assert client.table(f"{home}/out") == counts(text)
    assert job["Map output records"] == len(text.split())
    assert job["Combine input records"] > job["Map output records"]


@pytest.mark.soak
def test_large_records_fit_the_heap_that_suits_hadoops_buffer(cluster, client, home):
    """Under G1, each of these records takes a whole region of 1 MiB."""
    client.put(f"{home}/in", b"\n")
    key = "mapreduce.admin.map.child.java.opts"
    options = settings_in(cluster.spec.conf_dir("memloop"))[key].replace("SerialGC", "G1GC")
    [job] = client.run(
        *("mapred", "streaming", f"-D{key}={options}", "-Dmapreduce.map.java.opts=-Xmx200m"),
        *("-Dmapreduce.task.io.sort.mb=100", "-Dmapreduce.map.maxattempts=1"),
        *("-input", f"{home}/in", "-output", f"{home}/out", "-reducer", "wc -l"),
        *("-mapper", "seq -f %0530000g 400"),
    ).jobs
    assert job["Map output records"] == int(client.output(f"{home}/out"))
    assert job["Map output records"] >= 400
