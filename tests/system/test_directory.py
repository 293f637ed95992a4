"""The directory is copied, loses files, or meets another store or another host name."""

import http.server
import shutil
import signal
import threading

import pytest

from harness import alive, descendants, freeze, kill, stays, wait_gone, wait_until

SHELL = "--allow-shell-jobs"


def run(drover, script):
    job = drover.submit("--shell", script)
    drover.wait_state(job, "completed")
    return job


def told_everywhere(drover, started, reason, *words):
    line, = drover.audit(event="health_warn", reason=reason)
    check = drover.check("store")
    assert check["status"] == "warn"
    for text in started.stderr, drover.log(), line["message"], check["message"]:
        assert all(word in text for word in words), text
    assert started.stderr.count(line["message"]) == 1


@pytest.mark.all_stores
def test_a_job_that_stops_the_supervisor_runs_once(drover, latch):
    drover.start(SHELL)
    pid = drover.pid
    job = drover.submit("--", "droverctl", "stop")
    wait_gone(pid, timeout=10)

    pid = drover.start(SHELL).pid
    assert drover.outcomes(job) == ["succeeded"]
    restart = run(drover, "droverctl restart")
    job = drover.submit("--shell", f"droverctl stop --drain 0s; {latch.script}")
    wait_gone(pid)

    pid = drover.start(SHELL, "--drain", "0s").pid
    assert "stopped its supervisor" in drover.wait_state(job, "dead")["error"]
    job = drover.submit("--shell", f"kill {pid}; {latch.script}")
    wait_gone(pid)

    drover.start(SHELL)
    drover.wait_state(job, "dead")
    assert drover.outcomes(restart) == ["succeeded"]


@pytest.mark.all_stores
def test_a_copy_leaves_the_original_alone(drover, hosts, latch, store):
    drover.start(SHELL)
    job = drover.submit("--shell", latch.script)
    pids = latch.pids() + drover.worker_pids()
    copy = hosts("copy")
    drover.run("cp", "-a", drover.dir, copy.dir)
    copy.start()
    copy.wait_state(copy.add(host="copy"), "completed")
    if store == "sqlite":
        wait_until(lambda: copy.outcomes(job)[0] == "stalled", timeout=10)
    else:
        assert len(drover.json("hosts")["hosts"]) == 2
    copy.stop("--drain", "0s")
    assert all(map(alive, pids))
    latch.open()
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]


@pytest.mark.all_stores
def test_deleted_files_come_back(drover, latch):
    drover.start(SHELL, "--concurrency", "2")
    job = drover.submit("--shell", latch.script)
    latch.pids()
    pid = drover.pid
    files = [path for path in drover.dir.rglob("*") if not path.name.startswith("drover.db")]
    for path in drover.dir.iterdir():
        if path in files:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    wait_until(lambda: (drover.dir / "drover.sock").exists(), timeout=5)
    assert drover.ctl("logs", run(drover, "echo hi")).stdout == "hi\n"
    wait_until(lambda: all(path.exists() for path in files if path.parent.name != "audit"),
               what=lambda: [path for path in files if not path.exists()])
    assert drover.pid == pid

    (drover.dir / "drover.sock").unlink()
    assert drover.json("status")["running"]
    assert (drover.dir / "drover.sock").stat().st_mode & 0o777 == 0o600
    drover.ctl("restart")
    latch.open()
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]
    assert drover.audit(reason="file_deleted")


@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_a_lost_database_is_reported(drover, how):
    drover.start(SHELL)
    old = run(drover, "echo old >&2")
    drover.add(delay_ms=3600_000)
    drover.stop()
    database = drover.dir / "drover.db"
    database.unlink() if how == "deleted" else database.write_bytes(b"")

    told_everywhere(drover, drover.ctl("start", SHELL), "store_lost", "deleted or emptied",
                    "1 unfinished job ")
    new = run(drover, "echo new")
    assert new > old + 1 and drover.ctl("logs", new).stderr == ""
    assert [path.read_text() for path in drover.dir.glob("output.*/*/*")] == ["old\n"]
    assert drover.ctl("restart").stderr == ""


def test_the_log_of_a_missing_database_is_kept(drover, scratch):
    drover.start()
    job = drover.add(delay_ms=3600_000)
    drover.crash()
    (drover.dir / "drover.db").rename(scratch / "moved")
    assert "drover.db-wal.orphaned" in drover.ctl("start").stderr
    drover.stop()
    (scratch / "moved").rename(drover.dir / "drover.db")
    (drover.dir / "drover.db-wal.orphaned").rename(drover.dir / "drover.db-wal")
    assert drover.start().state(job) == "delayed"


@pytest.fixture
def keys_seen():
    """A URL, and the Idempotency-Key of each request to it."""
    keys = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            keys.append(self.headers["Idempotency-Key"])
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/", keys
        server.shutdown()


def test_an_older_database_is_put_back(drover, scratch, keys_seen):
    url, keys = keys_seen
    drover.start(SHELL)
    kept = run(drover, "echo kept")
    drover.stop()
    shutil.copytree(drover.dir, scratch / "backup")
    drover.start(SHELL)
    drover.wait_state(drover.add(url=url), "completed")
    lost = run(drover, "echo lost >&2")
    drover.crash()

    for path in drover.dir.glob("drover.db*"):
        path.unlink()
    shutil.copy(scratch / "backup/drover.db", drover.dir)
    told_everywhere(drover, drover.ctl("start", SHELL), "store_older",
                    f"lacks jobs {kept + 1} to {lost}")
    assert drover.wait_state(drover.add(url=url), "completed")["id"] > lost
    assert [path.read_text() for path in drover.dir.glob("output/*/*")] == ["kept\n"]
    assert [path.read_text() for path in drover.dir.glob("output.*/*")] == ["lost\n"]

    # With the whole directory put back, nothing can know, and the ids are used again.
    drover.stop()
    shutil.rmtree(drover.dir)
    shutil.copytree(scratch / "backup", drover.dir)
    drover.start(SHELL).wait_state(drover.add(url=url), "completed")
    assert len(set(keys)) == 3


@pytest.mark.postgres
def test_an_older_postgres_is_put_back(drover, database):
    drover.start(SHELL)
    lost = run(drover, "echo lost >&2")
    drover.stop()
    database.sql("TRUNCATE drover.job, drover.attempt, drover.tally")
    database.sql("ALTER SEQUENCE drover.job_id RESTART")
    told_everywhere(drover, drover.ctl("start", SHELL), "store_older", f"jobs 1 to {lost}")
    assert run(drover, "true") > lost


@pytest.mark.postgres
def test_the_database_is_changed_and_changed_back(drover):
    url = drover.env.pop("DROVER_DATABASE")
    drover.start(SHELL)
    old = run(drover, "echo old >&2")
    drover.ctl("schedule", "set", "nightly", "@daily", "--", "true")
    drover.stop()

    told_everywhere(drover, drover.ctl("start", SHELL, "--database", url), "store_changed",
                    "1 schedule are left behind in drover.db")
    assert drover.ctl("logs", run(drover, "echo new")).stderr == ""
    drover.stop()
    drover.start()
    assert (drover.dir / f"output/0/{old}.1.stderr").read_text() == "old\n"
    assert not (drover.dir / f"output/0/{old}.1.stdout").exists()


@pytest.mark.postgres
def test_output_follows_a_restore_into_the_new_store(drover):
    url = drover.env.pop("DROVER_DATABASE")
    job = run(drover.start(SHELL), "seq 100000")
    drover.ctl("backup", "all.bak")
    drover.stop()
    drover.start(SHELL, "--database", url).ctl("restore", "all.bak", "--resume")
    assert drover.ctl("logs", job).stdout.startswith("1\n2\n")
    assert drover.check("store")["status"] == "ok"


@pytest.mark.all_stores
def test_the_host_gets_a_new_name(drover, latch):
    drover.start(SHELL, "--host-name", "old", "--concurrency", "1")
    dead = drover.submit("--max-attempts", "1", "--shell", "test -e ready", "--cwd", drover.scratch)
    drover.wait_state(dead, "dead")
    running = drover.submit("--shell", latch.script)
    latch.pids()
    waiting = drover.submit("--", "true")
    foreign = drover.add(host="far")
    drover.ctl("schedule", "set", "nightly", "@daily", "--", "true")
    drover.crash()

    drover.start(SHELL, "--host-name", "new")
    latch.open()
    (drover.scratch / "ready").touch()
    drover.wait_state(waiting, "completed")
    drover.ctl("retry", dead)
    for job in running, dead, drover.json("schedule", "run", "nightly")["id"]:
        assert drover.wait_state(job, "completed")["host"] == "new"
    assert drover.state(foreign) == "waiting"
    counts = drover.status()["jobs"]
    assert (counts["waiting"], counts["completed"], counts["dead"]) == (1, 4, 0)
    assert drover.audit(event="host_renamed", former_host="old")


@pytest.mark.postgres
def test_a_name_that_another_supervisor_has_is_left_to_it(hosts):
    first, second = hosts("a"), hosts("b")
    second.start("--host-name", "a", "--no-worker")
    first.start("--no-worker")
    job = first.add(host="a")
    first.stop()
    first.start("--host-name", "c")
    first.wait_state(first.add(), "completed")
    assert (first.state(job), first.get(job)["host"]) == ("waiting", "a")


@pytest.mark.slow
def test_jobs_go_on_after_the_machine_was_suspended(drover, latch):
    drover.start(SHELL, "--lease", "2s", "--kill-grace", "100ms")
    job = drover.submit("--timeout", "3s", "--shell", latch.script)
    latch.pids()
    everything = [drover.pid, *descendants(drover.pid)]
    for pid in everything:
        freeze(pid)
    stays(lambda: all(map(alive, everything)), 6.5)
    for pid in reversed(everything):
        kill(pid, signal.SIGCONT)
    stays(lambda: drover.outcomes(job) == [None], 0.5)
    latch.open()
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]
