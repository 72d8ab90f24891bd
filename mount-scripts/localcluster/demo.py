"""`make demo`: PageRank as a declared loop, on a cluster that lasts only as long as it does."""

import json
import sys

from . import cluster, graphs
from .client import Client, finish
from .spec import EXAMPLES_JAR, TARGET, ClusterError, Spec

ITERATIONS = 4
TOLERANCE = 1e-9


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def show(client: Client) -> None:
    edges = list(graphs.web(vertices=10_000, edges=150_000))
    text = graphs.as_text(edges)
    client.put("/demo/edges", text, blocksize=8 << 20)
    print(f"PageRank over {len(edges):,} links, {len(text) >> 20} MiB. Listing the pages.\n")
    loop = client.start(
        *("hadoop", "jar", EXAMPLES_JAR, "pagerank", "-Dmapreduce.job.reduces=2"),
        *("/demo/edges", "/demo/out", "--iterations", ITERATIONS, "--json"),
    )
    row = "{:<10} {:<14} {:>8} {:>9} {:>9} {:>13}".format
    print(row("Iteration", "Job", "Time", "Hit rate", "Locality", "Shuffled"), flush=True)
    for done in map(json.loads, loop.stdout or []):
        for job in done["steps"]:
            shares = percent(job["hit_share"]), percent(job["locality"])
            time, shuffled = f"{job['seconds']:.1f} s", f"{job['shuffled_bytes'] >> 10:,} KiB"
            print(row(done["iteration"], job["name"], time, *shares, shuffled), flush=True)
    finish(loop)

    ranks = client.table(f"/demo/out/ranks/{ITERATIONS}")
    error = graphs.largest_error(ranks, graphs.pagerank(edges, ITERATIONS))
    if error > TOLERANCE:
        raise ClusterError(f"the ranks differ from an independent computation by {error:.1e}")
    print(f"\nAll {len(ranks):,} ranks match an independent computation, within {error:.1e}.")
    spec = client.cluster.spec
    for where in ([], [spec.mountpoint(spec.workers[0].name)]):
        print("\n$ memloop status", *where)
        print(client.run("memloop", "status", *where).stdout, end="")


def main() -> None:
    spec = Spec(root=TARGET / "demo-cluster")
    print(f"Starting Hadoop {spec.hadoop_version}, with MemLoop on two workers.", flush=True)
    with cluster.running(spec) as running:
        show(Client(running))
    print("\nThe cluster is stopped. `make cluster-up` starts one that stays.")


sys.exit(cluster.exit_status_of("demo", main))
