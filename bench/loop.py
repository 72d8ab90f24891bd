"""The loop suite: the example loops on stock Hadoop and on MemLoop, over links of a set speed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache

from localcluster import graphs, jars
from localcluster.client import Client
from localcluster.cluster import running
from localcluster.spec import EXAMPLES_JAR, ClusterError, Spec

from . import oversize, plot
from .network import Network
from .report import DIRECTORY, Report, chosen, progress, table
from .runs import PHASES, Run, restart_mounts, timed

ITERATIONS = 10
EDGES_AT_SCALE_1 = 8_000_000
EDGES_PER_VERTEX = 25
LARGEST_SCALE = 4

# The same for every design. No map spills twice, no shuffle touches a disk, and each starts as
# soon as one map has ended.
TUNING = {
    "mapreduce.job.reduces": "2",
    "mapreduce.job.reduce.slowstart.completedmaps": "0.05",
    "mapreduce.task.io.sort.mb": "256",
    "mapreduce.map.sort.spill.percent": "0.99",
    "mapreduce.map.java.opts": "-Xms1g -Xmx1g",
    "mapreduce.reduce.java.opts": "-Xms1g -Xmx4g",
    "mapreduce.reduce.shuffle.merge.percent": "0.95",
    "mapreduce.reduce.input.buffer.percent": "0.8",
    "io.file.buffer.size": "131072",
}

STOCK, DISK_ONLY, MEMLOOP = "stock", "disk-only", "MemLoop"


def scale() -> float:
    text = os.environ.get("SCALE") or "1"
    try:
        if 0 < float(text) <= LARGEST_SCALE:
            return float(text)
    except ValueError:
        pass
    raise ClusterError(f"SCALE must be a number above 0 and at most {LARGEST_SCALE}, not {text!r}")


class Suite:
    """Each method without arguments is one group of rows. A run that two need is made once."""

    def __init__(self, client: Client, network: Network, report: Report) -> None:
        self.client, self.network, self.report = client, network, report
        self.answers: dict[str, dict[str, float]] = {}
        self.start_vertex = ""
        self.measure = cache(self._measure)

    def load(self, edge_count: int) -> None:
        """Puts half of the graph on each worker, and lists its vertices once for all runs."""
        progress(f"Making a graph of {edge_count:,} edges")
        edges = list(graphs.web(max(2, edge_count // EDGES_PER_VERTEX), edge_count))
        self.start_vertex = edges[0][0]
        middle, size = len(edges) // 2, 0
        for worker, half in zip(
            self.network.workers, (edges[:middle], edges[middle:]), strict=True
        ):
            text = graphs.as_text(half)
            self.client.put_on(worker, f"/edges/{worker.name}", text)
            size += len(text)
        self.report.details["graph"] = {"edges": len(edges), "bytes": size}
        self.answers["pagerank"] = graphs.pagerank(edges, ITERATIONS)
        self.answers["descendants"] = graphs.depths(edges, self.start_vertex, ITERATIONS)
        example = ["hadoop", "jar", EXAMPLES_JAR, "pagerank", "/edges", "/pagerank"]
        self.client.run(*example, "--iterations", 1, stock=True)
        self._delete_outputs()

    def _delete_outputs(self) -> None:
        ranks = [f"/pagerank/ranks/{name}" for name in self.client.names("/pagerank/ranks")]
        for path in ("/descendants", "/pagerank/shares", *ranks):
            if path != "/pagerank/ranks/0":
                self.client.request("DELETE", "DELETE", path, recursive="true")

    def _measure(self, loop: str, design: str, megabits: int | None, compressed: bool) -> Run:
        memory = "0" if design == DISK_ONLY else "3GiB"
        restart_mounts(self.client.cluster, ["--memory", memory, "--disk", "16GiB"])
        self.network.shape(megabits)
        options = [f"-Dmapreduce.map.output.compress={str(compressed).lower()}"]
        options.append(
            "-Dmapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.SnappyCodec"
        )
        if design == DISK_ONLY:
            options.append("-Dmemloop.paths=/edges,.memloop")
        command = ["hadoop", "jar", EXAMPLES_JAR, loop, *options, "/edges", f"/{loop}"]
        command += ["--resume"] if loop == "pagerank" else ["--from", self.start_vertex]
        run = timed(self.client, design, [*command, "--iterations", ITERATIONS], design == STOCK)
        self.network.shape(None)
        output = "/pagerank/ranks" if loop == "pagerank" else "/descendants"
        found = self.client.table(f"{output}/{len(run.iterations)}")
        if graphs.largest_error(found, self.answers[loop]) > 1e-9:
            raise ClusterError(f"{loop} on {design} differs from an independent computation")
        self._delete_outputs()
        return run

    def compare(
        self, loop: str, designs: Sequence[str], megabits: int | None, compressed: bool = False
    ) -> list[Run]:
        link = f"{megabits}mbit" if megabits else "unshaped"
        name = f"{loop}-{link}{'-compressed' * compressed}"
        progress(name)
        runs = [self.measure(loop, design, megabits, compressed) for design in designs]
        rows = [
            [run.name, job, *(f"{spent[phase]:.0f}" for phase in PHASES), f"{run.seconds:.0f}"]
            for run in runs
            for job, spent in run.phases.items()
        ]
        print(f"\n{table([[name, 'seconds in', *PHASES, 'whole loop'], *rows])}", flush=True)
        plot.draw(runs, name, DIRECTORY / f"{name}.svg")
        self.report.details[name] = [asdict(run) for run in runs]
        return runs

    def speedup(self, loop: str, megabits: int | None, compressed: bool = False) -> float:
        stock, ours = self.compare(loop, [STOCK, MEMLOOP], megabits, compressed)
        return stock.seconds / ours.seconds

    def pagerank(self) -> None:
        stock, ours = self.compare("pagerank", [STOCK, MEMLOOP], 100)
        self.report.add("pagerank_speedup", stock.seconds / ours.seconds, least=2.0)
        before, after = (
            run.later("REDUCE_SHUFFLE_BYTES", "pagerank-join") for run in (stock, ours)
        )
        self.report.add("join_shuffle_share", after / before, most=0.10)
        placed = ours.later("MAPS_ON_CACHED_NODE") + ours.later("REDUCES_ON_CACHED_NODE")
        launched = ours.later("TOTAL_LAUNCHED_MAPS") + ours.later("TOTAL_LAUNCHED_REDUCES")
        # Hadoop counts a skipped map as launched, though it has no container to place.
        launched -= ours.later("MAPS_SKIPPED")
        self.report.add("placement_hit_share", placed / launched, least=0.98)
        self.report.add("largest_worker_share", ours.largest_share, most=0.60)

    def disk_only(self) -> None:
        *_, disk, ours = self.compare("pagerank", [STOCK, DISK_ONLY, MEMLOOP], 100)
        self.report.add("pagerank_vs_disk_only", disk.seconds / ours.seconds)

    def descendants(self) -> None:
        self.report.add("descendants_speedup", self.speedup("descendants", 100), least=3)

    def unshaped(self) -> None:
        self.report.add("pagerank_speedup_unshaped", self.speedup("pagerank", None), least=1.25)

    def gigabit(self) -> None:
        self.report.add("pagerank_speedup_gigabit", self.speedup("pagerank", 1000))

    def compressed(self) -> None:
        self.report.add("pagerank_speedup_compressed", self.speedup("pagerank", 100, True))

    def oversize(self) -> None:
        self.report.add("oversize_memory_hit_share", oversize.measure(self.client), least=0.60)


GROUPS: dict[str, Callable[[Suite], None]] = {
    "pagerank": Suite.pagerank,
    "disk-only": Suite.disk_only,
    "descendants": Suite.descendants,
    "unshaped": Suite.unshaped,
    "gigabit": Suite.gigabit,
    "compressed": Suite.compressed,
    "oversize": Suite.oversize,
}


def run(report: Report) -> None:
    default = GROUPS if os.environ.get("FULL") == "1" else ["pagerank"]
    names = chosen(GROUPS, default)
    edges = round(EDGES_AT_SCALE_1 * scale())
    network = Network()
    spec = Spec(
        DIRECTORY / "cluster",
        master=network.master,
        workers=network.workers,
        pool=False,
        slots=5,
        settings=TUNING,
    )
    jars.install(spec.hadoop_version)  # while there is a way out
    with network.entered(), running(spec) as cluster:
        suite = Suite(Client(cluster), network, report)
        if names != ["oversize"]:
            suite.load(edges)
        for group in names:
            GROUPS[group](suite)
