"""The local cluster's own promises."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from localcluster import processes
from localcluster.client import finish
from localcluster.spec import TARGET
from support import eventually

ROOT = TARGET / "demo-cluster"


def leftovers():
    mounts = [
        line for line in Path("/proc/self/mounts").read_text().splitlines() if f" {ROOT}/" in line
    ]
    return processes.members(ROOT), mounts


def demo():
    command = [sys.executable, "-m", "localcluster.demo"]
    return subprocess.Popen(
        command, cwd=TARGET.parent / "mount-scripts", stdout=subprocess.PIPE, text=True
    )


def test_ctrl_c_leaves_no_process_and_no_mount(fuse):
    with demo() as process:
        eventually(lambda: len(leftovers()[1]) == 2, seconds=300)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, leftovers()) == (130, ([], []))


@pytest.mark.soak
def test_the_demo(fuse):
    process = demo()
    printed, _ = process.communicate()
    assert (process.returncode, leftovers()) == (0, ([], []))
    assert "ranks match" in printed and "read, by passthrough" in printed


def test_a_command_that_logs_much_can_be_followed(client):
    command = client.start("sh", "-c", "seq 100000 >&2; echo one; echo two")
    assert command.stdout.readline() == "one\n"
    done = finish(command)
    assert (done.stdout, done.stderr.split()[-1]) == ("two\n", "100000")
