"""Releases, whose interface and stored data today's code must go on serving.

`tests/released/COMMIT/` has what `freeze.py` recorded of one. The modules here describe any build,
so that the same code records a release and then examines today's.
"""

from dataclasses import dataclass
from pathlib import Path

from localcluster.spec import ADAPTER_JAR, MEMLOOP, REPO, TARGET

FROZEN = REPO / "tests" / "released"
RELEASES = sorted(path.name for path in FROZEN.glob("*") if path.is_dir())


@dataclass(frozen=True)
class Build:
    memloop: Path
    jar: Path


TODAY = Build(MEMLOOP, ADAPTER_JAR)


def build_of(release):
    """Where `build-release.sh` puts it."""
    directory = TARGET / "released" / release
    return Build(directory / "memloop", directory / "memloop-hadoop.jar")
