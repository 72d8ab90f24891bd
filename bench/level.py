"""`make bench SUITE=level`: real MapReduce jobs with the leveler on and off in turn."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from localcluster.client import Client, finish
from localcluster.cluster import running
from localcluster.leveler import LINES_A_UNIT, busy_job, levelling, put_work
from localcluster.slow_disk import slow_disk
from localcluster.spec import TARGET, ClusterError, Host, Spec

from . import estimates
from .report import Report, chosen, progress
from .runs import attempts_of_last_job

SKEWED = (4, 1, 1, 1, 1)
MANY_TASKS = 50
# Some 9 s of hashing for a unit of work.
_CPU = "cpu 60000"


def run(report: Report) -> None:
    groups = {
        "cpu": _cpu,
        "io": _io,
        "uniform": _uniform,
        "progress": estimates.run,
        "share": _share,
    }
    names = chosen(groups, default=groups)
    # The cluster inherits this, so that five tasks have two cores on any machine.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    workers = (Host("worker1", "127.0.0.2"),)
    spec = Spec(TARGET / "bench-cluster", workers=workers, pool=False, slots=MANY_TASKS)
    with running(spec) as cluster:
        for name in names:
            groups[name](Client(cluster), report)


def _map_phase(client: Client, name: str, how: str, work: Sequence[float], on: bool) -> float:
    """Seconds from the first map's start to the last one's end, as Hadoop records them."""
    target, cluster = f"/{name}/out-{time.monotonic_ns()}", client.cluster
    flags = ("--coordinator", cluster.addresses["coordinator"])
    with (
        levelling(cluster.spec.root / f"level-{time.monotonic_ns()}", *flags)
        if on
        else nullcontext()
    ):
        client.run(*busy_job(client, f"/{name}/in", target, how))
    counts = sorted(map(int, client.output(target).split()[::2]))
    if counts != sorted(round(units * LINES_A_UNIT) for units in work):
        raise ClusterError(f"{name} counted {counts} lines")
    attempts = attempts_of_last_job(cluster)
    seconds = (max(a["finishTime"] for a in attempts) - min(a["startTime"] for a in attempts)) / 1e3
    progress(f"{name}: {seconds:.1f} s with the leveler {'on' if on else 'off'}")
    return float(seconds)


def _pairs(
    client: Client, report: Report, name: str, how: str, work: Sequence[float], count: int
) -> list[float]:
    """For each pair, the time off over the time on. The order within a pair alternates."""
    put_work(client, f"/{name}/in", work)
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(count):
        for on in (pair % 2 == 1, pair % 2 == 0):
            seconds[on].append(_map_phase(client, name, how, work, on))
    report.details[name] = {"seconds_off": seconds[False], "seconds_on": seconds[True]}
    return [off / on for off, on in zip(seconds[False], seconds[True], strict=True)]


def _ideal(work: Sequence[float], at_once: float) -> float:
    """The speedup where the resource serves `at_once` tasks at full speed."""
    even, done = 0.0, 0.0
    for ended, units in enumerate(sorted(work)):
        even += (units - done) * max(1, (len(work) - ended) / at_once)
        done = units
    return even / max(max(work), sum(work) / at_once)


def _cpu(client: Client, report: Report) -> None:
    ratios = _pairs(client, report, "skew_cpu", _CPU, SKEWED, 3)
    report.add_median("skew_cpu_speedup", ratios, least=1.20, ideal=_ideal(SKEWED, 2))


def _reads_a_second(disk: Path, readers: int) -> float:
    read = [
        "dd",
        f"if={disk}",
        "of=/dev/null",
        "bs=64k",
        "count=100",
        "iflag=direct",
        "status=none",
    ]
    began = time.monotonic()
    for reader in [subprocess.Popen(read) for _ in range(readers)]:
        reader.wait()
    return readers * 100 / (time.monotonic() - began)


def _io(client: Client, report: Report) -> None:
    with slow_disk(at_a_time=2, millis=10) as disk:
        alone = _reads_a_second(disk, 1) / _reads_a_second(disk, len(SKEWED))
        report.add("disk_share_of_one_task", alone, most=0.5)
        ratios = _pairs(
            client, report, "skew_io", f"disk {disk}", [2 * units for units in SKEWED], 3
        )
    report.add_median("skew_io_speedup", ratios, least=1.15, ideal=_ideal(SKEWED, 1 / alone))


def _uniform(client: Client, report: Report) -> None:
    ratios = _pairs(client, report, "uniform", _CPU, (1,) * 5, 5)
    report.add_median("uniform_slowdown", [1 / ratio for ratio in ratios], most=1.02, ideal=1)


def _cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _share(client: Client, report: Report) -> None:
    """Over windows in which all tasks run, are estimated and are being levelled."""
    cluster = client.cluster
    put_work(client, "/many/in", [1] * 5 + [0.25] * (MANY_TASKS - 5))
    flags = ("--coordinator", cluster.addresses["coordinator"])
    with levelling(cluster.spec.root / "level-many", *flags) as leveler:

        def all_levelled() -> bool:
            return sum(task["share"] != 1 for task in leveler.tasks()) == MANY_TASKS

        job = client.start(*busy_job(client, "/many/in", "/many/out", "cpu 120000"))
        shares: list[float] = []
        while job.poll() is None and len(shares) < 5:
            was_levelled = all_levelled()
            before, began = _cpu_seconds(leveler.process.pid), time.monotonic()
            time.sleep(5)
            share = (_cpu_seconds(leveler.process.pid) - before) / (time.monotonic() - began)
            shares += [share] if was_levelled and all_levelled() else []
        if not shares:
            finish(job)
            raise ClusterError(f"{MANY_TASKS} tasks were never levelled at once")
        client.run("yarn", "application", "-kill", leveler.tasks()[0]["job"])
        job.communicate()
    report.add_median("leveler_cpu_share", shares, most=0.01)
