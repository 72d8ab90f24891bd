"""Helpers that the tests share."""

import errno
import json
import os
import random
import signal
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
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


def read_mapped(mapping, start, length):
    """Like `pread`. The kernel does the copying, so a page that would raise SIGBUS gives EFAULT."""
    with open(os.memfd_create("copy"), "rb", buffering=0) as copy, memoryview(mapping) as whole:
        with whole[start : start + length] as part:
            os.pwrite(copy.fileno(), part, 0)
        return copy.read()


def as_nobody(script, *arguments):
    """Runs a shell script as a user that owns nothing."""
    command = ["sh", "-c", script, "sh", *arguments]
    return subprocess.run(
        command, user=NOBODY, group=NOBODY, extra_groups=[], cwd="/", capture_output=True
    )


@contextmanager
def acting_as(uid):
    """This process's own file calls are that user's."""
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def kill(pid):
    """Returns once a process that is no child of this one has closed its files."""

    def has_ended():
        try:
            return len(os.listdir(f"/proc/{pid}/task")) < 2 and not os.listdir(f"/proc/{pid}/fd")
        except (FileNotFoundError, ProcessLookupError):
            return True

    os.kill(pid, signal.SIGKILL)
    eventually(has_ended)


def supervisor_of(pid):
    """A released daemon has none, and stands for itself."""
    parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return parent if f"memloop:{parent} " in Path("/proc/self/mounts").read_text() else pid


def crash(pid):
    """Kills a mount's daemon with its supervisor, so that the mount stays dead."""
    supervisor = supervisor_of(pid)
    os.kill(supervisor, signal.SIGSTOP)
    for one in dict.fromkeys([pid, supervisor]):
        kill(one)


def fetch(url, body=None, secret=None):
    """The status and text of an HTTP answer. A body is posted as JSON."""
    headers = {"Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {secret}"} if secret else {}
    request = urllib.request.Request(
        url, body if body is None else json.dumps(body).encode(), headers
    )
    try:
        answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def certify(directory):
    """Makes ca.pem, and from it cert.pem and key.pem for this machine's loopback."""
    directory.mkdir(exist_ok=True)
    new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    script = f"""
        {new} -subj /CN=authority -keyout ca.key -out ca.pem
        {new} -subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \\
          -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,IP:127.0.0.1
    """
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True, capture_output=True)
    return directory


def allocated(files):
    total = 0
    for file in files:
        with suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total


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

    @contextmanager
    def control(self):
        """Makes calls as the adapter does. Tickets last until the block ends."""
        with (self.path / ".memloop/control").open("r+b", buffering=0) as calls:

            def ask(**call):
                request = json.dumps({"kind": call}).encode()
                while request:
                    request = request[calls.write(request) :]
                return json.loads(calls.read(MIB))["kind"]

            yield ask

    def log(self):
        return (self.cache_dir / "memloop.log").read_text()

    def fetched(self):
        return self.status()["store_bytes_read"]

    def used(self, region, tier):
        return self.status()["regions"][region][f"{tier}_bytes"]

    def total(self, tier):
        return sum(region[f"{tier}_bytes"] for region in self.status()["regions"].values())

    def ls(self, name):
        [row] = self.run("ls", self.data / name)["files"]
        return row

    def tiers(self, *names):
        return [self.ls(name)["tier"] for name in names]

    def read(self, name):
        return (self.data / name).read_bytes()

    def memory_allocated(self):
        """What the kernel says is in the daemon's private tmpfs mounts, or else in /dev/shm."""
        descriptors = Path(f"/proc/{self.status()['pid']}/fd").iterdir()
        areas = [fd for fd in descriptors if fd.is_dir()] or Path("/dev/shm").glob("memloop-*")
        return allocated(file for area in areas for file in area.iterdir())

    def disk_allocated(self):
        """The daemon frees in the background, so wait for a figure that has to fall."""
        return allocated(self.disk_files())

    def disk_files(self):
        return sorted((self.cache_dir / "splits").glob("[0-9]*"), key=lambda file: int(file.name))
