"""--max-waiting, --max-pending and idempotency keys."""

import json

import pytest

from harness import in_parallel

pytestmark = pytest.mark.all_stores


def offer(drover, name="sync", **keys):
    answer = drover.call("submit", name=name, **keys)
    return answer["id"], answer["coalesced"]


def test_32_clients_leave_exactly_3_jobs(drover):
    drover.start("--no-worker")
    answers = in_parallel(lambda client: client.call("submit", name="sync", max_waiting=3),
                          [drover.client() for _ in range(32)])
    stored = sorted(job["id"] for job in drover.jobs())
    assert sorted(answer["id"] for answer in answers if not answer["coalesced"]) == stored
    assert len(stored) == 3
    assert [answer["id"] for answer in answers if answer["coalesced"]] == [stored[-1]] * 29
    lines = drover.wait_audit("backpressure", 29, event="coalesced", queue="default", name="sync",
                              waiting_count=3, max_waiting=3, returned_job_id=stored[-1])
    assert len(lines) == 29


def test_coalescing_is_no_error_and_ignores_params(drover):
    drover.start("--no-worker")
    first = drover.submit("noop", "--max-waiting", 1, "--params", "1")
    again = drover.ctl("submit", "noop", "--max-waiting", 1, "--params", "2")
    assert int(again.stdout) == first
    assert "coalesced" in again.stderr.lower()
    assert drover.get(first)["params"] == 1
    assert drover.submit("noop") != first


def test_on_full_reject(drover):
    drover.start("--no-worker")
    job = drover.add()
    for limit in "--max-waiting", "--max-pending":
        assert limit in drover.refused("queue_full", "submit", "noop", limit, 1, "--on-full=reject")
    assert [found["id"] for found in drover.jobs()] == [job]
    drover.wait_audit("backpressure", 2, event="rejected", name="noop", waiting_count=1)


def test_names_and_queues_are_counted_apart(drover):
    drover.start("--no-worker")
    kinds = [dict(name=name, queue=queue, max_waiting=1) for name in "ab" for queue in "xy"]
    first = [offer(drover, **kind) for kind in kinds]
    assert len({job for job, coalesced in first if not coalesced}) == 4
    assert [offer(drover, **kind) for kind in kinds] == [(job, True) for job, _ in first]


def test_only_max_pending_counts_running_and_paused_jobs(drover):
    drover.start("--no-worker")
    worker = drover.fake_worker(tasks=["sync"])
    job = drover.add("sync")
    run = worker.take()
    assert offer(drover, max_pending=1) == (job, True)
    extra, coalesced = offer(drover, max_waiting=1)
    assert not coalesced
    drover.ctl("cancel", extra)

    drover.call("gate", id=job, attempt=run["attempt"], name="go")
    worker.done(worker.expect("job.stop"), "interrupted")
    assert drover.state(job) == "paused"
    assert offer(drover, max_pending=1) == (job, True)
    assert not offer(drover, max_waiting=1)[1]


def test_blocked_jobs_count_and_so_do_those_delayed_to_no_later(drover):
    drover.start("--no-worker")
    blocked = drover.add("a", after=[drover.add()])
    assert offer(drover, "a", max_waiting=1) == (blocked, True)

    delayed = drover.add("b", delay_ms=3600000)
    assert offer(drover, "b", max_waiting=1, delay_ms=7200000) == (delayed, True)
    assert not offer(drover, "b", max_waiting=1, delay_ms=60000)[1]
    assert not offer(drover, "b", max_waiting=1)[1]


def test_limits_and_keys_hold_within_one_batch(drover):
    drover.start("--no-worker")
    batch = [dict(name="a", max_waiting=2), dict(name="b", idempotency_key="k"), dict(name="c")] * 5
    batch.append(dict(name="c", max_waiting=5))
    answers = drover.lines("submit", "--batch", "-", input="\n".join(map(json.dumps, batch)))
    assert [answer["coalesced"] for answer in answers[::3]] == [False] * 2 + [True] * 4
    assert [answer["duplicate"] for answer in answers[1::3]] == [False] + [True] * 4
    assert sorted(job["name"] for job in drover.jobs()) == list("aabccccc")


def test_each_job_of_a_long_batch_keeps_its_own_options(drover):
    drover.start("--no-worker")
    batch = [dict(name=f"job{n}", priority=n, tags=[f"t{n % 7}"]) for n in range(700)]
    batch[300]["idempotency_key"] = batch[301]["idempotency_key"] = "k"
    answers = drover.lines("submit", "--batch", "-", input="\n".join(map(json.dumps, batch)))
    assert answers.pop(301)["id"] == answers[300]["id"]
    del batch[301]
    assert drover.sql("SELECT id, name, priority FROM job ORDER BY priority") == [
        (answer["id"], job["name"], job["priority"]) for answer, job in zip(answers, batch)]
    assert {job["name"] for job in drover.jobs("--tag", "t3")} == {
        job["name"] for job in batch if job["tags"] == ["t3"]}


def test_a_limit_is_a_whole_number_from_1(drover):
    drover.start("--allow-shell-jobs")
    for value in "0", "-1", "1.5", "abc":
        assert "max-waiting" in drover.refused("invalid", "submit", "noop", "--max-waiting", value)
    drover.refused("invalid", "submit", "--max-pending", 1, "--", "true")
    assert drover.jobs() == []


def test_racing_submits_of_one_key_make_one_job(drover):
    drover.start()
    answers = in_parallel(lambda client: client.call("submit", name="noop", idempotency_key="k"),
                          [drover.client() for _ in range(16)])
    [job] = drover.jobs()
    assert {answer["id"] for answer in answers} == {job["id"]}
    assert sum(answer["duplicate"] for answer in answers) == 15

    drover.wait_state(job["id"], "completed")
    again = drover.json("submit", "noop", "--idempotency-key", "k")
    assert (again["id"], again["state"], again["duplicate"]) == (job["id"], "completed", True)


def test_the_key_is_checked_before_limits_and_locks(drover):
    drover.start("--no-worker")
    keys = dict(idempotency_key="k", max_waiting=1, on_full="reject", lock="l",
                on_conflict="reject")
    job = drover.add(**keys)
    assert drover.add(**keys) == job


def test_a_dead_or_cancelled_job_frees_its_key(drover):
    drover.start("--no-worker")
    cancelled = drover.add(idempotency_key="k")
    drover.ctl("cancel", cancelled)
    dead = drover.add(idempotency_key="k")
    worker = drover.fake_worker()
    worker.done(worker.take(), "unrecoverable")
    live = drover.add(idempotency_key="k", delay_ms=3600000)
    assert len({cancelled, dead, live}) == 3

    assert str(live) in drover.refused("wrong_state", "retry", dead)
    drover.ctl("cancel", live)
    assert drover.json("retry", "--name", "noop").items() >= dict(count=1, skipped=2).items()
