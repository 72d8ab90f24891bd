"""Rules and quotas, on real mounts with a coordinator of their own."""

import json
import os
import time

import pytest

from support import MIB, NOBODY, acting_as, crash, eventually, fails_with, memloop, need_root, noise

DATA = noise(2 * MIB + 1)


@pytest.fixture
def ruled(coordinator, local):
    coordinator.start("--coordinator-state-dir", local / "state")
    return coordinator


@pytest.fixture
def join(ruled, mount_on):
    def mount(store, name="a", **flags):
        made = mount_on(store, coordinator=ruled.address, node_name=name, **flags)
        eventually(lambda: name in ruled.nodes())
        return made

    return mount


def progress(coordinator):
    [rule] = [
        its for its in coordinator.ask("rule", "ls")["rules"] if its["rule"]["action"] == "keep"
    ]
    return rule["files"], rule["cached_bytes"]


def tenants(mount):
    return {tenant["name"]: tenant for tenant in mount.status()["tenants"]}


def is_cached(mount, name):
    return mount.ls(name)["cached_bytes"] > 0


def test_a_kept_tree_is_followed_and_its_rule_outlives_every_daemon(ruled, join, hdfs, local):
    for name in ("t/day=1/f", "t/day=1/rewritten", "t/moved", "t/_temporary/f", "t/raw/f", "other"):
        hdfs.put(name, DATA)
    mount = join(hdfs)
    ruled.ask("rule", "add", "never", f"{hdfs.root}/t/raw")
    ruled.ask("rule", "add", "keep", f"{hdfs.uri}/t")
    eventually(lambda: progress(ruled) == (3, 3 * len(DATA)))
    hdfs.put("t/day=2/f", DATA[1:])
    hdfs.put("t/day=1/rewritten", DATA[2:])
    hdfs.rename("t/moved", "moved")
    eventually(lambda: progress(ruled) == (3, 3 * len(DATA) - 3), seconds=60)
    eventually(lambda: not is_cached(mount, "moved"))
    assert not any(is_cached(mount, name) for name in ("t/_temporary/f", "t/raw/f", "other"))

    ruled.kill()
    crash(mount.status()["pid"])
    ruled.start("--coordinator-state-dir", local / "state")
    late = join(hdfs, "late", memory="8m", disk="0")
    eventually(lambda: progress(ruled) == (3, 3 * len(DATA) - 3), seconds=60)
    for number in range(8):
        hdfs.put(f"stream/{number}", DATA[:MIB])
        late.read(f"stream/{number}")
    before = late.fetched()
    assert (late.read("t/day=2/f"), late.fetched()) == (DATA[1:], before)
    assert late.read("t/raw/f") == DATA and not is_cached(late, "t/raw/f")


def test_warming_keeps_to_its_rate(ruled, join, directory):
    directory.put("t/f", noise(6 * MIB))
    mount, began = join(directory), time.monotonic()
    ruled.ask("rule", "add", "keep", mount.data / "t", "--rate", "2m")
    eventually(lambda: progress(ruled) == (1, 6 * MIB))
    # The first split starts at once.
    assert time.monotonic() - began >= 2.4
    assert "6.0 MiB of 6.0 MiB" in memloop("rule", "ls", "--coordinator", ruled.address).stdout


def test_never_and_expire_apply_to_old_copies_and_new(ruled, join, directory):
    for name in ("never/f", "brief/f", "brief/but/f", "plain"):
        directory.put(name, DATA)
    mount = join(directory)
    mount.run("warm", mount.data)
    ruled.ask("rule", "add", "expire", "/brief/but", "--after", "1h")
    ruled.ask("rule", "add", "expire", "/brief", "--after", "2s")
    never = ruled.ask("rule", "add", "never", "/never/")
    eventually(lambda: not is_cached(mount, "never/f") and not is_cached(mount, "brief/f"))
    (mount.data / "never/written").write_bytes(DATA)
    assert [mount.read(name) for name in ("never/f", "never/written", "brief/f")] == [DATA] * 3
    assert not is_cached(mount, "never/f") and not is_cached(mount, "never/written")
    assert "a rule" in memloop("pin", mount.data / "never/f", status=1).stderr
    eventually(lambda: not is_cached(mount, "brief/f"))
    assert is_cached(mount, "plain") and is_cached(mount, "brief/but/f")
    ruled.ask("rule", "rm", never["id"])
    eventually(lambda: mount.read("never/f") and is_cached(mount, "never/f"))


@pytest.mark.parametrize("by", ["path", "user"])
def test_a_tenant_that_streams_leaves_another_its_hits(ruled, join, directory, by):
    need_root()
    for number in range(160):
        directory.put(f"greedy/{number}", DATA[number : number + MIB])
    for number in range(8):
        directory.put(f"modest/{number}", DATA[:MIB])
    mount = join(directory, memory="8m", disk="8m")
    greedy, name = (["/greedy"], "/greedy") if by == "path" else (["--user=nobody"], "user:nobody")
    ruled.ask("rule", "add", "quota", *greedy, "--in-memory", "3m", "--on-disk", "3m")
    ruled.ask("rule", "add", "quota", "/modest", "--on-disk", "1g")
    eventually(lambda: len(tenants(mount)) == 2)
    mount.run("warm", mount.data / "modest")
    for number in range(160):
        with acting_as(NOBODY):
            assert mount.read(f"greedy/{number}") == DATA[number : number + MIB]
        if number % 20 == 19:
            assert [mount.read(f"modest/{its}") for its in range(8)] == [DATA[:MIB]] * 8
            if number == 19:
                mount.run("restart", mount.path)
    used = tenants(mount)
    assert (used["/modest"]["miss_bytes"], used["/modest"]["hit_bytes"]) == (0, 56 * MIB)
    assert 0 < used[name]["memory_bytes"] <= 3 * MIB and used[name]["disk_bytes"] <= 3 * MIB
    assert is_cached(mount, "greedy/159")
    series = f'memloop_tenant_miss_bytes_total{{tenant="{name}"}} {140 * MIB}'
    eventually(lambda: series in ruled.http("/metrics")[1])
    assert name in memloop("status", "--coordinator", ruled.address).stdout


def test_copies_on_disk_join_their_readers_quota_after_a_remount(ruled, join, directory):
    need_root()
    directory.put("f", DATA)
    ruled.ask("rule", "add", "quota", "--user=nobody", "--on-disk", "8m")
    mount = None
    for fetched in (len(DATA), 0):
        mount = join(directory, memory="0", after=mount)
        eventually(lambda mount=mount: tenants(mount))
        with acting_as(NOBODY):
            assert mount.read("f") == DATA
        assert tenants(mount)["user:nobody"]["disk_bytes"] == mount.total("disk") > 0
        assert mount.fetched() == fetched
        memloop("unmount", mount.path)


def test_pins_count_toward_a_quota_even_of_copies_from_before_it(ruled, join, directory):
    for name in "ab":
        directory.put(f"team/{name}", DATA[: 2 * MIB])
    mount = join(directory, memory="0")
    mount.run("warm", mount.data)
    ruled.ask("rule", "add", "quota", "/team", "--on-disk", "3m")
    eventually(lambda: tenants(mount))
    assert "quota" in memloop("pin", mount.data, status=1).stderr
    assert mount.status()["pinned_bytes"] == 0


def test_scratch_counts_toward_a_users_quota_and_writes_to_data_go_on(ruled, join, directory):
    need_root()
    mount = join(directory)
    mount.data.chmod(0o777)
    ruled.ask("rule", "add", "quota", "--user", "nobody", "--in-memory", "2m", "--on-disk", "2m")
    eventually(lambda: tenants(mount))
    with acting_as(NOBODY):
        (mount.data / "big").write_bytes(4 * DATA)
        (mount.scratch / "kept").write_bytes(DATA)
        with fails_with("EDQUOT"):
            (mount.scratch / "more").write_bytes(DATA)
        assert mount.read("big") == 4 * DATA and (mount.scratch / "kept").read_bytes() == DATA
        for name in ("kept", "more"):
            os.unlink(mount.scratch / name)
        eventually(lambda: not os.listdir(mount.scratch))
    (mount.scratch / "roots").write_bytes(4 * DATA)
    assert directory.get("big") == 4 * DATA


def test_a_tasks_reads_and_writes_obey_the_rules(ruled, join, hdfs, probe_on):
    for name in ("never/f", "team/f"):
        hdfs.put(name, DATA)
    mount = join(hdfs)
    ruled.ask("rule", "add", "never", f"{hdfs.uri}/never")
    ruled.ask("rule", "add", "quota", f"{hdfs.uri}/team", "--in-memory", "32m")
    eventually(lambda: tenants(mount))
    probe = probe_on(mount)
    for tree in ("never", "team"):
        probe.put(f"{hdfs.root}/{tree}/new", DATA)
        assert [probe.get(f"{hdfs.root}/{tree}/{name}") for name in ("f", "new")] == [DATA] * 2
    assert not is_cached(mount, "never/f") and not is_cached(mount, "never/new")
    [team] = tenants(mount).values()
    assert team["memory_bytes"] == mount.total("memory") >= 2 * len(DATA)
    eventually(lambda: [its["hit_bytes"] for its in tenants(mount).values()] == [len(DATA)])


def test_a_bad_rule_gets_one_message_and_changes_nothing(ruled, local):
    ruled.ask("rule", "add", "keep", "/t")
    stored = (local / "state/rules-1.json").read_bytes()
    for words, status, cause in [
        ("add never /t/", 1, "memloop rule rm 1"),
        ("add keep relative", 2, "from the root"),
        ("add keep /a/../b", 2, "no '..'"),
        ("add keep s3a://bucket/a", 2, "hdfs://"),
        ("add keep /a --rate 0", 2, "nothing"),
        ("add expire /a --after 5", 2, "unit"),
        ("add quota /a", 2, "--in-memory"),
        ("add quota /a --on-disk 10", 2, "unit"),
        ("add quota /a --user b --on-disk 1g", 2, "cannot be used with"),
        ("rm 7", 1, "no rule 7"),
    ]:
        said = memloop("rule", *words.split(), "--coordinator", ruled.address, status=status)
        assert cause in said.stderr and not said.stdout, words
    assert (local / "state/rules-1.json").read_bytes() == stored
    assert len(json.loads(ruled.http("/v1/rules")[1])["rules"]) == 1
    second = ["coordinator", "--listen=127.0.0.1:0", "--coordinator-state-dir", local / "state"]
    assert "another coordinator" in memloop(*second, status=1).stderr
    ruled.kill()
    (local / "state/rules-1.json").write_bytes(stored[:-5])
    assert "rules-1.json is damaged" in memloop(*second, status=1).stderr
    ruled.start()
    said = memloop("rule", "add", "keep", "/t", "--coordinator", ruled.address, status=1).stderr
    assert "--coordinator-state-dir" in said
