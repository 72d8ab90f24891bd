"""The coordinator's page in Chromium. It leaves a picture in target/page.png."""

import shutil
from getpass import getuser

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from localcluster.graphs import as_text, web
from localcluster.leveler import levelling
from localcluster.spec import TARGET
from loops import example, jar_of
from support import eventually, need_root

pytestmark = pytest.mark.soak
MARKUP = "<img src=x onerror=\"document.title='broken'\">"


@pytest.fixture
def browser(local, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        *(
            "headless",
            "no-sandbox",
            "disable-gpu",
            "disable-quic",
            "no-first-run",
            "no-proxy-server",
        ),
        *("disable-background-networking", "disable-component-update", "disable-sync"),
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(f"user-data-dir={local}/profile", "window-size=1100,1700"),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as made:
        yield made


def text_of(browser, part):
    return browser.find_element(By.ID, part).text


def count(browser, selector):
    return len(browser.find_elements(By.CSS_SELECTOR, selector))


def test_it_shows_nodes_hits_a_loop_and_its_tasks(cluster, client, home, local, browser):
    need_root()
    address = cluster.addresses["coordinator"]
    client.put(f"{home}/edges", as_text(list(web(vertices=2000, edges=30_000))))
    loop = [f"{home}/edges", f"{home}/out", "--threshold", "1e-9", "--iterations", 3]
    with levelling(local / "state", "--coordinator", address, "--dry-run"):
        client.run(*example("pagerank", "-Dmapreduce.job.reduces=2", *loop))
    browser.get(f"http://{address}/")
    eventually(lambda: count(browser, "#timeline img"))
    browser.save_screenshot(str(TARGET / "page.png"))
    assert "worker1" in text_of(browser, "nodes") and "worker2" in text_of(browser, "nodes")
    assert "iteration 3; distance" in text_of(browser, "loops")
    assert count(browser, "#hits svg") == 1 and count(browser, "#loops svg") >= 2
    assert browser.execute_script("return document.querySelector('#timeline img').naturalWidth") > 0
    job = browser.find_elements(By.CSS_SELECTOR, "#jobs a")[1]
    name = job.text
    job.click()
    eventually(lambda: count(browser, f"#timeline img[alt$='{name}']"))
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert [url for url in loaded if not url.startswith(f"http://{address}/")] == []
    assert [line for line in browser.get_log("browser") if line["level"] == "SEVERE"] == []


def test_it_shows_a_recognised_loop(cluster, client, home, local, browser):
    client.put(f"{home}/in", b"ant\n")
    program = jar_of("NumberedJobs", local), "io.memloop.examples.NumberedJobs"
    client.run("hadoop", "jar", *program, f"{home}/in", f"{home}/out", 1, 2)
    browser.get(f"http://{cluster.addresses['coordinator']}/")
    shown = f"iteration 2; recognised among the jobs of {getuser()}"
    eventually(lambda: shown in text_of(browser, "loops"))


def test_it_asks_for_the_secret_and_keeps_names_as_text(
    coordinator, directory, mount_on, local, browser
):
    secret = "a-secret-of-enough-length"
    (local / "secret").write_text(secret)
    coordinator.start("--secret-file", local / "secret")
    mount_on(
        directory, coordinator=coordinator.address, node_name=MARKUP, secret_file=local / "secret"
    )
    coordinator.http("/v1/loops", {"id": "7" * 32, "name": MARKUP, "lease_millis": 60_000}, secret)
    browser.get(f"http://{coordinator.address}/")
    field = browser.find_element(By.ID, "secret")
    eventually(field.is_displayed)
    field.send_keys("wrong\n")
    eventually(lambda: "not the secret" in text_of(browser, "state"))
    field.clear()
    field.send_keys(f"{secret}\n")
    eventually(lambda: MARKUP in text_of(browser, "nodes") and MARKUP in text_of(browser, "loops"))
    assert (browser.title, count(browser, "img")) == ("MemLoop", 0)
    coordinator.kill()
    eventually(lambda: "does not answer" in text_of(browser, "state"))
