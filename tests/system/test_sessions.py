"""Signing a browser in, and what keeps other sites and other ports from using its session."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest

from harness import in_parallel, kill, wait_until


class Browser:
    """What the page and a browser send between them."""

    def __init__(self, port):
        self.port = port
        self.headers = {"Origin": f"http://127.0.0.1:{port}"}

    def request(self, verb, path, keys=None, **changes):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {name: value for name, value in (self.headers | changes).items() if value}
        connection.request(verb, path, json.dumps(keys or {}), headers)
        reply = connection.getresponse()
        reply.body = json.load(reply)
        connection.close()
        return reply

    def sign_in(self, **keys):
        reply = self.request("POST", "/session", keys)
        if reply.status == 200:
            self.headers["Cookie"] = "other=1; " + reply.headers["Set-Cookie"].split(";")[0]
            self.headers["X-Drover-Session"] = reply.body["key"]
        return reply

    def status(self, method="status", keys=None, **changes):
        return self.request("POST", f"/api/{method}", keys, **changes).status


def new_link(drover, *options):
    url = urlsplit(drover.json("web", *options)["url"])
    return Browser(url.port), url.fragment.removeprefix("login=")


def signed_in(drover, *options):
    browser, code = new_link(drover, *options)
    assert browser.sign_in(code=code).status == 200
    return browser


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_link_opens_a_port_and_signs_in_once(drover):
    drover.start()
    browser, code = new_link(drover)
    assert browser.status() == 401
    reply = browser.sign_in(code=code)
    assert reply.body.keys() == {"key", "name", "role", "bounded", "expires_at"}
    assert {"HttpOnly", "SameSite=Strict", "Max-Age=43200"} <= set(
        reply.headers["Set-Cookie"].split("; "))
    assert Browser(browser.port).sign_in(code=code).status == 401

    assert browser.status("submit", {"name": "mail"}) == 200
    assert drover.get(1)["user"] == "web:" + reply.body["name"]
    assert browser.status("submit", {"shell": "true"}) == browser.status("web") == 403
    assert browser.status("session.open") == 403
    assert "Max-Age=0" in browser.request("DELETE", "/session").headers["Set-Cookie"]


def test_read_only_cannot_be_made_more(drover):
    browser = signed_in(drover.start(), "--read-only")
    assert (browser.status("list"), browser.status("submit", {"name": "mail"})) == (200, 403)

    other = signed_in(drover)
    key = browser.headers["X-Drover-Session"]
    changes = [{"Cookie": None}, {"X-Drover-Session": None}, {"X-Drover-Session": "::::"},
               {"X-Drover-Session": key.replace(":read:", ":operate:")},
               {"Cookie": other.headers["Cookie"]}]
    assert in_parallel(lambda change: browser.status(**change), changes) == [401] * len(changes)


def test_a_session_lasts_twelve_hours(drover, clock):
    drover.env.update(clock.env)
    browser = signed_in(drover.start())
    clock.step(12 * 3600 - 60)
    assert browser.status() == 200
    clock.step(120)
    assert browser.status() == 401


def test_a_link_lasts_five_minutes(drover, clock):
    drover.env.update(clock.env, FAKETIME_DONT_FAKE_MONOTONIC="0")
    drover.start("--no-worker")
    (browser, first), (_, second) = new_link(drover), new_link(drover)
    clock.step(180)
    assert browser.sign_in(code=first).status == 200
    clock.step(121)
    assert browser.sign_in(code=second).status == 401


def test_other_names_and_sites_are_refused(drover, gateway):
    gateway.start("public_url = https://jobs.example/drover")
    url = urlsplit(drover.json("web")["url"])
    assert url[:3] == ("https", "jobs.example", "/drover/")
    browser = Browser(gateway.http_port)
    browser.headers["Origin"] = "https://jobs.example"
    reply = browser.sign_in(code=url.fragment.removeprefix("login="))
    assert "Secure" in reply.headers["Set-Cookie"].split("; ")
    port = gateway.http_port

    for host, origin, status in [
        (f"localhost:{port}", f"http://localhost:{port}", 200),
        (f"[::1]:{port}", None, 200),
        (f"127.0.0.1:{port}", "https://jobs.example", 200),
        ("JOBS.example", "https://jobs.example", 200),
        (f"rebound.example:{port}", f"http://rebound.example:{port}", 403),
        (f"rebound.example:{port}", None, 403),
        (f"127.0.0.1:{port}", "http://other.example", 403),
        (f"127.0.0.1:{port}", f"http://127.0.0.1:{port + 1}", 403),
        (f"127.0.0.1:{port}", "https://jobs.example:8443", 403),
        (f"127.0.0.1:{port}", "null", 403),
    ]:
        assert browser.status(Host=host, Origin=origin) == status, (host, origin)
    assert browser.request("GET", "/", Host="rebound.example").status == 403
    assert browser.request("POST", "/session", {
        "code": "x"
    }, Origin="http://other.example").status == 403
    assert gateway.request("POST", "/api/status", None, gateway.token("t", "read"),
                           {"Host": "app"})[0] == 200


def test_a_tokens_session_ends_with_it(drover, gateway):
    gateway.start()
    browser = Browser(gateway.http_port)
    assert browser.sign_in(token=gateway.token("app", "submit")).status == 403
    assert browser.sign_in(token=gateway.token("ann", "operate")).body["role"] == "operate"
    assert browser.status() == 200
    drover.ctl("token", "revoke", "ann")
    gateway.token("ann", "operate")
    assert browser.status() == 401


def test_the_port_and_the_session_last_until_they_are_stopped(drover, services):
    browser = signed_in(drover.start())
    gateway, = services.pids("drover-gateway")
    assert drover.json("reload")["removed"] == []
    drover.ctl("restart")
    kill(drover.pid)
    wait_until(lambda: browser.status() == 503)
    drover.start()
    assert browser.status() == 200 and services.pids("drover-gateway") == [gateway]

    drover.ctl("web", "--stop")
    wait_until(lambda: is_closed(browser.port))
    browser.port = signed_in(drover).port
    assert browser.status(Origin=None) == 401
    drover.stop()
    drover.start()
    assert services.states() == {}


@pytest.mark.postgres
def test_a_link_works_while_the_store_is_away(hosts, database, proxy):
    link = proxy(database)
    host = hosts("a", url=link.url).start()
    link.cut()
    assert signed_in(host).status("doctor") == 200
