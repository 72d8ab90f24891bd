"""A master and two workers in network namespaces, joined by a switch with ports of a set speed."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from localcluster.spec import Host

_CLONE_NEWNET = 0x40000000


def _run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def _enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


class Network:
    """The switch is a bridge in the master's namespace. Nothing leads out of the three."""

    def __init__(self) -> None:
        self.master, *workers = (
            Host(name, f"10.74.80.{number}", f"memloop-{os.getpid()}-{name}")
            for number, name in enumerate(["master", "worker1", "worker2"], 1)
        )
        self.workers = tuple(workers)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Builds the network, and moves this thread to the master for as long as it lasts."""
        with ExitStack() as undo:
            for host in (self.master, *self.workers):
                _run(f"ip netns add {host.netns}")
                undo.callback(_run, f"ip netns delete {host.netns}")
                _run(f"ip -n {host.netns} link set lo up")
            self._wire()
            outside = undo.enter_context(Path("/proc/self/ns/net").open("rb"))
            inside = undo.enter_context(Path(f"/run/netns/{self.master.netns}").open("rb"))
            _enter(inside.fileno())
            undo.callback(_enter, outside.fileno())
            yield

    def _wire(self) -> None:
        switch = f"ip -n {self.master.netns} link"
        _run(f"{switch} add eth0 type bridge")
        for worker in self.workers:
            _run(f"{switch} add {worker.name} type veth peer name eth0 netns {worker.netns}")
            _run(f"{switch} set {worker.name} master eth0 up")
        for host in (self.master, *self.workers):
            _run(f"ip -n {host.netns} address add {host.address}/24 dev eth0")
            _run(f"ip -n {host.netns} link set eth0 up")

    def shape(self, megabits: int | None) -> None:
        """Limits each worker's link, in each direction. None lifts the limit."""
        queue = f"tbf rate {megabits}mbit burst 256kb latency 20ms" if megabits else "pfifo"
        for worker in self.workers:
            _run(f"tc -n {worker.netns} qdisc replace dev eth0 root {queue}")
            _run(f"tc -n {self.master.netns} qdisc replace dev {worker.name} root {queue}")
