"""The local cluster as a site that has never heard of MemLoop."""

import shutil

from localcluster.spec import ADAPTER_JAR


def without_memloop(cluster, directory):
    """The environment of a client whose class path lacks the jar, as does its tasks'."""
    root, conf = cluster.spec.root, directory / "conf"
    shutil.copytree(cluster.spec.conf_dir("stock"), conf)
    shutil.copytree(root / "bin", directory / "bin", ignore=shutil.ignore_patterns("memloop"))
    shutil.copy(root / "hadoop-env.sh", directory)
    for file, separator in ((directory / "hadoop-env.sh", ":"), (conf / "mapred-site.xml", ",")):
        text = file.read_text()
        assert str(ADAPTER_JAR) in text
        file.write_text(text.replace(f"{separator}{ADAPTER_JAR}", ""))
    path = cluster.env["PATH"].replace(str(root / "bin"), str(directory / "bin"))
    return cluster.env | {"HADOOP_CONF_DIR": str(conf), "PATH": path}
