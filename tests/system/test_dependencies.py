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
