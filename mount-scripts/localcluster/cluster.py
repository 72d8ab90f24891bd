"""Starts and stops a local cluster."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import jars, processes, site
from .spec import ADAPTER_JAR, EXAMPLES_JAR, MEMLOOP, ClusterError, Host, Spec

_DAEMONS = {
    "namenode": "org.apache.hadoop.hdfs.server.namenode.NameNode",
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "journalnode": "org.apache.hadoop.hdfs.qjournal.server.JournalNode",
    "router": "org.apache.hadoop.hdfs.server.federation.router.DFSRouter",
    "resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
    "historyserver": "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
}
# The namespaces of a federation must share one cluster id.
_FORMAT = ("-format", "-clusterid", "local")
_START_SECONDS = 180
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def stop(root: Path) -> None:
    """Ends every process and mount of the cluster in `root`. Its logs stay."""
    processes.kill_all(root)
    processes.detach_mounts(root)
    (root / "env").unlink(missing_ok=True)


def raise_on_termination() -> None:
    """Makes SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that clean-up runs."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def exit_status_of(name: str, program: Callable[[], None]) -> int:
    """Runs a program that uses a cluster, and says in one message why it has ended early."""
    raise_on_termination()
    try:
        program()
    except ClusterError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{name}: interrupted; nothing is left running", file=sys.stderr)
        return 130
    return 0


@contextmanager
def running(spec: Spec, kind: "type[Cluster] | None" = None) -> Iterator["Cluster"]:
    """A cluster that lasts as long as the `with` block."""
    cluster = (kind or Cluster)(spec)
    cluster.start()
    try:
        yield cluster
    finally:
        cluster.stop()


class Cluster:
    """The processes of one cluster, as seen by the program that started them."""

    # The names in `addresses` that a kind of cluster needs besides the usual ones.
    more_services: Sequence[str] = ()

    def __init__(self, spec: Spec) -> None:
        if not re.fullmatch(r"[\w./+@-]+", str(spec.root)):
            raise ClusterError(
                f"Hadoop cannot run in {spec.root}: its scripts do not quote paths."
                " Move the checkout to a path without spaces or punctuation."
            )
        self.spec = spec
        self.jars = jars.install(spec.hadoop_version)
        self.addresses = site.pick_addresses(spec, self.more_services)
        self.store = f"hdfs://{self.addresses['namenode']}"
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._java_home = Path(shutil.which("java") or "java").resolve().parents[1]

    @property
    def exports(self) -> dict[str, str]:
        """What the `env` file exports, apart from PATH."""
        spec = self.spec
        return {
            "HADOOP_CONF_DIR": str(spec.conf_dir("memloop")),
            "HADOOP_STOCK_CONF_DIR": str(spec.conf_dir("stock")),
            "MEMLOOP_COORDINATOR": self.addresses["coordinator"],
            "MEMLOOP_MOUNTS": ":".join(str(spec.mountpoint(w.name)) for w in spec.workers),
            "HADOOP_EXAMPLES_JAR": str(self.jars.named("hadoop-mapreduce-examples")),
            "HADOOP_STREAMING_JAR": str(self.jars.named("hadoop-streaming")),
            "MEMLOOP_EXAMPLES_JAR": str(EXAMPLES_JAR),
        }

    @property
    def env(self) -> dict[str, str]:
        """The environment of a client, which ends with the cluster."""
        return {
            **os.environ,
            **self.exports,
            "PATH": f"{self.spec.root / 'bin'}:{os.environ['PATH']}",
            "JAVA_HOME": str(self._java_home),
            "XDG_STATE_HOME": str(self.spec.root / "client/state"),
            processes.MARKER: str(self.spec.root),
        }

    def start(self) -> None:
        """Starts an empty cluster, or leaves nothing behind."""
        root = self.spec.root
        if processes.members(root):
            raise ClusterError(f"a cluster is running in {root}; stop it with `make cluster-down`")
        processes.detach_mounts(root)
        shutil.rmtree(root, ignore_errors=True)
        try:
            self._configure()
            self._start_all()
            lines = [f"export {key}={shlex.quote(value)}\n" for key, value in self.exports.items()]
            (root / "env").write_text("".join(lines) + f'export PATH="{root}/bin:$PATH"\n')
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            stop(self.spec.root)
            for daemon in self.daemons.values():
                daemon.wait()
        finally:
            signal.signal(signal.SIGINT, previous)

    def kill(self, name: str) -> None:
        """Kills one daemon, such as `coordinator` or `worker1-mount`."""
        daemon = self.daemons.pop(name)
        children = processes.children(daemon.pid) if name.endswith("-mount") else []
        daemon.kill()
        daemon.wait()
        processes.kill_and_wait(children)

    def start_coordinator(self) -> None:
        listen = ["--listen", self.addresses["coordinator"]]
        # A namespace of the cluster's own making is as private as loopback.
        insecure = ["--insecure"] if self.spec.master.netns else []
        state = f"--coordinator-state-dir={self.spec.root / 'coordinator'}"
        command = [str(MEMLOOP), "coordinator", *listen, *insecure, state]
        self.spawn("coordinator", self.spec.master, command)

    def start_mount(self, worker: Host, flags: Sequence[str] | None = None) -> None:
        mountpoint = self.spec.mountpoint(worker.name)
        command = [
            *(str(MEMLOOP), "mount", self.store, str(mountpoint), "--foreground"),
            *("--coordinator", self.addresses["coordinator"], "--node-name", worker.name),
            *("--cache-dir", str(self.spec.root / worker.name / "cache")),
            *(self.spec.mount_flags if flags is None else flags),
        ]
        self.spawn(f"{worker.name}-mount", worker, command)

    def start_mounts(self) -> None:
        for worker in self.spec.workers:
            self.start_mount(worker)
        self.await_mounts()

    def start_hadoop(self, host: Host, daemon: str) -> None:
        self.spawn(f"{host.name}-{daemon}", host, self.java(host, daemon))

    def format_hdfs(self, *options: str) -> None:
        master = self.spec.master
        self.spawn("format", master, [*self.java(master, "namenode"), *options, *_FORMAT])
        if self.daemons.pop("format").wait() != 0:
            raise self._failure("format")

    def start_name_node(self) -> None:
        self.format_hdfs()
        self.start_hadoop(self.spec.master, "namenode")

    def await_data_nodes(self) -> None:
        self.await_data_nodes_at("webhdfs")

    def await_data_nodes_at(self, service: str) -> None:
        self._await(
            "the DataNodes",
            service,
            "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState",
            lambda answer: answer["beans"][0]["NumLiveDataNodes"],
        )

    def start_worker(self, worker: Host) -> None:
        """Brings back a worker whose daemons were killed."""
        # The NameNode takes a killed DataNode for live, until it registers with a new port.
        known = self._data_nodes()
        for daemon in ("datanode", "nodemanager"):
            self.start_hadoop(worker, daemon)
        self.start_mount(worker)
        self.await_mounts()
        self.await_node_managers()
        self.await_that("the DataNode", lambda: bool(self._data_nodes() - known))

    def _data_nodes(self) -> set[tuple[str, str]]:
        """The data and HTTP addresses of each."""
        [info] = self.get("webhdfs", "/jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo")["beans"]
        live = json.loads(info["LiveNodes"]).values()
        return {(node["xferaddr"], node["infoAddr"]) for node in live}

    def await_mounts(self) -> None:
        """Waits until every worker's mount has reported to the coordinator."""
        self._await("the mounts", "coordinator", "/v1/status", lambda status: len(status["nodes"]))

    def await_node_managers(self) -> None:
        self._await(
            "the NodeManagers",
            "rm-web",
            "/ws/v1/cluster/metrics",
            lambda answer: answer["clusterMetrics"]["activeNodes"],
        )

    def await_history_server(self) -> None:
        self.await_that(
            "the history server", lambda: bool(self.get("history-web", "/ws/v1/history"))
        )

    def get(self, service: str, path: str) -> Any:
        """The JSON that one of the master's services has at `path`."""
        with _direct.open(f"http://{self.addresses[service]}{path}", timeout=10) as answer:
            return json.load(answer)

    def locate(self, path: str) -> tuple[str, str]:
        """The WebHDFS address of the NameNode that has a file, and the file's path there."""
        return self.addresses["webhdfs"], path

    def through(self, name_node: str) -> "Cluster":
        """The cluster as a client of only that NameNode sees it, where there are several."""
        view = Cluster(self.spec)
        view.addresses = self.addresses | {
            "namenode": self.addresses[name_node],
            "webhdfs": self.addresses[f"{name_node}-web"],
        }
        view.store = f"hdfs://{self.addresses[name_node]}"
        return view

    def _configure(self) -> None:
        spec = self.spec
        for directory in ("bin", "logs", "client/tmp"):
            (spec.root / directory).mkdir(parents=True)
        for worker in spec.workers:
            spec.mountpoint(worker.name).mkdir(parents=True)
        ask = [
            *(str(MEMLOOP), "hadoop-conf", "--json"),
            *("--coordinator", self.addresses["coordinator"]),
            *("--mountpoint", str(spec.mountpoint("${env.NM_HOST}"))),
            *(["--pool"] if spec.pool else []),
        ]
        # Not this machine's own Hadoop configuration, to which the settings would be fitted.
        env = {**os.environ, "HADOOP_CONF_DIR": str(spec.conf_dir("stock"))}
        switch = json.loads(subprocess.check_output(ask, env=env))
        site.write_all(spec, self.jars, self.addresses, switch)
        (spec.root / "bin" / "memloop").symlink_to(MEMLOOP)
        for tool in ("hadoop", "hdfs", "yarn", "mapred"):
            shutil.copy(Path(__file__).with_name("hadoop.sh"), spec.root / "bin" / tool)
        (spec.root / "hadoop-env.sh").write_text(
            f"cluster_jars={self.jars.all}:{ADAPTER_JAR}\n"
            f"cluster_conf={spec.conf_dir('memloop')}\n"
            f"cluster_java_options='{self._java_options(spec.master, 'client')}'\n"
        )

    def _start_all(self) -> None:
        master, workers = self.spec.master, self.spec.workers
        self.start_coordinator()
        if self.spec.yarn:
            self.start_hadoop(master, "resourcemanager")
        self.start_name_node()
        for worker in workers:
            self.start_hadoop(worker, "datanode")
        self.await_data_nodes()
        if self.spec.mounts:
            self.start_mounts()
        if self.spec.yarn:
            self.start_hadoop(master, "historyserver")
            # After the mounts, since their local directories may be on scratch/.
            for worker in workers:
                self.start_hadoop(worker, "nodemanager")
            self.await_node_managers()
            self.await_history_server()

    def _java_options(self, host: Host, owner: str) -> str:
        return (
            f"{self.jars.java_options} -XX:TieredStopAtLevel=1"
            f" -Djdk.net.hosts.file={self.spec.hosts_file(host.name)}"
            f" -Djava.io.tmpdir={self.spec.tmp_dir(owner)}"
        )

    def java(self, host: Host, daemon: str, more_jars: Sequence[Path] = ()) -> list[str]:
        self.spec.tmp_dir(host.name).mkdir(parents=True, exist_ok=True)
        options = self._java_options(host, host.name).split()
        if daemon == "datanode":
            options.remove("-XX:TieredStopAtLevel=1")  # it moves every byte that is measured
        class_path = ":".join(map(str, [self.jars.all, self.spec.conf_dir(host.name), *more_jars]))
        logs = f"-Dhadoop.log.dir={self.spec.root / 'logs'}"
        return ["java", "-Xmx768m", logs, *options, "-cp", class_path, _DAEMONS[daemon]]

    def spawn(self, name: str, host: Host, command: list[str]) -> None:
        with self.spec.log(name).open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                [*host.launcher, *command],
                env={**self.env, "HADOOP_CONF_DIR": str(self.spec.conf_dir(host.name))},
                cwd=self.spec.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _await(self, what: str, service: str, path: str, ready: Callable[[Any], int]) -> None:
        """Waits until `ready` counts every worker in the service's answer."""
        self.await_that(what, lambda: ready(self.get(service, path)) >= len(self.spec.workers))

    def await_that(self, what: str, has_started: Callable[[], bool]) -> None:
        """Waits for a part of the cluster, and fails as soon as any daemon has ended."""
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            for name, daemon in self.daemons.items():
                if daemon.poll() is not None:
                    raise self._failure(name)
            with suppress(OSError, LookupError, ValueError):
                if has_started():
                    return
            time.sleep(0.2)
        logs = self.spec.root / "logs"
        raise ClusterError(f"{what} did not start in {_START_SECONDS} s; the logs are in {logs}")

    def _failure(self, name: str) -> ClusterError:
        log = self.spec.log(name)
        return ClusterError(f"{name} stopped. The end of {log}:\n{log.read_text()[-2000:]}")
