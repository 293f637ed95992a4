"""When an attempt ends, no process of it is left, whoever is killed."""

import os
import signal
import sys
import time

import psutil
import pytest

from harness import alive, freeze, kill, kill_tree, program, stays, wait_gone, wait_until
from harness.processes import environment
from harness.workloads import lines

ESCAPES = {
    "plain": "{} &",
    "setsid": "setsid {} &",
    "double fork": "(setsid {} &)",
    "no marker": "(env -i {} &)",
    "no marker, in a new session": "env -i setsid {} &",
}


class Tree:
    """A job whose children ignore TERM and flee in every way.  A second copy of it would fail."""

    def __init__(self, scratch, then):
        self.path = scratch / "tree"
        child = f"sh -c 'trap \"\" TERM; echo $$ >>{self.path}; exec sleep 600'"
        self.script = "\n".join([
            f'for pid in $(cat {self.path}); do grep -qs "^State:.[^Z]" /proc/$pid/status '
            '&& exit 1; done',
            '[ "$DROVER_ATTEMPT" = 1 ] || exit 0',
            *(escape.format(child) for escape in ESCAPES.values()),
            f'until [ "$(wc -l <{self.path})" = {len(ESCAPES)} ]; do sleep 0.01; done', then])
        self.path.touch()

    def pids(self):
        wait_until(lambda: len(lines(self.path)) == len(ESCAPES))
        return [int(pid) for pid in lines(self.path)]

    def is_gone(self):
        return not any(map(alive, self.pids()))


@pytest.fixture
def tree(scratch, latch):
    return Tree(scratch, latch.script)


def start(drover):
    return drover.start("--allow-shell-jobs", "--concurrency", 2, "--kill-grace", "200ms")


def parent(pid):
    return psutil.Process(pid).ppid()


def test_all_is_gone_when_the_first_process_exits(drover, tree, latch):
    latch.open()
    drover.wait_state(start(drover).add(shell=tree.script), "completed")
    assert tree.is_gone()


def test_all_is_gone_after_a_timeout(drover, tree):
    job = start(drover).add(shell="trap '' TERM; " + tree.script, timeout_ms=1500, max_attempts=1)
    dead = drover.wait_state(job, "dead")
    assert tree.is_gone()
    assert "--timeout" in dead["error"]
    assert dead["attempts"][0].items() >= {"outcome": "timed_out", "signal": 9}.items()
    assert dead["attempts"][0]["duration_ms"] >= 1700


def test_every_process_gets_term_and_its_grace(drover, scratch, latch):
    drover.start("--allow-shell-jobs", "--kill-grace", "10m")
    (scratch / "tidy").write_text(
        f"trap 'sleep 0.2; echo tidy; exit' TERM; {latch.script}")
    job = drover.add(shell="sh tidy & setsid sh tidy & wait")
    freeze(latch.pids(2)[0])
    drover.ctl("cancel", job)
    assert drover.ctl("logs", job).stdout == "tidy\ntidy\n"


def test_a_process_that_keeps_changing_its_pid_is_caught(drover, scratch):
    hopper = """if True:
        import fcntl, os, time
        fcntl.flock(os.open("held", os.O_CREAT), fcntl.LOCK_EX)
        if os.fork():
            time.sleep(0.2)
            os._exit(0)
        os.setsid()
        until = time.monotonic() + 60
        while time.monotonic() < until and not os.fork():
            pass
        os._exit(0)"""
    drover.wait_state(start(drover).add(argv=[sys.executable, "-c", hopper]), "completed")
    drover.run("flock", "--nonblock", scratch / "held", "true")


@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_keeper_costs_only_its_own_job(drover, tree, latch, signum):
    job = start(drover).add(shell=tree.script, max_attempts=1)
    keeper = parent(latch.pids()[0])
    other = drover.add(shell=latch.script)
    bystander = latch.pids(2)[1]
    workers = drover.worker_pids()
    kill(keeper, signum)
    found = drover.wait_state(job, "completed")
    assert tree.is_gone() and alive(bystander) and not alive(keeper)
    assert drover.outcomes(job) == ["stalled", "succeeded"]
    assert "keeper" in found["attempts"][0]["error"]
    latch.open()
    assert len(drover.wait_state(other, "completed")["attempts"]) == 1
    assert drover.worker_pids() == workers
    assert not (drover.dir / f"run/keeper-{keeper}").exists()


def test_a_keeper_is_reused_and_an_idle_ones_death_costs_nothing(drover, latch):
    latch.open()
    start(drover)
    for _ in range(2):
        drover.wait_state(drover.add(shell="echo $PPID >>keepers"), "completed")
    keeper, = set(map(int, lines(drover.scratch / "keepers")))
    kill(keeper)
    wait_until(lambda: not psutil.pid_exists(keeper))
    assert len(drover.wait_state(drover.add(shell="true"), "completed")["attempts"]) == 1


def test_the_sweep_spares_a_child_that_the_worker_inherited(drover, latch, scratch):
    drover.start("--no-worker")
    drover.spawn("sh", "-c", 'sleep 600 & echo $! >pid; sleep 0.05; exec "$0" --allow-shell-jobs',
                 program("drover-workerd"))
    job = drover.add(shell=latch.script, max_stalled=1)
    kill(parent(latch.pids()[0]))
    drover.wait_state(job, "dead")
    assert alive(int((scratch / "pid").read_text()))


@pytest.mark.all_stores
@pytest.mark.parametrize("victims", ["worker", "worker and keeper", "worker, its keeper stopped"])
def test_a_killed_worker(drover, tree, latch, victims):
    job = start(drover).add(shell=tree.script, max_attempts=1)
    keeper = parent(latch.pids()[0])
    worker = parent(keeper)
    if victims != "worker":
        freeze(worker)
        freeze(keeper)
    if victims == "worker and keeper":
        kill(keeper)
    kill(worker)
    drover.wait_state(job, "completed")
    assert tree.is_gone()
    assert drover.outcomes(job) == ["stalled", "succeeded"]


def test_an_external_worker_killed_with_its_keeper(drover, tree, latch):
    drover.start("--no-worker")
    worker = drover.workerd("--allow-shell-jobs")
    job = drover.add(shell=tree.script, max_attempts=1)
    shell = latch.pids()[0]
    kill_tree(worker.pid, keep=lambda pid: pid not in (worker.pid, parent(shell)))
    drover.workerd("--allow-shell-jobs")
    drover.wait_state(job, "completed")
    assert tree.is_gone()


@pytest.mark.all_stores
@pytest.mark.parametrize("records", ["kept", "lost"])
def test_the_next_supervisor_kills_what_a_crash_left(drover, tree, latch, records):
    job = start(drover).add(shell=tree.script, max_attempts=1)
    latch.pids()
    drover.crash(jobs_too=False)
    assert all(map(alive, tree.pids()))
    if records == "lost":
        for record in drover.dir.glob("run/keeper-*"):
            record.unlink()
        # This one is an orphan with no marker, which only its session gives away.
        kill(*[pid for pid in tree.pids() if parent(pid) == os.getpid()
               and "DROVER_DIR" not in environment(pid)])
    start(drover).wait_state(job, "completed")
    assert tree.is_gone()
    assert len(list(drover.dir.glob("run/keeper-*"))) == 1


def test_a_job_with_no_marker_at_all_is_known_by_its_session(drover, latch):
    job = start(drover).add(argv=["env", "-i", "/bin/sh", "-c", latch.script], max_stalled=1)
    pid, = latch.pids()
    drover.crash(jobs_too=False)
    start(drover).wait_state(job, "dead")
    assert not alive(pid)


def test_strangers_are_left_alone(drover, latch, scratch):
    job = start(drover).add(shell=latch.script, max_stalled=1)
    latch.pids()
    drover.crash()
    record, = drover.dir.glob("run/keeper-*")
    seen_ms = int(record.read_text().split()[2])
    wait_until(lambda: time.clock_gettime(time.CLOCK_BOOTTIME) * 1000 > seen_ms + 1100)

    marker = {"DROVER_JOB_ID": str(job), "DROVER_ATTEMPT": "1"}
    strangers = [drover.spawn("sleep", 600, env=marker | change, start_new_session=True).pid
                 for change in ({"DROVER_DIR": str(scratch)}, {"DROVER_ATTEMPT": "2"},
                                {"DROVER_JOB_ID": f"{job}0"})]
    # As if the keeper's pid had gone to a session's leader, and to one that has since left.
    leader = drover.spawn("sh", "-c", "sleep 600 & echo $!", start_new_session=True)
    strangers.append(int(leader.stdout.readline()))
    leader.wait()
    for reused in (strangers[0], leader.pid):
        record.with_name(f"keeper-{reused}").write_text(record.read_text())
    record.with_name("keeper-torn").write_text("")

    start(drover).wait_state(job, "dead")
    stays(lambda: all(map(alive, strangers)), 0.1)


def test_a_job_can_start_the_supervisor_that_ends_it(drover, latch):
    job = start(drover).add(
        shell=f"{latch.script}; droverctl start --allow-shell-jobs; exec sleep 600", max_stalled=1)
    pid, = latch.pids()
    drover.crash(jobs_too=False)
    latch.open()
    wait_gone(pid)
    wait_until(drover.answers)
    drover.wait_state(job, "dead")
    drover.wait_state(drover.add(shell="true"), "completed")
    assert not drover.audit("supervisor", event="worker_exited")


@pytest.mark.all_stores
def test_an_external_worker_outlasts_a_restart_and_a_crash(drover, latch):
    worker = drover.workerd("--allow-shell-jobs")
    drover.start("--no-worker")
    job = drover.add(shell=f"echo before; {latch.script}; echo after")
    latch.pids()
    drover.ctl("restart")
    supervisor = drover.pid
    kill(supervisor)
    wait_gone(supervisor)
    latch.open()
    drover.start("--no-worker").wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]
    assert drover.ctl("logs", job).stdout == "before\nafter\n"
    drover.wait_state(drover.add(), "completed")
    worker.terminate()
    assert worker.wait(30) == 0
