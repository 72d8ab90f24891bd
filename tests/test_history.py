"""What the coordinator remembers of jobs, loops and hit rates, also across a restart."""

import signal

import pytest

from support import MIB, eventually, memloop, noise

JOB = "application_17_0001"


def make_history(coordinator, mount):
    """A failed loop with one job, which has read 7 bytes; and a loop that still runs."""
    eventually(coordinator.nodes)
    loop = {"name": "ranks", "user": "ada", "tag": "t", "iteration": 2, "threshold": 0.5}
    coordinator.post("/v1/loops", id="1", lease_millis=60_000, **loop)
    coordinator.post("/v1/progress", job=JOB, state="failed", name="sum", user="ada", loop_tag="t")
    coordinator.post("/v1/loops", id="1", outcome="failed", fault="no luck", **loop)
    coordinator.post("/v1/loops", id="2", name="other", lease_millis=60_000)
    with mount.control() as call:
        call(account={"reads": [{"job": JOB, "outcome": "memory", "bytes": 7}]})
    assert mount.read("f") == mount.read("f")
    eventually(lambda: coordinator.get("/v1/overview")["total"]["hit_bytes"] == MIB + 7)


@pytest.fixture
def mount(coordinator, directory, mount_on):
    directory.put("f", noise(MIB))
    return mount_on(directory, coordinator=coordinator.address, node_name="a")


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "crash"])
def test_it_survives_a_restart(coordinator, mount, local, end):
    flags = ("--coordinator-state-dir", local / "state")
    coordinator.start(*flags)
    make_history(coordinator, mount)
    before = {route: coordinator.get(f"/v1/{route}") for route in ("overview", "jobs", "loops")}
    if end == signal.SIGKILL:
        hour = local / "state/history-1/hour.json"
        eventually(lambda: hour.exists() and f'"hit_bytes":{MIB + 7}' in hour.read_text()[:200])
    coordinator.process.send_signal(end)
    coordinator.process.wait()
    coordinator.kill()
    coordinator.start(*flags)

    after = coordinator.get("/v1/overview")
    assert (after["total"], after["is_stored"]) == (before["overview"]["total"], True)
    assert sum(sample["hit_bytes"] for sample in after["hour"]) == MIB + 7
    assert coordinator.get("/v1/jobs") == before["jobs"]
    report = coordinator.ask("explain", JOB)
    assert (report["loop_name"], report["iteration"], report["outcome"]) == ("ranks", 2, "failed")
    assert report["nodes"]["a"]["memory_bytes"] == 7
    [running, failed] = before["loops"]["loops"]
    loops = {run["name"]: run for run in coordinator.get("/v1/loops")["loops"]}
    assert loops == {"ranks": failed, "other": running | {"outcome": "lost"}}
    coordinator.post("/v1/loops", id="2", name="other", lease_millis=60_000)
    [again] = coordinator.ask("status")["loops"]
    assert (again["outcome"], again["began_millis"]) == ("running", running["began_millis"])
    eventually(lambda: coordinator.get("/v1/overview")["conditions"] == {"serving": 1})


def test_without_a_state_directory_it_says_since_when_it_knows(coordinator, mount):
    coordinator.start()
    make_history(coordinator, mount)
    before = coordinator.get("/v1/overview")
    coordinator.kill()
    coordinator.start()
    after = coordinator.get("/v1/overview")
    assert (after["is_stored"], after["jobs"], after["total"]["hit_bytes"]) == (False, [], 0)
    assert after["since_millis"] >= before["now_millis"] > before["since_millis"]


def test_a_node_that_does_not_return_is_missed_and_a_failing_store_is_told(
    coordinator, mount, local
):
    flags, store = ("--coordinator-state-dir", local / "state"), local / "state/history-1"
    coordinator.start(*flags)
    eventually(
        lambda: (store / "nodes.json").exists() and '"a"' in (store / "nodes.json").read_text()
    )
    coordinator.kill()
    memloop("unmount", mount.path)
    coordinator.start(*flags)
    assert coordinator.get("/v1/overview")["conditions"] == {"down": 1}

    store.rename(local / "away")
    coordinator.post("/v1/progress", job=JOB, state="succeeded")
    eventually(lambda: coordinator.get("/v1/overview")["store_fault"])
    (local / "away").rename(store)
    eventually(lambda: not coordinator.get("/v1/overview")["store_fault"])
    assert len(list(store.glob("job-*.json"))) == 1
