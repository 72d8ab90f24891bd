"""What every program has: an input, commands, and a check of their result."""

import shutil
import time
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..client import Client, Run
from ..jars import run_tool
from ..site import write_dir
from ..spec import EXAMPLES_JAR, ClusterError
from . import yarn
from .design import Design, Engine

Command = Sequence[object]
EXAMPLES_PACKAGE = "io.memloop.examples"


def digest(settings: Mapping[str, object]) -> str:
    """A short name for settings, which changes when any of them does."""
    return f"{zlib.crc32(repr(sorted(settings.items())).encode()):08x}"


@dataclass(frozen=True)
class Outcome:
    """One run, whose result was right."""

    seconds: float
    printed: list[Run]
    result: Any
    # The YARN applications that it started.
    applications: list[str]


class Program(ABC):
    """Its files are under `home` in HDFS, and under `local` on this machine."""

    # Whether its output is a line for each iteration, with the number and the seconds.
    prints_seconds = False

    def __init__(self, client: Client, home: str) -> None:
        self.client, self.home = client, home
        self.output = f"{home}/out"
        self.local = client.cluster.spec.root / "programs" / home.strip("/")
        self.local.mkdir(parents=True)
        self.class_path: list[str] = []
        self.client_java_options = ""

    def __str__(self) -> str:
        """The name under which its runs are recorded."""
        return type(self).__name__

    @abstractmethod
    def prepare(self) -> None:
        """Makes the input, once for all runs."""

    @abstractmethod
    def commands(self, iterations: int) -> Sequence[Command]:
        """What a user would type, one after another."""

    @abstractmethod
    def checked_result(self, iterations: int, printed: list[Run]) -> Any:
        """Raises ClusterError if it differs from what is computed without Hadoop."""

    def settings(self, site: Mapping[str, str]) -> dict[str, str]:
        """What the program adds to the site's settings, in every design."""
        return {}

    def check_jobs(self, design: Design, iterations: int, printed: list[Run]) -> None:  # noqa: B027
        """Raises ClusterError if the jobs' counters show that the design was not in effect."""

    def iteration_seconds(self, outcome: Outcome) -> list[float]:
        lines = outcome.printed[0].stdout.splitlines() if self.prints_seconds else []
        return [float(line.split()[1]) for line in lines]

    def run(
        self, design: Design, iterations: int = 1, then: Callable[[], None] = lambda: None
    ) -> Outcome:
        """Times the commands, calls `then`, and checks the result, which can take a while."""
        cluster = self.client.cluster
        self.client.request("DELETE", "DELETE", self.output, recursive="true")
        shell, commands = self.shell(design), self.commands(iterations)
        earlier = yarn.applications(cluster)
        began = time.monotonic()
        printed = [self.client.run(*shell, *command) for command in commands]
        seconds = time.monotonic() - began
        started = {n: app for n, app in yarn.applications(cluster).items() if n not in earlier}
        (self.local / "client.log").write_text("".join(run.stderr for run in printed))
        self._check_engine(design.application_type, started)
        self.check_jobs(design, iterations, printed)
        then()
        return Outcome(seconds, printed, self.checked_result(iterations, printed), list(started))

    def _check_engine(self, engine: Engine, started: Mapping[str, Any]) -> None:
        """Only a pool that was there before can have run jobs without a new application."""
        kinds = {report["applicationType"] for report in started.values()}
        if engine is Engine.POOL and yarn.live_pools(self.client.cluster):
            kinds.add(engine.value)
        if kinds != {engine}:
            raise ClusterError(
                f"all jobs should have run in {engine}, but the applications were of types"
                f" {sorted(kinds)}; see {self.local / 'client.log'}"
            )

    def shell(self, design: Design | None = None) -> list[str]:
        """The words that run a command as a client of that design, or else of stock Hadoop."""
        design = design or Design(Engine.STOCK)
        site, conf = design.settings(self.client.cluster), self.local / "conf"
        shutil.rmtree(conf, ignore_errors=True)
        write_dir(conf, site | self.settings(site))
        return [
            *("env", f"--chdir={self.local}", f"HADOOP_CONF_DIR={conf}"),
            f"HADOOP_CLASSPATH={':'.join([*self.class_path, *design.class_path])}",
            f"HADOOP_CLIENT_OPTS={self.client_java_options}",
        ]

    def spread(self, directory: str, parts: Sequence[bytes]) -> None:
        """Puts a file for each part: on the workers in turn, if each has its own namespace."""
        workers = self.client.cluster.spec.workers
        for number, data in enumerate(parts):
            worker, path = workers[number % len(workers)], f"{directory}/part-{number}"
            if worker.netns:
                self.client.put_on(worker, path, data)
            else:
                self.client.put(path, data)

    def compiled(self, name: str) -> Path:
        """A jar of one class of the `java` directory, which may use the program's class path."""
        source, classes = Path(__file__).with_name("java") / f"{name}.java", self.local / name
        class_path = ":".join([str(self.client.cluster.jars.all), *self.class_path])
        options = ["-proc:none", "-cp", class_path, "-d", str(classes)]
        run_tool(f"compile {source}", ["javac", *options, str(source)])
        return self._jar(name, classes)

    def packed(self, name: str) -> Path:
        """A jar of one class of the examples' tests."""
        return self._jar(name, EXAMPLES_JAR.with_name("test-classes"))

    def _jar(self, name: str, classes: Path) -> Path:
        path = self.local / f"{name}.jar"
        with zipfile.ZipFile(path, "w") as jar:
            for file in classes.rglob(f"{name}*.class"):
                jar.write(file, file.relative_to(classes))
        return path

    def wrong(self, what: str) -> ClusterError:
        return ClusterError(
            f"{type(self).__name__}: {what} differs from an independent computation"
        )
