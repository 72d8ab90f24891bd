"""Generated operations on two mounts and on their store, checked against a dictionary."""

import errno
import mmap
import os
import random
from dataclasses import dataclass, field

from localcluster.without_passthrough import WITHOUT_PASSTHROUGH
from support import (
    KIB,
    MIB,
    NOBODY,
    Mount,
    acting_as,
    crash,
    fails_with,
    memloop,
    noise,
    read_mapped,
)

NAMES = [f"{directory}{name}" for directory in ("", "d/") for name in "abce"]
NOISE = noise(4 * MIB)
MOST_READERS = 6
MOST_WRITERS = 3
WEIGHTS = {
    "read": 220,
    "read_as_another": 40,
    "stat": 100,
    "list": 30,
    "open_reader": 80,
    "read_held": 220,
    "map_held": 120,
    "open_writer": 30,
    "write_held": 100,
    "truncate_held": 10,
    "replace": 100,
    "append": 80,
    "truncate": 8,
    "rename": 50,
    "delete": 30,
    "chmod": 40,
}


@dataclass(eq=False)
class Content:
    """What a file holds from one truncation or overwrite to the next. It only grows."""

    data: bytes
    is_gone: bool = False
    # Truncations that cut nothing off, which a store may take for changes.
    touches: int = 0


@dataclass(eq=False)
class File:
    content: Content
    mode: int = 0o644
    # The mount, or None, through which each change was made.
    changers: list = field(default_factory=list)

    @property
    def data(self):
        return self.content.data


class Reader:
    """It has the version that it opened, and may have what was appended to that."""

    def __init__(self, mount, name, file):
        self.descriptor = os.open(mount.data / name, os.O_RDONLY)
        self.mount, self.file, self.content = mount, file, file.content
        self.length, self.changes, self.mapping = len(file.data), len(file.changers), None
        self.touches = file.content.touches

    def may_fail(self):
        """Only a version that is gone may fail. Appends through its own mount do not count."""
        by_others = any(mount is not self.mount for mount in self.file.changers[self.changes :])
        has_changed = len(self.content.data) > self.length or self.content.touches > self.touches
        return self.content.is_gone or (by_others and has_changed)

    def check(self, read, start, length, end, failure):
        """`read` must go on to `end`, and may go on beyond it."""
        try:
            # The kernel hands over what it has before an error, which the next read gets.
            while length and (got := read(start, length)):
                is_right = got == self.content.data[start : start + len(got)]
                assert is_right, (start, len(got))
                start, length = start + len(got), length - len(got)
            assert not length or start >= end, "an early end"
        except OSError as error:
            assert error.errno == failure and self.may_fail(), error

    def read(self, start, length):
        def read(start, length):
            return os.pread(self.descriptor, length, start)

        self.check(read, start, length, self.length, errno.ESTALE)

    def send(self, start, length):
        """`sendfile` ends at the kernel's length of the file, which it does not ask for."""

        def read(start, length):
            with open(os.memfd_create("copy"), "rb", buffering=0) as copy:
                count = os.sendfile(copy.fileno(), self.descriptor, start, length)
                return os.pread(copy.fileno(), count, 0)

        self.check(read, start, length, self.length, errno.ESTALE)

    def map(self):
        size = os.fstat(self.descriptor).st_size
        assert self.length <= size <= len(self.content.data) or self.may_fail()
        self.mapping = mmap.mmap(self.descriptor, size, prot=mmap.PROT_READ) if size else None

    def read_mapping(self, start, length):
        def read(start, length):
            return read_mapped(self.mapping, start, length)

        self.check(read, start, length, len(self.mapping), errno.EFAULT)

    def close(self):
        self.mapping = None
        os.close(self.descriptor)


@dataclass(eq=False)
class Writer:
    descriptor: int
    mount: Mount
    file: File
    is_astray: bool = False

    @property
    def known_to(self):
        """Once another client has renamed its file, it is like a client of its own."""
        return self if self.is_astray else self.mount

    def flush(self):
        os.close(os.dup(self.descriptor))

    def close(self):
        os.close(self.descriptor)


def close_oldest(handles, most=0):
    while len(handles) > most:
        handles.pop(0).close()


class Model:
    """Each change is made through one of the mounts or behind their backs, by chance. A mount that
    trusts its metadata would not see the others' changes, so it has the store to itself."""

    def __init__(self, store, mount_on, seed, upset_every, passthrough=True, trusting=False):
        self.store, self.mount_on, self.random = store, mount_on, random.Random(seed)
        common = {"prefix": () if passthrough else WITHOUT_PASSTHROUGH}
        flags = [{"memory": "3m", "disk": "4m"}, {"memory": "0", "disk": "6m"}]
        flags = [flags[0] | {"metadata_ttl": "1h"}] if trusting else flags
        self.flags = [common | its for its in flags]
        self.mounts = [mount_on(store, **flags) for flags in self.flags]
        self.outside_share = 0 if trusting else 0.4
        self.files, self.readers, self.writers, self.history = {}, [], [], []
        rare = sum(WEIGHTS.values()) / upset_every
        self.weights = WEIGHTS | {"restart": rare, "evict": 4 * rare}
        (self.mounts[0].data / "d").mkdir()

    def run(self, count):
        try:
            for operation in self.random.choices(
                [*self.weights], [*self.weights.values()], k=count
            ):
                mount, name = self.choose()
                self.outside = self.random.random() < self.outside_share
                self.history = [
                    *self.history[-100:],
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

    def choose(self):
        """A mount and a name, often those of an open handle, so that handles meet changes."""
        handles = self.readers + self.writers
        if handles and self.random.random() < 0.5:
            handle = self.random.choice(handles)
            if name := self.name_of(handle.file):
                return handle.mount, name
        return self.random.choice(self.mounts), self.random.choice(NAMES)

    def name_of(self, file):
        return next((name for name, its in self.files.items() if its is file), None)

    def release(self):
        close_oldest(self.readers)
        close_oldest(self.writers)

    def flush_others(self, mount, name):
        """Only its own mount sees what a writer has not flushed."""
        for writer in self.writers:
            if writer.file is self.files.get(name) and writer.known_to is not mount:
                writer.flush()

    def changing(self, mount, name):
        """The file that is about to be changed, if there is one."""
        changer = None if self.outside else mount
        self.flush_others(changer, name)
        if file := self.files.get(name):
            file.changers.append(changer)
        return file

    def forget(self, name):
        if file := self.files.pop(name, None):
            file.content.is_gone = True

    def some_bytes(self):
        """Often of one length, so that only the version tells two apart."""
        most = self.random.choices([0, 100, 20 * KIB, 3 * MIB], [2, 60, 36, 2])[0]
        length = most if most <= 100 else self.random.randrange(most)
        start = self.random.randrange(MIB)
        return NOISE[start : start + length]

    def exists(self, mount, name):
        self.flush_others(mount, name)
        if name not in self.files:
            with fails_with("ENOENT"):
                os.open(mount.data / name, os.O_RDONLY)
        return name in self.files

    def read(self, mount, name):
        if self.exists(mount, name):
            is_right = mount.read(name) == self.files[name].data
            assert is_right

    def read_as_another(self, mount, name):
        self.flush_others(mount, name)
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

    def open_reader(self, mount, name):
        if self.exists(mount, name):
            self.readers.append(Reader(mount, name, self.files[name]))
            close_oldest(self.readers, MOST_READERS)

    def some_reader(self):
        """With a range to read, which is often around the end of what it opened."""
        reader = self.random.choice(self.readers)
        near_end = max(0, reader.length - self.random.randrange(20))
        start = self.random.choice([near_end, self.random.randrange(len(reader.content.data) + 1)])
        length = self.random.choice([10, 8 * KIB, 2 * MIB])
        where = (reader.mount.path.name, self.name_of(reader.file))
        self.history.append(("of", *where, reader.length, start, length))
        return reader, start, length

    def read_held(self, *_):
        if self.readers:
            reader, start, length = self.some_reader()
            self.random.choice([reader.read, reader.read, reader.send])(start, length)

    def map_held(self, *_):
        if self.readers:
            reader, start, length = self.some_reader()
            if not reader.mapping or self.random.random() < 0.3:
                reader.map()
            if reader.mapping:
                reader.read_mapping(start, length)

    def open_writer(self, mount, name):
        if self.exists(mount, name):
            descriptor = os.open(mount.data / name, os.O_WRONLY | os.O_APPEND)
            self.writers.append(Writer(descriptor, mount, self.files[name]))
            close_oldest(self.writers, MOST_WRITERS)

    def some_writer(self):
        """One whose file still has a name, and is about to be changed."""
        writers = [writer for writer in self.writers if self.name_of(writer.file)]
        if not writers:
            return None
        writer, self.outside = self.random.choice(writers), False
        self.history.append(("of", writer.mount.path.name, self.name_of(writer.file)))
        self.changing(writer.known_to, self.name_of(writer.file))
        return writer

    def write_held(self, *_):
        if writer := self.some_writer():
            data = self.some_bytes()
            assert os.write(writer.descriptor, data) == len(data)
            writer.file.content.data += data

    def truncate_held(self, *_):
        if writer := self.some_writer():
            os.ftruncate(writer.descriptor, self.shorten(writer.file))

    def shorten(self, file):
        length = self.random.randrange(len(file.data) + 1)
        self.history.append(("from", len(file.data), "to", length))
        if length < len(file.data):
            self.overwrite(file, file.data[:length])
        file.content.touches += 1
        return length

    def overwrite(self, file, data):
        """To overwrite an empty file is to append to it."""
        if not file.data:
            file.content.data = data
            file.content.touches += 1
        else:
            file.content.is_gone, file.content = True, Content(data)

    def replace(self, mount, name):
        data, file = self.some_bytes(), self.changing(mount, name)
        if self.outside:
            self.store.put(name, data)
            self.forget(name)
        else:
            (mount.data / name).write_bytes(data)
        if name in self.files:
            self.overwrite(file, data)
        else:
            self.files[name] = File(Content(data))

    def append(self, mount, name):
        if self.exists(mount, name):
            data, file = self.some_bytes(), self.changing(mount, name)
            if self.outside:
                self.store.append(name, data)
            else:
                with (mount.data / name).open("ab") as stream:
                    stream.write(data)
            file.content.data += data

    def truncate(self, mount, name):
        if self.exists(mount, name):
            length = self.shorten(self.changing(mount, name))
            if self.outside:
                self.store.truncate(name, length)
            else:
                os.truncate(mount.data / name, length)

    def rename(self, mount, name):
        target = self.random.choice([other for other in NAMES if other != name])
        self.history.append(("to", target))
        if self.exists(mount, name):
            file = self.changing(mount, name)
            self.changing(mount, target)
            for writer in self.writers:
                writer.is_astray |= writer.file is file and writer.mount is not file.changers[-1]
            if self.outside:
                self.store.rename(name, target)
            else:
                (mount.data / name).rename(mount.data / target)
            self.forget(target)
            self.files[target] = self.files.pop(name)

    def delete(self, mount, name):
        if self.exists(mount, name):
            self.changing(mount, name)
            self.store.delete(name) if self.outside else (mount.data / name).unlink()
            self.forget(name)

    def chmod(self, mount, name):
        if self.exists(mount, name):
            mode = self.changing(mount, name).mode = self.random.choice([0o600, 0o644, 0o755])
            self.store.chmod(name, mode) if self.outside else (mount.data / name).chmod(mode)

    def evict(self, mount, _):
        mount.run("evict", mount.data)

    def restart(self, mount, _):
        self.release()
        crash(mount.status()["pid"]) if self.outside else memloop("unmount", mount.path)
        self.mount_on(self.store, after=mount, **self.flags[self.mounts.index(mount)])
