"""One attempt as the manager sees it, from job.run until its result is acknowledged."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..values import Map
from .handler import DUMP_SIGNAL
from .link import Link
from .output import Output
from .system import NEVER, STOPPING, TIMING_OUT, now

if TYPE_CHECKING:
    from .slot import Slot

INTERRUPTED = {"outcome": "interrupted"}
STALLED = {"outcome": "stalled", "error": "its lease ran out"}
TIMED_OUT = {"outcome": "timed_out", "error": "timed out; allow more with --timeout"}
WAITS = ("gate", "sleep", "await", "join")
OUTPUT_DELAY = 0.05  # seconds; the output of a quicker job travels with its result


class Attempt:
    def __init__(self, order: Map, link: Link, on_settled: Callable[["Attempt"], None]) -> None:
        self.order = order
        self.key = {"id": order["id"], "attempt": order["attempt"]}
        self.slot: "Slot | None" = None
        self.report: Map | None = None  # set once nothing of it runs
        self.due = NEVER
        self._link, self._on_settled = link, on_settled
        self._began = 0.0
        self._timers: dict[Callable[[], None], float] = {}
        self._outputs: dict[str, Output] = {}
        self._requests: dict[int, tuple[str, Map]] = {}  # the handler's, until they are answered
        self._ending: Map | None = None  # the outcome, if it was not the handler's choice
        self._is_suspended = self._is_reported = self._is_dropped = False

    def begin(self, slot: "Slot") -> None:
        self.slot, self._began = slot, now()
        if timeout_ms := self.order.get("timeout_ms"):
            self._after(timeout_ms / 1000, self._time_out)

    def end(self, ending: Map, at_once: bool) -> None:
        """The first ending counts."""
        if self.report is None and not self.slot:
            return self.finish(INTERRUPTED | {"started": False})
        if not self.slot:
            self._ending = self._ending or ending
            return self._send_report()
        if not self._ending:
            self._ending = ending
            grace = self.order["kill_grace_ms"] / 1000
            self._after(grace / 2, self._dump_stacks)
            self._after(grace, self.slot.kill)
        if at_once:
            self.slot.kill()
        else:
            self._interrupt()

    def drop(self) -> None:
        """The supervisor has given up on it, and wants no result."""
        self._is_dropped, self._is_reported = True, False
        self.end(INTERRUPTED, at_once=True)

    def finish(self, report: Map) -> None:
        self.report = self.key | (self._ending or report)
        if self.slot:
            self.report["duration_ms"] = round((now() - self._began) * 1000)
        self.slot = None
        self._timers.clear()
        self._requests.clear()
        self.due = NEVER
        self._send_report()

    def resend(self) -> None:
        """Repeats all that the last connection left unanswered."""
        for number in self._requests:
            self._send_request(number)
        self._is_reported = False
        for output in self._outputs.values():
            if self.report is None or not output.fits_summary():
                output.send(again=True)
        self._send_report()

    def on_due(self) -> None:
        moment = now()
        for action in [action for action, due in self._timers.items() if due <= moment]:
            if self._timers.pop(action, None) is not None:
                action()
        self.due = min(self._timers.values(), default=NEVER)

    def _after(self, delay: float, action: Callable[[], None]) -> None:
        self.due = min(self.due, self._timers.setdefault(action, now() + delay))

    def _time_out(self) -> None:
        self.end(TIMED_OUT, at_once=False)

    def _interrupt(self) -> None:
        """A job that is to wait is stopped too, but its handler returns of its own accord."""
        may_suspend = self._ending is INTERRUPTED and (
            self._is_suspended or any(method in WAITS for method, _ in self._requests.values()))
        if self.slot and self._ending and not may_suspend:
            self.slot.interrupt(TIMING_OUT if self._ending is TIMED_OUT else STOPPING)

    def _dump_stacks(self) -> None:
        """For a handler that is stuck in C, where no exception reaches it."""
        if self.slot and self._ending is TIMED_OUT:
            self.slot.signal(DUMP_SIGNAL)

    def add_request(self, number: int, method: str, keys: Map) -> None:
        self._requests[number] = method, keys
        self._send_request(number)

    def _send_request(self, number: int) -> None:
        self._link.ask(*self._requests[number], functools.partial(self._on_answer, number))

    def _on_answer(self, number: int, error: Map | None, result: Map) -> None:
        if self.slot:
            method, _ = self._requests.pop(number)
            self._is_suspended |= method in WAITS and result.get("done") is False
            self.slot.reply(number, error, result)
            self._interrupt()

    def add_output(self, stream: str, data: bytes) -> None:
        if stream not in self._outputs:
            self._outputs[stream] = Output(stream, self.key, self._link, self._on_output_sent)
        self._outputs[stream].add(data)
        self._after(OUTPUT_DELAY, self._send_output)

    def _send_output(self) -> None:
        for output in self._outputs.values():
            if not self._is_reported:
                output.send()

    def _on_output_sent(self, is_behind: bool) -> None:
        self._after(0 if is_behind else OUTPUT_DELAY, self._send_output)
        if all(output.fits_summary() for output in self._outputs.values()):
            self._send_report()

    def _send_report(self) -> None:
        if self.report is None or self._is_reported:
            return
        if self._is_dropped:
            return self._on_settled(self)
        # One that was told to end must be reported soon, even if that loses output.
        if not self._ending and not all(each.fits_summary() for each in self._outputs.values()):
            return self._send_output()
        for output in self._outputs.values():
            self.report.update(output.summary())
        self._is_reported = True
        self._link.ask("job.done", self.report, lambda *_: self._on_settled(self))
