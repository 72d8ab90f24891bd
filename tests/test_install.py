"""Each way of installing, by the manual's own commands, on a machine that is thrown away."""

import json
import shutil
import subprocess

import pytest

import machine as machines
import sites
from localcluster.site import free_ports
from localcluster.spec import ADAPTER_JAR, REPO, TARGET
from manual import blocks, with_names
from releases import build_of
from support import MIB, cannot_run, eventually, need_root, noise

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1500)]
LOOP = """version = 1
[[step]]
name = "copy"
command = "hadoop fs -cp {root}/f {root}/copy"
output = "{root}/copy"
"""


@pytest.fixture(scope="module")
def packages():
    subprocess.run([REPO / "mount-scripts/package/dist.sh"], check=True)
    return TARGET / "dist"


@pytest.fixture
def machine(local):
    need_root()
    with machines.booted(local / "machine") as booted:
        yield booted


@pytest.mark.parametrize("way", ["deb", "tarball"])
def test_a_package_installs_serves_and_comes_off(cluster, hdfs, machine, packages, local, way):
    hdfs.put("f", noise(MIB))
    shutil.copytree(packages, local / "dist")
    (local / "loop.toml").write_text(LOOP.format(root=hdfs.root))
    env = sites.without_memloop(cluster, local / "site")
    del env["MEMLOOP_COORDINATOR"]
    names = {
        "target/dist": local / "dist",
        "hdfs://master:8020": cluster.store,
        "master:7480": f"127.0.0.1:{free_ports(1)[0]}",
        "/opt/hadoop/etc/hadoop": env["HADOOP_CONF_DIR"],
    }
    deb, tarball, _, configure, start, fstab, remove = (
        with_names(block, names) for block in blocks("docs/deploying.md", "sh")
    )

    def run(script):
        return machine.run(script, env=env, cwd=local)

    run(deb if way == "deb" else tarball)
    assert "--variant-share" in run("man memloop-mount")
    prefix = "/usr" if way == "deb" else "/usr/local"
    assert "memloop" in run(f". {prefix}/share/bash-completion/completions/memloop; complete -p")
    run(f"{configure}sed -i s/^#node_name/node_name/ /etc/memloop/memloop.toml\n{start}")

    read = f"cmp <(hadoop fs -cat {hdfs.root}/f) /var/memloop/data{hdfs.root}/f"
    run(f"{read}; {read}; echo text > /var/memloop/scratch/f; memloop run loop.toml")
    status = json.loads(run("memloop status /var/memloop --json"))
    assert (status["passthrough"], status["hit_bytes"], hdfs.get("copy")) == (True, MIB, noise(MIB))

    held = "exec 3< /var/memloop/scratch/f; systemctl reload memloop-mount; cat <&3"
    assert run(held) == "text\n"
    run("memloop rule add never /nowhere; systemctl restart memloop-coordinator")
    assert "/nowhere" in run("memloop rule ls")
    before, status = status, json.loads(run("memloop status /var/memloop --json"))
    assert status["pid"] != before["pid"]

    # After a crash the mount comes back, in the dead mount's place.
    run(f"kill -9 {status['pid']}")
    eventually(lambda: machine.attempt("memloop status /var/memloop").returncode == 0)
    assert run(f"{read}; systemctl is-active memloop-{{coordinator,mount,level}}") == "active\n" * 3
    log = run("journalctl -u 'memloop-*' -o cat").splitlines()
    expected = ("mounting again", "no session with the coordinator")
    assert not [line for line in log if "WARN" in line and not any(its in line for its in expected)]
    run("systemctl stop memloop-mount; test ! -e /var/memloop/data")

    run(f"{fstab}mount -a; {read}")
    status = json.loads(run("memloop status /var/memloop --json; umount /var/memloop"))
    assert status["memory_limit_bytes"] == 2 << 30
    refused = machine.attempt("mount -t memloop /tmp /var/memloop -o ro")
    assert "'ro' is not supported" in refused.stderr
    if way == "deb":
        run(remove + "test ! -e /usr/bin/memloop; ! systemctl is-active memloop-coordinator")


def test_an_installed_release_is_upgraded(hdfs, machine, packages, local):
    """Its package is today's with that release's command and jar, since the layout is the same."""
    old, [new] = build_of("5d33629"), packages.glob("memloop_*.deb")
    if not old.memloop.exists():
        cannot_run("5d33629 is not built; run `mount-scripts/build-release.sh 5d33629`")
    hdfs.put("f", noise(MIB))
    shutil.copy(new, local / "new.deb")
    script = f"""
        dpkg-deb -R new.deb old
        cp {old.memloop} old/usr/bin; cp {old.jar} old/usr/share/memloop
        units=$(dirname "$(find old -name memloop-mount.service)")
        for unit in mount coordinator; do
          git -C {REPO} show 5d33629:mount-scripts/package/memloop-$unit.service \\
            > $units/memloop-$unit.service
        done
        dpkg-deb -Znone -b old old.deb
    """
    subprocess.run(["sh", "-ec", script], cwd=local, check=True)
    settings = f'store = "{hdfs.uri}"\nmountpoint = "/var/memloop"\nmemory = 0\n'
    (local / "settings").write_text(settings)
    (local / "f").write_bytes(noise(MIB))

    def run(script):
        return machine.run(script, env=hdfs.env, cwd=local)

    run(f"""
        dpkg -i old.deb; cat settings >> /etc/memloop/memloop.toml; mkdir /var/memloop
        echo HADOOP_CONF_DIR={hdfs.env["HADOOP_CONF_DIR"]} > /etc/default/memloop
        systemctl start memloop-mount; cmp f /var/memloop/data/f
        dpkg -i new.deb; cmp f /var/memloop/data/f
    """)
    assert "remount it once" in machine.attempt("memloop restart").stderr
    run("systemctl restart memloop-mount; echo kept > /var/memloop/scratch/f")
    run("exec 3< /var/memloop/data/f; dpkg -i new.deb; systemctl reload memloop-mount; cmp f <&3")
    assert run("cat /var/memloop/scratch/f") == "kept\n"
    assert json.loads(run("memloop status /var/memloop --json"))["store_bytes_read"] == 0


def test_cargo_installs_a_binary_that_works(cluster, hdfs, local):
    """It is built from the last commit, unoptimised."""
    hdfs.put("f", noise(MIB))
    (local / "loop.toml").write_text(LOOP.format(root=hdfs.root))
    names = {
        "URL": f"file://{REPO} --debug",
        "~/.cargo": local,
        "target/java": ADAPTER_JAR.parents[1],
    }
    script = f"""
        {with_names(blocks("docs/deploying.md", "sh")[2], names)}
        mkdir m; bin/memloop mount {hdfs.uri} m --cache-dir cache; trap 'bin/memloop unmount m' EXIT
        bin/memloop run loop.toml; cmp m/data/f m/data/copy
    """
    env = sites.without_memloop(cluster, local / "site") | {
        "CARGO_INSTALL_ROOT": str(local),
        "CARGO_TARGET_DIR": str(TARGET / "installed"),
        "CARGO_PROFILE_DEV_DEBUG": "false",
    }
    subprocess.run(["bash", "-euc", script], env=env, cwd=local, check=True)
    assert hdfs.get("copy") == noise(MIB)
