"""PostgreSQL as people have set it up, and as applications lean on it."""

import json

import pytest
from test_migrations import make_format_1

from harness import stays, wait_until
from harness.postgres import Database

pytestmark = pytest.mark.postgres


@pytest.mark.parametrize("published_first", [True, False])
def test_a_publication_of_all_tables(drover, database, published_first):
    if not published_first:
        drover.start()
    database.sql("CREATE PUBLICATION p FOR ALL TABLES")
    drover.start()
    drover.call("queue.set", queue="rated", rate="2/200ms")
    drover.call("wait", ids=drover.add_many(5, queue="rated") + drover.add_many(50),
                timeout_ms=30000)
    assert not database.sql("""
        SELECT relname FROM pg_class c
        WHERE relnamespace = 'drover'::regnamespace AND relkind = 'r' AND relreplident <> 'f'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)""")


@pytest.fixture
def ascii_database(database):
    name = f"{database.name}_ascii"
    database.server.sql(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' TEMPLATE template0")
    with Database(database.server, name) as made:
        yield made


def test_sql_ascii_is_refused_for_a_new_store(hosts, ascii_database):
    done = hosts("a", url=ascii_database.url).ctl("start", code=None)
    assert done.returncode != 0 and "SQL_ASCII" in done.stderr and "UTF8" in done.stderr


def test_in_an_old_sql_ascii_store_a_bad_byte_fails_one_job(hosts, ascii_database):
    make_format_1(ascii_database)
    bad = ascii_database.value(r"""SELECT drover.submit(
        E'{"name": "noop", "max_attempts": 1, "params": "caf\xe9"}'::jsonb) -> 'id'""")
    drover = hosts("a", url=ascii_database.url).start()
    good = drover.add(params="café")
    assert drover.wait_state(good, "completed")["params"] == "café"
    assert "UTF-8" in drover.wait_state(bad, "dead")["error"]
    assert not drover.failures()


@pytest.mark.stores("postgres")
def test_a_role_that_cannot_make_the_schema_is_told_how(hosts, database):
    role = f"plain_{database.name}"
    database.sql(f"CREATE ROLE {role} LOGIN")
    drover = hosts("a", url=database.url.replace("user=drover", f"user={role}"))
    database.sql(drover.refused("invalid", "start").split("run this there: ")[1])
    drover.start()


def test_the_documented_grants_are_enough_without_default_execute(drover, database):
    role = f"app_{database.name}"
    database.sql("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
    drover.start()
    database.sql(f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA drover TO {role}; "
                 f"GRANT EXECUTE ON FUNCTION drover.submit TO {role}; "
                 f"GRANT SELECT ON drover.jobs TO {role}")
    app = database.connect(autocommit=True).cursor()
    app.execute(f"""SET ROLE {role}; SELECT drover.submit('{{"name": "noop", "params": 7}}')""")
    app.execute("SELECT params, * FROM drover.jobs")
    assert app.fetchone()[0] == 7


@pytest.mark.stores("postgres")
def test_libpqs_variables_count(drover, database, proxy):
    drover.start(env={"PGAPPNAME": "billing"})
    assert database.sql("SELECT DISTINCT application_name FROM pg_stat_activity WHERE "
                        "datname = current_database() AND application_name <> ''") == [("billing",)]
    drover.stop()
    link = proxy(database)
    link.silence()
    drover.supervisord(wait=False, env={"DROVER_DATABASE": link.url, "PGCONNECT_TIMEOUT": "60"})
    wait_until(lambda: link.connections)
    stays(lambda: link.connections == 1, 3)  # Drover's own limit is 2 s


def test_a_child_is_cancelled_if_its_parent_dies_and_is_deleted_before_the_commit(drover, database):
    drover.start("--no-worker")
    worker = drover.fake_worker()
    parent = drover.add()
    job = worker.take()
    app = database.connect()
    cursor = app.cursor()
    cursor.execute("SELECT drover.submit(%s)", [json.dumps(dict(name="noop", after=[parent]))])
    child = cursor.fetchone()[0]["id"]
    worker.done(job, "unrecoverable")
    deleting = drover.ctl_spawn("delete", parent)
    wait_until(lambda: deleting.poll() is not None or "delete" in str(drover.status()["stuck"]))
    app.commit()
    assert str(parent) in drover.wait_state(child, "cancelled")["error"]


@pytest.fixture
def small_lock_table(hosts, private_postgres):
    """A host and its database, on a server that has room for about 2,500 locks."""
    database = private_postgres(max_connections=12, max_locks_per_transaction=64).create_database()
    return hosts("a", url=database.url).start("--no-worker"), database


@pytest.mark.stores("postgres")
@pytest.mark.parametrize("count", [4000, pytest.param(13000, marks=pytest.mark.large)])
def test_very_many_keys_in_one_transaction(small_lock_table, count):
    drover, database = small_lock_table
    answers = database.sql("SELECT drover.submit(jsonb_build_object('name', 'noop', "
                           "'idempotency_key', 'k' || n)) FROM generate_series(1, %s) n", count)
    assert len({answer["id"] for answer, in answers}) == count
    assert drover.add(idempotency_key=f"k{count}") == answers[-1][0]["id"]


@pytest.mark.large
@pytest.mark.time_limit(600)
@pytest.mark.stores("postgres")
def test_cancelling_very_many_jobs_with_a_lock_each(small_lock_table):
    drover, database = small_lock_table
    client = drover.client()
    client.sock.settimeout(300)
    answers = client.call_many("submit", [dict(name="noop", lock=f"l{n}") for n in range(20000)])
    assert client.call("cancel", ids=[answer["id"] for answer in answers])["count"] == 20000
    assert "out of shared memory" not in database.server.log()


@pytest.mark.large
def test_very_many_limited_names_in_one_transaction_are_refused_with_the_limit(drover, database):
    drover.start("--no-worker")
    answers = database.sql("SELECT drover.submit(jsonb_build_object('name', 'n' || n, "
                           "'max_waiting', 1)) FROM generate_series(1, 13000) n")
    refusals = [answer["error"] for answer, in answers if "error" in answer]
    assert 7000 < len(refusals) < 8100 and "5000" in refusals[0]["message"]
