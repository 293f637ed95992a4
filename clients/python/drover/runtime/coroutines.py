"""One event loop for all of a handler process's jobs, so that connection pools stay usable."""

import asyncio
from collections.abc import Awaitable
from types import FrameType
from typing import Any

from ..errors import Interrupted


class Coroutines:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._task: asyncio.Task[Any] | None = None
        self._is_cancelled = False

    def run(self, awaitable: Awaitable[Any], keep_tasks: bool) -> Any:
        """Unless they are to be kept, the tasks that it starts end with it."""
        async def main() -> Any:
            return await awaitable

        asyncio.set_event_loop(self._loop)
        before = asyncio.all_tasks(self._loop)
        self._task = self._loop.create_task(main())
        try:
            return self._loop.run_until_complete(self._task)
        except asyncio.CancelledError:
            if self._is_cancelled:
                raise Interrupted from None
            raise
        finally:
            self._task = None
            if not keep_tasks:
                self._end(asyncio.all_tasks(self._loop) - before)

    def _end(self, tasks: set[asyncio.Task[Any]]) -> None:
        for task in tasks:
            task.cancel()
        if tasks:
            self._loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))

    def cancel(self) -> list[tuple[FrameType, int]]:
        """From a signal handler.  Returns where the job awaits; nothing if its code is running."""
        if not self._task:
            return []
        self._is_cancelled = True
        running = asyncio.current_task(self._loop)
        if running is not self._task:
            self._loop.call_soon_threadsafe(self._task.cancel)
        frames = []
        link: Any = None if running else self._task.get_coro()
        while frame := getattr(link, "cr_frame", None):
            frames.append((frame, frame.f_lineno))
            link = link.cr_await
        return frames
