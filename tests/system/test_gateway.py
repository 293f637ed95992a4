"""The HTTP API, webhooks and TLS, and what the gateway does about those who misuse it."""

import contextlib
import hashlib
import hmac
import json
import socket
import ssl

import psutil
import pytest

from harness import Client, in_parallel, kill, wait_until
from harness.gateway import make_certificate
from harness.workflows import me


def has_ended(sock):
    """Reads until the gateway closes the connection."""
    with contextlib.suppress(ConnectionError):
        while sock.recv(1 << 16):
            pass
    return True


def test_nothing_listens_until_a_reload_asks_for_it(drover, gateway, services):
    drover.start()
    assert services.states() == {}
    assert not psutil.Process(drover.pid).connections("inet")

    gateway.configure()
    drover.ctl("reload")
    assert gateway.post(gateway.token("t", "read"), "list")["jobs"] == []

    drover.configure("")
    drover.ctl("reload")
    wait_until(lambda: services.states() == {})
    with pytest.raises(ConnectionRefusedError):
        gateway.connect(gateway.http_port)


@pytest.mark.parametrize("settings, said", [
    ("http_listen = 0.0.0.0:1", "plain_text = yes"),
    ("rpc_listen = [::]:1", "plain_text = yes"),
    ("rpc_listen = nowhere", "rpc_listen"),
    ("tls_cert = /dev/null\nhttp_listen = 1", "needs tls_key"),
    ("tls_cert = /missing\ntls_key = /missing\nhttp_listen = 1", "No such file"),
    ("webhook_secret_file = /dev/null", "is empty"),
])
def test_a_bad_setting_is_refused_with_its_line(drover, settings, said):
    drover.configure(f"[{'task t' if 'webhook' in settings else 'supervisor'}]\n{settings}\n")
    message = drover.ctl("start", code=2).stderr
    assert said in message and "drover.conf:2" in message


def test_a_port_in_use_is_refused_and_changes_nothing(drover, gateway):
    drover.start()
    with socket.create_server(("127.0.0.1", gateway.rpc_port)):
        gateway.configure()
        message = drover.ctl("reload", code=2).stderr
    assert "in use" in message and "drover.conf:3" in message


def test_errors_have_their_statuses(drover, gateway):
    gateway.start()
    token = gateway.token("t", "operate")
    job = gateway.post(token, "submit", name="mail", params={"to": "<ann> \0 é"})["id"]
    assert gateway.post(token, "get", id=job)["params"] == {"to": "<ann> \0 é"}

    for verb, path, body, status, code in [
        ("POST", "/api/submit", "{", 400, "invalid"),
        ("POST", "/api/submit", "[]", 400, "invalid"),
        ("POST", "/api/submit", '{"name": "a", "name": "b"}', 400, "invalid"),
        ("POST", "/api/submit", "[" * 100_000, 400, "invalid"),
        ("POST", "/api/submit", '{"name": "a", "params": ' + "[" * 40 + "]" * 40 + "}", 413,
         "too_large"),
        ("POST", "/api/stop", "", 403, "forbidden"),
        ("POST", "/api/get", '{"id": 99}', 404, "not_found"),
        ("POST", "/api/%ff%0d%0a", "", 404, "unknown_method"),
        ("POST", "/api/status%00", "", 404, "not_found"),
        ("GET", "/api/status", None, 404, "not_found"),
        ("POST", "/api/approve", f'{{"id": {job}}}', 409, "wrong_state"),
        ("POST", "/api/submit", json.dumps({
            "name": "a",
            "params": "x" * (2 << 20)
        }), 413, "too_large"),
        ("POST", "/api/wait", f'{{"id": {job}, "timeout_ms": 1}}', 504, "timeout"),
    ]:
        got, reply = gateway.request(verb, path, body, token)
        assert (got, reply["error"]["code"]) == (status, code), (path, reply)


def test_the_description_comes_from_the_method_table(gateway):
    gateway.start("public_url = https://jobs.example/drover")
    status, described = gateway.request("GET", "/api/openapi.json",
                                        token=gateway.token("t", "read"))
    assert status == 200 and described["servers"] == [{"url": "https://jobs.example/drover"}]
    submit = described["paths"]["/api/submit"]["post"]
    keys = submit["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert keys["max_attempts"]["type"] == "integer" and "submit" in submit["x-roles"]
    assert "/hooks/{task}" in described["paths"] and "/api/stop" not in described["paths"]


def signed(secret, body):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret, body, hashlib.sha256).hexdigest()}


@pytest.mark.all_stores
def test_a_signed_hook_makes_one_job_and_a_wrong_signature_none(drover, gateway, scratch):
    (scratch / "secret").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    gateway.start(f"[task deploy]\ncommand = cat\nwebhook_secret_file = {scratch}/secret\n"
                  "[task other]\ncommand = cat\n")
    body = b'{"ref": "main"}'

    def deliver(attempt):
        return gateway.request("POST", *attempt[:2], headers=attempt[2])

    refused = in_parallel(deliver,
                          [("/hooks/deploy", body, {}),
                           ("/hooks/deploy", body, signed(b"guess", body)),
                           ("/hooks/deploy", body + b" ", signed(b"s3cret", body)),
                           ("/hooks/other", body, signed(b"s3cret", body)),
                           ("/hooks/other", body, signed(b"", body)),
                           ("/api/submit", b'{"name": "deploy"}', signed(b"s3cret", body))])
    assert {status for status, _ in refused} == {401}
    assert drover.jobs() == []

    replies = in_parallel(deliver, [("/hooks/deploy", body, signed(b"s3cret", body))] * 2)
    job, = {reply["id"] for _, reply in replies}
    drover.wait_state(job, "completed")
    assert json.loads(drover.ctl("logs", job).stdout) == {"ref": "main"}
    assert len(drover.jobs()) == 1
    assert "s3cret" not in f"{drover.get(job)} {drover.status()} {drover.audit()}"


def test_a_hook_with_a_token_repeats_safely_by_its_key(drover, gateway):
    gateway.start()
    token = gateway.token("t", "submit")

    def deliver(**headers):
        return gateway.request("POST", "/hooks/mail", "to=ann", token, headers)[1]["id"]

    assert deliver() != deliver()
    job = deliver(**{"Idempotency-Key": "k"})
    assert deliver(**{"Idempotency-Key": "k"}) == job
    assert drover.get(job)["params"] == "to=ann"


def test_a_reload_takes_up_a_renewed_certificate_and_ends_no_connection(
        drover, gateway, services, scratch):
    gateway.start(make_certificate(scratch))
    gateway.trust(scratch / "cert.pem")
    token = gateway.token("t", "read")
    client = gateway.client(token)

    (scratch / "key.pem").write_text("half written")
    drover.ctl("reload")
    wait_until(lambda: "the previous certificate stays in use" in services.output("drover-gateway"))
    gateway.post(token, "status")

    make_certificate(scratch)
    gateway.trust(scratch / "cert.pem")
    drover.ctl("reload")

    def is_renewed():
        with contextlib.suppress(ssl.SSLCertVerificationError):
            return gateway.post(token, "status")
    wait_until(is_renewed)
    assert client.call("list")["jobs"] == []


def test_wrong_tokens_are_slowed_and_audited_and_a_right_one_is_not(drover, gateway):
    gateway.start()
    token = gateway.token("t", "read")
    guess = token[:-1] + "x"
    statuses = in_parallel(lambda _: gateway.request("POST", "/api/status", token=guess)[0],
                           range(15))
    assert sorted(statuses) == [401] * 10 + [429] * 5
    assert gateway.post(token, "status")
    assert drover.wait_audit("supervisor", event="auth_failed")[0]["address"] == "127.0.0.1"
    assert guess not in str(drover.audit())


def test_what_is_too_large_is_refused(gateway):
    gateway.start()
    token = gateway.token("t", "submit")
    assert gateway.request("POST", "/api/submit", token=token,
                           headers={"X": "x" * 20_000})[0] in (400, 413)
    assert gateway.request("POST", "/api/submit", b" " * (5 << 20), token)[0] == 413
    with Client(gateway.connect(gateway.rpc_port)) as client:
        client.send("auth", token="x" * 2000)
        assert client.receive()[2]["code"] == "unauthorized"


@pytest.mark.slow
def test_a_slow_sender_is_closed_and_a_worker_is_not(gateway):
    gateway.start()
    worker = gateway.worker(gateway.token("w", "work"), tasks=["mail"])
    slow = [gateway.connect(gateway.http_port), gateway.connect(gateway.rpc_port)]
    slow[0].sendall(b"POST /api/status HTTP/1.1\r\nHost: x\r\n")
    assert all(map(has_ended, slow))
    assert worker.call("worker.heartbeat")["lease_ms"] > 0


def test_neither_a_flood_nor_a_crash_disturbs_a_job(drover, gateway, services, latch):
    gateway.start("allow_shell_jobs = yes")
    token, reader = gateway.token("w", "work"), gateway.token("r", "read")
    worker = gateway.worker(token, tasks=["mail"])
    local, remote = drover.submit("--shell", latch.script), drover.add("mail")
    run = worker.take()
    latch.pids()

    flood = [gateway.connect(port) for port in [gateway.http_port, gateway.rpc_port] * 300]
    assert has_ended(flood[0])
    assert gateway.post(reader, "get", id=remote)["state"] == "running"
    assert not worker.closed.is_set()
    for sock in flood:
        sock.close()

    kill(gateway.pid)
    gateway.worker(token, tasks=["mail"], running=[me(run)]).done(run)
    latch.open()
    drover.wait_state(local, "completed")
    assert drover.outcomes(local) == drover.outcomes(remote) == ["succeeded"]


def test_one_token_cannot_take_all_connections(gateway):
    gateway.start()
    greedy, other = gateway.token("greedy", "read"), gateway.token("other", "read")
    clients = [gateway.client(greedy) for _ in range(300)]
    assert gateway.request("POST", "/api/status", token=greedy)[0] == 429
    assert gateway.post(other, "status")
    for client in clients:
        client.close()
    wait_until(lambda: gateway.request("POST", "/api/status", token=greedy)[0] == 200)


def test_it_says_so_when_the_supervisor_is_away(drover, gateway):
    gateway.start()
    token = gateway.token("t", "read")
    kill(drover.pid)
    wait_until(lambda: gateway.request("POST", "/api/status", token=token)[0] == 503)
    drover.start()
    assert gateway.post(token, "status")
