"""The programs suite: unchanged programs in the pool, against stock Hadoop, Tez and Spark."""

from collections.abc import Callable
from functools import cached_property, partial
from statistics import median
from typing import TypeVar

from localcluster import graphs, jars
from localcluster.client import Client
from localcluster.cluster import running
from localcluster.programs.design import POOL_KEY, REUSE_KEY, Design, Engine
from localcluster.programs.hive import HiveJoins
from localcluster.programs.mahout import KMeans
from localcluster.programs.pagerank import PlainPageRank
from localcluster.programs.pig import PigJoins
from localcluster.programs.program import Program
from localcluster.programs.spark_pagerank import SparkPageRank
from localcluster.programs.terasort import TeraSort
from localcluster.programs.word_counts import ForLoop, ShellLoop
from localcluster.spec import ClusterError, Spec

from . import heap, loop, scan
from .contest import Contests, Sample, Side, Work, medians, start_afresh
from .network import Network
from .report import DIRECTORY, Report, chosen, progress

P = TypeVar("P", bound=Program)

MEGABITS = 1000
ITERATIONS = 10
TINY_JOBS = 20
POINTS = 200_000
JOINED_ROWS = 100_000
EDGES = 2_400_000
FEW_EDGES, MANY_EDGES = 800_000, 8_000_000
GROWTH_ITERATIONS = 4
SORTED_ROWS = 10_000_000
FEW_JOBS, MANY_JOBS = 50, 500
# Each has a row PART_gain. Reuse goes with its flag, and any other by `memloop.PART.enabled`.
PARTS = ("pool", "recognise", "sort", "reuse")

STOCK, POOL = Design(Engine.STOCK), Design(Engine.POOL)


def _whole_run(sample: Sample) -> float:
    return sample.seconds


def _later_iteration(sample: Sample) -> float:
    return median(sample.iteration_seconds[1:])


def _prepared(program: P) -> P:
    program.prepare()
    return program


def _warmed(program: P) -> P:
    """A cluster's first large run compiles the daemons' code and touches the machine's memory."""
    program.run(STOCK)
    return program


class Suite:
    """Each method that takes an ID is one row."""

    def __init__(self, client: Client, report: Report, contests: Contests, scale: float) -> None:
        self.client, self.report, self.contests, self.scale = client, report, contests, scale

    def _size(self, records: int) -> int:
        return max(1000, round(records * self.scale))

    def _length(self, jobs: int) -> int:
        return max(2, round(jobs * min(self.scale, 1)))

    @cached_property
    def for_loop(self) -> ForLoop:
        return _prepared(ForLoop(self.client, "/for-loop"))

    @cached_property
    def shell_loop(self) -> ShellLoop:
        return _prepared(ShellLoop(self.client, "/shell-loop"))

    @cached_property
    def pagerank(self) -> PlainPageRank:
        return _warmed(self._pagerank("/pagerank", EDGES))

    @cached_property
    def terasort(self) -> Work:
        program = TeraSort(self.client, "/terasort", self._size(SORTED_ROWS), loop.TUNING)
        return Work(_warmed(_prepared(program)), 1, may_be_uber=False)

    def _pagerank(self, home: str, edges: int) -> PlainPageRank:
        count = self._size(edges)
        graph = list(graphs.web(count // loop.EDGES_PER_VERTEX, count))
        return _prepared(PlainPageRank(self.client, home, graph, loop.TUNING))

    def _ranking(self, program: Program, iterations: int = ITERATIONS) -> Work:
        return Work(program, self._length(iterations), may_be_uber=False)

    def _reused(self) -> Side:
        """PageRank with the flag, and with the compiler that suits it best."""
        design = POOL.having(REUSE_KEY, self.pagerank.edges)
        return self.contests.best(self._ranking(self.pagerank), design)

    def _ratio(
        self,
        name: str,
        theirs: Side,
        ours: Side,
        least: float | None = None,
        most: float | None = None,
        time_of: Callable[[Sample], float] = _whole_run,
        rounds: int | None = None,
        labels: tuple[str, str] = ("peer", "pool"),
    ) -> None:
        """Reports the first side's time over the second's. `labels` name them in the details."""
        sides = self.contests.between(theirs, ours, rounds)
        times = [median(map(time_of, samples)) for samples in sides]
        found = [medians(side) | {"compared": t} for side, t in zip(sides, times, strict=True)]
        self.report.details[name] = {"scale": self.scale, **dict(zip(labels, found, strict=True))}
        remark = " against ".join(
            f"{one['compared']:.3g} s ({one['design']}; {one['container_seconds']:g} container-s)"
            for one in reversed(found)
        )
        remark += f"; median of {len(sides[0])}"
        remark += "; the peer's runs are earlier ones" * (sides[0][0] in self.contests.kept)
        self.report.add(name, times[0] / times[1], least, most, remark)

    def _speedup(
        self,
        name: str,
        work: Work,
        least: float | None,
        peer: Design = STOCK,
        ours: Design = POOL,
        time_of: Callable[[Sample], float] = _whole_run,
    ) -> None:
        best = self.contests.best
        self._ratio(name, best(work, peer), best(work, ours), least, time_of=time_of)

    def small_job(self, name: str) -> None:
        work = Work(self.for_loop, self._length(TINY_JOBS))
        self._speedup(name, work, least=8, time_of=_later_iteration)

    def shell(self, name: str) -> None:
        self._speedup(name, Work(self.shell_loop, self._length(ITERATIONS)), least=3)

    def first_job(self, name: str) -> None:
        self._speedup(name, Work(self.shell_loop, 1), least=1.0)

    def mahout(self, name: str) -> None:
        program = _prepared(KMeans(self.client, "/mahout", self._size(POINTS)))
        self._speedup(name, Work(program, self._length(ITERATIONS)), least=4)

    def pig(self, name: str) -> None:
        program = _prepared(PigJoins(self.client, "/pig", self._size(JOINED_ROWS)))
        self._speedup(name, Work(program, self._length(ITERATIONS)), least=3)

    def hive(self, name: str) -> None:
        program = _prepared(HiveJoins(self.client, "/hive", self._size(JOINED_ROWS)))
        self._speedup(name, Work(program, self._length(ITERATIONS)), least=2.5)

    def tez(self, name: str) -> None:
        work = Work(self.for_loop, self._length(TINY_JOBS))
        self._speedup(name, work, least=3, peer=Design(Engine.TEZ))

    def plain(self, name: str) -> None:
        self._speedup(name, self._ranking(self.pagerank), least=4)

    def reused(self, name: str) -> None:
        ours = self._reused()
        self._ratio(name, self.contests.best(ours.work, STOCK), ours, least=6)

    def spark(self, name: str) -> None:
        ours = self._reused()
        work = self._ranking(_prepared(SparkPageRank(self.pagerank, "/spark")))
        self._ratio(name, Side(work, Design(Engine.SPARK, full_compiler=True)), ours, least=0.8)

    def gain(self, name: str, part: str) -> None:
        whole = self._reused()
        if part == "reuse":
            design = whole.design.lacking(REUSE_KEY)
        else:
            design = whole.design.having(f"memloop.{part}.enabled", "false")
        self._ratio(name, Side(whole.work, design), whole, rounds=1, labels=("without", "with"))

    def time_growth(self, name: str) -> None:
        design = self._reused().design

        def on(home: str, edges: int) -> Side:
            program = self._pagerank(home, edges)
            work = self._ranking(program, GROWTH_ITERATIONS)
            return Side(work, design.having(REUSE_KEY, program.edges))

        sides = on("/large", MANY_EDGES), on("/small", FEW_EDGES)
        labels = "large", "small"
        self._ratio(name, *sides, most=11, time_of=_later_iteration, rounds=1, labels=labels)

    def sort(self, name: str) -> None:
        self._speedup(name, self.terasort, least=1.2)

    def sort_unpooled(self, name: str) -> None:
        self._speedup(name, self.terasort, least=None, ours=POOL.having(POOL_KEY, "false"))

    def scan_hits(self, name: str) -> None:
        start_afresh(self.client)
        self.report.add(name, scan.measure(self.client), least=0.55)

    def heap_growth(self, name: str) -> None:
        few = self._length(FEW_JOBS)
        before, after = heap.measure(self.for_loop, few, few * MANY_JOBS // FEW_JOBS)
        self.report.details[name] = {"scale": self.scale, "before": before, "after": after}
        remark = " against ".join(
            f"{one['bytes'] >> 20} MiB in {len(one['jvms'])} JVMs" for one in (after, before)
        )
        remark += f"; {after['pool']['workers_replaced']} replaced"
        remark += f", of {after['pool']['workers_started']} workers started"
        self.report.add(name, after["bytes"] / before["bytes"], most=1.2, remark=remark)


ROWS: dict[str, Callable[[Suite, str], None]] = {
    "small_job_speedup": Suite.small_job,
    "shell_loop_speedup": Suite.shell,
    "first_job_speedup": Suite.first_job,
    "mahout_speedup": Suite.mahout,
    "pig_speedup": Suite.pig,
    "hive_speedup": Suite.hive,
    "vs_yarn_tez": Suite.tez,
    "plain_speedup": Suite.plain,
    "reused_speedup": Suite.reused,
    "vs_spark": Suite.spark,
    **{f"{part}_gain": partial(Suite.gain, part=part) for part in PARTS},
    "reused_time_growth": Suite.time_growth,
    "terasort_speedup": Suite.sort,
    "terasort_speedup_unpooled": Suite.sort_unpooled,
    "scan_hit_share": Suite.scan_hits,
    "pool_heap_growth": Suite.heap_growth,
}


def run(report: Report) -> None:
    """A row that fails loses its earlier figure, and the others are still measured."""
    names, scale = list(dict.fromkeys(chosen(ROWS, ROWS))), loop.scale()
    report.keep_earlier()
    contests = Contests(report, scale)
    network = Network()
    spec = Spec(DIRECTORY / "cluster", master=network.master, workers=network.workers, slots=5)
    jars.install(spec.hadoop_version)  # while there is a way out
    failed = []
    with network.entered(), running(spec) as cluster:
        network.shape(MEGABITS)
        suite = Suite(Client(cluster), report, contests, scale)
        # The daemons load their own code during the first job, which no design should pay for.
        suite.shell_loop.run(STOCK)
        for name in names:
            progress(name)
            try:
                ROWS[name](suite, name)
            except ClusterError as error:
                progress(f"{name} has failed: {error}")
                failed.append(name)
                report.figures.pop(name, None)
                report.details[name] = {"error": str(error)}
                report.save()
    if failed:
        raise ClusterError(f"not measured: {', '.join(failed)}; the logs are in {spec.root}")
