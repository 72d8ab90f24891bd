"""Jobs that declare nothing, and read half as much again as the cluster's mounts can hold."""

from localcluster.client import Client
from localcluster.spec import ClusterError

from .report import progress
from .runs import restart_mounts

HOME = "/scan"
BLOCK_MIB = 2
BLOCKS_PER_WORKER = 18
PASSES = 5
LINE = b"x" * 127 + b"\n"


def measure(client: Client) -> float:
    """The share of bytes that hit in the passes after the second."""
    mebibytes, workers = BLOCK_MIB * BLOCKS_PER_WORKER, client.cluster.spec.workers
    lines = (mebibytes << 20) // len(LINE)
    client.request("DELETE", "DELETE", HOME, recursive="true")
    for worker in workers:
        client.put_on(worker, f"{HOME}/in/{worker.name}", LINE * lines, blocksize=BLOCK_MIB << 20)
    restart_mounts(client.cluster, ["--memory", f"{mebibytes * 2 // 3}MiB", "--disk", "0"])
    try:
        passes = [_count(client, number, lines * len(workers)) for number in range(1, PASSES + 1)]
    finally:
        restart_mounts(client.cluster, client.cluster.spec.mount_flags)
    return sum(hit for hit, _ in passes[2:]) / sum(read for _, read in passes[2:])


def _count(client: Client, number: int, lines: int) -> tuple[int, int]:
    """Counts the lines in one job. Returns the bytes that hit, and all that it read."""
    output = f"{HOME}/{number}"
    [counters] = client.run(
        *("mapred", "streaming", "-D", "mapreduce.task.io.sort.mb=16"),
        *("-input", f"{HOME}/in", "-output", output, "-mapper", "wc -l", "-reducer", "cat"),
    ).jobs
    if sum(map(int, client.output(output).split())) != lines:
        raise ClusterError(f"the counts in {output} do not add up to the input's {lines} lines")
    hit = counters.get("Bytes from memory", 0)
    read = hit + counters.get("Bytes from HDFS", 0)
    progress(f"scan: pass {number} hit {hit / read:.2f}")
    return hit, read
