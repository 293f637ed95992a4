"""Several supervisors on one database."""

import json
import signal
import time
from collections import Counter

import pytest

from harness import alive, freeze, in_parallel, kill, sanitized, wait_until

pytestmark = pytest.mark.postgres


@pytest.mark.slow
def test_three_supervisors_drain_20000_jobs_each_exactly_once(hosts, database, store):
    def claims():
        return [[line["job_id"] for line in host.audit("jobs", event="claimed")] for host in fleet]

    count = 5000 if sanitized() else 20000
    fleet = [hosts(name).start("--concurrency", 50) for name in "abc"]
    # Only the newest host is sure to know of the others already, and so to notify them.
    # Through PgBouncer a host polls, and so can miss a whole drain that another host began.
    for rounds, first in enumerate(reversed(fleet), 1):
        fleet[1].ctl("queue", "pause", "default")
        fleet[1].ctl("submit", "--batch", "-", input='{"name": "noop"}\n' * count)
        first.ctl("queue", "resume", "default")
        fleet[2].ctl("wait", "--all", "--timeout", "100s", timeout=110)
        if store != "pgbouncer" or all(claims()):
            break
    assert database.sql("SELECT state::text, attempts_made, count(*) FROM drover.jobs "
                        "GROUP BY 1, 2") == [("completed", 1, rounds * count)]
    for host in fleet:
        host.stop()
    of_hosts = claims()
    assert all(of_hosts)
    assert Counter(sum(of_hosts, [])) == Counter(job for job, in
                                                 database.sql("SELECT id FROM drover.jobs"))


def test_limits_keys_and_locks_are_exact_when_hosts_and_sql_race(hosts, database):
    def caller(i):
        if i % 4 < 3:
            return lambda keys, client=fleet[i % 4].client(): client.call("submit", **keys)
        cursor = database.connect(autocommit=True).cursor()
        return lambda keys: (cursor.execute("SELECT drover.submit(%s)", [json.dumps(keys)]),
                             cursor.fetchone()[0])[1]

    fleet = [hosts(name).start("--no-worker") for name in "abc"]
    callers = [caller(i) for i in range(16)]
    for n in range(10):
        answers = in_parallel(lambda call: call(dict(name=f"w{n}", max_waiting=3)), callers)
        assert sum(not answer["coalesced"] for answer in answers) == 3
        answers = in_parallel(lambda call: call(dict(name="k", idempotency_key=f"{n}")), callers)
        assert sum(not answer["duplicate"] for answer in answers) == 1
        assert len({answer["id"] for answer in answers}) == 1
    assert database.value("SELECT count(*) FROM drover.jobs") == 40


@pytest.mark.slow
def test_a_killed_hosts_jobs_run_elsewhere_within_the_lease_plus_2s(hosts, latch):
    flags = "--allow-shell-jobs", "--lease", "3s", "--concurrency", 2
    a, b = hosts("a").start(*flags), hosts("b")
    jobs = [a.add(shell=latch.script, host="any", lock=lock) for lock in "xy"]
    latch.pids(2)
    b.start(*flags)
    a.crash()
    killed = time.monotonic()
    latch.pids(4)
    assert time.monotonic() - killed <= 3 + 2
    latch.open()
    for job in jobs:
        attempts = b.wait_state(job, "completed")["attempts"]
        assert [(each["host"], each["outcome"]) for each in attempts] == \
            [("a", "stalled"), ("b", "succeeded")]
    assert {host["host"]: host["alive"] for host in b.json("hosts")["hosts"]} == \
        dict(a=False, b=True)


@pytest.mark.slow
def test_a_host_cut_off_has_killed_its_jobs_before_another_starts_them(
        hosts, database, proxy, latch, exclusive):
    flags = "--allow-shell-jobs", "--lease", "3s"
    link = proxy(database)
    a = hosts("a", link.url).start(*flags)
    job = a.add(shell="trap '' TERM; " + exclusive.script(latch.script), host="any")
    [first] = latch.pids()
    b = hosts("b").start(*flags)
    link.silence()
    latch.pids(2)
    assert not alive(first)
    assert exclusive.starts() == [job, job]

    link.restore()
    a.wait_state(wait_until(lambda: a.status()["store"]["ok"] and a.add(host="a")), "completed")
    latch.open()
    assert b.wait_state(job, "completed")["stalls"] == 1
    assert b.outcomes(job) == ["stalled", "succeeded"]


@pytest.mark.slow
def test_a_frozen_supervisors_jobs_are_killed_by_their_keepers(hosts, latch, exclusive):
    flags = "--allow-shell-jobs", "--lease", "3s"
    a = hosts("a").start(*flags)
    job = a.add(shell=exclusive.script(latch.script), host="any")
    latch.pids()
    b = hosts("b").start(*flags)
    freeze(a.pid)
    latch.pids(2)
    kill(a.pid, signal.SIGCONT)
    a.wait_state(wait_until(lambda: a.status()["store"]["ok"] and a.add(host="a")), "completed")
    latch.open()
    b.wait_state(job, "completed")
    assert exclusive.starts() == [job, job]


def test_placement(hosts):
    a, b = (hosts(name).start("--allow-shell-jobs") for name in "ab")
    for args, host in [(["--", "true"], "a"), (["--host", "b", "--", "true"], "b"),
                       (["noop", "--host", "b"], "b"), (["noop", "--lock-path", "."], "a")]:
        job = a.wait_state(a.submit(*args), "completed")
        assert (job["host"], job["attempts"][0]["host"]) == (host, host)
    assert [(host["host"], host["this_host"]) for host in b.json("hosts")["hosts"]] == \
        [("a", False), ("b", True)]

    b.stop()
    job = a.add(host="b")
    assert a.why(job)["reason"] == "host_absent"
    b.start().wait_state(job, "completed")


def test_a_queue_served_only_elsewhere_draws_no_warning(hosts):
    hosts("b").start("--queue", "video")
    a = hosts("a").start("--queue", "default")
    answer = a.json("submit", "noop", "--queue", "video")
    assert not answer.get("warning")
    a.wait_state(answer["id"], "completed")


def test_cancel_wait_and_logs_reach_a_job_on_another_host(hosts, latch):
    a, b = (hosts(name).start("--allow-shell-jobs") for name in ("near", "yonder"))
    job = a.add(shell=f"seq 100000; {latch.script}", host="yonder")
    [pid] = latch.pids()
    wait = a.ctl_spawn("wait", job)
    a.ctl("cancel", job)
    assert not alive(pid)
    assert wait.wait(30) == 1

    whole, tail = b.ctl("logs", job), a.ctl("logs", job)
    assert whole.stdout.split() == [str(n) for n in range(1, 100001)]
    assert tail.stdout == whole.stdout[-65536:] and "yonder" in tail.stderr


def test_a_host_that_stops_hands_its_jobs_over_at_once(hosts, latch):
    a = hosts("a").start("--allow-shell-jobs")
    job = a.add(shell=latch.script, host="any")
    latch.pids()
    b = hosts("b").start("--allow-shell-jobs")
    a.stop("--drain", "0s")
    latch.open()
    b.wait_state(job, "completed")
    assert b.outcomes(job) == ["interrupted", "succeeded"]


def test_two_hosts_of_one_name_do_not_take_each_others_jobs(hosts, latch):
    a, b = hosts("a"), hosts("b")
    job = a.start("--allow-shell-jobs").add(shell=latch.script)
    [pid] = latch.pids()
    b.start("--allow-shell-jobs", "--host-name", "a").wait_state(b.add(), "completed")
    b.stop()
    assert alive(pid)
    latch.open()
    a.wait_state(job, "completed")
    assert a.outcomes(job) == ["succeeded"]


def test_ten_supervisors_start_on_an_empty_database(hosts):
    fleet = [hosts(f"h{n}") for n in range(10)]
    in_parallel(lambda host: host.start("--no-worker"), fleet)
    assert len({host.add() for host in fleet}) == 10
    assert len(fleet[0].json("hosts")["hosts"]) == 10


@pytest.mark.slow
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
