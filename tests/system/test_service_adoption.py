"""A service is not disturbed by the supervisor's troubles, and never runs beside itself."""

import itertools
import shutil
import signal
import socket

import psutil
import pytest

from harness import alive, descendants, freeze, kill, program, stays, wait_gone, wait_until
from harness.services import QUICK, Services, free_port


def crash_supervisor(drover):
    pid = drover.pid
    kill(pid)
    wait_gone(pid)


def keeper_of(pid):
    return psutil.Process(pid).ppid()


def exclusive(scratch):
    """A section whose processes all hold one lock, so that a second copy reports itself."""
    return (f"[service one]\ncommand = exec 9>{scratch}/lock; flock -n 9 || echo TWICE; "
            f"(setsid sleep 600 &); (env -i sleep 600 &); echo up; exec sleep 600\n{QUICK}")


def test_it_keeps_its_pid_and_its_lines_through_restart_upgrade_and_crash(
        drover, services, scratch):
    def install():
        for name in ("drover-supervisord", "drover-serviced"):
            shutil.copy(program(name), scratch / "new")
            (scratch / "new").rename(scratch / name)

    def start():
        drover.spawn(scratch / "drover-supervisord", stdout=log, stderr=log)
        wait_until(drover.answers)

    port = free_port()
    services.configure(f"""lease = 2s
[service count]
command = i=0; while :; do echo $((i += 1)); sleep 0.02; done
listen = {port}
{QUICK}
[service held]
command = sleep 600
{QUICK}""")
    install()
    with open(scratch / "supervisord.log", "a") as log:
        start()
        pid = services.wait_new_pid("count", None)
        drover.ctl("service", "stop", "held")
        drover.ctl("restart")
        install()
        drover.ctl("restart")
        crash_supervisor(drover)
        logged = len(services.output("count"))
        stays(lambda: alive(pid), 2.2)
        assert len(services.output("count")) > logged
        start()

        assert services.pids("count") == [pid]
        assert services.states() == {"count": "running", "held": "stopped"}
        lines = services.output("count")
        assert lines == [str(n + 1) for n in range(len(lines))]
        assert len(drover.audit("supervisor", event="service_started", service="count")) == 1

        # The socket came back with the keeper, so it outlasts that keeper.
        with socket.create_connection(("127.0.0.1", port)) as waiting:
            drover.ctl("service", "restart", "count")
            waiting.setblocking(False)
            with pytest.raises(BlockingIOError):
                waiting.recv(1)
        drover.stop()
        start()
    services.wait(held="running")


def test_what_happened_with_no_supervisor_is_made_good(drover, services, scratch):
    others = "".join(f"[service {name}]\ncommand = sleep 600\n{QUICK}"
                     for name in ("dies", "changed", "removed"))
    services.start(exclusive(scratch) + others)
    drover.call("service.wait", all=True)
    wait_until(lambda: services.output("one"))
    old = {name: services.pids(name)[0] for name in services.states()}
    tree = descendants(keeper_of(old["one"]))
    crash_supervisor(drover)
    kill(old["dies"])
    kill(keeper_of(old["one"]))
    services.start(exclusive(scratch) + others.replace("[service removed]", "[service new]")
                   .replace("[service changed]", "[service changed]\nenv = A=1"))
    for name in ("one", "dies", "changed"):
        services.wait_new_pid(name, old[name])
    wait_gone(*old.values(), *tree)
    assert len(drover.audit("supervisor", event="service_exited", pid=old["dies"], signal=9)) == 1
    wait_until(lambda: services.output("one").count("up") == 2)
    assert "TWICE" not in services.output("one")


def test_the_end_of_its_keeper_or_its_main_process_ends_all_its_processes(
        drover, services, scratch):
    services.start(exclusive(scratch))
    pid = None
    for runs, (victim, signum) in enumerate(
            itertools.product([keeper_of, int], [signal.SIGKILL, signal.SIGTERM]), 1):
        pid = services.wait_new_pid("one", pid)
        wait_until(lambda: services.output("one").count("up") == runs)
        tree = descendants(keeper_of(pid))
        kill(victim(pid), signum)
        services.wait_new_pid("one", pid)
        assert len(tree) == 3 and not any(map(alive, tree))
    assert "TWICE" not in services.output("one")


@pytest.mark.parametrize("by", ["supervisor", "keeper"])
def test_deleted_files_come_back(drover, services, scratch, by):
    services.start(exclusive(scratch) + "[service held]\ncommand = sleep 600\n")
    pid = services.wait_new_pid("one", None)
    drover.ctl("service", "stop", "held")
    if by == "keeper":
        crash_supervisor(drover)
    (drover.dir / "run").rename(scratch / "deleted")
    wait_until(lambda: list(drover.dir.glob("run/services/one*.sock")))
    drover.ctl("start" if by == "keeper" else "restart")
    assert services.pids("one") == [pid]
    assert (services.states()["held"] == "stopped") == (by == "supervisor")


def test_a_copy_of_the_directory_leaves_the_originals_services_alone(drover, services, hosts):
    services.start(f"[service a]\ncommand = sleep 600\n{QUICK}")
    pid = services.wait_new_pid("a", None)
    copy = hosts("copy")
    drover.run("cp", "-a", drover.dir, copy.dir)
    Services(copy.start()).wait_new_pid("a", pid)
    copy.stop()
    assert alive(pid) and services.pids("a") == [pid]


def test_stop_ends_what_a_crashed_supervisor_left(drover, services, scratch):
    services.start(exclusive(scratch))
    pid = services.wait_new_pid("one", None)
    tree = descendants(keeper_of(pid))
    crash_supervisor(drover)
    assert "stopped 1 instance" in drover.ctl("stop").stderr
    assert not any(map(alive, tree))
    drover.start()
    services.wait_new_pid("one", pid)


@pytest.mark.slow
def test_a_frozen_keeper_is_not_doubled_and_cannot_hold_up_a_stop(drover, services, scratch):
    services.start(exclusive(scratch) + f"stop_timeout = 0s\nlisten = {free_port()}\n")
    pid = services.wait_new_pid("one", None)
    wait_until(lambda: services.output("one"))
    tree = descendants(keeper_of(pid))
    freeze(keeper_of(pid))
    drover.ctl("restart")
    assert alive(pid) and services.output("one") == ["up"]
    drover.ctl("service", "stop", "one")
    assert not any(map(alive, tree))
