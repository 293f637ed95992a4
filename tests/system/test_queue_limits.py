"""queue pause, resume and set."""

import pytest

from harness import parse_time, stays, wait_until

pytestmark = pytest.mark.all_stores


@pytest.fixture
def fleet(hosts, store):
    return [hosts(name).start("--no-worker") for name in ("a" if store == "sqlite" else "abc")]


def queue(drover, name):
    return next(found for found in drover.json("queue", "list")["queues"] if found["queue"] == name)


def test_a_pause_is_durable_and_stops_only_new_claims_of_that_queue(drover, latch):
    drover.start("--allow-shell-jobs")
    running = drover.add(queue="q", shell=latch.script)
    latch.pids()
    drover.ctl("queue", "pause", "q")
    held = drover.add(queue="q")
    latch.open()
    drover.wait_state(running, "completed")
    drover.crash()

    drover.start().wait_state(drover.add(), "completed")
    assert queue(drover, "q")["paused"] and queue(drover, "q")["jobs"]["waiting"] == 1
    drover.ctl("queue", "resume", "q")
    drover.wait_state(held, "completed")
    drover.wait_audit("jobs", event="queue_changed", queue="q")


def test_settings_are_changed_one_at_a_time(drover):
    drover.start()
    drover.ctl("queue", "set", "q", "--max-running", 2)
    drover.ctl("queue", "set", "q", "--rate", "5/1m")
    drover.ctl("queue", "pause", "q")
    drover.stop()
    found = queue(drover.start(), "q")
    assert (found["max_running"], found["paused"]) == (2, True) and found["rate"]
    drover.ctl("queue", "set", "q", "--max-running", "none", "--rate", "none")
    assert queue(drover, "q").items() >= dict(max_running=None, rate=None, paused=True).items()
    for bad in ["--rate", "5"], ["--rate", "0/1s"], ["--rate", "5/0s"], ["--max-running", "-1"]:
        drover.refused("invalid", "queue", "set", "q", *bad)


def test_max_running_is_exact_across_hosts(fleet):
    def arrived():
        return sum(worker.pending() for worker in workers)

    fleet[0].ctl("queue", "set", "q", "--max-running", 3)
    workers = [host.fake_worker(slots=8, queues=["q"]) for host in fleet]
    for host in fleet:
        host.add_many(10, queue="q")
    for _ in range(3):
        wait_until(lambda: arrived() >= 3)
        stays(lambda: arrived() == 3, 0.2)
        worker = next(worker for worker in workers if worker.pending())
        worker.done(worker.take())
    fleet[-1].ctl("queue", "set", "q", "--max-running", 5)
    wait_until(lambda: arrived() == 5)


def test_jobs_themselves_see_max_running_kept(fleet, exclusive):
    fleet[0].ctl("queue", "set", "default", "--max-running", 1)
    for host in fleet:
        host.workerd("--allow-shell-jobs", "--concurrency", 4)
    jobs = [job for host in fleet
            for job in host.add_many(10, shell=exclusive.script("sleep 0.01"), host="any")]
    fleet[0].ctl("wait", "--all", "--timeout", "50s")
    assert sorted(exclusive.starts()) == jobs


def test_a_full_queue_does_not_hold_up_another(drover):
    drover.start("--no-worker").ctl("queue", "set", "q", "--max-running", 1)
    drover.add_many(50, queue="q", priority=-1)
    drover.add(queue="other")
    worker = drover.fake_worker(slots=2)
    assert {worker.take()["queue"], worker.take()["queue"]} == {"q", "other"}


@pytest.mark.slow
def test_the_rate_holds_in_every_period_across_hosts(fleet):
    fleet[0].ctl("queue", "set", "default", "--rate", "4/500ms")
    for host in fleet:
        host.workerd("--concurrency", 8)
    for host in fleet:
        host.add_many(18 // len(fleet))
    fleet[0].ctl("wait", "--all", "--timeout", "30s")
    starts = sorted(parse_time(job["started_at"]) for job in fleet[0].jobs())
    assert len(starts) == 18
    assert min(fifth - first for first, fifth in zip(starts, starts[4:])) >= 0.499


def test_a_restart_does_not_refill_the_rate(drover):
    drover.start().ctl("queue", "set", "q", "--rate", "2/1h")
    jobs = drover.add_many(3, queue="q")
    drover.ctl("wait", *jobs[:2])
    drover.ctl("delete", *jobs[:2])
    drover.crash()
    drover.start().wait_state(drover.add(), "completed")
    assert drover.state(jobs[2]) == "waiting"
