"""An application's handlers and hooks.  runtime/ runs them."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .client import Client
from .connection import default_directory, find_address
from .job import Job
from .runtime import command_line
from .task import Result, Task

Hook = TypeVar("Hook", bound=Callable[[], Any])


def in_handler_process() -> bool:
    """True where the program is being run again, in order to handle jobs."""
    return command_line.INHERITED is not None


def slots_from_environment() -> int:
    text = os.environ.get("DROVER_WORKER_CONCURRENCY", "").strip() or "1"
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"DROVER_WORKER_CONCURRENCY is {text!r}; set it to a number from 1 up")
    return int(text)


class Worker:
    """The defaults come from the variables that a supervisor sets for its pools.

    Making one connects to nothing, so a web process can import it for the sake of its tasks.
    """

    def __init__(self, directory: str | None = None, slots: int | None = None,
                 queues: Sequence[str] | None = None, *, server: str | None = None,
                 token: str | None = None, ca_file: str | None = None,
                 jobs_per_process: int = 100_000) -> None:
        if isinstance(queues, str):
            raise TypeError(f"queues is a list; give [{queues!r}]")
        self.directory = os.path.abspath(directory or default_directory())
        self.slots = slots or slots_from_environment()
        self.queues = list(queues or filter(None, os.environ.get("DROVER_QUEUE", "").split(",")))
        self.jobs_per_process = jobs_per_process
        self.tasks: dict[str, Task[Any]] = {}
        self.start_hooks: list[Callable[[], Any]] = []
        self.after_job_hooks: list[Callable[[], Any]] = []
        self._where = dict(directory=directory and self.directory, server=server, token=token,
                           ca_file=ca_file)
        self._client: Client | None = None

    def task(self, name: str,
             **options: Any) -> Callable[[Callable[[Job], Result]], Task[Result]]:
        """Decorates a handler.  What it returns, which JSON must hold, is the job's result.

        The options are the defaults of the task's submit().
        """
        if not isinstance(name, str):
            raise TypeError('a task needs a name: @worker.task("NAME")')

        def register(handler: Callable[[Job], Result]) -> Task[Result]:
            if name in self.tasks:
                warnings.warn(f"task {name} already has a handler, which this one replaces",
                              stacklevel=2)
            task = self.tasks[name] = Task(name, handler, options, self.client)
            return task
        return register

    def on_start(self, hook: Hook) -> Hook:
        """Decorates a function that each handler process calls before its first job."""
        self.start_hooks.append(hook)
        return hook

    def after_job(self, hook: Hook) -> Hook:
        """Decorates a function that a handler process calls after each job that it outlives."""
        self.after_job_hooks.append(hook)
        return hook

    def client(self) -> Client:
        """A client of this worker's supervisor, which its tasks submit through."""
        self._client = self._client or Client(**self._where)
        return self._client

    def run(self, *, fork: bool = False) -> None:
        """Serves until the supervisor, TERM or INT says to finish.  Call from the main thread.

        Each handler process runs the program's command line again, and serves from this call,
        which does not return there.  With `fork` they are copies of this process instead.
        """
        from .runtime.handler import HandlerProcess

        if command_line.INHERITED is not None:
            # Not a second time, should the program catch the exit and call again.
            if os.environ.pop(command_line.VARIABLE, None):
                HandlerProcess(self, command_line.INHERITED).serve()
            raise SystemExit(0)

        from .runtime.manager import Manager

        def serve(fds: command_line.Descriptors) -> None:
            HandlerProcess(self, fds).serve()

        launch = serve if fork or not command_line.can_run_again() else command_line.run_again
        Manager(self, find_address(**self._where), launch).run()
