"""Results that arrive together are stored in batches, and on PostgreSQL by a second writer."""

import re
import resource
from pathlib import Path

import pytest

from harness import sanitized, wait_until

BATCH = 200


def take_batch(drover):
    drover.add_many(BATCH)
    worker = drover.fake_worker(slots=BATCH)
    return worker, sorted((worker.take() for _ in range(BATCH)), key=lambda job: job["id"])


def assert_each_finished_once(drover, jobs):
    finished = drover.wait_audit("jobs", len(jobs), event="finished")
    assert sorted(line["job_id"] for line in finished) == [job["id"] for job in jobs]
    assert drover.status()["jobs"]["completed"] == len(jobs)


@pytest.mark.all_stores
def test_a_batch_wakes_its_dependents(drover):
    drover.start("--no-worker")
    worker, jobs = take_batch(drover)
    child = drover.add(after=[jobs[0]["id"], jobs[-1]["id"]])
    worker.succeed_together(jobs)
    assert worker.take()["id"] == child
    assert_each_finished_once(drover, jobs)


@pytest.mark.all_stores
def test_a_job_that_changed_within_a_batch_gets_its_own_end(drover):
    drover.start("--no-worker")
    worker, jobs = take_batch(drover)
    gated, late = jobs[50], jobs[100]
    drover.call("gate", id=gated["id"], attempt=gated["attempt"], name="check")
    drover.client().send("cancel", ids=[late["id"]])
    while worker.expect("job.stop")["id"] != late["id"]:
        pass
    worker.succeed_together(jobs + jobs[:5])
    assert drover.outcomes(gated["id"]) == ["paused"]
    assert drover.outcomes(late["id"]) == drover.outcomes(jobs[0]["id"]) == ["succeeded"]
    counts = drover.status()["jobs"]
    assert (counts["completed"], counts["paused"], counts["running"]) == (BATCH - 1, 1, 0)
    assert len(drover.audit("jobs", event="finished")) == BATCH


@pytest.mark.all_stores
def test_a_second_report_does_not_overtake_a_batch(drover):
    drover.start("--no-worker")
    worker, jobs = take_batch(drover)
    worker.succeed_together(jobs + [jobs[0] | dict(outcome="interrupted")])
    assert drover.outcomes(jobs[0]["id"]) == ["succeeded"]


@pytest.mark.postgres
@pytest.mark.parametrize("deliver", [True, False], ids=["committed", "not-committed"])
def test_the_lost_commit_of_a_batch(hosts, database, proxy, deliver):
    link = proxy(database)
    drover = hosts("a", link.url).start("--no-worker")
    worker, jobs = take_batch(drover)
    sprung = link.lose_commit(b"in-the-batch", deliver)
    worker.succeed_together(jobs, result="in-the-batch")
    assert sprung.is_set()
    assert_each_finished_once(drover, jobs)
    assert database.value("SELECT count(*) FROM drover.batch WHERE node LIKE %s", "%+") > 0


def allow_connections(database, allow):
    database.server.sql(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS {allow}")


@pytest.mark.stores("postgres")
def test_a_batch_is_stored_though_no_new_connection_can_be_made(drover, database):
    drover.start("--no-worker")
    worker, jobs = take_batch(drover)
    allow_connections(database, False)
    worker.succeed_together(jobs)
    assert_each_finished_once(drover, jobs)
    assert "not currently accepting connections" in drover.log()


@pytest.mark.stores("postgres")
def test_a_batch_is_stored_though_no_new_thread_can_be_made(drover):
    if sanitized():
        pytest.skip("a sanitizer needs address space without limit")
    drover.start("--no-worker")
    worker, jobs = take_batch(drover)
    size = int(re.search(r"VmSize:\s+(\d+)", Path(f"/proc/{drover.pid}/status").read_text())[1])
    resource.prlimit(drover.pid, resource.RLIMIT_AS, [size * 1024 + (4 << 20)] * 2)  # no stack fits
    worker.succeed_together(jobs)
    assert_each_finished_once(drover, jobs)


@pytest.mark.slow
@pytest.mark.stores("postgres")
@pytest.mark.parametrize("deliver", [True, False], ids=["committed", "not-committed"])
def test_a_batch_in_doubt_does_not_wait_for_a_new_connection(hosts, database, proxy, deliver):
    link = proxy(database)
    drover = hosts("a", link.url).start("--no-worker")
    worker, jobs = take_batch(drover)
    link.lose_commit(b"in-the-batch", deliver, then=lambda: allow_connections(database, False))
    worker.succeed_together(jobs, result="in-the-batch")
    assert drover.status()["jobs"]["completed"] == BATCH
    allow_connections(database, True)
    assert_each_finished_once(drover, jobs)


@pytest.mark.slow
def test_batches_follow_the_writer_to_a_new_primary(hosts, private_postgres):
    old = private_postgres()
    new = private_postgres(replica_of=old)
    drover = hosts("a", f"{new.url()},{old.dir}").start("--no-worker")
    worker, jobs = take_batch(drover)
    busy = old.sql("SELECT array_agg(pid) FROM pg_stat_activity WHERE application_name = 'drover'")
    worker.succeed_together(jobs[:100])
    [(position,)] = old.sql("SELECT pg_current_wal_lsn()")
    wait_until(lambda: new.sql("SELECT pg_last_wal_replay_lsn() >= %s", position)[0][0])

    # A short outage, which an idle connection sleeps through.
    new.promote()
    old.sql("SELECT pg_terminate_backend(unnest(%s))", busy[0][0])
    drover.add("unserved")
    worker.succeed_together(jobs[100:])
    assert new.sql("SELECT count(*) FROM drover.jobs WHERE state = 'completed'") == [(BATCH,)]


@pytest.mark.postgres
def test_a_statement_that_fails_late_is_blamed_on_its_own_request(drover, database):
    drover.start("--no-worker")
    worker = drover.fake_worker()
    drover.add()
    job = worker.take()
    database.sql("ALTER TABLE drover.attempt ADD CONSTRAINT odd CHECK (outcome <> 'failed')")
    result = worker.send("job.done", id=job["id"], attempt=job["attempt"], outcome="failed")
    wait_until(lambda: "will be tried again" in drover.log())
    assert len(set(drover.add_many(300, "unserved"))) == 300
    database.sql("ALTER TABLE drover.attempt DROP CONSTRAINT odd")
    worker.reply(result)
    assert drover.outcomes(job["id"]) == ["failed"]
