"""What a handler is given, and what it can ask for while it runs."""

import contextlib
import inspect
import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, cast

from .errors import Error, Snoozed, Suspended, WaitTimeout
from .task import Task
from .values import Duration, Map, as_json, job_spec, milliseconds, optional_ms

Value = TypeVar("Value")
Ask = Callable[[str, Map], Map]

# Not a member of Job, which stays plain data that a handler may copy or pickle.
_running: dict[tuple[int, int], Ask] = {}
_step: ContextVar[str | None] = ContextVar("step", default=None)


@dataclass(frozen=True)
class Job:
    """gate, sleep, wait_for and join end the attempt if the job must wait.

    The next attempt calls the handler from the top, and then they return.
    """

    id: int
    attempt: int
    name: str
    queue: str
    params: Any

    def step(self, name: str, function: Callable[..., Value], /, *args: Any,
             **keywords: Any) -> Value:
        """Calls the function unless an earlier attempt has.  Returns its value as JSON keeps it."""
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"step {name} is async; use `await job.astep(...)`")
        step = self._ask("step", name=name)
        if not step["done"]:
            with inside_step(name):
                step = self._record(name, function(*args, **keywords))
        return cast(Value, json.loads(step["stdout"]))

    async def astep(self, name: str, function: Callable[..., Awaitable[Value]], /, *args: Any,
                    **keywords: Any) -> Value:
        """step(), for an async function."""
        step = self._ask("step", name=name)
        if not step["done"]:
            with inside_step(name):
                step = self._record(name, await function(*args, **keywords))
        return cast(Value, json.loads(step["stdout"]))

    def progress(self, done: int | None = None, total: int | None = None,
                 message: str | None = None) -> None:
        self._ask("progress", done=done, total=total, message=message)

    def gate(self, name: str, message: str | None = None, timeout: Duration | None = None) -> str:
        """Waits for approval, and returns the approver's text.  A rejection cancels the job."""
        answer = self._wait("gate", name=name, message=message, timeout_ms=optional_ms(timeout))
        if answer.get("timed_out"):
            raise WaitTimeout(f"nobody answered the gate {name} in time")
        return str(answer.get("message") or "")

    def sleep(self, name: str, duration: Duration) -> None:
        self._wait("sleep", name=name, duration_ms=milliseconds(duration))

    def wait_for(self, name: str, timeout: Duration | None = None) -> Any:
        """Waits for an event, and returns its value: text, or bytes if it is not UTF-8."""
        answer = self._wait("await", name=name, timeout_ms=optional_ms(timeout))
        if answer.get("timed_out"):
            raise WaitTimeout(f"nobody sent the event {name} in time")
        return answer.get("value") or ""

    def child(self, set_name: str, task: Task[Any] | str, params: Any = None, /,
              **options: Any) -> int:
        """Adds a job to a set of children, unless an earlier attempt has.  Returns its id."""
        params = json.loads(as_json(params, "params"))
        spec = (task.spec(params, **options) if isinstance(task, Task)
                else job_spec(task, params, options))
        request = (int.from_bytes(os.urandom(8), "big") >> 2) + 1
        return int(self._ask("submit", child=set_name, step=_step.get(), request=request,
                             **spec)["id"])

    def join(self, set_name: str) -> list[Map]:
        """Waits for those children.  Each has its id, name, state, exit_code, error and result."""
        page = self._wait("join", name=set_name)
        children = list(page["children"])
        while page.get("next") is not None:
            page = self._wait("join", name=set_name, cursor=page["next"])
            children += page["children"]
        return children

    def snooze(self, duration: Duration) -> NoReturn:
        """Ends this attempt at no cost.  The job runs again after the duration."""
        raise Snoozed(milliseconds(duration))

    def _record(self, name: str, value: Any) -> Map:
        step = {"name": name, "stdout": as_json(value, f"the value of step {name}")}
        self._ask("step.done", **step)
        return step

    def _wait(self, method: str, /, **keys: Any) -> Map:
        answer = self._ask(method, **keys)
        if not answer["done"]:
            raise Suspended(f"{method} {keys['name']}")
        return answer

    def _ask(self, method: str, /, **keys: Any) -> Map:
        ask = _running.get((self.id, self.attempt))
        if not ask:
            raise Error("wrong_state", f"attempt {self.attempt} of job {self.id} is not running in "
                        "this process; in a test, use drover.testing.FakeQueue")
        # The supervisor hangs up on a message that is past its limits, and all jobs share the line.
        unchecked = {key: value for key, value in keys.items() if key not in ("params", "stdout")}
        keys |= json.loads(as_json(unchecked, f"the request {method}"))
        answer = ask(method, keys | {"id": self.id, "attempt": self.attempt})
        if answer.get("warning"):
            print(f"drover: warning: {answer['warning']}", file=sys.stderr)
        return answer


Handler = Callable[[Job], Any]


@contextlib.contextmanager
def inside_step(name: str) -> Iterator[None]:
    token = _step.set(name)
    try:
        yield
    finally:
        _step.reset(token)


@contextlib.contextmanager
def running(job: Job, ask: Ask) -> Iterator[None]:
    """Meanwhile, the job's requests go to `ask`."""
    _running[job.id, job.attempt] = ask
    try:
        yield
    finally:
        del _running[job.id, job.attempt]


# A forked process would take replies that are meant for its parent.
os.register_at_fork(after_in_child=_running.clear)
