"""Finds and ends what one cluster started.

Every process of a cluster inherits a variable that holds the cluster's directory. That identifies
YARN's containers too, which leave their parent's session, and it cannot match a reused pid.
"""

import os
import re
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .spec import ClusterError

MARKER = "MEMLOOP_LOCAL_CLUSTER"


def members(root: Path, host_conf: Path | None = None) -> list[int]:
    """The pids of the cluster at `root`, or of the one host that `host_conf` configures."""
    wanted = {f"{MARKER}={root}".encode()}
    if host_conf:
        wanted.add(f"HADOOP_CONF_DIR={host_conf}".encode())
    pids = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if wanted <= set(environ.read_bytes().split(b"\0")):
                pids.append(int(environ.parent.name))
    return pids


def kill_all(root: Path, host_conf: Path | None = None) -> None:
    """Kills the members, again if one of them has just forked."""
    deadline = time.monotonic() + 30
    while pids := members(root, host_conf):
        if time.monotonic() > deadline:
            raise ClusterError(f"processes {pids} of the cluster in {root} do not end")
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)


def detach_mounts(root: Path) -> None:
    """Detaches every MemLoop mount under `root`, whether or not its daemon lives."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, escaped, kind, *_ = line.split(" ")
        path = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), escaped)
        if kind == "fuse.memloop" and Path(path).is_relative_to(root):
            subprocess.run(["fusermount3", "-uz", path], check=True)


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for one in lists for child in one.read_text().split()]


def kill_and_wait(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            process = os.pidfd_open(pid)
            signal.pidfd_send_signal(process, signal.SIGKILL)
            select.select([process], [], [], 30)
            os.close(process)
