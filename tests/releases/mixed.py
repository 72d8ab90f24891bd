"""A local cluster whose parts come from different builds, and a loop that needs all of them."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from localcluster import cluster as clusters
from localcluster.client import Client
from localcluster.spec import ADAPTER_JAR, Spec
from support import NOBODY, acting_as, eventually, supervisor_of

from . import TODAY
from .facts import types, values

FACTS = b"ant\t1\nbee\t20\nant\t300\n"
LOOP = """\
version = 1
max_iterations = "{{last}}"

[vars]
home = "{home}"
last = 2

[[step]]
name = "gate"
command = "test ! -e fail-{{iteration}}"

[[step]]
name = "add"
after = ["gate"]
command = '''
mapred streaming -Dmapreduce.job.name=add -Dmapreduce.job.maps=1 {options} -files map.sh \\
  -mapper "sh map.sh" -reducer aggregate \\
  -input {{home}}/facts -input {{home}}/{{previous}} -output {{home}}/{{iteration}}'''
inputs = ["{{home}}/{{previous}}"]
output = "{{home}}/{{iteration}}"
reuse_map_output = ["{{home}}/facts"]

[stop]
step = "add"
distance = "sum"
"""
# It lasts long enough for a leveler to see it.
MAPPER = """\
sed 's/^/LongValueSum:/'
echo reporter:counter:sample,maps,1 >&2
sleep 1
"""


class _Warmed(clusters.Cluster):
    def start_mounts(self):
        """The first release's mount waits only 4 s for WebHDFS, whose first answer is slow."""
        Client(self).request("GET", "GETFILESTATUS", "/")
        super().start_mounts()


class Mixed:
    """Each machine has its own copy of the jar, as when packages are installed one by one."""

    def __init__(self, cluster):
        self.cluster, self.client = cluster, Client(cluster)
        self.workers = cluster.spec.workers
        self.build = TODAY
        launcher = cluster.spec.root / "hadoop-env.sh"
        own = str(self._jar_of("memloop"))
        launcher.write_text(launcher.read_text().replace(str(ADAPTER_JAR), own))
        self.install(TODAY, [TODAY] * len(self.workers))

    def _jar_of(self, host):
        return self.cluster.spec.conf_dir(host) / ADAPTER_JAR.name

    def install(self, client, workers):
        """Changes the command and jar that submit jobs, and the jars that run their tasks."""
        self.build = client
        shutil.copy(client.jar, self._jar_of("memloop"))
        for worker, build in zip(self.workers, workers, strict=True):
            shutil.copy(build.jar, self._jar_of(worker.name))

    def _restart(self, name, host, build, memory=None):
        daemon = self.cluster.daemons[name]
        daemon.terminate()
        daemon.wait()
        words = [str(build.memloop), *daemon.args[1:]]
        # The first release has no such flag.
        words = [word for word in words if not word.startswith("--coordinator-state-dir")]
        if memory:
            words[words.index("--memory") + 1] = memory
        self.cluster.spawn(name, host, words)

    def run_coordinator(self, build):
        self._restart("coordinator", self.cluster.spec.master, build)
        self.cluster.await_mounts()

    def run_mounts(self, builds, memory="1GiB"):
        for worker, build in zip(self.workers, builds, strict=True):
            self._restart(f"{worker.name}-mount", worker, build, memory)
        pids = {self.cluster.daemons[f"{worker.name}-mount"].pid for worker in self.workers}
        eventually(lambda: pids == self._mount_processes(), 60)

    def _mount_processes(self):
        with suppress(FileNotFoundError):
            return {supervisor_of(node["pid"]) for node in self.status()["nodes"]}

    def status(self):
        return self.cluster.get("coordinator", "/v1/status")

    def start(self, *words):
        return self.client.start(self.build.memloop, *words)

    def ask(self, *words):
        return json.loads(self.client.run(self.build.memloop, *words, "--json").stdout)


@contextmanager
def running(root):
    settings = {
        "mapreduce.application.classpath": f"$HADOOP_CONF_DIR,$HADOOP_CONF_DIR/{ADAPTER_JAR.name}",
        "mapreduce.task.io.sort.mb": "16",
        "memloop.placement.wait": "60s",
    }
    clusters.stop(root)
    with clusters.running(Spec(root=root, pool=False, settings=settings), _Warmed) as cluster:
        yield Mixed(cluster)


@dataclass
class Sums:
    """A loop that adds `FACTS` to its state in each iteration, and maps them only once."""

    mixed: Mixed
    home: str
    directory: Path
    copies: int = 1
    options: str = ""

    def __post_init__(self):
        self.mixed.client.put(f"{self.home}/facts", FACTS * self.copies)
        self.mixed.client.put(f"{self.home}/0/start", b"cat\t4000\n")
        (self.directory / "loop.toml").write_text(LOOP.format(home=self.home, options=self.options))
        (self.directory / "map.sh").write_text(MAPPER)

    def start(self, *flags):
        file = self.directory / "loop.toml"
        return self.mixed.start("run", file, "--jar", self.mixed.build.jar, "--json", *flags)

    @contextmanager
    def failing_in(self, iteration):
        gate = self.directory / f"fail-{iteration}"
        gate.touch()
        yield
        gate.unlink()


@contextmanager
def unfinished(file, uid=NOBODY):
    """A user has synced "x" and not "y", and has the lease until the mount is killed."""
    with acting_as(uid):
        writer = os.open(file, os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(writer, b"x")
        os.fsync(writer)
        os.write(writer, b"y")
    try:
        yield
    finally:
        with suppress(OSError):
            os.close(writer)


@contextmanager
def levelling(build, state, *flags):
    command = [build.memloop, "level", f"--state-dir={state}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as leveler:
        try:
            yield leveler
        finally:
            leveler.terminate()


def describe_jobs(mixed, home, directory, on_failure=lambda: None):
    """The facts that take real jobs. `on_failure` sees the loop after its first iteration."""
    loop, found, state = Sums(mixed, home, directory), {}, directory / "state"
    coordinator = f"--coordinator={mixed.cluster.addresses['coordinator']}"

    def end(name, process):
        output, _ = process.communicate()
        found[f"{name} exits with"] = process.returncode
        return output

    with levelling(mixed.build, state, coordinator, "--dry-run"):
        with loop.failing_in(2):
            end("a loop whose step fails", loop.start())
        on_failure()
        end("a loop whose output exists", loop.start())
        last = json.loads(end("a resumed loop that does not converge", loop.start("--resume")))
        jobs = mixed.cluster.get("rm-web", "/ws/v1/cluster/apps")["apps"]["app"]
        job = max(one["id"] for one in jobs)
        found |= types("timeline", mixed.ask("timeline", job))
        status = mixed.ask("status", "--local", f"--state-dir={state}")
        # Whether a task is still listed is a matter of timing, and the timeline has their fields.
        found |= types("status --local", status | {"tasks": status["tasks"][:0]})
    explained = mixed.ask("explain", job)
    explained["nodes"] = {"NODE": explained["nodes"].popitem()[1]}
    found |= types("run", last) | types("explain", explained)
    found |= values("run's result", {key: last[key] for key in ("iteration", "distance")})
    found |= {f"profile {file.name}": True for file in state.glob("profiles/*")}
    # Its exit status depends on the machine.
    checks = json.loads(mixed.start("doctor", "--jar", mixed.build.jar, "--json").communicate()[0])
    found |= {f"doctor checks {one['check']}": True for one in checks["checks"]}
    compared = end("compare", mixed.start("compare", "--runs=1", "--json", "--", "true"))
    end("compare of a command that fails", mixed.start("compare", "--", "false"))
    return found | types("compare", json.loads(compared))
