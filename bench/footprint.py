"""The memory that a mount costs."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from localcluster.client import Client

from . import peers
from .report import Report

CACHED_MIB = 2048
BUDGET_MIB = 256


def status_mib(pid: int, field: str) -> float:
    """`VmRSS`, or its peak `VmHWM`."""
    [kib] = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


@contextmanager
def _memory_cgroup() -> Iterator[tuple[list[object], Path]]:
    """The words that run a command in a new cgroup, and the file that shows what it is charged."""
    own = re.search(r":memory:/(.*)", Path("/proc/self/cgroup").read_text())
    parent = Path("/sys/fs/cgroup/memory", own[1]) if own else Path("/sys/fs/cgroup")
    (cgroup := parent / f"memloop-bench-{time.monotonic_ns()}").mkdir()
    try:
        enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]
        yield enter, cgroup / ("memory.usage_in_bytes" if own else "memory.current")
    finally:
        cgroup.rmdir()


def _charged(file: Path, enter: list[object], usage: Path) -> float:
    """For each byte of a file that is read twice. The page cache is charged to the reader."""
    for _ in range(2):
        subprocess.run([*map(str, enter), "cat", file], stdout=subprocess.DEVNULL, check=True)
        time.sleep(1)
    return int(usage.read_text()) / file.stat().st_size


def run(client: Client, report: Report) -> None:
    with peers.memloop(client, memory=f"{BUDGET_MIB}MiB", disk="1GiB") as data:
        peers.write(data / "large", CACHED_MIB)
        peers.read(data / "large")
        # The memory tier is not mapped, so the resident set is all beyond --memory.
        peak = status_mib(client.memloop("status", data.parent)["pid"], "VmHWM")
        report.add("daemon_memory_mib", peak, most=256)
    with _memory_cgroup() as (enter, usage), peers.memloop(client, prefix=enter) as data:
        report.add("ram_per_cached_byte", _charged(data / "large", enter, usage), most=1.05)
    with _memory_cgroup() as (enter, usage), peers.rclone(client, "rclone", prefix=enter) as root:
        report.add("ram_per_cached_byte_rclone", _charged(root / "large", enter, usage))
    client.request("DELETE", "DELETE", "/large")
