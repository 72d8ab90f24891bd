"""The model test. `SEED=n` gives it other operations."""

import multiprocessing
import os

import pytest

from model import Model
from stores import DirectoryStore, HdfsStore
from support import need_root

SOAK = [pytest.mark.soak, pytest.mark.timeout(3600)]
# Each has a store and mounts of its own. They run side by side, since much of a run is waiting.
VARIANTS = [{}, {}, {"passthrough": False}, {"trusting": True}]


@pytest.mark.parametrize(
    ("kind", "count", "upset_every"),
    [
        ("directory", 12_000, 1000),
        ("hdfs", 400, 100),
        pytest.param("directory", 1_000_000, 5000, marks=SOAK),
        pytest.param("hdfs", 5000, 300, marks=SOAK),
    ],
)
def test_two_mounts_agree_with_the_reference(request, mount_on, local, kind, count, upset_every):
    need_root()

    def store(name):
        if kind == "directory":
            return DirectoryStore(local / name)
        return HdfsStore(request.getfixturevalue("client"), f"/tests/{local.name}/{name}")

    first = int(os.environ.get("SEED", count))
    models = [
        Model(store(str(seed)), mount_on, seed, upset_every, **variant)
        for seed, variant in enumerate(VARIANTS, first)
    ]
    process = multiprocessing.get_context("fork").Process
    runs = [
        process(target=model.run, args=[count // len(VARIANTS)], daemon=True) for model in models
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0] * len(VARIANTS)
