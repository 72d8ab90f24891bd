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
        started = cluster.Cluster(spec)
        started.start()
        print(f"It is up. To use it: source {spec.root / 'env'}")
        print(f"MemLoop's page is at http://{started.addresses['coordinator']}/")


sys.exit(cluster.exit_status_of("localcluster", main))
