"""A loop's jobs compute and count what they do on stock Hadoop, whatever their tasks look at."""

import re

import pytest

from loops import counter, iterations, jar_of

pytestmark = pytest.mark.soak

ALIKE = re.compile(r"lines|replaced|(MAP|REDUCE)_(INPUT|OUTPUT)_(RECORDS|GROUPS|BYTES)|SPLIT_RAW.*")


def alike(iteration):
    counters = iteration["steps"][0]["counters"]
    return {count["name"]: count["value"] for count in counters if ALIKE.fullmatch(count["name"])}


@pytest.fixture
def curious(client, home, local):
    """Runs `CuriousLoop.java` on stock and on MemLoop, compares, and returns MemLoop's lines."""
    jar = jar_of("CuriousLoop", local)

    def run(count, *options, seen_as=home):
        def on(side):
            words = [
                "io.memloop.examples.CuriousLoop",
                *options,
                seen_as,
                f"{seen_as}/{side}",
                count,
            ]
            done = iterations(client.run("hadoop", "jar", jar, *words, stock=side == "stock"))
            outputs = [client.table(f"{home}/{side}/{one['iteration']}") for one in done]
            return done, (outputs, [alike(one) for one in done])

        (done, found), (_, expected) = on("loops"), on("stock")
        assert found == expected
        return done

    return run


def skipped(done):
    return [counter(one, "MAPS_SKIPPED") for one in done]


def test_skipped_maps_keep_their_numbers_and_counters(client, home, curious):
    # Hadoop numbers maps by size, so the one that runs again is number 1.
    for name, lines in (("facts/a", 4), ("other/1", 3), ("other/2", 3), ("facts/b", 2)):
        client.put(f"{home}/{name}", b"line\n" * lines)
    assert skipped(curious(2, "-Dcurious.ask=true")) == [0, 2]
    last = client.table(f"{home}/loops/2")
    assert (last["maps"], last["counted"], last["map 2"]) == ("3", "9 9", "2 2")


def test_maps_run_again_when_their_numbers_change(client, home, curious):
    for name, lines in (("facts", 2), ("other/1", 1), ("other/2", 3)):
        client.put(f"{home}/{name}", b"line\n" * lines)
    done = curious(2)
    assert skipped(done) == [0, 0]
    assert "a change in the task numbers of its maps; if the mapper" in done[1]["notes"][0]


@pytest.mark.parametrize(
    ("side", "why"),
    [
        ("context-read", "use FileContext"),
        ("own-client", "a file system other than MemLoop's"),
        ("context-write", "write side outputs"),
        ("touch", "write side outputs"),
        ("cache-file", "a change in the shipped file side"),
    ],
)
def test_a_side_file_is_noticed(client, home, curious, side, why):
    client.put(f"{home}/facts", b"line\n")
    done = curious(2, f"-Dcurious.side={side}")
    assert skipped(done) == [0, 0]
    assert why in done[1]["notes"][0]


def test_data_beside_the_staging_folders_is_cached_and_guarded(client, home, curious):
    client.put(f"{home}/facts", b"line\n")
    history = "/tmp/hadoop-yarn/staging/history/done_intermediate"
    done = curious(
        2,
        "-Dcurious.side=read",
        f"-Dyarn.app.mapreduce.am.staging-dir={home}",
        f"-Dmapreduce.jobhistory.intermediate-done-dir={history}",
    )
    assert "read HDFS files besides" in done[1]["notes"][0]
    assert counter(done[1], "BYTES_CACHED_ON_WRITE") > 0


def test_maps_are_skipped_behind_a_mount_table(client, home, curious):
    client.put(f"{home}/facts", b"line\n")
    links = {"/data": home, "/tmp": "/tmp", "/user": "/user"}
    table = [f"-Dfs.viewfs.mounttable.t.link.{at}={client.uri(to)}" for at, to in links.items()]
    # Stock Hadoop opens a link only when it is used.
    table.append("-Dfs.viewfs.mounttable.t.link./cloud=absent://bucket/")
    client.request("PUT", "MKDIRS", "/user")
    done = curious(2, "-Dfs.defaultFS=viewfs://t/", *table, seen_as="/data")
    assert (skipped(done), done[1]["notes"]) == ([0, 1], [])


def test_a_counter_stops_a_loop_of_uber_jobs(client, home, local, loop_file):
    client.put(f"{home}/in", b"line\n")
    (local / "map.sh").write_text("cat; echo reporter:counter:own,left,$((2 - $1)) >&2")
    uber = "-Dmapreduce.job.ubertask.enable=true -Dmapreduce.map.memory.mb=128"
    uber += " -Dmemloop.pool.enabled=false"
    job = "-Dmapreduce.job.maps=1 -input {home}/in -output {home}/{iteration} -reducer NONE"
    done = loop_file.write(f"""
        max_iterations = 3
        stop.counter = {{ group = "own", name = "left" }}
        [[step]]
        name = "job"
        command = "mapred streaming {uber} {job} -mapper 'sh {local}/map.sh {{iteration}}'"
    """).run()
    assert [one["distance"] for one in done] == [1, 0]
    assert counter(done[1], "TOTAL_LAUNCHED_UBERTASKS") > 0
