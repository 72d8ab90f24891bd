"""`memloop.reuse.paths` skips the maps of a program that declares nothing, and only when it may."""

import json
import time

import pytest

from localcluster.spec import ClusterError
from loops import jar_of
from support import eventually

SKIPPED = "Maps skipped"
COUNTS = {"ant": 3, "bee": 2, "cat": 1}


class Numbered:
    """Runs `NumberedJobs.java` on two files to reuse, and a smaller one that is not reused."""

    def __init__(self, client, home, local):
        self.client, self.home, self.jar = client, home, jar_of("NumberedJobs", local)
        self.store = f"{home}/store"
        client.put(f"{home}/in/a", b"ant\nbee\nant\n")
        client.put(f"{home}/in/b", b"bee\nant\n")
        client.put(f"{home}/other", b"cat\n")

    def run(self, first, last, *options, prefix=(), **how):
        flags = [f"memloop.reuse.paths={self.home}/in", f"memloop.reuse.dir={self.store}"]
        flags += ["mapreduce.job.reduces=2", *options]
        return self.client.run(
            *prefix,
            *("hadoop", "jar", self.jar, "io.memloop.examples.NumberedJobs"),
            *(f"-D{flag}" for flag in flags),
            *(f"{self.home}/in,{self.home}/other", f"{self.home}/out", first, last),
            **how,
        )

    def check(self, number, tag=""):
        expected = {f"{word}{tag}": str(count * number) for word, count in COUNTS.items()}
        assert self.client.table(f"{self.home}/out/{number}") == expected

    def stored(self):
        """The jobs whose partitions are there."""
        names, store = self.client.names, self.store
        caches = [f"{store}/{one}/{job}" for one in names(store) for job in names(f"{store}/{one}")]
        return [cache for cache in caches if {"part-0", "part-1"} & set(names(cache))]


@pytest.fixture
def numbered(client, home, local):
    return Numbered(client, home, local)


def skipped(run):
    return [job.get(SKIPPED, 0) for job in run.jobs]


def test_a_driver_that_numbers_its_jobs_gains_in_one_process_and_in_the_next(numbered, client):
    first, second = numbered.run(1, 2), numbered.run(3, 3)
    assert skipped(first) + skipped(second) == [0, 2, 2]
    for number, job in enumerate(first.jobs + second.jobs, 1):
        numbered.check(number)
        assert (job["lines"], job["Map input records"], job["Reduce input records"]) == (6, 6, 6)
    assert "skips 2 of its maps" in second.stderr
    assert "memloop-map" not in first.stderr
    status = json.loads(client.request("GET", "GETFILESTATUS", numbered.store))["FileStatus"]
    assert status["permission"] == "700"


@pytest.mark.soak
def test_input_that_may_no_longer_be_read_is_not_reused(numbered, client, home):
    client.put(f"{home}/in/c", b"dog\n")
    client.request("PUT", "SETPERMISSION", home, permission="1777")
    how = {"prefix": ("env", "HADOOP_USER_NAME=other"), "unpooled": True}
    staging = f"yarn.app.mapreduce.am.staging-dir={home}/staging"
    assert skipped(numbered.run(1, 2, staging, **how)) == [0, 3]
    client.request("PUT", "SETPERMISSION", f"{home}/in/c", permission="600")
    with pytest.raises(ClusterError, match="Failed map tasks"):
        numbered.run(3, 3, staging, **how)


@pytest.mark.soak
def test_it_works_without_the_pool_and_without_the_map_buffer(numbered):
    run = numbered.run(1, 2, "memloop.sort.enabled=false", unpooled=True)
    assert skipped(run) == [0, 2]
    numbered.check(2)


@pytest.mark.parametrize(
    ("tag", "setting"),
    [
        ("read", "iteration"),
        ("unset", "later"),
        pytest.param("expanded", "indirect, the setting iteration", marks=pytest.mark.soak),
        pytest.param("name", "mapreduce.job.name", marks=pytest.mark.soak),
        pytest.param("option", "mapreduce.map.java.opts", marks=pytest.mark.soak),
    ],
)
def test_a_setting_that_reaches_the_map_counts(numbered, tag, setting):
    run = numbered.run(1, 2, f"tag={tag}")
    numbered.check(2, tag=2)
    assert skipped(run) == [0, 0]
    assert f"because of a change in the setting {setting}\n" in run.stderr


@pytest.mark.soak
def test_a_setting_that_only_the_stored_merge_has_read_counts(numbered, client, home):
    client.put(f"{home}/in/a", b"ant\n")
    client.put(f"{home}/in/b", b"bee\n")
    order = "mapreduce.job.output.key.comparator.class=io.memloop.examples.NumberedJobs$Turning"
    numbered.run(1, 2, order, "mapreduce.job.reduces=1")
    assert client.output(f"{home}/out/2").split()[::2] == [b"cat", b"bee", b"ant"]


@pytest.mark.soak
def test_a_map_that_cannot_be_watched_may_have_read_the_jobs_name(numbered, client, home):
    client.request("PUT", "MKDIRS", "/user")
    links = dict.fromkeys([f"/{home.split('/')[1]}", "/tmp", "/user"])
    view = [f"fs.viewfs.mounttable.t.link.{path}={client.uri(path)}" for path in links]
    view.append("fs.defaultFS=viewfs://t/")
    run = numbered.run(
        1, 2, "tag=name", "memloop.reuse.ignore=iteration,indirect,later,seen.2", *view
    )
    numbered.check(2, tag=2)
    assert "the setting mapreduce.job.name" in run.stderr


@pytest.mark.soak
def test_a_map_that_reads_thousands_of_settings_has_read_them_all(numbered):
    assert "its maps can see every setting" in numbered.run(1, 2, "tag=many").stderr
    numbered.check(2)


@pytest.mark.soak
def test_nothing_is_stored_where_the_output_may_need_the_quota(numbered, client, home):
    client.put(f"{home}/in/a", b"ant\n" * 100_000)
    client.request("PUT", "SETQUOTA", home, storagespacequota=4 << 20)
    run = numbered.run(1, 1, "dfs.blocksize=1m")
    assert f"{home} leaves too little room" in run.stderr
    assert numbered.stored() == []


def test_storing_stops_after_two_misses_and_starts_again_when_a_job_repeats(numbered, client):
    run = numbered.run(1, 4, "tag=read")
    assert len(numbered.stored()) == 2
    assert run.stderr.count("it stores nothing") == 2
    for expected in ([0], [2]):
        client.request("DELETE", "DELETE", f"{numbered.home}/out/4", recursive="true")
        assert skipped(numbered.run(4, 4, "tag=read")) == expected
        numbered.check(4, tag=4)


def test_verify_passes_a_true_word(numbered):
    run = numbered.run(1, 4, "memloop.reuse.verify=2")
    assert skipped(run) == [0, 0, 2, 0]
    assert run.stderr.count("to verify the stored output") == 2
    numbered.check(4)


def test_verify_checks_output_that_was_stored_and_used_without_it(numbered):
    assert skipped(numbered.run(1, 2)) == [0, 2]
    assert skipped(numbered.run(3, 4, "memloop.reuse.verify=true")) == [0, 2]


@pytest.mark.parametrize("unpooled", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_verify_fails_the_job_if_the_word_was_wrong(numbered, client, unpooled):
    with pytest.raises(ClusterError, match="MemLoop fails this job, because its maps gave other"):
        numbered.run(1, 2, "tag=id", "memloop.reuse.verify=true", unpooled=unpooled)
    assert "_SUCCESS" not in client.names(f"{numbered.home}/out/2")
    later = numbered.run(3, 3, "tag=id", unpooled=unpooled)
    assert skipped(later) == [0]
    assert "runs without the reduce input cache: its maps gave other output" in later.stderr


def test_a_job_that_fails_leaves_no_partition(numbered):
    with pytest.raises(ClusterError, match="the reducer fails as it was told to"):
        numbered.run(1, 1, "fail=true", "mapreduce.job.reduces=1", "mapreduce.reduce.maxattempts=2")
    eventually(lambda: numbered.stored() == [])
    later = numbered.run(2, 3, "mapreduce.job.reduces=1")
    assert skipped(later) == [0, 2]
    numbered.check(3)


def test_output_above_the_limit_is_not_kept(numbered):
    run = numbered.run(1, 2, "memloop.reuse.limit=30")
    assert (skipped(run), numbered.stored()) == ([0, 0], [])
    assert "its maps' output is larger than memloop.reuse.limit" in run.stderr
    numbered.check(1)


@pytest.mark.soak
def test_the_least_recently_used_output_makes_room(numbered):
    """Each takes 116 bytes."""
    numbered.run(1, 1, "memloop.reuse.limit=200", "tag=one")
    [old] = numbered.stored()
    assert skipped(numbered.run(2, 3, "memloop.reuse.limit=200", "tag=another")) == [0, 2]
    [new] = numbered.stored()
    assert new != old


@pytest.mark.soak
def test_expired_output_goes_with_the_users_next_job_of_any_kind(numbered, client):
    numbered.run(1, 1, "memloop.reuse.expiry=1s")
    assert len(numbered.stored()) == 1
    time.sleep(2)
    numbered.run(2, 2, "memloop.reuse.paths=")
    assert client.names(numbered.store) == []


@pytest.mark.soak
@pytest.mark.parametrize("names", [5, 6, 7])
def test_a_full_quota_costs_only_the_gain(numbered, client, names):
    client.request("PUT", "MKDIRS", numbered.store, permission="700")
    # The request takes five names. Each partition takes one more, and so does the manifest.
    client.request("PUT", "SETQUOTA", numbered.store, namespacequota=names)
    assert (skipped(numbered.run(1, 2)), numbered.stored()) == ([0, 0], [])
    numbered.check(1)
    numbered.check(2)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"op": "SETOWNER", "owner": "another"}, "belongs to another"),
        ({"op": "SETPERMISSION", "permission": "770"}, "is open to other users"),
    ],
)
def test_a_store_that_others_could_write_is_not_used(numbered, client, change, why):
    client.request("PUT", "MKDIRS", numbered.store, permission="700")
    client.request("PUT", path=numbered.store, **change)
    assert why in numbered.run(1, 1).stderr
    assert client.names(numbered.store) == []


@pytest.mark.soak
@pytest.mark.parametrize("key", ["verify", "limit", "expiry"])
def test_a_bad_value_is_refused_by_name(numbered, key):
    with pytest.raises(ClusterError, match=f"memloop.reuse.{key} is 'often'; write"):
        numbered.run(1, 1, f"memloop.reuse.{key}=often")


@pytest.mark.soak
def test_a_mistyped_path_is_named(numbered):
    run = numbered.run(1, 1, f"memloop.reuse.paths={numbered.home}/inn")
    assert f"no file is in {numbered.home}/inn" in run.stderr


def streaming(client, home, number, mapper, *options, **how):
    """A join of a fixed input with one that grows, and whose size Hadoop's splits follow."""
    client.put(f"{home}/grows", b"".join(b"%d\tnew\n" % key for key in range(40 * 3**number)))
    return client.run(
        *("mapred", "streaming", *options, f"-Dmemloop.reuse.dir={home}/store"),
        *(f"-Dmemloop.reuse.paths={home}/fixed", "-Dmapreduce.job.maps=3"),
        *("-input", f"{home}/fixed", "-input", f"{home}/grows", "-output", f"{home}/out{number}"),
        *("-mapper", mapper, "-reducer", "sort"),
        **how,
    )


def test_a_growing_second_input_does_not_cost_streaming_its_reuse(client, home):
    client.put(f"{home}/fixed", b"".join(b"%d\told\n" % key for key in range(300)))
    jobs = [streaming(client, home, number, "cat").jobs[0] for number in range(3)]
    assert [job.get(SKIPPED, 0) > 0 for job in jobs] == [False, True, True]
    assert jobs[2][SKIPPED] < 3
    assert [job["Map input records"] for job in jobs] == [340, 420, 660]
    lines = (client.get(f"{home}/fixed") + client.get(f"{home}/grows")).splitlines()
    assert sorted(client.output(f"{home}/out2").splitlines()) == sorted(lines)


@pytest.mark.soak
def test_a_script_that_uses_its_number_gets_stocks(client, home, local):
    client.put(f"{home}/fixed", b"".join(b"%d\told\n" % key for key in range(300)))
    (local / "map.sh").write_text('sed "s/$/ $mapreduce_task_partition/"\n')
    words = ("sh map.sh", "-files", local / "map.sh")
    streaming(client, home, 0, *words)
    assert "the task numbers of its maps" in streaming(client, home, 2, *words).stderr
    ours = client.output(f"{home}/out2")
    client.request("DELETE", "DELETE", f"{home}/out2", recursive="true")
    streaming(client, home, 2, *words, stock=True)
    assert ours == client.output(f"{home}/out2")
