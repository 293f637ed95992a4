"""droverctl edit: another queue, priority or start for jobs that have not begun."""

import pytest


def counts(drover):
    return {queue["queue"]: {state: n for state, n in queue["jobs"].items() if n}
            for queue in drover.call("queue.list")["queues"]}


@pytest.mark.all_stores
def test_priority_queue_and_start_take_effect(drover):
    drover.start("--no-worker")
    worker = drover.fake_worker(tasks=["t"], queues=["default"])
    first, second, third = drover.add_many(3, "t")
    held = worker.take()
    elsewhere, late = drover.add("t", queue="other"), drover.add("t", at="2099-01-01T00:00:00Z")
    assert drover.ctl("edit", third, "--set-priority", "-1").stdout == "edited 1 job\n"
    drover.ctl("edit", late, elsewhere, "--set-queue", "default", "--set-priority", "-2", "--now")
    assert counts(drover) == {"default": {"running": 1, "waiting": 4}}
    assert "running" in drover.refused("wrong_state", "edit", first, second, "--set-priority", 9)
    assert drover.get(second)["priority"] == 0

    for expected in elsewhere, late, third, second:
        worker.done(held)
        held = worker.take()
        assert (held["id"], held["queue"]) == (expected, "default")
    drover.refused("wrong_state", "edit", first, "--now")
    drover.refused("not_found", "edit", 999, "--now")
    assert "nothing to change" in drover.refused("invalid", "edit", second)
    drover.refused("invalid", "edit", "--now")
    [line] = drover.audit(event="edited", job_id=late)
    assert (line["priority"], line["now"]) == (-2, True) and line["user"]


@pytest.mark.all_stores
def test_filters_go_through_many_pages_and_keep_the_counts(drover):
    drover.start("--allow-shell-jobs", "--queue", "default,fast")
    drover.wait_state(drover.add(), "completed")
    drover.add_many(450, delay_ms=3600_000)
    done = drover.ctl("edit", "--queue", "default", "--set-queue", "slow", "--dry-run")
    assert done.stdout == "would edit 450 jobs\n" and "no worker serves queue slow" in done.stderr
    assert drover.json("edit", "--queue", "default", "--set-queue", "slow")["count"] == 450
    assert counts(drover) == {"default": {"completed": 1}, "slow": {"delayed": 450}}
    drover.ctl("edit", "--state", "delayed", "--set-queue", "fast", "--now")
    drover.ctl("wait", "--all")
    assert counts(drover) == {"default": {"completed": 1}, "fast": {"completed": 450}}

    drover.fake_worker(queues=["strict"], kinds=["command"])
    job = drover.submit("--delay", "1h", "--", "true")
    assert "shell jobs" in drover.refused("forbidden", "edit", job, "--set-queue", "strict")
    assert drover.json("edit", "--state", "delayed", "--set-queue", "strict")["skipped"] == 1


@pytest.mark.all_stores
def test_a_lock_follows_the_new_priorities_and_parents_still_come_first(drover):
    drover.start("--no-worker")
    a, b = drover.add_many(2, lock="k")
    child = drover.add(after=[a], delay_ms=3600_000)
    drover.call("edit", id=a, set_priority=5)
    assert (drover.state(a), drover.state(b)) == ("blocked", "waiting")
    drover.call("edit", id=a, set_priority=-5)
    assert f"job {child} stays blocked" in drover.ctl("edit", child, "--now").stderr
    assert [drover.state(job) for job in (a, b, child)] == ["waiting", "blocked", "blocked"]
    drover.workerd()
    drover.wait_state(child, "completed")
