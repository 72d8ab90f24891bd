"""What a build's command shows to scripts: flags, exit statuses, JSON, routes and metrics."""

import json
import os
import re
import subprocess
from contextlib import ExitStack

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from localcluster.site import free_ports
from support import MIB, Mount, eventually, fetch

from .facts import types, values

JOB = "application_17_0001"


def run(build, *words, **options):
    command = [build.memloop, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def flags(build):
    found = {}
    listed = run(build, "--help").stdout.partition("Commands:")[2].partition("Options:")[0]
    for command in sorted(set(re.findall(r"^  ([a-z-]+) ", listed, re.M)) - {"help"}):
        text = run(build, command, "--help").stdout
        usage = re.search(rf"^Usage: \S+ {command}(.*)", text, re.M)[1]
        found[f"{command} requires"] = len(re.findall(r"(?<![\[\w])<\S+>", usage))
        position = 0
        for entry in re.split(r"\n(?= {2}[-<\[]| {6}--)", text)[1:]:
            if flag := re.match(r" +(?:-\w, )?(--[\w-]+)(?: <(\S+)>)?", entry):
                name, takes = f"{command} {flag[1]}", flag[2] or "nothing"
            else:
                position += 1
                name = f"{command} argument {position}"
                takes = re.sub(r"[][<>]", "", entry.split()[0])
            found[f"{name} takes"] = takes
            # A default of several words describes what the command works out.
            for what, value in re.findall(r"\[(default|env): ([^\s=\]]+)[=\]]", entry):
                found[f"{name} {what}"] = value
            choices = "".join(re.findall(r"\[possible values: (.*?)\]", entry)).replace(",", "")
            for choice in choices.split() + re.findall(r"^ +- (\w+):", entry, re.M):
                found[f"{name} may be {choice}"] = True
    return found


def order_of(build, loop_file, directory):
    """What `run` makes of a loop's file, which is what it sends to the driver."""
    (directory / "hadoop").write_text("#!/bin/sh\nexec cat\n")
    (directory / "hadoop").chmod(0o755)
    env = os.environ | {"PATH": f"{directory}:{os.environ['PATH']}"}
    done = run(build, "run", loop_file.name, "--set=last=4", env=env, cwd=loop_file.parent)
    assert done.returncode == 0, done.stderr
    order = json.loads(done.stdout)
    del order["directory"]
    return values(loop_file.name, order)


def _metrics(name, address):
    found = {}
    for family in text_string_to_metric_families(fetch(f"http://{address}/metrics")[1]):
        found[f"{name} metric {family.name}"] = family.type
        for sample in family.samples:
            found[f"{name} metric {sample.name} labels"] = " ".join(sorted(sample.labels))
    return found


class Session:
    """A coordinator and one node on a directory, which are put through every command."""

    def __init__(self, build, directory):
        self.build, self.directory, self.found = build, directory, {}
        self.address, self.metrics, self.nowhere = (f"127.0.0.1:{port}" for port in free_ports(3))
        self.mount = Mount(directory / "mount", directory / "cache", None)
        self.env = os.environ | {"MEMLOOP_COORDINATOR": self.address}

    def describe(self):
        with ExitStack() as stack:
            self._start(stack)
            self._use_the_cache()
            self._use_the_routes()
            self._make_mistakes()
            self._ask("bypass on", "bypass", "on", "node")
            self._ask("drain", "drain", "node")
            self._ask("bypass off", "bypass", "off")
            self._status("unmount", "unmount", self.mount.path)
        return self.found

    def _status(self, name, *words):
        done = run(self.build, *words, env=self.env, cwd=self.directory)
        self.found[f"{name} exits with"] = done.returncode
        return done

    def _ask(self, name, *words, describe=values):
        done = self._status(name, *words, "--json")
        assert done.stdout, done.stderr
        answer = json.loads(done.stdout.replace(str(self.directory), "DIRECTORY"))
        self.found |= describe(name, answer)
        return answer

    def _route(self, route, body=None, describe=types):
        name = f"{'GET' if body is None else 'POST'} {route}"
        self.found[f"{name} answers"], text = fetch(f"http://{self.address}{route}", body)
        if describe:
            self.found |= describe(name, json.loads(text))

    def _until(self, route, wanted):
        eventually(lambda: wanted in fetch(f"http://{self.address}{route}")[1])

    def _start(self, stack):
        command = [self.build.memloop, "coordinator", "--listen", self.address]
        coordinator = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
        stack.callback(coordinator.terminate)
        assert b"listening" in coordinator.stderr.readline()
        for name in ("store", "mount"):
            (self.directory / name).mkdir()
        (self.directory / "store/f").write_bytes(bytes(MIB + 4096))
        (self.directory / "memloop.toml").write_text(
            "store = 'store'\nmountpoint = 'mount'\ncache_dir = 'cache'\nnode-name = 'node'\n"
            "memory = '64m'\ndisk = '100MB'\nblock_size = '1MiB'\nvariant_share = 0.25\n"
            f"coordinator = '{self.address}'\nmetrics_listen = '{self.metrics}'\n"
        )
        stack.callback(run, self.build, "unmount", self.mount.path, "--force")
        mounted = self._status("mount", "mount", "--config", self.directory / "memloop.toml")
        assert mounted.returncode == 0, mounted.stderr
        self._until("/v1/status", '"node"')

    def _use_the_cache(self):
        file = self.mount.data / "f"
        for command in ("place", "warm", "pin", "ls", "unpin", "evict"):
            self._ask(command, command, file)
        file.read_bytes()
        node = self._ask("status MOUNTPOINT", "status", self.mount.path, describe=types)
        fixed = ("name", "memory_limit_bytes", "variant_limit_bytes", "disk_limit_bytes")
        self.found |= values("the configured node", {key: node[key] for key in fixed})
        with self.mount.control() as call:
            described = call(describe={"path": "f"})
            opened = call(open_split={"file": described["file"]["file"], "offset": 0})
            read = {"job": JOB, "split": opened["ticket"]["split"], "outcome": "memory", "bytes": 7}
            call(account={"reads": [read]})
        self.found |= types("control describe", described) | types("control open_split", opened)
        self._until(f"/v1/explain?job={JOB}", '"memory_bytes":7')
        self._ask("explain", "explain", "job_17_0001")
        self._ask("hadoop-conf", "hadoop-conf", "--coordinator=master:7480", "--secret-file=s")
        self._ask("hadoop-conf --scratch", "hadoop-conf", "--scratch", "--mountpoint=/m")
        self._ask("level --restore", "level", "--restore", "--state-dir=state")
        checked = ("doctor", self.mount.path, "--coordinator", self.nowhere)
        self.env["PATH"] = str(self.directory)
        self._ask("doctor without a cluster", *checked, describe=types)

    def _use_the_routes(self):
        key = "0" * 32
        work = {"portions": [{"split": {"key": key}, "bytes": 1}], "replica_hosts": ["node"]}
        self._route("/v1/place", {"work": [work], "eligible": ["node"]}, values)
        loop = {"name": "a", "iteration": 2, "invariant": [key], "threshold": 0.5}
        loop["iterations"] = [{"number": 1, "seconds": 1.5, "distance": 2.5}]
        for id_, lease in (("ended", 60_000), ("ended", 0), ("running", 60_000)):
            self._route("/v1/loops", {**loop, "id": id_, "lease_millis": lease})
        self._until("/v1/activity", '"millis"')
        for route in ("status", "activity", f"explain?job={JOB}", f"timeline?job={JOB}"):
            self._route(f"/v1/{route}")
        for route in ("/", f"/v1/timeline.svg?job={JOB}", "/v1/nothing"):
            self._route(route, describe=None)
        self._ask("status", "status", describe=types)
        self.found |= _metrics("coordinator", self.address) | _metrics("node", self.metrics)

    def _make_mistakes(self):
        (self.directory / "bad.toml").write_text("unknown = 1")
        for name, words in {
            "an unknown command": ["unknown"],
            "a bad value": ["mount", "--memory=lots"],
            "mount without arguments": ["mount"],
            "an unknown key": ["status", "--config=bad.toml"],
            "a bad loop": ["run", "bad.toml"],
            "a missing file": ["ls", self.mount.data / "missing"],
            "an unknown job": ["explain", "job_1_1"],
            "an unknown node": ["drain", "unknown"],
            "no coordinator": ["status", "--coordinator", self.nowhere],
            "a port in use": ["coordinator", "--listen", self.address],
            "unmount of a plain directory": ["unmount", "store"],
        }.items():
            self._status(name, *words)
        with (self.mount.data / "f").open("rb"):
            self._status("unmount with an open file", "unmount", self.mount.path)
