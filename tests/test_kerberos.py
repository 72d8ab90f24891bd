"""The mount, the command and the adapter on a Kerberised HDFS."""

import json
import pwd
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from kerberos import TICKET_SECONDS, SecureCluster
from localcluster import cluster as clusters
from localcluster.spec import TARGET, Spec
from probe import JavaError
from support import MIB, NOBODY, acting_as, fails_with, memloop, need_root, noise

pytestmark = pytest.mark.soak
DATA = noise(3 * MIB + 5)


@pytest.fixture(scope="module")
def cluster(fuse):
    need_root()
    spec = Spec(root=TARGET / "secure-cluster", yarn=False)
    with clusters.running(spec, SecureCluster) as running:
        yield running


@pytest.fixture
def mount(cluster, mount_on):
    mount = mount_on(SimpleNamespace(uri=cluster.store, env=cluster.env), **cluster.login)
    mount.data.chmod(0o777)
    return mount


def test_each_caller_is_itself_through_the_keytabs_proxy(mount):
    path = mount.data / "private"
    with acting_as(NOBODY):
        path.write_bytes(DATA)
        path.chmod(0o600)
    assert (path.stat().st_uid, mount.run("evict", path)["bytes"]) == (NOBODY, len(DATA))
    with acting_as(NOBODY):
        assert path.read_bytes() == DATA
    with acting_as(pwd.getpwnam("daemon").pw_uid):
        assert path.stat().st_size == len(DATA)
        with fails_with("EACCES"):
            path.read_bytes()
        with mount.control() as ask:
            claim = {"path": "/private", "key": "0" * 32, "user": "nobody"}
            assert "user=daemon" in ask(open_split={"file": claim})["error"]
    # The NameNode does not let the mount act for this one.
    with acting_as(pwd.getpwnam("mail").pw_uid), fails_with("EACCES"):
        path.stat()


def test_the_login_outlasts_its_tickets(mount):
    (mount.data / "lasting").write_bytes(DATA)
    for user in ("daemon", "bin"):
        time.sleep(TICKET_SECONDS + SecureCluster.CLOCK_SKEW_SECONDS + 1)
        mount.run("evict", mount.data / "lasting")
        # A new user needs a new connection, and so a ticket that is still good.
        with acting_as(pwd.getpwnam(user).pw_uid):
            (mount.data / user).write_bytes(mount.read("lasting"))
        assert mount.read(user) == DATA


def test_the_adapter_hits_as_the_user_of_its_ticket(cluster, mount, probe_on):
    for name, mode in (("open", 0o644), ("closed", 0o600)):
        (mount.data / name).write_bytes(DATA)
        (mount.data / name).chmod(mode)
    probe = probe_on(mount, **cluster.kinit("nobody"))
    assert probe.get("/open") == DATA
    assert (mount.status()["hit_bytes"], mount.fetched()) == (len(DATA), 0)
    with pytest.raises(JavaError, match="Permission denied"):
        probe.get("/closed")


def test_the_command_logs_in_or_says_how_to(cluster, mount):
    (mount.data / "warm").write_bytes(DATA)
    trust, uri = ["--webhdfs-ca", cluster.login["webhdfs_ca"]], f"{cluster.store}/warm"
    assert "run kinit" in memloop("ls", uri, *trust, env=cluster.env, status=1).stderr
    env = cluster.env | cluster.kinit("nobody")
    assert "certificate" in memloop("ls", uri, env=env, status=1).stderr
    warmed = memloop("warm", uri, *trust, "--json", env=env).stdout
    assert json.loads(warmed)["fetched_bytes"] == len(DATA)
    wrong = ["--keytab", cluster.login["keytab"], "--principal", "stranger"]
    assert "cannot log in" in memloop("ls", uri, *trust, *wrong, env=env, status=1).stderr


def test_the_truststore_of_ssl_client_xml_is_trusted(cluster, mount, local):
    (mount.data / "trusted").write_bytes(DATA)
    conf = shutil.copytree(cluster.env["HADOOP_CONF_DIR"], local / "conf")
    env = cluster.env | cluster.kinit("nobody") | {"HADOOP_CONF_DIR": str(conf)}
    for kind in ("jks", "pkcs12"):
        store, uri = local / f"trust.{kind}", f"{cluster.store}/trusted"
        settings = {"location": store, "password": "secret", "type": kind}
        lines = [
            f"<property name='ssl.client.truststore.{k}' value='{v}'/>" for k, v in settings.items()
        ]
        (conf / "ssl-client.xml").write_text(f"<configuration>{''.join(lines)}</configuration>")
        assert f"the truststore {store}" in memloop("ls", uri, env=env, status=1).stderr
        where = ["-keystore", store, "-storetype", kind, "-storepass", "secret"]
        add = ["keytool", "-importcert", "-noprompt", "-file", cluster.login["webhdfs_ca"], *where]
        subprocess.run(add, check=True, capture_output=True)
        assert "trusted" in memloop("ls", uri, env=env).stdout


def test_a_file_with_checksums_of_another_size_is_appended_to(cluster, mount, local):
    (local / "unusual").write_bytes(DATA[:3000])
    put = ["hadoop", "fs", "-Ddfs.bytes-per-checksum=1024", "-put", local / "unusual", "/"]
    subprocess.run(put, env=cluster.env | cluster.kinit("nobody"), check=True)
    with acting_as(NOBODY), (mount.data / "unusual").open("ab") as file:
        file.write(DATA[3000:5000])
    mount.run("evict", mount.data / "unusual")
    assert mount.read("unusual") == DATA[:5000]
