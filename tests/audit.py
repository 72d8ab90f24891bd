"""What the NameNode is asked, by its audit log."""

import re
from contextlib import contextmanager

from support import fetch

_LOG = "org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit"
_ENTRY = re.compile(r"\tugi=(\S+).*\tcmd=(\S+)\tsrc=([^\t]*)\t")


@contextmanager
def calls_to(cluster, user=None):
    """Afterwards the list has the user, command and path of each call, or of each of `user`'s."""

    def set_level(level):
        url = f"http://{cluster.addresses['webhdfs']}/logLevel?log={_LOG}&level={level}"
        assert fetch(url)[0] == 200

    calls = []
    with (cluster.spec.root / "logs/master-namenode.log").open() as log:
        log.seek(0, 2)
        set_level("INFO")
        try:
            yield calls
        finally:
            set_level("WARN")
        calls += [call for call in _ENTRY.findall(log.read()) if user in (None, call[0])]
