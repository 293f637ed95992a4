"""For an application's own tests: its submits and its handlers, with no supervisor."""

import asyncio
import contextlib
import functools
import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from . import sql
from .client import Client
from .errors import Error, Snoozed, Suspended, Unrecoverable
from .job import Job, running
from .values import Map, as_json, checked_result
from .worker import Worker

FINISHED = ("completed", "dead", "cancelled")
WAITING_STATES = {"gate": "paused", "sleep": "delayed", "await": "blocked", "join": "blocked"}
Wait = tuple[str, str]  # a method and a name


@dataclass
class FakeJob:
    """`options` has the protocol's keys, such as timeout_ms."""

    id: int
    name: str
    params: Any
    options: Map
    state: str = "waiting"
    attempt: int = 0
    failures: int = 0
    result: Any = None
    error: str | None = None
    progress: Map | None = None
    steps: dict[str, str] = field(default_factory=dict)  # each value as JSON
    children: dict[str, list["FakeJob"]] = field(default_factory=dict)
    waits_for: Wait | None = None
    answers: dict[Wait, Map] = field(default_factory=dict, repr=False)


class FakeQueue:
    """Inside `with`, every Client and task submits to `jobs`, and run() runs them.

    Delays, limits, locks, `after`, timeouts and transactions are not imitated.
    """

    def __init__(self, *workers: Worker) -> None:
        self.jobs: list[FakeJob] = []
        self._workers = workers
        self._started: list[Worker] = []
        self._patches = contextlib.ExitStack()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._replayed: set[int] = set()  # the children that this attempt has asked for

    def __enter__(self) -> "FakeQueue":
        def submit(conn: Any, spec: Map) -> int:
            return self._add(spec).id

        for owner, name, stand_in in [
                (Client, "_check_reachable", lambda _: None),
                (Client, "call", lambda _, method, /, **keys: self._answer(method, keys)),
                (sql, "submit", submit), (sql, "asubmit", mock.AsyncMock(side_effect=submit))]:
            self._patches.enter_context(mock.patch.object(owner, name, stand_in))
        return self

    def __exit__(self, *exception: object) -> None:
        self._patches.close()

    def job(self, job: int) -> FakeJob:
        if not 1 <= job <= len(self.jobs):
            raise Error("not_found", f"there is no job {job}")
        return self.jobs[job - 1]

    def run(self, raising: bool = True) -> None:
        """Runs the workers' jobs, in this process, until each has finished or must wait.

        A sleep ends at once, and a job that snoozes runs again in the next call.  A handler's
        exception comes out of this call, and the next call retries the job; without `raising`,
        it is retried at once.
        """
        for job in self.jobs:
            if job.state == "delayed":
                job.state = "waiting"
        while ready := [job for job in self.jobs if self._is_ready(job)]:
            for job in filter(self._is_ready, ready):
                self._attempt(job, raising)

    def time_out(self, job: int) -> None:
        """Ends the job's gate or wait_for as its timeout would."""
        self._end_wait(self.job(job), ("gate", "await"), None, {"timed_out": True})

    # Running

    def _worker_of(self, job: FakeJob) -> Worker | None:
        task = job.options.get("task", job.name)
        return next((worker for worker in self._workers if task in worker.tasks), None)

    def _is_ready(self, job: FakeJob) -> bool:
        if job.waits_for and job.state not in FINISHED:
            return self._outcome_of(job, job.waits_for) is not None
        return job.state == "waiting" and self._worker_of(job) is not None

    def _attempt(self, fake: FakeJob, raising: bool) -> None:
        worker = self._worker_of(fake)
        assert worker
        if worker not in self._started:
            self._started.append(worker)
            self._run_hooks(worker.start_hooks)
        fake.state, fake.waits_for = "running", None
        fake.attempt += 1
        self._replayed.clear()
        job = Job(fake.id, fake.attempt, fake.name, fake.options.get("queue", "default"),
                  json.loads(json.dumps(fake.params)))
        try:
            with running(job, functools.partial(self._answer_job, fake)):
                value = self._resolve(worker.tasks[fake.options.get("task", fake.name)](job))
            fake.state, fake.result, fake.error = "completed", checked_result(value), None
        except Snoozed:
            fake.state = "delayed"
        except Suspended:
            assert fake.waits_for
            fake.state = WAITING_STATES[fake.waits_for[0]]
        except Exception as error:
            self._fail(fake, error)
            if raising:
                raise

    def _fail(self, job: FakeJob, error: Exception) -> None:
        job.failures += 1
        job.error = f"{type(error).__name__}: {error}"
        is_last = job.options.get("at_most_once") or (
            job.failures >= job.options.get("max_attempts", 3))
        job.state = "dead" if is_last or isinstance(error, Unrecoverable) else "waiting"

    def _run_hooks(self, hooks: list[Callable[[], Any]]) -> None:
        for hook in hooks:
            self._resolve(hook())

    def _resolve(self, value: Any) -> Any:
        async def main(awaitable: Awaitable[Any]) -> Any:
            return await awaitable

        if not inspect.isawaitable(value):
            return value
        if not self._loop:
            self._loop = asyncio.new_event_loop()
            self._patches.callback(self._loop.close)
        return self._loop.run_until_complete(main(value))

    # What a job asks for

    def _answer_job(self, job: FakeJob, method: str, keys: Map) -> Map:
        if method == "step":
            return {"done": keys["name"] in job.steps, "stdout": job.steps.get(keys["name"])}
        if method == "step.done":
            job.steps[keys["name"]] = keys["stdout"]
        elif method == "progress":
            job.progress = {key: keys[key] for key in ("done", "total", "message")}
        elif method == "submit":
            return {"id": self._add_child(job, keys).id}
        else:
            return self._wait(job, (method, keys["name"]))
        return {}

    def _wait(self, job: FakeJob, wait: Wait) -> Map:
        if (outcome := self._outcome_of(job, wait)) is not None:
            return outcome | {"done": True}
        job.waits_for = wait
        if wait[0] == "sleep":  # it still ends the attempt, so that the test sees the replay
            job.answers[wait] = {}
        return {"done": False}

    def _outcome_of(self, job: FakeJob, wait: Wait) -> Map | None:
        if wait[0] != "join":
            return job.answers.get(wait)
        children = job.children.get(wait[1], [])
        if any(child.state not in FINISHED for child in children):
            return None
        return {"children": [self._summary(child) for child in children]}

    def _add_child(self, parent: FakeJob, keys: Map) -> FakeJob:
        siblings = parent.children.setdefault(keys["child"], [])
        spec = {key: value for key, value in keys.items()
                if key not in ("child", "id", "attempt", "request") and value is not None}
        child = next((each for each in siblings if each.id not in self._replayed
                      and (each.name, each.params, each.options) == split(spec)), None)
        if not child:
            child = self._add(spec)
            siblings.append(child)
        self._replayed.add(child.id)
        return child

    # What a client asks for

    def _answer(self, method: str, keys: Map) -> Map:
        if method == "submit":
            return {"id": self._add(keys).id}
        if method == "wait":
            self.run(raising=False)
            if any(self.job(each).state not in FINISHED for each in keys["ids"]):
                raise Error("timeout", "the job cannot finish: it waits, or has no handler")
            return {}
        if method not in ("get", "send", "approve", "reject", "cancel", "retry"):
            raise Error("unknown_method", f"FakeQueue does not imitate {method}")
        job = self.job(keys["id"])
        if method == "send":
            job.answers.setdefault(("await", keys["name"]), {"value": keys.get("value")})
        if method in ("approve", "reject"):
            self._end_wait(job, ("gate",), keys.get("gate"), {"message": keys.get("message")})
        if method in ("reject", "cancel"):
            self._cancel(job)
        if method == "retry" and job.state in ("dead", "cancelled"):
            job.state, job.failures = "waiting", 0
        return self._summary(job) | {"params": job.params, "progress": job.progress}

    def _add(self, spec: Map) -> FakeJob:
        name, params, options = split(spec)
        if key := options.get("idempotency_key"):
            for job in self.jobs:
                if job.options.get("idempotency_key") == key:
                    return job
        self.jobs.append(FakeJob(len(self.jobs) + 1, name, params, options))
        return self.jobs[-1]

    def _end_wait(self, job: FakeJob, kinds: tuple[str, ...], name: str | None,
                  outcome: Map) -> None:
        wait = job.waits_for
        if not wait or wait[0] not in kinds or name not in (None, wait[1]) or wait in job.answers:
            raise Error("wrong_state", f"job {job.id} is {job.state}, and does not wait for that")
        job.answers[wait] = outcome

    def _cancel(self, job: FakeJob) -> None:
        if job.state not in FINISHED:
            job.state, job.waits_for = "cancelled", None
            for children in job.children.values():
                for child in children:
                    self._cancel(child)

    def _summary(self, job: FakeJob) -> Map:
        return {"id": job.id, "name": job.name, "state": job.state, "exit_code": None,
                "error": job.error, "result": job.result}


def split(spec: Map) -> tuple[str, Any, Map]:
    """A job's name, its params as they would arrive, and its options."""
    options = {key: value for key, value in spec.items() if key not in ("name", "params")}
    return spec["name"], json.loads(as_json(spec.get("params"), "params")), options
