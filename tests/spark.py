"""Runs Apache Spark's own examples on the local cluster's YARN."""

import sys

from localcluster.spec import TARGET

HOME = TARGET / "tools/spark/pyspark"


def example(cluster, name, *arguments, executors=2, more=None):
    """The command. All of a job's JVMs resolve host names as the cluster's do."""
    java = f"-Djdk.net.hosts.file={cluster.spec.hosts_file('master')} -XX:TieredStopAtLevel=1"
    settings = {
        "yarn.jars": f"local:{HOME}/jars/*",
        "ui.enabled": "false",
        "pyspark.python": sys.executable,
        "driver.host": "127.0.0.1",
        "executor.instances": executors,
        "executor.memory": "512m",
        **{f"{jvm}.extraJavaOptions": java for jvm in ("driver", "executor", "yarn.am")},
        **(more or {}),
    }
    return [
        *(
            "env",
            f"SPARK_HOME={HOME}",
            "SPARK_LOCAL_IP=127.0.0.1",
            "bash",
            HOME / "bin/spark-submit",
        ),
        *(
            "--master",
            "yarn",
        ),
        *(word for key, value in settings.items() for word in ("--conf", f"spark.{key}={value}")),
        HOME / f"examples/src/main/python/{name}.py",
        *arguments,
    ]
