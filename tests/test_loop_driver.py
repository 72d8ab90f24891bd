"""`memloop run`: its refusals, its order of steps, its endings and what it holds in the caches.

Most steps here are shell commands on a worker's mount, which start faster than jobs.
"""

import json
import os
import signal

import pytest

from localcluster.client import finish
from localcluster.programs import yarn
from loops import step, wait_for
from support import MIB, eventually, noise


@pytest.fixture
def data(cluster, home, local):
    """`home` in a worker's mount. Steps find it as `data`."""
    path = cluster.spec.mountpoint("worker1") / "data" / home.lstrip("/")
    (local / "data").symlink_to(path)
    return path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (step("a", after=["b"]) + step("b", after=["a"]), ":4: these steps wait for each other"),
        (step("a", after=["c"]), ":6: unknown step 'c'"),
        (step("a", outptu="x"), ":6: unknown field `outptu`"),
        (step("a") + step("b", inputs=["{home}/none"]), ":9: the input hdfs://"),
        (step("a", output="{home}/x") + step("b", inputs=["{home}/x"]), ":10: this input is the"),
        (step("a", output="{home}"), ":6: the output hdfs://"),
        ("max_iterations = 2\n" + step("a", output="{home}/x"), ":7: the output must hold"),
    ],
    ids=["cycle", "step", "key", "input", "order", "existing-output", "one-output"],
)
def test_a_wrong_loop_is_refused_by_line_before_anything_runs(loop_file, local, text, message):
    assert f"loop.toml{message}" in loop_file.write(text).fails(2)
    assert not (local / "ran").exists()


def test_a_dry_run_prints_the_commands_and_changes_nothing(client, loop_file, local, home):
    loop_file.write(step("a", "touch ran{iteration}", output="{home}/out"))
    assert "touch ran1" in client.run("memloop", "run", loop_file.path, "--dry-run").stdout
    assert (client.names(home), list(local.glob("ran*"))) == ([], [])


def test_independent_steps_run_side_by_side(loop_file):
    last = step("last", "test -e a-ended -a -e b-ended", after=["a", "b"])
    a = step("a", f"touch a; {wait_for('b')}; touch a-ended")
    b = step("b", f"touch b; {wait_for('a')}; touch b-ended")
    [done] = loop_file.write(last + a + b).run()
    assert [one["name"] for one in done["steps"]][2] == "last"


@pytest.mark.soak
@pytest.mark.parametrize("locale", [[], ["LC_ALL=POSIX"]], ids=["none", "posix"])
def test_text_survives_without_a_locale(client, home, local, data, locale):
    directory = local / "répertoire"
    directory.mkdir()
    client.request("PUT", "MKDIRS", home)
    output = data / "données"
    command = f'echo "l\'{{word}} ${{LC_ALL-unset}} ${{LANG-unset}} $OWN" > {output}'
    keys = {"output": f"{home}/données", "inputs": [f"file://{directory}"]}
    reuse = step(
        "reuse", 'echo "$MEMLOOP_STEP" > keys', after=["étape"], reuse_map_output=[keys["output"]]
    )
    text = "version = 1\nvars.word = ''\n" + step("étape", ["sh", "-c", command], **keys) + reuse
    (directory / "loop.toml").write_text(text)
    cron = ["env", "-u", "LANG", "-u", "LC_ALL", "-u", "LC_CTYPE", *locale, "OWN=ü"]
    run = client.run(*cron, "memloop", "run", directory / "loop.toml", "--set=word=été", "--json")
    assert json.loads(run.stdout)["steps"][0]["name"] == "étape"
    assert output.read_text() == f"l'été {'POSIX' if locale else 'unset'} unset ü\n"
    # The step's own JVM has no locale either.
    told = json.loads((directory / "keys").read_text("ascii"))
    assert told["memloop.loop.reused.inputs"] == client.uri(keys["output"])


HALVE = "mkdir data/{iteration}; printf 'x\\t%s\\n' $((16 >> {iteration})) > data/{iteration}/part"


@pytest.mark.parametrize(
    ("rule", "distances"),
    [
        ("distance = 'sum'\nthreshold = 1", [None, 4, 2, 1]),
        ("distance = 'changed'", [None, 1, 1, 1, 1, 0]),
        ("command = 'echo noise; cut -f2 data/{iteration}/part'\nthreshold = 4", [8, 4]),
    ],
    ids=["sum", "changed", "command"],
)
def test_the_distance_ends_a_loop_and_only_its_last_output_stays(loop_file, data, rule, distances):
    for own in ("0", "notes"):
        (data / own).write_text("the user's")
    halve = step("halve", HALVE, output="{home}/{iteration}")
    done = loop_file.write(f"max_iterations = 9\n{halve}[stop]\n{rule}").run()
    assert [one["distance"] for one in done] == distances
    assert sorted(path.name for path in data.iterdir()) == ["0", str(len(done)), "notes"]


def test_a_failed_loop_resumes_after_its_last_whole_iteration(loop_file, local, data):
    command = f"echo {{iteration}} >> log; {HALVE}; [ {{iteration}} != 3 -o -e fixed ] || cat oops"
    loop_file.write("max_iterations = 4\n" + step("halve", command, output="{home}/{iteration}"))
    message = loop_file.fails(1)
    assert "iteration 3: step 'halve'" in message and "oops: No such file" in message
    assert "resume the loop" in loop_file.fails(2)
    (local / "fixed").touch()
    assert [one["iteration"] for one in loop_file.run("--resume")] == [3, 4]
    assert (local / "log").read_text().split() == ["1", "2", "3", "3", "4"]
    assert [path.name for path in data.iterdir()] == ["4"]


@pytest.mark.parametrize("pooled", ["true", pytest.param("false", marks=pytest.mark.soak)])
def test_ctrl_c_stops_the_running_job(cluster, client, loop_file, local, home, pooled):
    client.put(f"{home}/in", b"a")
    script = f"echo $mapreduce_job_id $$ > {local}/new; mv {local}/new {local}/running; sleep 300"
    (local / "map.sh").write_text(script)
    job = f"mapred streaming -Dmemloop.pool.enabled={pooled} -input {{home}}/in"
    job += f" -output {{home}}/out -mapper 'sh {local}/map.sh'"
    driver = loop_file.write(step("job", job, output="{home}/out")).start()
    eventually((local / "running").exists, seconds=120)
    job_id, mapper = (local / "running").read_text().split()
    live_pools = yarn.live_pools(cluster)
    assert "another driver" in loop_file.fails(2, "--resume")
    driver.send_signal(signal.SIGINT)
    assert "Resume the loop" in driver.communicate()[1]
    assert "Job state: KILLED" in client.run("mapred", "job", "-status", job_id).stdout
    eventually(lambda: not os.path.exists(f"/proc/{mapper}"))
    assert pooled == "false" or set(live_pools) & set(yarn.live_pools(cluster))


def region(client, path):
    return client.memloop("ls", path)["files"][0]["region"]


def test_dependent_data_is_released_when_its_last_consumer_ends(client, loop_file, local, data):
    driver = loop_file.write(
        step("make", "echo x > data/between", output="{home}/between")
        + step("quick", "cat data/between; touch quick", after=["make"])
        + step("slow", wait_for("go"), after=["make"])
        + step("other", wait_for("end"))
    ).start()
    eventually((local / "quick").exists)
    assert region(client, data / "between") == "variant"
    (local / "go").touch()
    eventually(lambda: region(client, data / "between") is None)
    (local / "end").touch()
    finish(driver)
    assert (data / "between").read_text() == "x\n"


def test_shared_input_stays_until_its_last_loop_ends_or_dies(
    cluster, client, loop_file, local, data
):
    (data / "in").write_text("x")
    loop_file.write(
        "vars.who = ''\ninvariant = ['{home}/in']\n"
        + step("wait", f"touch {{who}}; {wait_for('{who}-go')}", output="{home}/{who}")
    )
    first, second = (loop_file.start(f"--set=who={who}") for who in "ab")
    eventually(lambda: (local / "a").exists() and (local / "b").exists())
    eventually(lambda: region(client, data / "in") == "invariant")
    (data / "a").touch()
    (local / "a-go").touch()
    finish(first)
    assert len(client.memloop("status")["loops"]) == 1
    assert region(client, data / "in") == "invariant"
    second.kill()
    second.communicate()
    eventually(lambda: region(client, data / "in") is None)
    assert client.memloop("status")["loops"] == []


def test_a_loop_larger_than_memory_keeps_what_fits(cluster, loop_file, hdfs, mount_on):
    hdfs.put("in", noise(12 * MIB))
    node = mount_on(hdfs, coordinator=cluster.addresses["coordinator"], memory="8m", disk="0")
    read = step("read", f"cksum {node.data}/in")
    loop_file.write(f"max_iterations = 3\ninvariant = ['{{home}}/in']\n{read}").run()
    # Undeclared, the scan would be recognised only after it had fetched everything twice.
    assert node.fetched() <= (12 + 2 * 5) * MIB
