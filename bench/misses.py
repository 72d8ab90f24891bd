"""First reads and writes, which cross the network, beside Hadoop's own client."""

from statistics import median

from localcluster.client import Client

from . import peers
from .network import Network
from .report import Report, in_turn, ratios

FILE_MIB = 256
_SIZE = FILE_MIB << 20
# The adapter's own ID and its target, and the target of the lower of mount and adapter.
_UNSHAPED = {
    "cold_read": ("adapter_cold_vs_hdfs_unshaped", 0.85, 0.7),
    "write": ("adapter_write_vs_hdfs_unshaped", 0.9, 0.8),
}


def run(client: Client, network: Network, report: Report) -> None:
    with (
        peers.memloop(client) as data,
        peers.hadoop(client, stock=True) as hdfs,
        peers.hadoop(client, stock=False) as adapter,
    ):
        hdfs("write", _SIZE, ["/cold"])

        def evict() -> None:
            if client.memloop("evict", data / "cold")["open_bytes"]:
                evict()

        def cold(through_mount: bool) -> float:
            evict()
            return peers.read(data / "cold") if through_mount else adapter("read", _SIZE, ["/cold"])

        def written(who: str) -> float:
            (data / "new").unlink(missing_ok=True)
            if who == "mount":
                return peers.write(data / "new", FILE_MIB)
            return (adapter if who == "adapter" else hdfs)("write", _SIZE, ["/new"])

        reads = {
            "mount": lambda: FILE_MIB / cold(through_mount=True),
            "adapter": lambda: FILE_MIB / cold(through_mount=False),
            "hdfs": lambda: FILE_MIB / hdfs("read", _SIZE, ["/cold"]),
        }
        writes = {
            "mount": lambda: FILE_MIB / written("mount"),
            "adapter": lambda: FILE_MIB / written("adapter"),
            "hdfs": lambda: FILE_MIB / written("hdfs"),
        }
        for megabits, suffix, rounds, warm_ups in ((None, "_unshaped", 21, 20), (1000, "", 3, 0)):
            network.shape(megabits)
            for name, measures in (("cold_read", reads), ("write", writes)):
                found = in_turn(report, name + suffix, measures, rounds, warm_ups)
                both = [ratios(found, "hdfs", of=ours) for ours in ("mount", "adapter")]
                of_adapter, least_of_adapter, least = _UNSHAPED[name]
                lower = min(both, key=median)
                report.add_median(f"{name}_vs_hdfs{suffix}", lower, 0.9 if megabits else least)
                if not megabits:
                    report.add_median(of_adapter, both[1], least_of_adapter)
        network.shape(None)
