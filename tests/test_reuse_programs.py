"""Pig and Hive cannot reuse map output. They hear why, soon stop paying for it, and are placed."""

import pytest

from localcluster.programs import yarn
from localcluster.programs.design import Design, Engine
from localcluster.programs.hive import HiveJoins
from localcluster.programs.pig import PigJoins
from support import eventually

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1200)]


@pytest.mark.parametrize(
    ("kind", "options"), [(PigJoins, {}), (HiveJoins, {"map_joins": False})], ids=["pig", "hive"]
)
def test_a_new_plan_in_each_job(client, home, kind, options):
    class WithTheFlag(kind):
        def settings(self, site):
            # Pig first copies a table that it joins several times, and then reads only the copy.
            return super().settings(site) | {
                "memloop.reuse.paths": f"{home}/links,/tmp/temp*",
                "memloop.reuse.dir": f"{home}/store",
            }

    program = WithTheFlag(client, home, 500, **options)
    program.prepare()
    earlier = yarn.finished_jobs(client.cluster)
    try:
        [run] = program.run(Design(Engine.POOL), 4).printed
        eventually(lambda: len(yarn.finished_jobs(client.cluster) - earlier) >= 4, seconds=60)
    finally:
        yarn.stop_pools(client)
    assert run.stderr.count("stores the output of") <= 2
    assert "Pig and Hive make a new plan for each job" in run.stderr
    assert "it stores nothing until one repeats" in run.stderr
    last = yarn.counters(client.cluster, max(yarn.finished_jobs(client.cluster) - earlier))
    assert last["io.memloop.hadoop.MemLoopCounter", "MAPS_WITH_CACHED_INPUT"] > 0
