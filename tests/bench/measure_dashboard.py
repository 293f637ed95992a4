"""The dashboard's measurements, on a store with a long history."""

import http.client
import json
import statistics
import threading
import time

from measure_drover import MANY_SLOTS, drain, load
from testbed import Gateway, browse

SCHEDULES, CAUSES, DEAD, TABS = 20, 10, 1000, 20
SETTINGS = ("allow_shell_jobs = yes\n[service web]\ncommand = seq 1000; exec sleep 100000\n" +
            "".join(f"[schedule s{n}]\nwhen = @yearly\ntask = noop\n" for n in range(SCHEDULES)))


def fill(drover, stored):
    """The dead jobs are spread over all the others."""
    for cause in "abcdefghij"[:CAUSES]:
        load(drover, DEAD // CAUSES, dict(name="bad", queue="bad", max_attempts=1,
                                          shell=f"echo {cause}: error # >&2; false"))
        load(drover, (stored - DEAD) // CAUSES)
    for n in range(SCHEDULES * 20):
        drover.call("wait", id=drover.call("schedule.run", name=f"s{n % SCHEDULES}")["id"])
    drover.call("wait", all=True)


class Replay:
    """Repeats what tabs asked, at their pace, as from browsers on other machines."""

    def __init__(self, gateway, token, recorded):
        self.gateway, self.token, self.period = gateway, token, recorded["period"] / 1000
        self.stop = threading.Event()
        self.threads = [threading.Thread(target=self.tab, args=(requests, n / TABS))
                        for n, requests in enumerate(recorded["tabs"])]

    def tab(self, requests, phase):
        connection = http.client.HTTPConnection("127.0.0.1", self.gateway.http_port)
        began = time.monotonic()
        due = sorted(((at / 1000 + phase * self.period) % self.period, path, body)
                     for at, path, body in requests)
        while True:
            for at, path, body in due:
                if self.stop.wait(began + at - time.monotonic()):
                    return connection.close()
                connection.request("POST", path, body, {"Authorization": f"Bearer {self.token}"})
                reply = connection.getresponse()
                self.failed |= not reply.read() or reply.status != 200
            began += self.period

    def __enter__(self):
        self.failed = False
        for thread in self.threads:
            thread.start()

    def __exit__(self, *_):
        self.stop.set()
        for thread in self.threads:
            thread.join()
        assert not self.failed


def dashboard(testbed, store, stored, count, rounds):
    """The slowest screen's time in ms, and the rates of a drain alone and beside the tabs."""
    with testbed.drover(store, *MANY_SLOTS) as drover:
        drover.stop()
        gateway = Gateway(drover)
        gateway.configure(SETTINGS)
        drover.start(*MANY_SLOTS)
        fill(drover, stored)
        testbed.settle()
        recorded = json.loads(browse(drover, "measure.js", tabs=TABS))
        print(f"{store}, ms until ready: {recorded['ready']}", flush=True)
        token, alone, watched = gateway.token("tabs", "read"), [], []
        for _ in range(rounds):
            alone.append(drain(testbed, drover, count))
            with Replay(gateway, token, recorded):
                watched.append(drain(testbed, drover, count))
        return max(recorded["ready"].values()), statistics.median(alone), statistics.median(watched)
