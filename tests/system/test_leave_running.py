"""--leave-running"""

import os

import pytest

from harness import alive, descendants, kill, wait_gone, wait_until


@pytest.mark.all_stores
def test_processes_outlive_the_job_its_worker_and_the_supervisor(drover, latch, scratch):
    drover.start("--allow-shell-jobs", "--concurrency", "1")
    job = drover.submit("--leave-running", "--shell",
                        f"echo early; sh -c '{latch.script}; seq 100000 && touch done' &")
    drover.wait_state(job, "completed")
    left, = latch.pids()
    assert drover.ctl("logs", job).stdout == "early\n"

    # The next job has a keeper of its own, which kills only what that job leaves.
    other = int(drover.ctl("submit", "--follow", "--shell", "sleep 1000 & echo $!").stdout)
    assert not alive(other) and alive(left)
    drover.ctl("restart")
    kill(*drover.worker_pids())
    drover.wait_state(drover.submit("--", "true"), "completed")
    drover.stop()
    assert alive(left)

    latch.open()
    wait_until((scratch / "done").exists)
    wait_until(lambda: not drover.processes() and left not in descendants(os.getpid()))


def test_a_job_that_is_ended_leaves_nothing(drover, latch):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--leave-running", "--shell", f"sh -c '{latch.script}' & wait")
    pids = latch.pids()
    drover.ctl("cancel", job)
    drover.wait_state(job, "cancelled")
    wait_gone(*pids)


def test_a_task_may_have_it_and_a_lock_may_not(drover, latch):
    drover.configure(f"[task daemon]\nleave_running = yes\ncommand = sh -c '{latch.script}' &\n")
    drover.start()
    drover.wait_state(drover.submit("daemon"), "completed")
    assert alive(*latch.pids())
    assert "--leave-running does not go with --lock" in drover.refused(
        "invalid", "submit", "daemon", "--lock", "k")
    assert "--overlap queue" in drover.refused(
        "invalid", "schedule", "set", "s", "@daily", "--overlap", "queue", "--leave-running",
        "--", "true")
