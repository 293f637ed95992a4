"""Services: their settings, their states, and the commands that operate them."""

import os
import signal
import socket

import psutil
import pytest

from harness import alive, descendants, kill, wait_until
from harness.processes import environment
from harness.services import QUICK, free_port


def events(drover, event, **match):
    return drover.audit("supervisor", event=event, **match)


def test_a_service_runs_as_its_section_says(drover, services, scratch):
    (scratch / "vars").write_text("FROM_FILE=f\n")
    services.start(f"""
[service show]
command = echo "$DROVER_SERVICE $DROVER_INSTANCE $A $FROM_FILE $PWD $(umask) $(nice)"; \\
    ls /proc/self/fd | xargs >&2; exec sleep 600
instances = 2
cwd = {scratch}/reports
env = A=b c
env_file = {scratch}/vars
umask = 027
nice = 19
{QUICK}
[service plain]
command = cd / && X=1 sleep 601 2>&1
log = plain.log
listen = plain.sock
{QUICK}
[service later]
command = sleep 600
autostart = no
{QUICK}""")
    services.wait(show="running", plain="running", later="stopped")
    wait_until(lambda: len(services.output("show")) == 4)
    assert sorted(services.output("show")) == ["0 1 2 3"] * 2 + [
        f"show {n} b c f {scratch}/reports 0027 19" for n in (0, 1)]
    [pid] = services.pids("plain")
    wait_until(lambda: psutil.Process(pid).cmdline() == ["sleep", "601"])
    assert (drover.dir / "plain.log").is_file() and (drover.dir / "plain.sock").is_socket()
    assert environment(pid).items() >= dict(
        LISTEN_FDS="1", LISTEN_PID=str(pid), X="1").items()

    later, plain, show = drover.lines("service", "list")
    assert later == {"name": "later", "state": "stopped", "instances": [dict(
        number=0, pid=None, state="stopped", started_at=None, crash_count=0, error=None)]}
    assert drover.status()["services"] == [later, plain, show]
    for command in ("service list", "status", "top --once"):
        assert "show[1]" in drover.ctl(*command.split()).stdout
    assert drover.check("services")["message"] == "2 running, 1 stopped"
    metrics = drover.ctl("metrics").stdout
    assert 'drover_service_instances{service="show",state="running"} 2\n' in metrics
    assert 'drover_service_up{service="later"} 0\n' in metrics
    assert drover.ctl("complete", "--", "droverctl service stop show p", "p").stdout == "plain\n"

    assert drover.json("service", "start", "later")["state"] == "running"
    assert drover.json("service", "stop", "plain")["state"] == "stopped"
    assert not alive(pid)
    assert events(drover, "service_stop_requested", service="plain", uid=os.getuid())
    assert events(drover, "service_exited", service="plain", pid=pid, expected=True, signal=15)
    assert 'did you mean "plain"' in drover.refused("not_found", "service", "start", "plian")
    drover.refused("invalid", "service", "stop")
    drover.refused("invalid", "service", "signal", "show", "NOPE")
    drover.refused("wrong_state", "service", "signal", "plain", "HUP")

    old = services.pids("show")
    assert drover.json("service", "signal", "show", "usr1")["pids"] == old
    services.wait_new_pid("show", old[0])
    assert events(drover, "service_exited", pid=old[0], expected=False, signal=signal.SIGUSR1)

    drover.stop()
    wait_until(lambda: not drover.processes())
    assert not list(drover.dir.glob("run/services/*"))


def test_what_follows_an_exit(drover, services, scratch):
    services.start(f"""
[service once]
command = exit 2
restart = on-failure
exit_codes = 0, 2
[service never]
command = exit 1
restart = never
[service limited]
command = test -e {scratch}/fixed && exec sleep 600; echo no good >&2; exit 3
max_crashes = 3
ready_after = 1s
restart_delay = 20ms
[service again]
command = true
restart_delay = 100ms
[service nowhere]
command = true
env_file = {scratch}/missing
restart = never
""")
    services.wait(once="exited", never="failed", limited="failed", nowhere="failed")
    drover.wait_audit("supervisor", 2, event="service_exited", service="again", expected=True)
    assert "must stay in the foreground" in services.instances("again")[0]["error"]
    assert "missing" in services.instances("nowhere")[0]["error"]
    assert services.instances("limited")[0]["crash_count"] == 3
    assert [e["crash_count"] for e in events(drover, "service_backoff", service="limited")] == [2]
    check = drover.check("services")
    assert check["status"] == "fail" and "service limited has failed" in check["message"]

    drover.ctl("restart")
    assert services.states().items() >= dict(once="exited", limited="failed").items()
    assert len(events(drover, "service_started", service="once")) == 1
    assert drover.ctl("service", "start", "limited", code=1).stderr.endswith(
        "exited with code 3 before it was ready. Its last output:\n  no good\n")
    services.wait(limited="failed")
    (scratch / "fixed").touch()
    drover.ctl("service", "start", "limited", "once")
    assert services.instances("limited")[0]["crash_count"] == 0
    assert len(events(drover, "service_started", service="once")) == 2


def test_checks(drover, services, scratch):
    notify = ("import os, socket, time; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto("
              "b'READY=1', '\\0' + os.environ['NOTIFY_SOCKET'][1:]); time.sleep(600)")
    services.start(f"""
[service checked]
command = sleep 600
check = test -e {scratch}/well || {{ echo unwell; false; }}
check_interval = 50ms
check_failures = 2
{QUICK}
[service notifies]
command = /usr/bin/python3 -S -c "{notify}"
check = notify
[service closed]
command = sleep 600
check = tcp://127.0.0.1:{free_port()}
start_timeout = 200ms
restart = never
[service silent]
command = sleep 600
check = false
start_timeout = 1s
restart = never
""")
    services.wait(notifies="running", closed="failed", silent="failed", checked="starting")
    assert "(start_timeout): its check " in services.instances("silent")[0]["error"]
    assert "was not ready within 200ms" in services.instances("closed")[0]["error"]
    (scratch / "well").touch()
    pid = services.wait_new_pid("checked", None)
    (scratch / "well").unlink()
    [end] = drover.wait_audit("supervisor", event="service_exited", pid=pid)
    assert end["error"] == "failed 2 checks in a row: unwell"
    (scratch / "well").touch()
    services.wait_new_pid("checked", pid)


def test_after_orders_starts_and_stops(drover, services, scratch):
    services.start(f"""
[service app]
command = trap 'sleep 0.2; exit' TERM; sleep 600 & wait
after = migrate
{QUICK}
[service migrate]
command = true
restart = never
ready_after = 1h
after = db
[service db]
command = sleep 600
check = test -e {scratch}/open
""")
    services.wait(db="starting", migrate="waiting", app="waiting")
    assert services.instances("migrate")[0]["error"] == "waits for db (starting)"
    (scratch / "open").touch()
    services.wait(db="running", migrate="exited", app="running")
    drover.ctl("service", "stop", "--all")
    assert "migrate, which is stopped" in drover.refused("not_ready", "service", "start", "app")
    drover.ctl("service", "start", "--all")
    drover.ctl("service", "restart", "app", "db", "migrate")
    drover.stop()
    started = [event["service"] for event in events(drover, "service_started")]
    assert started == ["db", "migrate", "app"] * 3
    ended = [event["service"] for event in events(drover, "service_exited")]
    assert ended[:3] == ["migrate", "app", "db"]
    assert ended[-2:] == ["app", "db"]


def test_a_stop_leaves_no_process_however_it_resists(drover, services, scratch):
    (scratch / "child").write_text("trap 'sleep 0.1; echo child done; exit' INT\necho up\n"
                                   "while :; do sleep 0.05; done\n")
    services.start(f"""
[service stubborn]
command = trap '' TERM; (setsid env -i sleep 600 &); echo up; sleep 600
stop_timeout = 200ms
{QUICK}
[service group]
command = sh {scratch}/child; true
stop_signal = INT
stop_group = yes
{QUICK}""")
    wait_until(lambda: services.output("stubborn") and services.output("group"))
    keeper = psutil.Process(services.pids("stubborn")[0]).ppid()
    tree = descendants(keeper)
    assert len(tree) >= 2
    drover.ctl("service", "stop", "--all")
    assert not any(map(alive, tree))
    assert "did not stop in time" in services.output("stubborn")[-1]
    assert services.output("group")[-1] == "child done"


def test_a_reload_restarts_only_what_runs_differently(drover, services):
    def section(name, *lines):
        return f"[service {name}]\ncommand = sleep 600\n{QUICK}" + "".join(f"{x}\n" for x in lines)

    services.start(section("same", "env = A=1", "env = B=2") + section("env") + section("gone") +
                   section("fewer", "instances = 2") + section("held"))
    drover.call("service.wait", all=True)
    drover.ctl("service", "stop", "held")
    before = {name: services.pids(name) for name in services.states()}
    services.configure(section("same", "env = B=2", "env = A=1", "stop_timeout = 3s") +
                       section("env", "env = A=1") + section("fewer") + section("new") +
                       section("held", "env = A=1"))
    assert drover.ctl("reload", "--dry-run").stdout.splitlines() == [
        "would add [service new]", "would change [service same]: stop_timeout",
        "would change [service fewer]: instances", "would change [service held]: env",
        "would restart [service env]: env", "would remove [service gone]"]
    assert {name: services.pids(name) for name in services.states()} == before
    drover.ctl("reload")
    drover.call("service.wait", all=True)
    wait_until(lambda: "gone" not in services.states())
    assert services.states() == dict(
        same="running", env="running", fewer="running", new="running", held="stopped")
    assert services.pids("same") == before["same"]
    assert services.pids("fewer") == before["fewer"][:1]
    assert not any(map(alive, before["env"] + before["gone"] + before["fewer"][1:]))


@pytest.mark.parametrize("how", ["restart", "reload"])
def test_a_deploy_that_crashes_leaves_the_other_instances(drover, services, scratch, how):
    section = f"[service app]\ninstances = 3\ncheck = test -e {scratch}/up.$DROVER_INSTANCE\n"
    good = f"touch {scratch}/up.$DROVER_INSTANCE; exec sleep 600\n"
    (scratch / "app").write_text(good)
    services.start(section + f"command = sh {scratch}/app\n")
    services.wait(app="running")
    before = services.pids("app")

    def deploy(script, version, code):
        for flag in scratch.glob("up.*"):
            flag.unlink()
        (scratch / "app").write_text(script)
        if how == "restart":
            return drover.ctl("service", "restart", "app", code=code)
        services.configure(section + f"command = sh {scratch}/app {version}\n")
        return drover.ctl("reload", "--wait", code=code)

    failed = deploy("echo ImportError >&2; exit 1", 2, 1)
    assert "\n  ImportError\n" in failed.stderr
    assert ("restarted [service app]" in failed.stdout) == (how == "reload")
    drover.ctl("restart")
    drover.wait_audit("supervisor", 2, event="service_exited", code=1)
    assert services.pids("app")[1:] == before[1:] and all(map(alive, before[1:]))

    deploy(good, 3, 0)
    assert not any(map(alive, before))
    steps = [(e["event"], e["instance"]) for e in drover.audit("supervisor", service="app")
             if e["event"] in ("service_exited", "service_ready")]
    assert steps[-5:] == [("service_ready", 0), ("service_exited", 1), ("service_ready", 1),
                          ("service_exited", 2), ("service_ready", 2)]


def test_bad_sections_name_their_line_and_change_nothing(drover, services):
    good = "[service a]\ncommand = sleep 600\nready_after = 0s\n"
    services.start(good)
    pid = services.wait_new_pid("a", None)
    spare = free_port()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for line, says in [
            ("comand = x", "did you mean command"),
            ("after = b", "b after b is a cycle"),
            ("after = c\n[service c]\ncommand = x\nafter = a, b", "b after c after b is a cycle"),
            ("after = aa", "no [service aa]"),
            (f"listen = {spare}\nlisten = {port}", f"127.0.0.1:{port}: Address already in use"),
            (f"listen = {spare}\nlisten = localhost:{spare}", "already; choose another"),
            ("listen = http://localhost:80", "not an address or a path"),
            ("listen = missing/app.sock", "No such file"),
            ("check = http://localhost/ # up", "nothing after it"),
            ("umask = 99", "octal"),
            ("exit_codes = 0, 256", "not an exit code"),
            ("stop_signal = SOON", "not a signal"),
            ("check = ftp://x", "tcp://HOST:PORT"),
            ("check = tcp://localhost", "tcp://HOST:PORT"),
            ("instances = 0", "instances"),
        ]:
            services.configure(good.replace("600", "601") + f"[service b]\ncommand = x\n{line}\n")
            message = drover.refused("invalid", "reload")
            assert "drover.conf:8: " in message and says in message, message
            if ".sock" not in line:
                assert drover.refused("invalid", "reload", "--dry-run") in message
        services.configure(good + f"listen = {spare}\nenv = a.b=1\n")
        assert "drover.conf:7: env: a.b is a name" in drover.ctl("reload", "--dry-run").stderr
        assert services.states() == {"a": "running"} and services.pids("a") == [pid]
        socket.create_server(("127.0.0.1", spare)).close()

        services.configure(good + f"listen = {port}\n")
        drover.stop()
        assert "drover.conf:6: " in drover.ctl("start", code=None).stderr
        assert not drover.answers()
    for text, says in [("[service a]\n", "no command"), ("[service a/b]\ncommand = x\n", "name")]:
        services.configure(text)
        assert says in drover.ctl("start", code=None).stderr


def test_a_path_that_hangs_harms_no_other_service(drover, services, scratch, stall):
    drover.env.update(stall.env)
    mount = scratch / "mount"
    mount.mkdir()
    sections = (f"[service stuck]\ncommand = sleep 600\nlog = {mount}/log\n{QUICK}"
                f"[service fine]\ncommand = sleep 600\n{QUICK}")
    with stall.hold("paths", under=mount):
        services.start(sections)
        drover.ctl("service", "restart", "fine")
        services.configure(sections + f"listen = {mount}/sock\n")
        assert f"cannot listen on {mount}/sock" in drover.refused("invalid", "reload")
        assert services.states() == dict(stuck="starting", fine="running")
    services.wait(stuck="running")


def test_a_dying_worker_takes_no_service_with_it(drover, services):
    drover.configure(f"[service a]\ncommand = sleep 600\nautostart = no\n{QUICK}")
    drover.start()
    [pid] = [each["pid"] for each in drover.json("service", "start", "a")["instances"]]
    [worker] = drover.worker_pids()
    kill(worker)
    drover.wait_state(drover.add(), "completed")
    assert services.pids("a") == [pid] and alive(pid)
