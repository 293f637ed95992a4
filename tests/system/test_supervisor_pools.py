"""Keeping workers alive: crashes, backoff, silence, size, and programs of the user's own."""

import os
import shutil
import signal

import psutil
import pytest

from harness import alive, freeze, kill, parse_time, program, stays, wait_gone, wait_until
from harness.processes import environment


def the_worker(drover, **match):
    return wait_until(lambda: next((w for w in drover.status()["workers"]
                                    if match.items() <= w.items()), None))


def own_pool(drover, command, *lines):
    drover.configure("\n".join(["[supervisor]", "workers = 0", "[pool own]",
                                f"command = {command}", *lines]))


def read_pid(path):
    return int(wait_until(lambda: path.exists() and path.read_text()))


@pytest.mark.all_stores
def test_a_killed_workers_job_runs_again_with_its_tree_gone(drover, latch, exclusive):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--shell", exclusive.script(f"(setsid sleep 600 &); {latch.script}"))
    first, = latch.pids()
    worker, = drover.worker_pids()
    kill(worker)
    latch.pids(2)
    assert not alive(first) and exclusive.starts() == [job, job]
    exited, = drover.audit(event="worker_exited")
    assert exited.items() >= dict(pid=worker, code=None, signal=9, crash_count=1).items()
    assert exited["run_duration_ms"] > 0 and not drover.audit(event="backoff")
    latch.open()
    assert drover.wait_state(job, "completed")["stalls"] == 1


@pytest.mark.slow
def test_backoff_doubles_from_a_second(drover):
    drover.start()
    for crashes, wait in enumerate([0, 1000, 2000, 4000], 1):
        kill(the_worker(drover, state="running", crash_count=crashes - 1)["pid"])
        if wait:
            seat = the_worker(drover, state="backoff", crash_count=crashes)
            assert wait <= seat["backoff_ms"] <= wait * 1.1 and seat["pid"] is None
            assert drover.audit(event="backoff", crash_count=crashes)[0]["ms"] == seat["backoff_ms"]
    for waited, spawned in zip(drover.audit(event="backoff"),
                               drover.audit(event="worker_spawned")[2:]):
        assert parse_time(spawned["ts"]) - parse_time(waited["ts"]) > waited["ms"] / 1000 - 0.05
    assert "SIGKILL" in drover.ctl("status").stdout
    assert drover.check("supervisor")["status"] == "warn"
    assert 'drover_worker_crashes_total{pool="default"} 4\n' in drover.ctl("metrics").stdout
    drover.stop()
    assert drover.json("status", code=3)["crashes_24h"] == 4
    assert drover.start().status()["crashes_24h"] == 4


def test_a_stable_run_resets_the_count(drover):
    drover.start("--stable-after", "300ms", "--max-crashes", 2)
    for count in range(1, 4):
        kill(the_worker(drover, state="running", crash_count=0)["pid"])
        assert drover.wait_audit(event="worker_exited", count=count)[-1]["crash_count"] == 1


def test_max_crashes(drover):
    own_pool(drover, "exit 3", "restart_delay = 10ms")
    assert drover.supervisord("--max-crashes", 3, wait=False).wait(30) == 1
    assert [line["code"] for line in drover.audit(event="worker_exited")] == [3, 3, 3]
    assert drover.audit(event="max_crashes_exceeded")[0]["crash_count"] == 3
    status = drover.json("status", code=3)
    assert status["max_crashes_exceeded"] and status["crashes_24h"] == 3
    drover.configure("")
    drover.start().stop()
    assert not drover.json("status", code=3)["max_crashes_exceeded"]


def test_a_missing_program_is_reported_and_tried_again(drover, scratch):
    own_pool(drover, f"{scratch}/later 600", "heartbeat_timeout = none", "restart_delay = 50ms",
             "restart_delay_max = 100ms")
    assert f"{scratch}/later: No such file" in drover.refused("internal", "start")
    waits = [line["ms"] for line in drover.wait_audit(event="backoff", count=3)]
    assert 50 <= waits[0] <= 55 and all(100 <= wait <= 110 for wait in waits[1:])
    assert drover.audit(event="worker_spawn_failed")[2]["crash_count"] == 3
    (scratch / "later").symlink_to(shutil.which("sleep"))
    the_worker(drover, state="running")


def test_a_missing_workerd(drover, scratch):
    for name in "droverctl", "drover-supervisord":
        shutil.copy(program(name), scratch)
    assert "drover-workerd: No such file" in drover.run("./droverctl", "start", code=1).stderr


def test_clean_exits_are_no_crashes_and_cannot_spin(drover):
    own_pool(drover, "true", "heartbeat_timeout = none", "restart_delay = 200ms", "max_crashes = 1")
    drover.start()
    times = [parse_time(line["ts"]) for line in drover.wait_audit(event="worker_spawned", count=4)]
    assert times[3] - times[0] > 0.4
    assert drover.status()["crashes_24h"] == 0


def test_a_stopped_worker_is_replaced_and_its_job_runs_again(drover, latch, exclusive):
    drover.start("--allow-shell-jobs", "--heartbeat-timeout", "1s")
    job = drover.submit("--shell", exclusive.script(latch.script))
    latch.pids()
    worker, = drover.worker_pids()
    freeze(worker)
    latch.pids(2)
    assert not alive(worker) and exclusive.starts() == [job, job]
    assert "heartbeat" in drover.audit(event="health_error", pid=worker)[0]["message"]
    latch.open()


def test_a_supervisor_that_was_stopped_blames_no_worker(drover):
    drover.start("--heartbeat-timeout", "1s")
    worker, = drover.worker_pids()
    freeze(drover.pid)
    stays(lambda: alive(worker), 1.5)
    kill(drover.pid, signal.SIGCONT)
    stays(lambda: drover.worker_pids() == [worker], 0.5)


def test_a_worker_that_never_says_hello(drover):
    own_pool(drover, "sleep 600", "heartbeat_timeout = 100ms")
    assert "did not connect" in drover.refused("internal", "start")


def test_a_worker_over_max_rss_drains_and_is_replaced(drover, latch):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--shell", latch.script)
    latch.pids()
    large, = drover.worker_pids()
    drover.configure("[supervisor]\nmax_rss = 100K\n")
    drover.ctl("reload")
    the_worker(drover, pid=large, state="draining")
    assert drover.audit(event="health_warn", pid=large)[0]["rss"] > 100 << 10
    latch.open()
    wait_gone(large)
    assert drover.outcomes(job) == ["succeeded"] and drover.status()["crashes_24h"] == 0


def test_a_worker_that_is_sent_term_is_replaced_while_it_drains(drover, latch):
    drover.start("--allow-shell-jobs", "--restart-delay", "10ms")
    job = drover.submit("--shell", latch.script)
    latch.pids()
    leaving, = drover.worker_pids()
    kill(leaving, signal.SIGTERM)
    the_worker(drover, pid=leaving, state="draining")
    drover.wait_state(drover.submit("noop"), "completed")
    latch.open()
    wait_gone(leaving)
    assert drover.outcomes(job) == ["succeeded"]


def test_what_a_pools_own_command_is_given(drover, scratch):
    (scratch / "drover").mkdir(mode=0o700)
    (scratch / "drover/vars").write_text("COLOUR=blue\n")
    own_pool(drover, "sleep 600", "heartbeat_timeout = none", "cwd = ..", "env_file = vars",
             "queue = a, b", "concurrency = 5", "nice = 19")
    worker = psutil.Process(drover.start().worker_pids()[0])
    assert environment(worker.pid).items() >= dict(
        COLOUR="blue", DROVER_QUEUE="a,b", DROVER_WORKER_CONCURRENCY="5",
        DROVER_DIR=str(drover.dir)).items()
    assert (worker.name(), worker.cwd(), worker.nice()) == ("sleep", str(scratch), 19)
    assert os.getsid(worker.pid) == worker.pid


def test_a_worker_below_a_script_is_still_the_pools(drover):
    own_pool(drover, "drover-workerd --supervised; true")
    script, = drover.start().worker_pids()
    drover.ctl("restart")
    wait_gone(script)
    wait_until(lambda: [w["pool"] for w in drover.status()["workers"]] == ["own"])
    drover.wait_state(drover.submit("noop"), "completed")


def test_orphans_die_with_their_worker_and_no_sooner(drover, scratch):
    own_pool(drover, "(setsid sleep 600 & echo $! >orphan.$$); exec sleep 600",
             "heartbeat_timeout = none", "workers = 2")
    first, second = drover.start().worker_pids()
    orphans = [read_pid(scratch / f"orphan.{pid}") for pid in (first, second)]
    kill(first)
    wait_gone(orphans[0])
    drover.wait_audit(event="worker_spawned", count=3)
    assert alive(orphans[1])
    drover.stop()
    assert drover.processes() == []


@pytest.mark.parametrize("how", ["restart", "kill -9"])
def test_a_plain_program_never_has_a_twin(drover, scratch, how):
    own_pool(drover, "exec 9>lock; flock -n 9 || touch twin; trap '' TERM; "
             "setsid sleep 600 & echo $! >child.$$; wait", "heartbeat_timeout = none")
    old, = drover.start("--kill-grace", "0s").worker_pids()
    child = read_pid(scratch / f"child.{old}")
    if how == "restart":
        drover.ctl("restart")
    else:
        kill(drover.pid)
        drover.start("--kill-grace", "0s")
    read_pid(scratch / f"child.{drover.worker_pids()[0]}")
    assert not alive(old) and not alive(child) and not (scratch / "twin").exists()


def test_an_external_worker_is_shown_and_left_alone(drover):
    drover.start("--no-worker")
    external = drover.workerd()
    assert the_worker(drover, pid=external.pid).items() >= dict(pool=None, state="running").items()
    drover.stop()
    drover.start("--no-worker")
    the_worker(drover, pid=external.pid)
    external.kill()
    wait_until(lambda: not os.listdir(drover.dir / "run/workers"))


@pytest.mark.all_stores
@pytest.mark.parametrize("how", [["restart"], ["restart", "--pool", "default"]], ids=" ".join)
def test_replacing_a_worker_does_not_raise_the_concurrency(drover, latch, how):
    drover.start("--allow-shell-jobs", "--concurrency", 1)
    long = drover.add(shell=latch.script)
    latch.pids()
    behind = drover.add()
    drover.ctl(*how)
    wait_until(lambda: {w["state"] for w in drover.status()["workers"]} == {"running", "draining"})
    stays(lambda: drover.state(behind) == "waiting", 0.3)
    assert drover.why(behind)["reason"] == "no_slot"
    latch.open()
    drover.ctl("wait", long, behind, "--timeout", "30s")


def test_libpq_variables_stay_with_the_supervisor(drover, scratch):
    (scratch / "own").write_text("PGUSER=app\n")
    drover.configure(f"[pool app]\nheartbeat_timeout = none\nenv_file = {scratch}/own\n"
                     f"command = env >{scratch}/t; mv {scratch}/t {scratch}/env; exec sleep 1000\n")
    drover.start("--allow-shell-jobs", env={
        "PGPASSWORD": "secret", "PGUSER": "secret", "PGCONNECT_TIMEOUT": "5", "PGP_KEY": "kept"})
    wait_until((scratch / "env").exists)
    found = [line for line in (scratch / "env").read_text().split() if line.startswith("PG")]
    assert sorted(found) == ["PGP_KEY=kept", "PGUSER=app"]
    assert "secret" not in drover.ctl("submit", "--follow", "--", "env").stdout
