"""Stored shell jobs, after the workers that allowed them are gone."""

import pytest

from harness import wait_until


@pytest.mark.all_stores
def test_what_was_allowed_waits_through_a_plain_start(drover, database):
    drover.start("--allow-shell-jobs").ctl("queue", "pause", "default")
    jobs = [drover.submit("--", "true"), drover.submit("--delay", "1ms", "--shell", "true")]
    drover.ctl("schedule", "set", "nightly", "@yearly", "--", "true")
    if database:
        jobs.append(database.value("""SELECT drover.submit('{"shell": "true"}')""")["id"])
    drover.stop()
    said = drover.ctl("start").stderr
    assert "nightly" in said and "restart --allow-shell-jobs" in said
    jobs.append(drover.call("schedule.run", name="nightly")["id"])
    drover.ctl("queue", "resume", "default")

    # This one was never allowed, and its death shows that the others have been looked at.
    if database:
        late = database.value("""SELECT drover.submit('{"shell": "true"}')""")["id"]
        assert "--allow-shell-jobs" in drover.wait_state(late, "dead")["error"]
    drover.stop()
    drover.start("--no-worker")
    late = drover.submit("--queue", "other", "--", "true")
    drover.crash()
    assert "jobs in queue default cannot start" in drover.ctl("start").stderr
    drover.wait_state(late, "dead")

    assert {drover.state(job) for job in jobs} == {"waiting"}
    why = drover.why(jobs[0])
    assert why["command"].endswith("restart --allow-shell-jobs")
    assert why["command"] in drover.check("queue_health")["message"]
    drover.ctl("restart", "--allow-shell-jobs")
    for job in jobs:
        drover.wait_state(job, "completed")


@pytest.mark.postgres
def test_a_command_outlasts_the_absence_of_the_only_host_that_allows_it(hosts, database):
    a = hosts("a").start("--allow-shell-jobs", "--queue", "ops", "--lease", "2s")
    a.ctl("queue", "pause", "ops")
    kept = a.submit("--queue", "ops", "--host", "any", "--", "true")
    a.crash()
    b = hosts("b").start()
    wait_until(lambda: "allows shell jobs" in b.ctl(
        "submit", "--dry-run", "--queue", "ops", "--host", "any", "--", "true", code=None).stderr)
    b.ctl("queue", "resume", "ops")
    never = database.value("""SELECT drover.submit('{"shell": "true"}')""")["id"]
    b.wait_state(never, "dead")
    assert b.state(kept) == "waiting"


def test_a_restart_is_not_advised_where_no_pool_would_run_the_command(drover):
    drover.start("--queue", "other").fake_worker(tasks=["mail"], kinds=[], allow_shell_jobs=False)
    refusal = drover.refused("forbidden", "submit", "--", "true")
    assert "drover-workerd" in refusal and refusal.endswith("--queue default --allow-shell-jobs")


def test_a_task_section_is_not_advised_where_no_worker_would_run_it(drover):
    drover.start("--queue", "other").fake_worker(tasks=["mail"], kinds=[], allow_shell_jobs=False)
    for task, advice in [("noop", "drover-workerd"), ("resize", "start one that does")]:
        why = str(drover.json("why", drover.add(task)))
        assert advice in why and "[task" not in why
