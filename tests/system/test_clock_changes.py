"""A real supervisor, and its database, on a wall clock that the test moves."""

import contextlib
import sqlite3
import time

import pytest

from harness import kill, parse_time, stays, wait_until

HOUR = 3600
DAY = 24 * HOUR


@pytest.fixture
def drover(hosts, clock, store, private_postgres):
    url = None if store == "sqlite" else private_postgres(env=clock.env).create_database().url
    host = hosts(None, url)
    host.env.update(clock.env)
    return host


def runs(drover, name):
    """Oldest first."""
    return drover.lines("schedule", "runs", name, "--limit", "0")[::-1]


def fired(drover, name):
    return [run["tick"][11:16] for run in runs(drover, name) if run["job_id"]]


def add(drover, name, expr, **keys):
    keys = {"task": "noop", "tz": "UTC", "overlap": "allow", "catch_up": "all"} | keys
    return drover.call("schedule.set", name=name, expr=expr, **keys)


def settle(drover, clock):
    """Until no schedule is due."""
    wait_until(lambda: all(parse_time(schedule["next_at"]) > clock.now()
                           for schedule in drover.call("schedule.list")["schedules"]))


@pytest.mark.parametrize("start, change, fixed, once, halves", [
    ("2027-03-14T06:20:00Z", "2027-03-14T06:59:59Z", "30 2 * * *", "07:00",
     ["06:30", "07:00", "07:30"]),
    ("2027-11-07T05:20:00Z", "2027-11-07T05:59:59Z", "30 1 * * *", "05:30",
     ["05:30", "06:00", "06:30"]),
], ids=["spring", "autumn"])
def test_the_clocks_change(drover, clock, start, change, fixed, once, halves):
    clock.set(start)
    drover.start()
    add(drover, "fixed", fixed, tz="America/New_York")
    add(drover, "halves", "*/30 * * * *", tz="America/New_York")
    clock.set(change)
    wait_until(lambda: len(fired(drover, "halves")) == 2)
    clock.step(HOUR * 3 / 4)
    settle(drover, clock)
    assert fired(drover, "fixed") == [once]
    assert fired(drover, "halves") == halves


@pytest.mark.stores("sqlite", "postgres")
def test_no_tick_fires_twice_when_the_clock_steps(drover, clock):
    clock.set("2027-06-01T11:55:00Z")
    drover.start()
    add(drover, "s", "*/20 * * * *")
    clock.step(HOUR)
    settle(drover, clock)
    assert fired(drover, "s") == ["12:00", "12:20", "12:40"]

    clock.step(-HOUR)
    add(drover, "s", "*/20 * * * *")  # which starts it again from 12:00
    clock.set("2027-06-01T13:00:00Z")
    settle(drover, clock)
    assert fired(drover, "s") == ["12:00", "12:20", "12:40", "13:00"]
    assert len(drover.jobs()) == 4


@pytest.mark.stores("sqlite", "postgres")
@pytest.mark.parametrize("step", [HOUR, -HOUR])
def test_timeouts_and_backoff_keep_their_length(drover, clock, step):
    drover.start("--allow-shell-jobs", "--concurrency", "2")
    began = time.monotonic()
    slow = drover.add("slow", argv=["sleep", "100"], timeout_ms=3000, max_attempts=1)
    failing = drover.add("failing", argv=["false"], max_attempts=2, backoff_delay_ms=3000)
    drover.wait_state(slow, "running")
    drover.wait_state(failing, "delayed")
    clock.step(step)
    stays(lambda: [drover.state(slow), drover.state(failing)] == ["running", "delayed"]
          or time.monotonic() - began > 3, 2)
    assert 2900 <= drover.wait_state(slow, "dead")["attempts"][0]["duration_ms"] < 30_000
    drover.wait_state(failing, "dead")
    assert drover.outcomes(slow) + drover.outcomes(failing) == ["timed_out", "failed", "failed"]


@pytest.mark.stores("sqlite", "postgres")
def test_a_days_outage(drover, clock):
    clock.set("2027-06-01T12:05:00Z")
    drover.start()
    for policy in ("none", "latest", "all"):
        add(drover, policy, "0 * * * *", catch_up=policy)
    add(drover, "often", "*/10 * * * *")
    add(drover, "skip", "0 * * * *", overlap="skip")
    drover.stop()
    clock.step(DAY)
    drover.start()
    settle(drover, clock)

    assert fired(drover, "none") == []
    assert fired(drover, "latest") == ["12:00"]
    assert fired(drover, "all") == [f"{(13 + n) % 24:02}:00" for n in range(24)]
    assert len(fired(drover, "often")) == 100 and fired(drover, "often")[-1] == "12:00"
    for name, ticks in {"none": 24, "latest": 24, "all": 24, "often": 144, "skip": 24}.items():
        made = len(drover.jobs("--name", name))
        assert made + sum(run["skipped"] for run in runs(drover, name)) == ticks
    missed = runs(drover, "latest")[0]
    assert (missed["tick"][5:16], missed["last_tick"][5:16]) == ("06-01T13:00", "06-02T11:00")

    clock.set("2027-06-02T12:59:59.5Z")
    assert wait_until(lambda: fired(drover, "none")) == ["13:00"]


@pytest.mark.stores("sqlite", "postgres")
def test_old_runs_are_pruned(drover, clock):
    clock.set("2027-06-01T11:59:00Z")
    drover.start("--retention", "2d")
    add(drover, "hourly", "@hourly")
    add(drover, "yearly", "0 12 1 6 *")
    clock.step(3 * HOUR)
    wait_until(lambda: drover.call("schedule.get", name="yearly")["last_success_at"])
    drover.ctl("wait", "--all")
    drover.stop()
    clock.step(3 * DAY)
    drover.start("--retention", "2d")
    settle(drover, clock)
    wait_until(lambda: runs(drover, "hourly")[0]["tick"] > "2027-06-01T15")
    assert drover.call("schedule.get", name="yearly")["last_run"]["outcome"] == "succeeded"


def test_audit_files_follow_the_iso_week(drover, clock):
    drover.env["TZ"] = "Pacific/Auckland"
    clock.set("2024-12-30T12:00:00Z")
    drover.start()
    for when, week in [("2024-12-30T12:00:01Z", "2025-W01"), ("2027-01-01T12:00:00Z", "2026-W53")]:
        clock.set(when)
        job = drover.wait_state(drover.add(), "completed")["id"]
        assert f'"job_id":{job},' in (drover.dir / f"audit/jobs-{week}.jsonl").read_text()

    clock.set("2027-01-03T23:59:00Z")
    add(drover, "midnight", "@daily")
    clock.set("2027-01-03T23:59:59Z")
    wait_until(lambda: fired(drover, "midnight"))
    job = runs(drover, "midnight")[0]["job_id"]
    drover.wait_audit("jobs", event="finished", job_id=job)
    assert f'"job_id":{job},' in (drover.dir / "audit/jobs-2027-W01.jsonl").read_text()
    assert f'"job_id":{job},' not in (drover.dir / "audit/jobs-2026-W53.jsonl").read_text()


def test_mondays_status_counts_sundays_crashes(drover, clock):
    clock.set("2027-01-03T22:00:00Z")
    drover.start()
    kill(drover.worker_pids()[0])
    drover.wait_audit("supervisor", event="worker_exited")
    drover.stop()
    clock.set("2027-01-04T08:00:00Z")
    assert drover.json("status", code=3)["crashes_24h"] == 1
    assert drover.start().json("status")["crashes_24h"] == 1
    clock.step(DAY)
    assert drover.json("status")["crashes_24h"] == 0


@pytest.mark.stores("sqlite", "postgres")
def test_the_hosts_zone_changes_no_length_and_no_order(drover, clock):
    drover.env["TZ"] = "America/New_York"
    clock.set("2027-11-07T05:59:50Z")  # ten seconds before 02:00 becomes 01:00
    drover.start()
    first = drover.wait_state(drover.add(), "completed")
    clock.step(20)
    second = drover.wait_state(drover.add(delay_ms=100), "completed")
    assert 20 <= parse_time(second["created_at"]) - parse_time(first["created_at"]) < 50
    assert abs(parse_time(second["finished_at"]) - clock.now()) < 30
    assert [job["id"] for job in drover.jobs("--since", "10m")] == [second["id"], first["id"]]
    events = drover.lines("audit", "--since", "10m", "--event", "submitted")
    assert [event["job_id"] for event in events] == [first["id"], second["id"]]


def test_attempt_310_waits_an_hour(drover, clock):
    drover.start("--no-worker")
    job = drover.add("flaky", max_attempts=1000, backoff_jitter=0)
    drover.stop()
    with contextlib.closing(sqlite3.connect(drover.dir / "drover.db")) as db, db:
        db.execute("UPDATE job SET attempt = 309, failures = 309")
    worker = drover.start("--no-worker").fake_worker(tasks=["flaky"])
    worker.done(worker.take(), "failed")
    assert HOUR - 30 < parse_time(drover.wait_state(job, "delayed")["run_at"]) - clock.now() <= HOUR


@pytest.mark.stores("sqlite", "postgres")
def test_a_late_retry_has_its_whole_timeout(drover, clock, scratch):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--timeout", "1m", "--max-attempts", "1", "--shell", "rm flag && sleep 1.5")
    drover.wait_state(job, "dead")
    (scratch / "flag").touch()
    clock.step(7 * DAY)
    drover.ctl("retry", job)
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["failed", "succeeded"]
