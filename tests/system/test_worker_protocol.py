"""Both workers against a supervisor that the test plays, to order events as no real one would."""

import signal
import socket
import sys

import msgpack
import pytest

from harness import alive, freeze, kill, programs, stays, wait_gone, wait_until
from harness.waiting import PATIENCE


class Supervisor:
    def __init__(self, drover):
        drover.dir.mkdir()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(drover.dir / "drover.sock"))
        self.listener.listen()
        self.listener.settimeout(PATIENCE)
        self.lease = {"lease_ms": 60000, "heartbeat_ms": 100}
        self.peer = None

    def accept(self, error=None):
        """Drops any connection, takes the next and answers its hello, which it returns."""
        self.drop()
        self.peer = self.listener.accept()[0]
        self.peer.settimeout(PATIENCE)
        self.unpacker = msgpack.Unpacker()
        number, hello = self.expect("worker.hello")
        self.send(1, number, error and {"code": error, "message": "not you"},
                  None if error else self.lease | {"version": 1, "host": "h", "new": 1})
        return hello

    def drop(self):
        if self.peer:
            self.peer.close()

    def close(self):
        self.drop()
        self.listener.close()

    def send(self, *message):
        self.peer.sendall(msgpack.packb(message))

    def expect(self, wanted):
        """The id and body of the next request but for heartbeats, which it answers."""
        while True:
            for _, number, method, (body,) in self.unpacker:
                if method == wanted:
                    return number, body
                assert method in ("worker.heartbeat", "job.output"), body
                self.send(1, number, None, self.lease)
            data = self.peer.recv(1 << 16)
            assert data, "the worker hung up"
            self.unpacker.feed(data)

    def run(self, id=1, **keys):
        order = dict(id=id, attempt=1, name="n", queue="default", timeout_ms=0, kill_grace_ms=100)
        self.send(2, "job.run", [order | keys])

    def result(self):
        number, body = self.expect("job.done")
        self.send(1, number, None, {})
        return body


@pytest.fixture
def supervisor(drover):
    made = Supervisor(drover)
    yield made
    made.close()


PYTHON_WORKER = """
import subprocess, drover
worker = drover.Worker(slots=4)
worker.task("sh")(lambda job: subprocess.check_call(job.params, shell=True))
worker.run()
"""


@pytest.fixture(params=["workerd", "python"])
def worker(request, drover, supervisor):
    """A started worker, whose run(script) has it run that in a shell."""
    if request.param == "workerd":
        child = drover.workerd("--concurrency", 4)
        child.run = lambda script, **keys: supervisor.run(shell=script, **keys)
    else:
        child = drover.spawn(sys.executable, "-Bc", PYTHON_WORKER, stderr=None,
                             env={"PYTHONPATH": str(programs.SOURCE / "clients/python")})
        child.run = lambda script, **keys: supervisor.run(task="sh", params=script, **keys)
    return child


def test_a_result_is_held_until_it_is_acknowledged(supervisor, worker, latch):
    assert supervisor.accept()["running"] == []
    supervisor.send(2, "from.the.future", [{}])
    worker.run(latch.script)
    latch.pids()
    assert supervisor.accept()["running"] == [{"id": 1, "attempt": 1}]
    latch.open()
    first = supervisor.expect("job.done")[1]
    assert first["outcome"] == "succeeded"
    assert supervisor.accept()["running"] == [{"id": 1, "attempt": 1}]
    assert supervisor.result() == first
    supervisor.send(2, "worker.drain", [{}])
    assert worker.wait(PATIENCE) == 0


def test_heartbeats_come_sooner_as_the_deadline_nears(supervisor, worker):
    supervisor.lease = {"lease_ms": 1500, "heartbeat_ms": 60000}
    supervisor.accept()
    worker.run("sleep 2")
    assert supervisor.result()["outcome"] == "succeeded"


def test_a_late_reply_saves_no_attempt(supervisor, worker, latch):
    supervisor.lease["lease_ms"] = 1500
    supervisor.accept()
    worker.run("trap '' TERM; " + latch.script)
    pids = latch.pids()
    supervisor.lease["lease_ms"] = 60000
    wait_gone(*pids)
    assert supervisor.result()["outcome"] == "stalled"
    worker.run("true", id=2)
    assert supervisor.result()["outcome"] == "succeeded"


def test_a_job_that_comes_past_the_deadline_is_not_started(supervisor, worker, scratch):
    supervisor.lease["lease_ms"] = 0
    supervisor.accept()
    worker.run(f"touch {scratch}/ran")
    result = supervisor.result()
    assert (result["outcome"], result["started"]) == ("interrupted", False)
    assert not (scratch / "ran").exists()


def test_stop_names_one_attempt(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script, id=1)
    worker.run(latch.script, id=2)
    latch.pids(2)
    supervisor.send(2, "job.stop", [{"id": 1, "attempt": 9, "now": True}])
    supervisor.send(2, "job.stop", [{"id": 2, "attempt": 1, "now": False}])
    assert supervisor.result().items() >= {"id": 2, "outcome": "interrupted"}.items()
    latch.open()
    assert supervisor.result().items() >= {"id": 1, "outcome": "succeeded"}.items()


def test_a_timeout(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script, timeout_ms=200)
    result = supervisor.result()
    assert result["outcome"] == "timed_out" and "--timeout" in result["error"]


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


def test_jobs_die_with_their_worker(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script, id=1)
    worker.run(latch.script, id=2)
    pids = latch.pids(2)
    worker.kill()
    wait_gone(*pids)


def test_refused_for_what_it_holds_it_lets_go_and_returns(supervisor, worker, latch):
    supervisor.accept()
    worker.run(latch.script)
    pids = latch.pids()
    while supervisor.accept(error="wrong_state")["running"]:
        pass
    assert not alive(*pids)
    supervisor.accept()
    worker.run("true", id=2)
    assert supervisor.result()["id"] == 2


def test_refused_for_good_it_exits(supervisor, worker):
    supervisor.accept(error="forbidden")
    assert worker.wait(PATIENCE) == 1


def test_a_second_signal_interrupts_the_jobs(drover, supervisor, latch):
    worker = drover.workerd()
    supervisor.accept()
    supervisor.run(shell=latch.script)
    latch.pids()
    worker.send_signal(signal.SIGINT)
    supervisor.send(1, supervisor.expect("worker.draining")[0], None, {})
    worker.send_signal(signal.SIGINT)
    assert supervisor.result()["outcome"] == "interrupted"
    assert worker.wait(PATIENCE) == 0


def test_keepers_hold_to_deadlines_while_the_worker_is_stopped(drover, supervisor, latch, scratch):
    supervisor.lease["lease_ms"] = 3000
    worker = drover.workerd("--concurrency", 3)
    supervisor.accept()
    supervisor.run(id=1, shell=latch.script)
    supervisor.run(id=2, shell=latch.script, timeout_ms=1000)
    supervisor.run(id=3, shell=f"echo $$ >>{scratch}/latch.pids; "
                   f"until [ -e {scratch}/go ]; do sleep 0.02; done; head -c 5000000 /dev/zero")
    pids = latch.pids(3)
    freeze(worker.pid)
    (scratch / "go").touch()
    wait_gone(*pids)
    kill(worker.pid, signal.SIGCONT)
    results = {result["id"]: result for result in [supervisor.result() for _ in pids]}
    assert [results[i]["outcome"] for i in (1, 2, 3)] == ["stalled", "timed_out", "succeeded"]
    assert results[3]["stdout_bytes"] == 5000000


def test_the_worker_ends_a_job_whose_keeper_is_stuck(drover, supervisor, scratch):
    """A FIFO in the output file's place blocks the keeper as a hung disk would."""
    (drover.dir / "output/0").mkdir(parents=True)
    drover.run("mkfifo", drover.dir / "output/0/1.1.stdout")
    drover.workerd()
    supervisor.accept()
    supervisor.run(shell=f"echo $$ | tee {scratch}/pid; exec sleep 600", timeout_ms=500)
    assert supervisor.result()["outcome"] == "timed_out"
    assert not alive(int((scratch / "pid").read_text()))


def test_a_supervised_worker_does_not_wait_for_ever(drover, supervisor, latch):
    supervisor.lease["lease_ms"] = 1500
    idle = drover.workerd("--supervised")
    supervisor.accept()
    first, supervisor.peer = supervisor.peer, None
    busy = drover.workerd("--supervised")
    supervisor.accept()
    supervisor.run(shell=latch.script)
    pids = latch.pids()
    supervisor.close()
    first.close()
    assert idle.wait(PATIENCE) == 0 and busy.wait(PATIENCE) == 0
    assert not alive(*pids)
    assert not list((drover.dir / "run").iterdir())


def test_any_other_waits_and_says_so_once(drover):
    worker = drover.workerd()
    wait_until(lambda: "waiting for a supervisor" in worker.log.read_text())
    stays(lambda: worker.poll() is None and worker.log.read_text().count("\n") == 1, 0.3)
    worker.terminate()
    assert worker.wait(PATIENCE) == 0


@pytest.mark.parametrize("order, word", [
    (dict(shell="touch ran", guarded=True), "--allow-shell-jobs"),
    (dict(url="http://127.0.0.1:1/", headers=["A: b\r\nC: d"]), "line break"),
    (dict(url="http://127.0.0.1:1/", method="GET / HTTP/1.0\n"), "line break"),
    (dict(task="new-kind"), "kind of job"),
])
def test_the_worker_checks_for_itself(drover, supervisor, scratch, order, word):
    drover.workerd()
    supervisor.accept()
    supervisor.run(**order)
    result = supervisor.result()
    assert (result["outcome"], result["started"]) == ("unrecoverable", False)
    assert word in result["error"]
    assert not (scratch / "ran").exists()


@pytest.mark.parametrize("value, flags, slots", [
    ("7", [], 7), ("7", ["--concurrency=3"], 3), ("0", [], 1), ("-2", [], 1), ("4x", [], 1)])
def test_concurrency(drover, supervisor, value, flags, slots):
    worker = drover.workerd(*flags, "--queue", "a,b", "--queue=c",
                            env={"DROVER_WORKER_CONCURRENCY": value})
    hello = supervisor.accept()
    assert (hello["slots"], hello["queues"]) == (slots, ["a", "b", "c"])
    assert ("WARNING: DROVER_WORKER_CONCURRENCY" in worker.log.read_text()) == (slots == 1)


@pytest.mark.parametrize("args, said", [
    (["--concurency", "2"], "--concurrency?"), (["--concurrency", "0"], "--concurrency:"),
    (["--queue"], "needs a value"), (["video"], "'video'")])
def test_bad_usage(drover, args, said):
    assert said in drover.run(programs.program("drover-workerd"), *args, code=2).stderr


def test_help_and_version_never_act(drover):
    workerd = programs.program("drover-workerd")
    assert "Example" in drover.run(workerd, "--bogus", "--help").stdout
    assert drover.run(workerd, "--version").stdout.startswith("drover-workerd ")
