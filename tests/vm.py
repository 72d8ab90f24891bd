"""Runs a command on Debian's kernel in QEMU, with this machine's files and no network."""

import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from localcluster.spec import TARGET

MODULES = ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "bfq", "fuse", "ext4"]
# 100 reads a second for one reader, and 200 for all.
SLOW_DISK = "driver=null-co,size=16G,latency-ns=10000000,throttling.iops-total=200,if=virtio"
CGROUP_MOUNTS = {
    1: "mount -t tmpfs none $at; for c in cpu blkio memory; do mkdir $at/$c;"
    " mount -t cgroup -o $c none $at/$c; done",
    2: "mount -t cgroup2 none $at",
}
INIT = """#!/busybox sh
/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
mount -t 9p -o trans=virtio,version=9p2000.L,cache=loose,msize=512000,ro host /host
mount -t proc none /host/proc; mount -t sysfs none /host/sys; mount -t devtmpfs none /host/dev
mkdir /host/dev/shm; ln -s /proc/self/fd /host/dev/fd; ln -s fd/1 /host/dev/stdout
mount -t tmpfs none /host/dev/shm
mount -t ext4 /host/dev/vdb /host/var/tmp; chmod 1777 /host/var/tmp
ip link set lo up
at=/host/sys/fs/cgroup; {cgroups}
cp /job /host/var/tmp/job
exec switch_root /host /bin/sh /var/tmp/job
"""


def _output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def _apt_options(release, home):
    """For another release of Debian, from this machine's own mirror."""
    ours = ["Origin: Debian", "Label: Debian", "Identifier: Packages"]
    mirror = _output("apt-get", "indextargets", "--format", "$(REPO_URI)", *ours).split()[0]
    (home / "sources.list").write_text(f"deb {mirror} {release} main\n")
    (home / "lists/partial").mkdir(parents=True, exist_ok=True)
    places = {
        "Etc::SourceList": home / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": home / "lists",
        "State::Status": "/dev/null",
        "Cache": home,
    }
    options = [f"-oDir::{name}={place}" for name, place in places.items()]
    _output("apt-get", *options, "update")
    return options


def _kernel(release):
    home = TARGET / "vm" / (release or "own")
    if not list(home.glob("lib/modules/*/modules.dep")):
        home.mkdir(parents=True, exist_ok=True)
        options = _apt_options(release, home) if release else []
        depends = _output("apt-cache", *options, "depends", "linux-image-amd64")
        _output("apt-get", *options, "download", re.search(r"Depends: (\S+)", depends)[1], cwd=home)
        _output("dpkg", "-x", next(home.glob("*.deb")), home)
        if not (home / "lib").exists():
            (home / "lib").symlink_to("usr/lib")
        _output("depmod", "-b", home, next(home.glob("lib/modules/*")).name)
    return home, next(home.glob("lib/modules/*")).name


def run(command, cgroup_version, release=None):
    """Returns what the guest printed, which ends with the command's exit status.

    `release` names the Debian whose kernel it is, if that is not this machine's.
    """
    home, version = _kernel(release)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        for name in ("bin", "modules", "host"):
            (tree / name).mkdir(parents=True)
        busybox = shutil.copy(shutil.which("busybox"), tree)
        needed = _output("modprobe", "-a", "-d", home, "-S", version, "--show-depends", *MODULES)
        for number, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", needed))):
            shutil.copy(module, tree / "modules" / f"{number:02}-{Path(module).name}")
        (tree / "init").write_text(INIT.format(cgroups=CGROUP_MOUNTS[cgroup_version]))
        (tree / "init").chmod(0o755)
        (tree / "job").write_text(
            "export PATH=/usr/bin:/usr/sbin TMPDIR=/var/tmp SLOW_DISK=/dev/vda CI=true\n"
            f"cd {shlex.quote(str(Path.cwd()))} && {shlex.join(map(str, command))}\n"
            'echo "exit status $?"; busybox poweroff -f\n'
        )
        initrd = Path(scratch, "initrd")
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        _output(busybox, "cpio", "-o", "-H", "newc", "-F", initrd, input=names, cwd=tree)
        # For `/var/tmp`. A disk tier in a tmpfs would free no memory.
        disk = Path(scratch, "disk")
        _output("mkfs.ext4", "-q", "-O", "^has_journal", disk, "8G")
        # Emulation, because a machine that is itself virtual often cannot nest another.
        return _output(
            *("qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "4G", "-nic", "none"),
            *("-nographic", "-no-reboot", "-kernel", home / f"boot/vmlinuz-{version}"),
            *("-initrd", initrd, "-append", "console=ttyS0 quiet panic=-1", "-drive", SLOW_DISK),
            *("-drive", f"file={disk},format=raw,cache=unsafe,if=virtio"),
            *(
                "-virtfs",
                "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
            ),
            stdin=subprocess.DEVNULL,
            errors="replace",
        )
