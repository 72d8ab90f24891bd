"""The manual against the product. test_install.py runs the examples of deploying.md."""

import re
import subprocess

import pytest

from localcluster.graphs import as_text, web
from localcluster.leveler import levelling
from localcluster.spec import ADAPTER_JAR, REPO
from manual import PAGES, blocks, with_names
from support import memloop, need_root

EXAMPLE_JOB = "job_1700000000000_0007"


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
                assert anchor in anchors, (page.name, anchor)


def test_the_manual_has_every_command_flag_and_setting():
    text = "".join(page.read_text() for page in PAGES)
    commands = set(re.findall(r"^  ([a-z-]+)  ", memloop("--help").stdout, re.M)) - {"help"}
    flags = {f for one in commands for f in re.findall(r"--[a-z-]+", memloop(one, "--help").stdout)}
    settings = "".join(file.read_text() for file in REPO.glob("hadoop/**/*Settings.java"))
    keys = re.findall(r'"(memloop\.[a-z.]+)"', settings)
    assert min(map(len, (commands, flags, keys))) > 10
    assert [
        word for word in [*(f"`{one}" for one in commands), *flags, *keys] if word not in text
    ] == []


def test_the_configuration_files_are_valid(local):
    packaged = (REPO / "mount-scripts/package/memloop.toml").read_text()
    for text in (
        re.sub(r"^#(?=\w)", "", packaged, flags=re.M),
        *blocks("docs/configuration.md", "toml"),
    ):
        (local / "memloop.toml").write_text(text.replace('listen = "master', 'listen = "localhost'))
        assert "master:7480" in memloop("hadoop-conf", "--config", local / "memloop.toml").stdout


@pytest.mark.soak
def test_the_loops_are_valid(cluster, client, local):
    for path in ("/links", "/ranks/0"):
        client.request("PUT", "MKDIRS", path)
    [declared, _], [java] = (blocks("docs/loops.md", language) for language in ("toml", "java"))
    (local / "loop.toml").write_text(declared)
    assert (
        "Join /links /ranks/0"
        in client.run("memloop", "run", local / "loop.toml", "--dry-run").stdout
    )
    packages = [
        "io.memloop.hadoop.loop",
        *(f"org.apache.hadoop.{p}" for p in ("conf", "fs", "mapreduce")),
    ]
    imports = "".join(f"import {package}.*;" for package in packages)
    (local / "Example.java").write_text(f"{imports} class Example {{ {java} }}")
    class_path = f"{cluster.jars.all}:{ADAPTER_JAR}"
    subprocess.run(["javac", "-cp", class_path, local / "Example.java"], check=True)


@pytest.mark.soak
def test_the_streaming_loop_runs(client, local):
    [_, declared], [mapper] = (blocks("docs/loops.md", language) for language in ("toml", "awk"))
    (local / "loop.toml").write_text(declared)
    (local / "halve.awk").write_text(mapper)
    client.put("/numbers", b"4\n1\n3\n")
    assert "converged after 2" in client.run("memloop", "run", local / "loop.toml").stderr
    assert client.output("/halved").split() == [b"1", b"1", b"0.75"]


@pytest.mark.soak
@pytest.mark.timeout(1200)
def test_the_commands_run_in_the_order_of_the_pages(cluster, client, local):
    """The README's come first, on the tests' cluster, and their job is the example job."""
    need_root()
    client.put("/edges", as_text([*web(vertices=200, edges=1000), ("home", "away")]))
    client.put("/points", b"".join(b"%d %d\n" % (n % 5 * 100, n % 3) for n in range(50)))
    (local / "hadoop").symlink_to(REPO / "hadoop")
    where = cluster.spec.mountpoint("${env.NM_HOST}")
    (local / "memloop.toml").write_text(
        f"mountpoint = '{where}'\nstate_dir = 'state'\ncache_dir = 'cache'\n"
    )
    env = cluster.env | {"MEMLOOP_CONFIG": str(local / "memloop.toml")}
    names = {
        "make ": ": ",
        "source ": ": ",
        "memloop mount hdfs://master:8020": ": ",
        "/usr/share/memloop": ADAPTER_JAR.parent,
        "/var/memloop": cluster.spec.mountpoint("worker1"),
        "master:7480": cluster.addresses["coordinator"],
        "memloop level": "timeout --preserve-status 2 memloop level",
        "memloop status --watch": "timeout 2 memloop status --watch || test $? = 124",
    }
    with levelling(local / "watcher", "--coordinator", names["master:7480"], "--dry-run"):
        for page in PAGES:
            for block in blocks(page, "sh") if page.name != "deploying.md" else []:
                command = ["bash", "-euc", with_names(block, names)]
                done = subprocess.run(command, env=env, cwd=local, capture_output=True, text=True)
                assert done.returncode == 0, block + done.stdout + done.stderr[-3000:]
                if job := re.search(r"job_\d+_\d+", done.stderr):
                    names.setdefault(EXAMPLE_JOB, job[0])
    assert client.table("/counts")["1000000"] == "1"
