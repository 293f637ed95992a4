"""Work whose cost once grew faster than the job needs, at the sizes that showed it."""

import statistics
import subprocess
import time

from measure_drover import MANY_SLOTS, NOOP, drain, load
from testbed import seconds

RARE = 100


def ms(drover, *args):
    def run():
        drover.ctl(*args, stdout=subprocess.DEVNULL)

    return 1000 * statistics.median(seconds(run) for _ in range(5))


def look_ups(testbed, store, stored):
    """The jobs that are looked for are the oldest."""
    with testbed.drover(store, *MANY_SLOTS, "--allow-shell-jobs") as drover:
        load(drover, RARE, dict(argv=["false"], max_attempts=1, queue="rare", tags=["rare"]))
        drain(testbed, drover, stored)
        time.sleep(1)
        testbed.settle()
        for line in ("list --tag rare", "list --queue rare", "list --state dead", "stats",
                     "audit --since 1s", "audit --job 7"):
            yield line, ms(drover, *line.split())
        yield "get", ms(drover, "get", 7)
        drover.add("unserved", tags=["awaited"])
        client = drover.client()
        for _ in range(10):
            client.send("wait", tag="awaited")
        yield "get beside ten waits", ms(drover, "get", 7)


def many_queues_rate(testbed, store, count):
    def run():
        load(drover, count, NOOP | dict(queue="q#"))
        drover.call("wait", all=True)

    with testbed.drover(store, "--concurrency", 4) as drover:
        return count / seconds(run)


def beside_unserved_rate(testbed, store, count, names):
    with testbed.drover(store, "--concurrency", 48) as drover:
        if names:
            load(drover, names, dict(name="unserved#", queue="other"))
        return drain(testbed, drover, count)
