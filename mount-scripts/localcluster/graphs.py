"""Made-up graphs, and the examples' answers computed without Hadoop."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

Edge = tuple[str, str]

# Degrees that fall with rank to these powers have the tails of the web's: 2.1 in, and 2.7 out.
_IN_DEGREE_POWER = 1 / 1.1
_OUT_DEGREE_POWER = 1 / 1.7


def web(vertices: int, edges: int) -> Iterator[Edge]:
    """About `edges` links between pages with URLs, each page's together as a crawler has them."""
    rng = random.Random(0)
    names = [
        f"https://www.site{rng.randrange(vertices // 50 + 1)}.example.org"
        f"/articles/{rng.randrange(2000, 2026)}/{rng.getrandbits(32):08x}-{number}.html"
        for number in range(vertices)
    ]
    pull = list(accumulate(rank**-_IN_DEGREE_POWER for rank in range(1, vertices + 1)))
    push = [rank**-_OUT_DEGREE_POWER for rank in range(1, vertices + 1)]
    rng.shuffle(push)
    per_push = edges / sum(push)
    for number in rng.sample(range(vertices), vertices):
        degree = int(push[number] * per_push + rng.random())
        for target in rng.choices(names, cum_weights=pull, k=degree):
            yield names[number], target


def as_text(edges: Sequence[Edge]) -> bytes:
    return "".join(f"{source}\t{target}\n" for source, target in edges).encode()


def pagerank(edges: Sequence[Edge], iterations: int, damping: float = 0.85) -> dict[str, float]:
    """The rank of sinks is spread over all vertices."""
    degree = Counter(source for source, _ in edges)
    vertices = {vertex for edge in edges for vertex in edge}
    ranks = dict.fromkeys(vertices, 1 / len(vertices))
    for _ in range(iterations):
        sunk = sum(rank for vertex, rank in ranks.items() if vertex not in degree)
        moved = dict.fromkeys(vertices, (1 - damping + damping * sunk) / len(vertices))
        for source, target in edges:
            moved[target] += damping * ranks[source] / degree[source]
        ranks = moved
    return ranks


def depths(edges: Sequence[Edge], start: str, levels: int) -> dict[str, float]:
    """The hops from `start` to each vertex in the first `levels` levels of a search."""
    found = {start: 0.0}
    for depth in range(1, levels):
        found |= {to: depth for at, to in edges if found.get(at) == depth - 1 and to not in found}
    return found


def largest_error(found: Mapping[str, str], wanted: Mapping[str, float]) -> float:
    """The largest relative error; infinite if the vertices differ or a value is not a number."""
    if found.keys() != wanted.keys():
        return float("inf")
    errors = (abs(float(found[key]) - value) / (abs(value) or 1) for key, value in wanted.items())
    return max(error if error >= 0 else float("inf") for error in errors)
