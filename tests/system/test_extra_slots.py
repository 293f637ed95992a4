"""Jobs that run beyond a worker's slots: those of --on-failure, and those with --no-slot."""

import pytest

from harness import stays, wait_until


def running(drover, name):
    return [job["id"] for job in drover.call("list", name=name, state=["running"])["jobs"]]


@pytest.mark.all_stores
def test_on_failure_jobs_share_one_extra_slot_on_a_host(drover, latch):
    drover.configure("".join(f"[task {name}]\ncommand = {latch.script}\n"
                             for name in ("hang", "tell")))
    drover.start("--workers", 2, "--concurrency", 1, "--on-failure", "tell")
    drover.add_many(2, "hang")
    latch.pids(2)
    doomed = drover.fake_worker(tasks=["doomed"], kinds=[])
    for _ in range(3):
        drover.add("doomed")
        doomed.done(doomed.take(), "unrecoverable")
    latch.pids(3)
    plain = drover.add()
    stays(lambda: len(running(drover, "tell")) == 1 and drover.state(plain) == "waiting", 0.5)
    [first] = running(drover, "tell")
    assert "has 3 slots" in drover.why(drover.jobs("--name", "tell")[0]["id"])["message"]

    drover.ctl("cancel", first)
    latch.pids(4)
    assert len(running(drover, "tell")) == 1 and drover.state(plain) == "waiting"


@pytest.mark.all_stores
def test_no_slot_jobs_neither_wait_for_a_slot_nor_take_one(drover, database, latch):
    drover.configure(f"[task hang]\ncommand = {latch.script}\n")
    drover.start("--concurrency", 1)
    drover.add_many(2, "hang", no_slot=True)
    latch.pids(2)
    drover.wait_state(drover.add(), "completed")
    drover.ctl("restart")
    drover.wait_state(drover.add(), "completed")

    holder = drover.add("hang")
    latch.pids(3)
    waiter = drover.add()
    assert f"has 1 slot for such a job, taken by job {holder} (" in drover.why(waiter)["message"]
    drover.wait_state(drover.submit("noop", "--no-slot"), "completed")
    if database:
        [(answer,)] = database.sql("""SELECT drover.submit('{"name": "noop", "no_slot": true}')""")
        drover.wait_state(answer["id"], "completed")
    assert drover.state(waiter) == "waiting"


def test_only_a_worker_that_offers_it_gets_a_job_beyond_its_slots(drover):
    drover.start("--no-worker")
    plain = drover.fake_worker(tasks=["a"], slots=1)
    drover.add_many(2, "a", no_slot=True)
    generous = drover.fake_worker(tasks=["b"], slots=1, extra_slots=3)
    drover.add_many(5, "b", no_slot=True)
    wait_until(lambda: (plain.pending(), generous.pending()) == (1, 2))
    stays(lambda: (plain.pending(), generous.pending()) == (1, 2), 0.3)
    generous.done(generous.take())
    wait_until(lambda: generous.pending() == 2)
