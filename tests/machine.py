"""A throw-away copy of this machine that runs systemd, for installing packages on.

It shares the network and /tmp. Its /etc, /usr and /var are overlays, and it has cgroups of its own.
"""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import eventually

ENTER = """
    mount -t cgroup2 none "$0/cgroups"
    mkdir "$0/cgroups/$1"; echo $$ > "$0/cgroups/$1/cgroup.procs"
    exec unshare --cgroup --pid --uts --ipc --fork --kill-child --mount-proc sh -ec "$2" "$0"
"""
BOOT = """
    for tree in etc usr var; do
        mkdir "$0/$tree" "$0/$tree.work"
        mount -t overlay none "/$tree" -o "lowerdir=/$tree,upperdir=$0/$tree,workdir=$0/$tree.work"
    done
    # Nothing of a real start-up is to run: it would tidy /tmp and set the kernel up.
    rm -rf /etc/systemd/system/* /usr/lib/systemd/system/*.wants /usr/lib/systemd/system-generators
    ln -s /dev/null /etc/systemd/system/systemd-tmpfiles-setup.service
    ln -s /dev/null /etc/systemd/system/systemd-remount-fs.service
    : > /etc/fstab
    mount -t tmpfs none /run
    # The leveler needs these, which a machine with cgroup v1 cannot give to v2.
    mount -t tmpfs none /sys/firmware
    for name in $(findmnt -nt cgroup -o FS-OPTIONS | grep -Ew 'cpu|blkio'); do
        mkdir "/sys/firmware/$name"; mount -t cgroup -o "$name" none "/sys/firmware/$name"
    done
    umount -R /sys/fs/cgroup
    mount -o bind,ro /proc/sys /proc/sys; mount -o remount,bind,ro /sys
    mount -t cgroup2 none /sys/fs/cgroup
    mkdir /run/dev; mount -t tmpfs -o mode=755 none /run/dev; mkdir /run/dev/pts /run/dev/shm
    (cd /dev; cp -a fuse null zero full random urandom tty ptmx /run/dev)
    mount -t devpts -o newinstance none /run/dev/pts
    mount --move /run/dev /dev
    exec env -i container=test /usr/lib/systemd/systemd --unit=systemd-journald.service
"""
LEAVE = 'mount -t cgroup2 none "$0/cgroups"; find "$0/cgroups/$1" -depth -type d -delete'


class Machine:
    def __init__(self, pid):
        self.pid = pid

    def attempt(self, script, env=None, cwd="/"):
        enter = ["nsenter", "--target", str(self.pid), "--all"]
        command = [*enter, "bash", "-euc", f"set -o pipefail; cd {cwd}\n{script}"]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)

    def run(self, script, **how):
        done = self.attempt(script, **how)
        if done.returncode != 0:
            raise AssertionError(
                done.stdout + done.stderr + self.attempt("journalctl -n 40").stdout
            )
        return done.stdout


@contextmanager
def booted(directory):
    (directory / "cgroups").mkdir(parents=True)
    shell, names = ["unshare", "--mount", "sh", "-ec"], [directory, directory.parent.name]
    outer = subprocess.Popen([*shell, ENTER, *names, BOOT], stdin=subprocess.DEVNULL)
    try:
        children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")

        def ready():
            assert outer.poll() is None
            for pid in children.read_text().split():
                is_systemd = Path(f"/proc/{pid}/exe").resolve().name == "systemd"
                if is_systemd and Path(f"/proc/{pid}/root/run/systemd/journal/socket").exists():
                    return pid

        yield Machine(eventually(ready))
    finally:
        outer.kill()
        outer.wait()
        eventually(
            lambda: subprocess.run([*shell, LEAVE, *names], capture_output=True).returncode == 0
        )
