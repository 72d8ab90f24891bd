"""Runs Apache Spark's own examples on the local cluster's YARN."""

import sys

from localcluster.spark import HOME, JVMS, submit


def example(cluster, name, *arguments, executors=2, more=None):
    """The command."""
    settings = {
        "pyspark.python": sys.executable,
        "executor.instances": executors,
        "executor.memory": "512m",
        **(more or {}),
    }
    command = submit(cluster, settings, dict.fromkeys(JVMS, "-XX:TieredStopAtLevel=1"))
    return [*command, HOME / f"examples/src/main/python/{name}.py", *arguments]
