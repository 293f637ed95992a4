"""Fan-outs: submit --child, join, and what cancel and retry do to a family."""

import contextlib
import json
import random
import time

import psutil
import pytest

from harness import kill, wait_until
from harness.workflows import me, refusal, suspend
from harness.workloads import lines

pytestmark = pytest.mark.all_stores


@pytest.fixture
def worker(drover):
    return drover.start("--no-worker").fake_worker(tasks=["flow", "part"], kinds=[], slots=50)


def add_child(worker, run, name="part", child="s", **keys):
    return worker.call("submit", **me(run), child=child, name=name, **keys)["id"]


def joined(worker, run, name="s"):
    answer = worker.call("join", **me(run), name=name)
    assert answer["done"]
    return [(child["id"], child["state"]) for child in answer["children"]]


def test_a_script_fans_out_and_joins_in_one_slot(drover, scratch):
    drover.start("--allow-shell-jobs", "--concurrency", 1)
    job = drover.submit("--max-attempts", 1, "--shell", """
        printf '0\\n3\\n0\\n' | droverctl submit part --child s --max-attempts 1 --each - \\
            -- sh -c 'exit "$1"' sh {} >>ids.$DROVER_ATTEMPT
        echo '{"name": "noop"}' | droverctl submit --child s --batch - >>ids.$DROVER_ATTEMPT
        for i in 1 2; do droverctl submit --child s noop >>ids.$DROVER_ATTEMPT; done
        droverctl join s >joined.$DROVER_ATTEMPT; echo $? >>codes
        droverctl join none; echo $? >>codes
        droverctl sleep again 1ms""")
    drover.wait_state(job, "completed")
    children = [child["id"] for child in drover.jobs("--parent", job)][::-1]
    assert len(children) == 6 and drover.get(children[0])["parent"] == job
    for attempt in 1, 2, 3:
        assert list(map(int, lines(scratch / f"ids.{attempt}"))) == children
    assert lines(scratch / "codes") == ["1", "0"] * 2
    assert lines(scratch / "joined.2") == lines(scratch / "joined.3")
    found = [json.loads(line) for line in lines(scratch / "joined.2")]
    assert [child["id"] for child in found] == children
    assert found[1] == dict(id=children[1], name="part", state="dead", exit_code=3, result=None,
                            error=drover.get(children[1])["error"])
    assert "only inside a job" in drover.refused("invalid", "submit", "--child", "s", "noop")


def test_a_child_is_known_by_its_options_and_its_request(drover, worker):
    job = drover.add("flow")
    run = worker.take()
    keys = dict(name="other", params=dict(a=1, b=2))
    first = add_child(worker, run, request=7, **keys)
    assert add_child(worker, run, request=7, **keys) == first
    others = [add_child(worker, run, request=8, **keys), add_child(worker, run, step="x", **keys),
              add_child(worker, run, child="t", **keys), add_child(worker, run, "other")]
    worker.done(run, "stalled")
    assert refusal(add_child, worker, run).code == "wrong_state"
    run, keys = worker.take(), dict(params=dict(b=2, a=1), name="other")
    assert [add_child(worker, run, "other"), add_child(worker, run, child="t", **keys),
            add_child(worker, run, step="x", **keys), add_child(worker, run, **keys),
            add_child(worker, run, **keys)] == [*others[:0:-1], first, others[0]]
    assert len(drover.jobs("--parent", job)) == 5

    stranger = drover.add("other", idempotency_key="k")
    assert f"job {stranger}" in refusal(add_child, worker, run, idempotency_key="k").message
    assert joined(worker, run, "empty") == []
    assert "has joined" in refusal(add_child, worker, run, child="empty").message
    worker.done(run)
    assert "completed" in refusal(add_child, worker, run).message


def test_children_nest_32_deep_and_are_cancelled_to_the_bottom(drover, worker):
    jobs = [drover.add("flow")]
    for _ in range(32):
        run = worker.take()
        jobs.append(add_child(worker, run, "flow"))
        suspend(worker, run, "join", name="s")
    run = worker.take()
    assert "32 deep" in refusal(add_child, worker, run).message
    assert drover.why(jobs[0])["command"].endswith(f"why {jobs[1]}")
    drover.call("cancel", id=jobs[0])
    wait_until(lambda: drover.status()["jobs"]["cancelled"] == 32)
    assert "will be cancelled" in wait_until(
        lambda: "cancelled" in (said := drover.why(jobs[-1])["message"]) and said)
    worker.done(run, "interrupted")
    assert f"its parent, job {jobs[-2]}" in drover.get(jobs[-1])["error"]


def test_a_child_that_would_wait_for_a_job_above_it_is_refused(drover, worker, scratch):
    top = drover.add("flow", lock="l", tags=["t"])
    middle = add_child(worker, worker.take(), "flow", lock_path=str(scratch))
    run = worker.take()
    for job, keys in [(top, dict(lock="l")), (top, dict(after=[top])), (top, dict(after_tag="t")),
                      (middle, dict(lock_path=str(scratch))), (middle, dict(after=[middle]))]:
        assert f"until job {job}, its" in refusal(add_child, worker, run, **keys).message
    first = add_child(worker, run, lock="other")
    add_child(worker, run, lock="other", after=[first])
    assert len(drover.jobs("--parent", middle)) == 2


def test_a_join_is_replayed_until_retry_forgets_it(drover, worker):
    job = drover.add("flow", max_attempts=1)
    run = worker.take()
    good, bad = add_child(worker, run), add_child(worker, run, max_attempts=1)
    runs = worker.take(), worker.take()
    suspend(worker, run, "join", name="s")
    worker.done(runs[1], "failed")
    drover.call("retry", id=bad)
    worker.done(runs[0], result={"pages": 3})
    assert "1 of 2 children" in drover.why(job)["message"]
    drover.call("delete", id=good)
    worker.done(worker.take(), "failed")

    def fail_after_joining(state):
        run = worker.take()
        assert [add_child(worker, run), add_child(worker, run, max_attempts=1)] == [good, bad]
        assert joined(worker, run) == [(good, "completed"), (bad, state)]
        assert worker.call("join", **me(run), name="s")["children"][0]["result"] == {"pages": 3}
        worker.done(run, "failed")

    fail_after_joining("dead")
    drover.call("retry", id=bad)
    worker.done(worker.take())
    drover.call("retry", id=job)
    fail_after_joining("dead")
    drover.ctl("retry", job, "--from", "s")
    fail_after_joining("completed")
    drover.ctl("retry", job, "--fresh")
    assert add_child(worker, worker.take()) > bad


def test_dependents_come_back_before_the_parent_can_join_them(drover, worker):
    job = drover.add("flow", priority=-1)
    run = worker.take()
    children = drover.client().call_many("submit", [dict(me(run), child="s", name="other")] * 900)
    suspend(worker, run, "join", name="s")
    drover.call("cancel", id=children[0]["id"])
    drover.call("cancel", id=job)
    wait_until(lambda: drover.status()["jobs"]["cancelled"] == 901)
    assert drover.call("retry", id=job, dependents=True)["dependents"] == 899
    suspend(worker, worker.take(), "join", name="s")
    wait_until(lambda: drover.status()["jobs"]["waiting"] == 899)
    assert "1 of 900 children" in drover.why(job)["message"]


@pytest.mark.postgres
def test_hosts_count_one_set_together(hosts):
    a, b = hosts("a").start("--no-worker"), hosts("b").start("--concurrency", 8)
    worker = a.fake_worker(tasks=["flow"], kinds=[])
    a.workerd("--concurrency", 8)
    job = a.add("flow")
    run = worker.take()
    for name in "abc":
        ids = [answer["id"] for answer in
               a.client().call_many("submit", [dict(me(run), child=name, name="noop")] * 300)]
        if not worker.call("join", **me(run), name=name)["done"]:
            worker.done(run, "interrupted")
            run = worker.take()
        assert joined(worker, run, name) == [(child, "completed") for child in sorted(ids)]
    assert len(b.jobs("--parent", job)) == 900


def fan_out_through_kills(drover, scratch, count, kills, pause):
    """Returns the CPU seconds of the supervisor's last life."""
    flags = "--allow-shell-jobs", "--concurrency", 1
    drover.configure("[supervisor]\nrestart_delay = 10ms\nrestart_delay_max = 10ms\n")
    drover.start(*flags)
    (scratch / "batch").write_text("".join(
        json.dumps(dict(name="noop", params=n // 2, max_stalled=1000)) + "\n"
        for n in range(count)))
    job = drover.submit("--max-attempts", 1, "--max-stalled", 1000, "--shell", """set -e
        droverctl submit --child all --batch batch >ids
        droverctl join all >joined
        droverctl sleep nap 200ms
        droverctl await early >event
        droverctl gate last""")
    drover.ctl("send", job, "early", "it came")
    chance = random.Random()
    for number in range(kills):
        time.sleep(chance.uniform(0, pause))
        if number % 2:
            for pid in drover.worker_pids():
                kill(pid)
        else:
            kill(pid := drover.pid)
            with contextlib.suppress(psutil.Error):
                psutil.Process(pid).wait(5)
            drover.start(*flags)
    drover.wait_state(job, "paused", timeout=600)
    drover.ctl("approve", job)
    drover.wait_state(job, "completed", timeout=60)
    children = drover.jobs("--parent", job)[::-1]
    assert [child["params"] for child in children] == [n // 2 for n in range(count)]
    assert [(each["id"], each["state"]) for each in map(json.loads, lines(scratch / "joined"))] == [
        (child["id"], "completed") for child in children]
    assert list(map(int, lines(scratch / "ids"))) == [child["id"] for child in children]
    assert lines(scratch / "event") == ["it came"]
    return sum(psutil.Process(drover.pid).cpu_times()[:2])


def test_a_fan_out_survives_kills(drover, scratch):
    fan_out_through_kills(drover, scratch, 100, kills=4, pause=0.1)


@pytest.mark.large
@pytest.mark.time_limit(900)
def test_10000_children_survive_kills(drover, scratch):
    fan_out_through_kills(drover, scratch, 10_000, kills=30, pause=1)


@pytest.mark.large
@pytest.mark.time_limit(900)
def test_the_cost_of_a_fan_out_is_linear(drover, scratch):
    few = fan_out_through_kills(drover, scratch, 1000, kills=0, pause=0)
    drover.stop()
    many = fan_out_through_kills(drover, scratch, 10_000, kills=0, pause=0)
    print(f"The supervisor's CPU seconds: {few:.2f} for 1,000 children, {many:.2f} for 10,000")
    assert many < 20 * few
