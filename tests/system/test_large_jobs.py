"""Jobs of a megabyte, many at once, cost bounded memory and time."""

import threading
import time

import psutil
import pytest

from harness import sanitized, wait_until

MIB = 1 << 20
PARAMS = "x" * 1_000_000


def add_large(drover, count, **keys):
    with drover.client() as client:
        return [client.call("submit", name="noop", params=PARAMS, **keys)["id"]
                for _ in range(count)]


def rss(drover):
    return psutil.Process(drover.pid).memory_info().rss


class Watch:
    """Asks for the status all the time, and notes the worst that it sees."""

    def __init__(self, drover):
        self.peak, self.slowest, self.errors = 0, 0, set()
        self._drover, self._over = drover, threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def _watch(self):
        while not self._over.wait(0.02):
            began = time.monotonic()
            self.errors |= {self._drover.status()["store"]["error"]} - {None}
            self.slowest = max(self.slowest, time.monotonic() - began)
            self.peak = max(self.peak, rss(self._drover))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._over.set()
        self._thread.join()


@pytest.mark.slow
@pytest.mark.stores("postgres")
@pytest.mark.parametrize("count, rate", [(16, 2e6),
                                         pytest.param(80, 12.5e6, marks=pytest.mark.large)])
def test_a_narrow_link_makes_a_slow_drain(hosts, database, proxy, count, rate):
    link = proxy(database)
    drover = hosts("a", url=link.url).start("--concurrency", count)
    drover.call("queue.pause", queue="default")
    jobs = add_large(drover, count)
    link.rate = rate
    drover.call("queue.resume", queue="default")
    assert drover.json("wait", *jobs, "--timeout", "50s")["jobs"]["completed"] == count
    link.rate = None
    assert drover.outcomes(jobs[-1]) == ["succeeded"]


@pytest.mark.all_stores
@pytest.mark.time_limit(600)
@pytest.mark.parametrize("count", [pytest.param(40, marks=pytest.mark.slow),
                                   pytest.param(400, marks=pytest.mark.large)])
def test_memory_is_bounded_and_given_back(drover, count):
    drover.start("--concurrency", count)
    drover.call("queue.pause", queue="default")
    idle = rss(drover)
    jobs = add_large(drover, count, tags=["t"])
    with Watch(drover) as watch:
        assert drover.json("cancel", "--tag", "t", timeout=300)["count"] == count
        assert drover.json("retry", "--queue", "default", timeout=300)["count"] == count
        drover.call("queue.resume", queue="default")
        assert drover.json("wait", *jobs, timeout=300)["jobs"]["completed"] == count
    assert not watch.errors
    if not sanitized():
        assert watch.peak < (80 if count < 100 else 200) * MIB
        wait_until(lambda: rss(drover) < idle + 40 * MIB, what=lambda: rss(drover) / MIB)
    print(f"peak {watch.peak // MIB} MiB, then {rss(drover) // MIB}; "
          f"slowest status {watch.slowest:.2f} s")
