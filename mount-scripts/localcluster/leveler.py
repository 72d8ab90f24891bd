"""A leveler for tests and benchmarks, and a job whose skew is known."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .client import Client
from .spec import MEMLOOP, ClusterError

_MAPPER = Path(__file__).with_name("busy_mapper.py")
# Long lines keep the part of a split that waits in the mapper's pipe small.
_LINE = b"%016383d\n"
LINES_A_UNIT = 500


class Leveler:
    """A running `memloop level`. What it prints goes to `log`."""

    def __init__(self, state: Path, flags: Sequence[object]) -> None:
        self.state = state
        self.log = state.with_suffix(".log")
        with self.log.open("w") as log:
            command = [str(MEMLOOP), "level", f"--state-dir={state}", *map(str, flags)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while self._ask("status").returncode != 0:
            if self.process.poll() is not None:
                raise ClusterError(f"the leveler stopped: {self.log.read_text()}")
            time.sleep(0.05)

    def _ask(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [str(MEMLOOP), *words, "--local", f"--state-dir={self.state}", "--json"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def tasks(self) -> list[Any]:
        """Those that run, in order."""
        answer = self._ask("status")
        if answer.returncode != 0:
            raise ClusterError(answer.stderr + self.log.read_text())
        tasks = json.loads(answer.stdout)["tasks"]
        return sorted(tasks, key=lambda t: (t["job"], t["phase"], t["number"], t["attempt"]))

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait()


@contextmanager
def levelling(state: Path, *flags: object) -> Iterator[Leveler]:
    leveler = Leveler(state, flags)
    try:
        yield leveler
    finally:
        leveler.stop()


def put_work(client: Client, directory: str, work: Sequence[float]) -> None:
    """The input of one map for each amount of work."""
    for number, units in enumerate(work):
        lines = (_LINE % line for line in range(round(units * LINES_A_UNIT)))
        client.put(f"{directory}/{number}", b"".join(lines))


def busy_job(client: Client, source: str, target: str, how: str, *options: str) -> list[object]:
    """The command of a streaming job whose maps do `how` (see busy_mapper.py) for each line."""
    return [
        *("hadoop", "jar", client.cluster.exports["HADOOP_STREAMING_JAR"]),
        *(
            "-Dmapreduce.job.reduces=0",
            f"-Dmapreduce.input.fileinputformat.split.minsize={1 << 40}",
        ),
        *options,
        *("-input", source, "-output", target, "-mapper", f"{sys.executable} {_MAPPER} {how}"),
    ]
