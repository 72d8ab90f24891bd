"""What one user of a node can do to another's data."""

import json
import os

import pytest

from support import MIB, NOBODY, acting_as, as_nobody, fails_with, need_root, noise


@pytest.fixture(autouse=True)
def as_root():
    need_root()


def test_a_hit_obeys_the_acl_that_hdfs_has_now(hdfs, mount_on):
    mount = mount_on(hdfs)
    hdfs.put("d/f", b"secret")
    hdfs.chmod("d/f", 0o600)
    assert mount.read("d/f") == b"secret"

    def read_after(name, entry):
        hdfs.request("PUT", "MODIFYACLENTRIES", name, aclspec=entry)
        return as_nobody('cat "$1"', mount.data / "d/f").stdout

    assert read_after("d/f", "user:daemon:r--") == b""
    assert read_after("d/f", "user:nobody:r--") == b"secret"
    assert read_after("d", "user:nobody:r--") == b""
    assert mount.fetched() == len(b"secret")


def test_the_caches_own_files_are_out_of_reach(hdfs, mount_on):
    mount = mount_on(hdfs, memory="1m")
    (mount.data / "f").write_bytes(noise(3 * MIB))
    (mount.scratch / "f").write_bytes(noise(3 * MIB))
    files = [file for file in mount.cache_dir.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) > 4 * MIB
    descriptors = f"/proc/{mount.status()['pid']}/fd"
    with acting_as(NOBODY):
        for file in [*files, descriptors]:
            with fails_with("EACCES"):
                os.open(file, os.O_RDONLY)
        with fails_with("EACCES"):
            (mount.cache_dir / "bypassed").touch()


def test_a_ticket_is_for_its_caller_alone(directory, mount_on):
    mount = mount_on(directory)
    directory.put("f", b"secret")
    with mount.control() as ask:
        file = ask(describe={"path": "f"})["file"]["file"]
        name = ask(open_split={"file": file, "fill": True})["ticket"]["name"]
        assert as_nobody('cat "$1"', mount.path / ".memloop" / name).stdout == b""
        with (mount.path / ".memloop" / name).open("rb", buffering=0) as ticket:
            assert ticket.read(6) == b"secret"


def test_a_call_past_the_limit_is_refused(directory, mount_on):
    mount = mount_on(directory)
    with fails_with("EFBIG"), mount.control() as ask:
        ask(describe={"path": "x" * 2 * MIB})
    assert mount.status()["name"]


def control(call):
    """A shell script that makes one call on descriptor 3, and leaves its answer in $answer."""
    return f"printf %s '{json.dumps({'kind': call})}' >&3; answer=$(cat <&3);"


def test_only_an_operator_may_change_what_the_cache_does(directory, mount_on):
    mount = mount_on(directory)
    keys = {"keys": []}
    for call in ({"evict": keys}, {"unpin": keys}, {"bypass": {"on": True}}, {"drain": {}}):
        script = f'exec 3<>"$1"; {control(call)} echo "$answer"'
        assert b"only root" in as_nobody(script, mount.path / ".memloop/control").stdout, call
    assert not mount.status()["bypassed"]


def test_a_copy_that_a_user_hands_in_is_served_to_nobody_else(directory, mount_on):
    mount = mount_on(directory)
    directory.put("f", b"true")
    with mount.control() as ask:
        file = ask(describe={"path": "f"})["file"]["file"]
    publish = {"publish_copy": {"ticket": "'$ticket'", "file": file}}
    script = (
        f'cd "$1"; exec 3<>control; {control({"open_copy": {"block_size": MIB}})}'
        """ticket=$(echo "$answer" | grep -o '[0-9]\\{19\\}'); printf fake >> $ticket;"""
        f'{control(publish)} echo "$answer"'
    )
    assert b'"bytes":4' in as_nobody(script, mount.path / ".memloop").stdout
    assert mount.read("f") == b"true"
