"""`make bench SUITE=mount`: the data path beside its peers, on real HDFS."""

from collections.abc import Callable

from localcluster.client import Client
from localcluster.cluster import running
from localcluster.spec import Spec

from . import calls, footprint, hits, misses, scratch
from .network import Network
from .report import DIRECTORY, Report, chosen


def run(report: Report) -> None:
    network = Network()
    groups: dict[str, Callable[[Client, Report], None]] = {
        "hits": hits.mount,
        "adapter": hits.adapter,
        "no_passthrough": hits.no_passthrough,
        "calls": calls.run,
        "misses": lambda client, report: misses.run(client, network, report),
        "memory": footprint.run,
    }
    names = chosen([*groups, "scratch"], default=[*groups, "scratch"])
    # The clients are on the master, and the one DataNode is across a link.
    spec = Spec(
        DIRECTORY / "cluster",
        master=network.master,
        workers=network.workers[:1],
        settings={"io.file.buffer.size": "131072"},
    )
    if names != ["scratch"]:
        with network.entered(), running(spec) as cluster:
            for name in filter(groups.__contains__, names):
                groups[name](Client(cluster), report)
    if "scratch" in names:
        scratch.run(report)
