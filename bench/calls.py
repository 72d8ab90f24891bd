"""What a job over many small files asks of the NameNode, beside the same job on stock Hadoop."""

import time

from localcluster.client import Client
from localcluster.spec import ClusterError

from .report import Report, progress

FILES = 1000
HOME = "/calls"
# The NameNode serves its metrics from a copy that is up to ten seconds old.
_STALE_SECONDS = 11.5
_OF_DATA_NODES = ("SendHeartbeat", "BlockReceivedAndDeleted", "BlockReport", "CacheReport")


def _calls(client: Client) -> int:
    """All that its clients have asked so far. WebHDFS's calls go through the RPC queue too."""
    time.sleep(_STALE_SECONDS)
    query = "/jmx?qry=Hadoop:service=NameNode,name=Rpc*"
    beans = client.cluster.get("webhdfs", query)["beans"]
    return sum(
        bean.get("RpcProcessingTimeNumOps", 0)
        - sum(bean.get(f"{call}NumOps", 0) for call in _OF_DATA_NODES)
        for bean in beans
    )


def run(client: Client, report: Report) -> None:
    """One map reads all the files, so that nothing but their opens grows with their number."""
    for number in range(FILES):
        client.put(f"{HOME}/in/{number}", b"one word of %d\n" % number)
    examples = client.cluster.env["HADOOP_EXAMPLES_JAR"]
    calls, outputs, so_far = {}, set(), _calls(client)
    for name in ("stock", "cold", "warm"):
        job = ("hadoop", "jar", examples, "multifilewc", f"{HOME}/in", f"{HOME}/{name}")
        [counters] = client.run(*job, stock=name == "stock").jobs
        calls[name] = _calls(client) - so_far
        so_far += calls[name]
        progress(f"calls: {name} {calls[name]}")
        if name == "warm" and counters.get("Bytes from HDFS"):
            raise ClusterError("the second job did not find all of its input cached")
    for name in calls:
        outputs.add(client.output(f"{HOME}/{name}"))
    if len(outputs) > 1:
        raise ClusterError(f"the outputs in {HOME} differ")
    report.details["namenode_calls"] = calls
    report.add("namenode_calls_vs_stock", calls["warm"] / calls["stock"], most=1.5)
    report.add("cold_namenode_calls_vs_stock", calls["cold"] / calls["stock"])
