"""`make demo`: one unchanged program on stock Hadoop and on MemLoop, on a cluster that lasts only
as long as the demo does. The Makefile takes the first step, which is the build."""

import re
import sys

from . import cluster, graphs
from .client import Client
from .programs.design import Design, Engine
from .programs.pagerank import PlainPageRank
from .programs.program import Outcome
from .spec import TARGET, Spec

ITERATIONS = 3
STEPS = 6


def say(step: int, what: str) -> None:
    print(f"\n[{step}/{STEPS}] {what}", flush=True)


def run(program: PlainPageRank, engine: Engine) -> Outcome:
    outcome = program.run(Design(engine), ITERATIONS)
    each = ", ".join(f"{seconds:.1f} s" for seconds in program.iteration_seconds(outcome))
    print(f"      It took {outcome.seconds:.1f} s; its iterations took {each}.")
    print(f"      All {len(outcome.result):,} ranks match a computation without Hadoop.")
    return outcome


def show(client: Client) -> tuple[float, float]:
    """Returns the seconds on stock Hadoop, and those on MemLoop."""
    edges = list(graphs.web(vertices=10_000, edges=150_000))
    say(3, f"Putting a graph of {len(edges):,} links into HDFS.")
    program = PlainPageRank(client, "/demo", edges, {"mapreduce.job.reduces": "2"})
    program.prepare()
    what = f"PageRank: a plain for-loop of {2 * ITERATIONS} MapReduce jobs"
    say(4, f"Running {what}, on stock Hadoop. That takes about a minute.")
    stock = run(program, Engine.STOCK)
    say(5, "Running the same jar with MemLoop switched on, from an empty cache.")
    cached = run(program, Engine.POOL)
    say(6, "Asking MemLoop what happened.")
    last_join = re.findall(r"Running job: (\S+)", cached.printed[0].stderr)[-2]
    for words in (["explain", last_join], ["status"]):
        print("\n$ memloop", *words)
        print(client.run("memloop", *words).stdout, end="")
    return stock.seconds, cached.seconds


def main() -> None:
    spec = Spec(root=TARGET / "demo-cluster")
    say(2, f"Starting Hadoop {spec.hadoop_version}: HDFS, YARN and two workers.")
    with cluster.running(spec) as running:
        stock, cached = show(Client(running))
    print(f"\nStock Hadoop {stock:6.1f} s")
    print(f"MemLoop      {cached:6.1f} s, or {stock / cached:.1f} times as fast")
    print("\nThat is one run of each, on a small input. docs/performance.md has larger ones.")
    print("The cluster is stopped. `make cluster-up` starts one that stays.")


sys.exit(cluster.exit_status_of("demo", main))
