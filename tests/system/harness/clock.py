"""A wall clock that the test moves, through libfaketime.  The machine's own is never touched."""

import ctypes
import glob
import os
import time
from datetime import datetime
from pathlib import Path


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
        self._share(f"drover-test.{os.getpid()}")
        self._path = path
        self._offset = 0
        self.step(0)

    def _share(self, name):
        """Left to make these itself, libfaketime leaves a pair behind for every killed process."""
        libc = ctypes.CDLL(None)
        libc.sem_open.restype = ctypes.c_void_p
        libc.sem_close(ctypes.c_void_p(libc.sem_open(f"/{name}".encode(), os.O_CREAT, 0o600, 1)))
        self._shared = [Path("/dev/shm", name), Path("/dev/shm", f"sem.{name}")]
        self._shared[0].write_bytes(bytes(4096))
        for path in self._shared:
            path.chmod(0o666)
        self.env["FAKETIME_SHARED"] = f"/{name} /{name}"

    def close(self):
        for path in self._shared:
            path.unlink()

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
