"""The manager's connection to the supervisor: the hello, heartbeats, the deadline, reconnecting."""

import contextlib
import functools
import os
import socket
import threading
from collections.abc import Callable
from typing import Protocol

from ..connection import NOTIFICATION, REPLY, Address, Connection, UntrustedServer
from ..errors import Error
from ..values import Map
from .loop import Loop
from .system import NEVER, now, say

OnReply = Callable[[Map | None, Map], None]
FINAL = ("invalid", "forbidden", "unauthorized", "unknown_method")
# In seconds.
RECONNECT_DELAY, RATE_LIMIT_DELAY, HEARTBEAT_GAP = 0.1, 2, 0.05
PATIENCE = 30  # for the reply to a heartbeat; a proxy may hold a dead connection open


class Owner(Protocol):
    def hello(self) -> Map: ...
    def on_accepted(self) -> None: ...
    def on_disowned(self) -> None: ...
    def on_lease(self, deadline: float) -> None: ...
    def on_notification(self, method: str, body: Map) -> None: ...


class Dialer(threading.Thread):
    """Connects off the loop, since a name service or a handshake can take long."""

    def __init__(self, address: Address) -> None:
        super().__init__(daemon=True)
        self._address = address
        self.result: Connection | Exception | None = None
        self.finished, self._finish = os.pipe()
        self.start()

    def run(self) -> None:
        try:
            self.result = self._address.connect()
        except Exception as error:
            self.result = error
        os.write(self._finish, b"x")
        os.close(self._finish)


class Link:
    def __init__(self, loop: Loop, address: Address, owner: Owner) -> None:
        self.accepted = False
        self.deadline = 0.0
        self.due = NEVER  # the next heartbeat, or try to connect
        self._loop, self._address, self._owner = loop, address, owner
        self._connection: Connection | None = None
        self._on_reply: dict[int, OnReply] = {}
        self._awaits_lease = self._is_open = self._was_accepted = False
        self._complaint = ""

    def open(self) -> None:
        if not self._is_open:
            self._is_open = True
            self.due = 0

    def close(self) -> None:
        if self._connection:
            self._loop.forget(self._connection.socket.fileno())
            with contextlib.suppress(OSError):  # a forked handler process has the socket too
                self._connection.socket.shutdown(socket.SHUT_RDWR)
            self._connection.socket.close()
        self._connection = None
        self._on_reply.clear()
        self.accepted = self._awaits_lease = False

    def ask(self, method: str, keys: Map, on_reply: OnReply) -> None:
        """With no connection the request is dropped, and the owner repeats it in on_accepted()."""
        if self._connection and (self.accepted or method == "worker.hello"):
            self._on_reply[self._connection.request(method, keys)] = on_reply

    def beat(self) -> None:
        if self.accepted:
            self._ask_for_lease("worker.heartbeat", {}, self._on_heartbeat)

    def hurry(self) -> None:
        """While jobs run, heartbeats come faster as the deadline nears."""
        if self.accepted and not self._awaits_lease:
            moment = now()
            self.due = min(self.due, moment + max((self.deadline - moment) / 4, HEARTBEAT_GAP))

    def on_due(self) -> None:
        if self._awaits_lease:
            self._lose(ConnectionError(f"no answer in {PATIENCE} s"))
        elif self._connection:
            self.beat()
        else:
            self.due = NEVER
            dialer = Dialer(self._address)
            self._loop.watch(dialer.finished, functools.partial(self._on_dialed, dialer))

    def flush(self) -> None:
        if self._connection and self._connection.unsent:
            try:
                self._connection.flush()
            except OSError as error:
                return self._lose(error)
            self._loop.watch_writable(self._connection.socket.fileno(),
                                      bool(self._connection.unsent))

    def _on_dialed(self, dialer: Dialer) -> None:
        dialer.join()
        self._loop.forget(dialer.finished)
        os.close(dialer.finished)
        if isinstance(dialer.result, Exception):
            return self._lose(dialer.result)
        assert dialer.result
        self._connection = dialer.result
        self._connection.socket.setblocking(False)
        self._loop.watch(self._connection.socket.fileno(), self._on_readable)
        self._ask_for_lease("worker.hello", self._owner.hello(), self._on_hello)

    def _lose(self, cause: Exception) -> None:
        """Raises if trying again cannot help."""
        self.close()
        code = cause.code if isinstance(cause, Error) else None
        if code in FINAL or not isinstance(cause, (Error, OSError)):
            raise cause
        if isinstance(cause, UntrustedServer) and not self._was_accepted:
            raise Error("invalid", str(cause))
        if str(cause) != self._complaint:
            self._complaint = str(cause)
            say(f"waiting for a supervisor: {cause}")
        self.due = now() + (RATE_LIMIT_DELAY if code == "rate_limited" else RECONNECT_DELAY)

    def _on_readable(self) -> None:
        connection = self._connection
        assert connection
        try:
            messages = connection.receive()
        except OSError as error:
            return self._lose(error)
        for message in messages:
            if self._connection is not connection:
                break
            if message[0] == NOTIFICATION:
                self._owner.on_notification(message[1], message[2][0] if message[2] else {})
            elif message[0] == REPLY and (on_reply := self._on_reply.pop(message[1], None)):
                on_reply(message[2], message[3] or {})

    def _ask_for_lease(self, method: str, keys: Map,
                       on_reply: Callable[[float, Map | None, Map], None]) -> None:
        self._awaits_lease = True
        self.due = now() + PATIENCE
        self.ask(method, keys, functools.partial(on_reply, now()))

    def _on_hello(self, sent: float, error: Map | None, reply: Map) -> None:
        if error:
            if error["code"] == "wrong_state":
                self._owner.on_disowned()
            return self._lose(Error(error["code"], error["message"]))
        self.accepted = self._was_accepted = True
        self._complaint = ""
        self._on_heartbeat(sent, None, reply)
        self._owner.on_accepted()

    def _on_heartbeat(self, sent: float, error: Map | None, reply: Map) -> None:
        self._awaits_lease = False
        self.due = sent + reply.get("heartbeat_ms", 1000) / 1000
        self._owner.on_lease(max(self.deadline, sent + reply.get("lease_ms", 0) / 1000))
