"""Schedules, queues and shared tasks in the configuration, on one host and on many."""

import http.server
import json
import shutil
import threading

import pytest

from harness import wait_until

# Three deploys of one directory.  The last one removes a whole file.
DEPLOYS = [
    {"app.conf": "[schedule report]\nwhen = 0 6 * * *\ncommand = echo one\n"
                 "[queue mail]\nrate = 100/1m\nmax_running = 2\n",
     "old.conf": "[schedule sweep]\nwhen = @daily\ntask = noop\n"},
    {"app.conf": "[schedule report]\nwhen = 30 7 * * *\ncommand = echo two\nexpect_success = 26h\n"
                 "[queue mail]\nrate = 5/1s\n",
     "old.conf": "[schedule sweep]\nwhen = @daily\ntask = noop\n"
                 "[schedule added]\nwhen = @weekly\ntask = noop\n[queue bulk]\nmax_running = 1\n"},
    {"app.conf": "[queue mail]\nrate = 5/1s\n"
                 "[schedule report]\nexpect_success = 26h\ncommand = echo two\n"
                 "when = 30 7 * * *\n"},
]
STORED = [
    ({"report": "0 6 * * *", "sweep": "@daily"}, {"mail": (2, "100/1m")}),
    ({"report": "30 7 * * *", "sweep": "@daily", "added": "@weekly"},
     {"mail": (None, "5/1s"), "bulk": (1, None)}),
    ({"report": "30 7 * * *"}, {"mail": (None, "5/1s")}),
]


def deploy(host, files):
    host.configure("[supervisor]\ninclude = conf.d/*.conf\n")
    shutil.rmtree(host.dir / "conf.d", ignore_errors=True)
    (host.dir / "conf.d").mkdir()
    for name, text in files.items():
        (host.dir / "conf.d" / name).write_text(text)


def schedules(host):
    return {s["name"]: s["expr"] for s in host.call("schedule.list")["schedules"]}


def stored(host):
    return schedules(host), {q["queue"]: (q["max_running"], q["rate"])
                             for q in host.call("queue.list")["queues"]
                             if q["max_running"] or q["rate"]}


def run(host, name):
    return host.wait_state(host.call("schedule.run", name=name)["id"], "completed")


def history(host, name):
    return [r["job_id"] for r in reversed(host.call("schedule.runs", name=name)["runs"])]


def deploy_three_times(everyone):
    first, jobs = everyone[0], []
    for number, (files, wanted) in enumerate(zip(DEPLOYS, STORED)):
        for host in everyone:
            # Until the last host has dropped them, they stay.
            assert number < 2 or stored(first) == STORED[1]
            deploy(host, files)
            host.ctl(["start", "reload", "restart"][number])
            assert number == 2 or stored(first) == wanted
            if number == 1:
                agreed = host is everyone[-1]
                assert first.check("schedules")["status"] == ("ok" if agreed else "warn")
                assert ("[queue mail] differs" in first.check("queue_health")["message"]) != agreed
        assert stored(first) == wanted
        job = run(first, "report")
        assert first.ctl("logs", job["id"]).stdout == ["one\n", "two\n", "two\n"][number]
        jobs.append(job["id"])
        assert history(first, "report") == jobs
        if number == 0:
            swept = run(first, "sweep")["id"]
            first.ctl("schedule", "pause", "report")
            first.ctl("queue", "pause", "mail")
    assert history(first, "sweep") == [swept]
    assert first.call("schedule.get", name="report")["paused"]
    assert [q["queue"] for q in first.call("queue.list")["queues"] if q["paused"]] == ["mail"]


@pytest.mark.all_stores
def test_three_deploys_to_one_host(drover):
    deploy_three_times([drover])


@pytest.mark.postgres
def test_three_deploys_to_three_hosts(hosts):
    deploy_three_times([hosts(name) for name in "abc"])


@pytest.mark.all_stores
def test_the_file_takes_over_and_commands_keep_off(drover):
    drover.start()
    for name in "mine", "taken":
        drover.call("schedule.set", name=name, expr="@hourly", task="noop")
        drover.call("queue.set", queue=name, max_running=3)
    before = run(drover, "taken")["id"]
    drover.stop()
    drover.configure("[schedule taken]\nwhen = @daily\ncommand = true secret\nenv = KEY=secret\n"
                     "[queue taken]\nrate = 1/1s\n")
    said = drover.ctl("start").stderr
    assert "schedule taken was set by a command" in said and "queue taken was set by" in said
    assert stored(drover) == ({"mine": "@hourly", "taken": "@daily"},
                              {"mine": (3, None), "taken": (None, "1/1s")})
    job = run(drover, "taken")
    assert history(drover, "taken") == [before, job["id"]] and "secret" not in str(job)
    for command in (["schedule", "set", "taken", "@hourly", "--task", "noop"],
                    ["schedule", "remove", "taken"], ["queue", "set", "taken", "--rate", "none"]):
        assert str(drover.dir / "drover.conf") in drover.refused("wrong_state", *command)

    changes = len(drover.audit("jobs"))
    assert drover.json("reload")["warnings"] == []
    assert len(drover.audit("jobs")) == changes
    drover.configure("")
    drover.ctl("reload")
    assert stored(drover) == ({"mine": "@hourly"}, {"mine": (3, None)})


@pytest.mark.postgres
def test_the_latest_change_holds_while_any_host_declares_it(hosts):
    a, b, c = everyone = [hosts(name) for name in "abc"]
    for host, when in (a, "@daily"), (b, "@weekly"):
        host.configure(f"[schedule s]\nwhen = {when}\ntask = noop\n[queue q]\nmax_running = 1\n")
    for host in everyone:
        host.start("--no-worker")
    a.stop()
    a.start("--no-worker")
    assert schedules(c) == {"s": "@weekly"}
    assert "that of b holds" in c.check("schedules")["message"]
    b.configure("")
    b.ctl("reload")
    assert schedules(c) == {"s": "@daily"}
    assert "on host a" in c.refused("wrong_state", "schedule", "remove", "s")

    a.stop()
    assert "schedule remove s" in c.check("schedules")["message"]
    c.ctl("schedule", "remove", "s")
    c.ctl("queue", "set", "q", "--max-running", 2)
    assert stored(c) == ({}, {"q": (2, None)})
    a.start("--no-worker")
    assert stored(c) == ({"s": "@daily"}, {"q": (1, None)})

    # As when a container is replaced, with a file that no longer has them.
    a.stop()
    shutil.rmtree(a.dir)
    a.start("--no-worker")
    assert stored(c) == ({}, {})


@pytest.mark.postgres
def test_ticks_run_only_on_hosts_that_declare_them(hosts):
    a, b, c = everyone = [hosts(name) for name in "abc"]
    for host in everyone:
        host.configure(f"[task t]\ncommand = echo {host.name} $WHO\n" + (host is not c) * (
            f"[schedule own]\nwhen = @every 1s\ncommand = echo {host.name} cron\n"
            "[schedule by-task]\nwhen = @every 1s\ntask = t\nenv = WHO=cron\n"))
        host.start()

    def ran(name):
        jobs = c.call("list", name=name, state=["completed"], limit=0)["jobs"]
        return [c.get(job["id"])["attempts"][0] | {"id": job["id"]} for job in jobs]

    for stopping, staying in (b, a), (a, b):
        staying.start()
        stopping.stop()
        for name in "own", "by-task":
            c.call("schedule.run", name=name)
        for name in "own", "by-task":
            wait_until(lambda: [attempt["host"] for attempt in ran(name)[:2]] == [staying.name] * 2)
    for attempt in ran("own") + ran("by-task"):
        assert attempt["host"] != "c"
        assert c.ctl("logs", attempt["id"]).stdout == f"{attempt['host']} cron\n"


@pytest.mark.postgres
def test_a_reload_while_the_store_is_away_is_stored_later(hosts, database, proxy):
    link = proxy(database)
    host = hosts("a", url=link.url).start("--no-worker")
    link.cut()
    host.configure("[schedule s]\nwhen = @daily\ntask = noop\n")
    assert "once the store has them" in host.ctl("reload").stderr
    link.restore()
    wait_until(lambda: database.sql("SELECT name FROM drover.schedule"))


@pytest.mark.postgres
def test_a_shared_task_gives_defaults_to_every_host_and_to_sql(hosts, database):
    a, b = hosts("a"), hosts("b")
    task = "[task mail]\nshared = yes\nqueue = {}\nmax_attempts = 9\nlock = smtp\n"
    a.configure(task.format("slow") + "command = true\nenv = KEY=secret\n[task own]\nqueue = x\n")
    a.start("--no-worker")
    b.start("--no-worker")

    def submit_everywhere(**keys):
        by_sql = database.value("SELECT drover.submit(%s)", json.dumps(keys))["id"]
        jobs = [b.get(job) for job in (a.add(**keys), b.add(**keys), by_sql)]
        return {(job["queue"], job["max_attempts"], job.get("lock")) for job in jobs}

    assert submit_everywhere(name="mail") == {("slow", 9, "smtp")}
    assert submit_everywhere(name="x", task="mail", queue="q", lock="l") == {("q", 9, "l")}
    assert submit_everywhere(name="own") == {("x", 3, None), ("default", 3, None)}
    assert "secret" not in str(database.sql("SELECT * FROM drover.declaration"))
    b.configure(task.format("fast"))
    b.ctl("reload")
    assert submit_everywhere(name="mail") == {("fast", 9, "smtp")}
    assert "[task mail] differs" in a.check("queue_health")["message"]


def test_a_task_with_nothing_to_run_gives_defaults_to_a_handler(drover):
    drover.configure("[task resize]\nmax_attempts = 7\n"
                     "[schedule s]\nwhen = @daily\ntask = resize\n")
    drover.start()
    jobs = [drover.add("resize"), drover.call("schedule.run", name="s")["id"]]
    assert "has no command or url" in str(drover.why(jobs[0]))
    worker = drover.fake_worker(tasks=["resize"], slots=2)
    assert sorted(worker.take()["id"] for _ in jobs) == jobs
    assert [drover.get(job)["max_attempts"] for job in jobs] == [7, 7]


def test_a_task_and_a_schedule_with_a_url(drover):
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.path, self.headers["Key"], body, "Idempotency-Key" in self.headers))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        request = (f"url = http://127.0.0.1:{server.server_port}/{{}}?secret\nmethod = PUT\n"
                   'header = Key: secret\nbody = "a" # b\n')
        drover.configure(f"[task t]\n{request.format('t')}"
                         f"[schedule s]\nwhen = @daily\n{request.format('s')}")
        drover.start()
        jobs = [drover.wait_state(drover.add("t"), "completed"), run(drover, "s")]
        server.shutdown()
    assert seen == [(f"/{path}?secret", "secret", b'"a" # b', True) for path in "ts"]
    assert "secret" not in str(jobs) + drover.ctl("schedule", "get", "s").stdout
    assert [job["timeout_ms"] for job in jobs] == [30000, 30000]
    assert "HTTP request" in drover.refused("invalid", "submit", "t", "--nice", 1)
