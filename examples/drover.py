#!/usr/bin/python3
"""A client and a worker for Drover, in one file to copy.  It needs the msgpack package.

    import drover

    with drover.Client() as client:
        job = client.submit("add", {"a": 1, "b": 2}, max_attempts=5)
        print(client.wait(job)["result"])

    worker = drover.Worker()

    @worker.task("add")
    def add(job: drover.Job) -> int:
        return job.params["a"] + job.params["b"]

    worker.run()

Run as a program, it is a worker with two sample tasks.  To have it supervised, in drover.conf:

    [pool python]
    command = /usr/bin/python3 /path/to/drover.py

The protocol is in drover-protocol(7).
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import itertools
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import msgpack  # type: ignore

Map = dict[str, Any]
REQUEST, REPLY, NOTIFICATION = range(3)
RESULT_MAX, RESULT_VALUES, RESULT_DEPTH = 1 << 20, 150000, 24
NEVER = float("inf")
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Error(Exception):
    """The supervisor's refusal."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Unrecoverable(Exception):
    """A handler raises this when another attempt would fail too."""


def default_directory() -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    own = "/var/lib/drover" if os.geteuid() == 0 else f"{state}/drover"
    return os.environ.get("DROVER_DIR") or own


class Connection:
    def __init__(self, directory: str) -> None:
        with contextlib.ExitStack() as on_error:
            self.socket = on_error.enter_context(socket.socket(socket.AF_UNIX))
            fd = os.open(directory, os.O_PATH)  # so that a path of any length will do
            try:
                self.socket.connect(f"/proc/self/fd/{fd}/drover.sock")
            finally:
                os.close(fd)
            on_error.pop_all()
        self._unpacker = msgpack.Unpacker()
        self._unsent = bytearray()
        self._ids = itertools.count(1)

    def request(self, method: str, keys: Map) -> int:
        """Queues a request for flush(), and returns its id."""
        number = next(self._ids) % 2**32
        self._unsent += msgpack.packb([REQUEST, number, method, [keys]],
                                      unicode_errors="surrogateescape")
        return number

    def flush(self, flags: int = 0) -> bool:
        """True once all is sent."""
        with contextlib.suppress(BlockingIOError):
            while self._unsent:
                del self._unsent[:self.socket.send(self._unsent, flags)]
        return not self._unsent

    def receive(self) -> list[Any]:
        """The messages that one read completes."""
        data = self.socket.recv(1 << 16)
        if not data:
            raise ConnectionError("the supervisor closed the connection")
        self._unpacker.feed(data)
        return list(self._unpacker)


class Client:
    """One call at a time.  Raises Error for a refusal, and OSError with no supervisor."""

    def __init__(self, directory: str | None = None) -> None:
        self._connection = Connection(directory or default_directory())

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.socket.close()

    def call(self, method: str, /, **keys: Any) -> Any:
        number = self._connection.request(method, keys)
        self._connection.flush()
        while True:
            for message in self._connection.receive():
                if message[:2] == [REPLY, number]:
                    error, result = message[2:]
                    if error:
                        raise Error(error["code"], error["message"])
                    return result

    def submit(self, name: str, params: Any = None, **options: Any) -> int:
        """Returns the job's id, once it is on disk."""
        return int(self.call("submit", name=name, params=params, **options)["id"])

    def get(self, job: int) -> Map:
        return dict(self.call("get", id=job))

    def wait(self, job: int, timeout_ms: int | None = None) -> Map:
        """Returns the job once it has finished, whichever way."""
        self.call("wait", ids=[job], timeout_ms=timeout_ms)
        return self.get(job)


@dataclass(frozen=True)
class Job:
    id: int
    attempt: int
    name: str
    queue: str
    params: Any


Handler = Callable[[Job], Any]


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def checked(result: Any) -> Any:
    """A result that the supervisor could not take must fail here, where it can be explained."""
    def visit(value: Any, depth: int) -> int:
        if isinstance(value, int) and not -2**63 <= value < 2**63:
            raise ValueError("the result holds an integer of over 63 bits")
        if not isinstance(value, (dict, list)):
            return 1
        if depth == RESULT_DEPTH:
            raise ValueError(f"the result is nested over {RESULT_DEPTH} deep")
        items = value.values() if isinstance(value, dict) else value
        return 1 + sum(visit(item, depth + 1) for item in items)

    text = json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
    result = json.loads(text)
    if len(text) > RESULT_MAX or visit(result, 0) > RESULT_VALUES:
        raise ValueError(f"the result is over 1 MiB, or {RESULT_VALUES} values")
    return result


def call_handler(handler: Handler, order: Map, directory: str) -> Map:
    job = Job(order["id"], order["attempt"], order["name"], order["queue"], order.get("params"))
    os.environ.update(DROVER_DIR=directory, DROVER_JOB_ID=str(job.id),
                      DROVER_ATTEMPT=str(job.attempt))
    try:
        return {"outcome": "succeeded", "result": checked(handler(job))}
    except Exception as error:
        return {"outcome": "unrecoverable" if isinstance(error, Unrecoverable) else "failed",
                "error": f"{type(error).__name__}: {error}"[:1000],
                "stderr": traceback.format_exc()[-4000:]}


def die_with_writer(pipe: int) -> None:
    """Has the kernel kill this process's group when the pipe's last writer is gone."""
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(pipe, 1)  # returns only if it is gone already
        os._exit(1)


class Attempt:
    """A handler runs in a process group of its own, so it can block, crash or be killed alone."""

    def __init__(self, order: Map, work: Callable[[], Map], worker_only: list[int]) -> None:
        self.key = {"id": order["id"], "attempt": order["attempt"]}
        self.began = now()
        self.term_at = self.began + (order["timeout_ms"] / 1000 or NEVER)
        self.kill_at = NEVER
        self._grace = order["kill_grace_ms"] / 1000
        self._ending: Map | None = None
        self._report = open(os.memfd_create("report"), "w+")
        watched, self.lifeline = os.pipe()
        # Until the child has dropped our handlers, a TERM meant for it would drain us.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.pid = os.fork()
        if self.pid == 0:
            self._be_child(work, watched, worker_only + [self.lifeline])
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(watched)
        with contextlib.suppress(PermissionError):  # the child was quicker
            os.setpgid(self.pid, self.pid)
        self.pidfd = os.pidfd_open(self.pid)

    def _be_child(self, work: Callable[[], Map], watched: int, worker_only: list[int]) -> NoReturn:
        try:
            os.setpgid(0, 0)
            for fd in worker_only:
                os.close(fd)
            die_with_writer(watched)
            signal.set_wakeup_fd(-1)
            for signum in STOP_SIGNALS:
                signal.signal(signum, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            json.dump(work(), self._report)
            for stream in (self._report, sys.stdout, sys.stderr):
                stream.flush()
        finally:
            os._exit(0)

    def end(self, ending: Map, at_once: bool) -> None:
        if self._ending is None:
            self._ending = ending
            os.killpg(self.pid, signal.SIGTERM)
        self.term_at = NEVER
        self.kill_at = min(self.kill_at, now() + (0 if at_once else self._grace))

    def keep_time(self) -> None:
        if now() >= self.term_at:
            self.end({"outcome": "timed_out", "error": "timed out; allow more with --timeout"},
                     at_once=False)
        if now() >= self.kill_at:
            os.killpg(self.pid, signal.SIGKILL)
            self.kill_at = NEVER

    def collect(self) -> Map:
        """The body of job.done, once pidfd is readable."""
        os.killpg(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.pidfd)
        os.close(self.lifeline)
        with self._report:
            self._report.seek(0)
            try:
                report: Map = json.load(self._report)
            except ValueError:
                report = {"outcome": "failed", "error": "the handler's process died",
                          "signal" if code < 0 else "exit_code": abs(code)}
        duration_ms = round((now() - self.began) * 1000)
        return self.key | (self._ending or report) | {"duration_ms": duration_ms}


class Worker:
    """The defaults come from the variables that a supervisor sets for its pools."""

    def __init__(self, directory: str | None = None, slots: int | None = None,
                 queues: Sequence[str] | None = None) -> None:
        self.directory = os.path.abspath(directory or default_directory())
        self.slots = slots or int(os.environ.get("DROVER_WORKER_CONCURRENCY") or 1)
        self.queues = list(queues or filter(None, os.environ.get("DROVER_QUEUE", "").split(",")))
        self._handlers: dict[str, Handler] = {}
        self._running: list[Attempt] = []
        self._held: list[Map] = []  # results that are not yet acknowledged
        self._link: Connection | None = None
        self._on_reply: dict[int, Callable[[Map | None, Map], None]] = {}
        self._accepted = self._draining = self._drained = self._told_to_stop = False
        self._deadline = self._next_call = 0.0

    def task(self, name: str) -> Callable[[Handler], Handler]:
        """Decorates a handler.  What it returns, which JSON must hold, is the job's result."""
        def register(handler: Handler) -> Handler:
            self._handlers[name] = handler
            return handler
        return register

    def run(self) -> None:
        """Serves until the supervisor, TERM or INT says to finish.  Call from the main thread."""
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake)
        for signum in STOP_SIGNALS:
            signal.signal(signum, lambda *_: setattr(self, "_told_to_stop", True))
        while not self._is_finished():
            try:
                self._turn(woken)
            except ConnectionError:
                self._disconnect()
        self._disconnect()

    def _is_finished(self) -> bool:
        if self._running or not self._draining:
            return False
        if self._link is None:
            return not self._held or now() >= self._deadline
        return self._drained and not self._held

    def _turn(self, woken: int) -> None:
        self._keep_time()
        link = self._link
        poll = select.poll()
        for fd in [woken] + [attempt.pidfd for attempt in self._running]:
            poll.register(fd, select.POLLIN)
        if link:
            sent = link.flush(socket.MSG_DONTWAIT)
            poll.register(link.socket, select.POLLIN | (0 if sent else select.POLLOUT))
        times = [self._next_call, now() + 1]  # a suspend does not count towards poll's timeout
        for attempt in self._running:
            times += [attempt.term_at, attempt.kill_at]
        if self._running and now() < self._deadline:
            times.append(self._deadline)
        ready = dict(poll.poll(max(min(times) - now(), 0) * 1000))

        for attempt in [each for each in self._running if each.pidfd in ready]:
            self._running.remove(attempt)
            self._hold(attempt.collect())
        if woken in ready:
            os.read(woken, 64)
        if self._told_to_stop and not self._draining:
            self._draining = True
            self._ask_to_drain()
        if link and ready.get(link.socket.fileno(), 0) & ~select.POLLOUT:
            for message in link.receive():
                if message[0] == REPLY:
                    self._on_reply.pop(message[1])(message[2], message[3] or {})
                elif message[0] == NOTIFICATION:
                    self._on_notification(message[1], message[2][0])

    def _enforce_lease(self) -> None:
        if now() >= self._deadline:
            for attempt in self._running:
                attempt.end({"outcome": "stalled", "error": "its lease ran out"}, at_once=True)

    def _keep_time(self) -> None:
        self._enforce_lease()
        for attempt in self._running:
            attempt.keep_time()
        if now() < self._next_call:
            return
        self._next_call = NEVER
        if self._link:
            self._beat()
        else:
            self._connect()

    def _ask(self, method: str, keys: Map, on_reply: Callable[[Map | None, Map], None]) -> None:
        if self._link:
            self._on_reply[self._link.request(method, keys)] = on_reply

    def _beat(self) -> None:
        self._ask("worker.heartbeat", {}, functools.partial(self._on_lease, now()))

    def _connect(self) -> None:
        try:
            self._link = Connection(self.directory)
        except (FileNotFoundError, ConnectionError):
            self._disconnect()
            return
        holding = [attempt.key for attempt in self._running]
        holding += [{"id": done["id"], "attempt": done["attempt"]} for done in self._held]
        self._ask("worker.hello",
                  {"version": 1, "slots": self.slots, "queues": self.queues, "kinds": [],
                   "tasks": list(self._handlers), "running": holding, "draining": self._draining},
                  functools.partial(self._on_hello, now()))

    def _disconnect(self) -> None:
        if self._link:
            self._link.socket.close()
        self._link = None
        self._on_reply.clear()
        self._accepted = self._drained = False
        self._next_call = now() + 0.1

    def _on_hello(self, sent: float, error: Map | None, reply: Map) -> None:
        if error and error["code"] in ("invalid", "forbidden", "unknown_method"):
            raise Error(error["code"], error["message"])
        if error and error["code"] == "wrong_state":
            self._held.clear()
            for attempt in self._running:
                attempt.end({"outcome": "interrupted"}, at_once=True)
        if error:
            raise ConnectionError(error["message"])
        self._accepted = True
        self._on_lease(sent, None, reply)
        for done in self._held:
            self._report(done)
        self._ask_to_drain()

    def _on_lease(self, sent: float, error: Map | None, reply: Map) -> None:
        self._enforce_lease()  # a late reply saves no attempt
        self._deadline = max(self._deadline, sent + reply.get("lease_ms", 0) / 1000)
        self._next_call = sent + reply.get("heartbeat_ms", 1000) / 1000
        self._hurry()

    def _hurry(self) -> None:
        """While jobs run, heartbeats come faster as the deadline nears."""
        if self._running and self._next_call != NEVER:
            soon = now() + max((self._deadline - now()) / 4, 0.05)
            self._next_call = min(self._next_call, soon)

    def _ask_to_drain(self) -> None:
        if self._accepted and self._draining:
            self._ask("worker.draining", {}, lambda *_: setattr(self, "_drained", True))

    def _on_notification(self, method: str, body: Map) -> None:
        if method == "job.run":
            self._start(body)
        elif method == "job.stop":
            for attempt in self._running:
                if attempt.key.items() <= body.items():
                    attempt.end({"outcome": "interrupted"}, at_once=bool(body.get("now")))
        elif method == "worker.ping":
            self._beat()
        elif method == "worker.drain":
            self._draining = self._drained = True

    def _start(self, order: Map) -> None:
        if now() >= self._deadline:
            self._beat()
            self._hold({"id": order["id"], "attempt": order["attempt"],
                        "outcome": "interrupted", "started": False})
            return
        sys.stdout.flush()  # or the child would print it again
        work = functools.partial(call_handler, self._handlers[order["task"]], order, self.directory)
        ours = [attempt.lifeline for attempt in self._running]
        ours += [self._link.socket.fileno()] if self._link else []
        self._running.append(Attempt(order, work, ours))
        self._hurry()

    def _hold(self, done: Map) -> None:
        self._held.append(done)
        if self._accepted:
            self._report(done)

    def _report(self, done: Map) -> None:
        self._ask("job.done", done, lambda *_: self._held.remove(done))


def main() -> None:
    worker = Worker()

    @worker.task("add")
    def add(job: Job) -> Any:
        return job.params["a"] + job.params["b"]

    @worker.task("sleep")
    def sleep(job: Job) -> None:
        time.sleep(job.params["seconds"])

    worker.run()


if __name__ == "__main__":
    main()
