"""Upgrading a store's tables and functions, while others go on using it."""

import hashlib
import re

import pytest

from harness import programs, wait_until

RELEASED = {
    ("postgres", "migration_1"):
        "b14d7d1546b826570601944c2dc20ffe19dea5a51b3f561f8b61ed339520b1a8",
    ("sqlite", "migration_1"):
        "c5b693873ead9c1874ade9e4b58227470511e7b69b2b275c5d8f51c9187a5405",
}
STATE = "SELECT format, routines_digest, routines_version FROM drover.schema_state"


def released_statements(store):
    """The text that the build embeds, which has no comments and no blank lines."""
    text = (programs.SOURCE / "supervisord/store" / store / "released.sql").read_text()
    parts = re.split(r"(?m)^-- name: (\w+)\n", text)
    return {name: re.sub(r"(?m)^[ \t]*(--.*)?\n", "", sql)
            for name, sql in zip(parts[1::2], parts[2::2])}


def make_format_1(database):
    database.sql("CREATE SCHEMA drover; SET LOCAL search_path = drover; "
                 + released_statements("postgres")["migration_1"] + "UPDATE meta SET version = 1")


def default_name(database):
    """The functions of 0.1.0 give "sh", and later ones "make"."""
    return database.value("""SELECT drover.job_name('{"shell": "FOO=1 make"}')""")


def replace_routines(database, version):
    database.sql("CREATE OR REPLACE FUNCTION drover.job_name(j jsonb) RETURNS text "
                 "LANGUAGE sql AS $$ SELECT 'other' $$; UPDATE drover.schema_state "
                 "SET routines_digest = 'other', routines_version = %s", version)


def test_released_migrations_are_unchanged():
    assert RELEASED == {(store, name): hashlib.sha256(sql.encode()).hexdigest()
                        for store in ("postgres", "sqlite")
                        for name, sql in released_statements(store).items()}


@pytest.mark.postgres
def test_an_upgrade_keeps_grants_and_still_admits_the_first_release(drover, database):
    make_format_1(database)
    role = f"app_{database.name}"
    database.sql(f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA drover TO {role}; "
                 f"GRANT EXECUTE ON FUNCTION drover.submit TO {role}")
    grants = "SELECT proname, proacl::text FROM pg_proc WHERE proacl IS NOT NULL " \
        "AND pronamespace = 'drover'::regnamespace ORDER BY 1"
    before = database.sql(grants)
    app = database.connect(autocommit=True).cursor()
    app.execute(f"""SET ROLE {role}; SELECT drover.submit('{{"shell": "FOO=1 make"}}')""")
    drover.start("--no-worker")
    app.execute("""SELECT drover.submit('{"shell": "FOO=1 make"}')""")
    assert database.sql("SELECT name FROM drover.jobs ORDER BY id") == [("sh",), ("make",)]
    assert before and set(before) <= set(database.sql(grants))
    assert database.value("SELECT version FROM drover.meta") == 1
    assert database.value(STATE) > 1


@pytest.mark.postgres
def test_a_new_store_admits_the_first_release(drover, database):
    drover.start("--no-worker")
    assert database.value("SELECT version FROM drover.meta") == 1


@pytest.mark.postgres
@pytest.mark.parametrize("version, name", [("0.0.9", "make"), (None, "make"), ("10.0.0", "other")])
def test_other_functions_are_replaced_unless_from_a_later_version(drover, database, version, name):
    drover.start("--no-worker").stop()
    replace_routines(database, version or database.sql(STATE)[0][2])
    # An application's open transaction does not hold this up.
    database.connect().cursor().execute("""SELECT drover.submit('{"name": "n"}')""")
    drover.start("--no-worker").add()
    assert default_name(database) == name


@pytest.mark.postgres
def test_a_later_format_is_used_as_it_is_if_it_admits_ours(drover, database):
    drover.start("--no-worker").stop()
    replace_routines(database, "0.0.9")
    database.sql("UPDATE drover.schema_state SET format = 999")
    drover.start("--no-worker").add()
    assert database.sql(STATE) == [(999, "other", "0.0.9")]


@pytest.mark.postgres
def test_a_migration_gives_way_to_a_long_transaction_and_tries_again(drover, database):
    make_format_1(database)
    blocker = database.connect()
    blocker.cursor().execute("LOCK drover.meta IN SHARE MODE")
    drover.supervisord("--no-worker", wait=False)
    wait_until(lambda: database.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' "
                                    "AND datname = current_database()"))
    # This would queue behind a migration that went on waiting for its lock.
    database.sql("SET LOCAL lock_timeout = '10s'; LOCK drover.meta IN SHARE MODE")
    assert default_name(database) == "sh"
    blocker.rollback()
    wait_until(lambda: default_name(database) == "make")
