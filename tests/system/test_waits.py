"""Jobs that wait without a process: sleep, await and send, gate --timeout, snoozing, holding."""

import json
from collections import Counter

import psutil
import psycopg2
import pytest

from harness import RpcError, in_parallel, parse_time, stays, wait_until
from harness.workflows import me, refusal, suspend

pytestmark = pytest.mark.all_stores
HOUR = 3600_000


@pytest.fixture
def worker(drover):
    return drover.start("--no-worker").fake_worker(tasks=["flow"], kinds=[], slots=50)


def test_a_script_sleeps_and_awaits_with_its_lock_and_no_slot(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 1)
    job = drover.submit("flow", "--max-attempts", 1, "--lock", "l", "--shell", """
        droverctl sleep nap 300ms || exit
        first=$(droverctl await first) || exit
        second=$(droverctl await second --timeout 1h) || exit
        droverctl await never --timeout 50ms; never=$?
        droverctl gate nobody --timeout 50ms; nobody=$?
        droverctl sleep bad 5; bad=$?
        droverctl await last
        echo "$first|$second|$never|$nobody|$bad" """)
    drover.ctl("send", job, "first", "@early $HOME")
    assert "first one stands" in drover.refused("wrong_state", "send", job, "first", "again")
    behind = drover.add(lock="l")
    wait_until(lambda: (drover.get(job)["suspended"] or {}).get("name") == "second")
    why = drover.why(job)
    assert (why["state"], why["reason"]) == ("blocked", "event")
    assert why["command"].endswith(f"send {job} second") and "keeps lock l" in why["message"]
    assert {(group["reason"], group["count"]) for group in drover.call("why")["groups"]} == {
        ("event", 1), ("lock", 1)}
    assert "awaits second, times out in" in drover.ctl("list").stdout
    drover.wait_state(drover.add(), "completed")

    drover.crash()
    drover.start("--allow-shell-jobs")
    drover.ctl("send", job, "second", "--file", "-", input="two\nlines\n")
    wait_until(lambda: (drover.get(job)["suspended"] or {}).get("name") == "last")
    assert "timeout" in drover.refused("wrong_state", "send", job, "never")
    assert "timed out" in drover.refused("wrong_state", "approve", job, "--gate", "nobody")
    assert drover.state(behind) == "blocked"
    drover.ctl("send", job, "last")
    found = drover.wait_state(job, "completed")
    assert drover.ctl("logs", job).stdout == "@early $HOME|two\nlines|5|5|125\n"
    assert drover.outcomes(job) == ["suspended"] * 3 + ["paused", "suspended", "succeeded"]
    assert (found["attempts_made"], found["stalls"], found["suspended"]) == (1, 0, None)
    starts = [parse_time(attempt["started_at"]) for attempt in found["attempts"]]
    assert (starts[1] - starts[0]) >= 0.3
    drover.wait_state(behind, "completed")
    assert "completed" in drover.refused("wrong_state", "send", job, "late")
    drover.wait_audit("jobs", event="event_sent", job_id=job, awaited="last")
    drover.wait_audit("jobs", event="wait_timed_out", job_id=job, gate="nobody")
    for command in ["sleep", "a", "1s"], ["await", "a"], ["join", "a"]:
        assert "only inside a job" in drover.ctl(*command, code=125).stderr


def test_an_answer_while_the_attempt_is_being_ended_is_not_lost(drover, worker):
    job = drover.add("flow")
    run = worker.take()
    assert not worker.call("await", **me(run), name="e", timeout_ms=HOUR)["done"]
    assert drover.call("send", id=job, name="e", value=b"\0\xff")["state"] == "running"
    worker.done(run)
    run = worker.take()
    assert worker.call("await", **me(run), name="e")["value"] == b"\0\xff"
    assert not worker.call("gate", **me(run), name="g")["done"]
    drover.call("approve", id=job, message="yes")
    assert refusal(drover.call, "reject", id=job).code == "wrong_state"
    worker.done(run)
    run = worker.take()
    assert worker.call("gate", **me(run), name="g")["message"] == "yes"

    # A handler that returns because it is to wait has not done its work.
    assert not worker.call("sleep", **me(run), name="s", duration_ms=HOUR)["done"]
    assert not worker.call("sleep", **me(run), name="s", duration_ms=HOUR)["done"]
    assert refusal(drover.call, "cancel", id=job, timeout_ms=1).code == "timeout"
    worker.done(run)
    assert drover.state(job) == "cancelled"
    drover.call("retry", id=job)
    suspend(worker, worker.take(), "sleep", name="s", duration_ms=HOUR)
    assert drover.why(job)["reason"] == "sleep"
    assert refusal(drover.call, "send", id=job, name="big", value="x" * (2**20 + 1)).code == (
        "too_large")


def test_an_event_and_its_timeout_exclude_each_other(drover, worker):
    jobs = drover.add_many(20, "flow")
    runs = [worker.take() for _ in jobs]

    def race(run):
        suspend(worker, run, "await", name="e", timeout_ms=3 * (run["id"] - jobs[0]))
        try:
            return bool(drover.call("send", id=run["id"], name="e", value="v"))
        except RpcError as error:
            assert error.code == "wrong_state"
            return False

    accepted = dict(zip((run["id"] for run in runs), in_parallel(race, runs)))
    for run in [worker.take() for _ in jobs]:
        answer = worker.call("await", **me(run), name="e")
        assert (answer["done"], answer["timed_out"]) == (True, not accepted.pop(run["id"]))
        worker.done(run)
    assert not worker.pending()


def test_a_suspended_job_is_pending_and_not_waiting(drover, worker):
    for queue, method, keys in ("a", "sleep", dict(duration_ms=HOUR)), ("b", "await", {}):
        job = drover.add("flow", queue=queue)
        suspend(worker, worker.take(), method, name="x", **keys)
        assert drover.add("flow", queue=queue, max_pending=1) == job
        assert drover.add("flow", queue=queue, max_waiting=1, delay_ms=2 * HOUR) != job
    drover.add("flow", at_most_once=True)
    assert "--at-most-once" in refusal(worker.call, "await", **me(worker.take()), name="x").message


def test_a_worker_streams_output_and_snoozes(drover, worker):
    job = drover.add("flow", max_attempts=1)
    run = worker.take()
    for offset, data, size in (0, "one\n", 4), (0, "one\n", 4), (99, "gap", 4), (4, "two\n", 8):
        assert worker.call("job.output", **me(run), stream="stdout", offset=offset,
                           data=data) == dict(size=size)
    assert drover.call("logs", id=job).items() >= dict(stdout="one\ntwo\n", running=True).items()
    chunk = dict(me(run), stream="stderr", offset=0, data="x")
    assert refusal(drover.call, "job.output", **chunk).code == "wrong_state"
    worker.done(run, "suspended", retry_after_ms=0)
    assert drover.call("logs", id=job, attempt=1)["stdout"] == "one\ntwo\n"
    assert refusal(worker.call, "job.output", **chunk).code == "wrong_state"
    worker.done(worker.take(), "suspended", retry_after_ms=48 * HOUR)
    found = drover.get(job)
    assert (found["state"], found["attempts_made"], found["error"]) == ("delayed", 0, None)
    assert parse_time(found["run_at"]) - parse_time(found["created_at"]) >= 48 * 3600
    assert "snoozed" in drover.why(job)["message"]


def test_a_held_job_keeps_its_lock_until_it_is_retried_or_cancelled(drover, worker):
    job = drover.add("flow", hold_on_failure=True, max_attempts=1, lock="l", on_failure="page",
                     on_conflict="reject", idempotency_key="k")
    run = worker.take()
    behind, after = drover.add("flow", lock="l", priority=-1), drover.add("flow", after=[job])
    worker.done(run, "failed", error="no disk")
    assert drover.get(job).items() >= dict(state="paused", error="no disk", gate=None).items()
    [page] = drover.jobs("--name", "page")
    assert (page["params"]["id"], page["params"]["error"]) == (job, "no disk")
    assert "retry or cancel" in drover.refused("wrong_state", "approve", job)
    assert drover.why(job)["reason"] == "held"
    assert drover.why(behind)["command"].endswith(f"retry {job}")

    gated = drover.add("flow")
    suspend(worker, worker.take(), "gate", name="g")
    assert "approve" in drover.refused("wrong_state", "retry", gated)
    assert drover.call("retry", name="flow").items() >= dict(count=1, skipped=0).items()
    run = worker.take()
    assert (run["id"], drover.state(behind), drover.state(after)) == (job, "blocked", "blocked")
    worker.done(run, "unrecoverable")
    drover.call("cancel", id=job)
    assert (worker.take()["id"], drover.state(after)) == (behind, "cancelled")


@pytest.mark.postgres
def test_sql_cancels_retries_and_sends_with_its_transaction(drover, database, worker):
    def sql(function, *args):
        answer = database.value(f"SELECT drover.{function}({', '.join(['%s'] * len(args))})", *args)
        return answer["error"]["code"] if "error" in answer else answer["state"]

    spec = json.dumps(dict(name="flow", lock="l", idempotency_key="k"))
    job = database.value("SELECT drover.submit_or_raise(%s)", spec)
    with pytest.raises(psycopg2.Error, match="invalid: .*nme"):
        database.value("SELECT drover.submit_or_raise(%s)", '{"nme": "flow"}')
    suspend(worker, worker.take(), "await", name="e")
    with database.connect() as connection:
        connection.cursor().execute("SELECT drover.send(%s, 'e', 'undone')", [job])
        connection.rollback()
    connection.close()
    assert [sql("send", job, "e", "é"), sql("send", job, "e", "late"), sql("send", 999, "e"),
            sql("send", job, "f", "x" * (2**20 + 1)), sql("send", job, ""), sql("retry", job)] == [
        "blocked", "wrong_state", "not_found", "too_large", "invalid", "wrong_state"]
    run = worker.take()
    assert worker.call("await", **me(run), name="e")["value"] == "é"

    child = worker.call("submit", **me(run), child="s", name="other")["id"]
    suspend(worker, run, "join", name="s")
    behind, after = drover.add("flow", lock="l"), drover.add("other", after=[job])
    assert [sql("cancel", job), sql("cancel", job)] == ["cancelled", "wrong_state"]
    run = worker.take()
    assert run["id"] == behind
    for other in child, after:
        drover.wait_state(other, "cancelled")
    assert sql("retry", after) == "wrong_state"
    assert sql("retry", job) == "blocked"
    assert sql("cancel", behind) == "running"
    assert worker.expect("job.stop")["id"]
    worker.done(run, "interrupted")
    run = worker.take()
    assert [each["state"] for each in worker.call("join", **me(run), name="s")["children"]] == [
        "cancelled"]
    assert +Counter(drover.status()["jobs"]) == dict(running=1, cancelled=3)
    for function in "submit_or_raise", "cancel", "retry", "send":
        assert not database.value("SELECT has_function_privilege('public', %s::regproc, 'EXECUTE')",
                                  "drover." + function)


@pytest.mark.large
@pytest.mark.time_limit(900)
def test_100000_sleeping_jobs_cost_no_cpu(drover):
    def cpu_in_ten_seconds():
        process = psutil.Process(drover.pid)
        before = sum(process.cpu_times()[:2])
        stays(process.is_running, 10)
        return sum(process.cpu_times()[:2]) - before

    worker = drover.start("--no-worker").fake_worker(tasks=["flow"], kinds=[], slots=1000)
    idle = cpu_in_ten_seconds()
    with drover.client() as client:
        for _ in range(100):
            runs = [worker.take() for _ in drover.add_many(1000, "flow")]
            client.call_many("sleep", [dict(me(run), name="s", duration_ms=HOUR) for run in runs])
            worker.succeed_together(runs)
    assert drover.status()["jobs"]["delayed"] == 100_000
    asleep = cpu_in_ten_seconds()
    print(f"CPU seconds in 10 s: {idle:.2f} with no jobs, {asleep:.2f} with 100,000 asleep")
    assert asleep <= idle + 0.05
    assert [(g["reason"], g["count"]) for g in drover.call("why")["groups"]] == [("sleep", 100_000)]
