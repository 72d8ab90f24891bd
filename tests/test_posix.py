"""What programs see under data/, on a directory and on HDFS."""

import mmap
import os
import subprocess

import pytest

from support import KIB, MIB, NOBODY, as_nobody, fails_with, need_root, noise

DATA = noise(3 * MIB + 12345)


def shell(script, cwd):
    subprocess.run(["bash", "-ec", script], cwd=cwd, check=True)


@pytest.mark.parametrize("warm", [False, True])
def test_read_seek_and_mmap(store, mount, warm):
    store.put("f", DATA)
    if warm:
        mount.read("f")
    with (mount.data / "f").open("rb", buffering=0) as file:
        for offset in (2 * MIB + 5, MIB - 10, 0, len(DATA) - 7, len(DATA) + 1):
            assert os.pread(file.fileno(), 100, offset) == DATA[offset : offset + 100]
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            assert mapped[:] == DATA


def test_close_and_fsync_mean_stored(store, mount):
    with (mount.data / "f").open("wb", buffering=0) as file:
        file.write(DATA[:1000])
        os.fsync(file.fileno())
        assert store.get("f") == DATA[:1000]
        file.write(DATA[1000:MIB])
        os.close(os.dup(file.fileno()))
        assert store.get("f") == DATA[:MIB]
        file.write(DATA[MIB:])
        assert os.fstat(file.fileno()).st_size == len(DATA)
    assert store.get("f") == DATA
    assert mount.read("f") == DATA
    assert mount.fetched() == 0


def test_redirects_overwrite_and_append(store, mount):
    shell("echo long old text > f; echo a > f; echo b >> f; (echo c; /bin/echo d) >> f", mount.data)
    shell(": > empty; touch touched; echo new >> made", mount.data)
    assert store.get("f") == mount.read("f") == b"a\nb\nc\nd\n"
    assert [store.get(name) for name in ("empty", "touched", "made")] == [b"", b"", b"new\n"]


def test_two_appenders_and_a_reader_share_a_file(store, mount):
    path = mount.data / "log"
    with path.open("ab", buffering=0) as first, path.open("ab", buffering=0) as second:
        first.write(b"1")
        second.write(b"2")
        with path.open("rb") as early:
            assert early.read() == b"12"
            first.write(b"3")
            assert path.read_bytes() == b"123"
            assert os.pread(early.fileno(), 2, 0) == b"12"
    assert store.get("log") == b"123"


def test_a_handle_reads_back_what_it_wrote(mount):
    with (mount.data / "f").open("w+b", buffering=0) as file:
        file.write(b"hello")
        assert os.pread(file.fileno(), 10, 1) == b"ello"
        file.write(b"!")
    assert mount.read("f") == b"hello!"


def test_truncate(store, mount):
    store.put("f", DATA)
    assert mount.read("f") == DATA
    os.truncate(mount.data / "f", MIB + 10)
    assert store.get("f") == mount.read("f") == DATA[: MIB + 10]
    os.truncate(mount.data / "f", MIB + 20)
    assert store.get("f") == mount.read("f") == DATA[: MIB + 10] + bytes(10)


def test_directories_rename_and_delete(store, mount):
    shell("mkdir -p a/b full/x; echo 1 > a/b/f; echo 2 > g; mv a c; mv g c/b/f", mount.data)
    assert store.get("c/b/f") == mount.read("c/b/f") == b"2\n"
    with fails_with("ENOTEMPTY"):
        (mount.data / "c").rmdir()
    with fails_with("ENOTEMPTY"):
        (mount.data / "c").rename(mount.data / "full")
    with fails_with("EEXIST"):
        (mount.data / "c").mkdir()
    with fails_with("ENOTDIR"):
        (mount.data / "c/b/f/x").stat()
    with fails_with("ENOENT"):
        mount.read("a/b/f")
    shell("rm -r c full", mount.data)
    assert store.names() == []


def test_a_file_can_be_renamed_while_it_is_written(store, mount):
    with (mount.data / "old").open("wb", buffering=0) as file:
        file.write(DATA[:10])
        (mount.data / "old").rename(mount.data / "new")
        file.write(DATA[10:])
    assert store.names() == ["new"]
    assert store.get("new") == DATA


def test_a_file_opens_relative_to_a_directory_that_is_being_renamed(store, mount):
    (mount.data / "0").mkdir()
    store.put("0/file", b"bytes")
    directory = os.open(mount.data / "0", os.O_RDONLY)
    script = "for n in $(seq 0 99); do mv $n $((n + 1)); done"
    with subprocess.Popen(["sh", "-ec", script], cwd=mount.data) as renames:
        while renames.poll() is None:
            with open(os.open("file", os.O_RDONLY, dir_fd=directory), "rb") as file:
                assert file.read() == b"bytes"
    os.close(directory)
    assert store.names() == ["100"]


def test_a_listing_longer_than_one_page(mount):
    names = {f"entry-{i:04}" for i in range(1100)}
    for name in names:
        (mount.data / name).mkdir()
    assert sorted(os.listdir(mount.data)) == sorted(names)


def test_mode_owner_times_and_statfs(store, mount):
    need_root()
    store.put("f", b"x")
    path = mount.data / "f"
    path.chmod(0o640)
    os.chown(path, 1, 4321)
    os.utime(path, (1_000_000_000, 1_500_000_000.25))
    seen = path.stat()
    assert (seen.st_mode & 0o777, store.mode("f")) == (0o640, 0o640)
    assert (seen.st_uid, seen.st_gid, seen.st_mtime) == (1, 4321, 1_500_000_000.25)
    space = os.statvfs(mount.data)
    assert 0 < space.f_bavail <= space.f_blocks


@pytest.mark.parametrize(
    "copy", ["cp -a tree {}/", "rsync -a tree {}/", "tar -c tree | tar -x -C {}"]
)
def test_tools_copy_a_tree(store, mount, local, copy):
    (local / "tree/sub").mkdir(parents=True)
    (local / "tree/sub/big").write_bytes(DATA)
    shell(
        "cd tree; echo r > readonly; chmod 444 readonly; : > empty; echo x > run; chmod 755 run;"
        "truncate -s 2M sparse; echo end >> sparse; touch -d 2020-02-02 * sub/big",
        local,
    )
    for _ in range(1 if os.geteuid() else 2):
        shell(copy.format(mount.data), local)
    assert store.get("tree/sub/big") == DATA
    shell(f"diff -r tree {mount.data}/tree", local)
    for name in ("readonly", "run", "sub", "sub/big"):
        ours, theirs = (local / "tree" / name).stat(), (mount.data / "tree" / name).stat()
        assert (ours.st_mode, ours.st_mtime) == (theirs.st_mode, theirs.st_mtime), name


def test_what_hdfs_cannot_do_fails_at_once_and_loses_nothing(store, mount):
    store.put("f", b"0123456789")
    path = mount.data / "f"
    with path.open("r+b", buffering=0) as file:
        with fails_with("ENOTSUP"):
            os.pwrite(file.fileno(), b"x", 3)
        with fails_with("EFBIG"):
            os.pwrite(file.fileno(), b"x", 1 << 40)
        with fails_with("ENODEV"):
            mmap.mmap(file.fileno(), 0)
    for make in (os.link, os.symlink):
        with fails_with("EPERM"):
            make(path, mount.data / "link")
    with fails_with("EPERM"):
        (mount.path / "reserved").mkdir()
    assert (store.names(), store.get("f")) == (["f"], b"0123456789")


def test_odd_names(store, mount):
    names = [
        "a b",
        "100%",
        "a%20b",
        "a+b",
        "a;b=c",
        "q?x#y&z",
        "é 漢",
        "[*]{,}",
        "back\\slash",
        "-",
    ]
    for name in names:
        (mount.data / name).write_text(name)
    assert store.names() == sorted(os.listdir(mount.data)) == sorted(names)
    mount.run("evict", mount.data)
    assert [mount.read(name).decode() for name in names] == names


def test_an_outside_change_shows_at_the_next_open(store, mount):
    store.put("f", b"one")
    assert mount.read("f") == b"one"
    with (mount.data / "f").open("rb") as held:
        store.put("f", b"two")
        assert mount.read("f") == b"two"
        store.append("f", b"+")
        assert mount.read("f") == b"two+"
        assert held.read() == b"one"
    store.delete("f")
    with fails_with("ENOENT"):
        mount.read("f")


def test_a_reader_of_a_version_that_is_gone_gets_estale(store, mount):
    store.put("f", DATA)
    with (mount.data / "f").open("rb", buffering=0) as file:
        assert file.read(4 * KIB) == DATA[: 4 * KIB]
        (mount.data / "f").write_bytes(noise(len(DATA), seed=1))
        with fails_with("ESTALE"):
            os.pread(file.fileno(), 10, 3 * MIB)


def test_a_cached_file_is_not_served_to_a_user_whom_the_store_refuses(store, mount_on):
    need_root()
    mount = mount_on(store, metadata_ttl="0s")
    store.put("f", b"secret")
    assert as_nobody('cat "$1"', mount.data / "f").stdout == b"secret"
    store.chmod("f", 0o600)
    assert mount.read("f") == b"secret"
    for script in ('cat "$1"', 'echo x >> "$1"', 'rm -f "$1"'):
        refused = as_nobody(script, mount.data / "f")
        assert (refused.stdout, b"Permission denied" in refused.stderr) == (b"", True), script
    assert b"not permitted" in as_nobody('chmod 644 "$1"', mount.data / "f").stderr


def test_a_new_file_belongs_to_its_maker(mount):
    need_root()
    mount.data.chmod(0o777)
    assert as_nobody('echo x > "$1"', mount.data / "f").returncode == 0
    assert (mount.data / "f").stat().st_uid == NOBODY


def test_a_metadata_ttl_spares_the_store_but_not_another_users_check(store, mount_on):
    need_root()
    mount = mount_on(store, metadata_ttl="1h")
    store.put("f", b"one")
    store.chmod("f", 0o600)
    assert mount.read("f") == b"one"
    assert as_nobody('cat "$1"', mount.data / "f").returncode != 0
    store.delete("f")
    assert mount.read("f") == b"one"
    (mount.data / "g").write_bytes(b"old")
    assert mount.read("g") == b"old"
    (mount.data / "g").write_bytes(b"newer")
    assert mount.read("g") == b"newer"
