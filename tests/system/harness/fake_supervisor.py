"""A supervisor that the test plays, to order events for a worker as no real one would."""

import collections
import socket

import msgpack

from .waiting import PATIENCE


class FakeSupervisor:
    """`lease` is its reply to a heartbeat, and `output` what was streamed, by (id, stream)."""

    def __init__(self, drover):
        drover.dir.mkdir()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(drover.dir / "drover.sock"))
        self.listener.listen()
        self.listener.settimeout(PATIENCE)
        self.lease = {"lease_ms": 60000, "heartbeat_ms": 100}
        self.output = collections.defaultdict(bytes)
        self.peer = None

    def accept(self, error=None):
        """Drops any connection, takes the next and answers its hello, which it returns."""
        self.drop()
        self.peer = self.listener.accept()[0]
        self.peer.settimeout(PATIENCE)
        self.unpacker = msgpack.Unpacker()
        number, hello = self.expect("worker.hello")
        self.send(1, number, error and {"code": error, "message": "not you"},
                  None if error else self.lease | {"version": 1, "host": "h", "new": 1})
        return hello

    def drop(self):
        if self.peer:
            self.peer.close()

    def close(self):
        self.drop()
        self.listener.close()

    def send(self, *message):
        self.peer.sendall(msgpack.packb(message))

    def expect(self, wanted):
        """The id and body of the next such request.  It answers routine ones meanwhile."""
        while True:
            for _, number, method, (body,) in self.unpacker:
                if method == wanted:
                    return number, body
                self.send(1, number, None, self._answer(method, body))
            data = self.peer.recv(1 << 16)
            assert data, "the worker hung up"
            self.unpacker.feed(data)

    def _answer(self, method, body):
        if method == "worker.heartbeat":
            return self.lease
        if method == "worker.draining":
            return {}
        assert method == "job.output", body
        key, data = (body["id"], body["stream"]), body["data"]
        data = data.encode() if isinstance(data, str) else data
        self.output[key] = self.output[key][:body["offset"]] + data
        return {"size": len(self.output[key])}

    def run(self, id=1, **keys):
        order = dict(id=id, attempt=1, name="n", queue="default", timeout_ms=0, kill_grace_ms=100)
        self.send(2, "job.run", [order | keys])

    def result(self):
        number, body = self.expect("job.done")
        self.send(1, number, None, {})
        return body
