"""What a submit stores, and in what order it runs."""

import getpass
import json
import time
from datetime import datetime, timezone

import pytest

from harness import RpcError, parse_time, stays

pytestmark = pytest.mark.all_stores

AWKWARD = "it's \"x\"; DROP TABLE job; -- %s $1 \\ {a,b} NULL é✓"


def test_defaults(drover):
    drover.start("--no-worker")
    answer = drover.json("submit", "noop")
    assert (answer["state"], answer["coalesced"], answer["duplicate"]) == ("waiting", False, False)
    job = drover.json("get", answer["id"])
    assert job.items() >= dict(
        name="noop", queue="default", state="waiting", priority=0, max_attempts=3, max_stalled=5,
        backoff_type="exponential", backoff_delay_ms=1000, backoff_jitter=0.2, timeout_ms=3600000,
        attempts_made=0, stalls=0, exit_code=None, error=None, result=None, steps=[], gate=None,
        attempts=[], user=getpass.getuser()).items()
    assert abs(parse_time(job["created_at"]) - time.time()) < 60


def test_every_option_survives_a_crash(drover):
    drover.start("--no-worker")
    job = drover.submit(
        "mail", "--params", '{"to": ["a", 1.5, null, 9007199254740993]}', "--queue", "out",
        "--priority", "-7", "--tag", "x", "--tag", "y", "--max-attempts", 9, "--max-stalled", 2,
        "--backoff-type", "fixed", "--backoff-delay", "1m30s", "--backoff-jitter", "0.5",
        "--timeout", "2h", "--idempotency-key", "once", "--lock", "smtp", "--host", "far")
    before = drover.get(job)
    assert before.items() >= dict(
        params={"to": ["a", 1.5, None, 9007199254740993]}, queue="out", priority=-7,
        tags=["x", "y"], max_attempts=9, max_stalled=2, backoff_type="fixed",
        backoff_delay_ms=90000, backoff_jitter=0.5, timeout_ms=7200000, idempotency_key="once",
        lock="smtp", host="far").items()
    drover.crash()
    assert drover.start("--no-worker").get(job) == before


def test_text_stays_text(drover):
    drover.start("--no-worker")
    keys = dict(queue=AWKWARD, tags=[AWKWARD], lock=AWKWARD, idempotency_key=AWKWARD,
                params={AWKWARD: "nul \0 here"})
    job = drover.add(AWKWARD, **keys)
    drover.add("other")
    assert drover.get(job).items() >= keys.items()
    for option in "--name", "--queue", "--tag":
        assert [found["id"] for found in drover.jobs(option, AWKWARD)] == [job]
    assert drover.jobs("--name", "%") == []

    worker = drover.fake_worker(tasks=[AWKWARD], queues=[AWKWARD])
    run = worker.take()
    assert run["params"] == keys["params"]
    worker.done(run, "unrecoverable", error=b"\xff" + AWKWARD.encode(), stdout=b"\0\xff\\x")
    assert AWKWARD in drover.json("get", job)["error"]
    assert drover.ctl("logs", job, text=False).stdout == b"\0\xff\\x"


def test_lower_priority_first_then_oldest(drover):
    drover.start("--no-worker")
    priorities = [5, 0, -3, 0, 5, -3, 0]
    jobs = [drover.add(priority=priority, queue=f"q{i % 3}")
            for i, priority in enumerate(priorities)]
    worker = drover.fake_worker()
    for _, job in sorted(zip(priorities, jobs)):
        run = worker.take()
        assert run["id"] == job
        worker.done(run)


def test_a_worker_gets_only_its_queues_and_tasks(drover):
    drover.start("--no-worker")
    others = [drover.add("mail", queue="b"), drover.add("print", queue="a"),
              drover.add("mail", queue="a", host="far")]
    wanted = drover.add("mail", queue="a")
    worker = drover.fake_worker(slots=4, queues=["a"], tasks=["mail"])
    assert worker.take()["id"] == wanted
    assert [drover.state(job) for job in others] == ["waiting"] * 3


def test_a_worker_gets_no_more_jobs_than_slots(drover):
    drover.start("--no-worker")
    worker = drover.fake_worker(slots=3)
    drover.add_many(10)
    runs = [worker.take() for _ in range(3)]
    stays(lambda: not worker.pending(), 0.2)
    worker.done(runs[1], result={"sent": 1})
    worker.take()
    assert drover.get(runs[1]["id"])["result"] == {"sent": 1}


def test_delay_and_at(drover):
    drover.start()
    far = drover.submit("noop", "--delay", "1h")
    when = datetime.fromtimestamp(int(time.time()) + 2, timezone.utc)
    at = drover.submit("noop", "--at", when.isoformat())
    soon = drover.submit("noop", "--delay", "300ms")
    past = drover.submit("noop", "--at", "2001-01-01T00:00:00Z")

    drover.wait_state(past, "completed")
    job = drover.wait_state(soon, "completed")
    assert parse_time(job["started_at"]) - parse_time(job["created_at"]) >= 0.299
    assert parse_time(drover.wait_state(at, "completed")["started_at"]) >= when.timestamp()
    job = drover.get(far)
    assert job["state"] == "delayed"
    assert parse_time(job["run_at"]) - parse_time(job["created_at"]) == pytest.approx(3600, abs=1)


def test_a_delayed_job_runs_after_a_new_start(drover):
    job = drover.start("--no-worker").add(delay_ms=500)
    drover.crash()
    drover.start().wait_state(job, "completed")


def test_dry_run_stores_nothing(drover):
    drover.start()
    answer = drover.json("submit", "noop", "--priority", 4, "--dry-run")
    assert (answer["id"], answer["job"]["priority"]) == (None, 4)
    assert drover.jobs() == drover.audit("jobs") == []


def test_a_task_gives_defaults_and_the_submit_overrides_them(drover):
    drover.configure("[task backup]\ncommand = cat\ntimeout = 2h\npriority = 3\nqueue = slow\n")
    drover.start("--default-timeout", "5m")
    job = drover.wait_state(drover.submit("backup", "--priority", 1, "--params", "[7]"),
                            "completed")
    assert (job["timeout_ms"], job["priority"], job["queue"]) == (7200000, 1, "slow")
    assert json.loads(drover.ctl("logs", job["id"]).stdout) == [7]
    assert drover.get(drover.add())["timeout_ms"] == 300000
    assert not drover.get(drover.submit("noop", "--timeout", "none"))["timeout_ms"]


def test_a_bad_submit_fails_alone(drover):
    client = drover.start("--no-worker").client()
    numbers = [client.send("submit", name="noop", **keys) for keys in ({}, {"after": [999]}, {})]
    with pytest.raises(RpcError, match="999"):
        client.reply(numbers[1])
    first, last = client.reply(numbers[0])["id"], client.reply(numbers[2])["id"]
    assert [job["id"] for job in drover.jobs()] == [last, first]


def test_a_stored_command_dies_where_no_worker_may_run_it(drover):
    drover.start("--no-worker")
    job = drover.submit("--", "true")
    drover.stop()
    drover.start()
    assert "--allow-shell-jobs" in drover.wait_state(job, "dead")["error"]
    assert "--allow-shell-jobs" in drover.refused("forbidden", "submit", "--", "true")


@pytest.mark.slow
def test_every_acknowledged_job_finishes_after_everything_is_killed(drover, scratch):
    flags = "--allow-shell-jobs", "--concurrency", 4
    acknowledged = []
    for _ in range(3):
        client = drover.start(*flags).client()
        numbers = [client.send("submit", shell=f"echo $DROVER_JOB_ID >>{scratch}/ran")
                   for _ in range(150)]
        acknowledged += [client.reply(number)["id"] for number in numbers[:100]]
        drover.wait_state(acknowledged[-90], "completed")
        drover.crash()
    drover.start(*flags).ctl("wait", "--all", "--timeout", "50s")
    assert len(set(acknowledged)) == 300
    assert {job["id"] for job in drover.jobs("--state", "completed")} >= set(acknowledged)
    assert set(map(int, (scratch / "ran").read_text().split())) >= set(acknowledged)


def test_the_limits_of_numbers_in_params_are_named(drover):
    drover.start("--no-worker")
    for params in 2**64 - 1, -2**63 - 1, "1e999":
        assert "2^63" in drover.refused("invalid", "submit", "noop", f"--params=[{params}]")
    assert "2^63" in drover.refused("invalid", "submit", "--batch", "-",
                                    input='{"name": "noop", "params": 18446744073709551615}')
    with pytest.raises(RpcError, match=r"2\^63"):
        drover.add(params=2**64 - 1)
    assert "rounded" in drover.ctl("submit", "noop", "--params", "[1700000000.123456789]").stderr
    assert "rounded" in drover.ctl("submit", "--batch", "-",
                                   input='{"name": "noop", "params": 0.1234567890123456789}').stderr
    exact = r"""[9223372036854775807, 0.30000000000000004, 1.50000000000000000000,
                 "\"1.234567890123456789"]"""
    assert "rounded" not in drover.ctl("submit", "noop", "--params", exact).stderr
