"""Real servers as services, and the supervisor as a container's first process."""

import os
import shutil
import signal
import subprocess
import threading
import urllib.request

import pytest

from harness import alive, descendants, kill, processes, program, wait_until
from harness.services import QUICK, free_port

APP = """
import os
open(f"loaded-{os.getppid()}", "w").close()
def app(environ, start):
    start("200 OK", [])
    return [b"%s %d" % (VERSION, os.getppid())]
"""


def get(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/", timeout=30) as reply:
        return reply.read().decode()


@pytest.mark.slow
def test_gunicorn_fails_no_request_through_a_restart_and_a_bad_deploy(drover, services, scratch):
    def client():
        while not over.wait(0.01):
            try:
                answers.append(get(port))
            except Exception as error:
                failures.append(error)

    port, over, answers, failures = free_port(), threading.Event(), [], []
    (scratch / "app.py").write_text("VERSION = b'one'" + APP)
    services.start(f"""
[service web]
command = gunicorn app:app
cwd = {scratch}
env = PYTHONDONTWRITEBYTECODE=1
instances = 2
listen = 127.0.0.1:{port}
check = notify
max_crashes = 1
""")
    services.wait(web="running")
    thread = threading.Thread(target=client)
    thread.start()
    try:
        wait_until(lambda: answers)
        (scratch / "app.py").write_text("VERSION = b'two'" + APP)
        drover.ctl("service", "restart", "web")
        pids = services.pids("web")
        assert get(port) in [f"two {pid}" for pid in pids]
        # Without --preload, gunicorn says that it is ready before it has read the app.
        wait_until(lambda: all((scratch / f"loaded-{pid}").exists() for pid in pids))

        conf = (drover.dir / "drover.conf").read_text()
        drover.configure(conf.replace("app:app", "app:app --preload"))
        (scratch / "app.py").write_text("import no_such_module")
        assert "No module named 'no_such_module'" in drover.ctl("reload", "--wait", code=1).stderr
        assert get(port) == f"two {pids[1]}"
    finally:
        over.set()
        thread.join()
    assert not failures and answers[0].startswith("one")


def test_nginx(drover, services, scratch):
    def write_conf(answer):
        temp = "".join(f"{kind}_temp_path {scratch}/{kind};"
                       for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (scratch / "nginx.conf").write_text(
            f"daemon off; pid {scratch}/nginx.pid; worker_processes 2; events {{}} http {{ {temp} "
            f"access_log off; server {{ listen 127.0.0.1:{port}; return 200 '{answer}'; }} }}")

    port = free_port()
    write_conf("one")
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    services.start(f"""
[service nginx]
command = {nginx} -e stderr -c {scratch}/nginx.conf
check = http://127.0.0.1:{port}/
stop_signal = QUIT
""")
    pid = services.wait_new_pid("nginx", None)
    assert get(port) == "one" and (scratch / "nginx.pid").read_text() == f"{pid}\n"
    write_conf("two")
    drover.ctl("service", "signal", "nginx", "HUP")
    wait_until(lambda: get(port) == "two")

    # Its workers outlive a master that is killed, and would keep the port.
    workers = descendants(pid)
    kill(pid)
    services.wait_new_pid("nginx", pid)
    assert workers and not any(map(alive, workers)) and get(port) == "two"
    drover.ctl("service", "stop", "nginx")
    assert drover.audit("supervisor", event="service_exited")[-1]["code"] == 0


def test_redis_is_up_for_as_long_as_its_dependent(drover, services, scratch):
    cli = f"redis-cli -s {scratch}/redis.sock"
    services.start(f"""
[service consumer]
command = trap '{cli} incr n; exit' TERM; {cli} incr n || exit; sleep 600 & wait
after = redis
{QUICK}
[service redis]
command = redis-server --port 0 --unixsocket {scratch}/redis.sock --dir {scratch} --save ''
check = {cli} ping
""")
    wait_until(lambda: services.output("consumer"))
    drover.stop()
    assert services.output("consumer") == ["1", "2"]
    assert any("ready to exit" in line for line in services.output("redis"))


@pytest.mark.root
@pytest.mark.parametrize("end, code", [("exit 0", 0), ("exit 3", 1), ("SIGTERM", 0)])
def test_as_pid_1_of_a_container(drover, services, scratch, end, code):
    services.configure(f"""
[service app]
command = (true &); trap 'echo bye; exit' TERM; echo hello; \\
    until test -e {scratch}/end; do sleep 0.02; done; . {scratch}/end
log = stdout
essential = yes
restart = never
{QUICK}
[service sidecar]
command = echo beside >&2; exec sleep 600
log = stdout
{QUICK}""")
    container = drover.spawn("unshare", "--pid", "--fork", "--mount-proc",
                             program("drover-supervisord"), stderr=subprocess.DEVNULL)
    lines = sorted(container.stdout.readline().split(" ", 1)[1] for _ in range(2))
    assert lines == ["app[0] stdout: hello\n", "sidecar[0] stderr: beside\n"]
    [init] = processes.children(container.pid)
    assert drover.status()["supervisor_pid"] == 1

    # What `docker exec` leaves behind is reaped too.
    before = processes.children(init)
    drover.run("nsenter", "--target", init, "--pid", "sh", "-c", "sleep 0.05 &")
    wait_until(lambda: processes.children(init) == before)

    if end == "SIGTERM":
        os.kill(init, signal.SIGTERM)
    else:
        (scratch / "next").write_text(end)
        (scratch / "next").rename(scratch / "end")
    assert container.wait(30) == code
    assert container.stdout.read().endswith("app[0] stdout: bye\n") == (end == "SIGTERM")
    assert drover.audit("supervisor", event="service_exited", service="sidecar", signal=15)
