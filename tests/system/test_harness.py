"""The harness keeps the promises that the other tests lean on."""

import subprocess

import psycopg2
import pytest

from harness import alive, parse_time, processes, programs


def test_a_daemon_cannot_escape_the_teardown(drover):
    pid = int(drover.run("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!").stdout)
    assert pid in drover.processes()
    processes.kill_descendants()
    assert not alive(pid)


def test_a_report_in_a_log_is_found(scratch):
    log = scratch / "some.log"
    log.write_text("main.c:1:1: runtime error: signed integer overflow\n")
    assert programs.sanitizer_reports(scratch)
    log.unlink()


def test_the_clock_moves(clock):
    clock.set("2031-05-06T07:08:09Z")
    seen = float(subprocess.check_output(["/bin/date", "+%s.%N"], env=clock.env))
    assert parse_time("2031-05-06T07:08:09Z") - 0.01 <= seen <= clock.now() + 0.01


@pytest.mark.stores("postgres", "pgbouncer")
@pytest.mark.parametrize("deliver", [True, False])
def test_the_proxy_loses_a_commit(database, proxy, deliver):
    database.sql("CREATE TABLE marks (n int)")
    link = proxy(database)
    sprung = link.lose_commit(b"marks", deliver)
    connection = psycopg2.connect(link.url)
    connection.cursor().execute("INSERT INTO marks VALUES (1)")
    with pytest.raises(psycopg2.OperationalError):
        connection.commit()
    assert sprung.wait(30)
    assert database.value("SELECT count(*) FROM marks") == deliver


def test_a_replica_can_be_promoted(private_postgres):
    replica = private_postgres(replica_of=private_postgres())
    assert replica.sql("SELECT pg_is_in_recovery()") == [(True,)]
    replica.promote()
    assert replica.sql("SELECT pg_is_in_recovery()") == [(False,)]
