"""A wall clock that the test moves, through libfaketime.  The machine's own is never touched."""

import glob
import time
from datetime import datetime


def parse_time(text):
    """Seconds since the epoch, from RFC 3339."""
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


class Clock:
    """Processes started with `env` follow it, as they run; their steady clocks stay real.

    It keeps ticking between calls.  private_postgres(env=clock.env) puts a database on it too.
    The kernel knows nothing of it: a timer that is already set does not notice a step.
    """

    def __init__(self, path):
        libraries = glob.glob("/usr/lib*/**/faketime/libfaketimeMT.so.1") + \
            glob.glob("/usr/lib*/faketime/libfaketimeMT.so.1")
        assert libraries, "libfaketime is not installed"
        self.env = {"LD_PRELOAD": libraries[0], "FAKETIME_TIMESTAMP_FILE": str(path),
                    "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                    "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1"}
        self._path = path
        self._offset = 0
        self.step(0)

    def now(self):
        return time.time() + self._offset

    def set(self, when):
        """To an RFC 3339 time."""
        self.step(parse_time(when) - self.now())

    def step(self, seconds):
        self._offset += seconds
        draft = self._path.with_suffix(".new")
        draft.write_text(f"{self._offset:+.3f}\n")
        draft.chmod(0o644)
        draft.replace(self._path)
