"""What follows each outcome of an attempt."""

import json

import pytest

from harness import parse_time, stays

pytestmark = pytest.mark.all_stores


@pytest.fixture
def worker(drover):
    return drover.start("--no-worker").fake_worker(tasks=["alert"])


def pauses(job):
    """Seconds from the end of each attempt to the start of the next."""
    return [parse_time(after["started_at"]) - parse_time(before["finished_at"])
            for before, after in zip(job["attempts"], job["attempts"][1:])]


def backoff(job):
    assert job["state"] == "delayed"
    return parse_time(job["run_at"]) - parse_time(job["attempts"][-1]["finished_at"])


def test_a_failing_command_is_retried_until_it_is_dead(drover):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--backoff-delay", "100ms", "--backoff-jitter", 0,
                        "--shell", "echo try $DROVER_ATTEMPT; exit 7")
    found = drover.wait_state(job, "dead")
    assert (found["attempts_made"], found["exit_code"]) == (3, 7)
    assert [(a["number"], a["outcome"], a["exit_code"]) for a in found["attempts"]] == \
        [(number, "failed", 7) for number in (1, 2, 3)]
    assert pauses(found)[0] >= 0.099 and pauses(found)[1] >= 0.199
    assert drover.ctl("logs", job).stdout == "try 3\n"
    assert drover.ctl("logs", job, "--attempt", 1).stdout == "try 1\n"
    lines = drover.wait_audit("jobs", 3, event="finished", job_id=job, outcome="failed")
    assert [line["state"] for line in lines] == ["delayed", "delayed", "dead"]


def test_success_after_a_failure_clears_the_error(drover, worker):
    job = drover.add(backoff_delay_ms=1)
    worker.done(worker.take(), "timed_out", error="too slow")
    worker.done(worker.take(), exit_code=0)
    found = drover.get(job)
    assert (found["state"], found["error"], found["exit_code"]) == ("completed", None, 0)
    assert found["attempts"][0]["error"] == "too slow"


@pytest.mark.parametrize("kind, last", [("fixed", 0.25), ("exponential", 1)])
def test_backoff_grows_or_not(drover, worker, kind, last):
    job = drover.add(backoff_type=kind, backoff_delay_ms=250, backoff_jitter=0.0, max_attempts=9)
    for _ in range(2):
        worker.done(worker.take(), "failed")
    run = worker.take()
    drover.call("queue.pause", queue="default")
    worker.done(run, "failed")
    found = drover.get(job)
    assert backoff(found | {"state": "delayed"}) == pytest.approx(last, abs=0.05)


def test_jitter_spreads_retries(drover, worker):
    jobs = drover.add_many(20, backoff_delay_ms=1000000, backoff_jitter=0.2)
    for _ in jobs:
        worker.done(worker.take(), "failed")
    delays = [backoff(drover.get(job)) for job in jobs]
    assert 799 <= min(delays) and max(delays) <= 1201
    assert max(delays) - min(delays) > 20


def test_retry_after_is_honoured(drover, worker):
    job = drover.add()
    worker.done(worker.take(), "failed", http_status=429, retry_after_ms=600000)
    assert backoff(drover.get(job)) == pytest.approx(600, abs=1)


def test_unrecoverable_is_dead_at_once(drover, worker):
    job = drover.add()
    worker.done(worker.take(), "unrecoverable", error="no such program")
    assert drover.get(job).items() >= dict(state="dead", error="no such program").items()


def test_stalls_count_against_max_stalled_only(drover, worker):
    job = drover.add(max_attempts=1, max_stalled=3)
    for _ in range(3):
        worker.done(worker.take(), "stalled")
    found = drover.get(job)
    assert (found["state"], found["stalls"]) == ("dead", 3)
    assert drover.outcomes(job) == ["stalled"] * 3


def test_interruptions_count_against_nothing(drover, worker):
    job = drover.add(max_attempts=1, max_stalled=1)
    for _ in range(3):
        worker.done(worker.take(), "interrupted")
    worker.done(worker.take())
    assert drover.outcomes(job) == ["interrupted"] * 3 + ["succeeded"]


def test_at_most_once_never_runs_again(drover, worker):
    for outcome in "failed", "timed_out", "stalled", "interrupted":
        job = drover.add(at_most_once=True)
        worker.done(worker.take(), outcome)
        assert drover.state(job) == "dead", outcome

    job = drover.add(at_most_once=True)
    worker.done(worker.take(), "interrupted", started=False)
    assert worker.take()["id"] == job


def test_at_most_once_holds_through_a_crash(drover, latch):
    job = drover.start("--allow-shell-jobs").submit("--at-most-once", "--shell", latch.script)
    latch.pids()
    drover.crash()
    drover.start("--allow-shell-jobs").wait_state(job, "dead")
    assert len(latch.pids()) == 1


def test_retry_counts_afresh_but_attempt_numbers_only_grow(drover, worker):
    job = drover.add(max_attempts=2, backoff_delay_ms=1, lock="l", on_conflict="reject")
    for first in 1, 3, 5:
        for attempt in first, first + 1:
            run = worker.take()
            assert run["attempt"] == attempt
            worker.done(run, "failed")
        assert drover.state(job) == "dead"
        drover.ctl("resume" if first == 3 else "retry", job)
    worker.done(worker.take())
    drover.refused("wrong_state", "retry", job)
    assert len(drover.wait_audit("jobs", 3, event="retried", job_id=job)) == 3


def test_a_repeated_or_stale_result_changes_nothing(drover, worker):
    job = drover.add(backoff_delay_ms=1)
    first = worker.take()
    worker.done(first, "failed")
    second = worker.take()
    worker.done(first)
    worker.done(first | {"attempt": 99})
    assert (drover.state(job), drover.outcomes(job)) == ("running", ["failed", None])
    worker.done(second)
    worker.done(second, "failed")
    assert drover.outcomes(job) == ["failed", "succeeded"]


@pytest.mark.slow
def test_a_worker_given_up_for_dead_reports_late(drover):
    drover.start("--no-worker", "--lease", "2s", "--heartbeat-timeout", "1s")
    drover.ctl("queue", "set", "default", "--max-running", 2)
    job, behind = drover.add_many(2, lock="l")
    lost = drover.fake_worker()
    stale = lost.take()
    lost.close()

    worker = drover.fake_worker(slots=5)
    current = worker.take()
    assert (current["id"], current["attempt"]) == (job, 2)
    drover.add_many(3)
    worker.take()
    drover.fake_worker(queues=["other"]).done(stale)
    stays(lambda: not worker.pending(), 0.3)
    assert (drover.state(job), drover.state(behind)) == ("running", "blocked")
    worker.done(current)
    assert drover.outcomes(job) == ["stalled", "succeeded"]


def test_on_failure_gets_the_dead_job_and_never_chains(drover):
    drover.start("--no-worker", "--on-failure", "alert")
    worker = drover.fake_worker(tasks=["alert"])
    job = drover.add(max_attempts=2, backoff_delay_ms=1)
    for _ in range(2):
        worker.done(worker.take(), "failed", error="no luck")
    alert = worker.take()
    assert alert["name"] == "alert"
    assert alert["params"].items() >= dict(id=job, state="dead", error="no luck").items()
    worker.done(alert, "unrecoverable")

    drover.ctl("cancel", drover.add(delay_ms=3600000))
    assert [found["name"] for found in drover.jobs()] == ["noop", "alert", "noop"]


def test_on_failure_runs_a_task_from_the_file_without_secrets(drover, scratch):
    drover.configure(f"[task alert]\ncommand = cat >{scratch}/alert\npriority = -5\n")
    drover.start("--allow-shell-jobs")
    job = drover.submit("--on-failure", "alert", "--max-attempts", 1, "--env", "KEY=hunter2",
                        "--", "false")
    drover.wait_state(job, "dead")
    drover.ctl("wait", "--name", "alert", "--timeout", "30s")
    assert drover.jobs("--name", "alert")[0]["priority"] == -5
    assert json.loads((scratch / "alert").read_text())["id"] == job
    assert "hunter2" not in (scratch / "alert").read_text()


@pytest.mark.all_stores
def test_no_retry_on(drover):
    drover.configure("[task t]\ncommand = exit 7\nno_retry_on = 2, 7\n")
    drover.start("--allow-shell-jobs")
    options = "--no-retry-on", "2,3", "--no-retry-on", 9, "--backoff-delay", "1ms", "--shell"
    final = [drover.submit("t"), drover.submit(*options, "exit 3")]
    other = drover.submit(*options, "exit 4")
    for job in final:
        assert drover.wait_state(job, "dead")["error"].endswith("because of --no-retry-on")
        assert drover.outcomes(job) == ["unrecoverable"]
    assert drover.wait_state(other, "dead")["no_retry_on"] == [2, 3, 9]
    assert drover.outcomes(other) == ["failed"] * 3
    for bad in "0", "2,", "2;3", "256":
        assert "--no-retry-on" in drover.refused("invalid", "submit", "t", "--no-retry-on", bad)
