"""Schedules on the real clock: the commands, overlap, alarms and damage."""

import contextlib
import sqlite3
import time

import psutil
import pytest

from harness import RpcError, parse_time, stays, wait_until

RARE = "0 0 29 2 *"


def runs(drover, name):
    return drover.lines("schedule", "runs", name, "--limit", "0")


def schedule(drover, name):
    return drover.call("schedule.get", name=name)


def check(drover):
    return next(c for c in drover.call("doctor")["checks"] if c["name"] == "schedules")


def by_hand(drover, database, statement):
    if database:
        return database.sql(statement.format("drover."))
    with contextlib.closing(sqlite3.connect(drover.dir / "drover.db")) as db, db:
        return db.execute(statement.format("")).fetchall()


def test_next_needs_no_supervisor(drover):
    args = ("schedule", "next", "30 2 * * *", "--from", "2027-03-14T05:20:00Z", "--count", "2")
    times = ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
    assert drover.json(*args, "--tz", "America/New_York", env={"TZ": "Asia/Tokyo"}) == times
    assert drover.json(*args, env={"TZ": "America/New_York"}) == times
    assert drover.ctl(*args, "--tz", "America/New_York").stdout == \
        "Sun 2027-03-14 03:00:00 -04:00\nMon 2027-03-15 02:30:00 -04:00\n"
    assert "never fires" in drover.ctl("schedule", "next", "0 0 30 2 *", code=2).stderr


def test_bad_schedules_are_not_stored(drover):
    drover.start()
    for args, says in [(["61 * * * *"], "minute"), ([RARE, "--tz", "Mars/Olympus"], "time zone"),
                       ([RARE, "--overlap", "never"], "overlap"),
                       ([RARE, "--after", "1"], "--after"),
                       ([RARE, "--url", "http://localhost/"], "--url")]:
        assert says in drover.ctl("schedule", "set", "s", *args, "--task", "noop", code=2).stderr
    with pytest.raises(RpcError, match="never fires"):
        drover.call("schedule.set", name="s", expr="0 0 31 4 *")
    refusal = drover.ctl("schedule", "set", "s", RARE, "--", "true", code=4).stderr
    assert "allow-shell-jobs" in refusal
    assert drover.json("schedule", "set", "s", RARE, "--task", "noop", "--dry-run")["dry_run"]
    assert drover.lines("schedule", "list") == []
    for command in ("get", "runs", "pause", "resume", "run", "remove"):
        assert drover.json("schedule", command, "s", code=1)["error"]["code"] == "not_found"


@pytest.mark.all_stores
def test_a_schedules_life(drover):
    name = "it's \"é\""
    drover.env["TZ"] = "Asia/Tokyo"
    drover.start("--allow-shell-jobs")
    drover.ctl("schedule", "set", name, "@every 1s", "--env", "KEY=s3cret",
               "--shell", "pwd; exit 3")
    last = wait_until(lambda: [run for run in runs(drover, name) if run["state"] == "dead"])[-1]
    assert (last["outcome"], last["exit_code"], last["trigger"]) == ("failed", 3, "tick")
    assert last["duration_ms"] >= 0
    job = drover.get(last["job_id"])
    assert (job["name"], job["schedule"], job["max_attempts"]) == (name, name, 1)
    assert drover.ctl("logs", job["id"]).stdout == drover.env["HOME"] + "\n"

    drover.ctl("schedule", "pause", name)
    drover.ctl("wait", "--all", code=1)
    count = len(drover.jobs())
    [listed] = drover.lines("schedule", "list")
    assert (listed["tz"], listed["paused"], listed["next_at"]) == ("Asia/Tokyo", True, None)
    assert (listed["overlap"], listed["catch_up"]) == ("skip", "latest")
    assert listed["last_run"]["outcome"] == "failed" and listed["last_success_at"] is None
    shown = drover.ctl("schedule", "get", name).stdout + drover.ctl("schedule", "list").stdout
    assert "pwd; exit 3" in shown and "s3cret" not in shown + str(listed)
    assert drover.ctl("schedule", "runs", name).stdout.split()[-3:-1] == ["failed", "3"]
    stays(lambda: len(drover.jobs()) == count, 1.1)

    assert drover.json("schedule", "set", name, "@every 1s", "--", "true")["paused"]
    manual = drover.wait_state(int(drover.ctl("schedule", "run", name).stdout), "completed")
    assert runs(drover, name)[0].items() >= {"job_id": manual["id"], "trigger": "manual"}.items()
    success = parse_time(schedule(drover, name)["last_success_at"])
    [metric] = [line for line in drover.call("metrics")["text"].splitlines()
                if line.startswith("drover_schedule_last_success_timestamp_seconds{")]
    assert '{schedule="it\'s \\"é\\""}' in metric and abs(float(metric.split()[-1]) - success) < 1

    drover.ctl("schedule", "resume", name)
    wait_until(lambda: len(drover.jobs()) > count + 1)
    assert [run for run in runs(drover, name) if run["skipped"] and "paused" in run["reason"]]
    drover.ctl("schedule", "remove", name)
    assert drover.lines("schedule", "list") == [] and drover.state(job["id"]) == "dead"

    changes = drover.audit("jobs", event="schedule_changed", schedule=name)
    assert [line["change"] for line in changes] == ["set", "paused", "set", "resumed", "removed"]
    assert all("uid" in line for line in changes)
    assert drover.audit("shell-jobs", event="submitted", job_id=job["id"])
    assert len(drover.audit("shell-jobs", event="schedule_changed", schedule=name)) == 2


@pytest.mark.all_stores
def test_overlap(drover):
    drover.start("--allow-shell-jobs", "--concurrency", "16")
    for overlap in ("skip", "queue", "allow"):
        drover.call("schedule.set", name=overlap, expr="@every 1s", overlap=overlap,
                    argv=["sleep", "100"])
    wait_until(lambda: schedule(drover, "queue")["skips"] >= 2)

    def states(name):
        return [job["state"] for job in drover.jobs("--name", name)]

    assert states("skip") == ["running"]
    assert states("queue") == ["blocked", "running"]
    assert states("allow").count("running") >= 3
    [job] = drover.jobs("--name", "skip")
    skipped = runs(drover, "skip")[0]
    assert skipped["outcome"] == "skipped" and f"job {job['id']} " in skipped["reason"]
    assert drover.json("schedule", "run", "skip").items() >= \
        {"id": job["id"], "coalesced": True}.items()
    assert check(drover)["status"] == "warn" and f"why {job['id']}" in check(drover)["message"]

    waiting, running = drover.jobs("--name", "queue")
    drover.ctl("cancel", job["id"], running["id"])
    drover.wait_state(waiting["id"], "running")
    wait_until(lambda: len(states("skip")) == 2)


@pytest.mark.all_stores
def test_a_refused_tick_is_recorded(drover):
    drover.start()
    drover.add("noop", lock="key", delay_ms=600_000)
    drover.call("schedule.set", name="s", expr="@every 1s", task="noop", lock="key",
                on_conflict="reject")
    run = wait_until(lambda: runs(drover, "s"))[0]
    assert run["outcome"] == "skipped" and "key" in run["reason"]
    assert len(drover.jobs()) == 1


@pytest.mark.all_stores
def test_runs_outlive_their_jobs_and_come_in_pages(drover):
    drover.start()
    drover.call("schedule.set", name="s", expr=RARE, task="noop", overlap="allow")
    ids = [job["id"] for job in drover.client().call_many("schedule.run", [{"name": "s"}] * 250)]
    drover.ctl("wait", "--all")
    drover.ctl("delete", *ids)
    assert [(run["job_id"], run["outcome"]) for run in runs(drover, "s")] == \
        [(job, "succeeded") for job in reversed(ids)]
    assert len(drover.lines("schedule", "runs", "s")) == 20
    assert len(drover.lines("schedule", "runs", "s", "--limit", "230")) == 230


@pytest.mark.all_stores
def test_a_cancelled_and_retried_run(drover):
    drover.start()
    drover.call("schedule.set", name="s", expr=RARE, task="noop")
    drover.ctl("queue", "pause", "default")
    job = drover.call("schedule.run", name="s")["id"]
    drover.ctl("cancel", job)
    assert runs(drover, "s")[0]["outcome"] == "cancelled"
    drover.ctl("retry", job)
    assert runs(drover, "s")[0].items() >= {"state": "waiting", "outcome": None}.items()
    drover.ctl("queue", "resume", "default")
    drover.wait_state(job, "completed")
    assert runs(drover, "s")[0]["outcome"] == "succeeded"


@pytest.mark.all_stores
def test_expect_success_raises_one_alarm(drover):
    drover.configure("[task alert]\ncommand = cat\n")
    drover.start("--on-failure", "alert")
    drover.call("schedule.set", name="s", expr=RARE, task="noop", expect_success_ms=1000)
    [alert] = wait_until(lambda: drover.jobs("--name", "alert"))
    assert alert["params"]["name"] == "s" and "no success" in alert["params"]["error"]
    assert "schedule runs s" in drover.ctl("doctor", code=1).stdout
    stays(lambda: len(drover.jobs("--name", "alert")) == 1, 1.2)

    drover.wait_state(drover.call("schedule.run", name="s")["id"], "completed")
    wait_until(lambda: len(drover.jobs("--name", "alert")) == 2)
    drover.ctl("schedule", "pause", "s")
    assert check(drover)["status"] == "ok"


@pytest.mark.all_stores
def test_reboot_runs_once_for_each_boot(drover, database):
    drover.start()
    drover.call("schedule.set", name="boot", expr="@reboot", task="noop")
    drover.stop()
    drover.start()
    drover.wait_state(drover.add(), "completed")
    assert runs(drover, "boot") == []
    drover.stop()
    by_hand(drover, database, "UPDATE {}schedule SET boot_id = 'an earlier boot'")
    drover.start()
    wait_until(lambda: runs(drover, "boot"))
    drover.stop()
    drover.start()
    drover.wait_state(drover.add(), "completed")
    assert [run["trigger"] for run in runs(drover, "boot")] == ["reboot"]


@pytest.mark.all_stores
def test_unreadable_schedules_harm_no_other(drover, database):
    damage = {"a": "expr = 'soon'", "b": "tz = 'Mars/Olympus'", "c": "job = 'junk'",
              "d": "overlap = 'maybe'"}
    drover.start()
    for name in [*damage, "good"]:
        drover.call("schedule.set", name=name, expr="@every 1s", task="noop", overlap="allow")
    drover.stop()
    for name, change in damage.items():
        by_hand(drover, database, f"UPDATE {{}}schedule SET {change} WHERE name = '{name}'")
    drover.start()
    before = len(runs(drover, "good"))
    wait_until(lambda: len(runs(drover, "good")) >= before + 2)

    drover.ctl("doctor", code=1)
    assert check(drover)["status"] == "fail" and "Mars/Olympus" in check(drover)["message"]
    assert [s["name"] for s in drover.lines("schedule", "list") if s["error"]] == list(damage)
    assert drover.ctl("schedule", "list").stdout.count("unreadable") == len(damage)
    assert "cannot be read" in drover.ctl("schedule", "run", "a", code=4).stderr

    for name in "abc":
        drover.ctl("schedule", "remove", name)
    drover.call("schedule.set", name="d", expr="@every 1s", task="noop")
    before = len(drover.jobs("--name", "d"))
    wait_until(lambda: len(drover.jobs("--name", "d")) > before)
    assert check(drover)["status"] == "ok"


@pytest.mark.all_stores
def test_ten_thousand_idle_schedules_cost_nothing(drover, database):
    drover.start()
    drover.call("schedule.set", name="s", expr=RARE, tz="Europe/Berlin", task="noop")
    drover.stop()
    same = "expr, tz, overlap, catch_up, expect_success, job, task_defaults, set_by, set_at, " \
        "next_at, due_at"
    by_hand(drover, database, f"""
        INSERT INTO {{0}}schedule (name, {same})
        WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 9999)
        SELECT 's' || n, {same} FROM {{0}}schedule, copy""")
    drover.start()
    # On a busy machine, doctor may give up on the read, and says so.
    wait_until(lambda: check(drover)["message"] == "10000 active, 0 paused")
    page = drover.call("schedule.list")
    following = drover.call("schedule.list", cursor=page["next"])
    assert [s["name"] for s in page["schedules"] + following["schedules"]] == \
        ["s", *sorted(f"s{n}" for n in range(1, 10_000))][:400]
    supervisor = psutil.Process(drover.pid)
    before = sum(supervisor.cpu_times()[:2])
    stays(lambda: sum(supervisor.cpu_times()[:2]) - before < 0.05, 2)


@pytest.mark.all_stores
def test_doctor_reads_schedules_with_large_jobs(drover):
    drover.start()
    for name in "abcde":
        drover.call("schedule.set", name=name, expr=RARE, task="noop", params="x" * 600_000)
    assert check(drover)["message"] == "5 active, 0 paused"


@pytest.mark.all_stores
def test_jitter_is_fixed_by_the_name_and_never_doubles_a_tick(drover):
    drover.start()

    def define(name, **keys):
        return drover.call("schedule.set", name=name, expr="0 0 1 1 *", tz="UTC", task="noop",
                           **keys)

    plain = parse_time(define("s0")["next_at"])
    delays = [parse_time(define(f"s{i}", jitter_ms=3600_000)["next_at"]) - plain for i in range(8)]
    assert all(0 <= delay <= 3600 for delay in delays) and len(set(delays)) == 8
    assert define("s0", jitter_ms=3600_000)["jitter_delay_ms"] == delays[0] * 1000
    assert parse_time(define("s0")["next_at"]) == plain

    # Yesterday's tick, delayed by weeks, would still be ahead.
    today = drover.call("schedule.set", name="s0", expr="0 0 * * *", tz="UTC", task="noop",
                        jitter_ms=100 * 86400_000)
    assert parse_time(today["next_at"]) - today["jitter_delay_ms"] / 1000 > time.time()

    drover.ctl("schedule", "set", "quick", "@every 1s", "--jitter", "900ms", "--task", "noop")
    delay = drover.json("schedule", "get", "quick")["jitter_delay_ms"]
    runs = wait_until(lambda: drover.lines("schedule", "runs", "quick"))
    assert round(parse_time(runs[0]["tick"]) * 1000) % 1000 == delay != 0
