"""One node under strain: many open files, a frozen disk, many readers."""

import json
import mmap
import os
import resource
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import quantiles
from typing import Any

from localcluster.spec import MEMLOOP, ClusterError

from . import peers
from .footprint import status_mib
from .report import DIRECTORY, Report, in_turn, ratios

PAGE = 4096
MIB = 1 << 20
OPEN_FILES = 3000
MISSES = 4000
WRITTEN_FILES = 5000
SCRATCH_WRITES = 20_000
HITS = 10_000
READERS = 1000


def status(data: Path) -> Any:
    return json.loads(subprocess.check_output([MEMLOOP, "status", data.parent, "--json"]))


@contextmanager
def mounted(
    directories: dict[str, int],
    flags: Sequence[str] = ("--memory=4GiB", "--disk=0"),
    file_bytes: int = 1,
    cache_dir: Path = DIRECTORY / "cache",
) -> Iterator[Path]:
    """A mount of a store on tmpfs, which has that many files in each directory."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with peers.tmpfs(DIRECTORY / "store") as store:
        for name, count in directories.items():
            (store / name).mkdir()
            for number in range(count):
                os.mknod(file := f"{store}/{name}/part-{number:07}")
                os.truncate(file, file_bytes)
        (mount := DIRECTORY / "mount").mkdir(exist_ok=True)
        command: list[str | Path] = [MEMLOOP, "mount", store, mount, f"--cache-dir={cache_dir}"]
        subprocess.run([*command, *flags], check=True)
        try:
            yield mount / "data"
        finally:
            subprocess.run([MEMLOOP, "unmount", mount, "--force"], check=True)


def read_byte(directory: Path, number: int) -> None:
    file = os.open(f"{directory}/part-{number:07}", os.O_RDONLY)
    os.read(file, 1)
    os.close(file)


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _cost_of_misses(in_use: int) -> float:
    """The daemon's CPU time, in a full cache whose oldest files are half open and half mapped."""
    spare = 100
    flags = [f"--memory={(in_use + spare) * PAGE}", "--disk=0"]
    with mounted({"kept": in_use, "new": spare + MISSES}, flags) as data, ExitStack() as stack:
        for number in range(in_use):
            read_byte(data / "kept", number)
            file = stack.enter_context(open(f"{data}/kept/part-{number:07}", "rb"))
            if number % 2:
                stack.enter_context(mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ))
        for number in range(spare):
            read_byte(data / "new", number)
        before = status(data)
        began = _cpu_seconds(before["pid"])
        for number in range(spare, spare + MISSES):
            read_byte(data / "new", number)
        return _cpu_seconds(before["pid"]) - began


def miss_cost(report: Report) -> None:
    measures = {
        "none": lambda: _cost_of_misses(0) / MISSES * 1e6,
        "in-use": lambda: _cost_of_misses(OPEN_FILES) / MISSES * 1e6,
    }
    found = in_turn(report, "miss_microseconds", measures, rounds=3, warm_ups=0)
    report.add_median("miss_cost_growth", ratios(found, "none", of="in-use"), most=2)


def _cost_of_scratch(files: int) -> float:
    """The daemon's CPU time, with Variant's memory full of that many written files."""
    flags = [f"--memory={2 * WRITTEN_FILES * PAGE}", "--disk=1GiB"]
    with mounted({}, flags) as data:
        for number in range(files):
            (data / str(number)).write_bytes(bytes(WRITTEN_FILES // files * PAGE))
        pid = status(data)["pid"]
        began = _cpu_seconds(pid)
        with (data.parent / "scratch/file").open("wb", buffering=0) as file:
            for _ in range(SCRATCH_WRITES):
                file.write(bytes(PAGE))
        return _cpu_seconds(pid) - began


def scratch_cost(report: Report) -> None:
    measures = {
        "one": lambda: _cost_of_scratch(1) / SCRATCH_WRITES * 1e6,
        "many": lambda: _cost_of_scratch(WRITTEN_FILES) / SCRATCH_WRITES * 1e6,
    }
    found = in_turn(report, "scratch_write_microseconds", measures, rounds=3, warm_ups=0)
    report.add_median("scratch_cost_growth", ratios(found, "one", of="many"), most=2)


@contextmanager
def _loop_disk() -> Iterator[Path]:
    image, disk = DIRECTORY / "disk.img", DIRECTORY / "disk"
    disk.mkdir(exist_ok=True)
    image.unlink(missing_ok=True)
    subprocess.run(["mkfs.ext4", "-q", image, "256M"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["mount", "-o", "loop", image, disk], check=True)
    try:
        yield disk
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
        image.unlink()


def _hit_p99(disk: Path, is_frozen: bool) -> float:
    """In microseconds, beside a reader that misses ten times a second and so needs the disk."""
    flags, cold = ["--memory=8MiB", "--disk=128MiB"], 1000
    with (
        mounted({"hit": 1, "cold": cold}, flags, MIB, disk / "cache") as data,
        ThreadPoolExecutor(1) as pool,
        ExitStack() as thaw,
    ):
        subprocess.run([MEMLOOP, "pin", data / "hit"], check=True, capture_output=True)
        for number in range(8):
            read_byte(data / "cold", number)
        if is_frozen:
            subprocess.run(["fsfreeze", "--freeze", disk], check=True)
            thaw.callback(subprocess.check_call, ["fsfreeze", "--unfreeze", str(disk)])
        times: list[float] = []

        def miss() -> None:
            for number in range(8, cold):
                if len(times) < HITS:
                    read_byte(data / "cold", number)
                    time.sleep(0.1)

        missing = pool.submit(miss)
        for _ in range(HITS):
            began = time.perf_counter()
            read_byte(data / "hit", 0)
            times.append(time.perf_counter() - began)
        missing.result()
        time.sleep(0.3)
        if bool(status(data)["disk_fault"]) != is_frozen:
            raise ClusterError("the node's view of its disk is wrong")
    return quantiles(times, n=100)[-1] * 1e6


def frozen_disk(report: Report) -> None:
    with _loop_disk() as disk:
        measures = {
            "healthy": lambda: _hit_p99(disk, False),
            "frozen": lambda: _hit_p99(disk, True),
        }
        found = in_turn(report, "hit_p99_microseconds", measures, rounds=5, warm_ups=0)
    report.add_median("hit_p99_with_frozen_disk", ratios(found, "healthy", of="frozen"), most=2)


def readers(report: Report) -> None:
    """Each reader has a file of its own, and reads into its second mebibyte."""
    flags = ["--memory=32MiB", "--disk=0"]
    with mounted({"all": READERS}, flags, 16 * MIB) as data, ExitStack() as stack:
        names = (data / "all").iterdir()
        files = [stack.enter_context(name.open("rb", buffering=0)) for name in names]
        with ThreadPoolExecutor(16) as pool:
            for offset in (0, MIB):
                list(
                    pool.map(
                        os.pread,
                        [file.fileno() for file in files],
                        [PAGE] * READERS,
                        [offset] * READERS,
                    )
                )
        report.add("reader_heap_mib", status_mib(status(data)["pid"], "VmHWM"), most=128)
