"""list, wait, cancel, retry, delete, prune and retention."""

import getpass
import time

import pytest

from harness import alive, stays, wait_until

pytestmark = pytest.mark.all_stores

HOUR = 3600000


def ids(jobs):
    return [job["id"] for job in jobs]


def output_files(drover):
    return [path for path in (drover.dir / "output").rglob("*") if path.is_file()]


def test_list_filters(drover):
    drover.start()
    done = drover.add(tags=["red"])
    a = drover.add("a", queue="x", tags=["red", "blue"])
    b = drover.add("b", queue="x", delay_ms=HOUR, tags=["reddish"])
    drover.wait_state(done, "completed")
    for filters, expected in {
        "--state completed": [done],
        "--state waiting --state delayed": [b, a],
        "--queue x": [b, a],
        "--name a": [a],
        "--tag red": [a, done],
        "--tag red --queue x": [a],
        "--since 1h": [b, a, done],
        "--until 1h": [],
        "--since 2001-01-01 --until 2999-01-01T00:00:00Z": [b, a, done],
        "--since 2999-01-01": [],
    }.items():
        assert ids(drover.jobs(*filters.split())) == expected, filters
    assert not {"attempts", "steps"} & drover.jobs()[0].keys()


def test_long_lists_come_whole_and_changes_by_filter_have_no_limit(drover):
    drover.start("--no-worker")
    rare = drover.add("rare", tags=["rare"])
    jobs = drover.add_many(2500)[::-1]
    assert ids(drover.lines("list")) == jobs[:20]
    assert ids(drover.lines("list", "--limit", 1234)) == jobs[:1234]
    assert ids(drover.jobs()) == jobs + [rare]
    assert ids(drover.lines("list", "--tag", "rare")) == [rare]

    for command, state in ("cancel", "cancelled"), ("retry", "waiting"), ("cancel", "cancelled"):
        assert drover.json(command, "--name", "noop", "--dry-run")["count"] == 2500
        assert drover.state(jobs[0]) != state
        assert drover.json(command, "--name", "noop")["count"] == 2500
        assert drover.state(jobs[0]) == drover.state(jobs[-1]) == state
    assert drover.json("prune", "--older-than", "0s")["count"] == 2500
    assert ids(drover.jobs()) == [rare]
    wait_until(lambda: {k: n for k, n in drover.status()["jobs"].items() if n} == {"waiting": 1})


def test_a_page_of_large_jobs_fits_in_a_message(drover):
    drover.start("--no-worker")
    jobs = [drover.add(params="x" * 900000) for _ in range(8)]
    assert ids(drover.jobs()) == jobs[::-1]


def test_wait_exits_as_the_jobs_ended(drover):
    drover.start("--no-worker")
    good, bad = drover.add(tags=["good"]), drover.add()
    drover.refused("timeout", "wait", good, "--timeout", "100ms")
    drover.refused("not_found", "wait", good, 999)
    waits = [drover.ctl_spawn("wait", *args)
             for args in ([good], ["--tag", "good"], [good, bad], ["--all"])]

    worker = drover.fake_worker()
    worker.done(worker.take())
    assert [wait.wait(30) for wait in waits[:2]] == [0, 0]
    assert [wait.poll() for wait in waits[2:]] == [None, None]
    worker.done(worker.take(), "unrecoverable")
    assert [wait.wait(30) for wait in waits[2:]] == [1, 1]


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


def test_delete_takes_the_output_and_the_id_is_never_reused(drover):
    drover.start("--allow-shell-jobs")
    job = drover.add(shell="echo out; echo err >&2", idempotency_key="k")
    drover.wait_state(job, "completed")
    assert output_files(drover)
    drover.ctl("delete", job)
    drover.refused("not_found", "get", job)
    wait_until(lambda: not output_files(drover))
    drover.wait_audit("jobs", event="deleted", job_id=job)
    drover.stop()
    assert drover.start().add(idempotency_key="k") > job


def test_deleting_a_completed_job_does_not_strand_what_is_after_it(drover):
    worker = drover.start("--no-worker").fake_worker()
    first, second = drover.add_many(2)
    last = drover.add(after=[first, second])
    worker.done(worker.take())
    drover.ctl("delete", first)
    worker.done(worker.take())
    assert worker.take()["id"] == last


@pytest.mark.slow
def test_older_than_12h_is_twelve_hours(hosts, store, clock, private_postgres):
    url = store != "sqlite" and private_postgres(env=clock.env).url()
    drover = hosts("a", url)
    drover.env.update(clock.env)
    drover.start()
    unfinished = drover.add("unserved")
    old = drover.wait_state(drover.add(), "completed")["id"]
    drover.stop()
    clock.step(3600)
    recent = drover.start().wait_state(drover.add(), "completed")["id"]
    drover.stop()
    clock.step(11.5 * 3600)

    assert drover.start().json("prune", "--older-than", "12h", "--dry-run")["count"] == 1
    assert ids(drover.jobs()) == [recent, old, unfinished]
    assert drover.json("prune", "--older-than", "12h")["count"] == 1
    assert ids(drover.jobs()) == [recent, unfinished]
    drover.wait_audit("jobs", event="pruned")
    drover.refused("invalid", "prune", "--older-than", "12")


@pytest.mark.slow
def test_retention_removes_finished_jobs_and_their_output(drover):
    drover.start("--allow-shell-jobs", "--retention", "1s")
    unfinished = drover.add("unserved")
    began = time.monotonic()
    job = drover.add(shell="echo hello")
    wait_until(lambda: ids(drover.jobs()) == [unfinished])
    assert time.monotonic() - began >= 1
    wait_until(lambda: not output_files(drover))
    assert drover.audit("jobs", event="finished", job_id=job)
    stays(lambda: drover.state(unfinished) == "waiting", 0.2)
