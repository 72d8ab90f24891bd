"""A loop whose invariant input is half as large again as the memory of the cluster's mounts."""

from localcluster.client import Client

from .report import DIRECTORY
from .runs import restart_mounts, timed

BLOCK_MIB = 4
BLOCKS_PER_WORKER = 18

LOOP = """
version = 1
max_iterations = 3
invariant = ["/oversize/in"]

[[step]]
name = "count"
command = '''mapred streaming -D mapreduce.job.name=count -D mapreduce.task.io.sort.mb=16 \\
  -input /oversize/in -output /oversize/{iteration} -mapper "wc -l" -reducer cat'''
output = "/oversize/{iteration}"
"""


def measure(client: Client) -> float:
    """The share of bytes that come from memory after the first iteration."""
    mebibytes = BLOCK_MIB * BLOCKS_PER_WORKER
    text = (b"x" * 127 + b"\n") * (mebibytes << 13)
    for worker in client.cluster.spec.workers:
        client.put_on(worker, f"/oversize/in/{worker.name}", text, blocksize=BLOCK_MIB << 20)
    restart_mounts(client.cluster, ["--memory", f"{mebibytes * 2 // 3}MiB", "--disk", "1GiB"])
    file = DIRECTORY / "oversize.toml"
    file.write_text(LOOP)
    run = timed(client, "oversize", ["memloop", "run", file])
    read = [run.later(f"BYTES_FROM_{source}") for source in ("MEMORY", "DISK", "HDFS")]
    return read[0] / sum(read)
