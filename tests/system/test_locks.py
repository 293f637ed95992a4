"""One holder at a time."""


import pytest

from harness import RpcError, in_parallel, sanitized, wait_until

pytestmark = pytest.mark.all_stores


@pytest.fixture(params=[1, 3])
def fleet(request, hosts, store):
    """One host, or three; SQLite has no third, so there it is three workers."""
    flags = "--allow-shell-jobs", "--concurrency", 4
    if store == "sqlite":
        return [hosts("a").start(*flags, "--workers", request.param)]
    return [hosts(name).start(*flags) for name in "abc"[:request.param]]


@pytest.fixture
def spellings(scratch):
    """50 ways to write one directory."""
    (scratch / "repo/sub").mkdir(parents=True)
    (scratch / "link").symlink_to("repo")
    (scratch / "deep").symlink_to("repo/sub")
    return [f"{scratch}/{way}{'/' * slashes}" for slashes in range(10)
            for way in ("repo", "link", "repo/sub/..", "deep/..", "./link/../repo/.")]


def race(fleet, spellings, **keys):
    def submit(pair):
        try:
            return pair[0].call("submit", lock_path=pair[1], **keys)["id"]
        except RpcError as error:
            return error.code

    return in_parallel(submit, [(fleet[i % len(fleet)].client(), path)
                                for i, path in enumerate(spellings)])


def test_of_50_submits_with_reject_exactly_one_is_stored(fleet, spellings, latch, scratch):
    answers = race(fleet, spellings, shell=latch.script, on_conflict="reject")
    [job] = fleet[0].jobs()
    assert answers.count(job["id"]) == 1 and answers.count("lock_in_use") == 49
    assert job["lock_path"] == str(scratch / "repo")


@pytest.mark.slow
def test_50_submits_with_wait_all_run_in_order_and_alone(fleet, spellings, exclusive, latch):
    # Whichever host commits first gets the free lock, even if a rival drew a lower id.
    jobs = race(fleet, spellings, shell=exclusive.script(f"{latch.script}; sleep 0.01"))
    latch.pids()
    latch.open()
    fleet[0].ctl("wait", "--all", "--timeout", "55s")
    starts = exclusive.starts()
    assert sorted(starts) == sorted(jobs) and starts[1:] == sorted(starts[1:])
    assert len(fleet) > 1 or starts[0] == min(jobs)
    assert fleet[0].json("locks")["locks"] == []


def test_a_lock_path_is_the_default_directory(drover, spellings, scratch):
    drover.start("--allow-shell-jobs")
    done = drover.ctl("submit", "--follow", "--lock-path", "deep/..", "--", "pwd")
    assert done.stdout == f"{scratch}/repo\n"
    unmade = drover.submit("noop", "--lock-path", "link/unmade/")
    assert drover.get(unmade)["lock_path"] == f"{scratch}/repo/unmade"


def test_the_refusal_fits_the_holders_state(drover):
    def refusal():
        message = drover.refused("lock_in_use", "submit", "x", "--lock=l", "--on-conflict=reject")
        assert "deploy" in message and f"cancel {job}" in message and drover.state(job) in message
        return message

    drover.start("--no-worker")
    job = drover.add("deploy", lock="l")
    refusal()
    worker = drover.fake_worker(tasks=["deploy"])
    run = worker.take()
    assert f"wait {job}" in refusal()
    drover.call("gate", id=job, attempt=run["attempt"], name="go")
    worker.done(worker.expect("job.stop"), "interrupted")
    message = refusal()
    assert f"approve {job}" in message and f"reject {job}" in message
    assert f"wait {job}" not in message
    assert len(drover.jobs()) == 1


def test_a_lock_is_held_through_stalls_and_backoff(drover):
    worker = drover.start("--no-worker").fake_worker(slots=4)
    holder = drover.add(lock="l", backoff_delay_ms=3600000)
    run = worker.take()
    urgent = drover.add(lock="l", priority=-9)
    worker.done(run, "stalled")
    run = worker.take()
    assert run["id"] == holder
    worker.done(run, "failed")

    [lock] = drover.json("locks")["locks"]
    assert lock.items() >= dict(lock="l", held=True, waiting=1, waiters=[urgent]).items()
    assert (lock["holder"]["id"], lock["holder"]["state"]) == (holder, "delayed")
    drover.ctl("cancel", holder)
    assert worker.take()["id"] == urgent


def test_waiters_go_in_queue_order_and_a_retry_goes_to_the_back(drover):
    worker = drover.start("--no-worker").fake_worker(slots=4)
    dead = drover.add(lock="l")
    worker.done(worker.take(), "unrecoverable")
    drover.add(lock="l")
    run = worker.take()
    second, dropped, third = drover.add_many(3, lock="l")
    first = drover.add(lock="l", priority=-1)
    drover.ctl("retry", dead)
    drover.ctl("cancel", dropped)
    for job in first, second, third, dead:
        worker.done(run)
        run = worker.take()
        assert run["id"] == job


def test_a_job_that_is_not_ready_does_not_hold_the_lock(drover):
    drover.start()
    drover.add(lock="l", delay_ms=3600000)
    drover.add(lock="l", after=[drover.add("unserved")])
    drover.wait_state(drover.add(lock="l"), "completed")
    drover.refused("lock_in_use", "submit", "noop", "--lock=l", "--on-conflict=reject")


def test_an_urgent_job_passes_one_that_has_not_been_claimed(drover):
    drover.start("--no-worker")
    drover.add(lock="l")
    urgent = drover.add(lock="l", priority=-1)
    assert drover.fake_worker(slots=2).take()["id"] == urgent


def test_jobs_that_become_ready_together_still_take_turns(drover, exclusive):
    drover.start("--allow-shell-jobs", "--concurrency", 8)
    keys = dict(lock="l", shell=exclusive.script("sleep 0.01"))
    jobs = drover.add_many(5, after=[drover.add(delay_ms=300)], **keys)
    jobs += drover.add_many(5, delay_ms=300, **keys)
    drover.ctl("wait", "--all", "--timeout", "30s")
    assert sorted(exclusive.starts()) == jobs


def test_retry_is_refused_while_its_reject_lock_is_in_use(drover):
    drover.start("--no-worker")
    old = drover.add(lock="l", on_conflict="reject")
    drover.ctl("cancel", old)
    holder = drover.add(lock="l")
    assert str(holder) in drover.refused("lock_in_use", "retry", old)
    assert drover.state(old) == "cancelled"


@pytest.mark.slow
@pytest.mark.time_limit(240)
def test_others_run_past_100000_blocked_jobs(drover):
    """How fast they run is a row of the benchmark."""
    count = 10000 if sanitized() else 100000
    drover.start()
    holder = drover.add("unserved", lock="l")
    drover.ctl("submit", "--batch", "-", input='{"name": "noop", "lock": "l"}\n' * count,
               timeout=200)
    wait_until(lambda: drover.status()["jobs"]["blocked"] == count)
    drover.ctl("wait", *drover.add_many(200), "--timeout", "60s")
    assert drover.status()["jobs"]["waiting"] == 1
    assert drover.json("locks")["locks"][0]["holder"]["id"] == holder
    drover.ctl("cancel", holder)
    wait_until(lambda: drover.status()["jobs"]["blocked"] < count - 20)
