"""Submitters and operators, each with a secret of their own."""

import json
import os
import re

import pytest

from support import eventually, memloop


@pytest.fixture
def secrets(local):
    for name in ("shared", "operators"):
        (local / name).write_text(f"the secret of {name} alone\n")
    return ["--secret-file", local / "shared"], ["--operator-secret-file", local / "operators"]


def test_a_submitter_is_refused_each_operators_call(coordinator, secrets, hdfs, mount_on, local):
    shared, operators = secrets
    coordinator.start(*shared, *operators, "--coordinator-state-dir", local / "state")
    hdfs.put("f", b"bytes")
    where = {"coordinator": coordinator.address, "secret_file": shared[1]}
    intruder = mount_on(hdfs, node_name="intruder", **where)
    mount = mount_on(hdfs, node_name="a", operator_secret_file=operators[1], **where)
    eventually(lambda: "--operator-secret-file" in intruder.log())
    eventually(lambda: coordinator.nodes(*shared) == ["a"])
    forged = "eve\n2030-01-01T00:00:00Z INFO audit: for an operator"
    env = hdfs.env | {"MEMLOOP_COORDINATOR": coordinator.address, "SUDO_USER": forged}
    file = f"{hdfs.uri}/f"
    for words in (f"warm {file}", f"ls {file}", f"place {file}", "pins", "rule ls", "status"):
        memloop(*words.split(), *shared, env=env)
    declaration = {"id": "x", "lease_millis": 1000}
    assert coordinator.http("/v1/loops", declaration, "the secret of shared alone")[0] == 200
    changes = [f"pin {file}", f"unpin {file}", f"evict {file}", "bypass on", "drain a"]
    changes += ["rule add never /x", "rule rm 1"]
    for words in changes:
        assert "is for operators" in memloop(*words.split(), *shared, env=env, status=1).stderr
    status = mount.status()
    assert (status["bypassed"], status["pinned_bytes"], mount.tiers("f")) == (False, 0, ["memory"])
    for words in changes:
        memloop(*words.split(), *shared, *operators, env=env)
    checks = memloop("doctor", mount.path, "--json", *shared, env=env, status=1).stdout
    assert [its["state"] for its in json.loads(checks)["checks"] if its["check"] == "rights"] == [
        "ok"
    ]

    coordinator.process.terminate()
    log = coordinator.process.stderr.read().splitlines()
    assert not [line for line in log if line.startswith("2030")]
    who = r' at 127\.0\.0\.1:\d+, claiming to be "eve\\n2030.* as \w+": .*'
    for what in (
        "pin split 0",
        "unpin 1",
        f'evict 1.*{hdfs.root}/f"',
        "bypass on",
        "drain",
        "never",
        "remove",
    ):
        for outcome in ("refused to a submitter", "for an operator"):
            pattern = rf"\d{{4}}-\S+ +\w+ audit: {outcome}{who}{what}"
            assert any(re.match(pattern, line) for line in log), (outcome, what)


def test_two_secrets_must_differ(secrets):
    shared, _ = secrets
    words = ["coordinator", "--listen=127.0.0.1:0", *shared, "--operator-secret-file", shared[1]]
    assert "the same secret" in memloop(*words, status=2).stderr


def test_a_submitter_need_not_be_able_to_read_the_operators_file(coordinator, secrets, local):
    shared, operators = secrets
    coordinator.start(*shared, *operators)
    os.unlink(operators[1])
    (local / "m.toml").write_text('secret_file = "shared"\noperator_secret_file = "operators"\n')
    assert coordinator.ask("rule", "ls", "--config", local / "m.toml")["rules"] == []
