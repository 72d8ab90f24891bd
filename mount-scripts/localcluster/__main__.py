"""`python -m localcluster up|down|fetch`: start the cluster, stop it, or only fetch Hadoop."""

import argparse
import sys

from . import cluster, jars
from .spec import Spec


def main() -> None:
    parser = argparse.ArgumentParser(prog="localcluster")
    parser.add_argument("action", choices=["up", "down", "fetch"])
    spec, action = Spec(), parser.parse_args().action
    if action == "down":
        cluster.stop(spec.root)
    elif action == "fetch":
        jars.install(spec.hadoop_version)
    else:
        print(f"Starting Hadoop {spec.hadoop_version}, with MemLoop on two workers.", flush=True)
        cluster.Cluster(spec).start()
        print(f"Hadoop {spec.hadoop_version} is up. To use it: source {spec.root / 'env'}")


sys.exit(cluster.exit_status_of("localcluster", main))
