"""One program in the pool and on a peer: which variant of each is best, and the runs that count."""

import os
import time
from dataclasses import asdict, dataclass, replace
from getpass import getuser
from itertools import product
from statistics import median
from typing import Any

from localcluster.client import Client
from localcluster.programs import yarn
from localcluster.programs.design import Design, Engine
from localcluster.programs.program import Program
from localcluster.spec import ClusterError

from .report import Report, progress
from .runs import restart_mounts

ROUNDS = 3
# A row whose two runs take this long together has one round.
LONG_SECONDS = 300
# Each of a peer's jobs starts cold, so one iteration ranks its variants as many would.
PROBE = 1


@dataclass(frozen=True)
class Work:
    """A program at one length."""

    program: Program
    iterations: int
    # Hadoop runs no job with two reducers in its master.
    may_be_uber: bool = True


@dataclass(frozen=True)
class Side:
    """One side of a comparison."""

    work: Work
    design: Design


@dataclass(frozen=True)
class Sample:
    design: str
    seconds: float
    # Empty unless the program prints them.
    iteration_seconds: list[float]
    # From YARN's reports. A pool is stopped when the program ends, and counts until it is gone.
    container_seconds: int
    gibibyte_seconds: float
    measured: str


def medians(samples: list[Sample]) -> dict[str, Any]:
    held = ("seconds", "container_seconds", "gibibyte_seconds")
    found = {name: median(getattr(sample, name) for sample in samples) for name in held}
    iterations = [sample.iteration_seconds for sample in samples if sample.iteration_seconds]
    found |= {"iteration_seconds": iterations} if iterations else {}
    return {"design": samples[0].design, "runs": len(samples), **found}


def start_afresh(client: Client) -> None:
    """Leaves the cluster with no pool, no application, and nothing cached, stored or learnt."""
    cluster = client.cluster
    yarn.stop_pools(client)
    yarn.await_idle(cluster)
    client.request("DELETE", "DELETE", f"/user/{getuser()}/.memloop/reuse", recursive="true")
    # A coordinator remembers the jobs of earlier runs.
    cluster.kill("coordinator")
    cluster.start_coordinator()
    restart_mounts(cluster, ["--memory", "3GiB", "--disk", "16GiB"])


def _rounds_from_environment() -> int | None:
    text = os.environ.get("ROUNDS")
    if text and not (text.isdecimal() and int(text) > 0):
        raise ClusterError(f"ROUNDS must be a whole number above 0, not {text!r}")
    return int(text) if text else None


def _keeps_peers() -> bool:
    text = os.environ.get("PEERS")
    if text and text != "kept":
        raise ClusterError(f"PEERS takes only `kept`, not {text!r}")
    return bool(text)


class Contests:
    """A run that two rows need is made once, even if it fails. Each is reported as it ends."""

    def __init__(self, report: Report, scale: float) -> None:
        self._report, self._scale = report, scale
        self._rounds, self._keeps_peers = _rounds_from_environment(), _keeps_peers()
        self._recorded: Any = report.details.setdefault("runs", {})
        self._samples: dict[str, list[Sample]] = {}
        self._failures: dict[str, ClusterError] = {}
        self.kept: list[Sample] = []

    def best(self, work: Work, design: Design) -> Side:
        """The fastest variant of a design, in its compiler and in uber mode."""
        ubers = (False, True) if design.engine is Engine.STOCK and work.may_be_uber else (False,)
        probe = work if design.engine is Engine.POOL else replace(work, iterations=PROBE)
        variants = [
            replace(design, full_compiler=full, uber=uber)
            for full, uber in product((False, True), ubers)
        ]
        return Side(work, min(variants, key=lambda one: self._sample(Side(probe, one), 0).seconds))

    def between(
        self, theirs: Side, ours: Side, rounds: int | None = None
    ) -> tuple[list[Sample], list[Sample]]:
        """The runs of each side, made in turn."""
        sides = theirs, ours
        first = sum(self._sample(side, 0).seconds for side in sides)
        rounds = rounds or self._rounds or (ROUNDS if first < LONG_SECONDS else 1)
        pairs = [[self._sample(side, number) for side in sides] for number in range(rounds)]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def _sample(self, side: Side, number: int) -> Sample:
        work, design = side.work, side.design
        key = f"{work.program}, x{work.iterations}, scale {self._scale:g}, {design}"
        if key not in self._samples:
            keeps = self._keeps_peers and design.engine is not Engine.POOL
            self._samples[key] = [Sample(**one) for one in self._recorded.get(key, []) if keeps]
            self.kept += self._samples[key]
        samples = self._samples[key]
        if number == len(samples):
            if key in self._failures:
                raise self._failures[key]
            try:
                samples.append(_measure(work.program, design, work.iterations))
            except ClusterError as error:
                self._failures[key] = error
                raise
            progress(f"{key}: {samples[-1].seconds:.1f} s")
            self._recorded[key] = list(map(asdict, samples))
            self._report.save()
        return samples[number]


def _measure(program: Program, design: Design, iterations: int) -> Sample:
    cluster = program.client.cluster
    start_afresh(program.client)
    outcome = program.run(design, iterations, then=lambda: yarn.stop_pools(program.client))
    yarn.await_idle(cluster)
    reports = [app for n, app in yarn.applications(cluster).items() if n in outcome.applications]
    return Sample(
        str(design),
        outcome.seconds,
        program.iteration_seconds(outcome),
        # Each container here has one virtual core.
        sum(report["vcoreSeconds"] for report in reports),
        sum(report["memorySeconds"] for report in reports) / 1024,
        time.strftime("%F %T"),
    )
