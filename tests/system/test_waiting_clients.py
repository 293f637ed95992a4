"""Clients that wait or follow are woken by changes, and share what it costs to look for them."""

import pytest

from harness import stays, wait_until


@pytest.mark.stores("postgres")
def test_many_waiters_and_followers_share_one_read(hosts, private_postgres, latch):
    database = private_postgres(log_statement="all").create_database()
    drover = hosts("a", url=database.url).start("--allow-shell-jobs")
    job = drover.submit("--tag", "t", "--shell", f"echo before; {latch.script}; echo after")
    followers = [drover.ctl_spawn("logs", "-f", job) for _ in range(10)]
    assert [follower.stdout.readline() for follower in followers] == ["before\n"] * 10
    client = drover.client()
    waits = [client.send("wait", tag="t") for _ in range(20)]

    def reads():
        log = database.server.log()
        return log.count("count(*), max(id) FROM job"), log.count("stderr_bytes FROM attempt")

    wait_until(lambda: reads()[0] >= 20)
    seen = reads()
    assert seen[1] >= 10
    for _ in range(10):
        drover.wait_state(drover.add(), "completed")
    stays(lambda: reads() == seen, 1)
    latch.open()
    assert all(client.reply(wait)["jobs"]["completed"] == 1 for wait in waits)
    assert [follower.communicate()[0] for follower in followers] == ["after\n"] * 10


@pytest.mark.all_stores
def test_a_wait_counts_matches_that_are_far_apart(drover):
    drover.start("--no-worker")
    worker = drover.fake_worker()
    jobs = []
    for gap in (0, 50_000, 100_000):
        drover.sql(f"SELECT setval('job_id', {gap + 1})" if "DROVER_DATABASE" in drover.env else
                   f"UPDATE meta SET last_id = {gap + 1}")
        jobs.append(drover.add(tags=["t"]))
    assert jobs[2] > 100_000
    client = drover.client()
    waits = [client.send("wait", tag="t") for _ in range(3)]
    assert drover.call("wait", tag="t", timeout_ms=1, partial=True)["total"] == 3
    drover.call("cancel", ids=jobs[2:])
    worker.done(worker.take())
    worker.done(worker.take())
    for wait in waits:
        answer = client.reply(wait)
        assert (answer["jobs"]["completed"], answer["jobs"]["cancelled"]) == (2, 1)


def test_a_follower_is_woken_by_a_start_and_by_output(drover, latch):
    drover.start("--allow-shell-jobs")
    drover.call("queue.pause", queue="default")
    job = drover.submit("--shell", f"{latch.script}; echo late; exec sleep 600")
    client = drover.client()
    started = client.send("logs.wait", id=job, state="waiting")
    assert client.call("logs.wait", id=job, state="waiting", timeout_ms=50) == {}
    assert started not in client._replies
    drover.call("queue.resume", queue="default")
    client.reply(started)
    printed = client.send("logs.wait", id=job, state="running", attempt=1)
    latch.open()
    client.reply(printed)
    assert drover.call("logs", id=job)["stdout"] == "late\n"
