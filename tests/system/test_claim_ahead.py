"""Jobs that are claimed before a slot is free: nobody can tell, except by the speed.

Commits are made slow, so that such jobs are kept for long enough to be looked at.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from harness import Drover, kill, wait_until

pytestmark = pytest.mark.all_stores

COMMIT_TIME = 0.2
AHEAD = "SELECT id FROM job WHERE state = 'running' AND started_at IS NULL ORDER BY id"
Job = dict[str, Any]


class Busy:
    """A host whose one slot, of a scripted worker, has had short jobs and is now stuck on one.

    running  that job
    done     the ids of the jobs before it
    ahead    the ids of those that have been claimed to follow it
    """

    def __init__(self, drover: Drover, speed: Callable[[float], None]) -> None:
        self.drover, self._speed = drover, speed
        self.done: list[int] = []
        self.ahead: list[int] = []

    def begin(self) -> None:
        self.drover.start("--no-worker", "--lease", "5s")
        self.ids = self.drover.add_many(40, max_stalled=1, tags=["all"])

    def connect(self, **hello: Any) -> None:
        self._speed(COMMIT_TIME)
        self.worker = self.drover.fake_worker(**hello)
        self.running: Job = self.worker.take()

    def next(self) -> Job:
        """Ends the job without waiting for the commit, and takes the next."""
        self.worker.send("job.done", id=self.running["id"], attempt=self.running["attempt"],
                         outcome="succeeded")
        self.done.append(self.running["id"])
        self.running = self.worker.take()
        return self.running

    def crash_and_start(self) -> None:
        kill(self.drover.pid)
        self._speed(0)
        self.drover.start("--no-worker", "--lease", "5s")

    def claimed_ahead(self) -> list[int]:
        return [job for job, in self.drover.sql(AHEAD) if job > self.running["id"]]

    def run_until_ahead(self, **hello: Any) -> "Busy":
        """It stops on a job that was itself claimed ahead."""
        self.connect(**hello)
        while len(self.ahead) < 2:
            self.next()
            self.ahead = self.claimed_ahead()
        return self


@pytest.fixture
def host(request: Any, hosts: Any, database: Any, proxy: Any) -> Iterator[Busy]:
    with contextlib.ExitStack() as stack:
        if database:
            link = proxy(database)
            made = Busy(hosts("a", link.url), lambda time: setattr(link, "delay", time / 8))
            made.drover.sql = hosts("direct").sql
        else:
            stall = request.getfixturevalue("stall")

            def slow_disk(time: float) -> None:
                stack.close()
                stack.enter_context(stall.hold("flushes", time))

            made = Busy(hosts("a"), slow_disk)
            made.drover.env.update(stall.env)
        yield made


@pytest.fixture
def busy(host: Busy) -> Busy:
    host.begin()
    return host.run_until_ahead()


def assert_untouched(drover: Drover, jobs: list[int], state: str = "waiting") -> None:
    ids = ", ".join(map(str, jobs))
    rows = f"SELECT DISTINCT state, attempt, stalls, failures, ran_on FROM job WHERE id IN ({ids})"
    wait_until(lambda: drover.sql(rows) == [(state, 0, 0, 0, None)], 30, lambda: drover.sql(rows))
    assert drover.sql(f"SELECT * FROM attempt WHERE job_id IN ({ids})") == []
    assert not [line for line in drover.audit("jobs", event="claimed") if line["job_id"] in jobs]


def test_jobs_start_in_order_and_share_commits(busy: Busy) -> None:
    while busy.running["id"] != busy.ids[-1]:
        busy.next()
    busy.worker.done(busy.running)
    assert busy.done == busy.ids[:-1]
    attempts = busy.drover.sql(
        "SELECT number, outcome, a.started_at, job.started_at, a.finished_at "
        "FROM attempt a JOIN job ON id = job_id ORDER BY id")
    assert [row[:2] for row in attempts] == [(1, "succeeded")] * len(busy.ids)
    assert all(started == of_job <= finished for *_, started, of_job, finished in attempts)
    assert len({row[-1] for row in attempts}) < len(busy.ids) / 2
    claimed = busy.drover.audit("jobs", event="claimed")
    assert [line["job_id"] for line in claimed] == busy.ids


@pytest.mark.stores("postgres")
def test_a_slow_transaction_does_not_backdate_its_start(host: Busy, database: Any) -> None:
    """The trigger sleeps once in each transaction that stores a result.  For each job that the
    transaction then claims ahead, it notes when the sleep ended: the job cannot have begun sooner.
    """
    host.begin()
    database.sql("""
        CREATE TABLE drover.seen AS SELECT 0::bigint AS id, 0::bigint AS at LIMIT 0;
        GRANT ALL ON drover.seen TO PUBLIC;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.state = 'completed' AND current_setting('test.slept', true)
                    IS DISTINCT FROM txid_current()::text THEN
                PERFORM pg_sleep(0.5), set_config('test.slept', txid_current()::text, true),
                    set_config('test.woke', (1000 * date_part('epoch', clock_timestamp()))
                                            ::bigint::text, true);
            ELSIF NEW.state = 'running' AND NEW.started_at IS NULL
                    AND current_setting('test.slept', true) = txid_current()::text THEN
                INSERT INTO drover.seen VALUES (NEW.id, current_setting('test.woke')::bigint);
            END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER note BEFORE UPDATE ON drover.job FOR EACH ROW EXECUTE FUNCTION note()""")
    host.connect()
    while host.running["id"] != host.ids[-1]:
        host.next()
    host.worker.done(host.running)
    late = database.sql("SELECT started_at - at FROM drover.job JOIN drover.seen USING (id)")
    assert late and min(late)[0] >= 0


def test_it_is_shown_as_waiting_and_goes_back_if_no_slot_comes_free(busy: Busy) -> None:
    drover, job = busy.drover, busy.ahead[-1]
    shown = drover.get(job)
    assert (shown["state"], shown["attempts"], shown["started_at"]) == ("waiting", [], None)
    assert drover.why(job)["state"] == "waiting"
    assert drover.status()["jobs"]["waiting"] >= len(busy.ids) - len(busy.done) - 1
    assert job not in [each["id"] for each in drover.jobs("--state", "running")]
    assert drover.wait_state(busy.running["id"], "running")["started_at"]
    assert_untouched(drover, busy.ahead)
    assert busy.next()["id"] == busy.ahead[0]


def test_answers_about_other_jobs_call_it_waiting_too(host: Busy) -> None:
    drover = host.drover.start("--no-worker")
    keys = {drover.add(idempotency_key=f"k{n}"): f"k{n}" for n in range(30)}
    after = {job: drover.add(after=[job]) for job in keys}
    job = host.run_until_ahead().ahead[-1]
    client = drover.client()
    asked = [client.send("why", id=after[job]), client.send("send", id=job, name="event"),
             client.send("submit", name="noop", idempotency_key=keys[job])]
    why, sent, duplicate = map(client.reply, asked)
    assert "which is waiting" in why["message"]
    assert (sent["state"], duplicate["state"]) == ("waiting", "waiting")


def test_a_crash_charges_nothing_to_a_job_that_never_began(busy: Busy) -> None:
    busy.crash_and_start()
    assert_untouched(busy.drover, busy.ahead)
    assert busy.drover.wait_state(busy.running["id"], "dead")["stalls"] == 1


def test_a_job_that_began_is_adopted_after_a_crash(busy: Busy) -> None:
    job = busy.next()
    busy.crash_and_start()
    worker = busy.drover.fake_worker(running=[dict(id=job["id"], attempt=1)])
    busy.drover.wait_state(job["id"], "running")
    worker.done(job)
    assert busy.drover.outcomes(job["id"]) == ["succeeded"]


@pytest.mark.stores("sqlite")
def test_a_restore_does_not_count_it_as_stalled(busy: Busy, hosts: Any) -> None:
    busy.drover.ctl("backup", "file")
    target = hosts("restored").start("--no-worker")
    stalled = target.json("restore", "file")["stalled"]
    assert stalled == sum(job["stalls"] for job in target.jobs())


def test_after_a_power_cut_it_counts_against_no_limit(busy: Busy) -> None:
    note = busy.drover.dir / "run/started"
    note.write_bytes(b"another boot" + note.read_bytes()[12:])
    busy.crash_and_start()
    for job in busy.ahead:
        wait_until(lambda: busy.drover.outcomes(job) == ["interrupted"])
        shown = busy.drover.get(job)
        assert (shown["state"], shown["stalls"], shown["attempts_made"]) == ("waiting", 0, 0)
        assert "may not have begun" in shown["error"]


@pytest.mark.stores("sqlite")
@pytest.mark.parametrize("leaver", ["worker", "supervisor"])
def test_it_goes_back_when_the_worker_or_the_supervisor_leaves(busy: Busy, leaver: str) -> None:
    if leaver == "worker":
        busy.worker.close()
    else:
        busy.drover.ctl_spawn("stop")
    assert_untouched(busy.drover, busy.ahead)


def cancel(busy: Busy, by: Drover) -> None:
    by.call("cancel", id=busy.ahead[0])
    assert busy.next()["id"] == busy.ahead[1]
    assert_untouched(busy.drover, busy.ahead[:1], "cancelled")


def cancel_waiting(busy: Busy, by: Drover) -> None:
    by.call("cancel", state=["waiting"])
    assert_untouched(busy.drover, busy.ahead, "cancelled")


def edit(busy: Busy, by: Drover) -> None:
    by.call("edit", id=busy.ahead[0], set_priority=1)
    assert busy.next()["id"] == busy.ahead[1]


def pause(busy: Busy, by: Drover) -> None:
    by.call("queue.pause", queue="default")
    assert busy.drover.sql(AHEAD) == []
    other = by.add(queue="other")
    assert busy.next()["id"] == other
    assert_untouched(busy.drover, busy.ahead)


def limit(busy: Busy, by: Drover) -> None:
    by.call("queue.set", queue="default", rate="1/1h")
    assert busy.next()["id"] == busy.ahead[0]
    other = by.add(queue="other")
    assert busy.next()["id"] == other


def urgent(busy: Busy, by: Drover, **options: Any) -> None:
    job = by.add(priority=-1, **options)
    if by is not busy.drover:
        wait_until(lambda: busy.ahead[0] not in busy.claimed_ahead())
    assert [busy.next()["id"] for _ in range(2)] == [job, busy.ahead[0]]


def urgent_at_most_once(busy: Busy, by: Drover) -> None:
    urgent(busy, by, at_most_once=True)


Change = Callable[[Busy, Drover], None]


@pytest.mark.stores("sqlite")
@pytest.mark.parametrize("change", [cancel, cancel_waiting, edit, pause, limit, urgent])
def test_a_change_overtakes_it(busy: Busy, change: Change) -> None:
    change(busy, busy.drover)


@pytest.mark.stores("postgres")
@pytest.mark.parametrize("change", [cancel, edit, pause, urgent, urgent_at_most_once])
def test_so_does_a_change_on_another_host(host: Busy, hosts: Any, change: Change) -> None:
    host.begin()
    other = hosts("b").start("--no-worker")
    change(host.run_until_ahead(), other)


@pytest.mark.stores("postgres")
def test_sql_sees_it_waiting_and_cancels_it(busy: Busy) -> None:
    job = busy.ahead[0]
    assert busy.drover.sql(f"SELECT state FROM jobs WHERE id = {job}") == [("waiting",)]
    [(sent, retried)] = busy.drover.sql(f"SELECT send({job}, 'event'), retry({job})")
    assert sent["state"] == "waiting" and "is waiting" in retried["error"]["message"]
    busy.drover.sql(f"SELECT cancel({job})")
    assert_untouched(busy.drover, [job], "cancelled")


@pytest.mark.stores("postgres")
def test_an_idle_host_gets_the_jobs_of_a_busy_one(host: Busy, hosts: Any) -> None:
    host.begin()
    other = hosts("b").start("--no-worker")
    host.run_until_ahead()
    other.workerd()
    for job in host.ahead:
        [attempt] = other.wait_state(job, "completed")["attempts"]
        assert (attempt["number"], attempt["host"]) == (1, "b")


@pytest.mark.stores("postgres")
def test_another_host_takes_it_from_a_dead_one_at_no_charge(host: Busy, hosts: Any) -> None:
    host.begin()
    host.run_until_ahead()
    kill(host.drover.pid)
    other = hosts("b").start()
    other.call("queue.pause", queue="default")
    other.call("queue.resume", queue="default")
    for job in host.ahead:
        assert other.wait_state(job, "completed")["stalls"] == 0
        assert other.outcomes(job) == ["interrupted", "succeeded"]


def assert_never_ahead(host: Busy, jobs: list[int]) -> None:
    """A job that is claimed for a free slot has its start stored before it is sent."""
    started = "SELECT id FROM job WHERE state = 'running' AND started_at IS NOT NULL"
    while host.running["id"] != jobs[-1]:
        if host.next()["id"] in jobs:
            assert (host.running["id"],) in host.drover.sql(started)
        assert not set(host.claimed_ahead()) & set(jobs)


NEVER_AHEAD: dict[str, Job] = dict(
    once=dict(at_most_once=True), lock=dict(lock="l"), group=dict(group="g"),
    coalescing=dict(max_waiting=9), expiring=dict(expires_ms=60_000), rate=dict(queue="rated"),
    limit=dict(queue="limited"), debounced=dict(debounce_ms=1))


@pytest.mark.parametrize("kind", NEVER_AHEAD)
def test_some_jobs_wait_for_a_free_slot_and_keep_their_place(host: Busy, kind: str) -> None:
    options = NEVER_AHEAD[kind]
    drover = host.drover.start("--no-worker")
    drover.call("queue.set", queue="rated", rate="100/1s")
    drover.call("queue.set", queue="limited", max_running=5)
    before, special = drover.add_many(6), drover.add_many(1, **options)
    drover.add_many(20)
    host.connect()
    assert_never_ahead(host, special)
    assert host.done == before or kind == "group"


def test_a_job_with_no_slot_overtakes_it(host: Busy) -> None:
    host.begin()
    busy = host.run_until_ahead(extra_slots=2)
    job = busy.drover.add(no_slot=True)
    assert busy.worker.take()["id"] == job
    assert busy.drover.get(busy.ahead[0])["state"] == "waiting"


@pytest.mark.stores("sqlite")
def test_long_jobs_get_no_look_ahead(drover: Drover) -> None:
    host = Busy(drover, lambda _: None)
    host.begin()
    with drover.refusing("UPDATE", "job", "new.state = 'running' AND new.started_at IS NULL"):
        host.connect()
        for _ in range(6):
            time.sleep(0.25)
            host.next()
    assert "refused" not in drover.log()


@pytest.mark.stores("postgres")
def test_nothing_is_claimed_ahead_beside_a_host_of_the_last_release(host: Busy) -> None:
    host.begin()
    host.drover.stop()
    host.drover.sql("INSERT INTO node (id, host, pid, version, lease_ms, heartbeat_at, expires_at, "
                    "workers) VALUES ('old', 'old', 1, '0.1.0', 1, 0, 9000000000000, '[]')")
    host.drover.start("--no-worker")
    host.connect()
    assert_never_ahead(host, host.ids[1:8])
