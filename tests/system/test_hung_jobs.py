"""A hung job blocks a one-slot queue while duplicates pile up; the queue must clear itself."""

import signal
import sys
import time
from pathlib import Path

import pytest

from harness import alive, kill, parse_time, wait_gone, wait_until

pytestmark = [pytest.mark.all_stores, pytest.mark.slow]

DEAF_WORKER = """
import os
from harness import FakeWorker
worker = FakeWorker(os.environ["DROVER_DIR"], tasks=["sync"])
while not (job := worker.take(600)).get("params"):
    worker.done(job)
worker.closed.wait()
os.execvp("sleep", ["sleep", "600"])
"""


def assert_diagnosed(drover, hung, duplicates):
    why = drover.why(duplicates[0])
    assert why["reason"] == "no_slot" and str(hung) in why["message"]
    health = drover.call("doctor")["checks"]
    [health] = [check for check in health if check["name"] == "queue_health"]
    assert health["status"] == "warn"
    assert "sync" in health["message"] and "18" in health["message"]
    assert "--max-waiting" in health["message"]


def test_a_job_that_ignores_term(drover, latch):
    drover.configure("[task sync]\ncommand = true\n")
    drover.start("--allow-shell-jobs", "--concurrency", 1, "--kill-grace", "1s")
    hung = drover.add("sync", shell=f"trap '' TERM; {latch.script}", timeout_ms=3000,
                      max_attempts=1)
    [pid] = latch.pids()
    duplicates = drover.add_many(18, "sync")
    assert_diagnosed(drover, hung, duplicates)

    drover.ctl("wait", *duplicates, "--timeout", "30s")
    assert not alive(pid)
    assert drover.outcomes(hung) == ["timed_out"]
    assert "--timeout" in drover.get(hung)["error"]
    assert drover.check("queue_health")["status"] == "ok"


def test_a_worker_that_heartbeats_but_ignores_its_timeout(drover, scratch):
    (scratch / "deaf.py").write_text(DEAF_WORKER)
    drover.configure("[supervisor]\nworkers = 0\nkill_grace = 200ms\n[pool deaf]\ncommand = "
                     f"exec env PYTHONPATH={Path(__file__).parent} {sys.executable} -B "
                     f"{scratch}/deaf.py\n")
    drover.start()
    hung = drover.add("sync", params="hang", timeout_ms=1000, lock="l")
    drover.wait_state(hung, "running")
    [pid] = drover.worker_pids()
    duplicates = drover.add_many(18, "sync")
    behind = drover.add("sync", lock="l")
    assert_diagnosed(drover, hung, duplicates)

    drover.ctl("wait", *duplicates, behind, "--timeout", "30s")
    assert not alive(pid)
    job = drover.get(hung)
    assert (job["state"], drover.outcomes(hung)) == ("dead", ["evicted"])
    assert parse_time(job["finished_at"]) - parse_time(job["started_at"]) >= 2.2


def test_a_worker_that_is_not_ours_is_disconnected_not_killed(drover):
    drover.start("--no-worker", "--kill-grace", "100ms", "--lease", "2s")
    worker = drover.fake_worker(slots=3)
    hung, bystander = drover.add(timeout_ms=100), drover.add(timeout_ms=0, max_stalled=1)
    assert worker.expect("job.stop")["id"] == hung
    assert worker.closed.wait(30)
    drover.wait_state(hung, "dead")
    drover.wait_state(bystander, "waiting")
    assert drover.outcomes(hung) + drover.outcomes(bystander) == ["evicted", "interrupted"]


def test_an_evicted_job_costs_a_worker_that_lets_go_nothing(drover):
    worker = drover.start("--no-worker", "--kill-grace", "100ms").fake_worker()
    hung = drover.add(timeout_ms=100)
    worker.take()
    worker.done(worker.expect("job.stop"), "interrupted")
    assert (drover.state(hung), drover.outcomes(hung)) == ("dead", ["evicted"])
    assert drover.add() == worker.take()["id"]


def test_with_max_waiting_one_waits_behind_the_hung_job(drover, latch):
    drover.configure(f"[task sync]\ncommand = [ $DROVER_JOB_ID != 1 ] || {{ {latch.script}; }}\n"
                     "max_waiting = 1\nmax_attempts = 1\n")
    drover.start("--concurrency", 1, "--default-timeout", "2s")
    hung = drover.add("sync")
    [pid] = latch.pids()
    [waiting] = set(drover.add_many(18, "sync"))
    drover.wait_state(waiting, "completed")
    wait_gone(pid)
    assert drover.state(hung) == "dead"


def test_a_lease_does_not_limit_run_time(drover):
    drover.start("--allow-shell-jobs", "--lease", "3s")
    job = drover.add(shell="sleep 4")
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]


def test_a_job_that_kills_its_worker_dies_at_max_stalled(drover, latch):
    drover.start("--allow-shell-jobs", "--restart-delay", "10ms")
    job = drover.submit("--max-stalled", 2, "--shell", latch.script)
    for attempt in 1, 2:
        latch.pids(attempt)
        kill(wait_until(drover.worker_pids)[0])
    assert drover.wait_state(job, "dead")["stalls"] == 2
    drover.wait_state(drover.add(), "completed")


def outlast_the_sweep(began):
    """For a timeout of 1 s and a kill grace of 100 ms."""
    wait_until(lambda: time.monotonic() > began + 2.2)


@pytest.mark.parametrize("how", ["KILL", "STOP"])
def test_a_job_that_ended_while_its_supervisor_was_away_is_not_evicted(drover, scratch, how):
    flags = "--allow-shell-jobs", "--kill-grace", "100ms"
    pid = drover.start(*flags).pid
    drover.client().send("submit", shell=f"kill -{how} {pid}; >{scratch}/ended", timeout_ms=1000)
    wait_until((scratch / "ended").exists)
    outlast_the_sweep(time.monotonic())
    kill(pid, signal.SIGCONT)
    drover.start(*flags).wait_state(1, "completed")
    assert drover.outcomes(1) == ["succeeded"]


def test_a_job_that_died_with_its_host_is_not_evicted(drover, latch):
    flags = "--allow-shell-jobs", "--kill-grace", "100ms"
    job = drover.start(*flags).add(shell=latch.script, timeout_ms=1000)
    latch.pids()
    drover.crash()
    outlast_the_sweep(time.monotonic())
    latch.open()
    drover.start(*flags).wait_state(job, "completed")
