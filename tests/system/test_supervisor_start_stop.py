"""Starting, stopping and finding the supervisor, in clean surroundings and in bad ones."""

import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import time

import psutil
import pytest

from harness import alive, descendants, in_parallel, kill, program, stays, wait_gone, wait_until
from harness.programs import sanitized


def test_start_status_stop(drover):
    assert "started" in drover.ctl("start", "--workers", 2).stdout
    status = drover.json("status")
    assert status["running"] and status["supervisor_pid"] == drover.pid
    assert status["pid_file"] == str(drover.dir / "drover.pid")
    assert status["store"]["kind"] == "sqlite" and status["store"]["ok"]
    assert [(w["pool"], w["state"], w["crash_count"], w["backoff_ms"], w["running_jobs"])
            for w in status["workers"]] == [("default", "running", 0, 0, 0)] * 2
    assert str(status["workers"][0]["pid"]) in drover.ctl("status").stdout

    drover.stop()
    assert drover.processes() == []
    assert not (drover.dir / "drover.pid").exists() and not (drover.dir / "drover.sock").exists()
    down = drover.json("status", code=3)
    assert (down["running"], down["supervisor_pid"], down["crashes_24h"]) == (False, None, 0)
    assert down["last_start"] == drover.audit(event="started")[0]["ts"]
    assert [line["event"] for line in drover.audit("supervisor")] == [
        "started", "worker_spawned", "worker_spawned", "shutting_down", "worker_exited",
        "worker_exited", "stopped"]
    assert drover.audit(event="shutting_down")[0]["uid"] == os.getuid()
    drover.start()


def test_nothing_running(drover):
    assert str(drover.dir) in drover.ctl("status", code=3).stderr
    assert not drover.json("stop")["was_running"]
    assert str(drover.dir) in drover.refused("not_running", "restart")
    drover.refused("not_running", "reload")
    assert not drover.dir.exists()


def test_a_second_start_changes_nothing(drover):
    drover.start("--concurrency", 3, "--queue", "a,b")
    pid = drover.pid
    assert drover.json("start")["already_running"]
    drover.start("--concurrency", 3, "--lease", "1m", "--queue", "a", "--queue", "b")
    assert "concurrency is 3 and not 4" in drover.refused("wrong_state", "start", "--concurrency=4")
    drover.refused("wrong_state", "start", env={"DROVER_ALLOW_SHELL_JOBS": "1"})
    assert "another supervisor" in drover.run(program("drover-supervisord"), code=2).stderr
    assert drover.status()["supervisor_pid"] == drover.pid == pid


def test_ten_starts_at_once_after_a_crash(drover):
    drover.start().crash()
    assert (drover.dir / "drover.sock").exists()
    assert drover.json("status", code=3)["stale_pid_file"]
    started = in_parallel(lambda _: drover.json("start"), range(10))
    assert {each["supervisor_pid"] for each in started} == {drover.pid}
    assert sum(not each["already_running"] for each in started) == 1
    assert len(drover.audit(event="started")) == 2


def test_a_pid_file_that_names_a_stranger(drover):
    stranger = drover.spawn("sleep", "600")
    drover.configure("")
    (drover.dir / "drover.pid").write_text(f"{stranger.pid}\n")
    drover.ctl("status", code=3)
    drover.stop()
    drover.start().stop()
    assert stranger.poll() is None


def test_stop_finds_a_supervisor_whose_socket_was_removed(drover):
    drover.start()
    (drover.dir / "drover.sock").unlink()
    drover.stop()
    assert drover.processes() == []


def test_a_removed_pid_file_lets_no_second_supervisor_in(drover):
    child = drover.supervisord()
    (drover.dir / "drover.pid").unlink()
    drover.run(program("drover-supervisord"), code=2)
    drover.stop()
    assert child.wait(30) == 0


def test_a_directory_that_cannot_be_made(drover, scratch):
    (scratch / "file").touch()
    said = drover.run(program("drover-supervisord"), "--dir", "file/x", code=3).stderr
    assert f"{scratch}/file/x/drover.pid" in said
    assert "Not a directory" in drover.refused("internal", "start", "--dir", "file/x")


@pytest.mark.all_stores
def test_a_store_from_the_future_is_refused_untouched(drover, database):
    def sql(query):
        if database:
            return database.sql(query)
        with contextlib.closing(sqlite3.connect(drover.dir / "drover.db")) as connection:
            return connection.execute(query).fetchall()

    drover.start("--no-worker").add()
    drover.stop()
    sql("UPDATE drover.meta SET version = 999" if database else "PRAGMA user_version = 999")
    done = drover.run(program("drover-supervisord"), code=None)
    assert done.returncode != 0 and "999" in done.stderr
    assert sql(f"SELECT state FROM {'drover.' * bool(database)}job") == [("waiting",)]


def test_a_long_and_relative_path(drover, scratch):
    relative = "/".join(["a long name" * 10] * 3)
    drover.dir = scratch / relative
    drover.env["DROVER_DIR"] = relative
    drover.start().ctl("restart")
    drover.wait_state(drover.submit("noop"), "completed")
    drover.stop()


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGINT])
def test_a_dirty_start(drover, scratch, signum):
    def soil():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGALRM])
        for ignored in signal.SIGPIPE, signal.SIGCHLD, signal.SIGINT:
            signal.signal(ignored, signal.SIG_IGN)
        os.umask(0o027)
        os.close(0)

    drover.configure("[pool plain]\ncommand = sleep 600\nheartbeat_timeout = none\n")
    with open(scratch / "stray", "w") as stray:
        child = drover.supervisord(preexec_fn=soil, pass_fds=[stray.fileno()])
    assert str(scratch / "stray") not in [f.path for f in psutil.Process(child.pid).open_files()]
    wait_until(lambda: len(drover.worker_pids()) == 2)
    plain = drover.worker_pids()[1]
    wait_until(lambda: sorted(os.listdir(f"/proc/{plain}/fd")) == ["0", "1", "2"])
    with open(f"/proc/{plain}/status") as file:
        status = dict(line.split(":\t") for line in file if ":\t" in line)
    # Not libc's own two, which make leaves ignored, and which no program can set or see.
    ours = sum(1 << (number - 1) for number in signal.valid_signals())
    assert (int(status["SigBlk"], 16), int(status["SigIgn"], 16) & ours) == (0, 0)
    assert status["Umask"].strip() == "0027"
    child.send_signal(signum)
    assert child.wait(30) == 0
    assert drover.processes() == []


@pytest.mark.root
def test_as_pid_1(drover):
    drover.configure("[pool orphans]\nheartbeat_timeout = none\n"
                     "command = (true &); (true &); touch made; exec sleep 600\n")
    with open(drover.scratch / "unshare.log", "w") as log:
        outer = drover.spawn("unshare", "--pid", "--fork", "--mount-proc",
                             program("drover-supervisord"), stdout=log, stderr=log)
    wait_until(drover.answers)
    assert drover.status()["supervisor_pid"] == 1
    drover.wait_state(drover.submit("noop"), "completed")
    wait_until((drover.scratch / "made").exists)
    init = psutil.Process(descendants(outer.pid)[0])
    wait_until(lambda: len(init.children()) == 2)
    kill(init.pid, signal.SIGTERM)
    assert outer.wait(30) == 0


@pytest.mark.root
def test_the_jobs_of_a_worker_in_another_pid_namespace_are_counted(drover):
    with open(drover.scratch / "unshare.log", "w") as log:
        outer = drover.spawn("unshare", "--pid", "--fork", "--mount-proc",
                             program("drover-supervisord"), "--no-worker", stdout=log, stderr=log)
    wait_until(drover.answers)
    worker = drover.fake_worker()
    drover.add()
    job = worker.take()
    assert [each["running_jobs"] for each in drover.status()["workers"]] == [1]
    worker.done(job)
    worker.close()
    kill(descendants(outer.pid)[0], signal.SIGTERM)
    assert outer.wait(30) == 0


@pytest.mark.parametrize("address", ["{scratch}/notify", "@{scratch}"])
def test_systemd_is_told(drover, scratch, address):
    address = address.format(scratch=scratch)
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(address.replace("@", "\0"))
    systemd.settimeout(30)

    def next_state():
        return next(said for said in iter(lambda: systemd.recv(99), b"") if said != b"WATCHDOG=1")

    child = drover.supervisord(env={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1500000"},
                               wait=False)
    assert systemd.recv(99) == b"READY=1" and drover.answers()
    assert systemd.recv(99) == b"WATCHDOG=1"
    assert "NOTIFY_SOCKET" not in psutil.Process(drover.worker_pids()[0]).environ()
    child.send_signal(signal.SIGUSR2)
    assert [next_state(), next_state()] == [b"RELOADING=1", b"READY=1"]
    child.terminate()
    assert next_state() == b"STOPPING=1"


def test_a_log_that_nobody_reads_stops_nothing(drover):
    drover.supervisord("--no-worker", stderr=subprocess.PIPE, pipesize=4096)
    with drover.client() as client:
        for _ in range(300):
            client.call("reload")


def test_idle_it_hardly_wakes(drover):
    def switches():
        return sum(psutil.Process(thread.id).num_ctx_switches().voluntary
                   for pid in drover.processes() for thread in psutil.Process(pid).threads())

    drover.start()

    def quiet():
        before, began = switches(), time.monotonic()
        stays(lambda: alive(drover.pid), 2)
        return switches() - before < (time.monotonic() - began) * (6 if sanitized() else 3)

    wait_until(quiet, timeout=6)


@pytest.mark.all_stores
def test_stop_lets_jobs_finish_and_starts_none(drover, latch):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--shell", latch.script)
    latch.pids()
    stop = drover.ctl_spawn("stop", "--drain", "forever")
    wait_until(lambda: drover.status()["stopping"])
    later = drover.submit("noop")
    assert "stopping" in drover.refused("wrong_state", "start")
    drover.refused("wrong_state", "restart")
    assert stop.poll() is None
    latch.open()
    assert stop.wait(30) == 0
    assert drover.processes() == []
    drover.start("--no-worker")
    assert (drover.outcomes(job), drover.state(later)) == (["succeeded"], "waiting")


@pytest.mark.all_stores
def test_a_second_stop_shortens_the_drain(drover, latch):
    drover.start("--allow-shell-jobs", "--kill-grace", "200ms")
    job = drover.submit("--shell", "trap '' TERM; " + latch.script)
    pids = latch.pids()
    first = drover.ctl_spawn("stop", "--drain", "1h")
    wait_until(lambda: drover.status()["stopping"])
    drover.stop("--drain", "0s")
    assert not any(map(alive, pids)) and first.wait(30) == 0
    drover.start("--no-worker")
    assert (drover.outcomes(job), drover.get(job)["attempts_made"]) == (["interrupted"], 0)


def test_stop_ends_a_frozen_worker(drover):
    drover.start("--kill-grace", "100ms")
    worker, = drover.worker_pids()
    kill(worker, signal.SIGSTOP)
    drover.stop()
    wait_gone(worker, timeout=0)


@pytest.mark.slow
@pytest.mark.all_stores
def test_stop_leaves_a_job_that_it_cannot_end_to_the_next_start(drover):
    drover.start("--no-worker", "--kill-grace", "100ms", "--lease", "1h")
    worker, job = drover.fake_worker(), drover.add()
    held = worker.take()
    drover.stop("--drain", "0s")
    assert f"job {job} could not be ended" in (drover.dir / "drover.log").read_text()

    drover.start("--no-worker", "--lease", "1h")
    stays(lambda: drover.state(job) == "running", 0.3)
    drover.fake_worker(running=[dict(id=job, attempt=1)]).done(held)
    assert drover.outcomes(job) == ["succeeded"]
