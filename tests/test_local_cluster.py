"""The local cluster's own promises."""

import re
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
    assert printed.count("ranks match") == 2 and "locality" in printed
    assert re.findall(r"^\[(\d)/6\]", printed, re.M) == list("23456")
    assert re.search(r"Stock Hadoop +[\d.]+ s\nMemLoop +[\d.]+ s", printed)


def test_a_command_that_logs_much_can_be_followed(client):
    command = client.start("sh", "-c", "seq 100000 >&2; echo one; echo two")
    assert command.stdout.readline() == "one\n"
    done = finish(command)
    assert (done.stdout, done.stderr.split()[-1]) == ("two\n", "100000")
