"""What a pool's JVMs hold after many jobs, against what they held after few."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from localcluster import processes
from localcluster.client import Client
from localcluster.programs.design import Design, Engine
from localcluster.programs.word_counts import ForLoop
from localcluster.spec import ClusterError

from .contest import start_afresh
from .report import progress

_ROLES = {
    b"io.memloop.hadoop.pool.master.PoolMaster": "master",
    b"io.memloop.hadoop.pool.worker.Worker": "worker",
}
# The histogram follows a second full collection, and its last line is the sum of what is live.
_COMMANDS = "GC.run\nGC.class_histogram\nGC.heap_info\n"


def _jvms(root: Path) -> dict[int, str]:
    """The role of each JVM of a pool. A container's shell has the class inside a longer word."""
    found = {}
    for pid in processes.members(root):
        with suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
            for main in _ROLES.keys() & words:
                found[pid] = _ROLES[main]
    return found


def _held(pid: int, commands: Path) -> dict[str, int]:
    done = subprocess.run(["jcmd", str(pid), "-f", commands], capture_output=True, text=True)
    heap = re.search(r"^Total +\d+ +(\d+)$", done.stdout, re.M)
    metaspace = re.search(r"^ *Metaspace +used (\d+)K", done.stdout, re.M)
    if not (heap and metaspace):
        raise ClusterError(f"jcmd has no sizes of {pid}: {(done.stdout + done.stderr)[-500:]}")
    return {"heap": int(heap[1]), "metaspace": int(metaspace[1]) << 10}


def _snapshot(client: Client, commands: Path) -> dict[str, Any]:
    """All JVMs at once, before the pool gives an idle worker back."""
    roles = _jvms(client.cluster.spec.root)
    if set(roles.values()) != set(_ROLES.values()):
        raise ClusterError(f"a pool should have a master and workers, but has {roles}")
    with ThreadPoolExecutor(len(roles)) as threads:
        sizes = list(threads.map(lambda pid: _held(pid, commands), roles))
    [pool] = client.memloop("pool", "ls")["pools"]
    return {
        "pool": pool,
        "bytes": sum(sum(size.values()) for size in sizes),
        "jvms": {pid: {"role": roles[pid], **size} for pid, size in zip(roles, sizes, strict=True)},
    }


def measure(program: ForLoop, few: int, many: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """One pool after `few` jobs, and after `many`."""
    commands = program.local / "jcmd"
    commands.write_text(_COMMANDS)
    start_afresh(program.client)
    snapshots: list[dict[str, Any]] = []
    for jobs in (few, many - few):
        outcome = program.run(
            Design(Engine.POOL),
            jobs,
            then=lambda: snapshots.append(_snapshot(program.client, commands)),
        )
        progress(f"{jobs} jobs in {outcome.seconds:.0f} s: {snapshots[-1]['bytes'] >> 20} MiB")
    before, after = snapshots
    if before["pool"]["application"] != after["pool"]["application"]:
        raise ClusterError("the later jobs ran in another pool")
    return before, after
