"""Apache's terasort: one job that sorts rows of 100 bytes by their random keys."""

import shutil
from collections.abc import Mapping

from ..client import Client, Run
from .program import Command, Program, digest

_ROW_BYTES = 100


class TeraSort(Program):
    def __init__(self, client: Client, home: str, rows: int, tuning: Mapping[str, str]) -> None:
        super().__init__(client, home)
        self._rows, self._tuning = rows, tuning
        self._example = "hadoop", "jar", client.cluster.exports["HADOOP_EXAMPLES_JAR"]

    def __str__(self) -> str:
        return f"TeraSort of {self._rows:,} rows, tuning {digest(self._tuning)}"

    def settings(self, site: Mapping[str, str]) -> dict[str, str]:
        return dict(self._tuning)

    def prepare(self) -> None:
        """Teragen runs in the client, because YARN might put all of its maps on one worker."""
        made = self.local / "rows"
        here = "-Dmapreduce.framework.name=local", "-Dfs.defaultFS=file:///"
        staging = f"-Dmapreduce.jobtracker.staging.root.dir={self.local}"
        teragen = *self._example, "teragen", *here, staging, self._rows, made
        # A local job logs each task's counters before its own.
        self._checksum = self.client.run(*self.shell(), *teragen).jobs[-1]["CHECKSUM"]
        rows = b"".join(part.read_bytes() for part in sorted(made.glob("part-*")))
        shutil.rmtree(made)
        middle = self._rows // 2 * _ROW_BYTES
        self.spread(f"{self.home}/rows", [rows[:middle], rows[middle:]])

    def commands(self, iterations: int) -> list[Command]:
        return [[*self._example, "terasort", f"{self.home}/rows", f"{self.output}/sorted"]]

    def checked_result(self, iterations: int, printed: list[Run]) -> str:
        """Teravalidate, on stock Hadoop, adds a line to the checksum for each row out of order."""
        paths = f"{self.output}/sorted", f"{self.output}/report"
        self.client.run(*self.shell(), *self._example, "teravalidate", *paths)
        report = self.client.output(paths[1]).decode()
        if report != f"checksum\t{self._checksum:x}\n":
            raise self.wrong("the rows' order or checksum")
        return report
