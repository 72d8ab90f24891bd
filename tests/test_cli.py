"""Starting and stopping, and what happens when the command is given something wrong."""

import json
import os
import shlex
import signal
import socket
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import crash, eventually, is_mounted, memloop, need_root


@pytest.fixture
def refused(fuse, directory, local):
    """Tries to mount, and returns the message once it has checked that nothing was left."""
    (local / "m").mkdir()

    def attempt(*flags, store=directory.uri, at=local / "m", status=1, **options):
        cache = [] if "--cache-dir" in flags else ["--cache-dir", local / "cache"]
        done = memloop("mount", store, at, *cache, *flags, status=status, **options)
        assert not is_mounted(at)
        assert done.stdout == ""
        return done.stderr

    return attempt


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--memroy", "1g"], "--memory"),
        (["--memory", "lots"], "write a size such as"),
        (["--memory", "-1g"], "write a size such as"),
        (["--memory", "4"], "is the unit missing"),
        (["--memory", "900t"], "but this machine has"),
        (["--variant-share", "1.5"], "from 0 to 1"),
        (["--metadata-ttl", "5"], "with its unit"),
        (["--coordinator", "master"], "HOST:PORT"),
        (["--config", "/no/such.toml"], "cannot read /no/such.toml"),
    ],
)
def test_a_bad_flag(refused, flags, message):
    assert message in refused(*flags, status=2)


@pytest.mark.parametrize("uri", ["s3://bucket", "hdfs://host:port", "hdfs:/path"])
def test_a_bad_uri(refused, uri):
    assert "write hdfs://HOST:PORT/PATH" in refused(store=uri, status=2)


def test_a_bad_config_file(refused, local):
    config = local / "memloop.toml"
    config.write_text("disk = 0\nmemory = 'lots'\n")
    assert refused("--config", config, status=2).startswith(f"memloop: {config}:2: memory: ")
    config.write_text("disk = 0\n", encoding="utf-16")
    assert "save it as UTF-8" in refused("--config", config, status=2)


@pytest.mark.parametrize("listening", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_a_namenode_that_refuses_or_never_answers(refused, listening):
    with socket.socket() as namenode:
        namenode.bind(("127.0.0.1", 0))
        if listening:
            namenode.listen()
        uri = f"hdfs://127.0.0.1:{namenode.getsockname()[1]}"
        [line] = refused(store=uri).splitlines()
    assert f"cannot reach the NameNode {uri}" in line


def test_a_store_that_is_missing_or_has_no_webhdfs(refused, local, client):
    assert "No such file" in refused(store=local / "absent")
    env = client.cluster.env
    assert "/absent" in refused(store=client.uri("/absent"), env=env)
    not_webhdfs = client.cluster.addresses["coordinator"]
    assert "--webhdfs" in refused("--webhdfs", not_webhdfs, store=client.uri("/"), env=env)


def test_a_missing_fuse_device(refused):
    need_root()
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /dev; : >/dev/null; "$@"', "sh"]
    [line] = refused(prefix=hide).splitlines()
    assert "cannot open /dev/fuse" in line


def test_a_bad_mountpoint(refused, local, directory):
    (local / "m/precious").touch()
    [line] = refused().splitlines()
    assert "not empty" in line
    assert "does not exist" in refused(at=local / "absent")
    (directory.path / "inside").mkdir()
    assert "outside the store" in refused(at=directory.path / "inside")


def test_a_cache_directory_in_use_or_not_ours(refused, mount_on, directory, local):
    assert "another MemLoop mount" in refused("--cache-dir", mount_on(directory).cache_dir)
    (local / "mine/splits").mkdir(parents=True)
    assert "did not make" in refused("--cache-dir", local / "mine")
    assert (local / "mine/splits").exists()


def test_a_config_file_sets_what_no_flag_does(mount_on, directory, local):
    config = local / "memloop.toml"
    config.write_bytes(b'\xef\xbb\xbfmemory = "1GB"\r\nnode_name = "from-file"\r\n')
    status = mount_on(directory, config=config, memory="8m").status()
    assert (status["name"], status["memory_limit_bytes"]) == ("from-file", 8 << 20)


def test_unmount_refuses_a_busy_mount_unless_forced(mount_on, directory):
    directory.put("f", b"x")
    mount = mount_on(directory)
    pid = mount.status()["pid"]
    busy = os.open(mount.data / "f", os.O_RDONLY)
    assert "--force" in memloop("unmount", mount.path, status=1).stderr
    assert mount.read("f") == b"x"
    memloop("unmount", mount.path, "--force")
    os.close(busy)
    assert not is_mounted(mount.path)
    assert not Path(f"/proc/{pid}/exe").exists()
    assert "not a MemLoop mountpoint" in memloop("unmount", mount.path, status=1).stderr


def test_sigterm_unmounts_and_a_dead_mount_is_recovered(mount_on, directory):
    directory.put("f", b"x")
    mount = mount_on(directory)
    again = ["mount", directory.uri, mount.path, "--cache-dir", mount.cache_dir]
    assert "is mounted there" in memloop(*again, status=1).stderr
    pid = mount.status()["pid"]
    crash(pid)
    eventually(lambda: not os.path.exists(mount.data))
    memloop(*again)
    assert mount.read("f") == b"x"
    os.kill(mount.status()["pid"], signal.SIGTERM)
    spilled = mount.cache_dir / "memloop-scratch"
    eventually(lambda: not is_mounted(mount.path) and not spilled.exists())


def test_a_name_stays_text_in_a_table(mount_on, directory):
    directory.put("evil\x1b[2J\nname", b"x")
    table = memloop("ls", mount_on(directory).data).stdout
    assert "evil\\u{1b}[2J\\nname" in table
    assert len(table.splitlines()) == 2


def test_a_path_outside_any_mount(local):
    assert "not in a MemLoop mount" in memloop("evict", local, status=1).stderr


@pytest.mark.parametrize("more", [[], ["--pool"], ["--pool", "--mapred-site"]])
def test_hadoop_conf_says_the_same_in_each_form(more):
    ask = ["hadoop-conf", "--coordinator", "master:1", "--mountpoint", "/a <&'> ${env.NM_HOST}"]
    ask += more
    settings = json.loads(memloop(*ask, "--json").stdout)
    assert settings.get("memloop.pool.enabled") == ("true" if more else None)
    assert ("pig.jobcontrol.sleep" in settings) == bool(more)
    assert settings["memloop.mountpoint"] == "/a <&'> ${env.NM_HOST}"
    xml = ElementTree.fromstring(memloop(*ask).stdout)
    assert {entry.findtext("name"): entry.findtext("value") for entry in xml} == settings
    flags = shlex.split(memloop(*ask, "--flags").stdout)
    assert dict(flag.split("=", 1) for flag in flags[1::2]) == settings


def test_a_value_of_any_length_gets_a_short_refusal(refused, local):
    (local / "memloop.toml").write_text(f"memory = '{'é' * 450_000}'")
    for flags in (["--config", local / "memloop.toml"], ["--memory", "é" * 50_000]):
        message = refused(*flags, status=2)
        assert len(message) < 2000
        assert "memory" in message
        assert "write a size such as" in message


@pytest.mark.parametrize(
    "words",
    [
        "status --config /dev/zero",
        "status --secret-file /dev/zero",
        "status --tls-ca /dev/zero",
        "coordinator --listen 127.0.0.1:0 --tls-cert /dev/zero --tls-key /dev/zero",
    ],
)
def test_a_file_without_an_end_is_refused(words):
    done = memloop(*words.split(), status=2 if "--config" in words else 1)
    assert "larger than the limit of" in done.stderr
