"""What a command finds when it starts, its limits, and its output."""

import json
import os
import pwd
import resource
import signal
import sys

import psutil
import pytest

from harness import descendants, program, sanitized, wait_until

MIB = 1 << 20


@pytest.fixture
def host(drover):
    return drover.start("--allow-shell-jobs", "--concurrency", 4, "--kill-grace", "300ms")


def finish(drover, state="completed", **keys):
    return drover.wait_state(drover.add("job", max_attempts=1, **keys), state)


def output(drover, **keys):
    return drover.ctl("logs", finish(drover, **keys)["id"]).stdout


def environment(drover, **keys):
    return dict(pair.split("=", 1)
                for pair in output(drover, argv=["env", "-0"], **keys).split("\0")[:-1])


def test_the_environment_is_clean(drover, scratch):
    drover.start("--allow-shell-jobs", env={"SECRET": "x", "TZ": "Asia/Tokyo"})
    user = pwd.getpwuid(os.geteuid()).pw_name
    assert environment(drover, env={"OWN": "a=b\nc", "DROVER_JOB_ID": "0"}) == {
        "PATH": drover.env["PATH"], "HOME": str(scratch), "USER": user, "LOGNAME": user,
        "LANG": "C.UTF-8", "TZ": "Asia/Tokyo", "DROVER_DIR": str(drover.dir),
        "DROVER_JOB_ID": "1", "DROVER_ATTEMPT": "1", "OWN": "a=b\nc"}


def test_droverctl_is_always_within_reach(drover):
    drover.start("--allow-shell-jobs", env={"PATH": "/nonexistent"})
    assert output(drover, argv=["droverctl", "step", "s", "--", "/bin/echo", "hi"]) == "hi\n"


@pytest.mark.parametrize("external", [False, True])
def test_jobs_start_clean_however_drover_was_started(drover, external):
    def be_careless():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1, signal.SIGCHLD])
        for ignored in (signal.SIGPIPE, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(ignored, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 400))
        os.dup2(1, 40)
        os.close(0)

    careless = dict(preexec_fn=be_careless, close_fds=False)
    if external:
        drover.start("--no-worker")
        drover.workerd("--allow-shell-jobs", **careless)
    else:
        drover.supervisord("--allow-shell-jobs", **careless)
    masks = output(drover, argv=["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])
    assert [int(line.split()[1], 16) for line in masks.splitlines()] == [0, 0]
    assert output(drover, shell="ls /proc/$$/fd; ulimit -n").split() == ["0", "1", "2", "300"]


def test_a_jobs_umask_is_the_one_drover_was_given(drover):
    drover.start("--allow-shell-jobs", umask=0o027)
    assert output(drover, shell="umask; echo >&2") == "0027\n"
    assert {path.stat().st_mode & 0o077 for path in drover.dir.glob("output/**/*")} == {0}


def test_arguments_paths_and_output_are_bytes(host, scratch):
    odd = os.fsencode(scratch) + b"/\xff \x1b[31m"
    os.mkdir(odd)
    job = finish(host, "dead", cwd=odd, argv=[
        "sh", "-c", r'printf "%s|" "$PWD" "$@"; printf "\0\377" >&2; exit 3', "sh",
        b"\xfe\n", "", "$HOME *"])
    logs = host.ctl("logs", job["id"], text=False)
    assert (logs.stdout, logs.stderr) == (odd + b"|\xfe\n||$HOME *|", b"\0\xff")
    assert host.json("get", job["id"])["exit_code"] == 3
    missing = finish(host, "dead", argv=[b"\xff\x1b"])
    assert "not found" in host.json("get", missing["id"])["error"]


def test_standard_input(host):
    params = {"text": "é" * (MIB // 2 - 20)}
    assert json.loads(output(host, shell="wc -c", params=params)) > MIB - 100
    assert output(host, argv=["cat"], params={"a": [1, None]}) == '{"a":[1,null]}\n'
    assert output(host, argv=["cat"], params={"a": 1}, stdin="x\0y") == "x\0y"
    assert output(host, argv=["cat"]) == ""
    finish(host, shell="head -c 1000000 /dev/zero", params=params)


def test_programs_are_found_by_the_jobs_path_and_directory(host, scratch):
    (scratch / "bin").mkdir()
    (scratch / "bin/mine").write_text("echo mine")
    (scratch / "bin/mine").chmod(0o755)
    assert output(host, argv=["mine"], env={"PATH": f"/nonexistent:{scratch}/bin"}) == "mine\n"
    assert output(host, argv=["./mine"], cwd=f"{scratch}/bin") == "mine\n"
    assert output(host, argv=["pwd"]) == f"{scratch}\n"


def test_what_can_never_start_is_dead_at_once(host, scratch):
    (scratch / "plain").write_text("#!/bin/sh\n")
    (scratch / "dos").write_bytes(b"#!/bin/sh\r\n")
    (scratch / "dos").chmod(0o755)
    os.mkfifo(scratch / "fifo")
    (scratch / "closed").mkdir(mode=0o600)
    search = dict(PATH=f"{scratch}/closed:{scratch}")
    for keys, said in [
            (dict(argv=["no-such"]), "no-such: not found in the job's PATH"),
            (dict(argv=["no-such"], env=search), "no-such: not found in the job's PATH"),
            (dict(argv=["plain"], env=search), "Permission denied"),
            (dict(argv=["./no-such"]), f"{scratch}/no-such: No such file"),
            (dict(argv=["./plain"]), "Permission denied"),
            (dict(argv=["./dos"]), "interpreter"),
            (dict(argv=["true", "x" * 200000]), "too long"),
            (dict(argv=["true"], cwd="/no/such"), "cannot enter /no/such"),
            (dict(argv=["true"], env_file="/no/such"), "cannot read /no/such"),
            (dict(argv=["true"], env_file=f"{scratch}/fifo"), "regular file")]:
        job = host.wait_state(host.add("job", **keys), "dead")
        assert said in job["error"]
        assert host.outcomes(job["id"]) == ["unrecoverable"]


def test_a_signal_is_a_failure_and_kill_0_harms_only_the_job(host):
    job = finish(host, "dead", shell="kill -KILL 0")
    assert job["attempts"][0].items() >= {"outcome": "failed", "signal": 9}.items()


def test_an_env_file_is_read_by_the_worker_and_never_stored(host, scratch):
    path = scratch / "job.env"
    path.write_bytes(b"\xef\xbb\xbfA=hunter2\r\n\r\nexport B='file'\r\nLANG=C")
    found = finish(host, shell='[ "${#A} $B $LANG" = "7 flag C" ]', env_file=str(path),
                   env={"B": "flag"})
    assert found["env_file"] == str(path)
    path.write_text("A=1\n\nhunter2 is the password\n")
    assert f"{path}:3: " in finish(host, "dead", argv=["true"], env_file=str(path))["error"]
    assert not any(b"hunter2" in file.read_bytes() for file in host.dir.rglob("*")
                   if file.is_file())


def test_the_shell_guard(drover, scratch):
    drover.configure("[task hello]\ncommand = echo hello; cat\n")
    drover.start()
    job = drover.wait_state(drover.submit("hello", "--params", "1"), "completed")
    assert drover.ctl("logs", job["id"]).stdout == "hello\n1\n"
    for args in (["--", "true"], ["--shell", "true"], ["hello", "--env", "ENV=x"],
                 ["hello", "--cwd", scratch], ["hello", "--env-file", "/etc/passwd"]):
        assert "allow-shell-jobs" in drover.ctl("submit", *args, code=4).stderr


def test_max_memory(host):
    def allocate(mib):
        return dict(argv=[sys.executable, "-c", f"bytearray({mib} << 20)"], max_memory=100 * MIB)

    finish(host, **allocate(20))
    assert "--max-memory" in finish(host, "dead", **allocate(200))["error"]
    finish(host, **allocate(200) | {"max_memory": None})
    assert finish(host, "dead", shell="exit 3", max_memory=100 * MIB)["error"].endswith("code 3")


def test_max_cpu_time(host):
    jobs = [host.add("job", shell=trap + "while :; do :; done", max_cpu_time_ms=300, max_attempts=1)
            for trap in ("", "trap '' XCPU; ")]
    for job in jobs:
        assert "--max-cpu-time" in host.wait_state(job, "dead")["error"]


def test_nice_is_the_jobs_alone(host):
    assert output(host, argv=["nice"], nice=19) == "19\n"
    assert output(host, argv=["nice"]) == f"{os.nice(0)}\n"


def test_a_background_child_does_not_hold_up_the_end(host):
    assert output(host, shell="sleep 600 & echo done") == "done\n"


def test_output_after_term_is_kept(host):
    job = finish(host, "dead", shell="trap 'echo bye; exit 0' TERM; sleep 600 & wait",
                 timeout_ms=500)
    assert host.outcomes(job["id"]) == ["timed_out"]
    assert host.ctl("logs", job["id"]).stdout == "bye\n"


def test_output_can_be_read_while_the_job_runs(host, latch):
    job = host.add("job", shell="printf early; " + latch.script)
    wait_until(lambda: host.call("logs", id=job)["stdout"] == "early")
    assert host.state(job) == "running"


def peak_memory(pid):
    status = open(f"/proc/{pid}/status").read()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


@pytest.mark.slow
def test_a_gibibyte_in_one_line(host):
    job = finish(host, shell="head -c 1G /dev/zero; echo the end; yes | head -c 1M >&2")["id"]
    files = list(host.dir.glob("output/*/*"))
    assert sum(file.stat().st_size for file in files) == 64 * MIB
    for pid in [host.pid, *descendants(host.pid)]:
        assert peak_memory(pid) < (500 if sanitized() else 32) * MIB
    for file in files:
        file.unlink()
    kept = host.call("logs", id=job)
    assert kept["stdout"] == "\0" * (65536 - 8) + "the end\n"
    assert kept["stderr"] == "y\n" * 8192


def test_output_that_cannot_be_written_costs_only_the_file(drover):
    drover.start("--no-worker")
    drover.workerd("--allow-shell-jobs",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert output(drover, shell="seq 100000").endswith("\n99999\n100000\n")
    assert [file.stat().st_size for file in drover.dir.glob("output/*/*")] == [4096]


@pytest.mark.slow
@pytest.mark.parametrize("slots, limit", [(200, 256), (60, 48)])
def test_many_slots_and_few_descriptors(drover, latch, slots, limit):
    drover.start("--no-worker")
    worker = drover.workerd(
        "--allow-shell-jobs", "--concurrency", slots,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    order = dict(name="job", shell=latch.script, max_attempts=1, max_stalled=1, at_most_once=True)
    jobs = [reply["id"] for reply in drover.client().call_many("submit", [order] * slots)]
    latch.pids(min(slots, limit - 24))
    latch.open()
    for job in jobs:
        assert len(drover.wait_state(job, "completed")["attempts"]) < 10
    assert len(latch.pids()) == slots
    assert psutil.Process(worker.pid).num_fds() < limit


@pytest.mark.root
def test_root_serves_another_users_directory_as_that_user(drover):
    nobody = pwd.getpwnam("nobody")
    drover.dir.mkdir()
    os.chown(drover.dir, nobody.pw_uid, nobody.pw_gid)
    drover.supervisord("--no-worker")
    drover.spawn(program("drover-workerd"), "--allow-shell-jobs")
    assert output(drover, shell="id -un; id -G; echo $USER $HOME; pwd").split() == [
        "nobody", str(nobody.pw_gid), "nobody", nobody.pw_dir, "/"]
