"""`python -m bench SUITE`, which `make bench SUITE=NAME` runs."""

import argparse
import os
import sys

from localcluster import cluster
from localcluster.spec import ClusterError

from . import loop, mount
from .report import Report

SUITES = {"mount": mount.run, "loop": loop.run}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("suite", choices=SUITES)
    suite = parser.parse_args().suite
    cluster.raise_on_termination()
    report = Report(suite)
    try:
        if os.geteuid() != 0:
            raise ClusterError("run as root: passthrough, tmpfs and network namespaces need it")
        SUITES[suite](report)
    except ClusterError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bench: interrupted; nothing is left running", file=sys.stderr)
        return 130
    report.print()
    return 0


sys.exit(main())
