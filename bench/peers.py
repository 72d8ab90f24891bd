"""What the mount suite reads and writes through: MemLoop, tmpfs, rclone and Hadoop's own client."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from getpass import getuser
from pathlib import Path

from localcluster.client import Client
from localcluster.spec import EXAMPLES_JAR, TARGET, ClusterError

RCLONE = TARGET / "tools/rclone/bin/rclone"
# Nothing expires or is checked again, and a hit is not copied through a read-ahead buffer.
_RCLONE_FLAGS = (
    "--vfs-cache-mode=full --vfs-cache-max-age=24h --dir-cache-time=1h --attr-timeout=1h"
    " --poll-interval=0 --vfs-fast-fingerprint --no-checksum --buffer-size=0 --max-read-ahead=1M"
    " --config=/dev/null"
)

# How often the `pread` of Transfers.java goes through its file.
PREAD_PASSES = 8

Transfer = Callable[[str, int, Sequence[str]], float]


@contextmanager
def mounted(path: Path, *how: object) -> Iterator[Path]:
    path.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", *map(str, how), path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@contextmanager
def tmpfs(path: Path) -> Iterator[Path]:
    """Mounted as the memory tier is."""
    with mounted(path, "-t", "tmpfs", "-o", "huge=within_size,nr_inodes=0", "tmpfs"):
        yield path


@contextmanager
def memloop(client: Client, prefix: Sequence[object] = (), **flags: str) -> Iterator[Path]:
    """The `data/` of a new mount on the master, which has no DataNode."""
    spec = client.cluster.spec
    path = spec.mountpoint(spec.master.name)
    path.mkdir(parents=True, exist_ok=True)
    given = {
        "cache_dir": spec.root / spec.master.name / "cache",
        "disk": 0,
        "memory": "4GiB",
        **flags,
    }
    words = [f"--{flag.replace('_', '-')}={value}" for flag, value in given.items()]
    client.run(*prefix, "memloop", "mount", client.cluster.store, path, *words)
    try:
        yield path / "data"
    finally:
        client.run("memloop", "unmount", path, "--force")


@contextmanager
def rclone(client: Client, name: str, *flags: str, prefix: Sequence[object] = ()) -> Iterator[Path]:
    """Its HDFS back end, with its full cache on tmpfs."""
    root = client.cluster.spec.root
    remote = f':hdfs,namenode="{client.cluster.addresses["namenode"]}",username={getuser()}:/'
    (path := root / name).mkdir(exist_ok=True)
    with tmpfs(root / f"{name}-cache") as cache:
        command = [RCLONE, "mount", remote, path, f"--cache-dir={cache}", *_RCLONE_FLAGS.split()]
        daemon = subprocess.Popen([*map(str, [*prefix, *command]), *flags], env=client.cluster.env)
        try:
            while not path.is_mount():
                if daemon.poll() is not None:
                    raise ClusterError("rclone could not mount HDFS")
                time.sleep(0.05)
            yield path
        finally:
            subprocess.call(["fusermount3", "-uz", path])
            daemon.kill()
            daemon.wait()


@contextmanager
def hadoop(client: Client, stock: bool) -> Iterator[Transfer]:
    """A JVM on the master that takes an operation, a size and files, and returns the seconds."""
    cluster = client.cluster
    env = {
        **cluster.env,
        "HADOOP_CLASSPATH": str(EXAMPLES_JAR.with_name("test-classes")),
        "HADOOP_OPTS": "-XX:TieredStopAtLevel=4",
        "NM_HOST": cluster.spec.master.name,
    }
    conf = env["HADOOP_STOCK_CONF_DIR" if stock else "HADOOP_CONF_DIR"]
    command = ["hadoop", "--config", conf, "io.memloop.examples.Transfers"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as jvm:

        def transfer(operation: str, size: int, files: Sequence[str]) -> float:
            print(operation, size, *files, file=jvm.stdin, flush=True)
            if not (jvm.stdout and (answer := jvm.stdout.readline())):
                raise ClusterError(f"Hadoop's client could not {operation} {files[0]}")
            return float(answer)

        yield transfer


def write(file: Path, mebibytes: int) -> float:
    """Returns the seconds, with the close."""
    chunk, began = os.urandom(1 << 20), time.monotonic()
    with file.open("wb", buffering=0) as out:
        for _ in range(mebibytes):
            out.write(chunk)
    return time.monotonic() - began


def read(file: Path) -> float:
    """Returns the seconds, with the open."""
    buffer, began = bytearray(1 << 20), time.monotonic()
    with file.open("rb", buffering=0) as stream:
        size = sum(iter(lambda: stream.readinto(buffer), 0))
    seconds = time.monotonic() - began
    if size != file.stat().st_size:
        raise ClusterError(f"{file} came back at another length")
    return seconds
