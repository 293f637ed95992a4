"""backup and restore: promise 13."""

import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import struct
import threading
import time

import psutil
import pytest

from harness import Client, RpcError, wait_until

MAGIC = b"Drover backup 1\n"

# What a backup leaves out.  backup/catalog.c says why.
LEFT_OUT = {"meta", "schema_state", "node", "batch", "history", "tally", "job_tag", "attempt_sum",
            "alert_subscription", "alert_stream", "alert_event", "alert_problem", "outbox"}

DECLARED = """[schedule nightly]
when = 0 0 29 2 *
command = echo declared
[queue mail]
max_running = 2
[task resize]
shared = yes
max_attempts = 9
"""


@pytest.fixture
def site(request, hosts):
    """site("sqlite") or site("postgres") makes a host with a store of its own, in `database`."""
    with contextlib.ExitStack() as stack:
        made = []

        def make(kind):
            database = None
            if kind == "postgres":
                pooled = request.config.getoption("--pgbouncer")
                bouncer = request.getfixturevalue("shared_pgbouncer") if pooled else None
                server = request.getfixturevalue("shared_postgres")
                database = stack.enter_context(server.create_database(bouncer))
            made.append(hosts(f"h{len(made)}", database and database.url))
            made[-1].env["DROVER_HOST_NAME"] = "here"
            made[-1].database = database
            return made[-1]

        yield make


def sql(host, query):
    if host.database:
        return host.database.sql(f"SET search_path = drover; {query}")
    with contextlib.closing(sqlite3.connect(host.dir / "drover.db")) as db, db:
        return db.execute(query).fetchall()


def blocks(data):
    at = len(MAGIC)
    while at < len(data):
        length, = struct.unpack_from(">I", data, at)
        yield data[at + 4:at + 4 + length]
        at += 4 + length + 32


def archive(parts):
    out, digest = MAGIC, bytes(32)
    for part in parts:
        digest = hashlib.sha256(digest + part).digest()
        out += struct.pack(">I", len(part)) + part + digest
    return out


def tables_in(path):
    described = [json.loads(block[1:]) for block in blocks(path.read_bytes()) if block[:1] == b"T"]
    return {table["name"]: sorted(table["columns"]) for table in described}


def rows(host, tables):
    def plain(row):
        return repr([bytes(cell) if isinstance(cell, memoryview) else cell for cell in row])

    return {name: sorted(map(plain, sql(host, f'SELECT {", ".join(columns)} FROM "{name}"')))
            for name, columns in tables.items()}


def fill(host):
    """Leaves jobs in every state but running, with all that belongs to them."""
    host.configure(DECLARED)
    host.start("--allow-shell-jobs")
    done = host.submit("--idempotency-key", "once", "--", "printf", b"a\xff\\0b")
    dead = host.submit("--max-attempts", 1, "--shell", "echo oops >&2; exit 3")
    gated = host.submit("--lock", "L", "--shell", "droverctl step s -- echo 1; droverctl gate g")
    for job, state in (done, "completed"), (dead, "dead"), (gated, "paused"):
        host.wait_state(job, state)
    host.add(lock="L")
    host.add(after=[gated], params={"nul": "\0", "é": [-2**63, 2**63 - 1]}, priority=-2**31)
    host.add(delay_ms=10**9, params="x" * 1_000_000, stdin="\1" * 1_000_000)
    host.add("nobody", queue="it's", tags=["t"])
    host.ctl("cancel", host.add("nobody"))
    host.ctl("queue", "set", "it's", "--rate", "5/1h", "--max-running", 2)
    host.ctl("schedule", "set", "yearly", "@yearly", "--", "true")
    host.wait_state(host.call("schedule.run", name="yearly")["id"], "completed")
    host.ctl("queue", "set", "rated", "--rate", "5/1h", "--group-rate", "5/1h")
    host.ctl("queue", "pause", "idle", "--for", "1h", "-m", "why")
    host.wait_state(host.add(queue="rated", group="g"), "completed")
    host.wait_state(host.add(after=[dead], expires_ms=10**9), "cancelled")
    host.ctl("token", "create", "shop", "--role", "read")
    host.add("debounced", debounce_ms=10**9)
    flow = host.submit("--shell", "droverctl submit --child set -- true; droverctl join set; "
                       "droverctl progress 1/2; droverctl await event --timeout 1h")
    wait_until(lambda: host.get(flow).get("progress"))
    host.wait_state(flow, "blocked")
    gone = host.add()
    host.wait_state(gone, "completed")
    host.ctl("delete", gone)
    return gated, gone


def test_every_row_survives_a_round_through_both_stores(site, scratch):
    first = site("sqlite")
    gated, last_id = fill(first)
    jobs = [first.get(job["id"]) for job in first.jobs()]
    file = scratch / "backup"
    source = first
    for kind in "postgres", "sqlite":
        made = source.json("backup", file)
        assert made == {"file": str(file), "jobs": len(jobs), "bytes": file.stat().st_size}
        assert file.stat().st_mode & 0o777 == 0o600
        target = site(kind).start("--allow-shell-jobs")
        assert target.json("restore", file, "--resume")["jobs"] == len(jobs)
        tables = tables_in(file)
        tables["declaration"] = sorted(set(tables["declaration"]) - {"node", "is_restored"})
        assert rows(target, tables) == rows(first, tables)
        assert {name for name, found in rows(target, tables).items() if not found} == {"recheck"}
        assert [target.get(job["id"]) for job in target.jobs()] == jobs
        assert target.status()["jobs"] == first.status()["jobs"]
        assert source.audit(event="backed_up") and target.audit(event="restored")
        if source is not first:
            for host in source, target:
                assert host.add() > last_id
                assert host.call("submit", name="x", idempotency_key="once")["duplicate"]
                host.wait_state(host.call("schedule.run", name="yearly")["id"], "completed")
                host.ctl("approve", gated)
                host.ctl("wait", gated, gated + 1, gated + 2)
        source = target


def test_the_two_schemas_differ_only_where_a_backup_expects_it(site, scratch):
    lite, pg = site("sqlite").start(), site("postgres").start()
    types = dict(bigint="integer", smallint="integer", bytea="blob")
    in_lite = {(table, column, kind.lower()) for table, column, kind in sql(
        lite, "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c "
              "WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'") if table not in LEFT_OUT}
    in_pg = {(table, column, types.get(kind, kind)) for table, column, kind in sql(
        pg, "SELECT table_name, column_name, data_type FROM information_schema.columns "
            "JOIN information_schema.tables USING (table_schema, table_name) "
            "WHERE table_schema = 'drover' AND table_type = 'BASE TABLE'") if table not in LEFT_OUT}
    assert in_lite == in_pg
    assert {kind for _, _, kind in in_pg} == {"integer", "text", "blob"}
    for host in lite, pg:
        host.ctl("backup", "file")
        assert {(table, column) for table, columns in tables_in(scratch / "file").items()
                for column in columns} == {(table, column) for table, column, _ in in_pg}


@pytest.mark.all_stores
def test_after_a_restore_the_file_decides_what_it_declared(site, store):
    kind = "sqlite" if store == "sqlite" else "postgres"

    def deploy(host, text):
        host.configure(text)
        assert host.json("reload")["warnings"] == []

    def schedules(host):
        return {s["name"]: (s["expr"], s["paused"]) for s in host.lines("schedule", "list")}

    source = site("sqlite").start()
    deploy(source, DECLARED + "[schedule old]\nwhen = @yearly\ncommand = true\n")
    source.ctl("backup", "file")
    changed = DECLARED.replace("0 0 29", "1 0 29")

    elsewhere = site(kind).start()
    deploy(elsewhere, changed)
    elsewhere.ctl("restore", "file")
    wait_until(lambda: schedules(elsewhere) == {"nightly": ("1 0 29 2 *", True),
                                                "old": ("@yearly", True)})
    assert "old does not run" in elsewhere.check("schedules")["message"]
    deploy(elsewhere, "[schedule old]\nwhen = @yearly\ncommand = true\n")
    assert schedules(elsewhere) == {"old": ("@yearly", True)}
    deploy(elsewhere, "")
    assert schedules(elsewhere) == {} and sql(elsewhere, "SELECT * FROM declaration") == []

    # The same host and directory, with a new store, and a file that has dropped one since.
    source.stop()
    shutil.rmtree(source.dir)
    source.configure(changed)
    source.start(env={"DROVER_DATABASE": site(kind).env.get("DROVER_DATABASE")})
    source.ctl("restore", "file", "--resume")
    wait_until(lambda: schedules(source) == {"nightly": ("1 0 29 2 *", False)})
    source.wait_state(source.call("schedule.run", name="nightly")["id"], "completed")


@contextlib.contextmanager
def submitting(host):
    """Submits one job after another.  Yields the list of (id, seconds that it took)."""
    acknowledged, stop = [], threading.Event()

    def submit():
        with Client(host.dir) as client:
            while not stop.wait(0.002):
                began = time.monotonic()
                job = client.call("submit", name="noop", lock=f"l{len(acknowledged) % 3}")["id"]
                acknowledged.append((job, time.monotonic() - began))

    thread = threading.Thread(target=submit)
    thread.start()
    try:
        yield acknowledged
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


def pieces(client):
    offset = 0
    while not (reply := client.call("backup", offset=offset))["done"]:
        data = reply["data"] if isinstance(reply["data"], bytes) else reply["data"].encode()
        offset += len(data)
        yield data


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_backup_under_load_is_of_one_moment(site, scratch, latch, kind):
    source = site(kind).start("--allow-shell-jobs")
    running = source.submit("--shell", latch.script)
    latch.pids()
    source.add_many(4, "nobody", params="x" * 1_000_000)
    source.ctl("schedule", "set", "yearly", "@yearly", "--", "true")
    with submitting(source) as acknowledged, open(scratch / "file", "wb") as file:
        wait_until(lambda: len(acknowledged) > 30)
        before = acknowledged[-1][0]
        # The backup stands still between its pieces, and jobs go on.
        for data in pieces(source.client()):
            file.write(data)
            if 500_000 < file.tell() < 1_600_000:
                assert "under way" in source.refused("wrong_state", "backup", "other")
            seen = len(acknowledged)
            wait_until(lambda: len(acknowledged) > seen + 3)
        assert source.check("store")["status"] == "ok"
    for target in site("sqlite"), site("postgres"):
        target.start("--allow-shell-jobs").ctl("queue", "set", "own", "--rate", "1/1s")
        result = target.json("restore", "file")
        assert result["paused_queues"] == ["default", "own"]
        assert result["paused_schedules"] == ["yearly"] and result["stalled"] >= 1
        jobs = target.jobs()
        ids = sorted(job["id"] for job in jobs if job["name"] == "noop")
        assert ids == [job for job, _ in acknowledged[:len(ids)]]
        assert before <= ids[-1] < acknowledged[-1][0]
        assert sql(target, "SELECT job_id FROM attempt WHERE outcome = 'succeeded' ORDER BY 1") \
            == sorted((job["id"],) for job in jobs if job["state"] == "completed")
        assert target.outcomes(running) == ["stalled"] and target.state(running) == "waiting"
        assert "queue resume default" in target.ctl("why", running).stdout
        assert target.json("schedule", "get", "yearly")["paused"]
        target.ctl("queue", "resume", "default")
        target.ctl("wait", "--name", "noop", "--timeout", "30s")
        target.wait_state(running, "running")


@pytest.mark.all_stores
def test_a_bad_backup_changes_nothing(site, store, scratch):
    source = site("sqlite").start()
    source.add_many(3, "nobody", params="x" * 500_000)
    good = source.ctl("backup", "-", text=False).stdout
    parts = list(blocks(good))
    (scratch / "good").write_bytes(good)
    assert archive(parts) == good

    def changed(old, new):
        return archive([part.replace(old, new) if part[:1] in b"HT" else part for part in parts])

    target = site("sqlite" if store == "sqlite" else "postgres").start()
    target.ctl("schedule", "set", "yearly", "@yearly", "--task", "noop")
    target.wait_state(target.call("schedule.run", name="yearly")["id"], "completed")
    assert "has jobs" in target.refused("wrong_state", "restore", "good")
    target.ctl("delete", 1)
    before = rows(target, tables_in(scratch / "good"))
    for data, cause in [
            (b"", "is empty"), (b"SQLite format 3\0" * 9, "not a backup"), (good[:5], "cut short"),
            (good[:1_200_000], "cut short"), (good[:-1], "cut short"),
            (archive(parts[:-1]), "cut short"), (good + b"\n", "follows its end"),
            (good[:1_200_000] + b"y" + good[1_200_001:], "damaged"),
            (good.replace(b"\n", b"\r\n"), "damaged"), (archive(parts[1:]), "damaged"),
            (archive([part[:-3] if part[:1] == b"R" else part for part in parts]), "damaged"),
            (good.replace(b"backup 1", b"backup 2"), "later version"),
            (changed(b'"schema":', b'"schema":9'), "later version"),
            (changed(b'"recheck"', b'"rechock"'), "table rechock"),
            (changed(b'"stalls"', b'"x\\"; --"'), 'column x"; --')]:
        (scratch / "bad").write_bytes(data)
        assert cause in target.refused("invalid", "restore", "bad")
    assert "No such file" in target.refused("not_found", "restore", "missing")
    assert rows(target, tables_in(scratch / "good")) == before
    assert target.check("store")["status"] == "ok"
    assert "restored 3 jobs" in target.ctl("restore", "-", input=good, text=False).stdout.decode()
    assert target.add() > 3


def test_a_failed_backup_leaves_the_last_one(drover, scratch):
    drover.start().add("nobody", params="x" * 100_000)
    (scratch / "file").write_text("the last one")
    failed = drover.run("sh", "-c", "trap '' XFSZ; ulimit -f 20; droverctl backup file", code=1)
    assert "File too large" in failed.stderr
    assert [path.read_text() for path in scratch.glob("file*")] == ["the last one"]
    assert "in use" in drover.refused("invalid", "backup", drover.dir / "drover.db")
    assert "cannot write" in drover.refused("not_found", "backup", "no/such")
    drover.ctl("backup", "file")


def begin_restore(target, data):
    """Returns a client that has sent most of a backup, once the supervisor is loading it."""
    client = target.client()
    for offset in range(0, 2_000_000, 1_000_000):
        client.call("restore", offset=offset, data=data[offset:offset + 1_000_000])
    wait_until(lambda: "restore is under way" in target.check("store")["message"])
    return client


@pytest.mark.all_stores
def test_a_restore_that_is_broken_off_leaves_nothing(site, store):
    source = site("sqlite").start()
    source.add_many(5, "nobody", params="x" * 500_000)
    data = source.ctl("backup", "-", text=False).stdout
    target = site("sqlite" if store == "sqlite" else "postgres").start()

    client = begin_restore(target, data)
    assert "a restore is under way" in target.refused("store_unavailable", "submit", "noop")
    client.close()
    target.ctl("queue", "resume", "default")

    client = begin_restore(target, data)
    target.ctl("restart")
    with pytest.raises(RpcError, match="restart"):
        client.call("restore", offset=2_000_000, data=data[2_000_000:])

    begin_restore(target, data)
    target.crash()
    assert target.start().jobs() == []
    target.ctl("restore", "-", input=data, text=False)
    assert len(target.jobs()) == 5


def test_restored_requests_keep_their_idempotency_keys_and_new_ones_get_others(site):
    def key_of_next(host):
        worker = host.fake_worker(kinds=["http"])
        return worker.take()["http_key"]

    source, middle, target = (site(kind).start("--queue", "other")
                              for kind in ("sqlite", "postgres", "sqlite"))
    source.add(url="http://localhost/")
    source.ctl("backup", "file")
    old = key_of_next(source)
    source.add(url="http://localhost/")
    middle.ctl("restore", "file")
    middle.ctl("backup", "file")
    target.ctl("restore", "file")
    target.ctl("queue", "resume", "default")
    assert key_of_next(target) == old
    assert target.add(url="http://localhost/") == 2
    assert key_of_next(target) != key_of_next(source)


@pytest.mark.large
@pytest.mark.all_stores
def test_a_slow_restore_and_a_slow_backup_alarm_nobody(site, hosts, store, latch):
    source = site("sqlite").start()
    source.add_many(40, "nobody", params="x" * 500_000)
    data = source.ctl("backup", "-", text=False).stdout
    target = site("sqlite" if store == "sqlite" else "postgres")
    target.start("--allow-shell-jobs", "--lease", "2s")
    watched = [target] + ([hosts("other", target.database.url).start()] if target.database else [])

    def stand_still():
        for _ in range(20):
            time.sleep(1)
            for host in watched:
                checks = host.call("doctor")["checks"]
                assert not [check for check in checks if check["status"] == "fail"]
                assert host.check("store")["status"] == "ok"

    client = begin_restore(target, data)
    stand_still()
    client.close()
    wait_until(lambda: not target.ctl("restore", "-", input=data, text=False, code=None).stderr)
    target.ctl("cancel", "--name", "nobody")
    job = target.submit("--queue", "default", "--shell", latch.script)
    target.ctl("queue", "resume", "default")
    latch.pids()
    stream = pieces(target.client())
    next(stream)
    stand_still()
    assert sum(map(len, stream)) > 19_000_000
    latch.open()
    assert target.wait_state(job, "completed")["stalls"] == 0


@pytest.mark.large
@pytest.mark.time_limit(1200)
def test_a_million_jobs(site, scratch):
    """Run it with -s to see the figures."""
    def peak_mib(host):
        with open(f"/proc/{host.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) // 1024

    def timed(what, host, *args):
        began, cpu = time.monotonic(), sum(psutil.Process(host.pid).cpu_times()[:2])
        assert host.json(*args, timeout=600)["jobs"] >= 1_000_000
        print(f"{what}: {time.monotonic() - began:.1f} s, supervisor's CPU "
              f"{sum(psutil.Process(host.pid).cpu_times()[:2]) - cpu:.1f} s, "
              f"peak memory {peak_mib(host)} MiB")
        assert peak_mib(host) < 64

    source = site("sqlite").start()
    source.wait_state(source.add(params={"to": "someone@example.org", "n": 12345}), "completed")
    source.stop()
    for table, key in ("job", "id"), ("attempt", "job_id"):
        columns = ", ".join("n" if name == key else name for _, name, *_
                            in sql(source, f"PRAGMA table_info({table})"))
        sql(source, "WITH RECURSIVE copy (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copy "
                    f"WHERE n < 1000000) INSERT INTO {table} SELECT {columns} FROM copy, {table}")
    sql(source, "UPDATE tally SET n = 1000000 WHERE n > 0")
    source.start()
    for kind in "sqlite", "postgres":
        with submitting(source) as acknowledged:
            timed(f"backup of {kind}", source, "backup", "file")
        print(f"  {os.path.getsize(scratch / 'file') >> 20} MiB; {len(acknowledged)} submits "
              f"meanwhile, the slowest {max(took for _, took in acknowledged) * 1000:.0f} ms")
        assert len(acknowledged) > 10
        for to in "sqlite", "postgres":
            source = site(to).start()
            timed(f"restore from {kind} to {to}", source, "restore", "file", "--resume")
            assert source.status()["jobs"]["completed"] >= 1_000_000
