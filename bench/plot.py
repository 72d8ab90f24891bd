"""Draws runs of a loop: time against iterations, and where the time goes."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from matplotlib.figure import Figure

from .runs import PHASES, Run


def draw(runs: Sequence[Run], title: str, file: Path) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    figure.suptitle(title)
    curve, bars = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for run in runs:
        elapsed = list(accumulate((done["seconds"] for done in run.iterations), initial=0))
        curve.plot(elapsed, marker="o", label=run.name)
    curve.set(xlabel="iterations", ylabel="seconds")
    curve.legend()
    jobs = {f"{run.name}: {job}": spent for run in runs for job, spent in run.phases.items()}
    for number, phase in enumerate(PHASES):
        before = [sum(spent[earlier] for earlier in PHASES[:number]) for spent in jobs.values()]
        bars.barh(list(jobs), [spent[phase] for spent in jobs.values()], left=before, label=phase)
    bars.set(xlabel="seconds, all iterations")
    bars.invert_yaxis()
    bars.legend()
    figure.savefig(file)
