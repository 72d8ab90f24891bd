"""Tiny jobs, each a word count with one map and one reducer."""

import random
from collections import Counter

from ..client import Run
from .program import EXAMPLES_PACKAGE, Command, Program

_LINES = 200


class _WordCounts(Program):
    """Iteration N counts the one small input into `output`/N."""

    def prepare(self) -> None:
        rng = random.Random(0)
        lines = [[f"word{rng.randrange(100)}" for _ in range(8)] for _ in range(_LINES)]
        counts = Counter(word for line in lines for word in line)
        self._counts = {word: str(count) for word, count in counts.items()}
        self.spread(f"{self.home}/in", ["".join(f"{' '.join(line)}\n" for line in lines).encode()])

    def checked_result(self, iterations: int, printed: list[Run]) -> list[dict[str, str]]:
        found = [self.client.table(f"{self.output}/{number}") for number in range(iterations)]
        if any(counts != self._counts for counts in found):
            raise self.wrong("a word count")
        return found


class ShellLoop(_WordCounts):
    """A `hadoop jar` command for each job, which is Apache's example."""

    def commands(self, iterations: int) -> list[Command]:
        example = ["hadoop", "jar", self.client.cluster.exports["HADOOP_EXAMPLES_JAR"], "wordcount"]
        return [[*example, f"{self.home}/in", f"{self.output}/{n}"] for n in range(iterations)]


class ForLoop(_WordCounts):
    """One Java driver for all jobs."""

    prints_seconds = True

    def commands(self, iterations: int) -> list[Command]:
        driver = ["hadoop", "jar", self.packed("TinyJobs"), f"{EXAMPLES_PACKAGE}.TinyJobs"]
        return [[*driver, f"{self.home}/in", self.output, iterations]]
