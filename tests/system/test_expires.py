"""--expires."""

import json
import time

import pytest

from harness import wait_until


@pytest.mark.all_stores
def test_a_job_that_has_not_started_is_cancelled(drover):
    drover.start()
    worker = drover.fake_worker(tasks=["t"])
    holder = drover.add("t", lock="L", expires_ms=1000)
    running = worker.take()
    patient = drover.submit("unserved", "--expires", "1h")
    late = [drover.add(**keys, expires_ms=300) for keys in (
        dict(name="t"), dict(lock="L"), dict(delay_ms=60_000), dict(after=[holder]),
        dict(name="t", group="g"))]
    dependent = drover.add(after=[late[0]])
    for job in late:
        assert drover.wait_state(job, "cancelled")["error"] == \
            "cancelled because it expired: it had not started within 300ms"
    drover.wait_state(dependent, "cancelled")
    assert drover.why(patient)["message"].startswith("it expires in 59m")
    assert "before it is due" in drover.ctl(
        "submit", "noop", "--delay", "1h", "--expires", "1m", "--dry-run").stderr

    # The deadline is for the first start only, and a retry has none.
    drover.wait_state(drover.add("unserved", expires_ms=1000), "cancelled")
    worker.done(running, "failed")
    worker.done(worker.take())
    drover.wait_state(holder, "completed")
    drover.ctl("retry", late[0])
    assert worker.take()["id"] == late[0]
    drover.ctl("cancel", patient)
    drover.ctl("delete", patient)


@pytest.mark.all_stores
def test_none_starts_late_after_a_stop(drover):
    drover.start("--no-worker")
    drover.add_many(1200, expires_ms=1500)
    drover.add(expires_ms=1500, params="x" * 5000)
    fresh = drover.add()
    overdue_at = time.time() + 1.5
    drover.stop()
    wait_until(lambda: time.time() > overdue_at)
    drover.start().wait_state(fresh, "completed")
    drover.ctl("wait", "--all", code=None)
    assert drover.status()["jobs"]["completed"] == 1


@pytest.mark.postgres
def test_a_claim_does_not_rely_on_the_cancel(drover, database):
    drover.start()
    job = database.value("SELECT drover.submit_or_raise(%s)",
                         json.dumps({"name": "t", "expires_ms": 1000}))
    holder = database.connect()
    holder.cursor().execute("SELECT FROM drover.followup FOR UPDATE")
    drover.wait_state(drover.add(delay_ms=1000), "completed")
    worker = drover.fake_worker(tasks=["t"], slots=2)
    other = drover.add("t")
    assert worker.take()["id"] == other
    holder.rollback()
    assert drover.wait_state(job, "cancelled")["attempts"] == []
