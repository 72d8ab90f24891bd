"""What was written against a release still works. `released/README.md` says how it is recorded.

Each check is also given a release that promised something else, and must notice.
"""

import json
import re
import shutil

import pytest

from cgroups import NodeManager
from localcluster import jars
from localcluster.spec import REPO, Spec
from releases import FROZEN, RELEASES, TODAY, command, java, protobuf
from releases.facts import broken, types
from releases.mixed import levelling
from support import memloop, need_root

pytestmark = pytest.mark.parametrize("frozen", [FROZEN / one for one in RELEASES], ids=RELEASES)


def check(file, today):
    released = json.loads(file.read_text())
    assert broken(released, today) == []
    name = next(name for name, was in released.items() if None not in (was, today[name]))
    assert broken(released | {name: "other", "dropped": 1}, today) == [
        f"{name}: was other, is {today[name]}",
        "dropped: was 1, is gone",
    ]


def test_flags_keep_their_names_values_and_defaults(frozen):
    check(frozen / "flags.json", command.flags(TODAY))


def test_every_key_of_the_configuration_file_is_taken(frozen, local):
    memloop("hadoop-conf", "--config", frozen / "memloop.toml")
    (local / "more.toml").write_text((frozen / "memloop.toml").read_text() + "dropped = 1\n")
    assert "dropped" in memloop("hadoop-conf", "--config", local / "more.toml", status=2).stderr


def test_exit_statuses_json_routes_and_metrics_are_kept(frozen, fuse, local):
    check(frozen / "answers.json", command.Session(TODAY, local).describe())


def test_a_loops_file_means_the_same(frozen, local):
    files = sorted((frozen / "loops").glob("*.toml"))
    assert files
    for file in files:
        check(file.with_suffix(".json"), command.order_of(TODAY, file, local))


def test_hadoop_keys_keep_their_names_and_defaults(frozen):
    manual = "".join(page.read_text() for page in (REPO / "docs").glob("*.md"))
    check(frozen / "hadoop-settings.json", java.settings(TODAY.jar, manual))


def test_protobuf_keeps_its_names_numbers_and_types(frozen, local):
    today = protobuf.contract(REPO / "proto/memloop.proto", local)
    assert broken(protobuf.contract(frozen / "memloop.proto", local), today) == []
    for old, new in {
        "uint32 index = 2": "uint32 index = 3",
        "uint32 pid": "string pid",
        "repeated Portion": "Portion",
        "job_name": "title",
        "TIER_DISK = 1": "TIER_DISK = 2",
        "(stream Heartbeat)": "(Heartbeat)",
    }.items():
        other = local / "other.proto"
        other.write_text((frozen / "memloop.proto").read_text().replace(old, new, 1))
        assert len(broken(protobuf.contract(other, local), today)) == 1, new


@pytest.mark.soak
def test_a_levelers_changes_keep_their_fields(frozen, local):
    need_root()
    node = NodeManager(local / "node")
    try:
        node.skewed()
        with levelling(TODAY, local / "state", f"--node-name={node.name}", "--json") as leveler:
            check(frozen / "level.json", types("level", json.loads(leveler.stdout.readline())))
    finally:
        node.stop()


def incompatibilities(stubs, directory):
    return java.incompatibilities(stubs, TODAY.jar, jars.install(Spec().hadoop_version), directory)


def test_the_java_api_is_kept(frozen, local):
    assert incompatibilities(frozen / "java", local) == ""


@pytest.mark.soak
def test_a_change_of_the_java_api_would_be_noticed(frozen, local):
    stubs = shutil.copytree(frozen / "java", local / "stubs")
    for name, old, new in (
        ("Loop", "setMaxIterations(int", "setMaxIterations(long"),
        ("Iteration", "toJson", "toXml"),
        ("MemLoopCounter", "MAPS_SKIPPED", "MAPS_DROPPED"),
    ):
        text = (stubs / f"{name}.java").read_text()
        (stubs / f"{name}.java").write_text(text.replace(old, new))
    removed = re.findall(r"REMOVED \w+: .* (\w+)(?:\(|$)", incompatibilities(stubs, local), re.M)
    assert sorted(removed) == ["MAPS_DROPPED", "setMaxIterations", "toXml"]
