"""Inputs and commands for the tests that run MapReduce jobs."""

import json
import random
from collections import Counter

from support import MIB


def prose(size, seed=0):
    """Lines of uneven length, so that records cross block boundaries."""
    rng = random.Random(seed)
    words = [f"{'w' * rng.randrange(20, 60)}{i}" for i in range(300)]
    lines, length = [], 0
    while length < size:
        lines.append(" ".join(rng.choices(words, k=rng.randrange(1, 12))) + "\n")
        length += len(lines[-1])
    return "".join(lines).encode()


def counts(text):
    return {word: str(count) for word, count in Counter(text.decode().split()).items()}


def example(client, *arguments):
    return ("hadoop", "jar", client.cluster.exports["HADOOP_EXAMPLES_JAR"], *arguments)


def hit_share(job, counter=None):
    hits = job["Bytes from memory"] + job["Bytes from disk"]
    return (job[counter] if counter else hits) / (hits + job["Bytes from HDFS"])


def in_mount(cluster, worker, path):
    return f"{cluster.spec.mountpoint(worker)}/data{path}"


def streaming(client, local, script, *arguments):
    mapper = local / "mapper.py"
    mapper.write_text(script)
    jar = client.cluster.exports["HADOOP_STREAMING_JAR"]
    return ("hadoop", "jar", jar, "-files", mapper, "-mapper", "python3 mapper.py", *arguments)


PAUSE_MIDWAY = """
import os, sys, time
from collections import Counter
words = Counter(sys.stdin.readline().split())
open("{local}/paused", "w").close()
while not os.path.exists("{local}/go"):
    time.sleep(0.05)
words.update(sys.stdin.read().split())
for word, count in words.items():
    print(f"LongValueSum:{{word}}\\t{{count}}")
"""


def pausing_count(client, local, home, *options):
    """Starts a one-map word count of the text that it returns too. The map makes `local`/paused
    when it has begun to read, and goes on once there is `local`/go."""
    text = prose(4 * MIB)
    client.put(f"{home}/in", text, blocksize=MIB)
    job = ["-reducer", "aggregate", "-input", f"{home}/in", "-output", f"{home}/out"]
    command = streaming(client, local, PAUSE_MIDWAY.format(local=local), *job)
    one_map = "-Dmapreduce.input.fileinputformat.split.minsize=9999999"
    return client.start(*command[:3], one_map, *options, *command[3:]), text


def cache_away_from_its_replica(client, path):
    """Returns the worker that has cached it."""
    blocks = json.loads(client.request("GET", "GETFILEBLOCKLOCATIONS", path))
    [replica] = blocks["BlockLocations"]["BlockLocation"][0]["hosts"]
    other = {"worker1": "worker2", "worker2": "worker1"}[replica]
    client.memloop("warm", in_mount(client.cluster, other, path))
    return other
