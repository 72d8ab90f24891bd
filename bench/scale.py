"""`make bench SUITE=scale`: a large cluster's catalog, and a node with many files."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack
from statistics import median

from localcluster.spec import MEMLOOP, ClusterError

from . import node, operating
from .footprint import status_mib
from .report import Report, chosen, progress

NODES = 1000
SPLITS = 10_000_000
FILES = 1_000_000


def run(report: Report) -> None:
    groups = {
        "catalog": _catalog,
        "listing": _listing,
        "files": _files,
        "open": node.miss_cost,
        "written": node.scratch_cost,
        "frozen": node.frozen_disk,
        "readers": node.readers,
        "restart": operating.restart_pause,
        "rules": operating.rule_cost,
    }
    for name in chosen(groups, default=groups):
        groups[name](report)


def _catalog(report: Report) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    # One descriptor for each node, on each side.
    roomy = ["prlimit", f"--nofile={4 * NODES}"]
    with ExitStack() as stack:
        serve = [*roomy, str(MEMLOOP), "coordinator", f"--listen={address}"]
        coordinator = stack.enter_context(
            subprocess.Popen(serve, env={"MEMLOOP_LOG": "warn", **os.environ})
        )
        stack.callback(coordinator.kill)
        while subprocess.run(
            [MEMLOOP, "status", f"--coordinator={address}"], capture_output=True
        ).returncode:
            time.sleep(0.1)
        pipe, simulate = (
            subprocess.PIPE,
            [*roomy, str(MEMLOOP.parent / "examples/swarm"), address, str(NODES)],
        )
        swarm = stack.enter_context(subprocess.Popen(simulate, stdin=pipe, stdout=pipe, text=True))
        seconds = []
        for splits in (SPLITS // 10, SPLITS):
            print(splits, file=swarm.stdin, flush=True)
            if not (swarm.stdout and (line := swarm.stdout.readline())):
                raise ClusterError("the simulated nodes stopped")
            seconds.append(json.loads(line))
            progress(f"placing among {splits:,} splits: {median(seconds[-1]):.3f} s")
        report.details["place_seconds"] = seconds
        report.add("place_time_growth", median(seconds[1]) / median(seconds[0]), most=1.5)
        for name, field, most in (("", "VmRSS", 150), ("_peak", "VmHWM", None)):
            bytes_each = status_mib(coordinator.pid, field) * 2**20 / SPLITS
            report.add(f"catalog_bytes_per_split{name}", bytes_each, most=most)


def _listing(report: Report) -> None:
    sizes = {"tenth": FILES // 10, "all": FILES}
    with node.mounted(sizes) as data:
        seconds: dict[str, list[float]] = {name: [] for name in sizes}
        for name in [*sizes] * 5:
            began = time.monotonic()
            if sum(1 for _ in os.scandir(data / name)) != sizes[name]:
                raise ClusterError(f"the listing of {name} has the wrong length")
            seconds[name].append(time.monotonic() - began)
        report.details["list_seconds"] = seconds
        growth = [a / b for a, b in zip(seconds["all"], seconds["tenth"], strict=True)]
        report.add_median("list_time_growth", growth, most=12)
        report.add("list_daemon_memory_mib", status_mib(node.status(data)["pid"], "VmHWM"))


def _files(report: Report) -> None:
    """Caches every file. The first and the last tenth are timed."""
    with node.mounted({"all": FILES}) as data:
        seconds = []
        for first in range(0, FILES, FILES // 10):
            began = time.monotonic()
            for number in range(first, first + FILES // 10):
                file = os.open(f"{data}/all/part-{number:07}", os.O_RDONLY)
                os.read(file, 1)
                os.close(file)
            seconds.append(time.monotonic() - began)
            progress(
                f"{first + FILES // 10:,} files cached; the last tenth took {seconds[-1]:.1f} s"
            )
        status = node.status(data)
        if status["regions"]["invariant"]["splits"] != FILES:
            raise ClusterError("not every file was cached")
        report.details["fill_seconds"] = seconds
        report.add("fill_time_growth", seconds[-1] / seconds[0], most=1.3)
        bytes_each = status_mib(status["pid"], "VmRSS") * 2**20 / FILES
        report.add("node_bytes_per_file", bytes_each, most=600)
