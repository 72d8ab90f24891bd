"""One iteration of k-means, as a Hadoop streaming job. Nothing here knows MemLoop.

A point is a line of numbers. A centroid is a line with its name, a tab and its numbers.
"""

import io
import math
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

Point = tuple[float, ...]

CENTROIDS = "centroids"
# A spreadsheet's error, such as #N/A, is no comment.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
MALFORMED_LINES_LOGGED = 10


def parse(line: str) -> Point | None:
    """Empty for a blank line or a comment; None for a line that is not all numbers."""
    if "\0" in line:
        sys.exit("kmeans: the points are not UTF-8 text; save them as UTF-8")
    text = COMMENT.sub("", line).strip("\ufeff").strip().rstrip(",;")
    # Beside semicolons or tabs, a comma is part of a number, and must not make two of it.
    separator = ";" if ";" in text else r"\s+" if "\t" in text else r"\s*,\s*|\s+"
    try:
        point = tuple(float(word.strip('"')) for word in re.split(separator, text) if text)
    except ValueError:
        return None
    return point if all(map(math.isfinite, point)) else None


def lines_of(stream: Iterable[bytes]) -> Iterator[str]:
    for line in stream:
        yield from io.StringIO(line.decode(errors="replace"), newline=None)


def as_text(point: Iterable[float]) -> str:
    return " ".join(map(repr, point))


def read_centroids() -> dict[str, Point]:
    centroids = {}
    for file in sorted(Path(CENTROIDS).glob("[!._]*")):
        for line in filter(str.strip, file.read_text(encoding="utf-8-sig").splitlines()):
            name, _, numbers = line.partition("\t")
            centroids[name] = parse(numbers) or sys.exit(f"kmeans: a bad centroid: {line!r}")
    return dict(sorted(centroids.items()))


def assign() -> None:
    """The mapper. For each centroid it writes the count and the sum of its nearest points."""
    centroids = read_centroids()
    width = len(next(iter(centroids.values())))
    sums = {name: [0.0] * (1 + width) for name in centroids}
    may_be_header = os.environ.get("mapreduce_map_input_start") == "0"  # noqa: SIM112
    malformed = 0
    for line in lines_of(sys.stdin.buffer):
        point = parse(line)
        if point == ():
            continue
        if point and len(point) == width:
            total = sums[min((math.dist(point, at), name) for name, at in centroids.items())[1]]
            total[:] = [a + b for a, b in zip(total, (1, *point), strict=True)]
        elif point or not may_be_header:
            malformed += 1
            if malformed <= MALFORMED_LINES_LOGGED:
                print(f"skipped a malformed line: {line[:200]!r}", file=sys.stderr)
        may_be_header = False
    print(f"reporter:counter:kmeans,malformed,{malformed}", file=sys.stderr)
    for name, total in sums.items():
        print(f"{name}\t{as_text(total)}")


def move() -> None:
    """The reducer. A centroid that has no points stays where it is."""
    centroids = read_centroids()
    rows = (line.split("\t") for line in sys.stdin)
    for name, group in groupby(rows, key=lambda row: row[0]):
        columns = zip(*(map(float, row[1].split()) for row in group), strict=True)
        count, *total = map(math.fsum, columns)
        print(f"{name}\t{as_text([x / count for x in total] if count else centroids[name])}")


def first_points(lines: Iterable[str], k: int) -> list[Point]:
    """The first `k` points that differ and are as wide as one another."""
    by_width: dict[int, dict[Point, None]] = {}
    for point in filter(None, map(parse, lines)):
        found = by_width.setdefault(len(point), {})
        found[point] = None
        if len(found) == k:
            return list(found)
    sys.exit(f"kmeans: the input has fewer than {k} different lines of numbers such as 1234.5")


def seed(points: str, directory: str, k: int) -> None:
    show = ["hadoop", "fs", "-text", f"{points}/[^._]*", points]
    with subprocess.Popen(show, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
        try:
            chosen = first_points(lines_of(reader.stdout or []), k)
        finally:
            reader.kill()
    text = "".join(f"{number}\t{as_text(point)}\n" for number, point in enumerate(chosen))
    put = ["hadoop", "fs", "-put", "-", f"{directory}/part-00000"]
    subprocess.run(put, input=text, text=True, check=True)


def submit(points: str, before: str, after: str, k: str) -> None:
    """Runs the job. Unless OUTPUT/0 has centroids, the first `k` points are taken for them."""
    if not k.isdecimal() or int(k) < 1:
        sys.exit(f"kmeans: k must be a whole number of at least 1, not {k!r}")
    if not re.fullmatch(r"(hdfs://[\w.:-]*)?/[\w./=+@-]+", before):
        sys.exit("kmeans: the output must be an absolute path without spaces or punctuation")
    if before.endswith("/0") and subprocess.call(["hadoop", "fs", "-test", "-e", before]) != 0:
        seed(points, before, int(k))
    uri = before if before.startswith("hdfs:") else f"hdfs://{before}"
    job = ["-D", "mapreduce.job.name=kmeans", "-files", f"kmeans.py,{uri}#{CENTROIDS}"]
    job += ["-input", points, "-output", after]
    job += ["-mapper", "python3 kmeans.py assign", "-reducer", "python3 kmeans.py move"]
    os.execvp("mapred", ["mapred", "streaming", *job])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["assign"]:
            assign()
        case ["move"]:
            move()
        case ["submit", points, before, after, k]:
            submit(points, before, after, k)
        case _:
            sys.exit("Usage: memloop run loop.toml --set points=PATH --set output=PATH --set k=N")
