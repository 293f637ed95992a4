"""droverctl smoke: it passes on a sound installation, fails on a broken one, and leaves nothing."""

import shutil
import signal

import pytest

from harness import program, wait_until

TASKS = "[task hold]\ncommand = sleep 300\n[task alarm]\ncommand = true\n"


def statuses(report):
    return {check["name"]: check["status"] for check in report["checks"]}


@pytest.mark.slow
@pytest.mark.all_stores
def test_both_rescues_touch_nothing_of_the_user(drover):
    drover.configure(TASKS)
    drover.start("--kill-grace", "200ms", "--on-failure", "alarm")
    job = drover.add("hold")
    drover.wait_state(job, "running")
    workers = drover.worker_pids()

    report = drover.json("smoke", "--sigkill-rescue", "--wedge-rescue")

    assert statuses(report) == dict.fromkeys(
        ["job", "retry", "cancel", "sigkill_rescue", "wedge_rescue", "tidy"], "ok")
    assert {"stalled", "evicted"} <= {line["outcome"]
                                      for line in drover.audit("jobs", event="finished")}
    assert [(each["id"], each["state"]) for each in drover.jobs()] == [(job, "running")]
    assert len(drover.get(job)["attempts"]) == 1
    wait_until(lambda: drover.worker_pids() == workers)
    assert set(statuses(drover.json("doctor")).values()) == {"ok"}


def test_a_missing_worker_fails_it(drover, scratch):
    drover.start()
    alone = shutil.copy(program("droverctl"), scratch)
    text = drover.run(alone, "smoke", code=1).stdout
    assert "fail  job" in text and f"{scratch}/drover-workerd" in text
    assert drover.jobs() == []


def test_it_tidies_up_when_it_is_interrupted(drover):
    drover.start("--no-worker", "--kill-grace", "1m")
    child = drover.ctl_spawn("smoke", "--wedge-rescue")
    wait_until(lambda: any(job.get("task") == "noop" for job in drover.jobs("--state", "running")))
    child.terminate()
    assert "ok    tidy" in child.communicate()[0]
    assert child.returncode == -signal.SIGTERM
    assert drover.jobs() == []
    wait_until(lambda: drover.processes() == [drover.pid])
