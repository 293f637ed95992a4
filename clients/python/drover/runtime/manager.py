"""The worker's main process: gives the supervisor's jobs to slots, and keeps the slots filled."""

import collections
import contextlib
import os
import signal
from collections.abc import Iterator
from typing import Any

from ..connection import Address
from ..errors import Error
from ..values import Map
from ..worker import Worker
from .attempt import INTERRUPTED, STALLED, Attempt
from .keeper import Launch
from .link import Link
from .loop import Loop
from .slot import Slot, death
from .system import now

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
SIGNALS: dict[int, Any] = {
    **dict.fromkeys(STOP_SIGNALS, lambda *_: None),  # the loop reads them from a pipe
    signal.SIGCHLD: signal.SIG_DFL,  # an application's own reaper would take our keepers' statuses
    signal.SIGPIPE: signal.SIG_IGN,
}


class Manager:
    def __init__(self, worker: Worker, address: Address, launch: Launch) -> None:
        os.environ.update(address.environment)
        self._worker, self._launch = worker, launch
        self._loop = Loop()
        self._link = Link(self._loop, address, self)
        self._attempts: dict[tuple[int, int], Attempt] = {}
        self._unstarted: collections.deque[Attempt] = collections.deque()
        self._slots: list[Slot] = []
        self._idle: list[Slot] = []
        self._wants_slots = self._has_loaded = self._draining = self._drained = False
        self._signals = 0
        self._failure: Error | None = None

    def run(self) -> None:
        with self._catching_signals():
            try:
                self._add_slot()  # alone, so that a program that cannot start says so once
                while not self._is_finished():
                    self._turn()
                self._link.close()
                self._dismiss_slots()
            finally:
                self._link.close()
                for slot in self._slots:
                    slot.kill()
                for slot in self._slots:
                    slot.wait()
        if self._failure:
            raise self._failure

    def _is_finished(self) -> bool:
        if not self._draining or any(each.report is None for each in self._attempts.values()):
            return False
        if self._link.accepted:
            return self._drained and not self._attempts
        return not self._attempts or now() >= self._link.deadline

    def _turn(self) -> None:
        moment, link = now(), self._link
        self._enforce_deadline(moment)
        if moment >= link.due:
            link.on_due()
        for attempt in [each for each in self._attempts.values() if moment >= each.due]:
            attempt.on_due()
        for slot in self._slots:
            if moment >= slot.due:
                slot.kill()
        if self._wants_slots:
            self._fill_slots()
        link.flush()
        times = [link.due, *(each.due for each in self._attempts.values()),
                 *(slot.due for slot in self._slots)]
        if self._attempts and moment < link.deadline:
            times.append(link.deadline)
        self._loop.turn(min(times))

    # Stopping

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._loop.watch(woken, lambda: self._on_signals(os.read(woken, 64)))
        old_fd = signal.set_wakeup_fd(wake)
        old = {signum: signal.signal(signum, handler) for signum, handler in SIGNALS.items()}
        try:
            yield
        finally:
            for signum, handler in old.items():
                signal.signal(signum, handler or signal.SIG_DFL)
            signal.set_wakeup_fd(old_fd)
            os.close(woken)
            os.close(wake)

    def _on_signals(self, numbers: bytes) -> None:
        """The first drains, and the second interrupts the jobs."""
        self._signals += sum(number in STOP_SIGNALS for number in numbers)
        if self._signals:
            self._drain()
        if self._signals > 1:
            self._end_all(INTERRUPTED, at_once=False)

    def _drain(self) -> None:
        if not self._draining:
            self._draining = True
            self._ask_to_drain()

    def _ask_to_drain(self) -> None:
        self._drained = False
        self._link.ask("worker.draining", {}, lambda *_: setattr(self, "_drained", True))

    def _end_all(self, ending: Map, at_once: bool) -> None:
        for attempt in [each for each in self._attempts.values() if each.report is None]:
            attempt.end(ending, at_once)

    def _enforce_deadline(self, moment: float) -> None:
        if moment >= self._link.deadline:
            self._end_all(STALLED, at_once=True)

    def _dismiss_slots(self) -> None:
        for slot in self._slots:
            if not slot.is_leaving:
                slot.dismiss()
        while due := min((slot.due for slot in self._slots), default=None):
            if now() >= due:
                return
            self._loop.turn(due)

    # What the link reports

    def hello(self) -> Map:
        return {"version": 1, "revision": 2, "slots": self._worker.slots, "kinds": [],
                "queues": self._worker.queues, "tasks": list(self._worker.tasks),
                "draining": self._draining,
                "running": [attempt.key for attempt in self._attempts.values()]}

    def on_accepted(self) -> None:
        for attempt in list(self._attempts.values()):
            attempt.resend()
        if self._draining:
            self._ask_to_drain()

    def on_disowned(self) -> None:
        for attempt in list(self._attempts.values()):
            attempt.drop()

    def on_lease(self, deadline: float) -> None:
        self._enforce_deadline(now())  # a late reply saves no attempt
        self._link.deadline = deadline
        for slot in self._slots:
            slot.state.deadline = deadline
        if self._attempts:
            self._link.hurry()

    def on_notification(self, method: str, body: Map) -> None:
        if method == "job.run":
            self._take(body)
        elif method == "job.stop":
            if attempt := self._attempts.get((body["id"], body["attempt"])):
                attempt.end(INTERRUPTED, at_once=bool(body.get("now")))
        elif method == "worker.ping":
            self._link.beat()
        elif method == "worker.drain":
            self._draining = self._drained = True

    # Jobs and slots

    def _take(self, order: Map) -> None:
        attempt = Attempt(order, self._link, self._on_settled)
        self._attempts[order["id"], order["attempt"]] = attempt
        if now() >= self._link.deadline or self._failure or self._signals > 1:
            self._link.beat()
            return attempt.end(INTERRUPTED, at_once=True)
        self._link.hurry()
        self._unstarted.append(attempt)
        self._start_jobs()

    def _on_settled(self, attempt: Attempt) -> None:
        self._attempts.pop((attempt.order["id"], attempt.order["attempt"]), None)

    def _start_jobs(self) -> None:
        while self._unstarted and self._idle and now() < self._link.deadline:
            attempt = self._unstarted.popleft()
            if attempt.report is None:
                self._idle.pop().start(attempt, self._link.deadline)
        self._wants_slots |= bool(self._unstarted)

    def _fill_slots(self) -> None:
        self._wants_slots = False
        wanted = self._worker.slots
        if self._draining:
            wanted = sum(attempt.report is None for attempt in self._attempts.values())
        present = sum(not slot.is_leaving or slot.attempt is not None for slot in self._slots)
        for _ in range(wanted - present):
            if not self._failure:
                self._add_slot()

    def _add_slot(self) -> None:
        try:
            self._slots.append(Slot(self._loop, self._launch, self._on_idle, self._on_gone))
        except OSError as error:
            self._give_up(f"cannot start a handler process: {error.strerror}; use fewer slots, "
                          "or raise the limit")

    def _on_idle(self, slot: Slot) -> None:
        if not self._has_loaded:
            self._has_loaded = self._wants_slots = True
            self._link.open()
        if slot.jobs and slot.jobs >= self._worker.jobs_per_process:
            slot.dismiss()
            self._wants_slots = True
        else:
            self._idle.append(slot)
            self._start_jobs()

    def _on_gone(self, slot: Slot) -> None:
        self._slots.remove(slot)
        if slot in self._idle:
            self._idle.remove(slot)
        if not slot.has_loaded and not slot.is_leaving and not self._signals:
            self._give_up(f"{death(slot.exit_code)['error']} before it was ready, and its output "
                          "is above.  Each runs the program again up to Worker.run(); put what "
                          "must happen only once under `if not drover.in_handler_process()`")
        # One that never had a job is replaced only on demand, in case they all die when idle.
        self._wants_slots |= bool(slot.jobs or self._unstarted)

    def _give_up(self, why: str) -> None:
        """Finishes the jobs that run and then fails, which whatever restarts us can report."""
        self._failure = self._failure or Error("not_ready", why)
        self._drain()
        while self._unstarted:
            self._unstarted.popleft().end(INTERRUPTED, at_once=True)
