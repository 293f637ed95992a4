"""Each host's services, and somebody who kills and operates one of them amid the other faults."""

import collections
import contextlib
import fcntl
import random
import threading
from pathlib import Path

import psutil

from clients import ask
from harness import Drover, kill

PROCESS = ["sleep", "7200"]

ServiceNote = collections.namedtuple("ServiceNote", "host service instance what")


def read_notes(records: Path) -> list[ServiceNote]:
    return [ServiceNote(*line.split()) for line in (records / "services").read_text().splitlines()]


def some_pid(host: Drover, chance: random.Random) -> int | None:
    listed = ask(host, "service.list").get("services", [])
    pids = [each["pid"] for service in listed if service["name"] == "busy"
            for each in service["instances"] if each["pid"]]
    return chance.choice(pids) if pids else None


def kill_main(host: Drover, chance: random.Random, records: Path) -> None:
    if pid := some_pid(host, chance):
        kill(pid)


def kill_its_keeper(host: Drover, chance: random.Random, records: Path) -> None:
    with contextlib.suppress(psutil.Error, ProcessLookupError):
        keeper = (pid := some_pid(host, chance)) and psutil.Process(pid).parent()
        if keeper and keeper.name() == "drover-serviced":
            kill(keeper.pid)


def restart(host: Drover, chance: random.Random, records: Path) -> None:
    ask(host, "service.restart", names=["busy"])


def is_held(path: Path) -> bool:
    with open(path) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def stop_and_start(host: Drover, chance: random.Random, records: Path) -> None:
    """A new supervisor may start it again, so only what one supervisor does is judged."""
    began = ask(host, "status").get("last_start")
    if "services" in ask(host, "service.stop", names=["busy"]):
        held = [path.name for path in records.glob(f"service.{host.name}.busy.*") if is_held(path)]
        assert not held or not began or began != ask(host, "status").get("last_start"), \
            f"service stop was answered while {held} had a process"
    ask(host, "service.start", names=["busy"])


def harass(chance: random.Random, host: Drover, records: Path, over: threading.Event) -> None:
    while not over.wait(chance.uniform(0.2, 1.5)):
        chance.choice([kill_main, kill_its_keeper, restart, stop_and_start])(host, chance, records)


def not_running(host: Drover) -> list[str]:
    """Once the faults have ended.  The last start of "busy" may have been lost in one."""
    ask(host, "service.start", names=["busy"])
    answer = ask(host, "service.wait", all=True)
    return [f"{host.name}: {each}" for each in answer.get("services", [answer])
            if each.get("state") != "running"]
