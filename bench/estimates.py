"""How near the leveler's progress, and Hadoop's, is to the part of a map's time that has passed."""

import re
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from matplotlib.figure import Figure

from localcluster.client import Client, finish
from localcluster.leveler import Leveler, levelling
from localcluster.spec import ClusterError

from .report import DIRECTORY, Report, progress

_SPLIT = 120 << 20
_MAPS = 4
_RUNS = 3
_LOG_EVERY_REPORT = "-Dmapreduce.task.log.progress.delta.threshold=0"


@dataclass
class Curve:
    """One map: at each sample, the part of its time that had passed and the two estimates."""

    samples: list[tuple[float, float, float]]

    def error(self, column: int) -> float:
        return statistics.mean(abs(sample[column] - sample[0]) for sample in self.samples)


def _hadoops(client: Client, application: str, number: int) -> list[tuple[float, float]]:
    """Each report that the application master has had from a map, with its time."""
    [log] = client.cluster.spec.root.glob(f"logs/*/{application}/*_000001/syslog")
    line = rf"^(\S+ \S+) .*Progress of TaskAttempt \S+_m_{number:06}_0 is : (\S+)$"
    reports = re.findall(line, log.read_text(), re.M)
    if not reports:
        raise ClusterError(f"{log} has no progress of map {number}")
    return [(datetime.fromisoformat(at).timestamp() * 1e3, float(part)) for at, part in reports]


def _follow(client: Client, leveler: Leveler, command: list[str], stock: bool) -> list[Curve]:
    """A task with no estimate yet counts as 0."""
    job, application = client.start(*command, stock=stock), ""
    seen: dict[int, list[tuple[float, float]]] = defaultdict(list)
    while job.poll() is None:
        for task in leveler.tasks():
            if task["phase"] == "map":
                application = task["job"]
                seen[task["number"]].append((time.time() * 1e3, task["progress"] or 0))
        time.sleep(0.25)
    finish(job)
    timeline = client.memloop("timeline", application, "--local", f"--state-dir={leveler.state}")
    curves = []
    for task in filter(lambda task: task["phase"] == "map", timeline["tasks"]):
        start, length = task["started_millis"], task["ended_millis"] - task["started_millis"]
        reports, samples = _hadoops(client, application, task["number"]), []
        for now, ours in seen[task["number"]]:
            hadoops = max((part for at, part in reports if at <= now), default=0)
            samples.append(((now - start) / length, ours, hadoops))
        curves.append(Curve(samples))
    return curves


def _draw(first_runs: dict[str, list[Curve]]) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    for number, (name, curves) in enumerate(first_runs.items(), 1):
        axes = figure.add_subplot(1, len(first_runs), number)
        for index, curve in enumerate(curves[:_MAPS]):
            passed, ours, hadoops = zip(*curve.samples, strict=True)
            axes.plot(passed, ours, color="C0", label=None if index else "MemLoop, first run")
            axes.plot(passed, hadoops, color="C1", label=None if index else "Hadoop")
        axes.plot([0, 1], [0, 1], color="grey", linestyle="--", label="ideal")
        axes.set(title=f"{name} maps", xlabel="part of the task's time", ylabel="progress shown")
        axes.legend()
    figure.savefig(DIRECTORY / "progress.png")


def run(client: Client, report: Report) -> None:
    example = ["hadoop", "jar", client.cluster.exports["HADOOP_EXAMPLES_JAR"]]
    sizes = {"totalbytes": _MAPS * _SPLIT, "bytespermap": _SPLIT}
    options = [f"-Dmapreduce.randomtextwriter.{key}={value}" for key, value in sizes.items()]
    text = ["-outFormat", "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat", "/wordcount"]
    client.run(*example, "randomtextwriter", *options, *text)
    rows = _MAPS * _SPLIT // 100
    client.run(*example, "teragen", f"-Dmapreduce.job.maps={_MAPS}", rows, "/terasort")
    curves: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for name in ("wordcount", "terasort"):
        # Each first run has a new leveler, which knows nothing of the job.
        for number, case in enumerate(["first"] * _RUNS + ["repeat", "without_adapter"]):
            state = client.cluster.spec.root / f"level-{name}-{min(number, _RUNS - 1)}"
            with levelling(state, "--dry-run") as leveler:
                command = [*example, name, _LOG_EVERY_REPORT, f"/{name}", "/result"]
                found = _follow(client, leveler, command, stock=case == "without_adapter")
            client.request("DELETE", "DELETE", "/result", recursive="true")
            curves[case][name] += found
            errors = [statistics.mean(curve.error(who) for curve in found) for who in (1, 2)]
            progress(f"{name}, {case}: errors of {errors[0]:.3f}, and {errors[1]:.3f} for Hadoop")
    _draw(curves["first"])

    def errors_of(case: str, column: int) -> dict[str, float]:
        return {
            name: statistics.mean(c.error(column) for c in all)
            for name, all in curves[case].items()
        }

    ours, hadoops = errors_of("first", 1), errors_of("first", 2)
    report.details["progress_error"] = {"memloop": ours, "hadoop": hadoops}
    error = statistics.mean(ours.values())
    report.add("progress_error", error, most=0.10)
    report.add("progress_error_vs_hadoop", error / statistics.mean(hadoops.values()), most=0.5)
    for case in ("repeat", "without_adapter"):
        report.add(f"progress_error_{case}", statistics.mean(errors_of(case, 1).values()))
