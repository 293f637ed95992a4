"""A worker that runs nothing, and says what the test tells it to.

    worker = drover.fake_worker(tasks=["mail"])
    job = worker.take()
    worker.done(job, "failed", exit_code=3)
"""

import collections
import contextlib
import itertools
import queue
import socket
import threading

from .rpc import Client, RpcError, pack
from .waiting import PATIENCE

HELLO = dict(version=1, slots=1, queues=[], tasks=[], kinds=["noop"], allow_shell_jobs=False,
             running=[], draining=False)


class FakeWorker:
    """Keywords change the hello.  It heartbeats by itself for as long as `beating` is true.

    hello is the supervisor's reply, and `closed` an Event that is set when the connection ends.
    """

    def __init__(self, directory, beating=True, **hello):
        self.beating = beating
        self.closed = threading.Event()
        self._client = Client(directory, timeout=None)
        self._lock = threading.Lock()
        self._ids = itertools.count(1)
        self._inboxes = collections.defaultdict(queue.Queue)  # by request number, or by method
        threading.Thread(target=self._read, daemon=True).start()
        try:
            self.hello = self.call("worker.hello", **HELLO | hello)
        except RpcError:
            self.close()
            raise
        threading.Thread(target=self._beat, daemon=True).start()

    def _inbox(self, key):
        with self._lock:
            return self._inboxes[key]

    def _read(self):
        with contextlib.suppress(OSError, EOFError):
            while True:
                message = self._client.receive()
                self._inbox(message[1]).put(message[2:])
                if message[1] == "worker.ping" and self.beating:
                    self.send("worker.heartbeat")
        self.closed.set()

    def _beat(self):
        with contextlib.suppress(OSError):
            while not self.closed.wait(min(self.hello["heartbeat_ms"] / 1000, 0.5)):
                if self.beating:
                    self.send("worker.heartbeat")

    def _next(self, key, timeout):
        __tracebackhide__ = True
        try:
            return self._inbox(key).get(timeout=timeout)
        except queue.Empty:
            raise AssertionError(f"no {key} in {timeout} s; closed: {self.closed.is_set()}") \
                from None

    def send(self, method, **keys):
        """Sends a request and returns its number, for reply()."""
        with self._lock:
            number = next(self._ids)
            self._client.sock.sendall(pack([0, number, method, [keys]]))
        return number

    def reply(self, number, timeout=PATIENCE):
        error, result = self._next(number, timeout)
        if error is not None:
            raise RpcError(error)
        return result

    def call(self, method, **keys):
        return self.reply(self.send(method, **keys))

    def expect(self, method, timeout=PATIENCE):
        """The map of the next notification of this method, such as job.stop."""
        __tracebackhide__ = True
        return self._next(method, timeout)[0][0]

    def pending(self, method="job.run"):
        """How many such notifications have arrived and are not yet taken."""
        return self._inbox(method).qsize()

    def take(self, timeout=PATIENCE):
        """The next job.run."""
        __tracebackhide__ = True
        return self.expect("job.run", timeout)

    def done(self, job, outcome="succeeded", **keys):
        """Reports on what take() gave, and returns once that is committed."""
        return self.call("job.done", id=job["id"], attempt=job["attempt"], outcome=outcome,
                         **{"duration_ms": 1} | keys)

    def succeed_together(self, jobs, **keys):
        """Reports on them all in one write, and returns once every result is committed.

        A job that is given the key "outcome" gets that one.
        """
        with self._lock:
            numbers = [next(self._ids) for _ in jobs]
            self._client.sock.sendall(b"".join(
                pack([0, number, "job.done",
                      [dict(id=job["id"], attempt=job["attempt"],
                            outcome=job.get("outcome", "succeeded"), **keys)]])
                for number, job in zip(numbers, jobs)))
        for number in numbers:
            self.reply(number)

    def close(self):
        with contextlib.suppress(OSError):
            self._client.sock.shutdown(socket.SHUT_RDWR)
        self.closed.wait()
        self._client.close()
