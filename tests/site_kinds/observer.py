"""An HA nameservice whose Observer NameNode is listed first, and lags."""

import json
import shutil

from localcluster.client import Client
from localcluster.cluster import Cluster

NAMESERVICE = "observed"
MEMBERS = ("observer", "active")
_PROVIDER_KEY = f"dfs.client.failover.proxy.provider.{NAMESERVICE}"
_PROVIDERS = "org.apache.hadoop.hdfs.server.namenode.ha"


class ObserverCluster(Cluster):
    """`Client(cluster)` talks to the active NameNode, so it is never behind."""

    more_services = tuple(f"{name}{web}" for name in (*MEMBERS, "journal") for web in ("", "-web"))
    # The Observer reads the journal this often. `dfs.ha.tail-edits.period` in the spec changes it.
    LAG = "5s"

    def __init__(self, spec):
        super().__init__(spec)
        self.store = f"hdfs://{NAMESERVICE}"
        addresses = self.addresses
        addresses["namenode"], addresses["webhdfs"] = addresses["active"], addresses["active-web"]
        for name in MEMBERS:
            for kind, service in (("rpc", name), ("http", f"{name}-web")):
                key = f"dfs.namenode.{kind}-address.{NAMESERVICE}.{name}"
                spec.settings[key] = addresses[service]
        spec.settings.setdefault("dfs.ha.tail-edits.period", self.LAG)
        spec.settings.update(
            {
                "fs.defaultFS": self.store,
                "dfs.nameservices": NAMESERVICE,
                f"dfs.ha.namenodes.{NAMESERVICE}": ",".join(MEMBERS),
                _PROVIDER_KEY: f"{_PROVIDERS}.ObserverReadProxyProvider",
                "dfs.namenode.shared.edits.dir": f"qjournal://{addresses['journal']}/{NAMESERVICE}",
                "dfs.journalnode.rpc-address": addresses["journal"],
                "dfs.journalnode.http-address": addresses["journal-web"],
                "dfs.journalnode.edits.dir": str(spec.root / "journal"),
                "dfs.namenode.state.context.enabled": "true",
                "dfs.ha.tail-edits.in-progress": "true",
            }
        )

    def java(self, host, daemon, more_jars=()):
        """Long-lived daemons never call msync, so they read from the active NameNode."""
        command = super().java(host, daemon, more_jars)
        if daemon in ("datanode", "resourcemanager", "nodemanager", "historyserver"):
            command.append(f"-D{_PROVIDER_KEY}={_PROVIDERS}.ConfiguredFailoverProxyProvider")
        return command

    def options(self, member):
        directory = f"file://{self.spec.root}/name-{member}"
        return [f"-Ddfs.ha.namenode.id={member}", f"-Ddfs.namenode.name.dir={directory}"]

    def start_name_node(self):
        master = self.spec.master
        self.start_hadoop(master, "journalnode")
        self.await_that(
            "the JournalNode", lambda: bool(self.bean("journal", "java.lang:type=Runtime"))
        )
        self.format_hdfs(*self.options("active"))
        shutil.copytree(self.spec.root / "name-active", self.spec.root / "name-observer")
        for member, role in (("active", []), ("observer", ["-observer"])):
            self.spawn(
                member, master, [*self.java(master, "namenode"), *self.options(member), *role]
            )
        self.await_that(
            "the NameNodes", lambda: list(map(self.state, MEMBERS)) == ["observer", "standby"]
        )
        Client(self).run("hdfs", "haadmin", "-transitionToActive", "active", stock=True)

    def await_data_nodes(self):
        for member in MEMBERS:
            self.await_data_nodes_at(f"{member}-web")

    def bean(self, daemon, name):
        return self.get(f"{daemon}-web", f"/jmx?qry={name}")["beans"][0]

    def state(self, member):
        return self.bean(member, "Hadoop:service=NameNode,name=NameNodeStatus")["State"]

    def last_transaction(self, member):
        info = self.bean(member, "Hadoop:service=NameNode,name=NameNodeInfo")
        return int(json.loads(info["JournalTransactionInfo"])["LastAppliedOrWrittenTxId"])

    def is_behind(self):
        return self.last_transaction("observer") < self.last_transaction("active")

    def await_observer(self):
        """Returns as it catches up with a change, so the next change is hidden for a whole lag."""
        self.await_that("the Observer's replay", lambda: not self.is_behind())
