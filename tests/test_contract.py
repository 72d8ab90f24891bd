"""Hadoop's own contract suites for HDFS, on plain HDFS and then on the adapter."""

import re
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from localcluster import cluster as clusters
from localcluster.client import Client
from localcluster.spec import ADAPTER_JAR, TARGET, Host, Spec

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1200)]
SUITE = re.compile(r"(org/apache/hadoop/fs/contract/hdfs/TestHDFSContract\w+)\.class")


def passes(cluster, conf, *options):
    """Runs every suite, and returns whether each test passed."""
    library, reports = cluster.jars.home / "lib", cluster.spec.root / f"reports-{conf}"
    test_jars = [next(library.glob(f"hadoop-{part}-3*-tests.jar")) for part in ("common", "hdfs")]
    with zipfile.ZipFile(test_jars[1]) as jar:
        suites = [found[1] for name in jar.namelist() if (found := SUITE.fullmatch(name))]
    class_path = [
        *(cluster.spec.conf_dir(conf), ADAPTER_JAR.with_name("test-classes"), ADAPTER_JAR),
        *(TARGET / "tools/junit/*", cluster.jars.all, *test_jars),
    ]
    command = [
        *("java", "-XX:TieredStopAtLevel=1", *options, "-cp", ":".join(map(str, class_path))),
        f"-Djdk.net.hosts.file={cluster.spec.hosts_file('master')}",
        *("org.junit.platform.console.ConsoleLauncher", "execute", "--disable-ansi-colors"),
        f"--reports-dir={reports}",
        *(f"--select-class={suite.replace('/', '.')}" for suite in suites),
    ]
    # It names the mount, as in a container.
    env = cluster.env | {"NM_HOST": "worker1"}
    with cluster.spec.log(f"contract-{conf}").open("w") as log:
        subprocess.run(command, env=env, cwd=cluster.spec.root, stdout=log, stderr=log)
    return {
        (case.get("classname"), case.get("name")): not {"failure", "error", "skipped"}
        & {child.tag for child in case}
        for report in reports.glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    }


@pytest.mark.parametrize("version", ["3.3.6", "3.5.0"])
def test_the_adapter_passes_whatever_hdfs_passes(fuse, version):
    spec = Spec(
        root=TARGET / f"contract-cluster-{version}",
        hadoop_version=version,
        workers=(Host("worker1", "127.0.0.2"),),
        yarn=False,
        settings={"dfs.namenode.fs-limits.min-block-size": "0"},
    )
    with clusters.running(spec) as cluster:
        plain, adapted = passes(cluster, "stock"), passes(cluster, "memloop")
        status = Client(cluster).memloop("status", spec.mountpoint("worker1"))
    print(f"Of {len(plain)}, HDFS passes {sum(plain.values())}, MemLoop {sum(adapted.values())}")
    assert sum(plain.values()) > 150
    assert [test for test, passed in plain.items() if passed and not adapted[test]] == []
    assert status["hit_bytes"] > 0
