"""Chromium, and the coordinator's page in it."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By

from localcluster.spec import TARGET
from support import cannot_run, eventually

FLAGS = [
    *("headless", "disable-gpu", "disable-quic", "no-first-run", "no-proxy-server"),
    *("disable-background-networking", "disable-component-update", "disable-sync"),
    "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DESK, PHONE = (1280, 800), (390, 844)
# Of what is visible: how far it reaches past the window, and its smallest text.
MEASURE = """
const shown = [...document.querySelectorAll("body *")]
  .filter((one) => one.checkVisibility() && !one.closest("thead, .unseen, .chart"));
const isText = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim();
const texts = shown.filter((one) => [...one.childNodes].some(isText));
const edges = texts.map((one) => one.getBoundingClientRect().right);
return [
  Math.max(document.documentElement.scrollWidth, ...edges) - innerWidth,
  Math.min(...texts.map((one) => parseFloat(getComputedStyle(one).fontSize))),
];
"""


@contextmanager
def chromium(profile):
    paths = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(paths):
        cannot_run("chromium or chromedriver is missing")
    options = webdriver.ChromeOptions()
    options.binary_location = paths[0]
    for flag in (*FLAGS, f"user-data-dir={profile}", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(paths[1])) as driver:
        yield Page(driver)


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script
        self.resize(*DESK)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, address, view=""):
        self.driver.get(f"http://{address}/#/{view}")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.innerText)"
        return self.run(script, selector)

    def shows(self, *words, within="main"):
        """Waits until one such element has all the words."""
        eventually(lambda: any(all(w in text for w in words) for text in self.texts(within)))

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def follow(self, text):
        eventually(lambda: self.driver.find_elements(By.LINK_TEXT, text))[0].click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def focus(self):
        return self.run("return document.activeElement.innerText")

    def spoken(self, role):
        """The names that a screen reader gets for everything of that role."""
        nodes = self.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        return [
            node["name"]["value"] for node in nodes if node.get("role", {}).get("value") == role
        ]

    def check(self, name):
        """Checks the view at both widths, and leaves pictures of it in target/page/."""
        (TARGET / "page").mkdir(exist_ok=True)
        for size in (PHONE, DESK):
            self.resize(*size)
            eventually(lambda: self.run(MEASURE)[0] <= 0, 5)
            assert self.run(MEASURE)[1] >= 12
            for role in ("link", "button", "table", "image", "searchbox", "heading", "rowheader"):
                assert all(self.spoken(role)), role
            self.resize(size[0], min(3000, self.run("return document.body.scrollHeight")))
            self.driver.save_screenshot(str(TARGET / f"page/{name}-{size[0]}.png"))
        self.resize(*DESK)

    def errors(self):
        """Those of scripts and of the content policy; a call may fail."""
        lines = self.driver.get_log("browser")
        return [line for line in lines if line["level"] == "SEVERE" and line["source"] != "network"]
