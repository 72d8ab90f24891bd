"""What a handle under data/ sees while its file is written, truncated, replaced or unlinked."""

import errno
import fcntl
import mmap
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from localcluster.without_passthrough import WITHOUT_PASSTHROUGH
from support import (
    KIB,
    MIB,
    NOBODY,
    acting_as,
    as_nobody,
    eventually,
    fails_with,
    frozen,
    need_root,
    noise,
    read_mapped,
)

DATA = noise(2 * MIB + 12345)


@pytest.fixture(
    params=[
        ("directory", True, "0s"),
        ("directory", True, "1h"),
        ("directory", False, "0s"),
        pytest.param(("directory", False, "1h"), marks=pytest.mark.soak),
        ("hdfs", True, "0s"),
        pytest.param(("hdfs", True, "1h"), marks=pytest.mark.soak),
        pytest.param(("hdfs", False, "0s"), marks=pytest.mark.soak),
        pytest.param(("hdfs", False, "1h"), marks=pytest.mark.soak),
    ],
    ids=lambda how: f"{how[0]}-{'passthrough' if how[1] else 'paged'}-ttl{how[2]}",
)
def each_way(request, mount_on):
    """A store, and the path of a file in it, for each way in which the kernel reads a mount."""
    need_root()
    kind, passthrough, ttl = request.param
    store = request.getfixturevalue(kind)
    mount = mount_on(store, prefix=() if passthrough else WITHOUT_PASSTHROUGH, metadata_ttl=ttl)
    if not passthrough:
        store.put("hit", b"x")
        eventually(lambda: mount.read("hit") and not mount.status()["passthrough"])
    return store, mount.data / "f"


def raw(path, mode):
    return path.open(mode, buffering=0)


def append(path, data):
    with raw(path, "ab") as file:
        file.write(data)


def write_and_release(path, data):
    """The kernel tells the daemon of a last close only after that has returned."""
    path.write_bytes(data)
    time.sleep(0.05)


def mapped(file):
    return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def assert_whole_or_failed(read, expected):
    got = b""
    try:
        while piece := read(len(got)):
            got += piece
    except OSError as error:
        assert error.errno in (errno.ESTALE, errno.EFAULT)
        expected = expected[: len(got)]
    is_right = got == expected
    assert is_right, (len(got), len(expected))


def spliced(reader, offset, call):
    """Unlike `read`, these calls end at the kernel's length of the file without asking for it."""
    with raw(Path(reader.name).parents[1] / "scratch/copy", "w+b") as copy:
        if call == "sendfile":
            os.sendfile(copy.fileno(), reader.fileno(), offset, MIB)
        else:
            os.copy_file_range(reader.fileno(), copy.fileno(), MIB, offset)
        return os.pread(copy.fileno(), MIB, 0)


def spliced_anew(path, looked_up, call):
    """Opens an `O_PATH` descriptor's file, and not with `open`, whose `fstat` gets the length."""
    descriptor = os.open(f"/proc/self/fd/{looked_up}", os.O_RDONLY)
    try:
        return spliced(SimpleNamespace(name=path, fileno=lambda: descriptor), 0, call)
    finally:
        os.close(descriptor)
        os.close(looked_up)


def assert_keeps_its_version(reader, mapping, data):
    for call in ("sendfile", "copy_file_range"):
        assert_whole_or_failed(lambda at, call=call: spliced(reader, at, call), data)
    assert_whole_or_failed(lambda at: os.pread(reader.fileno(), 64 * KIB, at), data)
    assert_whole_or_failed(lambda at: read_mapped(mapping, at, 64 * KIB), data)


def test_a_reader_goes_on_into_what_an_open_writer_adds(each_way):
    _, path = each_way
    with raw(path, "wb") as writer:
        writer.write(DATA[:10])
        with raw(path, "rb") as reader, mapped(reader) as first:
            assert reader.read(MIB) == first[:] == DATA[:10]
            for start, end in [(10, 5010), (5010, 5011), (5011, len(DATA))]:
                writer.write(DATA[start:end])
                assert reader.read(len(DATA)) == DATA[start:end]
                with mapped(reader) as mapping:
                    assert read_mapped(mapping, 0, len(DATA)) == DATA[:end]
                assert first[:] == DATA[:10]


@pytest.mark.parametrize("cached", [False, True])
def test_a_reader_that_came_first_follows_later_writers(each_way, cached):
    store, path = each_way
    write_and_release(path, DATA[:10]) if cached else store.put("f", DATA[:10])
    with raw(path, "rb") as reader:
        assert reader.read(MIB) == DATA[:10]
        for start, end in [(10, 5010), (5010, 5011), (5011, len(DATA))]:
            append(path, DATA[start:end])
            with mapped(reader) as mapping:
                assert read_mapped(mapping, 0, len(DATA)) == DATA[:end]
            assert reader.read(len(DATA)) == DATA[start:end]
            assert os.path.samestat(os.fstat(reader.fileno()), path.stat())


def test_a_reader_follows_a_writer_that_was_idle_during_anothers_append(each_way):
    store, path = each_way
    store.put("f", DATA[:10])
    with raw(path, "ab") as writer:
        store.append("f", DATA[10:20])
        with raw(path, "rb") as reader:
            writer.write(DATA[20:30])
            assert reader.read(MIB) == DATA[:30]


@contextmanager
def tail(flag, path, output):
    command = ["tail", flag, "-c", "+1", "-s", "0.02", "--max-unchanged-stats=1", path]
    with output.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("flag", ["-f", "-F"])
def test_tail_follows_writers_on_the_same_mount(each_way, local, flag):
    (_, path), output = each_way, local / "output"

    def shows(end):
        eventually(lambda: output.stat().st_size >= end, seconds=10)
        assert output.read_bytes() == DATA[:end]

    write_and_release(path, DATA[:10])
    with tail(flag, path, output):
        shows(10)
        append(path, DATA[10:20])
        shows(20)
        with raw(path, "ab") as writer:
            for start, end in [(20, 5020), (5020, 5021)]:
                writer.write(DATA[start:end])
                shows(end)
    with raw(path, "ab") as writer, tail(flag, path, output):
        shows(5021)
        for start, end in [(5021, 9000), (9000, 9001)]:
            writer.write(DATA[start:end])
            shows(end)


def test_readers_that_race_with_a_writer_get_only_its_bytes(each_way):
    _, path = each_way
    data = noise(40 * 777)

    def follow(reader):
        got, deadline = b"", time.monotonic() + 60
        while len(got) < len(data) and time.monotonic() < deadline:
            got += reader.read(MIB)
        return got

    with raw(path, "wb") as writer, raw(path, "rb") as one, raw(path, "rb") as other:
        with ThreadPoolExecutor() as pool:
            results = pool.map(follow, [one, other])
            for start in range(0, len(data), 777):
                writer.write(data[start : start + 777])
        assert [got == data for got in results] == [True, True]


def test_readers_that_poll_an_appended_file_get_no_error(directory, mount_on):
    path, data = mount_on(directory).data / "f", noise(400 * 77)

    def follow(reader):
        got, deadline = b"", time.monotonic() + 60
        while len(got) < len(data) and time.monotonic() < deadline:
            os.fstat(reader.fileno())
            got += os.pread(reader.fileno(), MIB, len(got))
        return got

    with raw(path, "ab") as writer, raw(path, "rb") as reader, ThreadPoolExecutor() as pool:
        results = pool.map(follow, [reader] * 3)
        for start in range(0, len(data), 77):
            writer.write(data[start : start + 77])
        assert [got == data for got in results] == [True] * 3


def test_a_writer_gets_in_while_readers_come_and_go(directory, mount_on):
    path = mount_on(directory).data / "f"
    write_and_release(path, DATA[:10])

    def read_until_done():
        while not appending.done():
            with suppress(OSError), raw(path, "rb") as reader:
                assert DATA.startswith(reader.read(MIB))

    with ThreadPoolExecutor() as pool, raw(path, "rb") as follower:
        appending = pool.submit(lambda: [append(path, DATA[at : at + 1]) for at in range(10, 80)])
        for done in [pool.submit(read_until_done), pool.submit(read_until_done), appending]:
            done.result()
        assert directory.get("f") == follower.readall() == DATA[:80]


def test_readers_get_in_while_a_file_is_appended_to_and_replaced(directory, mount_on):
    mount, stop = mount_on(directory), threading.Event()
    file, new = mount.data / "f", mount.data / "new"
    file.write_bytes(b"x")

    def read():
        while not stop.is_set():
            os.close(os.open(file, os.O_RDONLY))

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for number in range(300):
                new.write_bytes(noise(1 + number % 7))
                new.rename(file)
            for _ in range(300):
                with file.open("ab") as appended:
                    appended.write(b"more")
        finally:
            stop.set()
        assert [reader.result() for reader in readers] == [None] * 3
    assert len(directory.get("f")) == 1 + 299 % 7 + 300 * 4


def test_a_reader_beside_a_writer_never_sees_another_version(each_way):
    store, path = each_way
    new = noise(len(DATA), seed=1)

    def cut_and_refill(writer):
        writer.truncate(5)
        writer.write(new[5:])

    def change_elsewhere_and_append(writer):
        store.truncate("f", 0)
        store.append("f", new[:-1])
        writer.write(new[-1:])

    changes = [
        (lambda _: path.write_bytes(b"short"), b"short"),
        (lambda _: path.write_bytes(new), new),
        (lambda _: os.truncate(path, 5), DATA[:5]),
        (lambda writer: writer.truncate(0), b""),
        (lambda writer: Path(f"/proc/self/fd/{writer.fileno()}").write_bytes(b"short"), b"short"),
        (cut_and_refill, DATA[:5] + new[5:]),
        (change_elsewhere_and_append, new),
    ]
    for change, result in changes:
        path.write_bytes(DATA)
        with raw(path, "ab") as writer, raw(path, "rb") as reader, mapped(reader) as mapping:
            assert reader.read(10) == mapping[:10] == DATA[:10]
            change(writer)
            assert_keeps_its_version(reader, mapping, DATA)
            with raw(path, "rb") as newcomer:
                assert newcomer.readall() == result
                assert not result or read_mapped(mapped(newcomer), 0, len(DATA)) == result
            with raw(path, "ab") as newcomer:
                assert newcomer.tell() == path.stat().st_size == len(result)
            try:
                assert writer.seek(0, os.SEEK_END) == len(result)
            except OSError as error:
                assert error.errno == errno.EBUSY and len(result) < len(DATA)
            assert os.fstat(writer.fileno()).st_size == len(result)
            assert_keeps_its_version(reader, mapping, DATA)


def test_a_writer_that_has_truncated_under_a_reader_goes_on(each_way):
    store, path = each_way

    def end():
        with suppress(OSError):
            return writer.seek(0, os.SEEK_END)

    with raw(path, "wb") as writer:
        writer.write(DATA)
        with raw(path, "rb") as reader, mapped(reader) as mapping:
            writer.truncate(5)
            os.fchmod(writer.fileno(), 0o600)
            os.pwrite(writer.fileno(), b"more", os.fstat(writer.fileno()).st_size)
            with raw(path, "ab") as newcomer:
                assert newcomer.tell() == 9
            with fails_with("EBUSY"):
                writer.seek(0, os.SEEK_END)
            assert_keeps_its_version(reader, mapping, DATA)
        assert eventually(end) == 9
    assert store.get("f") == DATA[:5] + b"more"


def test_a_name_shows_what_a_writer_from_before_an_overwrite_has_done(each_way):
    _, path = each_way
    write_and_release(path, DATA[:10])
    with raw(path, "ab") as writer, raw(path, "rb"):
        path.write_bytes(DATA[:300])
        with raw(path, "rb"):
            writer.truncate(230)
            assert path.stat().st_size == 230
        with raw(path, "rb"):
            os.fchmod(writer.fileno(), 0o600)
            assert path.stat().st_mode & 0o777 == 0o600


def test_a_reader_gets_all_of_a_file_that_has_grown_since_its_lookup(each_way):
    store, path = each_way
    store.put("f", DATA[:10])
    looked_up = os.open(path, os.O_PATH)
    store.append("f", DATA[10:MIB])
    assert len(spliced_anew(path, looked_up, "sendfile")) == MIB


@contextmanager
def writer_of_an_older_inode(path):
    """It has truncated the file under a reader, and then written `DATA[:4]`."""
    with raw(path, "ab") as writer:
        writer.write(b"old")
        with raw(path, "rb"):
            writer.truncate(0)
            writer.write(DATA[:4])
            yield writer


@pytest.mark.parametrize("call", ["sendfile", "copy_file_range"])
def test_a_reader_gets_more_than_its_lookup_showed_of_an_earlier_readers_view(each_way, call):
    _, path = each_way
    with writer_of_an_older_inode(path) as writer:
        with raw(path, "rb"):
            writer.write(DATA[4:3000])
            looked_up = os.open(path, os.O_PATH)
        time.sleep(0.05)
        assert spliced_anew(path, looked_up, call) == DATA[:3000]


def test_a_reader_follows_a_writer_that_truncates_and_then_changes_the_mode(each_way):
    _, path = each_way
    with writer_of_an_older_inode(path) as writer, raw(path, "rb") as reader:
        writer.write(DATA[4:10])
        os.fchmod(writer.fileno(), 0o600)
        writer.write(DATA[10:20])
        assert reader.read(MIB) == DATA[:20]


def test_appenders_that_share_a_truncated_log_all_get_in(directory, mount_on):
    path = mount_on(directory).data / "log"
    with raw(path, "ab") as log:
        log.write(b"old\n")
        with raw(path, "rb"):
            log.truncate(0)
            script = "for n in $(seq 100); do echo x >> /dev/stdout; done"
            shells = [subprocess.Popen(["sh", "-ec", script], stdout=log) for _ in range(3)]
            assert [shell.wait() for shell in shells] == [0] * 3
    assert directory.get("log") == b"x\n" * 300


def test_opening_an_empty_file_to_overwrite_it_sets_its_time(mount):
    path = mount.data / "stamp"
    path.touch()
    os.utime(path, (1000, 1000))
    path.write_bytes(b"")
    assert path.stat().st_mtime > 1000


@pytest.mark.parametrize("writers", [1, 3])
def test_overwrites_get_in_while_readers_come_and_go(directory, mount_on, writers):
    path, data = mount_on(directory).data / "f", b"x" * 5000
    write_and_release(path, data)

    def overwrite():
        for _ in range(300):
            # The file may have grown since another's truncation, and can then not be written at 0.
            with suppress(*[OSError] * (writers > 1)), raw(path, "wb") as writer:
                writer.write(data)

    def read_until_done():
        while not all(one.done() for one in writing):
            with suppress(OSError), raw(path, "rb") as reader:
                assert data.startswith(reader.read(MIB))

    with ThreadPoolExecutor(writers + 2) as pool:
        writing = [pool.submit(overwrite) for _ in range(writers)]
        for done in [pool.submit(read_until_done), pool.submit(read_until_done), *writing]:
            done.result()
    assert directory.get("f") == data


@pytest.mark.parametrize("beside_a_writer", [False, True])
def test_a_truncation_elsewhere_is_no_early_end(each_way, beside_a_writer):
    store, path = each_way
    store.put("f", DATA)
    with (
        raw(path, "ab" if beside_a_writer else "rb"),
        raw(path, "rb") as reader,
        mapped(reader) as mapping,
    ):
        store.truncate("f", 0)
        os.fchmod(reader.fileno(), 0o600)
        path.stat()
        assert_keeps_its_version(reader, mapping, DATA)


def test_a_writer_does_not_hide_the_file_that_replaced_its_own(store, mount):
    path = mount.data / "f"
    writer = os.open(path, os.O_WRONLY | os.O_CREAT)
    os.write(writer, b"unflushed")
    store.delete("f")
    store.put("f", b"new")
    assert (path.stat().st_size, path.read_bytes()) == (3, b"new")
    assert os.fstat(writer).st_size == len(b"unflushed")
    try:
        os.close(writer)
    except OSError as error:
        assert error.errno == errno.ESTALE
    assert store.get("f") == b"new"


@pytest.mark.parametrize("then", [b"", b"CC"])
@pytest.mark.parametrize("keeps_time", [False, True])
def test_a_copy_is_not_published_as_anothers_overwrite(directory, mount_on, then, keeps_time):
    first, second = mount_on(directory), mount_on(directory)
    with raw(first.data / "f", "wb") as held:
        held.write(b"AAAA")
        before = (directory.path / "f").stat()
        # Before Linux 6.13, changes within one tick of the clock have the same times.
        time.sleep(0.02)
        (second.data / "f").write_bytes(b"BBBB")
        if keeps_time:
            os.utime(second.data / "f", ns=(before.st_atime_ns, before.st_mtime_ns))
        held.write(then)
    assert first.read("f") == second.read("f") == directory.get("f") == b"BBBB" + then


@pytest.mark.soak
def test_the_adapters_copy_is_not_published_as_anothers_overwrite(hdfs, mount_on, probe_on):
    mount = mount_on(hdfs)
    probe = probe_on(mount, "memloop.mount.timeout=60s")
    probe.put(f"{hdfs.root}/undisturbed", DATA)
    assert (mount.read("undisturbed") == DATA, mount.fetched()) == (True, 0)
    probe.do("create", f"{hdfs.root}/f")
    probe.do("write", b"AAAA")
    # The adapter closes the file in HDFS, and then waits for the mount to take its copy.
    with ThreadPoolExecutor() as pool, frozen(mount.status()["pid"]):
        closing = pool.submit(probe.do, "finish")
        eventually(lambda: hdfs.is_closed("f"))
        hdfs.truncate("f", 0)
        hdfs.append("f", b"BBBB")
    closing.result()
    assert mount.read("f") == b"BBBB"


def test_a_copy_outlasts_its_writers_own_chmod_and_rename(store, mount):
    with raw(mount.data / "old", "wb") as file:
        file.write(DATA[:10])
        os.fchmod(file.fileno(), 0o600)
        file.write(DATA[10:20])
        (mount.data / "old").rename(mount.data / "new")
        file.write(DATA[20:])
    assert (mount.read("new") == DATA, mount.fetched()) == (True, 0)


def test_a_temporary_file_works_and_leaves_nothing(store, mount):
    with tempfile.TemporaryFile(dir=mount.data, buffering=0) as file:
        assert store.names() == os.listdir(mount.data) == []
        file.write(DATA)
        os.fsync(file.fileno())
        os.pwrite(file.fileno(), b"middle", 5)
        os.fchmod(file.fileno(), 0o400)
        seen = os.fstat(file.fileno())
        assert (seen.st_size, seen.st_nlink, seen.st_mode & 0o777) == (len(DATA), 0, 0o400)
        file.seek(0)
        assert file.readall() == DATA[:5] + b"middle" + DATA[11:]
        file.truncate(3)
        assert (file.seek(0, os.SEEK_END), os.pread(file.fileno(), 10, 0)) == (3, DATA[:3])
    assert store.names() == []
    eventually(lambda: mount.total("memory") == mount.status()["scratch"]["memory_bytes"] == 0)


@pytest.mark.parametrize("mode", ["w+b", "wb"])
@pytest.mark.parametrize("replaced", [False, True])
def test_an_open_file_outlives_its_name(store, mount, mode, replaced):
    path = mount.data / "f"
    with raw(path, mode) as writer, raw(path, "rb") as reader:
        writer.write(DATA[: MIB + 5])
        if replaced:
            (mount.data / "g").write_bytes(b"other")
            (mount.data / "g").rename(path)
        else:
            path.unlink()
        writer.write(DATA[MIB + 5 :])
        assert os.fstat(writer.fileno()).st_size == len(DATA)
        assert mode == "wb" or os.pread(writer.fileno(), len(DATA), 0) == DATA
        writer.close()
        assert reader.readall() == DATA
    assert [store.get(name) for name in store.names()] == [b"other"] * replaced


def test_a_file_too_large_to_keep_is_unlinked_only_if_nobody_can_read_it_back(store, mount_on):
    mount = mount_on(store, memory="1m", disk="0")
    with raw(mount.data / "kept", "w+b") as kept, raw(mount.data / "log", "wb") as log:
        kept.write(DATA)
        with fails_with("EBUSY"):
            (mount.data / "kept").unlink()
        kept.write(b"!")
        log.write(DATA)
        (mount.data / "log").unlink()
        assert log.write(DATA) == len(DATA)
    assert (store.names(), store.get("kept") == DATA + b"!") == (["kept"], True)
    (mount.data / "kept").unlink()


def test_a_file_with_another_name_is_still_written_after_an_unlink(directory, mount_on):
    mount = mount_on(directory)
    with raw(mount.data / "f", "wb") as file:
        os.link(directory.path / "f", directory.path / "other")
        (mount.data / "f").unlink()
        file.write(b"kept")
    assert directory.get("other") == b"kept"


@pytest.fixture
def open_to_all(mount):
    need_root()
    mount.data.chmod(0o777)
    return mount.data


def test_the_maker_of_a_read_only_file_can_write_it_until_it_is_closed(store, open_to_all):
    path = open_to_all / "f"
    with acting_as(NOBODY):
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o444), "r+b", buffering=0) as file:
            for piece in (b"one", b"two"):
                file.write(piece)
                os.fsync(file.fileno())
            file.truncate(0)
            os.pwrite(file.fileno(), b"three", 0)
            assert os.pread(file.fileno(), 10, 0) == b"three"
        os.utime(path, (1, 2))
        with fails_with("EACCES"):
            raw(path, "ab")
        with fails_with("EACCES"):
            os.truncate(path, 0)
    assert (store.get("f"), store.mode("f"), path.stat().st_mtime) == (b"three", 0o444, 2)


def test_only_its_owner_sets_the_times_of_a_read_only_file(store, open_to_all):
    store.put("f", b"x")
    store.chmod("f", 0o444)
    with acting_as(NOBODY), pytest.raises(PermissionError):
        os.utime(open_to_all / "f", (1, 2))
    assert store.mode("f") == 0o444
    assert (open_to_all / "f").stat().st_mtime != 2


def run_as_nobody(script, local, data):
    (local / "home").mkdir()
    os.chown(local / "home", NOBODY, NOBODY)
    done = as_nobody(f'set -e; export HOME="$1"; cd; {script}', local / "home", data)
    assert done.returncode == 0, done.stderr


def test_any_user_can_unpack_read_only_files(store, open_to_all, local):
    script = """
        mkdir -p tree/sub; echo text > tree/sub/f; : > tree/empty; touch -d @1000 tree/* tree/sub/f
        chmod -R a-w tree; tar -c tree | tar -x -C "$2"; diff -r tree "$2/tree"
    """
    run_as_nobody(script, local, open_to_all)
    for name, mode in {"tree/sub/f": 0o444, "tree/empty": 0o444, "tree/sub": 0o555}.items():
        assert (store.mode(name), (open_to_all / name).stat().st_mtime) == (mode, 1000), name


@pytest.mark.soak
def test_any_user_can_clone_with_git(store, open_to_all, local):
    """To resolve a delta, git reads its read-only pack back before it has written the end."""
    script = """
        git init -q origin; cd origin
        for count in 100000 100001; do
            seq $count > numbers; git add .
            git -c user.name=n -c user.email=n@example.com commit -qm $count
        done
        git clone -q "file://$PWD" "$2/clone"; git -C "$2/clone" fsck --strict
    """
    run_as_nobody(script, local, open_to_all)
    assert store.get("clone/numbers") == (local / "home/origin/numbers").read_bytes()


def test_a_lock_file_that_is_opened_again_still_excludes(mount):
    with raw(mount.data / "lock", "wb") as first, raw(mount.data / "lock", "rb"):
        fcntl.flock(first, fcntl.LOCK_EX)
        with raw(mount.data / "lock", "wb") as third, fails_with("EAGAIN"):
            fcntl.flock(third, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_handle_that_has_written_nothing_does_not_prevent_an_unlink(directory, mount_on):
    directory.put("f", DATA)
    mount = mount_on(directory, memory="1m", disk="0")
    with raw(mount.data / "f", "r+b") as file:
        (mount.data / "f").unlink()
        with fails_with("ESTALE"):
            file.read(1)
    assert directory.names() == []
