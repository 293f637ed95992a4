"""Empty handlers in Drover's Node package.  Its peers are in measure_peers.py."""

from pathlib import Path

from measure_drover import drain
from testbed import wait_until

from harness.workers import node_modules


def drover_rate(testbed, store, count, slots):
    env = {"NODE_PATH": str(node_modules()), "DROVER_WORKER_CONCURRENCY": str(slots)}
    with testbed.drover(store, "--no-worker") as drover:
        drover.spawn("node", Path(__file__).with_name("node_worker.js"), env=env, stderr=None)
        wait_until(drover.worker_pids)
        return drain(testbed, drover, count, dict(name="empty"))
