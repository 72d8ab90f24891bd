"""`python -m localcluster up|down`, which `make cluster-up` and `make cluster-down` run."""

import argparse
import sys

from . import cluster
from .spec import Spec


def main() -> None:
    parser = argparse.ArgumentParser(prog="localcluster")
    parser.add_argument("action", choices=["up", "down"])
    spec = Spec()
    if parser.parse_args().action == "down":
        cluster.stop(spec.root)
    else:
        cluster.Cluster(spec).start()
        print(f"Hadoop {spec.hadoop_version} is up. To use it: source {spec.root / 'env'}")


sys.exit(cluster.exit_status_of("localcluster", main))
