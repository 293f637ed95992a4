"""The database goes away, fails over, or is held up by someone else."""

import json
import signal
import time

import pytest

from harness import RpcError, alive, stays, wait_until


def wait_store(drover, ok):
    wait_until(lambda: drover.status()["store"]["ok"] == ok)


def assert_reports_the_outage(drover, job):
    began = time.monotonic()
    done = drover.ctl("submit", "noop", "--json", code=None)
    assert json.loads(done.stdout)["error"]["code"] in ("store_unavailable", "outcome_unknown")
    assert time.monotonic() - began < 20
    wait_store(drover, False)
    assert drover.json("status")["store"]["kind"].startswith("postgres")
    assert drover.check("store")["status"] == "fail"
    assert drover.why(job)["reason"] == "store"


@pytest.mark.slow
def test_down_at_start(hosts, private_postgres):
    server = private_postgres()
    server.stop()
    drover = hosts("a", server.url()).start()
    assert_reports_the_outage(drover, 1)
    server.start()
    wait_store(drover, True)
    drover.wait_state(drover.add(), "completed")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shutdown", "crash"])
def test_a_restart_within_the_lease_costs_no_job_and_no_result(
        hosts, private_postgres, latch, scratch, how):
    server = private_postgres()
    drover = hosts("a", server.url()).start("--allow-shell-jobs", "--concurrency", 2)
    long = drover.add(shell=latch.script)
    short = drover.add(shell=f"until [ -e {scratch}/go ]; do sleep 0.05; done; echo late; "
                             f"touch {scratch}/ended")
    [pid] = latch.pids()
    drover.wait_state(short, "running")
    wait = drover.ctl_spawn("wait", long, short)

    server.stop(how)
    (scratch / "go").touch()
    wait_until((scratch / "ended").exists)
    wait_store(drover, False)
    server.start()
    wait_store(drover, True)
    drover.wait_state(short, "completed")
    assert drover.ctl("logs", short).stdout == "late\n"
    assert alive(pid)
    latch.open()
    drover.wait_state(long, "completed")
    assert drover.outcomes(long) == drover.outcomes(short) == ["succeeded"]
    assert wait.wait(30) == 0, wait.stderr.read()


@pytest.mark.slow
@pytest.mark.parametrize("old_primary", ["gone", "read-only"])
def test_a_promoted_replica_takes_over(hosts, private_postgres, latch, old_primary):
    primary = private_postgres()
    replica = private_postgres(replica_of=primary)
    url = f"{primary.url()},{replica.dir}"
    drover = hosts("a", url).start("--allow-shell-jobs", "--concurrency", 2)
    pid = drover.pid
    job = drover.add(shell=latch.script)
    latch.pids()
    assert drover.state(job) == "running"  # so that the connection for reads is open too
    [(position,)] = primary.sql("SELECT pg_current_wal_lsn()")
    wait_until(lambda: replica.sql("SELECT pg_last_wal_replay_lsn() >= %s", position)[0][0])

    if old_primary == "gone":
        primary.stop(signal.SIGQUIT)
    else:
        primary.sql("ALTER SYSTEM SET default_transaction_read_only = on")
        primary.sql("SELECT pg_reload_conf()")
        wait_until(lambda: primary.sql("SHOW transaction_read_only") == [("on",)])
    replica.promote()
    latch.open()
    wait_until(lambda: replica.sql("SELECT state::text FROM drover.jobs") == [("completed",)])
    drover.wait_state(drover.add(), "completed")
    assert drover.outcomes(job) == ["succeeded"] and drover.pid == pid


@pytest.mark.slow
@pytest.mark.postgres
@pytest.mark.parametrize("fault", ["silence", "cut"])
def test_a_broken_link_delays_results_and_loses_none(hosts, database, proxy, latch, fault):
    link = proxy(database)
    drover = hosts("a", link.url).start("--allow-shell-jobs", "--lease", "2m")
    job = drover.add(shell=latch.script)
    latch.pids()
    getattr(link, fault)()
    latch.open()
    assert_reports_the_outage(drover, job)
    link.restore()
    wait_store(drover, True)
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]


@pytest.mark.slow
@pytest.mark.postgres
def test_requests_are_refused_while_a_commit_is_in_doubt(hosts, database, proxy):
    link = proxy(database)
    drover = hosts("a", link.url).start("--no-worker")
    lost = link.lose_commit(b"in-doubt", then=link.cut)
    drover.client().send("submit", name="in-doubt")
    assert lost.wait(30)
    drover.refused("store_unavailable", "submit", "behind-it", timeout=20)
    link.restore()
    wait_store(drover, True)
    drover.add("later")
    assert [job["name"] for job in drover.jobs()] == ["later", "in-doubt"]


@pytest.mark.slow
@pytest.mark.postgres
def test_stop_does_not_hang_on_a_store_that_is_away(hosts, database, proxy, latch):
    link = proxy(database)
    drover = hosts("a", link.url).start("--allow-shell-jobs", "--lease", "3s")
    job = drover.add(shell=latch.script)
    latch.pids()
    link.cut()
    drover.stop("--drain", "0s")
    assert drover.processes() == []
    link.restore()
    latch.open()
    drover.start("--allow-shell-jobs").wait_state(job, "completed")


@pytest.mark.postgres
@pytest.mark.parametrize("deliver", [True, False], ids=["committed", "not-committed"])
def test_a_lost_commit_strands_and_doubles_nothing(hosts, database, proxy, deliver):
    link = proxy(database)
    drover = hosts("a", link.url).start("--no-worker")
    worker = drover.fake_worker(tasks=["marked"])

    sprung = link.lose_commit(b"in-the-submit", deliver)
    job = drover.add("marked", params="in-the-submit")
    assert sprung.is_set()
    behind = drover.add("marked", after=[job])
    run = worker.take()

    # This commit holds a result, and the claim for the slot that it frees.
    sprung = link.lose_commit(b"in-the-result", deliver)
    worker.done(run, result="in-the-result")
    assert sprung.is_set()
    worker.done(worker.take())
    assert [found["id"] for found in drover.jobs()] == [behind, job]
    assert drover.outcomes(job) == drover.outcomes(behind) == ["succeeded"]
    for event in "submitted", "claimed", "finished":
        assert len(drover.wait_audit("jobs", 2, event=event)) == 2


@pytest.mark.slow
@pytest.mark.postgres
def test_a_commit_that_cannot_be_checked_is_outcome_unknown(hosts, database, proxy):
    link = proxy(database)
    drover = hosts("a", link.url).start()
    link.lose_commit(b"marked", then=link.cut)
    drover.refused("outcome_unknown", "submit", "noop", "--params", '"marked"')
    link.restore()
    wait_until(lambda: database.sql("SELECT state::text FROM drover.jobs") == [("completed",)])


@pytest.mark.slow
@pytest.mark.postgres
def test_a_full_disk_met_on_the_way_to_a_commit_is_an_outage(drover, database):
    drover.start()
    drover.wait_state(drover.add(), "completed")
    database.sql("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
                 "$$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$; "
                 "CREATE TRIGGER no_room BEFORE INSERT ON drover.tally EXECUTE FUNCTION no_room()")
    drover.refused("store_unavailable", "submit", "noop", timeout=20)
    assert "the store is unavailable: No space left on device" in drover.log()
    database.sql("DROP TRIGGER no_room ON drover.tally")
    drover.wait_state(drover.add(), "completed")
    assert len(drover.jobs()) == 2


@pytest.mark.slow
@pytest.mark.postgres
def test_someone_holds_a_running_jobs_row(drover, database, latch):
    drover.start("--allow-shell-jobs", "--lease", "3s", "--concurrency", 3)
    held = drover.add(shell=latch.script)
    delayed = drover.add(delay_ms=1000)
    latch.pids()
    other = database.connect()
    other.cursor().execute("SELECT FROM drover.job WHERE id IN %s FOR UPDATE", [(held, delayed)])
    bystander = drover.add(shell="sleep 4")
    latch.open()

    wait_until(lambda: str(other.get_backend_pid()) in drover.ctl("doctor", code=None).stdout)
    drover.wait_state(drover.add(delay_ms=1), "completed")
    drover.wait_state(bystander, "completed")
    assert drover.state(held) == "running"
    other.rollback()
    drover.ctl("wait", held, delayed, "--timeout", "30s")
    assert drover.outcomes(held) == drover.outcomes(bystander) == ["succeeded"]


@pytest.mark.slow
@pytest.mark.postgres
@pytest.mark.parametrize("keys", [dict(max_waiting=1), dict(idempotency_key="k"), dict(lock="l")],
                         ids=lambda keys: next(iter(keys)))
def test_someone_leaves_a_submit_uncommitted(drover, database, keys):
    drover.start()
    other = database.connect()
    other.cursor().execute("SELECT drover.submit(%s)", [json.dumps(keys | {"name": "mail"})])
    client = drover.client()
    rival = client.send("submit", name="mail", **keys)
    drover.wait_state(drover.add(), "completed")
    wait_until(lambda: str(other.get_backend_pid()) in drover.ctl("doctor", code=None).stdout)
    other.commit()
    try:
        client.reply(rival)
    except RpcError as error:
        assert error.code == "store_unavailable"
        drover.add("mail", **keys)
    assert sorted(job["state"] for job in drover.jobs("--name", "mail")) == \
        ["blocked"] * ("lock" in keys) + ["waiting"]


@pytest.mark.slow
@pytest.mark.stores("postgres")
def test_claims_stay_cheap_beside_an_open_transaction(hosts, private_postgres):
    def pages_to_run_some_jobs():
        """Counted by the server, so a busy machine does not decide."""
        server.sql("SELECT pg_stat_statements_reset()")
        for _ in range(30):
            drover.call("wait", id=drover.add())
        return server.sql("SELECT sum(shared_blks_hit + shared_blks_read) "
                          "FROM pg_stat_statements")[0][0]

    server = private_postgres(shared_preload_libraries="pg_stat_statements")
    server.sql("CREATE EXTENSION pg_stat_statements")
    drover = hosts("a", server.url()).start("--concurrency", 100)
    drover.call("wait", ids=drover.add_many(1000))
    other = server.connect(autocommit=False)
    other.cursor().execute("SELECT txid_current()")
    before = pages_to_run_some_jobs()
    drover.ctl("submit", "--batch", "-", input='{"name": "noop"}\n' * 15000)
    drover.ctl("wait", "--all")
    pages_to_run_some_jobs()
    assert pages_to_run_some_jobs() < 2 * before
    other.close()


def test_commits_are_durable_whatever_the_server_says(hosts, private_postgres):
    server = private_postgres(synchronous_commit="off", wal_writer_delay="10s",
                              wal_writer_flush_after="1GB", wal_buffers="16MB")
    drover = hosts("a", server.url()).start("--no-worker")
    jobs = [drover.add() for _ in range(5)]
    server.stop(signal.SIGQUIT)
    drover.crash()
    assert server.start().sql("SELECT id FROM drover.jobs ORDER BY id") == [(job,) for job in jobs]


@pytest.mark.stores("postgres")
def test_the_databases_clock_decides(hosts, clock, latch):
    a = hosts("a").start("--allow-shell-jobs")
    running, delayed = a.add(shell=latch.script), a.add(delay_ms=1800000)
    latch.pids()
    ahead = hosts("b")
    ahead.env.update(clock.env)
    clock.step(3 * 3600)
    ahead.start().wait_state(ahead.add(delay_ms=1, host="b"), "completed")
    stays(lambda: (ahead.state(running), ahead.state(delayed)) == ("running", "delayed"), 0.5)
    assert all(host["alive"] for host in ahead.json("hosts")["hosts"])


@pytest.mark.stores("postgres")
def test_hostile_server_defaults_change_nothing(drover, database):
    for setting in ("default_transaction_isolation = serializable", "search_path = ''",
                    "datestyle = 'German'", "bytea_output = escape", "client_encoding = LATIN1",
                    "standard_conforming_strings = off"):
        database.sql(f"ALTER DATABASE {database.name} SET {setting}")
    drover.start("--allow-shell-jobs")
    job = drover.add("é✓", shell=r"printf '\377\\'", max_waiting=1, lock="a\\b")
    assert drover.wait_state(job, "completed")["name"] == "é✓"
    assert drover.ctl("logs", job, text=False).stdout == b"\xff\\"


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
