"""What a scheduler needs of `memloop run`: logs, job ids, the result, and the outcome."""

import json
import re
import signal
from getpass import getuser
from pathlib import Path

import pytest

from jobs import counts
from loops import step, wait_for
from support import MIB, eventually


def summary_in(local):
    return json.loads((local / "summary").read_text())


def last_run(cluster, name):
    return next(
        run for run in cluster.get("coordinator", "/v1/loops")["loops"] if run["name"] == name
    )


def test_output_can_be_followed_and_its_end_is_kept_within_the_limit(cluster, loop_file, local):
    flood = "yes 0123456789 | head -n 300000; echo the last words >&2; exit 7"
    helper = f"({wait_for('late')}; echo late; echo later; touch lived) &"
    talk = f"echo hello; echo again > /dev/stderr; {helper} {wait_for('go')}"
    flood = f"touch late; {wait_for('lived')}; {flood}"
    steps = step("talk", talk) + step("flood", flood, after=["talk"])
    flags = [f"--log-dir={local}/logs", "--log-limit=1MiB", f"--summary={local}/summary"]
    driver = loop_file.write(f"name = '{local.name}'\n{steps}").start("--follow", *flags)
    [log] = eventually(lambda: list(local.glob("logs/*/1-talk.log")))
    eventually(lambda: log.read_text() == "hello\nagain\n")
    assert summary_in(local)["outcome"] == last_run(cluster, local.name)["outcome"] == "running"
    (local / "go").touch()
    _, messages = driver.communicate()
    assert driver.returncode == 1 and "[1 talk] hello\n" in messages
    assert messages.count("[1 flood] 0123456789\n") == 300_000
    summary = summary_in(local)
    assert (summary["outcome"], summary["error"][-14:]) == ("failed", "the last words")
    logs = list(Path(summary["logs"]).iterdir())
    assert sum(log.stat().st_size for log in logs) <= MIB
    assert any(log.read_text().endswith("the last words\n") for log in logs)
    shown = last_run(cluster, local.name)
    assert (shown["outcome"], shown["user"]) == ("failed", getuser())
    assert "status 7" in shown["fault"] and "last words" not in shown["fault"]


def test_not_converging_fails_only_if_the_file_says_so(cluster, client, loop_file, local):
    def write(iterations, more=""):
        stop = f"[stop]\ncommand = 'echo $((3 - {{iteration}}))'\n{more}\n"
        final = "[final]\ncommand = 'echo {iteration} >> final'\n"
        head = f"name = '{local.name}'\nmax_iterations = {iterations}\n"
        return loop_file.write(head + step("a") + stop + final)

    summary = f"--summary={local}/summary"
    failures = cluster.get("coordinator", "/v1/overview")["failed_loops"]
    assert len(write(1).run(summary)) == 1
    assert summary_in(local)["outcome"] == "not-converged"
    assert "the distance is 1.0" in write(2, "must_converge = true").fails(3, summary)
    assert (
        summary_in(local)["outcome"] == last_run(cluster, local.name)["outcome"] == "not-converged"
    )
    assert cluster.get("coordinator", "/v1/overview")["failed_loops"] == failures + 1
    assert [done["distance"] for done in write(5, "must_converge = true").run("--resume")] == [0]
    assert (local / "final").read_text().split() == ["1", "3"]
    assert last_run(cluster, local.name)["outcome"] == "converged"
    for wrong, why in ((step("a", inputs=["{home}/none"]), "/none"), ("typo = 1", "typo")):
        loop_file.write(wrong).fails(2, summary)
        assert summary_in(local)["outcome"] == "refused" and why in summary_in(local)["error"]


@pytest.mark.soak
@pytest.mark.parametrize(
    ("end", "outcome"), [(signal.SIGTERM, "stopped"), (signal.SIGKILL, "lost")]
)
def test_an_interrupted_driver_is_no_finished_one(cluster, loop_file, local, end, outcome):
    driver = loop_file.write(f"name = '{local.name}'\n" + step("a", "touch ran; sleep 99")).start()
    eventually((local / "ran").exists)
    driver.send_signal(end)
    driver.communicate()
    eventually(lambda: last_run(cluster, local.name)["outcome"] == outcome)


@pytest.mark.soak
def test_set_up_and_final_jobs_are_named_with_the_result(cluster, client, loop_file, local, home):
    def count(source, target):
        return json.dumps(f"hadoop jar $HADOOP_EXAMPLES_JAR wordcount {source} {target}")

    client.put(f"{home}/in", b"a b a\n")
    text = f"""name = '{local.name}'
        [setup]
        command = {count("{home}/in", "{home}/{iteration}")}
        output = '{{home}}/{{iteration}}'
        [[step]]
        name = 'count'
        command = {count("{home}/{previous}", "{home}/{iteration}")}
        inputs = ['{{home}}/{{previous}}']
        output = '{{home}}/{{iteration}}'
        [final]
        command = {count("{home}/{iteration}", "{home}/out")}
        output = '{{home}}/out'
    """
    run = client.run("memloop", "run", loop_file.write(text).path, f"--summary={local}/summary")
    summary = summary_in(local)
    first, middle, last = summary["jobs"]
    assert (summary["setup"]["jobs"], summary["final"]["jobs"]) == ([first], [last])
    assert re.fullmatch(rf"iteration 1 .* {middle}  {client.uri(home)}/1\n", run.stdout)
    assert summary["result"] == client.uri(f"{home}/out")
    assert run.stderr.endswith(
        f"finished after 1 iteration(s); the result is in {summary['result']}\n"
    )
    assert f"Running job: {last}" in Path(summary["final"]["log"]).read_text()
    assert client.table(f"{home}/out") == counts(b"a 1 b 1 1 1 2 1")
    shown = cluster.get("coordinator", f"/v1/loop?id={last_run(cluster, local.name)['id']}")
    assert shown["status"]["output"] == summary["result"]
    assert [(job["name"], job["iteration"], job["outcome"]) for job in shown["jobs"]] == [
        ("word count", iteration, "succeeded") for iteration in (1, 1, 0)
    ]
