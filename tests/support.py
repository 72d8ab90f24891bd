"""Helpers that the tests share."""

import errno
import json
import os
import random
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from localcluster.spec import MEMLOOP

KIB = 1 << 10
MIB = 1 << 20
NOBODY = 65534


def cannot_run(reason):
    """Skips loudly, except in CI, where it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(f"NOT TESTED: {reason}")


def need_root():
    if os.geteuid() != 0:
        cannot_run("this test needs root")


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def memloop(*arguments, env=None, status=0, prefix=()):
    command = [*prefix, MEMLOOP, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


@contextmanager
def fails_with(name):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno == getattr(errno, name), caught.value


def as_nobody(script, *arguments):
    """Runs a shell script as a user that owns nothing."""
    command = ["sh", "-c", script, "sh", *arguments]
    return subprocess.run(
        command, user=NOBODY, group=NOBODY, extra_groups=[], cwd="/", capture_output=True
    )


def is_mounted(path):
    return f" {path} " in Path("/proc/self/mounts").read_text()


@dataclass
class Mount:
    path: Path
    cache_dir: Path
    env: dict | None

    @property
    def data(self):
        return self.path / "data"

    @property
    def scratch(self):
        return self.path / "scratch"

    def run(self, *arguments):
        return json.loads(memloop(*arguments, "--json", env=self.env).stdout)

    def status(self):
        return self.run("status", self.path)

    def fetched(self):
        return self.status()["store_bytes_read"]

    def used(self, region, tier):
        return self.status()["regions"][region][f"{tier}_bytes"]

    def ls(self, name):
        [row] = self.run("ls", self.data / name)["files"]
        return row

    def tiers(self, *names):
        return [self.ls(name)["tier"] for name in names]

    def read(self, name):
        return (self.data / name).read_bytes()

    def disk_allocated(self):
        return sum(file.stat().st_blocks * 512 for file in self.disk_files())

    def disk_files(self):
        return sorted((self.cache_dir / "splits").glob("[0-9]*"), key=lambda file: int(file.name))
