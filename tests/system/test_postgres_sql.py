"""drover.submit and drover.jobs, as an application uses them."""

import json

import psycopg2
import pytest

from harness import stays, wait_until

pytestmark = pytest.mark.postgres


def submit(connection, **keys):
    cursor = connection.cursor()
    cursor.execute("SELECT drover.submit(%s)", [json.dumps(keys)])
    return cursor.fetchone()[0]


def test_rolled_back_leaves_nothing_and_committed_runs(drover, database):
    drover.start()
    app = database.connect()
    submit(app, name="noop", lock="l", idempotency_key="k")
    app.rollback()
    assert drover.jobs() == drover.json("locks")["locks"] == []

    answer = submit(app, name="noop", lock="l", idempotency_key="k", params={"a": [1]}, tags=["t"])
    assert answer.items() >= dict(state="waiting", coalesced=False, duplicate=False).items()
    stays(lambda: drover.jobs() == [], 0.1)
    app.commit()
    job = drover.wait_state(answer["id"], "completed")
    assert (job["params"], job["tags"], job["max_attempts"]) == ({"a": [1]}, ["t"], 3)
    assert database.sql("SELECT id, name, queue, state::text, params::jsonb, "
                        "finished_at <= now() FROM drover.jobs") == \
        [(job["id"], "noop", "default", "completed", {"a": [1]}, True)]
    wait_until(lambda: drover.status()["jobs"]["completed"] == 1)


def test_sql_and_the_socket_store_the_same_job(drover, database):
    drover.start("--no-worker")
    app = database.connect(autocommit=True)
    for keys in (dict(name="mail"),
                 dict(name="n", argv=["echo", "é"], host="far", env={"A": "b"}, cwd="/",
                      priority=-2, timeout_ms=5000, at_most_once=True, delay_ms=60000,
                      on_failure="alert"),
                 dict(url="http://127.0.0.1:1/x?secret", headers=["A: b"], body="text"),
                 dict(name="later", at="2999-01-01T00:00:00Z", backoff_type="fixed")):
        ours, theirs = (drover.get(answer["id"])
                        for answer in (drover.call("submit", **keys), submit(app, **keys)))
        for varying in "id", "created_at", "run_at", "user":
            del ours[varying], theirs[varying]
        assert theirs == ours


def test_a_refusal_is_a_value_and_the_transaction_goes_on(drover, database):
    drover.start("--no-worker")
    app = database.connect()
    first = submit(app, name="a", lock="l")["id"]
    assert submit(app, name="a", max_waiting=1).items() >= dict(id=first, coalesced=True).items()
    for code, keys in [
        ("queue_full", dict(name="a", max_waiting=1, on_full="reject")),
        ("lock_in_use", dict(name="b", lock="l", on_conflict="reject")),
        ("not_found", dict(name="b", after=[999])),
        ("invalid", dict()),
        ("invalid", dict(name="")),
        ("invalid", dict(name="b", max_wating=1)),
        ("invalid", dict(name="b", max_waiting=0)),
        ("invalid", dict(name="b", max_waiting=1.5)),
        ("invalid", dict(name="b", priority="high")),
        ("invalid", dict(name="b", priority=10 ** 30)),
        ("invalid", dict(name="b", at="soon")),
        ("invalid", dict(name="b", tags="red")),
        ("invalid", dict(name="b", argv=[1])),
        ("invalid", dict(name="b", argv=["true"], shell="true")),
        ("invalid", dict(name="b", backoff_type="random")),
        ("too_large", dict(name="b", params="x" * (1 << 20))),
    ]:
        error = submit(app, **keys).get("error")
        assert error and error["code"] == code and error["message"], str(keys)[:80]
    app.commit()
    assert [job["id"] for job in drover.jobs()] == [first]


def test_sql_refuses_a_job_that_no_message_could_carry(drover, database):
    drover.start("--no-worker")
    for keys in dict(params=[[]] * 210000), dict(argv=["true"] + [""] * 610000):
        answer = database.value("SELECT drover.submit(%s)", json.dumps(keys | {"name": "noop"}))
        assert answer.get("error", {}).get("code") == "too_large"
    most = json.dumps(dict(name="noop", params=[{"a": 1}] * 90000))
    assert drover.get(database.value("SELECT drover.submit(%s)", most)["id"])["state"] == "waiting"


def test_exact_limits_need_read_committed(drover, database):
    drover.start("--no-worker")
    app = database.connect()
    app.isolation_level = "REPEATABLE READ"
    assert "READ COMMITTED" in submit(app, name="a", max_waiting=1)["error"]["message"]


def test_sql_does_not_get_round_the_shell_guard(drover, database, scratch):
    drover.start()
    answer = submit(database.connect(autocommit=True), name="x", shell=f"touch {scratch}/ran")
    assert "error" in answer or drover.wait_state(answer["id"], "dead")
    assert not (scratch / "ran").exists()


def test_only_those_granted_may_submit_and_the_view_is_read_only(drover, database):
    drover.start("--no-worker").add(url="http://user:hunter2@127.0.0.1:1/", headers=["A: hunter2"])
    role = f"app_{database.name}"
    database.sql(f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA drover TO {role}")
    app = database.connect(autocommit=True)
    app.cursor().execute(f"SET ROLE {role}")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        submit(app, name="noop")
    database.sql(f"GRANT EXECUTE ON FUNCTION drover.submit TO {role}")
    assert submit(app, name="noop")["state"] == "waiting"

    assert "hunter2" not in str(database.sql("SELECT * FROM drover.jobs"))
    for change in "DELETE FROM drover.jobs", "UPDATE drover.jobs SET name = 'x'":
        with pytest.raises(psycopg2.Error):
            database.sql(change)


def test_everything_lives_in_the_schema_drover(drover, database):
    drover.start().add()
    assert database.sql("""
        SELECT DISTINCT nspname FROM pg_namespace n
        WHERE nspname !~ '^(pg_|information_schema)' AND (
            EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid) OR
            EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid))""") == [("drover",)]


def test_a_job_that_arrives_during_a_claim_does_not_start_before_it_was_made(drover, database):
    drover.start("--no-worker")
    worker = drover.fake_worker(slots=2)
    database.sql("""
        CREATE FUNCTION await_second() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE NOT EXISTS (SELECT FROM drover.job WHERE name = 'second') LOOP
                PERFORM pg_sleep(0.01);
            END LOOP;
            RETURN NULL;
        END $$;
        CREATE TRIGGER slow AFTER INSERT ON drover.job FOR EACH ROW WHEN (NEW.name = 'first')
        EXECUTE FUNCTION await_second()""")
    drover.client().send("submit", name="first", task="noop")
    wait_until(lambda: database.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' "
                                    "AND datname = current_database()"))
    submit(database.connect(autocommit=True), name="second", task="noop")
    assert [worker.take()["name"] for _ in range(2)] == ["first", "second"]
    assert database.sql("SELECT started_at >= created_at FROM drover.jobs") == [(True,), (True,)]


def test_indexed_text_has_one_collation(drover, database):
    """PostgreSQL cannot use an index to match a column that has another collation."""
    drover.start()
    assert database.sql("""
        SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indrelid
        WHERE relnamespace = 'drover'::regnamespace
            AND (SELECT oid FROM pg_collation WHERE collname = 'default') = ANY (indcollation)
        """) == []
