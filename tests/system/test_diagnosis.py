"""why, doctor, stats, hosts and metrics."""

import re
import socket

import pytest

from harness import wait_until

pytestmark = pytest.mark.all_stores

HOUR = 3600000


def explain(drover, job, reason, *mentions):
    why = drover.json("why", job)
    assert why["reason"] == reason, why
    assert all(str(word) in why["message"] for word in mentions), why
    assert why["message"].endswith(why["command"] or "")
    return why


def paste(drover, why):
    """The command must work as it stands, in a shell that knows nothing of our directory."""
    drover.run("sh", "-c", why["command"], env={"DROVER_DIR": None})


def test_no_worker_serves_the_queue(drover):
    drover.start("--queue", "default")
    done = drover.ctl("submit", "noop", "--queue", "video")
    assert "video" in done.stderr
    assert explain(drover, int(done.stdout), "no_worker", "video")["command"]
    health = drover.check("queue_health")
    assert health["status"] == "fail" and "video" in health["message"]
    assert drover.ctl("submit", "noop").stderr == ""

    drover.workerd("--queue", "video")
    drover.wait_state(int(done.stdout), "completed")
    drover.ctl("doctor")


def test_no_worker_knows_the_task(drover):
    done = drover.start().ctl("submit", "mial")
    assert "mial" in done.stderr
    explain(drover, int(done.stdout), "no_worker", "mial")


def test_running_no_slot_lock_and_dependency(drover):
    worker = drover.start("--no-worker").fake_worker(tasks=["hog"])
    hog = drover.add("hog", lock="the-lock")
    run = worker.take()
    explain(drover, hog, "running")
    explain(drover, drover.add(), "no_slot", hog, "hog")
    explain(drover, drover.add(lock="the-lock"), "lock", "the-lock", hog, "hog")
    explain(drover, drover.add(after=[hog]), "dependency", hog)
    drover.add_many(4)

    groups = drover.json("why")["groups"]
    assert {group["reason"]: group["count"] for group in groups} == \
        dict(no_slot=5, lock=1, dependency=1)
    worker.done(run)
    explain(drover, hog, "finished", "completed")
    drover.refused("not_found", "why", 999)


def test_delay_and_backoff(drover):
    worker = drover.start("--no-worker").fake_worker()
    explain(drover, drover.add(delay_ms=HOUR), "delay")
    job = drover.add(backoff_delay_ms=HOUR)
    worker.done(worker.take(), "failed", error="no luck")
    explain(drover, job, "backoff", "no luck")


def test_a_paused_queue(drover):
    name = "it's a $(queue)"
    drover.start().ctl("queue", "pause", name)
    job = drover.add(queue=name)
    paste(drover, explain(drover, job, "queue_paused", name))
    drover.wait_state(job, "completed")


@pytest.mark.parametrize("option, value", [("--max-running", "1"), ("--rate", "1/1h")])
def test_a_limit(drover, option, value):
    worker = drover.start("--no-worker").fake_worker(slots=2)
    drover.ctl("queue", "set", "default", option, value)
    job = drover.add_many(2)[1]
    worker.take()
    paste(drover, explain(drover, job, "limit", option))
    assert worker.take()["id"] == job


def test_a_gate(drover):
    job = drover.start("--allow-shell-jobs").submit("--shell", "droverctl gate ship -m 'Ship it?'")
    drover.wait_state(job, "paused")
    paste(drover, explain(drover, job, "gate", "ship", "Ship it?"))
    drover.wait_state(job, "completed")


def test_an_absent_host(drover):
    job = drover.start().add(host="far")
    explain(drover, job, "host_absent", "far")
    assert drover.check("queue_health")["status"] == "fail"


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


def test_a_healthy_installation(drover):
    drover.start().wait_state(drover.add(), "completed")
    drover.add(delay_ms=HOUR)
    checks = {check["name"]: check["status"] for check in drover.json("doctor")["checks"]}
    assert checks == dict.fromkeys(
        ["supervisor", "store", "workers", "schedules", "audit", "queue_health"], "ok")


def test_doctor_names_the_five_worst_piles_over_the_threshold(drover):
    worker = drover.start("--no-worker").fake_worker(tasks=[f"pile{n}" for n in range(10, 18)])
    drover.add()
    worker.take()
    drover.add_many(10, "pile10")
    assert drover.check("queue_health")["status"] == "ok"
    assert drover.check("queue_health",
                        env={"DROVER_QUEUE_WAITING_THRESHOLD": "9"})["status"] == "warn"
    for count in range(11, 18):
        drover.add_many(count, f"pile{count}")
    named = set(re.findall(r"pile(\d+)", drover.check("queue_health")["message"]))
    assert named == {"13", "14", "15", "16", "17"}


@pytest.mark.stores("sqlite")
def test_doctor_warns_of_a_job_running_over_an_hour(drover, clock):
    drover.env.update(clock.env)
    worker = drover.start("--no-worker").fake_worker(tasks=["slow"])
    job = drover.add("slow", timeout_ms=0)
    worker.take()
    clock.step(3700)
    health = drover.check("queue_health")
    assert health["status"] == "warn" and f"cancel {job}" in health["message"]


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


def test_stats(drover):
    worker = drover.start("--no-worker").fake_worker(tasks=["a", "b"])
    for name, outcome, ms in ("a", "succeeded", 100), ("a", "failed", 300), ("b", "succeeded", 7):
        drover.add(name, max_attempts=1)
        worker.done(worker.take(), outcome, duration_ms=ms)
    names = {row["name"]: row for row in drover.json("stats")["names"]}
    assert names.keys() == {"a", "b"}
    assert names["a"].items() >= dict(attempts=2, succeeded=1, failed=1, avg_ms=200,
                                      max_ms=300).items()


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


def test_hosts(drover):
    drover.start("--concurrency", 3, "--queue", "q")
    [host] = wait_until(lambda: [h for h in drover.json("hosts")["hosts"] if h["workers"]])
    assert host.items() >= dict(host=socket.gethostname(), pid=drover.pid, alive=True,
                                this_host=True).items()
    assert [(worker["slots"], worker["queues"]) for worker in host["workers"]] == [(3, ["q"])]


def test_metrics_count_and_promtool_accepts_them(drover):
    def samples(*words):
        return [float(line.split()[-1]) for line in text.splitlines()
                if not line.startswith("#") and all(word in line for word in words)]

    worker = drover.start("--no-worker").fake_worker(queues=["default"])
    for outcome in "succeeded", "succeeded", "unrecoverable":
        drover.add()
        worker.done(worker.take(), outcome, duration_ms=1500)
    drover.add_many(7, queue='odd "q" \\')
    text = drover.ctl("metrics").stdout
    drover.run("promtool", "check", "metrics", input=text)
    assert 7 in samples(r'queue="odd \"q\" \\"', 'state="waiting"')
    assert len(samples("oldest", "odd")) == 1
    assert sum(samples('outcome="succeeded"', "_total")) == 2
    assert sum(samples("duration", "_sum")) == 4.5


def test_metrics_fold_queues_past_their_budget(drover):
    drover.start("--no-worker")
    drover.ctl("submit", "--batch", "-",
               input="".join(f'{{"name": "noop", "queue": "{n:0200}"}}\n' for n in range(300)))
    text = drover.ctl("metrics").stdout
    drover.run("promtool", "check", "metrics", input=text)
    waiting = [int(line.split()[-1]) for line in text.splitlines() if 'state="waiting"' in line]
    assert len(waiting) < sum(waiting) == 300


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


@pytest.mark.all_stores
def test_why_names_a_hung_job_in_a_queue_that_had_a_trickle_of_short_ones(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 1)
    for _ in range(5):
        drover.wait_state(drover.add(), "completed")
    hung = drover.add(argv=["sleep", "600"])
    drover.wait_state(hung, "running")
    drover.sql(f"UPDATE attempt SET duration_ms = 5, "
               f"finished_at = finished_at - ({hung} - job_id) * 60000 WHERE job_id < {hung}")
    drover.sql(f"UPDATE job SET started_at = started_at - 50000 WHERE id = {hung}")
    assert drover.why(drover.add())["command"].endswith(f"cancel {hung}")
