"""The cgroup tests on a real kernel in a virtual machine: cgroup v2, and disks with weights."""

import re
import sys

import pytest

import vm

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1200)]


@pytest.mark.parametrize(("cgroup_version", "marks"), [(2, "not soak"), (1, "vm")])
def test_in_a_virtual_machine(cgroup_version, marks):
    tests = ["tests/test_level_cgroups.py", "-m", marks, "-p", "no:cacheprovider", "--tb=short"]
    said = vm.run([sys.executable, "-m", "pytest", "--color=no", *tests], cgroup_version)
    assert "exit status 0" in said and re.search(r"\d+ passed", said), said
