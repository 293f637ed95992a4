"""HTTP jobs, against servers on the loopback interface."""

import collections
import contextlib
import http.server
import resource
import socket
import ssl
import threading
import time
from email.utils import formatdate
from pathlib import Path

import psutil
import pytest

from harness import descendants, parse_time, sanitized, wait_until
from harness.waiting import PATIENCE

Request = collections.namedtuple("Request", "method path headers body port")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            Request(self.command, self.path, self.headers, body, self.client_address[1]))
        answers = self.server.answers
        with contextlib.suppress(OSError):
            (answers.pop(0) if len(answers) > 1 else answers[0])(self)

    do_GET = do_POST = do_PUT = do_HEAD = do_DELETE = serve

    def log_message(self, *args):
        pass


def reply(status, body=b"", headers={}):
    def answer(handler):
        handler.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            handler.send_header(name, value)
        handler.end_headers()
        if handler.command != "HEAD":
            handler.wfile.write(body)
    return answer


def hang(handler):
    handler.rfile.read(1)
    handler.close_connection = True


def hang_up(handler):
    handler.close_connection = True


def endless(start, piece):
    def answer(handler):
        handler.close_connection = True
        handler.wfile.write(start)
        while True:
            handler.wfile.write(piece)
    return answer


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *args):
        pass


@pytest.fixture
def serve():
    """serve(*answers) starts a server that gives them in turn, and the last for ever."""
    servers = []

    def start(*answers, tls=None):
        server = Server(("127.0.0.1", 0), Handler)
        server.answers, server.requests = list(answers), []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def host(drover):
    return drover.start("--concurrency", 4)


def finish(drover, state, url, **keys):
    keys = {"max_attempts": 2, "backoff_delay_ms": 1} | keys
    return drover.wait_state(drover.add("hook", url=url, **keys), state)


def attempts(job):
    return [(attempt["outcome"], attempt["http_status"]) for attempt in job["attempts"]]


@pytest.mark.all_stores
def test_200(host, serve):
    server = serve(reply(200, b"\0\xffbody"))
    job = host.wait_state(host.submit("--url", server.url + "a?b=c"), "completed")
    assert attempts(job) == [("succeeded", 200)]
    assert job["timeout_ms"] == 30000
    assert host.ctl("logs", job["id"], text=False).stdout == b"\0\xffbody"
    assert [request[:2] for request in server.requests] == [("GET", "/a?b=c")]


def test_methods_bodies_and_headers(host, serve):
    server = serve(reply(200, b"ok"))
    large = bytes(range(256)) * 4096
    for keys, method, body in [
            (dict(body=large), "POST", large), (dict(body=""), "POST", b""),
            (dict(method="PUT", body="x"), "PUT", b"x"), (dict(method="DELETE"), "DELETE", b""),
            (dict(method="HEAD"), "HEAD", b""), (dict(method="POST"), "POST", b"")]:
        finish(host, "completed", server.url, **keys)
        assert (server.requests[-1].method, server.requests[-1].body) == (method, body)
    assert server.requests[-1].headers["Content-Length"] == "0"
    finish(host, "completed", server.url, headers=["X-A: b: c", "X-Empty:", "idempotency-key: k"])
    headers = server.requests[-1].headers
    assert (headers["X-A"], headers["X-Empty"]) == ("b: c", "")
    assert headers.get_all("Idempotency-Key") == ["k"]
    assert len({request.port for request in server.requests}) == 1


def test_which_statuses_are_retried(host, serve):
    for status in (408, 429, 500, 503):
        job = finish(host, "dead", serve(reply(status)).url)
        assert attempts(job) == [("failed", status)] * 2
    for status in (400, 401, 404):
        job = finish(host, "dead", serve(reply(status, b"why")).url)
        assert attempts(job) == [("unrecoverable", status)] and str(status) in job["error"]
        assert host.ctl("logs", job["id"]).stdout == "why"


@pytest.mark.all_stores
def test_500_then_200_under_one_idempotency_key(host, serve):
    server = serve(reply(500), reply(200))
    assert attempts(finish(host, "completed", server.url)) == [("failed", 500), ("succeeded", 200)]
    finish(host, "completed", server.url)
    first, second, other = [request.headers["Idempotency-Key"] for request in server.requests]
    assert first and first == second != other


@pytest.mark.parametrize("value, allowed", [
    ("600", [600]), ("date", [600]), ("21600", [21600]), ("soon", [5]), ("-7", [5]),
    # Drover's limit is a day. libcurl 7.88 has none of its own, but 8.14 stops at six hours.
    ("43200", [43200, 21600]), ("9999999999999999", [86400, 21600])])
def test_retry_after(host, serve, value, allowed):
    if value == "date":
        value = formatdate(time.time() + 600, usegmt=True)
    job = host.add("hook", url=serve(reply(429, headers={"Retry-After": value})).url,
                   backoff_delay_ms=5000, backoff_jitter=0)
    found = host.wait_state(job, "delayed")
    waits = parse_time(found["run_at"]) - parse_time(found["attempts"][0]["finished_at"])
    assert any(seconds * 0.9 <= waits <= seconds * 1.25 for seconds in allowed)


def test_a_redirect_is_not_followed(host, serve):
    target = serve(reply(200))
    job = finish(host, "dead", serve(reply(302, headers={"Location": target.url})).url)
    assert attempts(job) == [("unrecoverable", 302)] and "redirect" in job["error"]
    assert not target.requests


def test_a_hang_times_out_or_is_cancelled(host, serve):
    server = serve(hang)
    job = finish(host, "dead", server.url, timeout_ms=200)
    assert attempts(job) == [("timed_out", None)] * 2 and "--timeout" in job["error"]
    server = serve(hang)
    job = host.add("hook", url=server.url, timeout_ms=0)
    wait_until(lambda: server.requests)
    host.ctl("cancel", job)
    assert host.outcomes(job) == ["cancelled"]


def test_an_endless_reply_is_bounded(host, serve):
    server = serve(endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536))
    job = finish(host, "dead", server.url, timeout_ms=1000, max_attempts=1)
    assert attempts(job) == [("timed_out", 200)]
    assert 0 < sum(file.stat().st_size for file in host.dir.glob("output/*/*")) <= 64 << 20
    server = serve(endless(b"HTTP/1.1 200 OK\r\n", b"X-More: " + b"x" * 1000 + b"\r\n"))
    assert "headers" in finish(host, "dead", server.url)["error"]
    assert sanitized() or psutil.Process(*host.worker_pids()).memory_info().rss < 32 << 20


def test_a_reply_cut_short_is_no_success(host, serve):
    def cut(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf")
        hang_up(handler)

    assert attempts(finish(host, "dead", serve(cut).url)) == [("failed", 200)] * 2


def test_at_most_once_is_sent_once_when_a_connection_drops(host, serve):
    server = serve(reply(200), hang_up)
    finish(host, "completed", server.url)
    finish(host, "dead", server.url, body="pay", at_most_once=True)
    assert [request.body for request in server.requests] == [b"", b"pay"]


def test_a_refused_connection_is_retried_and_shows_no_secret(host):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:s3cret@127.0.0.1:{closed.getsockname()[1]}/?token=s3cret"
        job = finish(host, "dead", url, headers=["Authorization: s3cret"])
    assert attempts(job) == [("failed", None)] * 2 and "connect" in job["error"]
    assert "s3cret" not in f"{job} {host.log()} {host.audit()} {host.ctl('logs', job['id'])}"


def test_no_line_break_gets_into_a_request(host, serve):
    server = serve(reply(200))
    for args in (["--header", "A: b\r\nC: d"], ["--header", "A: b\n"], ["--method", "GET\n"]):
        host.ctl("submit", "--url", server.url, *args, code=2)
    finish(host, "completed", server.url, idempotency_key="a\r\nX-Smuggled: b")
    assert "X-Smuggled" not in server.requests[0].headers


@pytest.mark.parametrize("variable, name, state", [
    ("UNRELATED", "127.0.0.1", "dead"), ("SSL_CERT_FILE", "127.0.0.1", "completed"),
    ("CURL_CA_BUNDLE", "127.0.0.1", "completed"), ("SSL_CERT_FILE", "127.0.0.2", "dead")])
def test_certificates(drover, serve, scratch, variable, name, state):
    drover.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=test", "-addext", f"subjectAltName=IP:{name}",
               "-keyout", "key.pem", "-out", "cert.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(scratch / "cert.pem", scratch / "key.pem")
    server = serve(reply(200), tls=tls)
    job = finish(drover.start(env={variable: str(scratch / "cert.pem")}), state, server.url)
    if state == "dead":
        assert "certificate" in job["error"] and not server.requests


def submit_many(drover, url, count):
    order = dict(name="hook", url=url, max_attempts=1)
    return [each["id"] for each in drover.client().call_many("submit", [order] * count)]


def test_200_slow_requests_at_once(drover, serve):
    everyone = threading.Barrier(200, timeout=PATIENCE)

    def slow(handler):
        everyone.wait()
        reply(200, b"ok")(handler)

    for job in submit_many(drover.start("--concurrency", 200), serve(slow).url, 200):
        drover.wait_state(job, "completed")
    assert len(drover.worker_pids()) == 1


def test_more_requests_than_descriptors(drover, serve):
    drover.start("--no-worker")
    drover.workerd("--concurrency", 60,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    server = serve(reply(200, b"ok"))
    for job in submit_many(drover, server.url, 60):
        drover.wait_state(job, "completed")
    assert len(server.requests) == 60


def test_libcurl_is_loaded_only_for_a_request_and_never_in_a_keeper(drover, serve):
    def has_libcurl(pid):
        return "libcurl" in Path(f"/proc/{pid}/maps").read_text()

    worker, = drover.start("--allow-shell-jobs").worker_pids()
    drover.wait_state(drover.add(), "completed")
    assert not has_libcurl(worker)
    finish(drover, "completed", serve(reply(200)).url)
    drover.wait_state(drover.add(shell="true"), "completed")
    keeper, = descendants(worker)
    assert has_libcurl(worker) and not has_libcurl(keeper)


@pytest.mark.all_stores
def test_params_are_the_body_or_there_is_a_warning(host, serve):
    server = serve(reply(200))
    sent = '{"to":"å"}'.encode()
    for options, body, kind, warns in [
            (["--method", "POST"], sent, "application/json", False),
            (["--method", "PUT", "--header", "content-type: a/b"], sent, "a/b", False),
            (["--body", "own", "--header", "Content-Type: a/b"], b"own", "a/b", True),
            ([], b"", None, True)]:
        said = host.ctl("submit", "-f", "--url", server.url, "--params", '{"to": "å"}', *options)
        request = server.requests[-1]
        assert (request.body, request.headers["Content-Type"]) == (body, kind)
        assert ("--params are not sent" in said.stderr) == warns
