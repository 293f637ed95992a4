"""One handler process and its keeper, as the manager sees them."""

import contextlib
import fcntl
import functools
import os
import select
import signal
import socket
from collections.abc import Callable

from ..connection import NOTIFICATION, REPLY, REQUEST, Connection
from ..values import Map
from . import keeper
from .attempt import STALLED, Attempt
from .command_line import Descriptors
from .loop import Loop
from .system import NEVER, NOT_ENDING, map_state, memfd_create, now, pidfd_open, write_out

STREAMS = {"stdout": 1, "stderr": 2}
EXIT_GRACE = 5  # seconds for the application's own cleanup


def death(code: int) -> Map:
    how = f"by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"with status {code}"
    return {"outcome": "failed", "error": f"the handler's process died {how}",
            "signal" if code < 0 else "exit_code": abs(code)}


class Slot:
    """It loads, is idle and busy in turns, and leaves.  The callbacks report the changes."""

    def __init__(self, loop: Loop, launch: keeper.Launch, on_idle: Callable[["Slot"], None],
                 on_gone: Callable[["Slot"], None]) -> None:
        self.attempt: Attempt | None = None
        self.has_loaded = self.is_leaving = False
        self.jobs = self.exit_code = 0
        self.due = NEVER  # to be killed
        self._loop, self._on_idle, self._on_gone = loop, on_idle, on_gone
        self._last_report: Map | None = None  # held until all of the attempt's processes are gone
        self._is_listening, self._is_killed = True, False
        self._pipes: dict[int, str] = {}
        self._pipes_poll = select.poll()
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            self._spawn(launch, ours, theirs)
            self._resources = ours.pop_all()
        loop.watch(self._channel.socket.fileno(), self._on_channel)
        loop.watch(self._pidfd, self._on_exit)
        for fd in self._pipes:
            loop.watch(fd, functools.partial(self._read_output, fd))

    def _spawn(self, launch: keeper.Launch, ours: contextlib.ExitStack,
               theirs: contextlib.ExitStack) -> None:
        def owned(fd: int, owner: contextlib.ExitStack) -> int:
            owner.callback(os.close, fd)
            return fd

        near, far = socket.socketpair()
        self._channel = Connection(ours.enter_context(near))
        theirs.enter_context(far)
        near.setblocking(False)
        watched, self._lifeline = map(owned, os.pipe(), (theirs, ours))
        fds = Descriptors(far.fileno(), owned(memfd_create(), theirs), watched)
        self.state = map_state(fds.state)
        outputs = []
        for stream in STREAMS:
            readable, writable = map(owned, os.pipe(), (ours, theirs))
            os.set_blocking(readable, False)
            self._pipes[readable] = stream
            self._pipes_poll.register(readable, select.POLLIN)
            outputs.append(writable)

        def keep() -> None:
            os.close(self._lifeline)
            keeper.keep(launch, fds, outputs, self.state)

        self._pid = keeper.fork(keep)
        with contextlib.suppress(ProcessLookupError):
            os.setpgid(self._pid, self._pid)
        self._pidfd = owned(pidfd_open(self._pid), ours)

    def start(self, attempt: Attempt, deadline: float) -> None:
        self.attempt = attempt
        self.jobs += 1
        self.state.deadline, self.state.busy = deadline, True
        attempt.begin(self)
        self._send(NOTIFICATION, "job.run", attempt.order)

    def reply(self, number: int, error: Map | None, result: Map) -> None:
        self._send(REPLY, number, error, result)

    def interrupt(self, why: int) -> None:
        """The handler raises and then exits, and the processes that it started get TERM."""
        if self.state.ending == NOT_ENDING:
            self.state.ending = why
            self.is_leaving = True
            self.signal(signal.SIGTERM)

    def signal(self, signum: int) -> None:
        """The group's number is safe to use: it is the keeper's pid, which is not yet reaped."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signum)

    def dismiss(self) -> None:
        """Lets a process with no job exit in good order."""
        if not self.has_loaded:
            return self.kill()
        self.is_leaving = True
        self.due = min(self.due, now() + EXIT_GRACE)
        self._channel.socket.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        self.is_leaving = True
        self.due = NEVER
        if not self._is_killed:
            self._is_killed = True
            write_out(self._lifeline, b"x")

    def wait(self) -> None:
        os.waitpid(self._pid, 0)
        self._resources.close()

    def _send(self, *message: object) -> None:
        self._channel.send(*message)
        self._flush()

    def _flush(self) -> None:
        try:
            self._channel.flush()
        except OSError:
            self._channel.unsent.clear()  # the process has gone, as _on_exit() will find
        if self._is_listening:
            self._loop.watch_writable(self._channel.socket.fileno(), bool(self._channel.unsent))

    def _on_channel(self) -> None:
        if self._channel.unsent:
            self._flush()
        try:
            messages = self._channel.receive()
        except OSError:
            self._is_listening = False
            self._loop.forget(self._channel.socket.fileno())
            if self.attempt:  # it can no longer report, even if it lives
                self.kill()
            return
        for message in messages:
            if message[0] == REQUEST and self.attempt:
                self.attempt.add_request(message[1], message[2], message[3][0])
            elif message[1] == "ready":
                self._drain_output()
                self.has_loaded = True
                self._become_idle()
            elif message[1] == "done":
                self._on_done(**message[2])

    def _on_done(self, report: Map, reusable: bool) -> None:
        if self.is_leaving or self.state.expired or not reusable:
            self._last_report = report
            return self.kill()
        self._finish(report)
        self._become_idle()

    def _become_idle(self) -> None:
        if not self.is_leaving:
            self._on_idle(self)

    def _finish(self, report: Map) -> None:
        self._drain_output()
        attempt, self.attempt = self.attempt, None
        self.state.busy = False
        if attempt:
            attempt.finish(report)

    def _drain_output(self) -> None:
        for fd, _ in self._pipes_poll.poll(0):
            self._read_output(fd, fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ))

    def _read_output(self, fd: int, size: int = 1 << 16) -> None:
        try:
            data = os.read(fd, size)
        except BlockingIOError:
            return
        if not data:
            self._loop.forget(fd)
        elif self.attempt:
            self.attempt.add_output(self._pipes[fd], data)
        else:
            write_out(STREAMS[self._pipes[fd]], data)

    def _on_exit(self) -> None:
        self.signal(signal.SIGKILL)  # in case it was the keeper that somebody killed
        keeper_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self.exit_code = keeper_code or self.state.exit_code
        self._finish(self._last_report
                     or (STALLED if self.state.expired else death(self.exit_code)))
        for fd in self._channel.socket.fileno(), self._pidfd, *self._pipes:
            self._loop.forget(fd)
        self._resources.close()
        self._on_gone(self)
