"""From the last release's programs to today's: in place, and beside each other on PostgreSQL.

Once today's programs have migrated a store, the release goes on over the connections that it has,
but makes no new one.  So the old host always starts first, as it does in a real upgrade.
"""

import os
import shutil
from collections import Counter
from pathlib import Path

import psutil
import pytest

from harness import (Drover, alive, in_parallel, kill, parse_time, programs, wait_gone,
                     wait_until)
from harness.workflows import me, refusal, suspend

RELEASE = Path(os.environ["RELEASE_BUILD"])
FLAGS = "--allow-shell-jobs", "--concurrency", 2

on_postgres = pytest.mark.stores("postgres", "pgbouncer")


class Installed(Drover):
    """A host with an installation of its own, which at first is the release."""

    def __init__(self, scratch, name, url):
        super().__init__(scratch, name, url)
        self.bin = scratch / f"bin-{name}"
        self.bin.mkdir()
        self.env["PATH"] = f"{self.bin}:{os.environ['PATH']}"
        self.install(RELEASE)

    def install(self, build):
        """By renaming over the old files, as a package manager does."""
        for name in "droverctl", "drover-supervisord", "drover-workerd":
            shutil.copy(build / name, self.bin / "new")
            (self.bin / "new").replace(self.bin / name)

    def ctl(self, *args, **options):
        return self.run(self.bin / "droverctl", *args, **options)

    def upgrade(self):
        pid = self.pid
        self.install(programs.BUILD)
        self.ctl("restart")
        assert self.pid == pid and self.runs_installed(pid)

    def runs_installed(self, pid):
        return os.path.samefile(f"/proc/{pid}/exe", self.bin / Path(psutil.Process(pid).exe()).name)


@pytest.fixture
def old(scratch, database, hosts):
    """Started.  The fixture hosts is there to end the processes before the database goes."""
    host = Installed(scratch, "old", database and database.url)
    host.start(*FLAGS)
    host.wait_state(host.add(), "completed")  # by when it has made its connections
    yield host
    host.close()


@pytest.fixture
def new(old, hosts):
    """Today's programs, started after the release's on the same database."""
    host = hosts("new").start(*FLAGS)
    versions = {each["host"]: each["version"] for each in host.json("hosts")["hosts"]}
    assert versions["old"] != versions["new"], "configure.ac still has the release's version"
    return host


def start_long_job(host, latch):
    """It has finished one step, and goes on to another when the latch opens."""
    job = host.submit("--lock", "long", "--shell", f"""set -e
        droverctl step one -- echo before
        {latch.script}
        droverctl step two -- echo after""")
    return job, latch.pids()[0]


def finish_long_job(host, latch, job, pid):
    behind = host.add(lock="long")
    host.wait_state(host.add(host=host.name), "completed")
    assert alive(pid) and (host.state(job), host.state(behind)) == ("running", "blocked")
    latch.open()
    assert [step["name"] for step in host.wait_state(job, "completed")["steps"]] == ["one", "two"]
    assert host.outcomes(job) == ["succeeded"] and latch.pids() == [pid]
    assert host.ctl("logs", job).stdout == "before\nafter\n"
    host.wait_state(behind, "completed")


@pytest.mark.stores("sqlite", "postgres", "pgbouncer")
def test_an_upgrade_in_place_disturbs_no_running_job(old, latch):
    job, pid = start_long_job(old, latch)
    waiter = old.spawn(RELEASE / "droverctl", "wait", job)
    workers = old.worker_pids()
    old.upgrade()
    old.wait_state(int(old.run(RELEASE / "droverctl", "submit", "noop").stdout), "completed")
    finish_long_job(old, latch, job, pid)
    assert waiter.wait(30) == 0
    wait_gone(*workers)
    wait_until(lambda: not set(old.worker_pids()) & set(workers))
    assert {old.runs_installed(worker) for worker in old.worker_pids()} == {True}


@pytest.mark.stores("sqlite", "postgres")
def test_a_new_supervisor_adopts_the_job_of_an_old_one_that_was_killed(old, latch):
    job, pid = start_long_job(old, latch)
    supervisor = old.pid
    kill(supervisor)
    wait_gone(supervisor)
    old.install(programs.BUILD)
    finish_long_job(old.start(*FLAGS), latch, job, pid)


@on_postgres
def test_hosts_upgrade_one_at_a_time_under_a_running_job(old, hosts, latch):
    job, pid = start_long_job(old, latch)
    new = hosts("new").start(*FLAGS)
    assert new.state(job) == "running"
    old.wait_state(new.add(host="old"), "completed")
    old.upgrade()
    finish_long_job(old, latch, job, pid)


@on_postgres
def test_each_host_runs_and_shows_the_jobs_of_the_other(old, new):
    for submitter, runner in (old, new), (new, old):
        parent = submitter.submit("--host", runner.name, "--idempotency-key", runner.name,
                                  "--shell", "droverctl step a -- echo a; droverctl gate g")
        child = runner.add(after=[parent], host=submitter.name)
        assert runner.add(idempotency_key=runner.name) == parent
        submitter.wait_state(parent, "paused")
        submitter.ctl("approve", parent, "-m", "yes")
        runner.wait_state(child, "completed")
        assert {attempt["host"] for attempt in submitter.get(parent)["attempts"]} == {runner.name}
        assert submitter.ctl("logs", parent).stdout == "a\nyes\n"


@on_postgres
def test_both_drain_one_queue_and_claim_each_job_once(old, new, latch):
    new.ctl("queue", "pause", "default")
    jobs = old.add_many(4, "held", shell=latch.script, host="any", priority=-1)
    jobs += sum(in_parallel(lambda host: host.add_many(500), [old, new]), [])
    old.ctl("queue", "resume", "default")
    latch.pids(4)  # which takes every slot of both
    latch.open()
    old.ctl("wait", "--all")
    for host in old, new:
        host.stop()
    claims = [[line["job_id"] for line in host.audit("jobs", event="claimed")
               if line["job_id"] >= jobs[0]]
              for host in (old, new)]
    assert all(claims) and Counter(sum(claims, [])) == Counter(jobs)


@on_postgres
@pytest.mark.parametrize("keys", [dict(lock="one"), dict(queue="narrow")], ids=["lock", "limit"])
def test_locks_and_limits_hold_across_them(old, new, exclusive, keys):
    def submit(host):
        return [host.add("alone", shell=exclusive.script("sleep 0.05"), host=runner, **keys)
                for runner in ("old", "new", "any") * 3]

    new.ctl("queue", "set", "narrow", "--max-running", 1)
    jobs = sum(in_parallel(submit, [old, new]), [])
    new.ctl("wait", "--all")
    assert sorted(exclusive.starts()) == sorted(jobs)


@on_postgres
def test_the_old_host_gets_no_job_that_it_would_ignore_part_of(old, hosts):
    new = hosts("new").start("--no-worker")
    worker = new.fake_worker(tasks=["flow"], kinds=[])
    sleeper = new.add("flow")
    run = worker.take()
    assert "host old" in refusal(worker.call, "submit", **me(run), child="s", name="noop").message
    suspend(worker, run, "await", name="e")
    worker.close()
    assert "host old" in new.refused("wrong_state", "queue", "set", "q", "--group-max-running", 1)

    old_worker = old.fake_worker(tasks=["flow"], kinds=[], slots=10)
    kept = [sleeper] + [new.add("flow", **keys) for keys in (
        dict(group="g"), dict(expires_ms=3_600_000), dict(hold_on_failure=True))]
    new.ctl("send", sleeper, "e")
    debounced = new.add("flow", debounce_ms=3_600_000, params=1)
    assert new.add("flow", debounce_ms=1, params=2) == debounced
    assert old_worker.take().items() >= dict(id=debounced, params=2).items()
    assert [new.state(job) for job in kept] == ["waiting"] * 4
    worker = new.fake_worker(tasks=["flow"], kinds=[], slots=10)
    assert sorted(worker.take()["id"] for _ in kept) == kept


@on_postgres
def test_a_tick_fires_once_and_either_host_fires_it(old, new):
    def ticks(host, name):
        return sorted(parse_time(job["tick"]) for job in host.jobs("--name", name))

    def wait_for_more(host):
        for name, count in {name: len(ticks(host, name)) for name in names}.items():
            wait_until(lambda: len(ticks(host, name)) >= count + 2)

    names = [f"s{n}" for n in range(10)]
    for name, host in zip(names, [old, new] * 5):
        host.call("schedule.set", name=name, expr="@every 1s", task="noop", overlap="allow",
                  catch_up="all")
    wait_for_more(new)
    new.stop()
    wait_for_more(old)
    new.start(*FLAGS)
    old.stop()
    wait_for_more(new)
    for name in names:
        found = ticks(new, name)
        assert found == [found[0] + n for n in range(len(found))]


@pytest.mark.stores("postgres")
def test_an_upgrade_mends_an_old_host_that_lost_its_connections(old, hosts, database, latch):
    def version():
        return database.value("SELECT version FROM drover.meta")

    job, pid = start_long_job(old, latch)
    released = version()
    hosts("new").start(*FLAGS)
    database.sql("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
                 "WHERE datname = current_database() AND application_name = 'drover'")
    if version() > released:
        wait_until(lambda: "upgrade Drover" in old.ctl("status").stdout)
    old.upgrade()
    finish_long_job(old, latch, job, pid)
