"""The peers' side of each measurement, each at the best settings known for it."""

import contextlib
import os
import select
import signal
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

from testbed import command_ms, seconds, wait_until

UNFINISHED = dict(graphile="SELECT count(*) FROM graphile_worker._private_jobs",
                  boss="SELECT count(*) FROM pgboss.job WHERE state < 'completed'")


def node(testbed, url, role, number=0):
    env = os.environ | {"NODE_PATH": str(testbed.build / "bench-peers/node_modules")}
    return subprocess.Popen(["node", Path(__file__).with_name("peers.js"), role, url, str(number)],
                            env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def node_figure(testbed, database, role, number):
    with testbed.url_of(database) as url:
        return float(node(testbed, url, role, number).communicate()[0].split()[-1])


def drain_rate(testbed, peer, work, count, copies):
    """The peer is connected before the clock starts, and the store is asked only at the end."""
    def run():
        handled = dict.fromkeys((worker.stdout for worker in workers), 0)
        while sum(handled.values()) < count:
            for pipe in select.select(handled, [], [])[0]:
                handled[pipe] = int(pipe.readline())
        while database.value(UNFINISHED[peer]):
            time.sleep(0.005)

    with testbed.postgres.create_database() as database, testbed.url_of(database) as url, \
            testbed.scratch():
        node_figure(testbed, database, f"{peer}-load", count)
        database.sql("ANALYZE")
        workers = [node(testbed, url, f"{peer}-{work}") for _ in range(copies)]
        assert all(worker.stdout.readline() == b"ready\n" for worker in workers)
        testbed.settle()
        for worker in workers:
            worker.stdin.write(b"go\n")
        select.select([worker.stdout for worker in workers], [], [])
        return count / seconds(run)


def graphile_bulk_rate(testbed, count):
    with testbed.postgres.create_database() as database:
        testbed.settle()
        return count / node_figure(testbed, database, "graphile-load", count)


def graphile_latency_ms(testbed, count):
    with testbed.postgres.create_database() as database:
        return node_figure(testbed, database, "graphile-latency", count)


def xargs_rate(count, slots=4):
    return count / seconds(lambda: subprocess.run(["xargs", f"-P{slots}", "-n1", "/bin/true"],
                                                  input=b"x\n" * count, check=True))


@contextlib.contextmanager
def one_row_commits(testbed):
    """Gives a function that makes one."""
    with testbed.scratch() as scratch:
        db = sqlite3.connect(scratch / "db", isolation_level=None)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                         "CREATE TABLE job (id integer PRIMARY KEY, name text)")
        testbed.settle()
        yield lambda: db.execute("INSERT INTO job (name) VALUES ('noop')")
        db.close()


def commit_rate(testbed, count):
    with one_row_commits(testbed) as commit:
        return count / seconds(lambda: [commit() for _ in range(count)])


def lone_commit_ms(testbed, count):
    with one_row_commits(testbed) as commit:
        times = []
        for _ in range(count):
            time.sleep(0.02)
            times.append(seconds(commit))
        return statistics.median(times) * 1000


def tsp_ms(testbed):
    with testbed.scratch() as scratch:
        env = os.environ | {"TS_SOCKET": str(scratch / "socket"), "TMPDIR": str(scratch)}
        subprocess.run(["tsp"], env=env, check=True, stdout=subprocess.DEVNULL)
        return command_ms(["tsp", "-n", "/bin/true"], env, scratch)


def runit_service(scratch):
    """Returns a pipe to which each start of the service writes its pid."""
    (scratch / "run").write_text("#!/bin/sh\necho $$\nexec sleep 1000\n")
    (scratch / "run").chmod(0o755)
    return subprocess.Popen(["runsv", scratch], stdout=subprocess.PIPE).stdout


def sv_status_ms(testbed):
    with testbed.scratch() as scratch:
        runit_service(scratch).readline()
        wait_until((scratch / "supervise/status").exists)
        return command_ms(["sv", "status", scratch], os.environ, scratch)


def runit_replacement_ms(testbed, count):
    with testbed.scratch() as scratch:
        starts, times = runit_service(scratch), []
        pid = int(starts.readline())
        for _ in range(count):
            time.sleep(1.2)  # runsv holds back a service that ran for less than a second
            began = time.perf_counter()
            os.kill(pid, signal.SIGKILL)
            pid = int(starts.readline())
            times.append(time.perf_counter() - began)
        return statistics.median(times) * 1000
