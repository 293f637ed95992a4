"""The directory's file system fills up."""

import errno
import os
from pathlib import Path

import pytest

from harness import RpcError, kill, program, wait_until
from harness.services import QUICK, Services


@pytest.fixture
def small(drover):
    """A supervisor whose directory is a tmpfs, in a mount namespace that dies with it."""
    drover.dir.mkdir()
    child = drover.spawn(
        "unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0), "sh", "-c",
        'mount -t tmpfs -o size=8m,mode=700 tmpfs "$DROVER_DIR" && exec "$@" >small.log 2>&1',
        "sh", program("drover-supervisord"), "--allow-shell-jobs", "--concurrency", 4,
        "--lease", "3s")
    drover.dir = Path(f"/proc/{child.pid}/root{drover.dir}")
    wait_until(lambda: child.poll() is not None or drover.answers())
    assert child.poll() is None, child.stderr.read()
    yield drover
    child.terminate()
    assert child.wait(30) == 0


def fill(path):
    with pytest.raises(OSError) as error, open(path, "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 16))
    assert error.value.errno == errno.ENOSPC


@pytest.mark.slow
def test_submits_are_refused_nothing_is_lost_and_all_recovers(small, latch, scratch):
    pid = small.pid
    running = small.add(shell=f"{latch.script}; echo still here; touch {scratch}/ended")
    latch.pids()
    fill(small.dir / "ballast")

    acknowledged = []
    with pytest.raises(RpcError) as refusal:
        while len(acknowledged) < 2000:
            acknowledged.append(small.add(params="x" * 4000))
    assert refusal.value.code == "store_unavailable" and "full" in refusal.value.message
    wait_until(lambda: not small.status()["store"]["ok"])
    checks = {check["name"]: check["status"] for check in small.call("doctor")["checks"]}
    assert checks["store"] == "fail"
    latch.open()
    wait_until((scratch / "ended").exists)

    (small.dir / "ballast").unlink()
    for job in [running, *acknowledged]:
        small.wait_state(job, "completed")
    assert small.outcomes(running) == ["succeeded"]
    assert small.call("logs", id=running)["stdout"] in ("still here\n", b"still here\n")
    small.wait_state(small.add(), "completed")
    wait_until(lambda: small.status()["jobs"]["completed"] == len(acknowledged) + 2)
    assert small.status()["store"]["ok"] and small.pid == pid


@pytest.mark.slow
def test_running_jobs_outlast_a_lease_on_a_full_disk(small, scratch):
    job = small.add(shell=f"touch {scratch}/began; sleep 5; touch {scratch}/ended")
    wait_until((scratch / "began").exists)
    fill(small.dir / "ballast")
    with pytest.raises(RpcError):
        small.add_many(500, params="x" * 20000)
    wait_until((scratch / "ended").exists)
    (small.dir / "ballast").unlink()
    small.wait_state(job, "completed")
    assert small.outcomes(job) == ["succeeded"]


def test_a_service_that_fills_it_keeps_no_other_down(small):
    services = Services(small)
    small.configure(f"[service flood]\ncommand = yes\nlog_size = none\nautostart = no\n{QUICK}"
                    f"[service quiet]\ncommand = echo up; exec sleep 600\n{QUICK}")
    small.call("reload")
    pid = services.wait_new_pid("quiet", None)
    small.call("service.start", names=["flood"])
    wait_until(lambda: "service flood is being lost" in str(small.call("doctor")))
    assert services.pids("quiet") == [pid]

    kill(pid)
    services.wait_new_pid("quiet", pid)
    small.call("service.restart", names=["quiet"])
    small.call("service.stop", names=["flood"])
    (small.dir / "logs/flood.log").unlink()
    small.call("service.restart", names=["quiet"])
    wait_until(lambda: services.output("quiet")[-1:] == ["up"])
    wait_until(lambda: not small.failures())
