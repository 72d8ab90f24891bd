"""PageRank rewritten for Apache Spark, and tuned as its users would tune it."""

from collections.abc import Mapping

from .. import spark
from ..client import Run
from ..jars import run_tool
from .pagerank import PlainPageRank
from .program import Command, Program, digest

_CLASS = "SparkPageRank"
_SETTINGS = {
    # A worker has room for only one such executor.
    "executor.instances": 2,
    "executor.cores": 1,
    "executor.memory": "3g",
    "default.parallelism": 2,
    # The links stay where they are first cached, so both executors must be there by then.
    "scheduler.minRegisteredResourcesRatio": 1,
    "serializer": "org.apache.spark.serializer.KryoSerializer",
    "kryo.referenceTracking": "false",
    "kryo.unsafe": "true",
    "shuffle.file.buffer": "128k",
    "buffer.size": 131072,
    # The heartbeats and polls that every design has.
    "yarn.report.interval": "100ms",
    "yarn.scheduler.heartbeat.interval-ms": "100ms",
    "yarn.scheduler.initial-allocation.interval": "100ms",
}
_COMMON_OPTIONS = "-XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true"
# As in the other designs, only the JVMs that run tasks have the full compiler.
_JAVA_OPTIONS = {
    "driver": f"{_COMMON_OPTIONS} -XX:TieredStopAtLevel=1",
    "yarn.am": f"{_COMMON_OPTIONS} -XX:TieredStopAtLevel=1",
    "executor": f"{_COMMON_OPTIONS} -Xms3g",
}


class SparkPageRank(Program):
    """It reads the files of `original`, which must be prepared, and must give the same ranks."""

    prints_seconds = True

    def __init__(self, original: PlainPageRank, home: str) -> None:
        super().__init__(original.client, home)
        self._original = original
        self._archive = self.local / "spark.jsa"
        self.class_path = [spark.class_path()]

    def __str__(self) -> str:
        tuning = digest(_SETTINGS | _JAVA_OPTIONS)
        return f"{_CLASS} of {self._original.edge_count:,} edges, tuning {tuning}"

    def prepare(self) -> None:
        self._jar_path = self.compiled(_CLASS)
        self._share_classes()

    def _share_classes(self) -> None:
        """Archives what a run on a tiny graph loads, since Hadoop's JVMs have such an archive."""
        edges, start = f"{self.home}/edges", f"{self.home}/start"
        self.spread(edges, [b"a\tb\n", b"b\tc\n"])
        self.spread(start, [b"a\t1\nb\t1\nc\t1\n"])
        listing = self._submit(f"-XX:DumpLoadedClassList={self.local}/loaded-%p")
        self.client.run(*self.shell(), *listing, edges, start, self.output, 2)
        # A class's id holds only within one JVM's list.
        loaded = dict.fromkeys(
            line.partition(" id: ")[0]
            for file in self.local.glob("loaded-*")
            for line in file.read_text().splitlines()
        )
        classes = self.local / "classes"
        classes.write_text("".join(f"{line}\n" for line in loaded))
        dump = [f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={self._archive}"]
        java = ["java", *_COMMON_OPTIONS.split(), "-cp", spark.class_path()]
        run_tool("archive Spark's classes", [*java, "-Xshare:dump", *dump])

    def _submit(self, more_options: str) -> list[str]:
        # Class-data sharing needs the archived jars first. The master takes the driver's path.
        first = {f"{jvm}.extraClassPath": spark.class_path() for jvm in ("driver", "executor")}
        scratch = {"local.dir": self.client.cluster.spec.tmp_dir("client")}
        settings: Mapping[str, object] = _SETTINGS | first | scratch
        java = {jvm: f"{options} {more_options}" for jvm, options in _JAVA_OPTIONS.items()}
        command = spark.submit(self.client.cluster, settings, java)
        return [*command, "--class", _CLASS, f"local:{self._jar_path}"]

    def commands(self, iterations: int) -> list[Command]:
        # With `on`, a JVM that cannot use the archive fails, and does not merely start slowly.
        submit = self._submit(f"-Xshare:on -XX:SharedArchiveFile={self._archive}")
        return [[*submit, self._original.edges, self._original.start, self.output, iterations]]

    def checked_result(self, iterations: int, printed: list[Run]) -> dict[str, str]:
        found = self.client.table(f"{self.output}/ranks/{iterations}")
        if not self._original.are_right(found, iterations):
            raise self.wrong("a rank")
        return found
