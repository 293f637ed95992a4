"""Services under Drover, Supervisor and runit."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure_drover import proc_field
from testbed import Drover, Testbed, command_ms, processes, programs, wait_until

IDLE = "sleep 100000"
LINE = "x" * 99
LINES = 3_000_000


@contextlib.contextmanager
def under_drover(testbed: Testbed, commands: Callable[[Path], list[str]]) -> Iterator[Drover]:
    with testbed.drover("sqlite", "--no-worker") as drover:
        drover.configure("".join(f"[service s{n}]\ncommand = {command}\nstable_after = 1s\n"
                                 for n, command in enumerate(commands(drover.scratch))))
        drover.ctl("reload", "--wait")
        yield drover


@contextlib.contextmanager
def under_supervisor(
        testbed: Testbed, commands: Callable[[Path], list[str]]) -> Iterator[tuple[int, Path]]:
    """Gives its pid and its file.  As with Drover, each service has one log, of 10 files of 50M."""
    with testbed.scratch() as scratch:
        conf = scratch / "supervisord.conf"
        conf.write_text(
            f"[supervisord]\nnodaemon = true\nlogfile = {scratch}/log\npidfile = {scratch}/pid\n"
            f"[unix_http_server]\nfile = {scratch}/sock\n"
            f"[supervisorctl]\nserverurl = unix://{scratch}/sock\n[rpcinterface:supervisor]\n"
            "supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface\n" +
            "".join(f"[program:s{n}]\ncommand = {command}\nredirect_stderr = true\n"
                    f"stdout_logfile = {scratch}/s{n}.log\n"
                    for n, command in enumerate(commands(scratch))))
        daemon = subprocess.Popen(["supervisord", "-c", conf], stdout=subprocess.DEVNULL)
        wait_until(lambda: subprocess.run(["supervisorctl", "-c", conf, "status"],
                                          capture_output=True).returncode == 0)
        yield daemon.pid, conf


def pss_mib(pids: list[int]) -> float:
    time.sleep(2)
    return float(sum(proc_field(f"/proc/{pid}/smaps_rollup", "Pss") for pid in pids)) / 1024


def drover_idle(testbed: Testbed, count: int) -> tuple[float, float]:
    """The PSS of the supervisor and the keepers in MiB, and the time of a listing in ms."""
    with under_drover(testbed, lambda _: [IDLE] * count) as drover:
        keepers = processes.children(drover.pid)
        assert len(keepers) == count
        return pss_mib([drover.pid, *keepers]), command_ms(
            [programs.program("droverctl"), "service", "list"], drover.env, drover.scratch)


def supervisor_idle(testbed: Testbed, count: int) -> tuple[float, float]:
    with under_supervisor(testbed, lambda _: [IDLE] * count) as (pid, conf):
        return pss_mib([pid]), command_ms(
            ["supervisorctl", "-c", conf, "status"], os.environ, conf.parent, runs=30)


def script(scratch: Path, text: str) -> list[str]:
    """A service that can write to a pipe, `reports`, which the benchmark reads."""
    os.mkfifo(scratch / "pipe")
    (scratch / "run").write_text(f"#!/bin/sh\nreports={scratch}/pipe\n{text}\nexec {IDLE}\n")
    (scratch / "run").chmod(0o755)
    return [str(scratch / "run")]


def announces_itself(scratch: Path) -> list[str]:
    return script(scratch, "echo $$ 1<>$reports")


def comeback_ms(scratch: Path, pid: int, count: int) -> float:
    """From kill -9 until the next process has written its pid."""
    times = []
    with open(scratch / "pipe", "r+b", buffering=0) as pipe:
        for _ in range(count):
            time.sleep(1.2)  # both hold back a service that ran for less than a second
            began = time.perf_counter()
            os.kill(pid, signal.SIGKILL)
            pid = int(pipe.read(64))
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def drover_comeback_ms(testbed: Testbed, count: int) -> float:
    with under_drover(testbed, announces_itself) as drover:
        [service] = drover.call("service.list")["services"]
        return comeback_ms(drover.scratch, service["instances"][0]["pid"], count)


def runit_comeback_ms(testbed: Testbed, count: int) -> float:
    with testbed.scratch() as scratch:
        announces_itself(scratch)
        runsv = subprocess.Popen(["runsv", scratch])
        time.sleep(1)
        [pid] = processes.children(runsv.pid)
        return comeback_ms(scratch, pid, count)


def floods(scratch: Path) -> list[str]:
    return script(scratch, f"read go <$reports; yes {LINE} | head -n {LINES}; echo >$reports")


def flood_rate(scratch: Path) -> float:
    """MB a second that a service gets rid of.  At most a pipe's worth is unwritten at the end."""
    (scratch / "pipe").write_text("go\n")
    began = time.perf_counter()
    while not (scratch / "pipe").read_text():
        continue
    return LINES * (len(LINE) + 1) / 1e6 / (time.perf_counter() - began)


def drover_log_rate(testbed: Testbed, idle: int) -> float:
    with under_drover(testbed, lambda scratch: floods(scratch) + [IDLE] * idle) as drover:
        return flood_rate(drover.scratch)


def supervisor_log_rate(testbed: Testbed, idle: int) -> float:
    with under_supervisor(testbed, lambda scratch: floods(scratch) + [IDLE] * idle) as (_, conf):
        return flood_rate(conf.parent)


def cat_log_rate(testbed: Testbed) -> float:
    """What the pipe and the file system allow."""
    with testbed.scratch() as scratch:
        [run] = floods(scratch)
        subprocess.Popen(f"{run} | cat >{scratch}/log", shell=True)
        return flood_rate(scratch)
