"""Submits Apache Spark's programs to the local cluster's YARN."""

from collections.abc import Mapping

from .cluster import Cluster
from .spec import TARGET, ClusterError

HOME = TARGET / "tools" / "spark" / "pyspark"
JVMS = ("driver", "executor", "yarn.am")


def class_path() -> str:
    if not HOME.exists():
        raise ClusterError("Spark is not fetched; run `mount-scripts/setup.sh bench-programs`")
    return f"{HOME}/jars/*"


def submit(
    cluster: Cluster, settings: Mapping[str, object], java_options: Mapping[str, str]
) -> list[str]:
    """The command, up to the program. `java_options` has an entry for each of `JVMS`.

    The driver runs on the master. The workers read Spark's jars where they are, without an upload.
    """
    spec = cluster.spec
    # A NodeManager expands the variable, so each container uses its own node's hosts file.
    hosts = dict.fromkeys(JVMS, "{{HADOOP_CONF_DIR}}/hosts")
    hosts["driver"] = str(spec.hosts_file(spec.master.name))
    whole = {
        "yarn.jars": f"local:{class_path()}",
        "ui.enabled": "false",
        "driver.host": spec.master.address,
        **{
            f"{jvm}.extraJavaOptions": f"-Djdk.net.hosts.file={hosts[jvm]} {java_options[jvm]}"
            for jvm in JVMS
        },
        **settings,
    }
    return [
        *("env", f"SPARK_HOME={HOME}", f"SPARK_LOCAL_IP={spec.master.address}"),
        *("bash", f"{HOME}/bin/spark-submit", "--master", "yarn"),
        *(word for key, value in whole.items() for word in ("--conf", f"spark.{key}={value}")),
    ]
