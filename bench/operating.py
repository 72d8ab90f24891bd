"""What operating a node costs its readers: a restart, and rules."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from localcluster.site import free_ports
from localcluster.spec import MEMLOOP, ClusterError

from . import node
from .report import Report, in_turn, ratios

FILES = 100_000
RESTARTS = 5
RULES = 1000
OPENED_FILES = 1000
OPENS = 10_000


def _memloop(*words: str | Path) -> None:
    subprocess.run([MEMLOOP, *words], check=True, stdout=subprocess.DEVNULL)


def _longest_wait(directory: Path, done: threading.Event) -> float:
    longest, number = 0.0, 0
    while not done.is_set():
        began, number = time.monotonic(), (number + 7919) % FILES
        node.read_byte(directory, number)
        longest = max(longest, time.monotonic() - began)
    return longest


def restart_pause(report: Report) -> None:
    pauses = []
    with node.mounted({"all": FILES}) as data, ThreadPoolExecutor(1) as pool:
        for number in range(FILES):
            node.read_byte(data / "all", number)
        for _ in range(RESTARTS):
            done = threading.Event()
            reading = pool.submit(_longest_wait, data / "all", done)
            try:
                _memloop("restart", data.parent)
            finally:
                done.set()
            pauses.append(reading.result())
        status = node.status(data)
        if (status["regions"]["invariant"]["splits"], status["store_bytes_read"]) != (FILES, 0):
            raise ClusterError("the restarts did not keep the cache")
    report.details["restart_pauses"] = pauses
    report.add("restart_pause_seconds", max(pauses), most=2)


@contextmanager
def _coordinator(state: str) -> Iterator[str]:
    flag = f"--coordinator=127.0.0.1:{free_ports(1)[0]}"
    serve = [str(MEMLOOP), "coordinator", flag.replace("coordinator", "listen")]
    serve += [f"--coordinator-state-dir={state}"]
    with subprocess.Popen(serve, env={"MEMLOOP_LOG": "error", **os.environ}) as process:
        try:
            while subprocess.run([MEMLOOP, "status", flag], capture_output=True).returncode:
                time.sleep(0.05)
            yield flag
        finally:
            process.kill()


def _open_microseconds(state: str, tenants: int) -> float:
    with (
        _coordinator(state) as flag,
        node.mounted({"all": OPENED_FILES}, ["--memory=1GiB", "--disk=0", flag]) as data,
    ):
        while len(node.status(data)["tenants"]) != tenants:
            time.sleep(0.05)
        for number in range(OPENED_FILES):
            node.read_byte(data / "all", number)
        began = time.monotonic()
        for number in range(OPENS):
            node.read_byte(data / "all", number % OPENED_FILES)
        return (time.monotonic() - began) / OPENS * 1e6


def rule_cost(report: Report) -> None:
    """A tenth of the rules are quotas, of which one is that of the files that are opened."""
    with TemporaryDirectory() as none, TemporaryDirectory() as many:
        with _coordinator(many) as flag:
            _memloop("rule", "add", "quota", "/all", "--in-memory=1g", flag)
            for number in range(1, RULES):
                kinds = [
                    ["quota", "--on-disk=1g"],
                    *[["never"], ["expire", "--after=1h"], ["keep"]] * 3,
                ]
                _memloop("rule", "add", *kinds[number % 10], f"/teams/{number}/tables", flag)
        measures = {
            "none": lambda: _open_microseconds(none, 0),
            "many": lambda: _open_microseconds(many, RULES // 10),
        }
        found = in_turn(report, "open_microseconds", measures, rounds=9, warm_ups=0)
    report.add_median("rule_cost_growth", ratios(found, "none", of="many"), most=1.1)
