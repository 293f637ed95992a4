"""What only drover-workerd must do.  test_conformance.py has what every worker must."""

import signal

import pytest

from harness import alive, freeze, kill, programs, stays, wait_gone, wait_until
from harness.waiting import PATIENCE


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
