"""A coordinator of a test's own."""

import json
import subprocess

from localcluster.site import free_ports
from localcluster.spec import MEMLOOP
from support import fetch, memloop


class Coordinator:
    def __init__(self):
        [self.port] = free_ports(1)
        self.address = f"127.0.0.1:{self.port}"
        self.process = None

    def start(self, *flags):
        command = [MEMLOOP, "coordinator", "--listen", self.address, *flags]
        if not any(str(flag).startswith("--node-timeout") for flag in flags):
            command.append("--node-timeout=2s")
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "listening" in self.process.stderr.readline()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def ask(self, *arguments):
        return json.loads(memloop(*arguments, "--coordinator", self.address, "--json").stdout)

    def http(self, route, body=None, secret=None):
        return fetch(f"http://{self.address}{route}", body, secret)

    def get(self, route):
        return json.loads(self.http(route)[1])

    def post(self, route, **body):
        assert self.http(route, body)[0] == 200

    def nodes(self, *flags):
        return [node["name"] for node in self.ask("status", *flags)["nodes"]]

    def places(self, path):
        return [(split["node"], split["reason"]) for split in self.ask("place", path)["splits"]]
