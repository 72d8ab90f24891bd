"""`python -m localcluster up|down`, which `make cluster-up` and `make cluster-down` run."""

import argparse
import sys

from . import cluster
from .spec import ClusterError, Spec


def main() -> int:
    parser = argparse.ArgumentParser(prog="localcluster")
    parser.add_argument("action", choices=["up", "down"])
    action = parser.parse_args().action
    spec = Spec()
    cluster.raise_on_termination()
    try:
        if action == "down":
            cluster.stop(spec.root)
        else:
            cluster.Cluster(spec).start()
            print(f"Hadoop {spec.hadoop_version} is up. To use it: source {spec.root / 'env'}")
    except ClusterError as error:
        print(f"localcluster: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("localcluster: interrupted; nothing is left running", file=sys.stderr)
        return 130
    return 0


sys.exit(main())
