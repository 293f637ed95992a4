"""Drover and its peers on a slow disk, and with PostgreSQL far away."""

import contextlib
import copy
import statistics
import time
from collections.abc import Iterator
from typing import Any

from testbed import DURABLE, Testbed, seconds

from harness import Postgres, Stall

FLUSH_TIME = 0.010
DISTANCE = 0.005  # each way


@contextlib.contextmanager
def slow_disk(testbed: Testbed) -> Iterator[Testbed]:
    """A testbed on which every flush of Drover and of PostgreSQL takes longer."""
    slow = copy.copy(testbed)
    stall = Stall(testbed.new_path())
    slow.env = stall.env
    with Postgres(shared=True, env=stall.env, **DURABLE) as slow.postgres:
        with stall.hold("flushes", FLUSH_TIME):
            yield slow


def far_away(testbed: Testbed, distance: float = DISTANCE) -> Testbed:
    """A testbed on which Drover and the peers reach PostgreSQL through a proxy."""
    far = copy.copy(testbed)
    far.distance = distance
    return far


def submit_seconds(testbed: Any, count: int, is_busy: bool) -> float:
    with testbed.drover("postgres", "--concurrency", 1, "--allow-shell-jobs") as drover:
        client, times = drover.client(), []
        if is_busy:
            drover.wait_state(drover.submit("--", "sleep", 600), "running")
        for _ in range(count):
            time.sleep(0.25)  # for the last job's result to be stored
            times.append(seconds(lambda: client.call("submit", name="noop")))
        return float(statistics.median(times))


def submit_round_trips(testbed: Testbed, count: int, is_busy: bool) -> int:
    """By how much longer a submit takes when only the distance is changed."""
    near, far = (submit_seconds(far_away(testbed, each), count, is_busy) for each in (0, DISTANCE))
    return round((far - near) / (2 * DISTANCE))
