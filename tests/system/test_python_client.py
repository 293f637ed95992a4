"""The Python package as an application's client, and as the stand-in for an application's tests."""

import asyncio
import importlib
import json
import os
import pickle
import sqlite3
import sys
from datetime import datetime, timedelta, timezone

import psycopg2
import psycopg2.extras
import pytest

from harness import in_parallel, parse_time
from harness.gateway import make_certificate
from harness.python_app import compiled_copy
from harness.services import free_port

ODD_TEXT = "'%s :x 😀 \\u0000"


@pytest.fixture
def package(monkeypatch, drover):
    monkeypatch.syspath_prepend(compiled_copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("DROVER_DIR", str(drover.dir))
    monkeypatch.delenv("DROVER_SERVER", raising=False)
    importlib.import_module("drover.testing")
    return sys.modules["drover"]


@pytest.fixture
def mail(package):
    return package.Worker().task("mail", max_attempts=5, timeout="1m 30S", delay=3600)(print)


def refusal(package, function, *args, **keywords):
    with pytest.raises(package.Error) as raised:
        function(*args, **keywords)
    return pickle.loads(pickle.dumps(raised.value)).code


def test_a_task_submits_with_its_defaults(drover, package, mail):
    with pytest.raises(FileNotFoundError, match="DROVER_DIR"):
        mail.submit()
    drover.start("--no-worker")
    job = drover.get(mail.submit({7: ("ann",)}))
    assert (job["params"], job["max_attempts"], job["timeout_ms"], job["state"]) == (
        {"7": ["ann"]}, 5, 90000, "delayed")
    at = datetime(2090, 1, 2, tzinfo=timezone(timedelta(hours=2)))
    job = drover.get(asyncio.run(mail.asubmit(at=at, timeout=timedelta(minutes=2))))
    assert (parse_time(job["run_at"]), job["timeout_ms"]) == (at.timestamp(), 120000)

    for options in dict(timeout="30"), dict(timeout=-1), dict(at=datetime(2090, 1, 2)):
        with pytest.raises(ValueError):
            mail.submit(**options)
    assert refusal(package, mail.submit, retries=3) == "invalid"
    assert refusal(package, mail.submit, max_waiting=1, on_full="reject") == "queue_full"
    assert refusal(package, mail.submit, "x" * 5000000) == "too_large"
    assert refusal(package, package.Client().wait, job["id"], timeout=0) == "timeout"


def test_a_second_handler_for_a_task_is_warned_of(package):
    worker = package.Worker()
    worker.task("mail")(print)
    with pytest.warns(UserWarning, match="mail already has a handler"):
        worker.task("mail")(repr)


def test_a_client_outlives_restarts_and_serves_threads_and_forks(drover, package):
    def is_own(number):
        return all(client.get(client.submit("n", [number, n]))["params"] == [number, n]
                   for n in range(10))

    with package.Client(str(drover.start("--no-worker").dir)) as client:
        assert all(in_parallel(is_own, range(4)))
        drover.ctl("restart")
        assert is_own(0)
        if not (child := os.fork()):
            try:
                os._exit(not is_own(1))
            finally:
                os._exit(1)
        assert is_own(2) and os.waitpid(child, 0)[1] == 0


def test_a_remote_client(drover, gateway, package, mail, scratch, monkeypatch):
    gateway.start("workers = 0\n" + make_certificate(scratch))
    server, token = f"drovers://127.0.0.1:{gateway.rpc_port}", gateway.token("shop", "submit")
    monkeypatch.setenv("DROVER_SERVER", server)
    with pytest.raises(ValueError, match="DROVER_TOKEN"):
        mail.submit()
    monkeypatch.setenv("DROVER_TOKEN", token + "\n")
    with pytest.raises(ConnectionError, match="DROVER_CA_FILE"):
        mail.submit()
    monkeypatch.setenv("DROVER_CA_FILE", str(scratch / "cert.pem"))
    with package.Client() as client:
        job = client.submit("mail", "x" * 500000)
        assert len(client.get(job)["params"]) == 500000
        assert refusal(package, client.call, "queue.pause", queue="default") == "forbidden"
    assert refusal(package, package.Client, token="wrong") == "unauthorized"
    assert refusal(package, package.Client, ca_file="missing.pem") == "invalid"
    with pytest.raises(ConnectionError, match="rpc_listen"):
        package.Client(server=f"drovers://127.0.0.1:{free_port()}")
    with pytest.raises(ValueError, match="drover://HOST:PORT"):
        package.Client(server="https://127.0.0.1")


@pytest.mark.postgres
def test_each_driver_submits_in_its_transaction(drover, database, package, mail):
    import asyncpg
    import psycopg
    import sqlalchemy.ext.asyncio
    import sqlalchemy.orm

    def use(name, conn):
        for end in conn.rollback, conn.commit:
            mail.submit([name, end.__name__, ODD_TEXT], conn=conn)
            for bad in dict(retries=3), dict(params="\0"), dict(params="\\\udc80"):
                assert refusal(package, mail.submit, conn=conn, **bad) == "invalid"
            end()
        conn.close()

    async def use_async(name, conn):
        with pytest.raises(TypeError, match="asubmit"):
            mail.submit(conn=conn)
        for end in "rollback", "commit":
            if name == "asyncpg":
                await (transaction := conn.transaction()).start()
            await mail.asubmit([name, end, ODD_TEXT], conn=conn)
            await getattr(transaction if name == "asyncpg" else conn, end)()
        await conn.close()

    async def use_all_async():
        await use_async("async psycopg", await psycopg.AsyncConnection.connect(url))
        await use_async("asyncpg", await asyncpg.connect(url))
        engine = sqlalchemy.ext.asyncio.create_async_engine(
            url.replace("postgresql", "postgresql+asyncpg", 1), poolclass=sqlalchemy.pool.NullPool)
        await use_async("async SQLAlchemy", sqlalchemy.ext.asyncio.AsyncSession(engine))

    drover.start("--no-worker")
    url = database.server.url(database.name)
    use("psycopg2", psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor))
    use("psycopg", psycopg.connect(url))
    use("SQLAlchemy", sqlalchemy.orm.Session(
        sqlalchemy.create_engine(url, poolclass=sqlalchemy.pool.NullPool)))
    asyncio.run(use_all_async())
    with pytest.raises(TypeError, match="PostgreSQL"):
        mail.submit(conn=sqlite3.connect(":memory:"))
    assert database.sql("SELECT params::jsonb FROM drover.jobs ORDER BY id") == [
        ([name, "commit", ODD_TEXT],) for name in (
            "psycopg2", "psycopg", "SQLAlchemy", "async psycopg", "asyncpg", "async SQLAlchemy")]


def test_the_fake_queue_replays_as_drover_does(package):
    worker, calls = package.Worker(), []
    worker.on_start(lambda: calls.append("start"))

    @worker.task("flow", max_attempts=2)
    async def flow(job):
        job.step("once", calls.append, "step")
        for _ in range(2):
            job.child("parts", "echo", (1, 2))
        if job.attempt == 1:
            raise KeyError("first")
        if job.attempt == 2:
            job.snooze("1d")
        try:
            job.wait_for("paid", timeout="1h")
        except package.WaitTimeout:
            return [child["result"] for child in job.join("parts")]

    echo = worker.task("echo")(lambda job: job.params)
    worker.task("bad")(lambda job: {1})
    with package.testing.FakeQueue(worker) as queue:
        job = queue.job(flow.submit(conn=object(), delay="1s"))
        assert job.options == dict(max_attempts=2, delay_ms=1000)
        with pytest.raises(KeyError):
            queue.run()
        for state in "delayed", "blocked":
            queue.run()
            assert job.state == state
        assert refusal(package, package.Client().approve, job.id) == "wrong_state"
        queue.time_out(job.id)
        queue.run()
        assert (job.result, calls, len(queue.jobs)) == ([[1, 2]] * 2, ["start", "step"], 3)

        bad = package.Client().wait(package.Client().submit("bad"))
        assert bad["state"] == "dead" and "JSON" in bad["error"]
        assert echo.submit(idempotency_key="k") == asyncio.run(
            echo.asubmit(conn=object(), idempotency_key="k"))
        with pytest.raises(TypeError):
            echo.submit(json)
    with pytest.raises(OSError):
        echo.submit()
    assert echo(package.Job(1, 1, "echo", "default", 7)) == 7
