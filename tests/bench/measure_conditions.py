"""Drover and its peers on a slow disk, and with PostgreSQL far away."""

import contextlib
import copy
import statistics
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


def submit_seconds(testbed: Any, count: int, *flags: str) -> float:
    with testbed.drover("postgres", *flags) as drover:
        client, times = drover.client(), []
        for _ in range(count):
            ids = []
            times.append(seconds(lambda: ids.append(client.call("submit", name="noop")["id"])))
            if not flags:
                client.call("wait", id=ids[0])
        return float(statistics.median(times))


def submit_round_trips(testbed: Testbed, count: int, *flags: str) -> int:
    """By how much longer a submit takes when only the distance is changed."""
    near, far = (submit_seconds(far_away(testbed, each), count, *flags) for each in (0, DISTANCE))
    return round((far - near) / (2 * DISTANCE))
