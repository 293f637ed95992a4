"""Waiting for conditions, in place of sleeping."""

import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 30  # seconds; only a failing test ever waits this long


def wait_until(condition, timeout=PATIENCE, what=None):
    """Calls condition() until it returns something true, and returns that.

    `what` names the condition in the failure; it may be a function, called only then.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        late = time.monotonic() > deadline
        if value := condition():
            return value
        if late:
            what = what() if callable(what) else what or inspect.getsource(condition).strip()
            raise AssertionError(f"waited {timeout} s for: {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)


def stays(condition, seconds):
    """Asserts that condition() holds throughout: for showing that something does not happen."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        assert condition(), f"stopped being true: {inspect.getsource(condition).strip()}"
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)


def in_parallel(function, items):
    """[function(item) for item in items], in threads that are all released at once."""
    items = list(items)
    barrier = threading.Barrier(len(items))

    def run(item):
        barrier.wait()
        return function(item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(run, items))
