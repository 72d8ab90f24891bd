"""YARN on the Kerberised HDFS. Without Hadoop's native library it cannot shuffle."""

import subprocess

from kerberos import REALM, SecureCluster

DAEMONS = "hdfs/localhost"


class SecureYarnCluster(SecureCluster):
    # A JVM that starts beside others can take seconds between a ticket and its use.
    CLOCK_SKEW_SECONDS = 60

    def __init__(self, spec):
        super().__init__(spec)
        for daemon in ("yarn.resourcemanager", "yarn.nodemanager", "mapreduce.jobhistory"):
            spec.settings[f"{daemon}.principal"] = f"{DAEMONS}@{REALM}"
            spec.settings[f"{daemon}.keytab"] = str(self.home / "hdfs.keytab")
        options = self.env["JAVA_TOOL_OPTIONS"]
        spec.settings["yarn.nodemanager.admin-env"] = f"JAVA_TOOL_OPTIONS={options}"

    def await_data_nodes(self):
        super().await_data_nodes()
        env = self.env | self.kinit(DAEMONS)
        shell = ["hadoop", "--config", env["HADOOP_STOCK_CONF_DIR"], "fs"]
        for words in (
            ["-mkdir", "-p", "/tmp/hadoop-yarn/staging/history"],
            ["-chmod", "-R", "1777", "/"],
        ):
            subprocess.run([*shell, *words], env=env, check=True, capture_output=True)

    def await_log(self, daemon, text, times=1):
        """The daemons' web services would want a ticket."""
        log = self.spec.log(f"master-{daemon}")
        self.await_that(f"the {daemon}", lambda: log.read_text().count(text) >= times)

    def await_node_managers(self):
        self.await_log("resourcemanager", "from NEW to RUNNING", len(self.spec.workers))

    def await_history_server(self):
        self.await_log("historyserver", "Instantiated HistoryClientService")
