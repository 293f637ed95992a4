"""What attempts use, and limits on a whole tree where no cgroup is delegated.

With a delegated cgroup, the limits are tried by `make check-vm`.
"""

import os
import sys

import pytest

MIB = 1 << 20
LIMITS = {"--total-memory": "64M", "--cpus": "0.5", "--max-processes": "10"}

WORK = """
import os, time
ballast = b"x" * (60 << 20)
while time.process_time() < 0.15: pass
open("worked", "w")
time.sleep(600)
"""


def is_delegated():
    """Whether the tests run in a cgroup that a supervisor of theirs could use."""
    own = open("/proc/self/cgroup").read().rpartition("0::")[2].strip().removesuffix("/main")
    try:
        return os.getxattr(f"/sys/fs/cgroup{own}", "user.delegate") == b"1"
    except OSError:
        return False


@pytest.mark.all_stores
def test_usage_counts_every_process_of_this_attempt_alone(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 1)
    (drover.scratch / "work.py").write_text(WORK)
    heavy = drover.submit("--shell", f"({sys.executable} work.py &); "
                                     "until [ -e worked ]; do sleep 0.05; done")
    light = drover.submit("--max-attempts", 1, "--", "false")
    used, = drover.wait_state(heavy, "completed")["attempts"]
    assert used["cpu_ms"] >= 140 and 60 * MIB <= used["peak_memory"] < 500 * MIB
    next_used, = drover.wait_state(light, "dead")["attempts"]
    assert next_used["cpu_ms"] < 100 and 0 < next_used["peak_memory"] < 60 * MIB
    assert "MEMORY" in drover.ctl("get", heavy).stdout

    noop, = drover.wait_state(drover.add(), "completed")["attempts"]
    assert noop["cpu_ms"] is None and noop["peak_memory"] is None


@pytest.mark.skipif(is_delegated(), reason="a cgroup is delegated")
def test_without_a_cgroup_a_limited_job_does_not_run(drover):
    drover.configure("[task bounded]\ncommand = touch ran\ncwd = ..\ntotal_memory = 64M\n")
    drover.start("--allow-shell-jobs")
    jobs = [drover.submit(option, value, "--", "touch", "ran") for option, value in LIMITS.items()]
    for job in jobs + [drover.submit("bounded")]:
        assert "Delegate=yes" in drover.wait_state(job, "dead")["error"]
    assert not (drover.scratch / "ran").exists()


def test_a_handler_never_gets_a_job_with_a_limit_that_it_cannot_keep(drover):
    drover.start("--no-worker")
    worker = drover.fake_worker(tasks=["resize"], revision=2)
    limited, plain = drover.submit("resize", "--cpus", 1), drover.submit("resize")
    assert worker.take()["id"] == plain
    assert "--cpus is for commands" in drover.wait_state(limited, "dead")["error"]


@pytest.mark.skipif(is_delegated(), reason="a cgroup is delegated")
def test_without_a_cgroup_a_limited_service_does_not_start(drover, services):
    services.start(f"[service s]\ncommand = touch {drover.scratch}/ran\ncpus = 1\nautostart = no\n")
    assert "Delegate=yes" in drover.ctl("service", "start", "s", code=1).stderr
    assert not (drover.scratch / "ran").exists()
