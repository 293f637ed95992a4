"""A handler, with its name and the options that its jobs are submitted with."""

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import sql
from .client import Client
from .values import Map, job_options, job_spec

if TYPE_CHECKING:
    from .job import Job

Result = TypeVar("Result")
# A job has one start and one lock, so an option of a submit replaces its rival in the defaults.
RIVALS = {"at": "delay_ms", "delay_ms": "at", "lock": "lock_path", "lock_path": "lock"}


class Task(Generic[Result]):
    """What @worker.task makes of a handler.  Calling it calls the handler."""

    def __init__(self, name: str, handler: Callable[["Job"], Result], options: Map,
                 client: Callable[[], Client]) -> None:
        functools.update_wrapper(self, handler)
        self.name = name
        self.options = job_options(options)
        self._handler = handler
        self._client = client

    def __call__(self, job: "Job", *args: Any, **keywords: Any) -> Result:
        return self._handler(job, *args, **keywords)

    def spec(self, params: Any = None, **options: Any) -> Map:
        """The keys of the protocol's submit.  JSON's rules hold whichever way it then travels."""
        params = json.loads(json.dumps(params, allow_nan=False))
        given = job_options(options)
        defaults = {key: value for key, value in self.options.items()
                    if RIVALS.get(key) not in given}
        return job_spec(self.name, params, defaults | given)

    def submit(self, params: Any = None, *, conn: Any = None, **options: Any) -> int:
        """Returns the job's id, and raises Error for a refusal.

        With `conn`, a connection to the store's PostgreSQL database, the job exists only if that
        connection's transaction commits.
        """
        spec = self.spec(params, **options)
        if conn is not None:
            return sql.submit(conn, spec)
        return int(self._client().call("submit", **spec)["id"])

    async def asubmit(self, params: Any = None, *, conn: Any = None, **options: Any) -> int:
        """submit() without blocking the event loop.  `conn` is an async connection."""
        import asyncio

        if conn is not None:
            return await sql.asubmit(conn, self.spec(params, **options))
        return await asyncio.to_thread(self.submit, params, **options)
