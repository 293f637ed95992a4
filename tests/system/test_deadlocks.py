"""Jobs that wait, with droverctl wait, for jobs that cannot start until they end."""

import pytest

from harness import stays, wait_until

pytestmark = pytest.mark.all_stores


def test_why_and_doctor_name_each_kind(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 2, "--kill-grace", "100ms")
    drover.ctl("queue", "set", "one", "--max-running", 1)
    for count, options, script, cause in [
            (1, ["--queue", "one"], "droverctl wait $(droverctl submit noop --queue one)",
             "--max-running 1 of queue one"),
            (1, ["--lock", "l"], "droverctl submit noop --lock l --follow", "holds lock l"),
            (1, [], "droverctl wait $(droverctl submit noop --after $DROVER_JOB_ID)", "runs after"),
            (2, [], "droverctl submit noop --tag t; droverctl wait --tag t", "all 2 slots")]:
        drover.ctl("queue", "pause", "default")
        parents = [drover.submit(*options, "--shell", script) for _ in range(count)]
        drover.ctl("queue", "resume", "default")
        wait_until(lambda: "deadlock" in drover.why(parents[0])["message"])
        child = drover.why(drover.jobs()[0]["id"])
        assert "deadlock" in child["message"] and cause in child["message"]
        assert any("deadlock" in group["message"] for group in drover.call("why")["groups"])
        health = drover.check("queue_health")
        assert health["status"] == "fail" and child["command"] in health["message"]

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
