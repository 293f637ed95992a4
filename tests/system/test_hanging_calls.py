"""A path or a name service that hangs holds up only what needs it."""

import os

import pytest

from harness import kill, stays, wait_gone, wait_until


@pytest.fixture
def mount(drover, scratch, stall):
    drover.env.update(stall.env)
    (scratch / "mnt").mkdir()
    return scratch / "mnt"


@pytest.mark.slow
@pytest.mark.all_stores
def test_a_hanging_lock_path(drover, scratch, stall, mount, latch):
    drover.configure(f"[task sync]\ncommand = true\nlock_path = {mount}/task\n")
    drover.start("--allow-shell-jobs", "--lease", "3s", "--concurrency", "3")
    running = drover.submit("--shell", latch.script)
    latch.pids()
    drover.ctl("schedule", "set", "tick", "@every 1s", "--lock-path", mount / "tick", "--", "true")

    with stall.hold("paths", under=mount):
        waiting = [drover.ctl_spawn(*args) for args in (
            ("submit", "noop", "--lock-path", mount / "a"),
            ("submit", "sync"),
            ("schedule", "set", "other", "@daily", "--lock-path", mount / "a", "--", "true"))]
        drover.wait_state(drover.add(lock_path=str(scratch)), "completed")
        assert [child.poll() for child in waiting] == [None] * 3
        for child in waiting:
            error = child.communicate(timeout=20)[1]
            assert child.returncode == 5 and f"--lock-path {mount}/" in error, error
        wait_until(lambda: any("no answer" in (run["reason"] or "")
                               for run in drover.lines("schedule", "runs", "tick")))
        drover.ctl("restart")

    ticks = len(drover.jobs("--name", "tick"))
    wait_until(lambda: len(drover.jobs("--name", "tick")) > ticks)
    latch.open()
    drover.wait_state(running, "completed")
    assert drover.outcomes(running) == ["succeeded"]


def test_a_slow_lock_path_keeps_order_and_ticks(drover, stall, mount):
    drover.start("--allow-shell-jobs")
    drover.ctl("schedule", "set", "tick", "@every 1s", "--lock-path", mount, "--", "true")
    with stall.hold("paths", 0.3, under=mount):
        slow, plain = drover.client().call_many(
            "submit", [{"name": "noop", "lock_path": str(mount)}, {"name": "noop"}])
        assert slow["id"] < plain["id"]
        wait_until(lambda: drover.jobs("--name", "tick", "--state", "completed"))


def test_a_restart_while_a_call_hangs(drover, stall, mount):
    pid, client = drover.start().pid, drover.client()
    with stall.hold("paths", under=mount):
        client.send("submit", name="noop", lock_path=str(mount))
        drover.ctl("restart")
    drover.wait_state(drover.add(), "completed")
    assert drover.pid == pid


def test_a_hanging_name_service(drover, stall):
    drover.env.update(stall.env)
    with stall.hold("names"):
        drover.start(timeout=10)
        job = drover.wait_state(drover.add(), "completed")
        assert job["user"] == str(os.getuid())
    wait_until(lambda: not drover.get(drover.add())["user"].isdigit())


@pytest.mark.slow
def test_pools_whose_paths_hang(drover, stall, mount):
    (mount / "env").write_text("A=1\n")
    (mount / "app").write_text("#!/bin/sh\nexec sleep 1000\n")
    (mount / "app").chmod(0o755)
    pools = dict(env_file=f"command = sleep 1000\nenv_file = {mount}/env",
                 cwd=f"command = sleep 1000\ncwd = {mount}", program=f"command = {mount}/app")
    drover.configure("".join(f"[pool {name}]\nheartbeat_timeout = none\n{keys}\n"
                             for name, keys in pools.items()))
    drover.start()

    def workers():
        return {w["pool"]: w for w in drover.status()["workers"] if w["pool"] in pools}

    with stall.hold("paths", under=mount):
        for worker in workers().values():
            kill(worker["pid"])
        drover.wait_state(drover.add(), "completed", timeout=4)
        wait_until(lambda: all(f"its {name}: no answer" in (w["last_error"] or "")
                               for name, w in workers().items()))
    wait_until(lambda: all(w["pid"] for w in workers().values()))


def test_a_process_whose_files_hang(drover, stall, latch):
    drover.env.update(stall.env)
    drover.start("--allow-shell-jobs", "--concurrency", "2")
    job = drover.submit("--shell", latch.script)
    stuck = drover.spawn("sleep", "1000")
    with stall.hold("paths", under=f"/proc/{stuck.pid}/"):
        first, = latch.pids()
        worker, = drover.worker_pids()
        kill(worker)
        wait_until(lambda: worker not in drover.worker_pids())
        drover.wait_state(drover.add(), "completed", timeout=5)
        wait_gone(first)
        stays(lambda: drover.outcomes(job) == [None], 0.2)
    latch.pids(2)
