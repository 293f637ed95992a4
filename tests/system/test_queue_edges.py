"""What the queue does when a page of work is not all of it, or the store is not as it was left."""

import json
import re
from pathlib import Path

import pytest

from harness import programs, stays, wait_until


@pytest.mark.all_stores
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


@pytest.mark.all_stores
def test_moving_jobs_does_not_load_their_params(drover):
    def peak():
        status = Path(f"/proc/{drover.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10

    if programs.sanitized():
        pytest.skip("ASan holds on to freed memory")
    drover.start("--no-worker")
    for _ in range(40):
        drover.add(params="x" * 1000000, lock="l")
    before = peak()
    assert drover.call("cancel", name="noop")["count"] == 40
    drover.ctl("prune", "--older-than", "1ms")
    assert peak() - before < 20 << 20


@pytest.mark.postgres
def test_a_claim_that_the_store_lost_is_not_run_twice_at_once(drover, database):
    drover.start("--no-worker")
    worker = drover.fake_worker(slots=2)
    job = drover.add()
    first = worker.take()
    # As a promoted replica has it that missed the claim's commit.
    database.sql("""
        UPDATE drover.job SET state = 'waiting', attempt = 0, started_at = NULL;
        INSERT INTO drover.tally SELECT queue, host, need, s, n
        FROM drover.job, (VALUES ('waiting', 1), ('running', -1)) AS change(s, n)""")
    wait_until(lambda: worker.pending("job.stop") or worker.pending())
    assert worker.pending() == 0
    worker.done(first, "interrupted")
    worker.done(worker.take())
    assert drover.outcomes(job) == ["stalled", "succeeded"]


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


@pytest.mark.postgres
def test_sql_refuses_a_job_that_no_message_could_carry(drover, database):
    drover.start("--no-worker")
    for keys in dict(params=[[]] * 210000), dict(argv=["true"] + [""] * 610000):
        answer = database.value("SELECT drover.submit(%s)", json.dumps(keys | {"name": "noop"}))
        assert answer.get("error", {}).get("code") == "too_large"
    most = json.dumps(dict(name="noop", params=[{"a": 1}] * 90000))
    assert drover.get(database.value("SELECT drover.submit(%s)", most)["id"])["state"] == "waiting"


@pytest.mark.slow
@pytest.mark.postgres
def test_the_first_host_back_from_an_outage_buries_no_shell_job(hosts, database, proxy):
    link, slow_link = proxy(database), proxy(database)
    plain = hosts("a", link.url).start()
    hosts("b", slow_link.url).start("--allow-shell-jobs", "--lease", "2s")
    plain.call("queue.pause", queue="default")
    job = plain.add(shell="true", host="any")
    link.cut()
    slow_link.cut()
    wait_until(lambda: not plain.status()["store"]["ok"] and database.value(
        "SELECT expires_at < extract(epoch FROM now()) * 1000 FROM drover.node WHERE host = 'b'"))
    link.restore()
    wait_until(lambda: plain.status()["store"]["ok"])
    stays(lambda: plain.state(job) == "waiting", 2)
    slow_link.restore()
    plain.call("queue.resume", queue="default")
    plain.wait_state(job, "completed")


@pytest.mark.slow
@pytest.mark.postgres
@pytest.mark.parametrize("dies", ["before", "after"])
def test_a_step_back_of_the_databases_clock_does_not_lengthen_a_lease(hosts, database, dies):
    def set_clock_back():
        database.sql("UPDATE drover.node SET heartbeat_at = heartbeat_at + 3600000, "
                     "expires_at = expires_at + 3600000")

    a = hosts("a").start("--no-worker", "--lease", "2s")
    worker = a.fake_worker()
    job = a.add()
    worker.take()
    if dies == "after":
        set_clock_back()
        wait_until(lambda: database.value(
            "SELECT heartbeat_at <= extract(epoch FROM now()) * 1000 FROM drover.node"))
    a.crash()
    if dies == "before":
        set_clock_back()
    hosts("b").start().wait_state(job, "completed", timeout=15)
