"""The mount's own tests on Linux 5.10, in a virtual machine: no passthrough, and an older FUSE.

The store is a directory, since Hadoop under emulation would take hours.
"""

import re
import sys

import pytest

import vm

pytestmark = [pytest.mark.soak, pytest.mark.timeout(3600)]

# Debian 11.
RELEASE = "bullseye"


@pytest.mark.parametrize(
    "names",
    ["no_passthrough cache tiers users", "posix scratch", "open_files", "model crashes scans"],
)
def test_on_linux_5_10(names):
    files = [f"tests/test_{name}.py" for name in names.split()]
    options = ["-p", "no:cacheprovider", "--tb=short", "--color=no", "--without-hadoop"]
    tests = [sys.executable, "-m", "pytest", *files, "-m", "not soak and not passthrough", *options]
    said = vm.run(["sh", "-c", 'echo "Linux $(uname -r)" && exec "$@"', "sh", *tests], 1, RELEASE)
    assert "Linux 5.10." in said, said
    assert "exit status 0" in said and re.search(r"\d+ passed", said), said
