"""A real block device that is slow, and that one reader alone cannot fill.

Like an array of disks, it serves a few requests at a time, each in a fixed time.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .spec import MEMLOOP, ClusterError

_SERVER = MEMLOOP.parent / "examples" / "slow_disk"


@contextmanager
def slow_disk(at_a_time: int, millis: int) -> Iterator[Path]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memloop-disk-")))
        image = directory / "disk"
        image.touch()
        fuse = subprocess.Popen([_SERVER, image, str(at_a_time), str(millis)])
        stack.callback(fuse.wait)
        stack.callback(subprocess.call, ["fusermount3", "-uz", image])
        while image.stat().st_size == 0:
            if fuse.poll() is not None:
                raise ClusterError("the slow disk could not be mounted")
            time.sleep(0.05)
        attach = ["losetup", "--find", "--show", "--read-only", "--direct-io=on", str(image)]
        device = Path(subprocess.check_output(attach, text=True).strip())
        stack.callback(subprocess.call, ["losetup", "--detach", device])
        yield device
