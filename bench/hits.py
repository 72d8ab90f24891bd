"""Warm reads: through the mount beside tmpfs and the peers, and through the adapter."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from localcluster.client import Client
from localcluster.spec import ClusterError
from localcluster.without_passthrough import WITHOUT_PASSTHROUGH

from . import peers
from .report import Report, in_turn, ratios

MIB = 1 << 20
FILE_MIB = 256
SMALL_FILES = 400
ROUNDS = 5
# For the figures that lie close to their targets.
MANY_ROUNDS = 15
_HELD = ("--time_based", "--ramp_time=1", "--runtime=1")


def _fio(file: Path, *how: str) -> float:
    """In MiB/s."""
    fio = ["fio", "--name=read", f"--filename={file}", "--readonly", "--iomem_align=4096"]
    said = subprocess.check_output([*fio, "--invalidate=0", *how, "--output-format=json"])
    return float(json.loads(said)["jobs"][0]["read"]["bw_bytes"]) / MIB


def _reopened(file: Path) -> float:
    return _fio(file, "--rw=read", "--bs=1m", "--loops=8")


def _held(file: Path) -> float:
    return _fio(file, "--rw=read", "--bs=1m", *_HELD)


def _random(file: Path) -> float:
    return _fio(file, "--rw=randread", "--bs=4k", "--norandommap", *_HELD)


def _small(directory: Path) -> float:
    """In files a second."""
    names, began, count = [f"{directory}/{n}" for n in range(SMALL_FILES)], time.monotonic(), 0
    while time.monotonic() < began + 0.5:
        for name in names:
            file = os.open(name, os.O_RDONLY)
            count += len(os.read(file, 4096)) // 4096
            os.close(file)
    return count / (time.monotonic() - began)


def _on(
    measure: Callable[[Path], float], name: str, **roots: Path
) -> dict[str, Callable[[], float]]:
    return {peer: partial(measure, root / name) for peer, root in roots.items()}


def _fill(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(FILE_MIB * MIB)
        file.write(os.urandom(FILE_MIB * MIB))


def mount(client: Client, report: Report) -> None:
    with ExitStack() as stack:
        hdfs = stack.enter_context(peers.hadoop(client, stock=True))
        hdfs("write", FILE_MIB * MIB, ["/warm"])
        small = [f"/small/{number}" for number in range(SMALL_FILES)]
        hdfs("write", 4096, small)
        hdfs("read", FILE_MIB * MIB, ["/warm"] * 20)
        tmpfs = stack.enter_context(peers.tmpfs(client.cluster.spec.root / "tmpfs"))
        _fill(tmpfs / "warm")
        rclones = {
            "rclone": stack.enter_context(peers.rclone(client, "rclone")),
            "rclone_direct": stack.enter_context(peers.rclone(client, "direct", "--direct-io")),
        }
        report.details["rclone"] = subprocess.check_output(
            [peers.RCLONE, "version"], text=True
        ).split()[1]

        def small_files(name: str, ours: Path, least: float | None) -> None:
            measures = _on(_small, "small", memloop=ours, **rclones)
            measures["hdfs"] = lambda: SMALL_FILES / hdfs("read", 4096, small)
            found = in_turn(report, name, measures, ROUNDS)
            report.add_median(name, ratios(found, *rclones, "hdfs"), least=least)

        with peers.memloop(client) as ours:
            for root in (ours, *rclones.values()):
                peers.read(root / "warm")
            measures = _on(_reopened, "warm", memloop=ours, tmpfs=tmpfs, **rclones)
            measures["hdfs"] = lambda: 4 * FILE_MIB / hdfs("read", FILE_MIB * MIB, ["/warm"] * 4)
            found = in_turn(report, "reopened", measures, ROUNDS)
            report.add_median("read_seq_vs_best_peer", ratios(found, *rclones, "hdfs"))
            report.add_median("read_reopened_vs_tmpfs", ratios(found, "tmpfs"))
            report.add_median("read_seq_vs_rclone", ratios(found, *rclones))
            measures = _on(_held, "warm", memloop=ours, tmpfs=tmpfs, rclone=rclones["rclone"])
            found = in_turn(report, "held", measures, MANY_ROUNDS)
            report.add_median("read_seq_vs_tmpfs", ratios(found, "tmpfs"), least=0.95)
            # Hadoop's client keeps nothing for a stream that is held open.
            report.add_median("read_held_vs_best_peer", ratios(found, "rclone"), least=1)
            found = in_turn(
                report, "random", _on(_random, "warm", memloop=ours, tmpfs=tmpfs), MANY_ROUNDS
            )
            report.add_median("read_rand_vs_tmpfs", ratios(found, "tmpfs"), least=0.85)
            small_files("small_files_without_ttl_vs_best_peer", ours, None)
        with peers.memloop(client, metadata_ttl="1h") as ours:
            small_files("small_files_vs_best_peer", ours, 5)


def _adapter_beside_hdfs(client: Client, report: Report, data: Path, name: str) -> list[float]:
    """Three of a file's four blocks are cached, and read."""
    size = 3 * 128 * MIB
    with peers.hadoop(client, stock=True) as hdfs, peers.hadoop(client, stock=False) as ours:
        hdfs("write", size + 128 * MIB, ["/partly"])
        ours("read", size, ["/partly"])
        measures = {
            "memloop": lambda: 4 * size / MIB / ours("read", size, ["/partly"] * 4),
            "hdfs": lambda: 4 * size / MIB / hdfs("read", size, ["/partly"] * 4),
        }
        found = in_turn(report, name, measures, ROUNDS, warm_ups=3)
    if client.memloop("ls", data / "partly")["files"][0]["cached_bytes"] != size:
        raise ClusterError("the adapter did not cache exactly the blocks that it read")
    return ratios(found, "hdfs")


def adapter(client: Client, report: Report) -> None:
    with peers.memloop(client) as data:
        found = _adapter_beside_hdfs(client, report, data, "adapter")
        report.add_median("adapter_warm_vs_hdfs", found, least=3)
        with peers.hadoop(client, stock=False) as ours:

            def pread(threads: int) -> float:
                mebibytes = peers.PREAD_PASSES * FILE_MIB
                return mebibytes / ours(f"pread-{threads}", FILE_MIB * MIB, ["/partly"])

            measures = {"memloop": lambda: pread(2), "one": lambda: pread(1)}
            speeds = in_turn(report, "pread", measures, MANY_ROUNDS, warm_ups=3)
        report.add_median("adapter_pread_scaling", ratios(speeds, "one"), least=1.6)


def no_passthrough(client: Client, report: Report) -> None:
    """As on Linux before 6.9."""
    with (
        peers.memloop(client, WITHOUT_PASSTHROUGH) as data,
        peers.tmpfs(client.cluster.spec.root / "tmpfs") as tmpfs,
    ):
        _fill(tmpfs / "warm")
        peers.write(data / "warm", FILE_MIB)
        peers.read(data / "warm")
        if client.memloop("status", data.parent)["passthrough"]:
            raise ClusterError("the mount has passthrough after all")
        # A NameNode that has only just started answers an open three times as slowly.
        for _ in range(3000):
            (data / "warm").open("rb").close()
        measures = _on(_reopened, "warm", memloop=data, tmpfs=tmpfs)
        found = in_turn(report, "reopened_no_passthrough", measures, MANY_ROUNDS)
        report.add_median("read_seq_vs_tmpfs_no_passthrough", ratios(found, "tmpfs"), least=0.4)
        kept = client.memloop("status", data.parent)["kept_page_bytes"]
        report.add("kept_pages_per_cached_byte", kept / (FILE_MIB * MIB))
        speeds = _adapter_beside_hdfs(client, report, data, "adapter_no_passthrough")
        report.add_median("adapter_warm_vs_hdfs_no_passthrough", speeds, least=2.5)
