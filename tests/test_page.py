"""The coordinator's page in Chromium. The tests leave pictures of it in target/page/."""

import subprocess
from getpass import getuser

import pytest
from selenium.webdriver import Keys

from browser import chromium
from localcluster.graphs import as_text, web
from localcluster.leveler import levelling
from localcluster.spec import TARGET
from loops import example, iterations, jar_of
from support import MIB, eventually, frozen, memloop, need_root, noise

MARKUP = "<img src=x onerror=\"document.title='broken'\">"


@pytest.fixture
def page(local, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    with chromium(local / "profile") as made:
        yield made
        assert made.errors() == []


@pytest.mark.soak
def test_a_real_loop_opens_onto_its_jobs_and_their_tasks(cluster, client, home, local, page):
    need_root()
    address = cluster.addresses["coordinator"]
    client.put(f"{home}/edges", as_text(list(web(vertices=5000, edges=200_000))), blocksize=8 * MIB)
    loop = [f"{home}/edges", f"{home}/out", "--threshold", "1e-9", "--iterations", 4]
    with levelling(local / "state", "--coordinator", address, "--dry-run", "--interval=200ms"):
        run = client.run(*example("pagerank", "-Dmapreduce.job.reduces=2", *loop))
    page.open(address)
    page.shows("Saved", "2 of 2", "% hits since")
    page.check("overview")
    page.follow("pagerank")
    page.shows("Not converged", getuser(), "4 of 4", "1.00e-9", client.uri(f"{home}/out/ranks/4"))
    eventually(lambda: len(page.texts("canvas")) == 2)
    page.check("loop")

    first = iterations(run)[0]["steps"][0]
    page.find("input").send_keys(first["jobs"][0])
    page.shows("1 of 8 jobs")
    page.follow("pagerank-join")
    page.shows("Succeeded", first["jobs"][0], "iteration 1", "the pool")
    page.shows("Hit rate", f"{first['hit_share']:.0%}", within=".figures > div")
    page.shows("map ", within="#timeline tbody tr")
    page.check("job")
    page.follow("Nodes")
    page.shows("worker2", "Serving", within="tbody tr")
    loaded = page.run("return performance.getEntriesByType('resource').map((one) => one.name)")
    assert [url for url in loaded if not url.startswith(f"http://{address}/")] == []


@pytest.mark.soak
def test_it_shows_a_recognised_loop(cluster, client, home, local, page):
    client.put(f"{home}/in", b"ant\n")
    program = jar_of("NumberedJobs", local), "io.memloop.examples.NumberedJobs"
    client.run("hadoop", "jar", *program, f"{home}/in", f"{home}/out", 1, 2)
    page.open(cluster.addresses["coordinator"], "loops")
    page.find("tbody a").click()
    page.shows("recognised", getuser(), client.uri(f"{home}/out"), "2 jobs")


def test_nodes_that_need_a_look_stand_out(coordinator, directory, mount_on, local, page):
    coordinator.start("--coordinator-state-dir", local / "state")
    directory.put("f", noise(MIB))
    nodes = {
        name: mount_on(
            directory, coordinator=coordinator.address, node_name=name, memory="8m", disk=disk
        )
        for name, disk in {"fine": 0, "full": "64m", "off": "64m", "gone": "64m"}.items()
    }
    page.open(coordinator.address)
    page.shows("All is well", "All 4 nodes", within="#verdict")
    coordinator.ask("rule", "add", "quota", "--user", getuser(), "--on-disk=32m")
    assert nodes["fine"].read("f") == nodes["fine"].read("f")
    (nodes["full"].data / "written").write_bytes(noise(4 * MIB))
    nodes["off"].run("bypass", "on", nodes["off"].path)
    memloop("unmount", nodes["gone"].path)
    page.shows("Something is wrong", "1 node is down", "is bypassed", "is full", within="#verdict")
    page.shows("Saved", "up to 1.0 MiB", "50% of all reads", within=".figures > div")
    page.check("troubled")
    page.follow("Nodes")
    eventually(lambda: page.texts("tbody th") == ["gone", "off", "full", "fine"])
    page.shows("the Variant region is full", "4.0 MiB of 4.0 MiB", within="tbody tr")
    assert page.texts("tbody tr:last-child [data-title=Disk]") == ["off"]
    page.check("nodes")
    page.follow("Rules")
    page.shows(f"user:{getuser()}", "32.0 MiB on disk", "of 96.0 MiB")
    page.check("rules")

    split = {"key": "0" * 32}
    reads = [("memory", 6 * MIB), ("evicted", 3 * MIB), ("cold", MIB)]
    with nodes["fine"].control() as call:
        for outcome, size in reads:
            read = {"job": "application_17_0001", "user": "ada", "split": split, "bytes": size}
            call(account={"reads": [read | {"outcome": outcome}]})
    page.driver.get(f"http://{coordinator.address}/#job=application_17_0001")
    page.shows("HDFS: evicted", "3.0 MiB", "30%", within="tbody tr")
    page.shows("Evicted: 3.0 MiB", "Raise --memory", within=".cards li:first-child")
    page.shows("ada", "60%")
    page.check("misses")


def test_each_end_of_a_loop_reads_differently(coordinator, page):
    coordinator.start()
    done = [{"number": n + 1, "seconds": 2, "distance": d} for n, d in enumerate([40, 0.5, 0])]
    loop = {"user": "ada", "iteration": 3, "max_iterations": 9, "iterations": done, "threshold": 0}
    for end in ("converged", "finished", "failed", "stopped", ""):
        coordinator.post("/v1/loops", id=end, name=f"is-{end}", outcome=end, **loop)
    coordinator.post("/v1/loops", id="killed", name="is-killed", lease_millis=1, **loop)
    page.open(coordinator.address, "loops")
    ends = ["Driver lost", "Ended", "Stopped", "Failed", "Finished", "Converged"]
    eventually(lambda: sorted(page.texts("tbody .badge")) == sorted(ends))
    page.check("loops")
    page.follow("is-converged")
    page.shows("ada", "3 of 9", "It went from 40 to 0.")
    page.find("figure:last-child summary").click()
    eventually(lambda: page.texts("[data-title=Distance]") == ["40", "0.5", "0"])
    page.check("converged")


def test_a_large_cluster_is_searched_by_keyboard_and_updates_keep_the_focus(coordinator, page):
    coordinator.start("--node-timeout=60s")
    for number in range(1, 501):
        job, state = f"application_17_{number:04}", "failed" if number == 77 else "succeeded"
        coordinator.post("/v1/progress", job=job, state=state, name=f"step {number}", user="ada")
    swarm = [TARGET / "release/examples/swarm", coordinator.address, "1000"]
    with subprocess.Popen(swarm, stdin=subprocess.PIPE):
        page.open(coordinator.address)
        eventually(lambda: len(coordinator.nodes()) == 1000, 120)
        page.shows("1000 of 1000", "1 job failed")
        page.run("""window.rewrites = 0;
            const all = { childList: true, characterData: true, subtree: true };
            for (const region of document.querySelectorAll("[role=status], [role=alert]"))
              new MutationObserver(() => window.rewrites++).observe(region, all);""")
        coordinator.post("/v1/progress", job="application_17_0501", state="running", name="new")
        page.shows("new", "Running", within="tbody tr")
        assert page.run("return window.rewrites") == 0

        page.follow("Nodes")
        page.shows("1,000 nodes")
        assert len(page.texts("tbody tr")) == 50
        page.find(".more").send_keys(Keys.ENTER)
        eventually(lambda: page.texts("tbody tr")[50:51] == [page.focus()])
        page.find("input").send_keys("node777")
        eventually(lambda: page.texts("tbody th") == ["node777"])

    page.find("nav a[href$=jobs]").send_keys(Keys.ENTER)
    eventually(lambda: page.focus() == "Jobs")
    page.check("jobs")
    page.press(Keys.TAB, "ada FAILED")
    page.shows("1 of 500 jobs")
    page.press(Keys.TAB)
    coordinator.post("/v1/progress", job="application_17_0502", state="failed", user="ada")
    page.shows("2 of 500 jobs")
    assert page.focus() == "step 77"
    page.press(Keys.ENTER)
    page.shows("job_17_0077", "Failed", "No task of it is known")
    eventually(lambda: page.focus().startswith("step 77"))


def test_it_keeps_only_the_right_secret_shows_names_as_text_and_marks_an_outage(
    coordinator, directory, mount_on, local, page
):
    secret = "a-secret-of-enough-length"
    (local / "secret").write_text(secret)
    coordinator.start("--secret-file", local / "secret", "--node-timeout=60s")
    mount_on(
        directory, coordinator=coordinator.address, node_name=MARKUP, secret_file=local / "secret"
    )
    loop = {"id": "7", "name": MARKUP, "user": MARKUP, "output": MARKUP, "lease_millis": 600_000}
    coordinator.http("/v1/loops", loop, secret)
    coordinator.http("/v1/progress", {"job": f"%/#{MARKUP}", "name": f"job {MARKUP}"}, secret)
    page.open(coordinator.address)
    page.find("#secret").send_keys("wrong\n")
    page.shows("not the secret")
    assert page.run("return sessionStorage.length") == 0
    page.check("sign-in")
    page.find("#secret").send_keys(f"{secret}\n")
    page.shows("It forgets this when it restarts")
    for link in (MARKUP, "Jobs", f"job {MARKUP}", "Nodes"):
        page.follow(link)
        page.shows(MARKUP)
        assert page.texts("img") == [] and "broken" not in page.driver.title.split()

    page.follow("Overview")
    page.shows("All is well")
    with frozen(coordinator.process.pid):
        page.shows("does not answer", "This is how things were at", within="#outage")
        page.shows("not known", within="#verdict")
        page.resize(390, 400)
        page.run("scrollTo(0, 9999)")
        assert page.run("return scrollY > 0 && outage.getBoundingClientRect().top >= 0")
        page.check("outage")
    eventually(lambda: page.texts("#outage") == [""])
    page.find(".controls button:last-child").click()
    page.shows("Sign in")
    assert page.run("return sessionStorage.length") == 0 and MARKUP not in page.texts("body")[0]
