"""Diagnosis with odd names, large numbers and a store that hangs."""

import pytest

from harness import wait_until

pytestmark = pytest.mark.all_stores

HOUR = 3600000


def test_why_tells_apart_the_jobs_of_one_state(drover):
    worker = drover.start("--no-worker").fake_worker()
    holder = drover.add(backoff_delay_ms=HOUR, lock="l")
    worker.done(worker.take(), "failed")
    delayed = drover.add_many(2, delay_ms=HOUR)
    drover.add_many(3, lock="l")
    drover.add_many(4, after=[holder, delayed[0]])
    groups = drover.json("why")["groups"]
    assert {group["reason"]: group["count"] for group in groups} == \
        dict(backoff=1, delay=2, lock=3, dependency=4)
    for group in groups:
        assert drover.why(group["id"])["reason"] == group["reason"]
        assert group["message"].endswith(group["command"])


def test_why_knows_the_default_timeout(drover):
    worker = drover.start("--no-worker", "--default-timeout", "7m").fake_worker()
    drover.add()
    assert "a timeout of 7m" in drover.why(worker.take()["id"])["message"]


def test_the_command_for_a_queue_named_like_an_option(drover):
    drover.start().call("queue.pause", queue="--json")
    job = drover.add(queue="--json")
    assert drover.check("queue_health")["status"] == "ok"
    drover.run("sh", "-c", drover.why(job)["command"])
    drover.wait_state(job, "completed")


def test_a_pile_that_drains_is_healthy(drover):
    worker = drover.start("--no-worker").fake_worker()
    drover.add_many(20)
    run = worker.take()
    assert drover.check("queue_health")["status"] == "warn"
    worker.done(run)
    assert drover.check("queue_health")["status"] == "ok"


def test_a_pile_behind_a_lock_names_the_holder(drover):
    worker = drover.start("--no-worker").fake_worker(slots=2)
    holder = drover.add(lock="two\nlines")
    worker.take()
    waiters = drover.add_many(12, lock="two\nlines")
    [line] = drover.check("queue_health")["message"].splitlines()
    assert "12 jobs" in line and line.endswith(f"cancel {holder}")
    [lock] = drover.json("locks")["locks"]
    assert (lock["waiting"], lock["waiters"]) == (12, waiters[:10])


def test_locks_puts_the_most_wanted_first_and_counts_the_rest(drover):
    drover.start("--no-worker")
    drover.ctl("submit", "--batch", "-",
               input="".join(f'{{"name": "noop", "lock": "l{n}"}}\n' for n in range(2005)))
    drover.add(lock="l999")
    wait_until(lambda: drover.json("locks")["omitted"] == 5)
    assert drover.json("locks")["locks"][0]["lock"] == "l999"


def test_metrics_fold_queues_past_their_budget(drover):
    drover.start("--no-worker")
    drover.ctl("submit", "--batch", "-",
               input="".join(f'{{"name": "noop", "queue": "{n:0200}"}}\n' for n in range(300)))
    text = drover.ctl("metrics").stdout
    drover.run("promtool", "check", "metrics", input=text)
    waiting = [int(line.split()[-1]) for line in text.splitlines() if 'state="waiting"' in line]
    assert len(waiting) < sum(waiting) == 300


@pytest.mark.stores("sqlite")
def test_stats_and_ages_follow_the_clock(drover, clock):
    drover.env.update(clock.env)
    worker = drover.start("--no-worker").fake_worker(tasks=["old", "new"], queues=["default"])
    drover.add(queue="idle", priority=5)
    for name in "old", "old", "old", "new", "new":
        if drover.status()["jobs"]["completed"] == 3:
            clock.step(25 * 3600)
        drover.add(name)
        worker.done(worker.take())
    assert [(row["name"], row["attempts"]) for row in drover.json("stats")["names"]] == [("new", 2)]

    drover.add(queue="idle", priority=-5)
    [age] = [float(line.split()[-1]) for line in drover.ctl("metrics").stdout.splitlines()
             if line.startswith('drover_oldest_waiting_age_seconds{queue="idle"')]
    assert age >= 25 * 3600


@pytest.mark.slow
@pytest.mark.stores("postgres")
def test_all_answer_while_every_table_is_locked(drover, database):
    job = drover.start().add(delay_ms=HOUR)
    other = database.connect()
    other.cursor().execute("LOCK drover.job, drover.tally, drover.node")
    client = drover.client()
    why, hosts, metrics = client.send("why", id=job), client.send("hosts"), client.send("metrics")
    assert client.reply(why)["reason"] == "store"
    assert [host["this_host"] for host in client.reply(hosts)["hosts"]] == [True]
    assert "drover_store_up 0" in client.reply(metrics)["text"]

    store = drover.check("store")
    assert store["status"] == "fail"
    assert f"pg_terminate_backend({other.get_backend_pid()})" in store["message"]
    other.rollback()
    wait_until(lambda: drover.check("store")["status"] == "ok")
