"""A stand-in for a NodeManager and its tasks, whose progress and faults a test can choose.

As the NodeManager it starts one process for each line of JSON on stdin, and prints its pid. As a
task, run under the name `java`, it works for ever and shows a position as the adapter does.
"""

import json
import mmap
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def manage():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        order = json.loads(line)
        if pid := order.pop("pid"):
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
        print(subprocess.Popen(**order, stdin=subprocess.DEVNULL).pid, flush=True)


def work(seconds, disk):
    """`seconds` is its work in CPU time, or at 100 reads a second."""
    beacon = os.open("tmp/memloop-progress", os.O_WRONLY | os.O_CREAT)
    device, block = disk and os.open(disk, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 65536)
    began, reads = time.process_time(), 0
    while True:
        if disk:
            os.preadv(device, [block], 0)
            reads += 1
        else:
            sum(range(100_000))
        done = reads / 100 if disk else time.process_time() - began
        os.pwrite(beacon, f"1 0 map {done / seconds} 0".ljust(128).encode(), 0)


if __name__ == "__main__":
    if "WORK" in os.environ:
        work(float(os.environ["WORK"]), os.environ["DISK"])
    else:
        manage()
