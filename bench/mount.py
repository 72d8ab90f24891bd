"""The mount suite: how fast a hit is, and how much memory the daemon needs for itself."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from localcluster.client import Client
from localcluster.cluster import Cluster, running
from localcluster.spec import ClusterError, Spec

from .report import DIRECTORY, Report, progress

MIB = 1 << 20
WARM_FILE_MIB = 512
ROUNDS = 7
BUDGET_MIB = 256


def run(report: Report) -> None:
    with running(Spec(root=DIRECTORY / "cluster")) as cluster:
        warm_reads(cluster, report)
        own_memory(cluster, report)


def write(file: Path, mebibytes: int) -> None:
    chunk = os.urandom(MIB)
    with file.open("wb") as out:
        for _ in range(mebibytes):
            out.write(chunk)


@contextmanager
def tmpfs(path: Path) -> Iterator[Path]:
    """Mounted as the memory tier is."""
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "huge=within_size", "tmpfs", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def read_speed(file: Path) -> float:
    """In MiB/s, opens included."""
    fio = ["fio", "--name=read", f"--filename={file}", "--readonly", "--rw=read", "--bs=1m"]
    fio += ["--iomem_align=4096", "--invalidate=0", "--time_based", "--runtime=2"]
    [job] = json.loads(subprocess.check_output([*fio, "--output-format=json"]))["jobs"]
    return float(job["read"]["bw_bytes"]) / MIB


def warm_reads(cluster: Cluster, report: Report) -> None:
    client = Client(cluster)
    cached = cluster.spec.mountpoint(cluster.spec.workers[0].name) / "data" / "warm"
    write(cached, WARM_FILE_MIB)
    client.memloop("evict", cached)
    client.memloop("warm", cached)
    pairs = []
    with tmpfs(cluster.spec.root / "tmpfs") as peer:
        write(peer / "warm", WARM_FILE_MIB)
        for _ in range(ROUNDS):
            pairs.append((read_speed(cached), read_speed(peer / "warm")))
            progress("MemLoop {:,.0f} MiB/s, tmpfs {:,.0f} MiB/s".format(*pairs[-1]))
    report.details["read_seq_mib_per_second"] = pairs
    report.add("read_seq_vs_tmpfs", median(ours / theirs for ours, theirs in pairs), least=0.9)


def own_memory(cluster: Cluster, report: Report) -> None:
    """The memory tier is not mapped, so the daemon's resident set is all beyond `--memory`."""
    worker = cluster.spec.workers[1]
    cluster.kill(f"{worker.name}-mount")
    cluster.start_mount(worker, ["--memory", f"{BUDGET_MIB}MiB", "--disk", "1GiB"])
    cluster.await_mounts()
    large = cluster.spec.mountpoint(worker.name) / "data" / "large"
    progress(f"Streaming {10 * BUDGET_MIB} MiB in and out of a mount of {BUDGET_MIB} MiB")
    write(large, 10 * BUDGET_MIB)
    with large.open("rb") as stream:
        if sum(map(len, iter(lambda: stream.read(MIB), b""))) != 10 * BUDGET_MIB * MIB:
            raise ClusterError(f"{large} came back at another length")
    large.unlink()
    status = Path(f"/proc/{cluster.daemons[f'{worker.name}-mount'].pid}/status").read_text()
    [peak_kib] = re.findall(r"VmHWM:\s*(\d+)", status)
    report.add("daemon_memory_mib", int(peak_kib) / 1024, most=256)
