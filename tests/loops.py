"""Helpers for the tests of loops."""

import json
import subprocess
import zipfile
from dataclasses import dataclass

from localcluster.spec import EXAMPLES_JAR, TARGET


def iterations(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def counter(iteration, name, step=0):
    counters = iteration["steps"][step]["counters"]
    return sum(count["value"] for count in counters if count["name"] == name)


def step(name, command="touch ran", **keys):
    keys = {"name": name, "command": command, **keys}
    return "[[step]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def wait_for(name):
    return f"for _ in $(seq 1200); do [ -e {name} ] || sleep 0.05; done; test -e {name}"


def example(name, *arguments):
    return ("hadoop", "jar", EXAMPLES_JAR, name, *arguments, "--json")


def jar_of(name, directory):
    """Packs a class of the examples' tests."""
    path, classes = directory / f"{name}.jar", TARGET / "java/examples/test-classes"
    with zipfile.ZipFile(path, "w") as jar:
        for file in classes.rglob(f"{name}*.class"):
            jar.write(file, file.relative_to(classes))
    return path


@dataclass
class LoopFile:
    """A `loop.toml` in a local directory, whose variable `home` is a directory of HDFS."""

    client: object
    path: object
    home: str

    def write(self, text):
        self.path.write_text(f"version = 1\nvars.home = '{self.home}'\n{text}")
        return self

    def start(self, *flags):
        return self.client.start("memloop", "run", self.path, "--json", *flags)

    def run(self, *flags):
        return iterations(self.client.run("memloop", "run", self.path, "--json", *flags))

    def fails(self, status, *flags):
        """Returns its message."""
        process = self.start(*flags)
        try:
            _, message = process.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            process.kill()
            raise
        assert process.returncode == status, message
        return message
