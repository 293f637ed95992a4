"""cancel, and what it shares with the other commands that change many jobs."""

import getpass
import re
from pathlib import Path

import pytest

from harness import alive, programs

pytestmark = pytest.mark.all_stores

HOUR = 3600000


def test_cancel_from_every_idle_state(drover):
    drover.start("--no-worker")
    waiting = drover.add(lock="l")
    jobs = [drover.add(lock="l"), drover.add(after=[waiting]), drover.add(delay_ms=HOUR), waiting]
    for job in jobs:
        drover.ctl("abandon", job, "-m", "changed my mind")
        found = drover.get(job)
        assert found["state"] == "cancelled"
        assert "changed my mind" in found["error"] and getpass.getuser() in found["error"]
        drover.wait_audit("jobs", event="cancelled", job_id=job, user=getpass.getuser())


def test_cancel_returns_once_the_processes_are_gone_and_the_lock_is_free(drover, latch):
    drover.start("--allow-shell-jobs", "--kill-grace", "300ms")
    job = drover.add(lock="l", shell=f"trap '' TERM; {latch.script}")
    [pid] = latch.pids()
    drover.ctl("cancel", job)
    assert not alive(pid)
    assert (drover.state(job), drover.outcomes(job)) == ("cancelled", ["cancelled"])
    drover.add(lock="l", on_conflict="reject")


def test_a_cancelled_job_is_running_until_its_worker_lets_go(drover):
    worker = drover.start("--no-worker", "--kill-grace", "1m").fake_worker(slots=2)
    job, behind = drover.add_many(2, lock="l")
    worker.take()
    drover.refused("timeout", "cancel", job, "--timeout", "200ms")
    assert (drover.state(job), drover.state(behind)) == ("running", "blocked")
    worker.done(worker.expect("job.stop"), "interrupted")
    assert drover.state(job) == "cancelled"
    assert worker.take()["id"] == behind


@pytest.mark.all_stores
def test_a_job_that_succeeds_before_it_is_stopped_is_not_counted(drover):
    worker = drover.start("--no-worker").fake_worker(slots=2)
    jobs, client = [drover.add() for _ in range(3)], drover.client()
    quick, slow = worker.take(), worker.take()
    cancel = client.send("cancel", ids=jobs)
    drover.wait_state(jobs[2], "cancelled")
    worker.done(quick)
    worker.done(slow, "cancelled")
    assert client.reply(cancel)["count"] == 2
    assert [drover.state(job) for job in jobs] == ["completed", "cancelled", "cancelled"]
    for job, pending in zip(jobs, [True, True, False]):
        drover.wait_audit("jobs", event="cancelled", job_id=job, pending=pending)


def test_one_wrong_id_changes_nothing(drover):
    drover.start()
    done, idle, cancelled = drover.add(), drover.add(delay_ms=HOUR), drover.add(delay_ms=HOUR)
    drover.ctl("cancel", cancelled)
    drover.wait_state(done, "completed")
    before = drover.jobs()
    for command, right, wrong in [("cancel", idle, done), ("retry", cancelled, idle),
                                  ("delete", done, idle)]:
        assert str(wrong) in drover.refused("wrong_state", command, right, wrong)
        assert "999" in drover.refused("not_found", command, right, 999)
        drover.refused("invalid", command)
    assert drover.jobs() == before


def test_moving_jobs_does_not_load_their_params(drover):
    def peak():
        status = Path(f"/proc/{drover.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10

    if programs.sanitized():
        pytest.skip("ASan holds on to freed memory")
    drover.start("--no-worker")
    for _ in range(40):
        drover.add(params="x" * 1000000, lock="l")
    before = peak()
    assert drover.call("cancel", name="noop")["count"] == 40
    drover.ctl("prune", "--older-than", "1ms")
    assert peak() - before < 20 << 20


def test_the_time_that_a_job_was_held_is_not_listed_as_time_that_it_ran(drover):
    worker = drover.start("--no-worker").fake_worker()
    job = drover.add(hold_on_failure=True, max_attempts=1)
    worker.done(worker.take(), outcome="failed", duration_ms=HOUR)
    drover.wait_state(job, "paused")
    drover.ctl("cancel", job)
    assert drover.get(job)["duration_ms"] == HOUR
    assert " 1h" in drover.ctl("list").stdout
