"""The dashboard: its files, and the scripts of browser/ in Chromium."""

import gzip
import http.client
import re
import shlex
import shutil

import pytest

from harness import wait_until
from harness.dashboard import browse, open_shop
from harness.services import free_port

HOSTILE = "<img src=x onerror=alert()></pre><script>\x1b[2J\x1b]8;;javascript:a()\x07'\"&lt;\u202e"

NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{front};
        location /ops/drover/ {{ proxy_pass http://127.0.0.1:{gateway}/; }}
    }}
    server {{
        listen 127.0.0.1:{other};
        location / {{ default_type text/html; return 200 "<p>Another site"; }}
    }}
}}
"""


def get(gateway, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.http_port)
    connection.request("GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    reply = connection.getresponse()
    reply.body = reply.read()
    connection.close()
    return reply


def test_the_files_are_small_and_guarded(gateway):
    gateway.start("no_worker = yes\n")
    names = re.findall(r'(?:src|href)="(.*?)"', get(gateway, "/").body.decode())
    assert sorted(names) == ["icon.svg", "main.css", "main.js"]
    size = 0
    for path in "/", *(f"/{name}?v=1" for name in names):
        plain, packed = get(gateway, path), get(gateway, path, Accept_Encoding="br, gzip")
        assert gzip.decompress(packed.body) == plain.body
        policy = packed.getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert packed.getheader("X-Content-Type-Options") == "nosniff"
        assert get(gateway, path, If_None_Match=packed.getheader("ETag")).status == 304
        size += len(packed.body)
    assert size < 150 << 10
    for path in "/../drover.conf", "/main.js/", "/api/status":
        assert get(gateway, path).status == 401
    assert get(gateway, "/", Host="rebound.example").status == 403


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.all_stores
@pytest.mark.time_limit(300)
def test_an_operators_work(drover, gateway):
    browse(drover, "operate.js", **open_shop(gateway))


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.time_limit(300)
def test_anyone_can_use_it(drover, gateway):
    browse(drover, "access.js", **open_shop(gateway), readToken=gateway.token("wall", "read"),
           url=f"http://127.0.0.1:{gateway.http_port}/")


def fill_with(drover, text):
    """Puts the text in every field that a user controls."""
    word = shlex.quote(text)
    everywhere = dict(queue=text, tags=[text], group=text, params={text: text})
    script = (f"droverctl step {word} -- printf %s {word}; droverctl progress -m {word}; "
              f"droverctl gate {word} -m {word}")
    worker = drover.fake_worker(tasks=[text], queues=[text], kinds=[])
    ids = dict(gated=drover.add(text, shell=script, lock=text, **everywhere),
               dead=drover.add(text, shell=f"printf '%s\\n' {word} >&2; false", max_attempts=1),
               handled=drover.add(text, **everywhere))
    worker.done(worker.take(), result={text: text}, stdout=text, stdout_bytes=len(text.encode()))
    drover.call("schedule.set", name=text, expr="@daily", shell=text)
    for name, state in dict(gated="paused", dead="dead", handled="completed").items():
        drover.wait_state(ids[name], state)
    drover.call("queue.pause", queue=text, message=text)
    return ids, worker


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.time_limit(300)
def test_it_withstands_text_sites_and_outages_behind_nginx(drover, gateway, scratch):
    ports = dict(front=free_port(), other=free_port(), gateway=gateway.http_port)
    url = f"http://127.0.0.1:{ports['front']}/ops/drover/"
    (scratch / "nginx.conf").write_text(NGINX.format(**ports))
    (scratch / "text").write_text(HOSTILE + "\n")
    drover.spawn(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-p", scratch, "-c",
                 "nginx.conf")
    gateway.start(f"public_url = {url}\nallow_shell_jobs = yes\n"
                  f"[service loud]\ncommand = cat {scratch}/text; exec sleep 1000\n")
    ids, worker = fill_with(drover, HOSTILE)
    ids["huge"] = drover.add("huge", shell="yes \"$(printf '\\033[31mred\\033[0m line')\" | "
                             f"head -c {(64 << 20) - 14}; echo the last line")
    drover.wait_state(ids["huge"], "completed")
    wait_until((scratch / "nginx.pid").exists)
    browse(drover, "withstand.js", url=url, otherSite=f"http://127.0.0.1:{ports['other']}/",
           text=HOSTILE, ids=ids, submitToken=gateway.token("shop", "submit"))
