"""Flags, variables and the file; reload; restart; and taking over from a supervisor that died."""

import os
import shutil
import signal
import socket
import threading

import psutil
import pytest

from harness import alive, in_parallel, kill, program, wait_gone, wait_until
from harness.rpc import pack


def workers(drover, **match):
    return [w for w in drover.status()["workers"] if match.items() <= w.items()]


def test_a_flag_beats_a_variable_beats_the_file(drover):
    drover.configure("[supervisor]\nmax_crashes = 7\nlease = 7s\ndrain = 7s\n"
                     "allow_shell_jobs = yes\n")
    drover.start("--lease", "9s", env={"DROVER_LEASE": "8s", "DROVER_DRAIN": "8s",
                                       "DROVER_ALLOW_SHELL_JOBS": "0"})
    assert drover.status()["settings"].items() >= dict(
        lease_ms=9000, drain_ms=8000, max_crashes=7, allow_shell_jobs=False, kill_grace_ms=5000,
        concurrency=len(os.sched_getaffinity(0))).items()


@pytest.mark.parametrize("flags, env, text, said", [
    (["--lease", "1s"], {}, "", "--lease"),
    (["--concurency", "2"], {}, "", "did you mean --concurrency?"),
    ([], {"DROVER_MAX_CRASHES": "many"}, "", "DROVER_MAX_CRASHES"),
    ([], {}, "# one\n[supervisor]\ndrain = 30\n", "drover.conf:3: drain"),
    (["--config", "absent.conf"], {}, "", "absent.conf"),
    (["--socket-group", "no-such-group"], {}, "", "no-such-group"),
    (["--metrics-listen", "here"], {}, "", "metrics-listen"),
    (["--database", "mysql://x"], {}, "", "postgresql://"),
])
def test_bad_settings_are_named_and_nothing_is_made(drover, flags, env, text, said):
    drover.configure(text)
    for check in [], ["--check-config"]:
        done = drover.run(program("drover-supervisord"), *flags, *check, env=env, code=4)
        assert said in done.stderr
    assert said in drover.refused("invalid", "start", *flags, env=env)
    assert os.listdir(drover.dir) == ["drover.conf"]


def test_check_config_and_help_only_look(drover):
    for flag in "--check-config", "--help", "--version":
        assert drover.run(program("drover-supervisord"), flag).stdout
    assert not drover.dir.exists()


def test_a_bad_concurrency_variable_is_loud_and_means_1(drover):
    said = drover.ctl("start", env={"DROVER_WORKER_CONCURRENCY": "lots"}).stderr
    assert "warning: DROVER_WORKER_CONCURRENCY" in said
    assert drover.status()["settings"]["concurrency"] == 1


@pytest.mark.parametrize("url", ["postgresql://me:hunter2@/db?host={}",
                                 "postgresql:///db?host={}&password=hunter2",
                                 "host={} password = 'hunter2'"])
def test_a_password_is_refused_as_a_flag_and_never_shown(drover, scratch, url):
    url = url.format(scratch)
    said = drover.refused("invalid", "start", "--database", url)
    said += drover.run(program("drover-supervisord"), "--database", url, code=4).stderr
    said += drover.ctl("start", env={"DROVER_DATABASE": "postgres://me:hunter2@["}, code=2).stderr
    said += drover.ctl("start", env={"DROVER_DATABASE": url}).stderr
    said += drover.refused("invalid", "restart", "--database", url)
    said += drover.refused("wrong_state", "start", "--database", "sqlite")
    said += str(drover.status()) + drover.ctl("doctor", code=1).stdout
    said += drover.log() + str(drover.audit()) + str(psutil.Process(drover.pid).cmdline())
    said += str(psutil.Process(drover.worker_pids()[0]).environ())
    assert "hunter2" not in said


@pytest.mark.all_stores
def test_reload_harms_no_job(drover, latch):
    drover.configure(f"[task long]\ncommand = {latch.script}\n[pool old]\nqueue = x\n")
    drover.start()
    job = drover.submit("long")
    latch.pids()
    busy, idle = drover.worker_pids()

    drover.configure("[supervisor]\nconcurrency = 3\n[pool new]\nworkers = 2\nqueue = y\n"
                     "[task hi]\ncommand = echo a; echo '#b'\nqueue = y\n")
    drover.ctl("reload")
    wait_gone(idle)
    assert [w["pool"] for w in workers(drover, state="running")] == ["default", "new", "new"]
    assert [w["pid"] for w in workers(drover, state="draining", running_jobs=1)] == [busy]
    assert drover.ctl("submit", "hi", "--follow").stdout == "a\n#b\n"
    latch.open()
    wait_gone(busy)
    assert drover.outcomes(job) == ["succeeded"]
    assert drover.status()["crashes_24h"] == 0


def test_reload_replaces_only_what_it_must(drover):
    drover.start("--heartbeat-timeout", "3s")
    before = drover.worker_pids()
    drover.configure("[supervisor]\nworkers = 2\nmax_crashes = 9\nhost_name = other\n")
    kill(drover.pid, signal.SIGHUP)
    drover.wait_audit(event="reloaded")
    wait_until(lambda: len(workers(drover, state="running")) == 2)
    assert drover.worker_pids()[:1] == before
    assert drover.json("reload")["needs_restart"] == ["host_name"]
    assert drover.status()["host"] != "other"


def test_a_bad_file_changes_nothing(drover):
    drover.start()
    before = drover.status()
    drover.configure("[supervisor]\nworkers = 5\nworkres = 1\n")
    for command in "reload", "restart":
        assert "drover.conf:3" in drover.refused("invalid", command)
    kill(drover.pid, signal.SIGHUP)
    kill(drover.pid, signal.SIGUSR2)
    drover.wait_audit(event="health_error", count=4)
    assert drover.status() == before


@pytest.mark.parametrize("flags, env", [(["--config", "my.conf"], {}),
                                        ([], {"DROVER_CONFIG": "my.conf"})])
def test_a_relative_config(drover, scratch, flags, env):
    (scratch / "my.conf").write_text("")
    drover.start(*flags, env=env)
    for count, command in enumerate(["reload", "restart", "reload"], 1):
        (scratch / "my.conf").write_text(f"[supervisor]\nmax_crashes = {count}\n")
        drover.ctl(command, cwd="/")
        assert drover.status()["settings"]["max_crashes"] == count


@pytest.mark.all_stores
@pytest.mark.parametrize("how", ["restart", "restart --pool default", "kill -9"])
def test_a_long_job_outlives_its_supervisor(drover, latch, how):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--shell", f"echo before; {latch.script}; echo after")
    latch.pids()
    old, = drover.worker_pids()
    for _ in range(2):
        if how == "kill -9":
            kill(drover.pid)
            wait_gone(drover.pid)
            drover.start("--allow-shell-jobs")
        else:
            drover.ctl(*how.split())
        wait_until(lambda: workers(drover, pid=old, state="draining", running_jobs=1))
    drover.wait_state(drover.submit("noop"), "completed")
    latch.open()
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]
    assert drover.ctl("logs", job).stdout == "before\nafter\n"
    wait_until(lambda: len(workers(drover)) == 1)
    assert not alive(old) and drover.status()["crashes_24h"] == 0


def test_restart_keeps_the_pid_the_flags_and_idle_clients(drover):
    drover.start("--concurrency", 3, "--queue", "a", "--stable-after", "1500ms")
    client = drover.client()
    before = client.call("status")
    drover.ctl("restart", "--max-crashes", 4)
    drover.ctl("restart", "--queue", "b")
    after = client.call("status")
    assert after["supervisor_pid"] == before["supervisor_pid"]
    assert after["last_start"] > before["last_start"]
    assert after["settings"] == before["settings"] | {"max_crashes": 4, "queue": ["b"]}
    drover.run(program("drover-supervisord"), code=2)
    assert "nope" in drover.refused("not_found", "restart", "--pool", "nope")


@pytest.mark.all_stores
def test_no_request_fails_across_restarts(drover):
    drover.start()
    done = threading.Event()

    def restart():
        try:
            for _ in range(10):
                drover.ctl("restart")
        finally:
            done.set()

    def submit_and_read():
        count = 0
        while not done.is_set():
            job = drover.add()
            assert drover.call("get", id=job)["id"] == job
            assert drover.call("list", limit=1)["jobs"] and drover.call("status")["running"]
            count += 1
        return count

    _, *counts = in_parallel(lambda work: work(), [restart, submit_and_read, submit_and_read])
    assert drover.call("wait", all=True)["jobs"]["completed"] == sum(counts) > 0


def test_a_request_that_has_half_arrived_survives_restarts(drover):
    drover.start("--no-worker")
    client = drover.client()
    request = pack([0, 99, "submit", [{"name": "noop", "params": {"text": "x" * 1000000}}]])
    for part in request[:500000], request[500000:-1]:  # more than the kernel holds
        client.sock.sendall(part)
        drover.ctl("restart")
    client.sock.sendall(request[-1:])
    assert client.call("get", id=client.reply(99)["id"])["params"] == {"text": "x" * 1000000}


def test_a_client_that_is_behind_with_its_replies_survives_a_restart(drover):
    drover.start("--no-worker")
    job = drover.add(params={"text": "x" * 1000000})
    client = drover.client()
    numbers = [client.send("get", id=job) for _ in range(30)]
    client.sock.recv(1, socket.MSG_PEEK)
    drover.call("get", id=job)  # it queues behind the reads that have begun
    drover.ctl("restart")
    for number in numbers:
        assert client.reply(number)["params"] == {"text": "x" * 1000000}


def test_a_batch_goes_on_through_a_restart(drover):
    drover.start("--no-worker")
    batch = '{"name": "noop"}\n' * 20000

    def restart():
        wait_until(lambda: drover.status()["jobs"]["waiting"])
        drover.ctl("restart")

    _, done = in_parallel(lambda work: work(),
                          [restart, lambda: drover.ctl("submit", "--batch", "-", input=batch)])
    assert len(set(done.stdout.split())) == drover.status()["jobs"]["waiting"] == 20000


def test_restart_takes_a_new_binary_only_if_it_works(drover, scratch):
    def install(version):
        (scratch / "current").unlink(missing_ok=True)
        (scratch / "current").symlink_to(version)

    for version in "1", "2", "broken":
        (scratch / version).mkdir()
        for name in "drover-supervisord", "drover-workerd":
            shutil.copy(program(name) if version != "broken" else shutil.which("false"),
                        scratch / version / name)
    install("1")
    child = drover.spawn("current/drover-supervisord")
    wait_until(drover.answers)
    install("broken")
    assert "exited with code 1" in drover.refused("internal", "restart")
    install("2")
    worker = drover.json("restart")["workers"][0]["pid"]
    assert psutil.Process(child.pid).exe() == str(scratch / "2/drover-supervisord")
    assert psutil.Process(worker).exe() == str(scratch / "2/drover-workerd")


def test_the_store_cannot_change_under_running_jobs(drover, scratch, latch):
    drover.start("--allow-shell-jobs").submit("--shell", latch.script)
    latch.pids()
    assert "stop" in drover.refused("wrong_state", "restart", "--database", f"host={scratch}")
    latch.open()


def test_metrics_on_an_address_that_is_not_up_yet(drover):
    # The address is reserved for documentation.  It is only bound, and nothing is sent to it.
    assert "does not have the address" in drover.ctl(
        "start", "--metrics-listen", "192.0.2.77:9464").stderr


def test_a_kernel_without_pidfds_is_refused(drover):
    done = drover.run("strace", "-o", "/dev/null", "-e", "inject=pidfd_open:error=ENOSYS",
                      program("drover-supervisord"), "--check-config", code=4,
                      env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "Linux 5.3" in done.stderr
