"""`make bench SUITE=scale`: a large cluster's catalog, and a node with a million files."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from localcluster.spec import MEMLOOP, ClusterError

from . import peers
from .footprint import status_mib
from .report import DIRECTORY, Report, chosen, progress

NODES = 1000
SPLITS = 10_000_000
FILES = 1_000_000


def run(report: Report) -> None:
    groups = {"catalog": _catalog, "listing": _listing, "files": _files}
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


def _status(data: Path) -> Any:
    return json.loads(subprocess.check_output([MEMLOOP, "status", data.parent, "--json"]))


@contextmanager
def _node(directories: dict[str, int]) -> Iterator[Path]:
    """A mount of a store on tmpfs, which has that many files of one byte in each directory."""
    with peers.tmpfs(DIRECTORY / "store") as store:
        for name, count in directories.items():
            (store / name).mkdir()
            for number in range(count):
                os.mknod(file := f"{store}/{name}/part-{number:07}")
                os.truncate(file, 1)
        (mount := DIRECTORY / "mount").mkdir(exist_ok=True)
        flags = [f"--cache-dir={DIRECTORY / 'cache'}", "--memory=4GiB", "--disk=0"]
        subprocess.run([MEMLOOP, "mount", store, mount, *flags], check=True)
        try:
            yield mount / "data"
        finally:
            subprocess.run([MEMLOOP, "unmount", mount, "--force"], check=True)


def _listing(report: Report) -> None:
    sizes = {"tenth": FILES // 10, "all": FILES}
    with _node(sizes) as data:
        seconds: dict[str, list[float]] = {name: [] for name in sizes}
        for name in [*sizes] * 5:
            began = time.monotonic()
            if sum(1 for _ in os.scandir(data / name)) != sizes[name]:
                raise ClusterError(f"the listing of {name} has the wrong length")
            seconds[name].append(time.monotonic() - began)
        report.details["list_seconds"] = seconds
        growth = [a / b for a, b in zip(seconds["all"], seconds["tenth"], strict=True)]
        report.add_median("list_time_growth", growth, most=12)
        report.add("list_daemon_memory_mib", status_mib(_status(data)["pid"], "VmHWM"))


def _files(report: Report) -> None:
    """Caches every file. The first and the last tenth are timed."""
    with _node({"all": FILES}) as data:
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
        status = _status(data)
        if status["regions"]["invariant"]["splits"] != FILES:
            raise ClusterError("not every file was cached")
        report.add("fill_time_growth", seconds[-1] / seconds[0])
        report.add("node_bytes_per_file", status_mib(status["pid"], "VmRSS") * 2**20 / FILES)
