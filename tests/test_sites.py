"""The same programs on stock Hadoop and on MemLoop, at sites that are set up as real ones are.

Each class is a site. Its own tests show that the site's features are in force.
"""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from getpass import getuser

import pytest

import sites
from jobs import counts, in_mount
from localcluster import cluster as clusters
from localcluster.client import Client
from localcluster.spec import ADAPTER_JAR, EXAMPLES_JAR, MEMLOOP, TARGET, ClusterError, Spec
from loops import LoopFile, counter
from probe import JavaError, Probe
from site_kinds import striped
from site_kinds.observer import ObserverCluster
from site_kinds.router import RouterCluster
from site_kinds.secure_yarn import SecureYarnCluster
from site_users import FACTS, POOLED, SIDES, TEXT, SiteUser
from support import MIB, eventually, need_root, noise

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1200)]
COMPARED = re.compile(r"site: .*|(map|reduce).(input|output).(records|groups)", re.IGNORECASE)
LOADED_BY = "site: maps loaded by"


@pytest.fixture(scope="class")
def scratch(fuse, tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@contextmanager
def own_cluster(name, kind=None, **spec):
    root = TARGET / f"{name}-site"
    clusters.stop(root)
    with clusters.running(Spec(root=root, **spec), kind) as cluster:
        yield cluster


def comparable(counters):
    """The user's counters and the record counts."""
    return {name: n for name, n in counters.items() if COMPARED.fullmatch(name)}


def counters_of(iteration):
    return {one["name"]: one["value"] for one in iteration["steps"][0]["counters"]}


def sums(files):
    """The total for each word in a job's output."""
    totals = {}
    for line in b"".join(files.values()).decode().splitlines():
        word, count = line.split("\t")
        totals[word] = totals.get(word, 0) + int(count)
    return {word: str(total) for word, total in totals.items()}


class Programs:
    # Why the site's loops cannot skip maps, in the driver's words.
    obstacle_to_reuse = None
    obstacle_to_the_pool = None

    def test_a_job_gives_the_same_from_the_cache(self, user):
        [stock], [memloop] = (run.jobs for run in user.counts)
        expected, found = user.outputs("count")
        assert found == expected and sums(found) == counts(TEXT)
        assert comparable(memloop) == comparable(stock)
        assert memloop["site: characters"] + memloop["Map input records"] == len(TEXT)
        assert "Bytes from memory" not in stock
        assert memloop["Bytes from memory"] >= len(TEXT)
        assert memloop["Bytes cached on write"] == sum(map(len, found.values()))
        assert (memloop["Bytes from HDFS"], memloop["Fallbacks to HDFS"]) == (0, 0)

    def test_a_job_gives_the_same_in_a_pool(self, user):
        [stock], run = user.counts[0].jobs, user.count_in_a_pool()
        assert (self.obstacle_to_the_pool or "runs jobs in the pool") in run.stderr
        assert ("the ordinary way" in run.stderr) == bool(self.obstacle_to_the_pool)
        assert user.outputs("pooled")[1] == user.outputs("count")[0]
        expected = comparable(stock)
        if not self.obstacle_to_the_pool:
            # Each task there has a class loader of its own.
            expected[f"{LOADED_BY} JobClassLoader"] = expected.pop(f"{LOADED_BY} AppClassLoader")
        assert comparable(run.jobs[0]) == expected
        assert run.jobs[0]["Bytes from memory"] >= len(TEXT)

    def test_a_job_fails_in_the_same_way(self, user):
        said = r"\S+Exception: File does not exist: \S+|failedMaps:\d+ failedReduces:\d+"
        stock, memloop = (set(re.findall(said, run.stderr)) for run in user.failures)
        assert memloop == stock
        assert any(line.endswith("/absent") for line in stock)
        assert user.files_in("failure") == {}

    def test_a_loop_gives_the_same_with_reuse(self, user):
        stock, memloop = user.loops
        expected, found = user.outputs("loop")
        assert found == expected
        last = sums({name: data for name, data in found.items() if name.startswith("2/")})
        assert all(int(last[word]) > int(count) for word, count in counts(FACTS).items())
        for theirs, ours in zip(stock, memloop, strict=True):
            assert comparable(counters_of(ours)) == comparable(counters_of(theirs))
            assert counter(ours, "MAP_INPUT_RECORDS") > FACTS.count(b"\n")
            assert ours["distance"] == theirs["distance"]
        second = memloop[1]
        if self.obstacle_to_reuse:
            assert self.obstacle_to_reuse in second["notes"][0]
        else:
            assert (counter(second, "MAPS_SKIPPED"), second["notes"]) == (1, [])
            assert counter(second, "BYTES_FROM_MEMORY") > 0
        assert counter(second, "FALLBACKS") == 0


class TestRouter(Programs):
    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, scratch):
        with own_cluster("router", RouterCluster) as cluster:
            yield SiteUser(cluster, scratch, {"mapreduce.job.reduces": "2"}, parent="/archive")

    def test_the_files_are_in_the_second_namespace_under_another_name(self, user):
        path = user.inputs.replace("/archive", "/vault/old")
        assert Client(user.cluster.through("ns1")).get(f"{path}/text") == TEXT
        assert "vault" not in Client(user.cluster.through("ns0")).names("/")

    def test_what_is_written_is_cached_as_the_file_that_it_is(self, user, probe):
        client = Client(user.cluster)
        for path in ("/first", "/sales/second", "/archive/third"):
            before = memory_hits(user)
            probe.put(path, data := path.encode() * 1000)
            assert probe.get(path) == client.get(path) == data
            eventually(lambda: memory_hits(user) == before + len(data))  # noqa: B023
        probe.do("create", "/sales/replaced")
        probe.do("write", b"mine")
        client.request("PUT", "RENAME", "/sales/replaced", destination="/sales/moved")
        client.put("/sales/replaced", b"ours")
        probe.do("finish")
        assert (probe.get("/sales/replaced"), probe.get("/sales/moved")) == (b"ours", b"mine")
        assert "goes on with HDFS alone" not in probe.log.read_text()


def memory_hits(user):
    mount = user.cluster.spec.mountpoint("worker1")
    return Client(user.cluster).memloop("status", mount)["hit_bytes"]


@pytest.fixture
def probe(user, local):
    """A JVM that uses the adapter on the first worker's mount."""
    mount = user.cluster.spec.mountpoint("worker1")
    made = Probe(user.env("memloop"), [f"memloop.mountpoint={mount}"], local / "probe.log")
    yield made
    made.end()


class TestObserver(Programs):
    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, scratch):
        # A client that has written waits this long for its next read, so jobs need it short.
        lag = {"dfs.ha.tail-edits.period": "500ms"}
        with own_cluster("observer", ObserverCluster, settings=lag) as cluster:
            yield SiteUser(cluster, scratch)

    def test_a_loops_driver_sees_each_output_as_soon_as_its_step_ends(self, user, local):
        url = f"http://{user.cluster.addresses['webhdfs']}/webhdfs/v1/made/{{iteration}}"
        # The pause lets the Observer replay the driver's own last change.
        script = (
            "import sys, time, urllib.request as web; time.sleep(0.6);"
            " direct = web.build_opener(web.ProxyHandler(dict()));"
            " direct.open(web.Request(sys.argv[1], method='PUT'))"
        )
        command = [sys.executable, "-c", script, f"{url}?op=MKDIRS&user.name={getuser()}"]
        loop = LoopFile(Client(user.cluster), local / "loop.toml", user.home).write(f"""
            max_iterations = 12
            [[step]]
            name = "make"
            command = {json.dumps(command)}
            output = "/made/{{iteration}}"
        """)
        assert len(loop.run()) == 12

    def test_a_reader_that_is_behind_gets_a_whole_version_and_caches_no_other(self, user, probe):
        client, behind = Client(user.cluster), 0
        versions = [noise(1000, seed) for seed in range(21)]
        for number, data in enumerate(versions):
            client.put(f"/versions/{number}", data)
        client.request("PUT", "RENAME", "/versions/0", destination="/versions/now")
        assert probe.get("/versions/now") == versions[0]
        for number in range(1, len(versions)):
            user.cluster.await_observer()
            # The old version keeps its blocks, so stock Hadoop would read it without an error.
            client.request("PUT", "RENAME", "/versions/now", destination=f"/versions/{number - 1}")
            client.request("PUT", "RENAME", f"/versions/{number}", destination="/versions/now")
            try:
                found = probe.get("/versions/now")
            except JavaError as error:
                assert "File does not exist" in str(error)
                continue
            assert found in versions[number - 1 : number + 1]
            behind += found != versions[number]
            user.cluster.await_observer()
            assert probe.get("/versions/now") == versions[number]
            assert probe.get(f"/versions/{number - 1}") == versions[number - 1]
        assert behind > 0 and user.cluster.state("observer") == "observer"


class TestErasureCodingLateReportsRacksAndAcls(Programs):
    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, scratch):
        with own_cluster("striped", striped.StripedCluster) as cluster:
            yield SiteUser(cluster, scratch)

    def test_outputs_are_erasure_coded_and_inherit_the_acl(self, user):
        assert user.counts
        client = Client(user.cluster)
        found = []
        for side in SIDES:
            part = f"{user.home}/count/{side}/part-r-00000"
            status = json.loads(client.request("GET", "GETFILESTATUS", part))["FileStatus"]
            acl = json.loads(client.request("GET", "GETACLSTATUS", part))["AclStatus"]
            found.append((status["ecPolicy"], acl))
        assert found[0] == found[1]
        assert found[0][0] == striped.POLICY and "group:team:rwx" in found[0][1]["entries"]

    def test_each_close_waits_for_a_block_report(self, user):
        """Each close needs a new report, and each of the three DataNodes sends one an interval."""
        began = time.monotonic()
        for number in range(15):
            Client(user.cluster).put(f"/late/{number}", b"x")
        assert time.monotonic() - began > 4 * striped.REPORT_SECONDS

    def test_splits_of_a_partly_cached_file_have_hosts_on_racks(self, user):
        cluster, client = user.cluster, Client(user.cluster)
        nodes = cluster.get("rm-web", "/ws/v1/cluster/nodes")["nodes"]["node"]
        assert {node["rack"] for node in nodes} == set(striped.RACKS.values())
        client.request("PUT", "MKDIRS", "/replicated")
        client.request("PUT", "SETECPOLICY", "/replicated", ecpolicy="replication")
        client.put("/replicated/file", noise(8 * MIB), blocksize=MIB)

        def located(side):
            return json.loads(user.java(side, "SplitHosts", "/replicated/file").stdout)

        stock = located("stock")
        other = next(
            w.name for w in cluster.spec.workers if [w.name] != stock["blocks"][0]["hosts"]
        )
        with open(in_mount(cluster, other, "/replicated/file"), "rb", buffering=0) as file:
            file.read(MIB)
        eventually(
            lambda: client.memloop("ls", client.uri("/replicated/file"))["files"][0]["nodes"]
        )
        memloop = located("memloop")
        assert memloop["blocks"][0]["hosts"] == [other]
        assert memloop["blocks"][-1] == stock["blocks"][-1]
        for block in memloop["blocks"]:
            [name], [path], [storage] = block["names"], block["paths"], block["storages"]
            assert re.fullmatch(r"\S+:\d+", name) and path == f"/east/rack1/{name}" and storage
        for found in (stock, memloop):
            assert all(found["text"]) and all(found["combined"])
        assert other in {host for hosts in memloop["combined"] for host in hosts}


class MountTable(Programs):
    """The user's directory is a link to one of another name."""

    def test_the_link_is_followed(self, user):
        assert user.counts
        assert Client(user.cluster).names(f"{user.stored_home}/count") == sorted(SIDES)
        assert "linked" not in Client(user.cluster).names("/")

    @staticmethod
    def linked(cluster, scratch, settings):
        Client(cluster).request("PUT", "MKDIRS", "/vault")
        return SiteUser(cluster, scratch, settings, parent="/linked", stored_in="/vault")


class TestViewFs(MountTable):
    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, cluster, scratch):
        settings = {"fs.defaultFS": "viewfs://view/"} | sites.mount_table(cluster, "view")
        return cls.linked(cluster, scratch, settings)


class TestViewDistributedFileSystem(MountTable):
    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, cluster, scratch):
        return cls.linked(cluster, scratch, sites.view_distributed(cluster))


class TestStagingInUserClassLoaderAndSpeculation(Programs):
    """The workers lack the jar, and only `mapred-site.xml`'s settings switch MemLoop on."""

    obstacle_to_the_pool = "mapreduce.job.classloader is true"

    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, cluster, scratch):
        history = "/tmp/hadoop-yarn/staging/history/done_intermediate"
        settings = {
            "yarn.app.mapreduce.am.staging-dir": "/user",
            "mapreduce.jobhistory.intermediate-done-dir": history,
            "mapreduce.job.classloader": "true",
            "mapreduce.job.reduces": "2",
            "mapreduce.map.speculative": "true",
            "mapreduce.reduce.speculative": "true",
            "mapreduce.job.speculative.retry-after-speculate": "1000",
            "mapreduce.task.progress-report.interval": "500",
            "site.stragglers": "MAP,REDUCE",
        }
        env = sites.without_memloop(cluster, scratch / "bare")
        env |= {
            "HADOOP_STOCK_CONF_DIR": env["HADOOP_CONF_DIR"],
            "HADOOP_CLASSPATH": str(ADAPTER_JAR),
        }
        home = f"/user/{getuser()}"
        return SiteUser(cluster, scratch, settings, home, env=env, switch=["--mapred-site"])

    def test_jobs_are_staged_beside_the_data(self, user):
        assert user.counts
        assert ".staging" in Client(user.cluster).names(f"/user/{getuser()}")

    def test_the_jobs_class_loader_loads_the_mapper(self, user):
        for run in user.counts:
            assert run.jobs[0][f"{LOADED_BY} ApplicationClassLoader"] == 2

    def test_without_that_loader_a_pool_runs_the_job_with_the_clients_jar(self, user):
        options = [POOLED, "-Dmapreduce.job.classloader=false", "-Dmemloop.pool.worker.idle=0s"]
        for side in SIDES:
            paths = f"{user.inputs}/text", f"{user.home}/shipped/{side}"
            run = user.java("memloop", "SiteJobs", *options, "count", *paths)
            assert "runs jobs in the pool" in run.stderr and "ordinary way" not in run.stderr
        assert user.counts and user.outputs("shipped") == user.outputs("count")
        user.run("memloop", MEMLOOP, "pool", "stop")

    def test_slow_tasks_are_overtaken(self, user):
        for run in user.counts:
            assert min(run.jobs[0][f"Killed {kind} tasks"] for kind in ("map", "reduce")) >= 1
        for loop in user.loops:
            assert min(counter(one, "TOTAL_LAUNCHED_REDUCES") for one in loop) > 2


class TestUberMode(Programs):
    obstacle_to_reuse = "uber"

    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, cluster, scratch):
        settings = {
            "mapreduce.job.ubertask.enable": "true",
            "yarn.app.mapreduce.am.resource.mb": "1024",
        }
        return SiteUser(cluster, scratch, settings)

    def test_the_tasks_run_in_the_master(self, user):
        for run in (*user.counts, *user.failures):
            assert "running in uber mode : true" in run.stderr
        for loop in user.loops:
            assert all(counter(one, "TOTAL_LAUNCHED_UBERTASKS") for one in loop)


class TestKerberos(Programs):
    obstacle_to_reuse = "it has no reducers"
    TOKEN_SECONDS = 40

    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, scratch):
        need_root()
        renewal = {"dfs.namenode.delegation.token.renew-interval": f"{cls.TOKEN_SECONDS}000"}
        with own_cluster("kerberos", SecureYarnCluster, settings=renewal) as cluster:
            env = cluster.env | cluster.kinit("nobody")
            yield SiteUser(cluster, scratch, {"mapreduce.job.reduces": "0"}, env=env)

    def test_jobs_need_a_ticket_and_run_on_tokens(self, user):
        for run in user.counts:
            assert "HDFS_DELEGATION_TOKEN" in run.stderr
        assert user.shell("-stat", "%u", f"{user.home}/count/memloop/part-m-00000") == "nobody\n"
        with pytest.raises(ClusterError, match="KERBEROS"):
            Client(user.cluster).run("hadoop", "fs", "-ls", "/")

    def test_a_pool_outlives_its_tokens_renewal_and_serves_nobody_else(self, user):
        def run(name, script):
            (user.local / name).write_text(script)
            paths = "-input", f"{user.inputs}/facts", "-output", f"{user.home}/{name}"
            options = POOLED, "-Dmapreduce.job.maps=1", "-mapper", f"sh {user.local / name}"
            log = user.run("memloop", "mapred", "streaming", *options, *paths).stderr
            assert "ordinary way" not in log and "Killed map" not in log and "Failed map" not in log
            assert user.shell("-cat", f"{user.home}/{name}/part-*").split() == [f"{len(FACTS)}"]
            return re.search(r"in the pool (\S+)", log)[1], re.search(r"Running job: (\S+)", log)[1]

        pool, _ = run("first", "wc -c")
        same_pool, job = run("long", f"sleep {self.TOKEN_SECONDS + 5}; wc -c")
        assert same_pool == pool
        in_a_worker = f"logs/*/{pool}/*/{job.replace('job', 'attempt')}_m_000000_0.syslog"
        assert list(user.cluster.spec.root.glob(in_a_worker))
        other = user.env("memloop") | user.cluster.kinit("memloop/localhost")
        other["HADOOP_CLASSPATH"] = str(EXAMPLES_JAR.with_name("test-classes"))
        command = ["hadoop", "io.memloop.examples.PoolCaller", pool, job]
        said = subprocess.check_output(command, env=other, text=True)
        assert said.count("This pool serves only nobody") == 3
        user.run("memloop", MEMLOOP, "pool", "stop")


class Release(Programs):
    version = None

    @pytest.fixture(scope="class")
    @classmethod
    def user(cls, scratch):
        with own_cluster(cls.version, hadoop_version=cls.version) as cluster:
            yield SiteUser(cluster, scratch)

    def test_it_is_that_release_and_memloops_master_places_the_maps(self, user):
        info = user.cluster.get("rm-web", "/ws/v1/cluster/info")["clusterInfo"]
        assert info["hadoopVersion"] == self.version
        assert user.counts[1].jobs[0]["Maps with cached input"] == 2


class TestHadoop336(Release):
    version = "3.3.6"


class TestHadoop350(Release):
    version = "3.5.0"
