"""The stores that a release wrote, opened by today's programs.

tests/release/write_stores.py describes their jobs.  Drover and PostgreSQL run on a clock that is
set back to the moment of the dump, so that nothing has fallen due or grown old.

One job was running.  On PostgreSQL it still is, until its host's lease ends.  SQLite has no other
host, so the supervisor finds at its start that the attempt has stalled.
"""

import contextlib
import json
import sqlite3

import pytest

from harness import wait_until
from harness.drover import FINAL
from harness.postgres import PgBouncer
from harness.programs import SOURCE

pytestmark = pytest.mark.all_stores

STORES = SOURCE / "tests/release/0.1.0"
DAY = 24 * 3600


def kept(store, suffix):
    kind = "sqlite" if store == "sqlite" else "postgres"
    return (STORES / f"{kind}.{suffix}").read_text(encoding="utf-8")


@pytest.fixture
def record(store):
    return json.loads(kept(store, "json"))


@pytest.fixture
def database(store, record, clock, private_postgres):
    clock.set(record["time"])
    if store == "sqlite":
        yield None
        return
    server = private_postgres(env=clock.env)
    with PgBouncer(server) if store == "pgbouncer" else contextlib.nullcontext() as bouncer:
        database = server.create_database(bouncer)
        database.sql(kept(store, "sql"))
        yield database


@pytest.fixture
def drover(hosts, store, record, clock):
    host = hosts("one")
    host.env.update(clock.env)
    host.dir.mkdir(mode=0o700)
    for name, content in record["files"].items():
        (host.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (host.dir / name).write_bytes(content.encode("latin-1"))
    if store == "sqlite":
        with contextlib.closing(sqlite3.connect(host.dir / "drover.db")) as db:
            db.executescript(kept(store, "sql"))
    return host


def losses(then, now, where):
    """Where `now` lacks or changes something of `then`.  Only Drover's own maps may gain keys."""
    own = not where.endswith((".params", ".result", ".env"))
    if isinstance(then, dict) and isinstance(now, dict) and own:
        for key, value in then.items():
            if key in now:
                yield from losses(value, now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now)):
            yield from losses(*pair, f"{where}[{index}]")
    elif then is not ... and json.dumps(then) != json.dumps(now):
        yield f"{where} was {then!r}, and is {now!r}"


def recorded_jobs(record):
    return {job["name"]: job for job in record["json"]["list --limit 0"]}


def test_it_shows_all_that_the_release_showed(drover, record):
    running = recorded_jobs(record)["running"]
    attempt, = record["json"][f"get {running['id']}"][0]["attempts"]
    attempt["duration_ms"] = ...  # which depends on when the store is opened
    attempt["finished_at"] = attempt["finished_at"] and ...
    drover.start("--no-worker", "--lease", "1h")
    drover.wait_state(running["id"], running["state"])
    assert [loss for command, then in record["json"].items()
            for loss in losses(then, drover.lines(*command.split()), command)] == []
    for command, then in record["logs"].items():
        done = drover.ctl(*command.split())
        assert [done.stdout, done.stderr] == then, command


def test_its_keys_locks_and_limits_still_hold(drover, record):
    ids = {name: job["id"] for name, job in recorded_jobs(record).items()}
    drover.start("--queue", "default", "--lease", "1h")
    assert drover.add(idempotency_key="once") == ids["plain"]
    assert drover.add(idempotency_key="pending") == ids["later"]
    assert drover.add("later", task="noop", delay_ms=1000 * DAY, max_waiting=1) == ids["later"]
    for lock in "--lock=held", "--lock=kept", "--lock-path=/usr":
        drover.refused("lock_in_use", "submit", "noop", lock, "--on-conflict", "reject")

    new = drover.add(idempotency_key="given up")
    assert new > max(ids.values())
    drover.wait_state(new, "completed")
    reasons = {"options": "queue_paused", "child": "dependency",
               "behind the gate": "lock", "gated": "gate", "backoff": "backoff", "later": "delay"}
    assert {name: drover.why(ids[name])["reason"] for name in reasons} == reasons


def test_every_job_runs_to_its_end(drover, record, clock):
    before = recorded_jobs(record)
    ids = {name: job["id"] for name, job in before.items()}
    clock.step(DAY)
    drover.start("--allow-shell-jobs")
    drover.ctl("approve", ids["gated"], "--gate", "ship", "-m", "second approved")
    drover.ctl("queue", "resume", "held")
    drover.ctl("retry", ids["failed step"])
    after = {name: drover.wait_state(job, *FINAL) for name, job in ids.items()}

    assert {name: job["state"] for name, job in after.items() if job["state"] != "completed"} == \
        {"timed out": "dead", "request": "cancelled", "orphan": "cancelled"}
    for name, job in before.items():
        if job["state"] in FINAL and name != "failed step":
            assert list(losses(job, after[name], name)) == []
    assert drover.outcomes(ids["running"])[0] == "stalled"
    assert drover.outcomes(ids["backoff"])[0] == "failed"
    printed = {"running": "built in attempt 1\n", "failed step": "built in attempt 1\n",
               "gated": "built in attempt 1\nfirst approved\nsecond approved\n",
               "options": "kept 19\n[1]\n"}
    assert {name: drover.ctl("logs", ids[name]).stdout for name in printed} == printed
    for first, second in [("gated", "behind the gate"), ("backoff", "behind the backoff"),
                          ("running", "behind the running"), ("first in line", "second in line"),
                          ("gated", "child"), ("backoff", "child")]:
        assert after[first]["finished_at"] <= after[second]["started_at"], (first, second)

    wait_until(lambda: [run["outcome"] for run in drover.lines("schedule", "runs", "daily")] ==
               ["succeeded"] * 2)
    assert [job["params"] for job in drover.jobs("--name", "daily")] == [{"n": 1}] * 2
    assert len(drover.jobs("--name", "resting")) == 1
    job = drover.wait_state(drover.call("schedule.run", name="resting")["id"], "completed")
    assert drover.ctl("logs", job["id"]).stdout == "tick\n"
    assert drover.json("locks")["locks"] == []
