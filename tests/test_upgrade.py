"""A rolling upgrade: a release's own command and jar beside today's, on one running cluster."""

import json

import pytest

from localcluster.spec import TARGET
from loops import counter
from releases import FROZEN, RELEASES, TODAY, build_of, mixed
from releases.facts import broken
from support import MIB, Mount, cannot_run, eventually, kill, need_root, noise

pytestmark = [
    pytest.mark.soak,
    pytest.mark.timeout(1800),
    pytest.mark.parametrize("release", RELEASES),
]


@pytest.fixture(scope="module")
def site(fuse):
    need_root()
    with mixed.running(TARGET / "upgrade-cluster") as running:
        yield running


@pytest.fixture
def old(release):
    if not build_of(release).memloop.exists():
        cannot_run(f"{release} is not built; run `mount-scripts/build-release.sh {release}`")
    return build_of(release)


def test_a_loop_goes_on_through_every_stage(site, old, home, local):
    # As the larger split, the facts keep the task number that the first release stored them under.
    new, loop = TODAY, mixed.Sums(site, home, local, copies=10)
    # The coordinator; the mounts; the client; the workers' jars; whether maps must be skipped.
    stages = [
        (old, [old, old], old, [old, old], False),
        (new, [new, old], old, [old, old], True),
        (new, [new, new], old, [new, new], True),
        (new, [new, new], new, [new, new], True),
        (new, [old, old], new, [new, new], True),
        (new, [old, old], new, [old, old], False),
        (old, [new, old], old, [new, old], False),
        (new, [new, new], new, [new, old], False),
    ]
    for number, (coordinator, mounts, client, workers, must_skip) in enumerate(stages, 1):
        site.run_coordinator(coordinator)
        site.run_mounts(mounts)
        site.install(client, workers)
        with loop.failing_in(number + 1):
            run = loop.start(f"--set=last={len(stages) + 1}", *["--resume"] * (number > 1))
            output, log = run.communicate()
        assert output, log
        done = json.loads(output)
        sums = {"ant": str(3010 * number), "bee": str(200 * number), "cat": "4000"}
        assert (done["iteration"], site.client.table(f"{home}/{number}")) == (number, sums)
        assert counter(done, "maps", 1) == 2, number
        assert counter(done, "MAP_INPUT_RECORDS", 1) == 30 + (1 if number == 1 else 3), number
        assert counter(done, "FALLBACKS", 1) == 0, number
        assert not must_skip or counter(done, "MAPS_SKIPPED", 1) == 1, (number, done["notes"])
        # Each stage has new mounts, so nothing need hit; but each pairing must use the cache.
        assert counter(done, "BYTES_CACHED_ON_WRITE", 1) > 0, number
        assert 0 <= done["hit_share"] <= 1, number


# The container's shell runs it, and the last class path among a JVM's options counts.
CHOOSE_JAR = 'case $1 in *_r_000001_*) test -e {jar} && echo -cp {hadoop}:{jar}:"$CLASSPATH";; esac'


@pytest.mark.parametrize("old_in", [1, 2], ids=["storing", "skipping"])
def test_a_new_master_serves_an_old_reducer_beside_a_new_one(site, old, home, local, old_in):
    site.run_coordinator(TODAY)
    site.run_mounts([TODAY, TODAY])
    site.install(TODAY, [TODAY, TODAY])
    jar, choose = local / "old.jar", local / "choose.sh"
    choose.write_text(CHOOSE_JAR.format(jar=jar, hadoop=site.cluster.jars.all))
    options = f"-Dmapreduce.job.reduces=2 '-Dmapreduce.reduce.java.opts=$(sh {choose} @taskid@)'"
    loop = mixed.Sums(site, home, local, copies=10, options=options)
    # Every iteration then has as many maps.
    site.client.put(f"{home}/0/empty", b"")
    for number in (1, 2, 3):
        jar.symlink_to(old.jar) if number == old_in else jar.unlink(missing_ok=True)
        with loop.failing_in(number + 1):
            output, log = loop.start("--set=last=4", *["--resume"] * (number > 1)).communicate()
        assert output, log
        done = json.loads(output)
        sums = {"ant": str(3010 * number), "bee": str(200 * number), "cat": "4000"}
        assert (done["iteration"], site.client.table(f"{home}/{number}")) == (number, sums)
        assert counter(done, "MAP_INPUT_RECORDS", 1) == 30 + (1 if number == 1 else 3), number
        maps = [counter(done, name, 1) for name in ("MAPS_SKIPPED", "NUM_KILLED_MAPS")]
        assert maps == [number == 3, number == old_in == 2], number
        notes = ["has not stored its map output" in note for note in done["notes"]]
        assert notes == [True] * (number == 2 and old_in == 1), done["notes"]


def test_a_new_mount_takes_over_from_an_old_one_that_has_crashed(site, old, home):
    client, worker, data = site.client, site.workers[0], noise(3 * MIB)
    spec = site.cluster.spec
    mount = Mount(spec.mountpoint(worker.name), spec.root / worker.name / "cache", None)
    directory = mount.data / home[1:]
    client.put(f"{home}/kept", data, blocksize=MIB)
    site.run_coordinator(TODAY)
    site.run_mounts([old, old], memory="0")
    assert (directory / "kept").read_bytes() == data
    with mount.control() as call:
        key = bytes.fromhex(call(describe={"path": f"{home[1:]}/kept"})["file"]["file"]["key"])
    roll = mount.cache_dir / "splits/roll"
    eventually(lambda: roll.exists() and roll.read_bytes().count(key) == 3)
    with mixed.unfinished(directory / "unfinished", uid=0):
        kill(site.cluster.daemons[f"{worker.name}-mount"].pid)
    # Before anything can fail, since the other tests need this mount too.
    site.run_mounts([TODAY, old])

    def is_closed():
        blocks = json.loads(client.request("GET", "GET_BLOCK_LOCATIONS", f"{home}/unfinished"))
        return not blocks["LocatedBlocks"]["isUnderConstruction"]

    assert not is_closed()
    assert (directory / "kept").read_bytes() == data
    assert mount.fetched() == 0
    eventually(is_closed, 180)
    assert (directory / "unfinished").read_bytes() in (b"x", b"xy")


def test_what_jobs_and_loops_print_is_kept(site, release, local, home):
    site.run_coordinator(TODAY)
    site.run_mounts([TODAY, TODAY])
    site.install(TODAY, [TODAY, TODAY])
    released = json.loads((FROZEN / release / "jobs.json").read_text())
    assert broken(released, mixed.describe_jobs(site, home, local)) == []
