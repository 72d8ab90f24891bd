"""Erasure coding and a default ACL at the root, late block reports, and racks of two levels."""

from dataclasses import replace

from localcluster.client import Client
from localcluster.cluster import Cluster
from localcluster.spec import Host

POLICY = "XOR-2-1-1024k"
ACL = "default:user::rwx,default:group::r-x,default:other::r-x,default:group:team:rwx"
REPORT_SECONDS = 1
# By address. On loopback the NameNode sees every DataNode at the first; YARN sees all three racks.
RACKS = {
    "127.0.0.1": "/east/rack1",
    "127.0.0.2": "/east/rack1",
    "127.0.0.3": "/east/rack2",
    "127.0.0.4": "/west/rack1",
}


class StripedCluster(Cluster):
    """It has three workers, which is the least that any erasure code needs."""

    def __init__(self, spec):
        super().__init__(replace(spec, workers=(*spec.workers, Host("worker3", "127.0.0.4"))))
        self.spec.settings.update(
            {
                "dfs.namenode.ec.system.default.policy": POLICY,
                "dfs.blockreport.incremental.intervalMsec": str(REPORT_SECONDS * 1000),
                "net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.TableMapping",
                "net.topology.table.file.name": str(spec.root / "racks"),
            }
        )

    def start_coordinator(self):
        """It is the first daemon, so the table is there before any other reads it."""
        lines = [f"{address} {rack}\n" for address, rack in RACKS.items()]
        (self.spec.root / "racks").write_text("".join(lines))
        super().start_coordinator()

    def await_data_nodes(self):
        super().await_data_nodes()
        client = Client(self)
        client.request("PUT", "SETECPOLICY", "/", ecpolicy=POLICY)
        client.request("PUT", "MODIFYACLENTRIES", "/", aclspec=ACL)
