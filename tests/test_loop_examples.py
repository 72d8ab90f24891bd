"""The example loops on the real cluster, against answers that Hadoop had no part in."""

import gzip
import math
import random
import re
from collections import defaultdict

import pytest

from localcluster import graphs
from localcluster.spec import REPO
from loops import counter, example, iterations

PUBLISHED = REPO.parent / "shared" / "graphs"
UNREACHABLE = "9223372036854775807"


def test_pagerank_of_untidy_edge_lists_shuffles_them_once(client, home):
    edges = list(graphs.web(vertices=200, edges=6000))
    edges += [(edges[0][0], "sink"), ("orphan", edges[0][0])]
    spreadsheet = "".join(f'"{a}","{b}"\r\n' for a, b in edges[:3000])
    client.put(f"{home}/in/a.csv", f"\ufeffsource,target\r\n{spreadsheet}alone\r\n,b\r\n".encode())
    spaced = "".join(f"{a}  {b}\n" for a, b in edges[3000:])
    client.put(f"{home}/in/b.gz", gzip.compress(f"# links\n\n{spaced.rstrip()}".encode()))
    options = ["-Dmapreduce.job.reduces=2", "-Dmemloop.placement.wait=60s"]
    run = client.run(*example("pagerank", *options, f"{home}/in", f"{home}/out", "--threshold=1"))

    first, second = iterations(run)
    before, after = graphs.pagerank(edges, 1), graphs.pagerank(edges, 2)
    assert graphs.largest_error(client.table(f"{home}/out/ranks/2"), after) < 1e-12
    assert second["distance"] == pytest.approx(sum(abs(after[v] - before[v]) for v in after))
    assert "Skipped 2 malformed line(s)" in run.stderr
    assert second["steps"][0]["shuffled_bytes"] < 0.1 * first["steps"][0]["shuffled_bytes"]
    assert (second["hit_share"], second["locality"], second["notes"]) == (1, 1, [])
    inputs = [client.uri(f"{home}/{name}") for name in ("in", "out/ranks/0")]
    # The first join's reducers have read back the partitions that they stored, which is no hit.
    size = sum(row["bytes"] for row in client.memloop("ls", *inputs)["files"])
    assert client.memloop("explain", first["jobs"][0])["bytes"] == pytest.approx(size, rel=0.05)
    # The job before it has looked at each file's header, which has fetched the whole file.
    assert client.memloop("explain", re.search(r"job_\d+_\d+", run.stderr)[0])["hit_share"] < 0.1
    for done in (*first["steps"], *second["steps"]):
        [job] = done["jobs"]
        report = client.memloop("explain", job)
        assert (report["hit_share"], report["locality"]) == (done["hit_share"], done["locality"])
    assert (second["result"], len(second["jobs"])) == (client.uri(f"{home}/out/ranks/2"), 2)
    assert [counter(second, "REDUCES_ON_CACHED_NODE", step) for step in (0, 1)] == [2, 2]
    assert counter(second, "MAPS_SKIPPED") == counter(second, "MALFORMED") == 2
    assert client.names(f"{home}/out/ranks") == ["0", "2"]


@pytest.mark.soak
def test_descendants_end_when_nothing_new_is_found(client, home):
    client.put(f"{home}/in", b"1 2\n1 3\n2 4\n3 4\n5 1\n")
    run = client.run(*example("descendants", f"{home}/in", f"{home}/out", "--from", 1))
    assert [done["distance"] for done in iterations(run)] == [2, 2, 0]
    assert client.table(f"{home}/out/3") == {"1": "0", "2": "1", "3": "1", "4": "2"}


def lloyd(points, centroids):
    nearest = defaultdict(list)
    for point in points:
        nearest[min(centroids, key=lambda centroid: math.dist(point, centroid))].append(point)
    return [tuple(sum(x) / len(x) for x in zip(*nearest[at], strict=True)) for at in centroids]


@pytest.mark.soak
def test_kmeans_in_python_streaming(client, home):
    rng = random.Random(1)
    points = [(rng.gauss(rng.choice([0, 5]), 2), rng.gauss(0, 2)) for _ in range(2000)]
    rows = "".join(f"{x},{y}\r\n" for x, y in points)
    client.put(f"{home}/in/points.csv", f"\ufeffx,y\r\n# made up\r\n{rows}1,2,3\r\n#N/A,1".encode())
    settings = {"points": f"{home}/in", "output": f"{home}/out", "iterations": 2}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    file = REPO / "hadoop/examples/kmeans/loop.toml"
    _, last = iterations(client.run("memloop", "run", file, *flags, "--json"))

    before = lloyd(points, points[:3])
    after = lloyd(points, before)
    found = [float(x) for row in client.table(f"{home}/out/2").values() for x in row.split()]
    wanted = [x for centroid in after for x in centroid]
    assert found == pytest.approx(wanted, rel=1e-9)
    moves = zip(wanted, (x for centroid in before for x in centroid), strict=True)
    assert last["distance"] == pytest.approx(max(abs(a - b) for a, b in moves))
    assert (counter(last, "malformed"), counter(last, "MAPS_SKIPPED")) == (2, 0)
    assert last["hit_share"] == 1


def published(name):
    if not PUBLISHED.is_dir():
        pytest.skip(f"NOT TESTED: the published graphs are not in {PUBLISHED}")
    return (PUBLISHED / name).read_bytes()


def answer(name):
    return dict(line.split() for line in published(name).decode().splitlines())


@pytest.mark.soak
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("graph", "flag", "count", "tolerance"),
    [
        ("gnutella31.edges", "--undirected", 10, 1e-9),
        ("graphalytics-directed.adjacency", "--adjacency", 14, 1e-4),
    ],
)
def test_published_pagerank(client, home, graph, flag, count, tolerance):
    client.put(f"{home}/in", published(graph))
    client.run(*example("pagerank", f"{home}/in", f"{home}/out", flag, "--iterations", count))
    wanted = {v: float(rank) for v, rank in answer(f"{graph.split('.')[0]}.pagerank").items()}
    assert graphs.largest_error(client.table(f"{home}/out/ranks/{count}"), wanted) <= tolerance


@pytest.mark.soak
@pytest.mark.timeout(1200)
def test_published_search(client, home):
    client.put(f"{home}/in", published("gnutella31.edges"))
    run = client.run(*example("descendants", f"{home}/in", f"{home}/out", "--from", 6))
    wanted = {v: hops for v, hops in answer("gnutella31.bfs").items() if hops != UNREACHABLE}
    assert client.table(f"{home}/out/{len(iterations(run))}") == wanted
