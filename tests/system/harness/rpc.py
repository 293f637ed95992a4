"""A msgpack-RPC client that shares no code with Drover."""

import collections
import itertools
import os
import socket

import msgpack

from .waiting import PATIENCE


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.code = error["code"]
        self.message = error["message"]


def pack(value):
    return msgpack.packb(value, unicode_errors="surrogateescape")


def connect(directory):
    sock = socket.socket(socket.AF_UNIX)
    fd = os.open(directory, os.O_PATH)
    try:
        sock.connect(f"/proc/self/fd/{fd}/drover.sock")  # for a path of any length
    except OSError:
        sock.close()
        raise
    finally:
        os.close(fd)
    return sock


class Client:
    """call() for ordinary use; send() and reply() to pipeline; sock and receive() for raw bytes.

    A closed connection raises EOFError (or ConnectionError), and silence TimeoutError.
    """

    def __init__(self, where, timeout=PATIENCE):
        """where is a supervisor's directory, or a socket that is connected."""
        self.sock = where if isinstance(where, socket.socket) else connect(where)
        self.notifications = collections.deque()
        self._unpacker = msgpack.Unpacker()
        self._ids = itertools.count(1)
        self._replies = {}
        self.sock.settimeout(timeout)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.sock.close()

    def send(self, method, /, **keys):
        """Sends a request and returns its number."""
        number = next(self._ids)
        self.sock.sendall(pack([0, number, method, [keys]]))
        return number

    def notify(self, method, /, **keys):
        self.sock.sendall(pack([2, method, [keys]]))

    def receive(self):
        """The next message, as it came."""
        while True:
            for message in self._unpacker:
                return message
            data = self.sock.recv(1 << 16)
            if not data:
                raise EOFError("the supervisor closed the connection")
            self._unpacker.feed(data)

    def reply(self, number):
        """The result of that request; raises RpcError."""
        __tracebackhide__ = True
        while number not in self._replies:
            message = self.receive()
            if message[0] == 1:
                self._replies[message[1]] = message[2:]
            else:
                self.notifications.append((message[1], message[2][0]))
        error, result = self._replies.pop(number)
        if error is not None:
            raise RpcError(error)
        return result

    def call(self, method, /, **keys):
        __tracebackhide__ = True
        return self.reply(self.send(method, **keys))

    def call_many(self, method, requests):
        """Pipelines a list of maps, a window at a time, and returns the results in order."""
        results = []
        for start in range(0, len(requests), 500):
            numbers = [self.send(method, **keys) for keys in requests[start:start + 500]]
            results += map(self.reply, numbers)
        return results
