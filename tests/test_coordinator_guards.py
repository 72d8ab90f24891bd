"""Who may use the coordinator, over what, and with how much."""

import json
import socket

from jobs import counts, example, prose
from support import MIB, certify, eventually, memloop


def test_another_address_needs_a_secret(coordinator):
    refusal = memloop("coordinator", "--listen", f"0.0.0.0:{coordinator.port}", status=2).stderr
    assert "--secret-file" in refusal
    assert "--insecure" in refusal


def test_a_secret_keeps_out_whoever_lacks_it(coordinator, directory, mount_on, local):
    right, wrong, weak = local / "right", local / "wrong", local / "weak"
    right.write_text("a-secret-of-enough-length\r\n")
    wrong.write_text("a-secret-of-enough-lengtH\n")
    weak.write_text("short\n")
    assert "at least 16" in memloop("coordinator", "--secret-file", weak, status=1).stderr
    coordinator.start("--secret-file", right)
    mount_on(directory, coordinator=coordinator.address, node_name="out", secret_file=wrong)
    mount_on(directory, coordinator=coordinator.address, node_name="in", secret_file=right)
    eventually(lambda: coordinator.nodes("--secret-file", right) == ["in"])
    assert "secret" in memloop("status", "--coordinator", coordinator.address, status=1).stderr
    eventually(lambda: "secret" in (local / "cache0/memloop.log").read_text())
    for route in ("status", "activity", "timeline?job=a", "timeline.svg?job=a", "explain?job=a"):
        assert coordinator.http(f"/v1/{route}")[0] == 401
    for route in ("overview", "nodes", "jobs", "loops", "loop?id=a", "rules"):
        assert coordinator.http(f"/v1/{route}")[0] == 401
    for route in ("/v1/place", "/v1/loops", "/v1/jobs", "/v1/progress"):
        assert coordinator.http(route, {})[0] == 401
    assert coordinator.http("/metrics")[0] == 401
    assert coordinator.http("/metrics", secret="a-secret-of-enough-length")[0] == 200
    assert (
        "secret" in memloop("bypass", "on", "--coordinator", coordinator.address, status=1).stderr
    )


def test_a_loop_is_ended_only_by_its_id_which_nothing_shows(coordinator):
    coordinator.start()

    def declare(id, lease_millis):
        loop = {"id": id, "name": "ranks", "lease_millis": lease_millis}
        assert coordinator.http("/v1/loops", loop)[0] == 200
        return [loop["name"] for loop in coordinator.ask("status")["loops"]]

    mine, guess = "7" * 32, "8" * 32
    assert declare(mine, 60_000) == ["ranks"]
    for route in ("/v1/status", "/v1/activity", "/v1/overview", "/v1/loops", "/metrics"):
        assert mine not in coordinator.http(route)[1]
    assert declare(guess, 0) == ["ranks"]
    assert declare(mine, 0) == []


def test_a_message_past_the_limit_is_refused_before_it_is_sent(coordinator):
    coordinator.start()
    head = f"POST /v1/place HTTP/1.1\r\nHost: x\r\nContent-Length: {64 * MIB + 1}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", coordinator.port), timeout=20) as connection:
        connection.sendall(head.encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    assert json.loads(coordinator.http("/v1/place", {})[1]) == {"placements": []}


def test_tls_serves_those_who_trust_its_certificate(coordinator, hdfs, mount_on, client, local):
    ours, other = certify(local / "ours"), certify(local / "other")
    mismatched = ["--tls-cert", ours / "cert.pem", "--tls-key", other / "key.pem"]
    assert "cannot serve TLS" in memloop("coordinator", *mismatched, status=1).stderr
    coordinator.start("--tls-cert", ours / "cert.pem", "--tls-key", ours / "key.pem")
    trust = ["--tls-ca", ours / "ca.pem"]
    mount = mount_on(hdfs, coordinator=coordinator.address, node_name="far", tls_ca=trust[1])
    eventually(lambda: coordinator.nodes(*trust) == ["far"])
    ask = ["status", "--coordinator", coordinator.address]
    assert "--tls-ca" in memloop(*ask, status=1).stderr
    assert "certificate" in memloop(*ask, "--tls-ca", other / "ca.pem", status=1).stderr

    hdfs.put("in", text := prose(1000))
    mount.read("in")
    settings = coordinator.ask("hadoop-conf", *trust)
    flags = [f"-D{key}={settings[key]}" for key in ("memloop.coordinator", "memloop.tls.ca")]
    job = example(client, "wordcount", *flags, f"{hdfs.root}/in", f"{hdfs.root}/out")
    assert "without its coordinator" not in client.run(*job).stderr
    assert client.table(f"{hdfs.root}/out") == counts(text)
