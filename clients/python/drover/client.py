"""Requests to the supervisor."""

import os
from typing import Any

from .connection import Connection, find_address
from .errors import Error
from .values import Duration, Map, job_spec, milliseconds


class Client:
    """Raises Error for a refusal, and OSError with no supervisor.

    Threads may share one, and so may forked processes: each call has a connection to itself.
    A connection that the supervisor has closed is replaced at the next call.
    """

    def __init__(self, directory: str | None = None, *, server: str | None = None,
                 token: str | None = None, ca_file: str | None = None) -> None:
        self._address = find_address(directory, server, token, ca_file)
        self._idle: dict[int, list[Connection]] = {}  # by the process that made them
        self._check_reachable()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for connection in self._idle.pop(os.getpid(), []):
            connection.socket.close()

    def call(self, method: str, /, **keys: Any) -> Any:
        """Any method of drover-protocol(7)."""
        connection = self._take()
        try:
            result = connection.call(method, keys)
        except Error:
            self._give_back(connection)
            raise
        except BaseException:
            connection.socket.close()  # half of a message may be left in it
            raise
        self._give_back(connection)
        return result

    def submit(self, name: str, params: Any = None, **options: Any) -> int:
        """Returns the job's id, once it is on disk."""
        return int(self.call("submit", **job_spec(name, params, options))["id"])

    def get(self, job: int) -> Map:
        return dict(self.call("get", id=job))

    def wait(self, job: int, timeout_ms: int | None = None, *,
             timeout: Duration | None = None) -> Map:
        """Returns the job once it has finished, whichever way."""
        self.call("wait", ids=[job],
                  timeout_ms=timeout_ms if timeout is None else milliseconds(timeout))
        return self.get(job)

    def cancel(self, job: int) -> None:
        self.call("cancel", id=job)

    def retry(self, job: int) -> None:
        self.call("retry", id=job)

    def send(self, job: int, name: str, value: str | bytes = "") -> None:
        """Gives the job the event that its wait_for(name) is for."""
        self.call("send", id=job, name=name, value=value)

    def approve(self, job: int, gate: str | None = None, message: str | None = None) -> None:
        self.call("approve", id=job, gate=gate, message=message)

    def reject(self, job: int, gate: str | None = None, message: str | None = None) -> None:
        self.call("reject", id=job, gate=gate, message=message)

    def _check_reachable(self) -> None:
        self._give_back(self._address.connect())

    def _take(self) -> Connection:
        while True:
            try:
                connection = self._idle[os.getpid()].pop()
            except LookupError:
                return self._address.connect()
            if not connection.is_stale():
                return connection
            connection.socket.close()

    def _give_back(self, connection: Connection) -> None:
        self._idle.setdefault(os.getpid(), []).append(connection)
