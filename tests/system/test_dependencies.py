"""--after: jobs that wait for other jobs."""

import pytest

from harness import wait_until

pytestmark = pytest.mark.all_stores


@pytest.fixture
def worker(drover):
    return drover.start("--no-worker").fake_worker(tasks=["alert"])


def test_after_waits_for_all(drover, worker):
    first, second = drover.add_many(2)
    both = drover.submit("noop", "--priority", -1, "--after", first, "--after", second,
                         "--after", first)
    later = drover.add(after=[first], delay_ms=3600000)
    for job in first, second:
        assert drover.state(both) == "blocked"
        run = worker.take()
        assert run["id"] == job
        worker.done(run)
    assert worker.take()["id"] == both
    assert drover.state(later) == "delayed"
    assert drover.call("submit", name="noop", after=[first])["state"] == "waiting"


def test_a_dead_job_cancels_all_that_is_after_it(drover, worker):
    chain = [drover.add()]
    for _ in range(30):
        chain.append(drover.add(after=chain[-1:], lock="l"))
    worker.done(worker.take(), "unrecoverable")
    drover.ctl("wait", "--all", "--timeout", "30s", code=1)
    for before, job in zip(chain, chain[1:]):
        assert drover.state(job) == "cancelled"
        assert str(before) in drover.get(job)["error"]
    assert drover.json("locks")["locks"] == []

    drover.ctl("retry", *chain[:3])
    for job in chain[:3]:
        run = worker.take()
        assert run["id"] == job
        worker.done(run)


def test_after_a_job_that_already_failed_never_runs(drover, worker):
    failed = drover.add(delay_ms=3600000)
    drover.ctl("cancel", failed)
    job = drover.get(drover.add(after=[failed]))
    assert job["state"] == "cancelled" and str(failed) in job["error"]


def test_deleting_a_completed_job_does_not_strand_what_is_after_it(drover):
    worker = drover.start("--no-worker").fake_worker()
    first, second = drover.add_many(2)
    last = drover.add(after=[first, second])
    worker.done(worker.take())
    drover.ctl("delete", first)
    worker.done(worker.take())
    assert worker.take()["id"] == last


def test_dependents_do_not_run_because_their_failed_parent_was_deleted(drover):
    drover.start()
    parent = drover.add("unserved")
    children = drover.add_many(700, after=[parent])
    client = drover.client()
    for request in client.send("cancel", ids=[parent]), client.send("delete", ids=[parent]):
        client.reply(request)
    assert drover.call("wait", ids=children)["jobs"]["cancelled"] == len(children)
    assert f"job {parent}," in drover.get(children[-1])["error"]
    assert drover.call("why")["groups"] == []

    drover.call("retry", ids=children[-1:])
    drover.wait_state(children[-1], "completed")


@pytest.mark.postgres
def test_many_jobs_behind_a_held_row_cause_no_spin(drover, database):
    def resting():
        return database.value("""
            SELECT bool_and(state = 'idle' AND state_change < now() - interval '70ms')
            FROM pg_stat_activity
            WHERE application_name = 'drover' AND datname = current_database()""")

    drover.start("--no-worker")
    parent = drover.add()
    other = database.connect()
    other.cursor().execute("SELECT FROM drover.job FOR UPDATE")
    children = drover.add_many(200, after=[parent])
    for _ in range(3):
        wait_until(lambda: not resting())
        wait_until(resting)
    other.rollback()
    drover.call("cancel", ids=[parent])
    assert drover.call("wait", ids=children)["jobs"]["cancelled"] == len(children)


def test_after_tag_always_and_dependents(hosts):
    host = hosts("own").start("--no-worker")
    worker = host.fake_worker(tasks=["part"], slots=3)
    *parts, usual, always = [answer["id"] for answer in host.client().call_many("submit", [
        *[dict(name="part", tags=["t"], max_attempts=1)] * 3, dict(name="next", after_tag="t"),
        dict(name="next", after_tag="t", always=True)])]
    host.add("later", tags=["t"])
    last = host.add("next", after=[usual])
    assert host.get(usual)["after"] == parts
    assert "no job has the tag" in host.ctl("submit", "noop", "--after-tag", "nothing",
                                            "--delay", "1h").stderr
    runs = [worker.take() for _ in parts]
    worker.done(runs[2], "failed")
    host.wait_state(last, "cancelled")
    worker.done(runs[1], "failed")
    assert host.state(always) == "blocked"
    worker.done(runs[0])
    host.wait_state(always, "waiting")

    assert host.call("retry", id=parts[2], dependents=True)["count"] == 1
    assert host.call("retry", id=parts[1], dependents=True, dry_run=True)["count"] == 3
    assert host.ctl("retry", parts[1], "--dependents").stdout == "retried 3 jobs\n"
    worker.succeed_together([worker.take(), worker.take()])
    host.wait_state(usual, "waiting")
    assert host.state(last) == "blocked"


@pytest.mark.postgres
def test_two_hosts_end_the_last_two_parents_at_once(hosts):
    a, b = (hosts(name).start("--no-worker") for name in "ab")
    parents = [a.add(host=name) for name in "ab"]
    child = a.add("unserved", after=parents)
    wait_until(lambda: len(a.sql("SELECT * FROM dependency")) == 2)
    workers = [host.fake_worker() for host in (a, b)]
    jobs = [worker.take() for worker in workers]
    a.sql("CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS "
          "$$ BEGIN PERFORM pg_sleep(1); RETURN NULL; END $$; "
          "CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON attempt INITIALLY DEFERRED "
          "FOR EACH ROW EXECUTE FUNCTION linger()")
    for worker, job in zip(workers, jobs):
        worker.send("job.done", id=job["id"], attempt=1, outcome="succeeded")
    a.wait_state(child, "waiting")
