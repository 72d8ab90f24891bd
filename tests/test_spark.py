"""Spark's own word count, on the local cluster's YARN."""

import re

import pytest

import spark
from jobs import cache_away_from_its_replica, counts, prose
from localcluster.spec import ADAPTER_JAR
from support import MIB

pytestmark = pytest.mark.soak


def test_its_tasks_run_where_their_input_is_cached_and_hit(cluster, client, home):
    texts = [prose(MIB, seed) for seed in range(6)]
    for number, text in enumerate(texts):
        client.put(f"{home}/{number}", text)
        cache_away_from_its_replica(client, f"{home}/{number}")
    where = cluster.spec.mountpoint("${env.NM_HOST}")
    switch = client.memloop("hadoop-conf", "--mountpoint", where)
    settings = {
        **{f"hadoop.{key}": value for key, value in switch.items() if "framework" not in key},
        **{f"{jvm}.extraClassPath": ADAPTER_JAR for jvm in ("driver", "executor", "yarn.am")},
        # One executor on each worker, one file for each task, and no haste.
        "executor.memoryOverhead": "2g",
        "sql.files.maxPartitionBytes": "2m",
        "scheduler.minRegisteredResourcesRatio": 1,
        "scheduler.maxRegisteredResourcesWaitingTime": "120s",
        "locality.wait": "60s",
    }
    run = client.run(
        *spark.example(cluster, "wordcount", client.uri(home), more=settings), stock=True
    )
    assert dict(re.findall(r"^(w+\d+): (\d+)$", run.stdout, re.M)) == counts(b"".join(texts))
    report = client.memloop("explain", re.search(r"application_\d+_\d+", run.stderr)[0])
    assert report["total"]["memory_bytes"] >= sum(map(len, texts))
    assert (report["total"]["misplaced_bytes"], report["locality"]) == (0, 1)
