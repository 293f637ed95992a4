"""Programs that were written against release 0.1's examples/drover.py, on the Python package."""

import importlib
import sys

import pytest

from harness import kill, programs, stays, wait_gone
from harness.python_app import PACKAGE

EXAMPLE = programs.SOURCE / "examples/worker.py"
TASKS = """
import os, subprocess, drover
worker = drover.Worker()
worker.task("sh")(lambda job: subprocess.check_output(job.params, shell=True, text=True))
worker.task("eval")(lambda job: eval(job.params))

@worker.task("hopeless")
def hopeless(job):
    raise drover.Unrecoverable("no such user")

worker.run()
"""


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module("drover")


@pytest.fixture
def pool(drover, python, scratch):
    (scratch / "tasks.py").write_text(TASKS)
    drover.configure(f"[supervisor]\nworkers = 0\n[pool python]\nconcurrency = 2\n"
                     f"command = {sys.executable} -B {scratch}/tasks.py\n")
    return drover


@pytest.mark.all_stores
def test_the_client_and_the_sample_tasks(drover, python, example):
    drover.configure(f"[pool python]\ncommand = {sys.executable} -B {EXAMPLE}\n")
    with example.Client(str(drover.start().dir)) as client:
        job = client.wait(client.submit("add", {"a": 1, "b": 2}, tags=["sum"]))
        assert (job["state"], job["result"], job["tags"]) == ("completed", 3, ["sum"])
        with pytest.raises(example.Error) as refusal:
            client.wait(client.submit("sleep", {"seconds": 600}), timeout_ms=50)
        assert refusal.value.code == "timeout"
    drover.stop("--drain", "0s")
    assert not drover.processes()


def test_a_bad_handler_fails_only_its_job(pool):
    workers = pool.start().worker_pids()
    for name, params, outcomes, said in [
            ("eval", "1 / 0", ["failed"] * 2, "ZeroDivisionError"),
            ("eval", "os._exit(3)", ["failed"] * 2, "died"),
            ("eval", "{1, 2}", ["failed"] * 2, "JSON"),
            ("eval", "2 ** 63", ["failed"] * 2, "63 bits"),
            ("eval", "eval('[' * 40 + ']' * 40)", ["failed"] * 2, "nested"),
            ("eval", "'x' * 5000000", ["failed"] * 2, "1 MiB"),
            ("hopeless", None, ["unrecoverable"], "no such user")]:
        job = pool.add(name, params=params, max_attempts=2, backoff_delay_ms=1)
        assert said in pool.wait_state(job, "dead")["error"]
        assert pool.outcomes(job) == outcomes
    assert "Traceback" in pool.ctl("logs", job).stderr
    assert pool.worker_pids() == workers


@pytest.mark.slow
def test_it_heartbeats_while_a_handler_blocks(pool, latch):
    job = pool.start("--lease", "2s", "--heartbeat-timeout", "2s").add("sh", params=latch.script)
    latch.pids()
    stays(lambda: pool.state(job) == "running", 2.5)
    latch.open()
    assert len(pool.wait_state(job, "completed")["attempts"]) == 1


@pytest.mark.all_stores
@pytest.mark.parametrize("how", ["restart", "kill"])
def test_it_survives_its_supervisor(pool, latch, how):
    job = pool.start().add("sh", params=f"{latch.script}; echo $DROVER_ATTEMPT")
    latch.pids()
    old = pool.worker_pids()
    if how == "restart":
        pool.ctl("restart")
    else:
        supervisor = pool.pid
        kill(supervisor)
        wait_gone(supervisor)
        pool.start()
    latch.open()
    assert pool.wait_state(job, "completed")["result"] == "1\n"
    wait_gone(*old)
    assert pool.wait_state(pool.add("eval", params="6 * 7"), "completed")["result"] == 42
