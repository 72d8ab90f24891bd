"""What `make dist` writes, and which glibc it needs. test_install.py installs it and serves."""

import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from localcluster.spec import REPO, TARGET
from support import eventually

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1500)]
PACKAGE = "mount-scripts/package"
SYSROOT = f"tools/sysroot/{platform.machine()}-conda-linux-gnu/sysroot"
ORDINARY = TARGET / "release/memloop"
OLDEST = (2, 28)
CONFIG = "/etc/memloop/memloop.toml"
needs_sysroot = pytest.mark.skipif(
    not (TARGET / SYSROOT).exists(), reason="fetching the older sysroot needs micromamba"
)


def attempt(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def output(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def one(folder, pattern):
    [found] = folder.glob(pattern)
    return found


def glibc(binary):
    found = re.findall(r"GLIBC_(\d[\d.]*)", output("objdump", "-p", binary))
    return max(tuple(map(int, version.split("."))) for version in found)


def dotted(version):
    return ".".join(map(str, version))


def assert_declared(dist, version):
    depends = output("dpkg-deb", "--field", one(dist, "*.deb"), "Depends")
    assert f"libc6 (>= {dotted(version)})" in depends
    requires = output("rpm", "-qp", "--requires", one(dist, "*.rpm"))
    assert f"glibc >= {dotted(version)}" in requires.splitlines()


def files(root):
    return {
        f"/{path.relative_to(root)}": (path.stat().st_mode, path.read_bytes())
        for path in root.rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="module")
def dist():
    before = ORDINARY.read_bytes()
    output(REPO / PACKAGE / "dist.sh")
    assert ORDINARY.read_bytes() == before
    return TARGET / "dist"


@pytest.fixture(scope="module")
def deb(dist, tmp_path_factory):
    root = tmp_path_factory.mktemp("deb")
    output("dpkg-deb", "--extract", one(dist, "*.deb"), root)
    return root


@pytest.fixture
def checkout(tmp_path):
    """One that is built and has the packing tools, but no sysroot."""
    shutil.copytree(REPO / PACKAGE, tmp_path / PACKAGE)
    for folder in ("tools", "release/deps"):
        (tmp_path / "target" / folder).mkdir(parents=True)
    for name in ("README.md", "LICENSE", "docs", "target/java", "target/tools/bin"):
        (tmp_path / name).symlink_to(REPO / name)
    shutil.copy(ORDINARY, tmp_path / "target/release")
    return tmp_path


@needs_sysroot
def test_the_packages_need_the_glibc_of_rhel_8_at_most(dist, deb):
    binary = deb / "usr/bin/memloop"
    assert glibc(binary) <= OLDEST
    assert_declared(dist, glibc(binary))
    with tarfile.open(one(dist, "*.tar.gz")) as tarball:
        [name] = (name for name in tarball.getnames() if name.endswith("/bin/memloop"))
        assert tarball.extractfile(name).read() == binary.read_bytes()


@needs_sysroot
def test_the_binary_serves_a_mount_under_that_glibc(deb, tmp_path):
    libraries = TARGET / SYSROOT / "lib64"
    prefix = (TARGET / "tools/sysroot").resolve()
    # The command starts itself again as the daemon, so the binary has to name its loader.
    binary = shutil.copy(deb / "usr/bin/memloop", tmp_path)
    output("patchelf", "--set-interpreter", libraries / "ld-2.28.so", binary)
    output("patchelf", "--force-rpath", "--set-rpath", f"{libraries}:{prefix}/lib", binary)
    memloop = [binary, "--config", "/dev/null"]
    store, mount = tmp_path / "store", tmp_path / "mount"
    store.mkdir()
    mount.mkdir()
    (store / "file").write_text("hello")
    # Binding every symbol at the start finds one that the C library lacks.
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LD_BIND_NOW": "1"}
    command = [*memloop, "mount", store, mount, "--foreground", "--cache-dir", tmp_path / "cache"]
    with subprocess.Popen(command, env=env) as daemon:
        try:
            eventually(lambda: daemon.poll() is not None or (mount / "data").exists())
            assert [(mount / "data/file").read_text() for _ in range(2)] == ["hello"] * 2
            serving = json.loads(output(*memloop, "status", mount, "--json", env=env))["pid"]
            maps = Path(f"/proc/{serving}/maps").read_text()
            loaded = {Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", maps, re.M)}
            assert (libraries / "libc-2.28.so").resolve() in loaded
            assert [path for path in loaded if not path.is_relative_to(prefix)] == []
            output(*memloop, "unmount", mount, env=env)
            assert daemon.wait(30) == 0
        finally:
            daemon.terminate()


def test_the_check_passes_at_its_limit_and_fails_above():
    needed = glibc(ORDINARY)
    check = [REPO / PACKAGE / "glibc.sh", ORDINARY]
    for limit in (dotted(needed), "2.100"):
        assert output(*check, limit) == f"{dotted(needed)}\n"
    for limit in (f"2.{needed[1] - 1}", "2.9"):
        refused = attempt(*check, limit)
        assert refused.returncode == 1
        assert f"@GLIBC_{dotted(needed)}\n" in refused.stderr
    assert attempt(check[0], REPO / "LICENSE", "2.28").returncode != 0


def test_nothing_is_packed_if_the_link_against_the_sysroot_needs_more(checkout):
    if glibc(ORDINARY) <= OLDEST:
        pytest.skip("this machine's glibc is old enough")
    (checkout / "target" / SYSROOT).mkdir(parents=True)
    # With a Cargo that does nothing, the ordinary binary is taken for the new link.
    (checkout / "bin").mkdir()
    (checkout / "bin/cargo").symlink_to(shutil.which("true"))
    env = os.environ | {"PATH": f"{checkout}/bin:{os.environ['PATH']}"}
    refused = attempt(checkout / PACKAGE / "dist.sh", env=env)
    assert refused.returncode == 1
    assert f"needs glibc {dotted(glibc(ORDINARY))}, and may need 2.28 at most" in refused.stderr
    assert not (checkout / "target/dist").exists()


def test_without_the_sysroot_the_packages_declare_what_they_need(checkout):
    done = attempt(checkout / PACKAGE / "dist.sh")
    assert done.returncode == 0, done.stderr
    assert "lacks the sysroot" in done.stderr and "micromamba" in done.stderr
    assert f"need glibc {dotted(glibc(ORDINARY))}" in done.stderr
    assert_declared(checkout / "target/dist", glibc(ORDINARY))


def test_the_rpm_has_the_files_of_the_deb(dist, deb, tmp_path):
    with one(dist, "*.rpm").open() as rpm, (tmp_path / "rpm.tgz").open("w") as archive:
        subprocess.run(["rpm2archive", "-"], stdin=rpm, stdout=archive, check=True)
    (tmp_path / "root").mkdir()
    output("tar", "-xpf", tmp_path / "rpm.tgz", "-C", tmp_path / "root")
    expected = files(deb)
    # Debian's policy asks for it. Both have LICENSE.
    del expected["/usr/share/doc/memloop/copyright"]
    for debian, rhel in {
        "/sbin/mount.memloop": "/usr/sbin/mount.memloop",
        "/usr/share/zsh/vendor-completions/_memloop": "/usr/share/zsh/site-functions/_memloop",
    }.items():
        expected[rhel] = expected.pop(debian)
    packed = files(tmp_path / "root")
    assert packed.keys() == expected.keys()
    assert [path for path in packed if packed[path] != expected[path]] == []


def test_an_upgrade_keeps_an_edited_configuration(dist):
    assert output("dpkg-deb", "--info", one(dist, "*.deb"), "conffiles").split() == [CONFIG]
    listing = "[%{FILENAMES} %{FILEFLAGS:fflags}\n]"
    assert f"{CONFIG} cn\n" in output("rpm", "-qp", "--qf", listing, one(dist, "*.rpm"))


@pytest.mark.parametrize(
    ("scriptlet", "remaining", "calls"),
    [
        ("POSTIN", 1, ["systemd-sysusers memloop.conf", "systemctl daemon-reload"]),
        ("POSTIN", 2, ["systemd-sysusers memloop.conf", "systemctl daemon-reload"]),
        ("PREUN", 1, []),
        ("PREUN", 0, ["systemctl disable --now memloop-level memloop-mount memloop-coordinator"]),
    ],
)
def test_the_rpm_stops_the_services_only_on_removal(dist, tmp_path, scriptlet, remaining, calls):
    script = output("rpm", "-qp", "--qf", f"%{{{scriptlet}}}", one(dist, "*.rpm"))
    for name in ("systemctl", "systemd-sysusers"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (tmp_path / name).chmod(0o755)
    script = script.replace("/run/systemd/system", str(tmp_path))
    called = output("/bin/sh", "-c", script, "sh", str(remaining), env={"PATH": str(tmp_path)})
    assert called.splitlines() == calls
