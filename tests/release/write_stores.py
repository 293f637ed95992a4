"""Has a release's programs fill a store, and keeps it with what they showed: make release-stores.

For each kind of store, KIND.sql is a dump taken after the host crashed.  KIND.json has the time,
the files of output, and what each of a list of commands printed when the release opened it again.

The jobs run again on other machines and as other users, so they name no path of this one.
"""

import contextlib
import functools
import json
import os
import re
import shutil
import sqlite3
from datetime import datetime, timezone
from pathlib import Path

import pytest

from harness import postgres, wait_until

STEP = "droverctl step build -- echo built in attempt $DROVER_ATTEMPT"
FIRST = "test $DROVER_ATTEMPT = 1"
PRAGMAS = "page_size", "auto_vacuum", "application_id", "user_version", "journal_mode"


def add_job(drover, name, state, **keys):
    """Submits a job, and waits until it is in that state."""
    if "shell" in keys or "argv" in keys:
        keys["cwd"] = "/"
    elif "url" not in keys:
        keys["task"] = "noop"
    return drover.wait_state(drover.add(name, **keys), state)["id"]


def finished_jobs(drover, add):
    add("plain", "completed", idempotency_key="once", tags=["a", "ü"], priority=-3,
        params={"z": [1, 2.5, None], "a": "it's \"quoted\"\n\\ \u0000 ☃"})
    add("bytes", "completed", argv=["sh", "-c", r"printf 'out\0\377\n'; echo err >&2"])
    add("second try", "completed", shell=f"echo try $DROVER_ATTEMPT; ! {FIRST}",
        backoff_type="fixed", backoff_delay_ms=1, backoff_jitter=0.5)
    add("failed step", "dead", shell=f"{STEP}; ! {FIRST} || exit 7", max_attempts=1,
        idempotency_key="given up", on_failure="noop")
    add("timed out", "dead", argv=["sleep", "600"], timeout_ms=100, at_most_once=True)

    worker = drover.fake_worker(tasks=["report"], kinds=[])
    drover.add("report")
    worker.done(worker.take(), result={"rows": 3, "note": "é"})
    worker.close()

    job = add("request", "delayed", url="http://user:secret@127.0.0.1:1/path?query", method="PUT",
              headers=["X-Token: secret"], body="body", delay_ms=3_600_000)
    add("orphan", "blocked", after=[job])
    drover.ctl("cancel", job, "-m", "not needed")


def unfinished_jobs(drover, add):
    gated = add("gated", "paused", lock_path="/usr",
                shell=f"{STEP}; droverctl gate first; droverctl gate ship -m 'Ship it?'")
    drover.ctl("approve", gated, "-m", "first approved")
    wait_until(lambda: (drover.get(gated)["gate"] or {}).get("name") == "ship")
    add("behind the gate", "blocked", lock_path="/usr")
    backoff = add("backoff", "delayed", shell=f"! {FIRST}", lock="kept", backoff_delay_ms=3_000_000)
    add("behind the backoff", "blocked", lock="kept")
    add("later", "delayed", delay_ms=7_200_000, idempotency_key="pending", max_waiting=1)
    add("child", "blocked", after=[gated, backoff])

    drover.ctl("queue", "set", "narrow", "--max-running", 1, "--rate", "100/1h")
    running = add("running", "running", queue="narrow", lock="held", timeout_ms=0,
                  shell=f"{STEP}; ! {FIRST} || exec sleep 600")
    wait_until(lambda: drover.ctl("logs", running).stdout)
    add("behind the running", "blocked", lock="held")
    add("second in line", "waiting", queue="narrow", priority=2)
    add("first in line", "waiting", queue="narrow", priority=1)

    drover.ctl("queue", "pause", "held")
    add("options", "waiting", queue="held", shell='echo "$WORD $(nice)"; cat', env={"WORD": "kept"},
        params=[1], nice=19, max_memory=1 << 40, max_cpu_time_ms=60_000, max_stalled=2,
        max_pending=5, on_full="reject")


def schedules(drover, clock):
    drover.call("schedule.set", name="daily", expr="30 9 * * *", tz="Asia/Tokyo", task="noop",
                params={"n": 1}, catch_up="all", overlap="allow",
                expect_success_ms=30 * 86_400_000)
    drover.call("schedule.set", name="resting", expr="@every 6h", tz="UTC", shell="echo tick",
                cwd="/", overlap="queue", catch_up="none")
    drover.wait_state(drover.call("schedule.run", name="resting")["id"], "completed")
    drover.ctl("schedule", "pause", "resting")
    clock.set("2026-12-25T00:30:00Z")
    wait_until(lambda: drover.call("schedule.get", name="daily")["last_success_at"])


def shown(drover):
    ids = sorted(job["id"] for job in drover.jobs())
    commands = [f"get {job}" for job in ids] + ["list --limit 0", "queue list", "locks"]
    commands += ["schedule list"] + [f"schedule {verb} {name}" for verb in ("get", "runs")
                                     for name in ("daily", "resting")]
    printed = {command: drover.lines(*command.split()) for command in commands}
    logs = {f"logs {job} --attempt {attempt['number']}": None
            for job in ids for attempt in drover.get(job)["attempts"]}
    for command in logs:
        done = drover.ctl(*command.split())
        logs[command] = [done.stdout, done.stderr]
    return dict(json=printed, logs=logs)


def dump_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
                   for name in PRAGMAS]
        return "\n".join([*pragmas, *db.iterdump(), ""])


def dump_postgres(drover, database):
    """As SQL alone, with no commands for psql, and without pg_dump's headings."""
    dump = drover.run(postgres.find("pg_dump"), "--inserts", database.url).stdout
    return re.sub(r"(?m)^(--\n-- .*\n--\n+|\\(un)?restrict .*\n+)", "", dump).strip() + "\n"


@pytest.mark.stores("sqlite", "postgres")
def test_write(hosts, store, clock, private_postgres):
    clock.set("2026-12-25T00:00:00Z")
    database = private_postgres(env=clock.env).create_database() if store == "postgres" else None
    drover = hosts("one", database and database.url)
    drover.env.update(clock.env)
    # So long that the running job is not given up while a test is looking at it.
    drover.start("--allow-shell-jobs", "--concurrency", 4, "--lease", "1h")
    schedules(drover, clock)
    add = functools.partial(add_job, drover)
    finished_jobs(drover, add)
    unfinished_jobs(drover, add)

    drover.crash()
    dump = dump_postgres(drover, database) if database else dump_sqlite(drover.dir / "drover.db")
    record = dict(time=datetime.fromtimestamp(clock.now(), timezone.utc).isoformat(),
                  files={str(path.relative_to(drover.dir)): path.read_bytes().decode("latin-1")
                         for path in sorted(drover.dir.glob("output/**/*")) if path.is_file()})

    # These two belong to this machine, so the test has to do without them.
    shutil.rmtree(drover.dir / "run")
    (drover.dir / "node").unlink(missing_ok=True)
    clock.step(1)
    drover.start("--no-worker", "--lease", "1h")
    if not database:
        wait_until(lambda: not drover.jobs("--state", "running"))

    target = Path(os.environ["STORES_DIR"])
    target.mkdir(exist_ok=True)
    (target / f"{store}.sql").write_text(dump)
    (target / f"{store}.json").write_text(json.dumps(record | shown(drover), indent=1) + "\n")
