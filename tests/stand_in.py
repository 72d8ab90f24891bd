"""A stand-in for a NodeManager and its tasks, whose progress and faults a test can choose.

As the NodeManager it starts one process for each line of JSON on stdin, and prints its pid. As a
task, run under the name `java`, it works for ever and shows a position as the adapter does. As a
pool's worker it does the same, and shows no position while it is idle.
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
    progress = os.open("tmp/memloop-progress", os.O_WRONLY | os.O_CREAT)
    device, block = disk and os.open(disk, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 65536)
    began, reads = time.process_time(), 0
    while True:
        if disk:
            os.preadv(device, [block], 0)
            reads += 1
        else:
            sum(range(100_000))
        done = reads / 100 if disk else time.process_time() - began
        os.pwrite(progress, f"1 0 map {done / seconds} 0".ljust(128).encode(), 0)


def serve():
    """Runs each attempt that the test names in `.memloop-task`, for as long as it is named."""
    line = os.open(".memloop-task", os.O_RDONLY | os.O_CREAT)
    while True:
        if b"attempt" not in (named := os.pread(line, 128, 0)):
            time.sleep(0.01)
            continue
        seconds, began = float(Path("work").read_text()), time.process_time()
        with open("tmp/memloop-progress", "wb") as progress:
            while os.pread(line, 128, 0) == named:
                sum(range(100_000))
                part = (time.process_time() - began) / seconds
                os.pwrite(progress.fileno(), f"1 0 map {part} 0".ljust(128).encode(), 0)
        os.unlink(progress.name)


if __name__ == "__main__":
    if "io.memloop.hadoop.pool.worker.Worker" in sys.argv:
        serve()
    elif "WORK" in os.environ:
        work(float(os.environ["WORK"]), os.environ["DISK"])
    else:
        manage()
