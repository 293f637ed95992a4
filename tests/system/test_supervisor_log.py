"""drover.log: its level, its rotation, and the workers' output in it."""

import contextlib
import fcntl
import os
import re

from harness import kill, wait_gone, wait_until


def test_debug_lines_come_and_go_with_a_reload(drover):
    drover.configure("[supervisor]\nlog_level = debug\n[schedule s]\nwhen = @daily\ntask = noop\n")
    drover.start()
    job = drover.wait_state(drover.call("schedule.run", name="s")["id"], "completed")["id"]
    drover.refused("not_found", "get", 99)
    drover.configure("")
    drover.ctl("reload")
    drover.wait_state(drover.add(), "completed")
    before, after = drover.log().split("reloaded")
    for line in (f"read {drover.dir}/drover.conf", "schedule.run from pid", "get of pid",
                 f"schedule s: job {job}", f"job {job} (s): attempt 1 goes to worker",
                 f"job {job} (s): attempt 1 succeeded"):
        assert "debug: " + line in before
    assert "debug" not in after


def test_it_rotates_and_no_line_of_a_pool_is_lost(drover):
    def has_last_line():
        with contextlib.suppress(FileNotFoundError):  # a file is being renamed
            return any("last" in path.read_text() for path in drover.dir.glob("drover.log*"))

    drover.configure("[supervisor]\nlog_size = 8K\nlog_files = 30\nworkers = 0\n[pool p]\n"
                     "heartbeat_timeout = none\nrestart_delay = 1h\n"
                     "command = mkdir once && seq 20000 >&2 && printf last && exit 1; sleep 600\n"
                     f"cwd = {drover.scratch}\n")
    drover.ctl("start", code=None)
    wait_until(has_last_line)
    drover.stop()
    files = sorted(drover.dir.glob("drover.log*"), key=lambda path: -int(
        path.suffix[1:].replace("log", "0")))
    lines = [line for path in files for line in path.read_text().splitlines() if line.isdigit()]
    assert lines == [str(n + 1) for n in range(20000)]
    assert all(path.stat().st_size <= 8192 and path.stat().st_mode & 0o77 == 0 for path in files)
    assert len(files) > 10
    wait_until(lambda: not drover.processes())


def test_a_pool_s_unfinished_last_line_is_ended(drover):
    drover.configure("[supervisor]\nworkers = 0\n[pool p]\nheartbeat_timeout = none\n"
                     "command = printf unfinished; exec sleep 600\n")
    drover.ctl("start", code=None)
    wait_until(lambda: "unfinished" in drover.log())
    drover.stop()
    wait_until(lambda: not drover.processes())
    assert drover.log().count("\n") == len(re.findall(r"\dZ ", drover.log())) + 1


def test_a_lock_on_it_only_puts_off_its_rotation(drover):
    def reload_and_get_size():
        drover.call("reload")
        return log.stat().st_size

    log = drover.dir / "drover.log"
    drover.configure("[supervisor]\nlog_size = 1K\nworkers = 0\n")
    drover.start()
    with log.open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        fcntl.lockf(held, fcntl.LOCK_EX)
        wait_until(lambda: reload_and_get_size() > 2048)
    assert reload_and_get_size() < 1024
    assert (drover.dir / "drover.log.1").stat().st_size > 2048


def test_workers_follow_a_moved_log_without_a_supervisor(drover, scratch, latch):
    os.mkfifo(scratch / "say")
    drover.configure(f"[task long]\ncommand = {latch.script}\n[pool p]\nheartbeat_timeout = none\n"
                     f"command = trap '' TERM; exec cat <>{scratch}/say\n")
    drover.start("--kill-grace", "1h")
    drover.submit("long")
    latch.pids()
    worker = drover.worker_pids()[0]
    drover.call("restart")
    wait_until(drover.answers)
    for moved in "first", "second":
        (drover.dir / "drover.log").rename(scratch / moved)
        (scratch / "say").write_text(f"after the {moved}\n")
        wait_until(lambda: (drover.dir / "drover.log").exists()
                   and f"after the {moved}" in drover.log())
        if moved == "first":
            kill(drover.pid)
            wait_gone(drover.pid)
    (drover.dir / "drover.log").rename(scratch / "third")
    kill(worker, 15)
    wait_until(lambda: (drover.dir / "drover.log").exists() and f"worker {worker}:" in drover.log())
    latch.open()
