"""The PageRank example's jobs, run by a plain for-loop that declares nothing."""

from collections.abc import Mapping

from .. import graphs
from ..client import Client, Run
from ..spec import EXAMPLES_JAR, ClusterError
from .design import REUSE_KEY, Design
from .program import EXAMPLES_PACKAGE, Command, Program, digest


class PlainPageRank(Program):
    prints_seconds = True

    def __init__(
        self, client: Client, home: str, graph: list[graphs.Edge], tuning: Mapping[str, str]
    ) -> None:
        super().__init__(client, home)
        self.edges, self.start, self.edge_count = f"{home}/edges", f"{home}/start", len(graph)
        self._graph, self._tuning = graph, tuning
        self._answers: dict[int, dict[str, float]] = {}
        self.class_path = [str(EXAMPLES_JAR), str(self.packed("PlainPageRank"))]

    def __str__(self) -> str:
        return f"PlainPageRank of {self.edge_count:,} edges, tuning {digest(self._tuning)}"

    def settings(self, site: Mapping[str, str]) -> dict[str, str]:
        return dict(self._tuning)

    def prepare(self) -> None:
        middle = len(self._graph) // 2
        halves = self._graph[:middle], self._graph[middle:]
        self.spread(self.edges, [graphs.as_text(half) for half in halves])
        vertices = sorted({vertex for edge in self._graph for vertex in edge})
        self.spread(self.start, ["".join(f"{name}\t1\n" for name in vertices).encode()])

    def commands(self, iterations: int) -> list[Command]:
        paths = self.edges, self.start, self.output
        return [["hadoop", f"{EXAMPLES_PACKAGE}.PlainPageRank", *paths, iterations]]

    def check_jobs(self, design: Design, iterations: int, printed: list[Run]) -> None:
        """With the flag, every join but the first skips maps. Without it, none does."""
        joins = printed[0].jobs[::2]
        skipped = [join.get("Maps skipped", 0) for join in joins]
        reuses = REUSE_KEY in dict(design.overrides)
        if [count > 0 for count in skipped] != [False] + [reuses] * (iterations - 1):
            raise ClusterError(
                f"{'every join but the first' if reuses else 'no join'} should have skipped maps,"
                f" but they skipped {skipped}; see {self.local / 'client.log'}"
            )

    def checked_result(self, iterations: int, printed: list[Run]) -> dict[str, str]:
        found = self.client.table(f"{self.output}/ranks/{iterations}")
        if not self.are_right(found, iterations):
            raise self.wrong("a rank")
        return found

    def are_right(self, ranks: Mapping[str, str], iterations: int) -> bool:
        if iterations not in self._answers:
            self._answers[iterations] = graphs.pagerank(self._graph, iterations)
        return graphs.largest_error(ranks, self._answers[iterations]) <= 1e-9
