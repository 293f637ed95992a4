"""Jobs that wait, with droverctl wait or join, for jobs that cannot start until they end."""

import re

import pytest

from harness import stays, wait_until
from harness.workflows import me, suspend

pytestmark = pytest.mark.all_stores


def newest_in_deadlock(drover):
    why = drover.why(drover.jobs()[0]["id"])
    return "deadlock" in why["message"] and why


def test_why_and_doctor_name_each_kind(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 2, "--kill-grace", "100ms")
    drover.ctl("queue", "set", "one", "--max-running", 1)
    drover.ctl("queue", "set", "each", "--group-max-running", 1)
    for count, options, script, cause in [
            (1, ["--queue", "one"], "droverctl wait $(droverctl submit noop --queue one)",
             "--max-running 1 of queue one"),
            (1, ["--queue", "each", "--group", "g"],
             "droverctl submit noop --queue each --group g --follow", "--group-max-running 1"),
            (1, ["--lock", "l"], "droverctl submit --follow --shell "
             "'droverctl submit noop --child s --lock l; droverctl join s'", "holds lock l"),
            (1, ["--lock", "l"], "droverctl submit noop --lock l --follow", "holds lock l"),
            (1, [], "droverctl wait $(droverctl submit noop --after $DROVER_JOB_ID)", "runs after"),
            (2, [], "droverctl submit noop --tag t; droverctl wait --tag t", "all 2 slots")]:
        drover.ctl("queue", "pause", "default")
        parents = [drover.submit(*options, "--shell", script) for _ in range(count)]
        drover.ctl("queue", "resume", "default")
        wait_until(lambda: "deadlock" in drover.why(parents[0])["message"])
        # It is known by the requests in flight, so it is out of sight between two of a job's.
        child = wait_until(lambda: newest_in_deadlock(drover))
        assert cause in child["message"]
        wait_until(lambda: any("deadlock" in group["message"]
                               for group in drover.call("why")["groups"]))
        wait_until(lambda: (health := drover.check("queue_health"))["status"] == "fail" and
                   child["command"] in health["message"])

        drover.run("sh", "-c", child["command"], env={"DROVER_DIR": None})
        drover.ctl("wait", *parents, "--timeout", "30s", code=None)
        assert drover.check("queue_health")["status"] == "ok"


def test_a_wait_that_can_end_is_none(drover, latch):
    drover.start("--allow-shell-jobs", "--concurrency", 2)
    drover.submit("--shell", latch.script)
    parent = drover.submit("--shell", "droverctl wait $(droverctl submit noop)")
    child = wait_until(lambda: drover.jobs("--state", "waiting"))[0]["id"]
    stays(lambda: drover.check("queue_health")["status"] == "ok" and
          "deadlock" not in drover.why(child)["message"], 0.3)
    latch.open()
    drover.wait_state(parent, "completed")


def test_children_that_need_the_lock_of_each_others_parent(drover):
    worker = drover.start("--no-worker").fake_worker(slots=2)
    parents = [drover.add(lock=lock) for lock in "ab"]
    runs = [worker.take(), worker.take()]
    for run, lock in zip(runs, "ba"):
        assert drover.check("queue_health")["status"] == "ok"
        worker.call("submit", **me(run), child="s", name="noop", lock=lock)
        suspend(worker, run, "join", name="s")
    why = drover.why(parents[0])
    assert re.match(f"deadlock: .* lock b of job {parents[1]}, which joins .* "
                    f"lock a of job {parents[0]};", why["message"])
    health = drover.check("queue_health")
    assert health["status"] == "fail" and why["command"] in health["message"]

    drover.run("sh", "-c", why["command"], env={"DROVER_DIR": None})
    assert worker.take()["id"] == parents[1]
    assert drover.check("queue_health")["status"] == "ok"
