"""Promise 9: when work stands still, doctor fails within 30 s with the cause, and all recovers."""

import contextlib
import resource
import sqlite3
import time

import psutil
import pytest

from harness import wait_until

pytestmark = pytest.mark.slow

REFUSED = "refused by a trigger"


def doctor_names(drover, *causes):
    """Waits for a failure, and then for all of these in what doctor says."""
    def said():
        time.sleep(0.3)  # doctor is too costly to ask at wait_until's pace
        checks = drover.call("doctor")["checks"]
        return any(c["status"] == "fail" for c in checks) and "\n".join(
            c["message"] for c in checks) or ""

    wait_until(lambda: (text := said()) and all(cause in text for cause in causes), 30, said)


def recovers(drover, *jobs):
    for job in jobs:
        drover.wait_state(job, "completed")
    wait_until(lambda: not drover.failures() and not drover.status()["stuck"],
               what=drover.failures)


def test_a_hanging_flush_is_blamed_on_the_disk(drover, stall):
    drover.start(env=stall.env)
    delayed = drover.add(delay_ms=500)
    client = drover.client()
    with stall.hold("flushes"):
        submit = client.send("submit", name="noop")
        doctor_names(drover, "disk", "flush")
        assert "disk" in drover.ctl("status", code=None).stdout
        assert "disk" in drover.ctl("why", delayed, code=None).stdout
        assert "\ndrover_store_up 0\n" in drover.ctl("metrics").stdout
        assert "disk" in drover.refused("store_unavailable", "submit", "noop")
    recovers(drover, delayed, client.reply(submit)["id"])


@pytest.mark.all_stores
def test_a_job_that_the_store_will_not_start_holds_up_no_other(drover):
    drover.start()
    with drover.refusing("UPDATE", "job", "new.state = 'running' AND new.name = 'cursed'"):
        cursed = drover.add("cursed", task="noop")
        drover.call("wait", ids=drover.add_many(20), timeout_ms=30000)
        doctor_names(drover, REFUSED, "queue default")
        assert REFUSED in drover.ctl("status").stdout
        assert REFUSED in drover.why(cursed)["message"]
        assert REFUSED in drover.ctl("metrics").stdout
    recovers(drover, cursed)


@pytest.mark.all_stores
def test_a_result_that_is_not_stored(drover):
    drover.start()
    with drover.refusing("INSERT", "attempt"):
        job = drover.add()
        doctor_names(drover, "result", REFUSED)
        assert REFUSED in drover.why(job)["message"]
    recovers(drover, job)
    assert drover.outcomes(job) == ["succeeded"]


@pytest.mark.all_stores
def test_a_delayed_job_that_cannot_be_woken(drover):
    drover.start()
    with drover.refusing("UPDATE", "job", "old.state = 'delayed'"):
        job, parent = drover.add(delay_ms=200), drover.add()
        doctor_names(drover, "delayed", REFUSED)
        drover.wait_state(drover.add(after=[parent]), "completed")
    recovers(drover, job)


@pytest.mark.all_stores
def test_a_schedule_that_cannot_fire(drover):
    drover.start()
    with drover.refusing("INSERT", "run"):
        drover.call("schedule.set", name="tick", expr="@every 1s", task="noop")
        doctor_names(drover, "schedules", REFUSED)
        drover.wait_state(drover.add(), "completed")
    wait_until(lambda: drover.jobs("--name", "tick", "--state", "completed"))
    recovers(drover)


@pytest.mark.postgres
def test_a_waiting_job_whose_row_somebody_holds(drover, database):
    drover.start()
    job = drover.add(queue="q", delay_ms=3600_000)
    drover.call("queue.pause", queue="q")
    drover.call("cancel", ids=[job])
    drover.call("retry", ids=[job])
    other = database.connect()
    other.cursor().execute("SELECT FROM drover.job FOR UPDATE")
    drover.call("queue.resume", queue="q")
    doctor_names(drover, f"job {job} ", f"pg_terminate_backend({other.get_backend_pid()})")
    other.rollback()
    recovers(drover, job)


@pytest.mark.postgres
def test_a_lease_that_cannot_be_renewed(drover):
    drover.start("--lease", "3s")
    with drover.refusing("INSERT OR UPDATE", "node"):
        doctor_names(drover, REFUSED)
        job = drover.add()
    recovers(drover, job)


def test_another_program_holds_sqlites_write_lock(drover):
    drover.start()
    job = drover.add(delay_ms=1000)
    with contextlib.closing(sqlite3.connect(drover.dir / "drover.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        doctor_names(drover, "lock")
    recovers(drover, job)


def test_a_worker_that_has_no_descriptors_left(drover):
    drover.start("--allow-shell-jobs")
    drover.wait_state(drover.add(), "completed")
    worker = psutil.Process(drover.worker_pids()[0])
    limits = worker.rlimit(resource.RLIMIT_NOFILE)
    worker.rlimit(resource.RLIMIT_NOFILE, (worker.num_fds(), limits[1]))
    job = drover.submit("--", "true")
    doctor_names(drover, "Too many open files")
    worker.rlimit(resource.RLIMIT_NOFILE, limits)
    recovers(drover, job)
