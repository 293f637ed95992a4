"""The manager's event loop."""

import select
from collections.abc import Callable

from .system import now

Callback = Callable[[], None]


class Loop:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._callbacks: dict[int, Callback] = {}

    def watch(self, fd: int, callback: Callback) -> None:
        self._poll.register(fd, select.POLLIN)
        self._callbacks[fd] = callback

    def watch_writable(self, fd: int, wanted: bool) -> None:
        """The callback is then also called when there is room to write."""
        self._poll.modify(fd, select.POLLIN | (select.POLLOUT if wanted else 0))

    def forget(self, fd: int) -> None:
        if self._callbacks.pop(fd, None):
            self._poll.unregister(fd)

    def turn(self, until: float) -> None:
        # A suspension of the machine does not count towards poll's timeout, so it is kept short.
        events = self._poll.poll(min(max(until - now(), 0), 1) * 1000)
        for fd, callback in [(fd, self._callbacks[fd]) for fd, _ in events]:
            if self._callbacks.get(fd) is callback:  # an earlier one may have closed it
                callback()
