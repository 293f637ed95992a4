"""A job that changes its user, as under sudo, so that Drover may not signal it."""

import os
import pwd
import shutil

import pytest

from harness import kill, wait_until

OWNER, OTHER = pwd.getpwnam("daemon"), pwd.getpwnam("bin")


@pytest.mark.root
@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill", pytest.param("stop", marks=pytest.mark.large)])
def test_it_outlasts_its_timeout_and_harms_no_other(drover, scratch, ending):
    if os.statvfs(scratch).f_flag & os.ST_NOSUID:
        pytest.skip("set-user-ID programs do not work here")
    become = shutil.copy(shutil.which("setpriv"), scratch / "become")
    os.chown(become, OTHER.pw_uid, OWNER.pw_gid)
    os.chmod(become, 0o4750)
    drover.configure("")
    for path in drover.dir, drover.dir / "drover.conf":
        os.chown(path, OWNER.pw_uid, OWNER.pw_gid)
    as_owner = dict(user=OWNER.pw_uid, group=OWNER.pw_gid, extra_groups=[])
    drover.start("--allow-shell-jobs", "--concurrency", 3, "--kill-grace", "100ms", **as_owner)
    workers = drover.worker_pids()
    beside = drover.submit("--", "sleep", 600)
    job = drover.submit("--timeout", "500ms", "--max-attempts", 1, "--", become, "--reuid",
                        OTHER.pw_uid, "sh", "-c",
                        "sleep 4; head -c 200000 /dev/zero; echo $$ >&2; exec sleep 600")

    # By then a worker that had not ended the job would have been killed.
    pid = int(wait_until(lambda: drover.call("logs", id=job)["stderr"]))
    why = drover.why(job)
    assert "may not be signalled" in why["message"]
    assert why["command"] == f"sudo kill {pid}"
    assert (drover.worker_pids(), drover.outcomes(beside)[:-1]) == (workers, [])
    assert drover.state(beside) == "running"
    if ending == "stop":
        drover.stop("--drain", "0s")
        drover.start("--no-worker", **as_owner)
        wait_until(lambda: f"sudo kill {pid}" in drover.check("queue_health")["message"])
        assert drover.state(job) == "running"
    kill(pid)
    wait_until(lambda: drover.state(job) != "running")
    assert "outlives" not in drover.check("queue_health")["message"]
    assert drover.outcomes(job) == ["stalled" if ending == "stop" else "timed_out"]
