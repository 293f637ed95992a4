"""One stream of an attempt's output, on its way to the supervisor."""

import functools
from collections.abc import Callable

from ..errors import TRANSIENT
from ..values import Map
from .link import Link

TAIL_MAX = {"stdout": 64 << 10, "stderr": 16 << 10}
STREAM_MAX = 32 << 20  # the supervisor keeps no more
PIECE_MAX = 256 << 10  # a heartbeat may have to wait behind one


class Output:
    """One piece is under way at a time, and is kept until the supervisor has it."""

    def __init__(self, stream: str, key: Map, link: Link, on_sent: Callable[[bool], None]) -> None:
        self._stream, self._key, self._link, self._on_sent = stream, key, link, on_sent
        self._tail = b""
        self._total = self._offset = 0
        self._limit = STREAM_MAX
        self._unsent = bytearray()
        self._is_sending = False

    def add(self, data: bytes) -> None:
        self._unsent += data[:max(self._limit - self._total, 0)]
        self._tail = (self._tail + data)[-TAIL_MAX[self._stream]:]
        self._total += len(data)

    def summary(self) -> Map:
        """Its keys of job.done."""
        return {self._stream: self._tail, f"{self._stream}_bytes": self._total}

    def fits_summary(self) -> bool:
        return not self._unsent or self._total - self._offset <= len(self._tail)

    def send(self, again: bool = False) -> None:
        if self._unsent and (again or not self._is_sending):
            self._is_sending = True
            piece = bytes(self._unsent[:PIECE_MAX])
            keys = self._key | {"stream": self._stream, "offset": self._offset, "data": piece}
            self._link.ask("job.output", keys, functools.partial(self._on_reply, len(piece)))

    def _on_reply(self, length: int, error: Map | None, reply: Map) -> None:
        self._is_sending = False
        if reply.get("size", 0) >= self._offset + length:
            del self._unsent[:length]
            self._offset += length
        elif not error or error["code"] not in TRANSIENT:
            self._limit = 0  # it would take nothing after the gap
            self._unsent.clear()
        self._on_sent(not error and not self.fits_summary())
