"""The model test. `SEED=n` gives it other operations."""

import os

import pytest

from model import Model
from support import need_root

SOAK = [pytest.mark.soak, pytest.mark.timeout(3600)]


@pytest.mark.parametrize(
    ("kind", "count", "upset_every"),
    [
        ("directory", 10_000, 1000),
        ("hdfs", 400, 150),
        pytest.param("directory", 1_000_000, 5000, marks=SOAK),
        pytest.param("hdfs", 5000, 300, marks=SOAK),
    ],
)
def test_two_mounts_agree_with_the_reference(request, mount_on, kind, count, upset_every):
    need_root()
    seed = os.environ.get("SEED", count)
    Model(request.getfixturevalue(kind), mount_on, int(seed), upset_every).run(count)
