"""Generated operations on two mounts and on their store, checked against a dictionary."""

import errno
import os
import random
from dataclasses import dataclass

from support import KIB, MIB, NOBODY, acting_as, fails_with, kill, memloop, noise

NAMES = [f"{directory}{name}" for directory in ("", "d/") for name in "abce"]
NOISE = noise(4 * MIB)
MOST_HELD = 6
WEIGHTS = {
    "read": 300,
    "read_as_another": 40,
    "stat": 100,
    "list": 30,
    "hold": 40,
    "read_held": 120,
    "replace": 120,
    "append": 80,
    "truncate": 8,
    "rename": 50,
    "delete": 30,
    "chmod": 40,
}


@dataclass
class File:
    data: bytes
    mode: int


class Model:
    """Each change is made through one of the mounts or behind their backs, by chance."""

    def __init__(self, store, mount_on, seed, upset_every):
        self.store, self.mount_on, self.random = store, mount_on, random.Random(seed)
        self.flags = [{"memory": "3m", "disk": "4m"}, {"memory": "0", "disk": "6m"}]
        self.mounts = [mount_on(store, **flags) for flags in self.flags]
        self.files, self.held, self.history = {}, [], []
        rare = sum(WEIGHTS.values()) / upset_every
        self.weights = WEIGHTS | {"restart": rare, "evict": 4 * rare}
        (self.mounts[0].data / "d").mkdir()

    def run(self, count):
        try:
            for operation in self.random.choices(
                [*self.weights], [*self.weights.values()], k=count
            ):
                mount, name = self.random.choice(self.mounts), self.random.choice(NAMES)
                self.outside = self.random.random() < 0.4
                self.history = [
                    *self.history[-60:],
                    (operation, mount.path.name, name, self.outside),
                ]
                getattr(self, operation)(mount, name)
        except BaseException:
            print("The last operations, and whether outside:", *self.history, sep="\n")
            raise
        finally:
            self.release()
        for name, file in self.files.items():
            assert self.store.get(name) == file.data, name

    def release(self, most=0):
        while len(self.held) > most:
            os.close(self.held.pop(0)[0])

    def some_bytes(self):
        """Often of one length, so that only the version tells two apart."""
        most = self.random.choices([0, 100, 20 * KIB, 3 * MIB], [2, 60, 36, 2])[0]
        length = most if most <= 100 else self.random.randrange(most)
        start = self.random.randrange(MIB)
        return NOISE[start : start + length]

    def exists(self, mount, name):
        if name not in self.files:
            with fails_with("ENOENT"):
                os.open(mount.data / name, os.O_RDONLY)
        return name in self.files

    def read(self, mount, name):
        if self.exists(mount, name):
            is_right = mount.read(name) == self.files[name].data
            assert is_right

    def read_as_another(self, mount, name):
        with acting_as(NOBODY):
            if name not in self.files or self.files[name].mode & 0o004:
                self.read(mount, name)
            else:
                with fails_with("EACCES"):
                    mount.read(name)

    def stat(self, mount, name):
        if self.exists(mount, name):
            seen, file = (mount.data / name).stat(), self.files[name]
            assert (seen.st_size, seen.st_mode & 0o777) == (len(file.data), file.mode)

    def list(self, mount, _):
        expected = [name[2:] for name in sorted(self.files) if name.startswith("d/")]
        assert sorted(os.listdir(mount.data / "d")) == expected

    def hold(self, mount, name):
        if self.exists(mount, name):
            self.held.append((os.open(mount.data / name, os.O_RDONLY), self.files[name].data, name))
            self.release(MOST_HELD)

    def read_held(self, *_):
        """A handle has the version that it opened, or none."""
        if self.held:
            descriptor, data, name = self.random.choice(self.held)
            start = self.random.randrange(len(data) + 1)
            length = min(self.random.choice([10, 8 * KIB, 2 * MIB]), len(data) - start)
            self.history.append(("of", name, len(data), start, length))
            try:
                while length:
                    # The kernel hands over what it has before an error, which the next read gets.
                    got = os.pread(descriptor, length, start)
                    is_right = bool(got) and got == data[start : start + len(got)]
                    assert is_right, (start, len(got))
                    start, length = start + len(got), length - len(got)
            except OSError as error:
                assert error.errno == errno.ESTALE

    def replace(self, mount, name):
        data, mode = self.some_bytes(), 0o644
        if self.outside:
            self.store.put(name, data)
        else:
            (mount.data / name).write_bytes(data)
            mode = self.files[name].mode if name in self.files else mode
        self.files[name] = File(data, mode)

    def append(self, mount, name):
        if self.exists(mount, name):
            data = self.some_bytes()
            if self.outside:
                self.store.append(name, data)
            else:
                with (mount.data / name).open("ab") as file:
                    file.write(data)
            self.files[name].data += data

    def truncate(self, mount, name):
        if self.exists(mount, name):
            file = self.files[name]
            file.data = file.data[: self.random.randrange(len(file.data) + 1)]
            if self.outside:
                self.store.truncate(name, len(file.data))
            else:
                os.truncate(mount.data / name, len(file.data))

    def rename(self, mount, name):
        target = self.random.choice([other for other in NAMES if other != name])
        self.history.append(("to", target))
        if self.exists(mount, name):
            if self.outside:
                self.store.rename(name, target)
            else:
                (mount.data / name).rename(mount.data / target)
            self.files[target] = self.files.pop(name)

    def delete(self, mount, name):
        if self.exists(mount, name):
            self.store.delete(name) if self.outside else (mount.data / name).unlink()
            del self.files[name]

    def chmod(self, mount, name):
        if self.exists(mount, name):
            mode = self.files[name].mode = self.random.choice([0o600, 0o644, 0o755])
            self.store.chmod(name, mode) if self.outside else (mount.data / name).chmod(mode)

    def evict(self, mount, _):
        mount.run("evict", mount.data)

    def restart(self, mount, _):
        self.release()
        kill(mount.status()["pid"]) if self.outside else memloop("unmount", mount.path)
        self.mount_on(self.store, after=mount, **self.flags[self.mounts.index(mount)])
