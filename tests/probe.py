"""Hadoop's streams, held open from a test. Probe.java is the other end."""

import subprocess
from base64 import b64decode, b64encode

from localcluster.spec import EXAMPLES_JAR


class JavaError(Exception):
    pass


class Probe:
    def __init__(self, env, settings, log, uid=None):
        self.log = log
        env = {**env, "HADOOP_CLASSPATH": str(EXAMPLES_JAR.with_name("test-classes"))}
        command = ["hadoop", "io.memloop.examples.Probe", *(f"-D{one}" for one in settings)]
        if uid is not None:
            # It may read what root can, since the jars may lie in root's home.
            reading = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
            command = ["setpriv", f"--reuid={uid}", *reading, *command]
        with log.open("w") as stderr:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                command, env=env, stdin=pipe, stdout=pipe, stderr=stderr
            )

    def do(self, verb, value=b""):
        value = value if isinstance(value, bytes) else str(value).encode()
        self.process.stdin.write(b"%s %s\n" % (verb.encode(), b64encode(value)))
        self.process.stdin.flush()
        outcome, _, answer = self.process.stdout.readline().partition(b" ")
        assert outcome, self.log.read_text()
        if outcome != b"ok":
            raise JavaError(b64decode(answer).decode())
        return b64decode(answer)

    def get(self, path):
        self.do("open", path)
        data = self.do("read", 1 << 24)
        self.do("close")
        return data

    def put(self, path, data):
        self.do("create", path)
        self.do("write", data)
        self.do("finish")

    def end(self):
        self.process.kill()
        self.process.communicate()
