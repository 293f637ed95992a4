"""What drover-protocol(7) asks of every worker: drover-workerd, and the Python and Node packages.

The first tests play the supervisor, to order events at will.  The last use a real one.
"""

import shlex
import signal

import pytest

from harness import alive, freeze, kill, program, stays, wait_gone, wait_until
from harness.waiting import PATIENCE
from harness.workers import LANGUAGES, package_worker
from harness.workloads import lines

DEAF = "trap '' TERM; "


class Implementation:
    """argv and env start it, and the methods give the keys of jobs for it."""

    def __init__(self, name):
        self.is_package = name != "workerd"
        self.argv, self.env = (package_worker(name) if self.is_package
                               else ([program("drover-workerd"), "--allow-shell-jobs"], {}))

    def shell(self, script):
        return dict(task="sh", params=script) if self.is_package else dict(shell=script)

    def spin(self, path):
        """It writes its pid to the file, and can then be ended only by killing it."""
        if self.is_package:
            return dict(task="spin", params=str(path))
        return dict(shell=f"{DEAF}echo $$ >>{path}; exec sleep 600")


@pytest.fixture(params=["workerd", *LANGUAGES])
def implementation(request):
    return Implementation(request.param)


@pytest.fixture
def worker(drover, supervisor, implementation):
    """A started worker with two slots, whose run(script) has it run that in a shell."""
    with open(drover.scratch / "worker.log", "w") as log:
        child = drover.spawn(*implementation.argv, stdout=log, stderr=log,
                             env=implementation.env | {"DROVER_WORKER_CONCURRENCY": "2"})
    child.run = lambda script, **keys: supervisor.run(**implementation.shell(script), **keys)
    return child


def text(value):
    return value.decode() if isinstance(value, bytes) else value


def test_a_result_is_held_until_it_is_acknowledged(supervisor, worker, latch):
    assert supervisor.accept()["running"] == []
    supervisor.send(2, "from.the.future", [{}])
    worker.run(latch.script, from_the_future=1)
    latch.pids()
    assert supervisor.accept()["running"] == [{"id": 1, "attempt": 1}]
    latch.open()
    first = supervisor.expect("job.done")[1]
    assert first["outcome"] == "succeeded"
    assert supervisor.accept()["running"] == [{"id": 1, "attempt": 1}]
    number, again = supervisor.expect("job.done")
    assert again == first
    supervisor.send(1, number, {"code": "wrong_state", "message": "an error is a reply too"}, None)
    worker.run("echo out $DROVER_JOB_ID.$DROVER_ATTEMPT; echo err >&2; exit 3", id=2, attempt=4)
    failure = supervisor.expect("job.done")[1]
    assert (failure["outcome"], text(failure["stdout"])) == ("failed", "out 2.4\n")
    assert text(failure["stderr"]).startswith("err\n")
    assert supervisor.accept()["running"] == [{"id": 2, "attempt": 4}]
    assert supervisor.result() == failure


def test_a_drain_waits_for_jobs_and_for_their_acknowledgements(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script)
    supervisor.send(2, "worker.drain", [{}])
    latch.pids()
    latch.open()
    assert supervisor.expect("job.done")[1]["outcome"] == "succeeded"
    hello = supervisor.accept()
    assert hello["draining"] and hello["running"] == [{"id": 1, "attempt": 1}]
    supervisor.send(2, "worker.drain", [{}])
    supervisor.result()
    assert worker.wait(PATIENCE) == 0


def test_heartbeats_come_sooner_as_the_deadline_nears(supervisor, worker):
    supervisor.lease = {"lease_ms": 2000, "heartbeat_ms": 60000}
    supervisor.accept()
    worker.run("sleep 2.5")
    assert supervisor.result()["outcome"] == "succeeded"
    supervisor.send(2, "worker.ping", [{}])
    supervisor.expect("worker.heartbeat")


def test_a_late_reply_saves_no_attempt(supervisor, worker, latch):
    supervisor.lease["lease_ms"] = 2000
    supervisor.accept()
    worker.run(DEAF + latch.script, kill_grace_ms=600000)
    pids = latch.pids()
    supervisor.lease["lease_ms"] = 60000
    wait_gone(*pids)
    assert supervisor.result()["outcome"] == "stalled"
    worker.run("true", id=2)
    assert supervisor.result()["outcome"] == "succeeded"


def test_the_deadline_holds_while_the_worker_is_frozen(supervisor, worker, implementation, scratch):
    supervisor.lease["lease_ms"] = 2000
    supervisor.accept()
    supervisor.run(**implementation.spin(scratch / "pid"), kill_grace_ms=600000)
    [pid] = map(int, wait_until(lambda: lines(scratch / "pid")))
    freeze(worker.pid)
    wait_gone(pid)
    kill(worker.pid, signal.SIGCONT)
    assert supervisor.result()["outcome"] == "stalled"


def test_a_job_that_comes_past_the_deadline_is_not_started(supervisor, worker, scratch):
    supervisor.lease["lease_ms"] = 0
    supervisor.accept()
    worker.run(f"touch {scratch}/ran")
    result = supervisor.result()
    assert (result["outcome"], result["started"]) == ("interrupted", False)
    assert not (scratch / "ran").exists()


def test_a_stop_ends_the_attempt_that_it_names(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script, id=1)
    latch.pids()
    worker.run(DEAF + latch.script, id=2, kill_grace_ms=600000)
    first, second = latch.pids(2)
    supervisor.send(2, "job.stop", [{"id": 1, "attempt": 9, "now": True}])
    supervisor.send(2, "job.stop", [{"id": 2, "attempt": 1, "now": False}])
    supervisor.send(2, "job.stop", [{"id": 2, "attempt": 1, "now": True}])
    assert supervisor.result().items() >= {"id": 2, "outcome": "interrupted"}.items()
    assert alive(first) and not alive(second)
    supervisor.send(2, "job.stop", [{"id": 2, "attempt": 1, "now": True}])
    latch.open()
    assert supervisor.result().items() >= {"id": 1, "outcome": "succeeded"}.items()


def test_a_timeout_asks_and_then_kills(supervisor, worker, implementation, latch, scratch):
    supervisor.accept()
    worker.run(latch.script, timeout_ms=1500, kill_grace_ms=600000)
    result = supervisor.result()
    assert result["outcome"] == "timed_out" and "timeout" in result["error"]
    supervisor.run(id=2, **implementation.spin(scratch / "pid"), timeout_ms=200)
    assert supervisor.result()["outcome"] == "timed_out"
    pids = lines(scratch / "pid") + lines(scratch / "latch.pids")
    assert not any(alive(int(pid)) for pid in pids)


def test_term_drains(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script)
    latch.pids()
    worker.terminate()
    number, _ = supervisor.expect("worker.draining")
    worker.run(latch.script, id=2)  # crossed the request
    supervisor.send(1, number, None, {})
    latch.open()
    assert [supervisor.result()["outcome"] for _ in range(2)] == ["succeeded"] * 2
    assert worker.wait(PATIENCE) == 0


def test_a_second_signal_interrupts_the_jobs(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script)
    latch.pids()
    worker.send_signal(signal.SIGINT)
    supervisor.send(1, supervisor.expect("worker.draining")[0], None, {})
    worker.send_signal(signal.SIGINT)
    assert supervisor.result()["outcome"] == "interrupted"
    assert worker.wait(PATIENCE) == 0


def test_jobs_die_with_their_worker(supervisor, worker, implementation, latch, scratch):
    supervisor.accept()
    worker.run(latch.script, id=1)
    supervisor.run(id=2, **implementation.spin(scratch / "pid"))
    pids = latch.pids() + [int(pid) for pid in wait_until(lambda: lines(scratch / "pid"))]
    worker.kill()
    wait_gone(*pids)


def test_refusals_of_its_hello(supervisor, worker, latch):
    assert supervisor.accept()["revision"] == 2
    worker.run(latch.script)
    pids = latch.pids()
    supervisor.accept(error="store_unavailable")
    assert supervisor.accept()["running"] and alive(*pids)
    while supervisor.accept(error="wrong_state")["running"]:
        pass
    assert not alive(*pids)
    supervisor.accept()
    worker.run("true", id=2)
    assert supervisor.result()["id"] == 2
    supervisor.accept(error="forbidden")
    assert worker.wait(PATIENCE) == 1


@pytest.mark.slow
@pytest.mark.all_stores
def test_a_job_runs_once_through_a_restart_and_a_crash(drover, implementation, latch, store):
    """It also blocks for longer than a worker may be silent, and its output is seen meanwhile."""
    flags = ("--no-worker", "--allow-shell-jobs", "--heartbeat-timeout", "3s")
    drover.start(*flags)
    worker = drover.spawn(*implementation.argv, env=implementation.env, stderr=None)
    job = drover.add("job", **implementation.shell(f"echo before; {latch.script}; echo after"))
    latch.pids()
    wait_until(lambda: text(drover.call("logs", id=job)["stdout"]) == "before\n")
    stays(lambda: drover.state(job) == "running", 3.5 if store == "sqlite" else 0)
    drover.ctl("restart")
    crashed = drover.pid
    kill(crashed)
    wait_gone(crashed)
    latch.open()
    drover.start(*flags)
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"] and len(latch.pids()) == 1
    assert drover.ctl("logs", job).stdout == "before\nafter\n"
    worker.terminate()
    assert worker.wait(PATIENCE) == 0


def test_as_a_pool_it_is_cancelled_and_stopped(drover, implementation, latch):
    drover.env.update(implementation.env)
    drover.configure("[supervisor]\nworkers = 0\nallow_shell_jobs = yes\n[pool app]\n"
                     f"command = {shlex.join(map(str, implementation.argv))}\n")
    workers = drover.start().worker_pids()
    job = drover.add("job", **implementation.shell(latch.script))
    pids = latch.pids()
    drover.call("cancel", id=job)
    assert not alive(*pids) and drover.worker_pids() == workers
    job = drover.add("job", **implementation.shell(latch.script))
    latch.pids(2)
    drover.stop("--drain", "0s")
    assert not drover.processes()
    assert drover.sql(f"SELECT state FROM job WHERE id = {job}") == [("waiting",)]
