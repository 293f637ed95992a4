"""Inside a handler process: takes jobs from the manager, and calls their handlers."""

import contextlib
import faulthandler
import inspect
import io
import itertools
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..connection import NOTIFICATION, Connection
from ..errors import TRANSIENT, Error, Interrupted, Snoozed, Suspended, TimedOut, Unrecoverable
from ..job import Job, running
from ..values import Map, checked_result
from ..worker import Worker
from . import command_line, job_logging
from .system import NOT_ENDING, TIMING_OUT, children, flush_output, map_state, say, write_out

if TYPE_CHECKING:
    from .coroutines import Coroutines

Frames = list[tuple[FrameType, int]]  # with their line numbers, outermost first
RETRY_DELAY = 0.25  # seconds
# Most programs ignore it, so it can go to the whole process group.
DUMP_SIGNAL = signal.SIGURG


def failure(error: BaseException) -> Map:
    flush_output()
    trace = error.__traceback__
    while trace and trace.tb_next and is_plumbing(trace.tb_frame):
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    write_out(2, text.encode(errors="backslashreplace"))
    line = f"{type(error).__name__}: {error}"[:1000]
    return {"outcome": "unrecoverable" if isinstance(error, Unrecoverable) else "failed",
            "error": line.encode(errors="backslashreplace").decode()}


def is_plumbing(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("drover.", "asyncio."))


def frames_of_job(innermost: FrameType | None) -> Frames:
    frames = itertools.takewhile(lambda each: each[0].f_globals is not globals(),
                                 traceback.walk_stack(innermost))
    return list(frames)[::-1]


def print_stack(frames: Frames) -> None:
    stack = traceback.StackSummary.extract(each for each in frames if not is_plumbing(each[0]))
    say("the job timed out here (most recent call last):\n" + "".join(stack.format()).rstrip())


class HandlerProcess:
    def __init__(self, worker: Worker, fds: command_line.Descriptors) -> None:
        for fd in fds:
            os.set_inheritable(fd, False)
        self._worker = worker
        self._channel = Connection(socket.socket(fileno=fds.channel))
        self._channel.socket.setblocking(True)
        self._channel_lock = threading.Lock()  # a handler's threads may all make requests
        self._state = map_state(fds.state)
        self._pid = os.getpid()
        self._job: Job | None = None
        self._may_interrupt = False
        self._coroutines: "Coroutines | None" = None

    def serve(self) -> None:
        """Returns when the manager has no more jobs for this process."""
        self._prepare()
        for hook in self._worker.start_hooks:
            self._resolve(hook())
        job_logging.copy_to_stderr()
        own_children, directory = children(), command_line.working_directory()
        self._tell("ready", {})
        for order in self._orders():
            report = self._attempt(order)
            if self._state.ending != NOT_ENDING:
                flush_output()
                os._exit(0)
            is_sound = self._run_after_job_hooks() and not self._left_processes(own_children)
            command_line.return_to(directory)
            self._tell("done", {"report": report, "reusable": is_sound})

    def _prepare(self) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        faulthandler.enable(2)
        faulthandler.register(DUMP_SIGNAL, 2)
        signal.signal(signal.SIGTERM, self._on_term)
        # multiprocessing ends its children with TERM.
        os.register_at_fork(after_in_child=self._restore_term)

    def _restore_term(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._on_term:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _orders(self) -> Iterator[Map]:
        with contextlib.suppress(ConnectionError):
            while True:
                for message in self._channel.receive():
                    if message[0] == NOTIFICATION:
                        yield message[2]

    def _tell(self, what: str, body: Map) -> None:
        flush_output()
        with self._channel_lock, contextlib.suppress(ConnectionError):  # _orders() will see it
            self._job = None
            self._channel.send(NOTIFICATION, what, body)
            self._channel.flush()

    def _ask(self, method: str, keys: Map) -> Map:
        while True:
            try:
                with self._channel_lock:
                    if not self._job or self._job.id != keys["id"]:
                        raise Error("wrong_state", f"the handler of job {keys['id']} has returned")
                    return dict(self._channel.call(method, keys) or {})
            except Error as error:
                if error.code not in TRANSIENT:
                    raise
            time.sleep(RETRY_DELAY)

    def _attempt(self, order: Map) -> Map:
        job = self._job = Job(order["id"], order["attempt"], order["name"], order["queue"],
                              order.get("params"))
        os.environ["DROVER_JOB_ID"], os.environ["DROVER_ATTEMPT"] = str(job.id), str(job.attempt)
        try:
            with running(job, self._ask):
                return {"outcome": "succeeded", "result": checked_result(self._call(order, job))}
        except Snoozed as snooze:
            return {"outcome": "suspended", "retry_after_ms": snooze.delay_ms}
        except (Suspended, Interrupted):
            return {"outcome": "interrupted"}
        except BaseException as error:
            return failure(error)
        finally:
            if os.getpid() != self._pid:  # the handler forked, and its child came back here too
                flush_output()
                os._exit(0)

    def _call(self, order: Map, job: Job) -> Any:
        task = self._worker.tasks.get(order["task"])
        if not task:
            raise LookupError(f"the program no longer has the task {order['task']}; "
                              "restart the worker")
        signal.signal(signal.SIGTERM, self._on_term)  # the last job may have set its own
        try:
            self._may_interrupt = True
            if self._state.ending != NOT_ENDING:
                raise Interrupted
            return self._resolve(task(job))
        finally:
            self._may_interrupt = False

    def _resolve(self, value: Any) -> Any:
        if value is None or not inspect.isawaitable(value):
            return value
        if not self._coroutines:
            from .coroutines import Coroutines  # asyncio is slow to load

            self._coroutines = Coroutines()
        return self._coroutines.run(value, keep_tasks=self._job is None)

    def _on_term(self, signum: int, frame: FrameType | None) -> None:
        """A TERM that the manager did not send is ignored: one to all processes means drain."""
        if not self._may_interrupt or self._state.ending == NOT_ENDING:
            return
        self._may_interrupt = False
        timed_out = self._state.ending == TIMING_OUT
        awaiting = self._coroutines.cancel() if self._coroutines else None
        if timed_out:
            print_stack(awaiting or frames_of_job(frame))
        if not awaiting:
            raise TimedOut("the job timed out") if timed_out else Interrupted("the job is stopped")

    def _run_after_job_hooks(self) -> bool:
        try:
            for hook in self._worker.after_job_hooks:
                self._resolve(hook())
        except Exception as error:
            failure(error)
            say("an after_job hook failed, so this handler process is replaced")
            return False
        return True

    def _left_processes(self, own_children: set[int]) -> bool:
        for pid in children() - own_children:
            with contextlib.suppress(ChildProcessError):
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    say("the job left processes running, which are killed with its handler "
                        "process; start those that should stay in an on_start hook")
                    return True
        return False
