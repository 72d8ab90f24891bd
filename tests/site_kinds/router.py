"""Two namespaces behind an HDFS Router."""

import subprocess
from pathlib import PurePosixPath

from localcluster.client import Client
from localcluster.cluster import Cluster
from localcluster.spec import ClusterError

NAMESPACES = ("ns0", "ns1")
# The path that clients use: the namespace, and the path there.
MOUNT_TABLE = {
    "/": ("ns0", "/"),
    "/sales": ("ns1", "/sales"),
    "/archive": ("ns1", "/vault/old"),
}
_ROUTER = "dfs.federation.router"
_FILE_STORE = "org.apache.hadoop.hdfs.server.federation.store.driver.impl.StateStoreFileImpl"


class RouterCluster(Cluster):
    """`store` is the Router. `Client(cluster.through("ns1"))` goes past it to one NameNode."""

    more_services = ("router-admin", *NAMESPACES, *(f"{name}-web" for name in NAMESPACES))

    def __init__(self, spec):
        super().__init__(spec)
        for name in NAMESPACES:
            spec.settings[f"dfs.namenode.rpc-address.{name}"] = self.addresses[name]
            spec.settings[f"dfs.namenode.http-address.{name}"] = self.addresses[f"{name}-web"]
        for kind, service in (("rpc", "namenode"), ("http", "webhdfs"), ("admin", "router-admin")):
            spec.settings[f"{_ROUTER}.{kind}-address"] = self.addresses[service]
            spec.settings[f"{_ROUTER}.{kind}-bind-host"] = spec.master.address
        spec.settings.update(
            {
                "dfs.nameservices": ",".join(NAMESPACES),
                f"{_ROUTER}.store.driver.class": _FILE_STORE,
                f"{_ROUTER}.store.driver.file.directory": str(spec.root / "router"),
                f"{_ROUTER}.monitor.namenode": ",".join(NAMESPACES),
                f"{_ROUTER}.monitor.localnamenode.enable": "false",
                f"{_ROUTER}.default.nameserviceId": NAMESPACES[0],
                f"{_ROUTER}.safemode.enable": "false",
                f"{_ROUTER}.heartbeat.interval": "2000",
                f"{_ROUTER}.cache.ttl": "2s",
            }
        )

    def locate(self, path):
        """A Router's own redirects assume that each DataNode serves one namespace."""
        file = PurePosixPath(path)
        source = max((one for one in MOUNT_TABLE if file.is_relative_to(one)), key=len)
        namespace, target = MOUNT_TABLE[source]
        return self.addresses[f"{namespace}-web"], str(target / file.relative_to(source))

    def start_name_node(self):
        master = self.spec.master
        for name in NAMESPACES:
            directory = f"file://{self.spec.root}/name-{name}"
            options = [f"-Ddfs.nameservice.id={name}", f"-Ddfs.namenode.name.dir={directory}"]
            self.format_hdfs(*options)
            self.spawn(name, master, [*self.java(master, "namenode"), *options])
        self.spawn("router", master, self.java(master, "router", self.router_jars()))

    def router_jars(self):
        artifacts = ["hadoop-hdfs-rbf"]
        if not self.spec.hadoop_version.startswith("3.3."):
            artifacts += ["hadoop-federation-balance", "hadoop-distcp"]
        return [self.jars.extra(artifact) for artifact in artifacts]

    def await_data_nodes(self):
        for name in NAMESPACES:
            self.await_data_nodes_at(f"{name}-web")
        self.await_that("the Router", lambda: bool(self.get("webhdfs", "/jmx?qry=Hadoop:*")))
        for source, (namespace, target) in MOUNT_TABLE.items():
            Client(self.through(namespace)).request("PUT", "MKDIRS", target)
            self.router_admin("-add", source, namespace, target)
        self.await_that("the Router's mount table", self.has_mount_table)

    def router_admin(self, *arguments):
        env = self.env | {
            "HADOOP_CONF_DIR": self.exports["HADOOP_STOCK_CONF_DIR"],
            "HADOOP_CLASSPATH": ":".join(map(str, self.router_jars())),
        }
        command = ["hdfs", "org.apache.hadoop.hdfs.tools.federation.RouterAdmin", *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        if done.returncode != 0:
            raise ClusterError(f"{command} failed:\n{done.stdout}{done.stderr}")

    def has_mount_table(self):
        try:
            names = Client(self).names("/")
            return all(source[1:] in names for source in MOUNT_TABLE if source != "/")
        except ClusterError:
            return False
