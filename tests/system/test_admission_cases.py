"""The socket and drover.submit() admit the same jobs, as tests/cases/admission.jsonl says.

A case has:
    about    what it shows
    before   jobs that are submitted first, if any
    job      the job
    expect   an "error" code, or keys of the answer and columns of the stored row
    sql      where drover.submit() must differ: "because", and its own "expect"
In any value, "$1" is the id of the first earlier job, "$here" is the host's name, and
{"repeat": [X, N]} is a string or an array N times over.
"""

import contextlib
import itertools
import json
import re
import sqlite3

import pytest

from harness import RpcError, programs

COLUMNS = "name", "queue", "priority", "host", "need", "state", "lock_key", "run_at", "spec"
COLUMNS += "group_key",


@pytest.fixture
def cases():
    lines = (programs.SOURCE / "tests/cases/admission.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture
def fields():
    return re.findall(r'{ "(\w+)", FIELD_', (programs.SOURCE / "proto/job.c").read_text())


@pytest.fixture
def client(drover):
    drover.configure("[task configured]\ncommand = true\nqueue = from-file\n")
    return drover.start("--no-worker", "--allow-shell-jobs", "--host-name", "here").client()


def expand(value, ids=()):
    if isinstance(value, list):
        return [expand(item, ids) for item in value]
    if isinstance(value, dict) and "repeat" in value:
        return expand(value["repeat"][0]) * value["repeat"][1]
    if isinstance(value, dict):
        return {key: expand(item, ids) for key, item in value.items()}
    if isinstance(value, str) and re.fullmatch(r"\$\d", value):
        return ids[int(value[1]) - 1]
    return "here" if value == "$here" else value


def by_socket(client, job):
    try:
        return client.call("submit", **job)
    except RpcError as error:
        return {"error": error.code}


def by_sql(connection, job):
    cursor = connection.cursor()
    cursor.execute("SELECT drover.submit(%s)", [json.dumps(job)])
    answer = cursor.fetchone()[0]
    if "error" in answer:
        assert answer["error"]["message"]
        return {"error": answer["error"]["code"]}
    return answer


def stored(connection, table, job_id):
    cursor = connection.cursor()
    cursor.execute(f"SELECT {', '.join(COLUMNS)} FROM {table} WHERE id = {job_id}")
    row = dict(zip(COLUMNS, cursor.fetchall()[0]))
    return row | {"lock": row["lock_key"], "spec": json.loads(row["spec"])}


def failures(cases, client, submit, read, is_sql):
    for line, case in enumerate(cases, 1):
        ids = [submit(job)["id"] for job in case.get("before", [])]
        job = expand(case["job"], ids)
        expected = expand(case.get("sql", case)["expect"] if is_sql else case["expect"], ids)
        got = submit(job)
        if "id" in got:
            got = read(got["id"]) | got
        if {key: got.get(key) for key in expected} != expected:
            yield f"line {line}, {case['about']}: {str(got)[:300]}"
        elif "id" in got and got["id"] not in ids and "sql" not in case:
            # Each option is kept as it was given, in the spec or in its column.
            kept = {key: value for key, value in job.items()
                    if value is not None and key not in COLUMNS + ("lock_path",)}
            if "after_tag" in job:
                kept["after"] = ids
            if {key: value for key, value in got["spec"].items()
                    if key not in ("lock_path", "http_key")} != kept:
                yield f"line {line}, {case['about']}: stored {str(got['spec'])[:300]}"
        for job_id in sorted({got.get("id"), *ids} - {None}, reverse=True):
            client.call("cancel", ids=[job_id])


@pytest.mark.all_stores
def test_the_socket_admits_as_the_cases_say(drover, database, client, cases):
    connection = database.connect(autocommit=True) if database else \
        sqlite3.connect(drover.dir / "drover.db")
    table = "drover.job" if database else "job"
    with contextlib.closing(connection):
        assert list(failures(cases, client, lambda job: by_socket(client, job),
                             lambda job_id: stored(connection, table, job_id), False)) == []


@pytest.mark.postgres
def test_sql_admits_as_the_cases_say(database, client, cases):
    app = database.connect(autocommit=True)
    assert all(case["sql"]["because"] for case in cases if "sql" in case)
    assert list(failures(cases, client, lambda job: by_sql(app, job),
                         lambda job_id: stored(app, "drover.job", job_id), True)) == []


def valid_values(cases):
    """For each option, the first value that both admissions accept with no earlier job."""
    return {key: value for case in reversed(cases) for key, value in case["job"].items()
            if "error" not in case["expect"] | case.get("sql", {}).get("expect", {})
            and value is not None and "$1" not in str(value)}


def test_every_option_has_a_case(cases, fields):
    assert len(fields) > 30 and set(fields) == set(valid_values(cases))


def sql_errors(connection, jobs):
    """Each job is undone before the next, all in one statement."""
    cursor = connection.cursor()
    cursor.execute("""
        CREATE FUNCTION pg_temp.error_of(job jsonb) RETURNS text LANGUAGE plpgsql AS $$
        DECLARE code text;
        BEGIN code := drover.submit(job) #>> '{error,code}'; RAISE SQLSTATE 'UNDO0';
        EXCEPTION WHEN SQLSTATE 'UNDO0' THEN RETURN code; END $$""")
    cursor.execute("SELECT pg_temp.error_of(job) FROM jsonb_array_elements(%s) job",
                   [json.dumps(jobs)])
    return [code for code, in cursor.fetchall()]


def socket_errors(client, jobs):
    errors = []
    for start in range(0, len(jobs), 200):
        batch = jobs[start:start + 200]
        for number in [client.send("submit", **job, dry_run=True) for job in batch]:
            try:
                client.reply(number)
                errors.append(None)
            except RpcError as error:
                errors.append(error.code)
    return errors


@pytest.mark.postgres
def test_both_refuse_the_same_values_and_the_same_pairs(database, client, cases, fields):
    """The pairs try every flag of every option against the others."""
    app, valid = database.connect(), expand(valid_values(cases))
    values = [-21, -1, 0, 1, 20, 1 << 20, 1 << 31, 1 << 62, 0.5, 2.0, True, "", "/", "x" * 256,
              "reject", "fixed", "2999-01-01T00:00:00Z", ["A: b"], [""], [0], {"A": "b"}, {"A": 1},
              None]
    jobs = [base | {a: valid[a], b: valid[b]} for a, b in itertools.combinations(fields, 2)
            for base in ({}, {"name": "n"})]
    for key in fields:
        [needs_url] = socket_errors(client, [{"name": "n", key: valid[key]}])
        base = {"url": valid["url"]} if needs_url else {}
        # Only the socket takes one value for a list; a case says so.
        jobs += [base | {"name": "n", key: [value] if isinstance(valid[key], list)
                         and not isinstance(value, list) else value} for value in values]
    answers = zip(jobs, sql_errors(app, jobs), socket_errors(client, jobs), strict=True)
    assert [(job, sql, socket) for job, sql, socket in answers if sql != socket] == []
