"""Checking a site, trying MemLoop on one job there, and seeing what it gave."""

import json
import re
import shlex
import subprocess

import pytest

import sites
from jobs import counts, example, in_mount, prose
from localcluster.client import Run
from localcluster.spec import ADAPTER_JAR, MEMLOOP
from loops import jar_of
from support import MIB, eventually, memloop


@pytest.fixture
def site(cluster, local):
    return sites.without_memloop(cluster, local / "site")


def doctor(*arguments, env, status):
    checks = json.loads(memloop("doctor", *arguments, "--json", env=env, status=status).stdout)
    assert all(check["fix"] for check in checks["checks"] if check["state"] in ("warn", "fail"))
    return {check["check"]: check for check in checks["checks"]}


def test_doctor_passes_a_sound_cluster(cluster):
    checks = doctor(cluster.spec.mountpoint("worker1"), env=cluster.env, status=0)
    for name in ("passthrough", "cgroups", "memory"):
        assert checks.pop(name)["state"] in ("ok", "warn")
    assert "--operator-secret-file" in checks.pop("rights")["fix"]
    assert checks.pop("pool")["state"] == ("ok" if cluster.spec.pool else "skip")
    assert "core-site.xml names MemLoop's class" in checks.pop("file-system")["detail"]
    assert [check["state"] for check in checks.values()] == ["ok"] * 9, checks


def test_doctor_names_each_fault_with_its_fix(site, coordinator, directory, mount_on):
    coordinator.start()
    mount = mount_on(directory, coordinator=coordinator.address, node_name="worker1.example")
    mount.run("bypass", "on", mount.path)
    eventually(coordinator.nodes)
    not_hdfs = f"hdfs://{coordinator.address}"
    flags = [mount.path, "--coordinator", coordinator.address, "--store", not_hdfs]
    checks = doctor(*flags, env=site, status=1)
    assert "bypass off" in checks["mount"]["fix"]
    assert "cannot reach the NameNode" in checks["store"]["detail"]
    assert "-libjars" in checks["jar"]["fix"]
    assert "worker1, worker2" in checks["host-names"]["fix"]
    coordinator.kill()
    checks = doctor(*flags, env={"PATH": "/nowhere"}, status=1)
    assert [checks[name]["state"] for name in ("coordinator", "jar")] == ["fail"] * 2


def hadoop_conf(cluster, env, *flags):
    where = ["--mountpoint", cluster.spec.mountpoint("${env.NM_HOST}")]
    return json.loads(memloop("hadoop-conf", "--json", *where, *flags, env=env).stdout)


@pytest.mark.soak
def test_doctor_follows_a_jobs_paths_to_the_cache(cluster, site, local):
    def examine(name, settings, status=0):
        env = sites.with_settings(site, local / name, settings)
        return doctor(cluster.spec.mountpoint("worker1"), env=env, status=status)["file-system"]

    every_job, view = hadoop_conf(cluster, site, "--mapred-site"), sites.view_distributed(cluster)
    assert examine("plain", every_job)["state"] == "ok"
    assert examine("view", view | every_job)["state"] == "ok"
    replaced = examine("replaced", view | hadoop_conf(cluster, site), status=1)
    assert "ViewDistributedFileSystem" in replaced["fix"]
    unused = examine("unused", every_job | {"fs.hdfs.impl": view["fs.hdfs.impl"]})
    assert "past the cache" in unused["detail"]


@pytest.mark.soak
def test_the_settings_for_every_job_do_not_harm_a_client_without_the_jar(cluster, site, local):
    def lists(name, *flags):
        env = sites.with_settings(site, local / name, hadoop_conf(cluster, site, *flags))
        return subprocess.run(["hadoop", "fs", "-ls", "/"], env=env, capture_output=True, text=True)

    assert lists("shared", "--mapred-site").returncode == 0
    assert "MemLoopFileSystem not found" in lists("own").stderr
    assert "--mapred-site" in memloop("hadoop-conf", env=site).stderr


def test_hadoop_conf_keeps_a_mount_table_and_warns_of_another_class(local):
    def said(name, text):
        (local / name).mkdir()
        (local / name / "core-site.xml").write_text(text)
        done = memloop("hadoop-conf", "--json", env={"HADOOP_CONF_DIR": str(local / name)})
        ours = [key for key, value in json.loads(done.stdout).items() if "FileSystem" in value]
        return ours, done.stderr

    named = (
        "<configuration><property><name>fs.hdfs.impl</name><value>\n  {}\n</value></property>"
        "</configuration>"
    ).format
    for name in ("hdfs.ViewDistributedFileSystem", "fs.viewfs.ViewFileSystemOverloadScheme"):
        below = ["fs.viewfs.overload.scheme.target.hdfs.impl"]
        assert said(name, named(f"org.apache.hadoop.{name}")) == (below, "")
    ours, warning = said("own", named("com.example.Audited"))
    assert ours == ["fs.hdfs.impl"] and "com.example.Audited" in warning
    ours, warning = said("broken", "<configuration>")
    assert ours == ["fs.hdfs.impl"] and "core-site.xml" in warning


@pytest.mark.parametrize("own_loader", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_one_job_needs_only_flags_and_is_explained(cluster, client, site, home, own_loader):
    client.put(f"{home}/in", text := prose(2 * MIB)[: 2 * MIB], blocksize=MIB)
    client.memloop("warm", client.uri(f"{home}/in"))
    where = cluster.spec.mountpoint("${env.NM_HOST}")
    flags = shlex.split(memloop("hadoop-conf", "--flags", "--mountpoint", where, env=site).stdout)
    flags.append(f"-Dmapreduce.job.classloader={json.dumps(own_loader)}")
    job = example(client, "wordcount", "-libjars", ADAPTER_JAR, *flags, f"{home}/in", f"{home}/out")
    done = subprocess.run(job, env=site, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert client.table(f"{home}/out") == counts(text)
    [counters] = Run(done.stdout, done.stderr).jobs
    assert counters["Bytes from memory"] >= len(text)
    assert counters["Maps on their cached node"] == 2
    report = client.memloop("explain", re.search(r"job_\d+_\d+", done.stderr)[0])
    assert report["total"]["memory_bytes"] >= len(text)
    assert report["locality"] > 0.9


@pytest.mark.soak
def test_compare_runs_a_job_off_and_on_in_turn(cluster, client, site, home):
    client.memloop("pool", "stop")
    client.put(f"{home}/in", text := prose(MIB))
    flags = ["--runs=2", "--json", "--mountpoint", cluster.spec.mountpoint("${env.NM_HOST}")]
    flags.append(f"--same-output={home}/{{run}}")
    job = example(client, "wordcount", f"{home}/in", f"{home}/{{run}}")
    found = json.loads(subprocess.check_output([MEMLOOP, "compare", *flags, "--", *job], env=site))
    off, on = found["off"], found["on"]
    assert (found["outputs"], [run["hit_share"] for run in on["runs"]]) == ("same", [0, 1])
    assert [run["cache_bytes"] for run in off["runs"]] == [0, 0]
    assert min(run["hdfs_bytes"] for run in [*off["runs"], on["runs"][0]]) >= len(text)
    assert on["runs"][1]["cache_bytes"] >= len(text) > 10 * on["runs"][1]["hdfs_bytes"]
    assert found["speedup"] == pytest.approx(off["median_seconds"] / on["median_seconds"])
    assert [len(run["pools"]) for run in off["runs"] + on["runs"]] == [0, 0, 1, 1]
    assert {len(run["applications"]) for run in off["runs"] + on["runs"]} == {1}
    assert client.memloop("pool", "ls") == {"pools": []}
    assert client.table(f"{home}/off-2") == client.table(f"{home}/on-2") == counts(text)


@pytest.mark.soak
def test_compare_keeps_the_commands_own_jars_and_the_sites_mount_table(
    cluster, client, site, home, local
):
    client.put(f"/vault{home}/in", text := prose(MIB // 4))
    client.memloop("warm", client.uri(f"/vault{home}/in"))
    env = sites.with_settings(site, local / "view", sites.view_distributed(cluster))
    flags = ["--runs=1", "--json", "--mountpoint", cluster.spec.mountpoint("${env.NM_HOST}")]
    flags += ["--", *example(client, "wordcount", "-libjars", site["HADOOP_STREAMING_JAR"])]
    flags += ["-Dmemloop.placement.wait=60s", f"/linked{home}/in", f"/linked{home}/{{run}}"]
    found = json.loads(subprocess.check_output([MEMLOOP, "compare", *flags], env=env))
    assert [found[side]["runs"][0]["cache_bytes"] for side in ("off", "on")] == [0, len(text)]
    for run in ("off-1", "on-1"):
        assert client.table(f"/vault{home}/{run}") == counts(text)


@pytest.mark.soak
def test_a_pool_is_listed_outlives_a_comparison_and_is_stopped(client, home):
    client.memloop("pool", "stop")
    client.put(f"{home}/in", b"a b a\n")
    client.run(*example(client, "wordcount", f"{home}/in", f"{home}/out"))
    [pool] = client.memloop("pool", "ls")["pools"]
    assert (pool["state"], pool["queue"].split(".")[-1], pool["jobs"]) == ("running", "default", 1)
    assert pool["workers_started"] > 0
    compared = client.run("memloop", "compare", "--runs=1", "--", "true")
    assert f"your pool {pool['application']} stays" in compared.stderr
    assert pool["application"] in client.run("memloop", "pool", "ls").stdout
    assert client.memloop("pool", "stop", pool["application"]) == {"stopped": [pool["application"]]}
    assert client.memloop("pool", "ls") == {"pools": []}
    assert (
        pool["application"]
        in memloop("pool", "stop", pool["application"], env=client.cluster.env, status=1).stderr
    )


def test_compare_stops_at_a_failure_and_shows_why(cluster):
    said = memloop("compare", "--", "sh", "-c", "echo in {run}; exit 3", env=cluster.env, status=1)
    assert "| in off-1" in said.stderr and "on-1" not in said.stderr


def test_compare_fails_if_the_outputs_differ(cluster, local):
    command = ["sh", "-c", f"echo {{run}} > {local}/out"]
    flags = ["--runs=1", "--no-pool", f"--same-output=file://{local}/out"]
    assert "DIFFER" in memloop("compare", *flags, "--", *command, env=cluster.env, status=1).stdout


@pytest.mark.soak
def test_compare_finds_the_bytes_of_a_client_that_prints_no_counters(client, home):
    client.put(f"{home}/in", text := prose(MIB))
    job = shlex.join(example(client, "wordcount", f"{home}/in", f"{home}/{{run}}"))
    compared = client.run(
        "memloop", "compare", "--runs=1", "--json", "--", "sh", "-c", f"{job} 2>&1 | grep job_"
    )
    [off], [on] = (json.loads(compared.stdout)[side]["runs"] for side in ("off", "on"))
    assert off["hdfs_bytes"] == pytest.approx(len(text), rel=0.01)
    assert on["hdfs_bytes"] == pytest.approx(len(text), rel=0.01)


def test_a_side_file_is_no_reason_to_wait_longer(cluster, client, home):
    for name, worker in {"in/a": "worker1", "in/b": "worker2", "side": "worker1"}.items():
        client.put(f"{home}/{name}", b"x\n" * 1000)
        client.memloop("warm", in_mount(cluster, worker, f"{home}/{name}"))
    jar = jar_of("SideFileJob", cluster.spec.root), "io.memloop.examples.SideFileJob"
    paths = [f"{home}/{name}" for name in ("in", "side", "out")]
    run = client.run("hadoop", "jar", *jar, "-Dmemloop.placement.wait=60s", *paths)
    job = re.search(r"Running job: (\S+)", run.stderr)[1]
    report = client.memloop("explain", job)
    assert (report["total"]["shared_bytes"], report["total"]["misplaced_bytes"]) == (2000, 0)
    assert (report["hit_share"], report["locality"]) == (0.75, 1)
    assert (report["name"], report["outcome"], bool(report["pool"])) == ("side", "succeeded", True)
    words = client.run("memloop", "explain", job).stdout
    assert "side file" in words and "placement.wait" not in words
