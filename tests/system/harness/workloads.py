"""Shell commands that tests of the queue run as jobs, and what they leave behind as evidence."""

import os

from .waiting import wait_until


class Latch:
    """A job that runs `script` goes on until open() is called."""

    def __init__(self, scratch, name="latch"):
        self._path = scratch / name
        self._pids = scratch / f"{name}.pids"
        os.mkfifo(self._path)
        self._fd = os.open(self._path, os.O_RDWR)
        self.script = f"echo $$ >>{self._pids}; read -r _ <{self._path}"

    def pids(self, count=1):
        """The pids of the shells that have reached it, once there are that many."""
        wait_until(lambda: len(lines(self._pids)) >= count)
        return [int(pid) for pid in lines(self._pids)]

    def open(self):
        os.write(self._fd, b"\n" * 1000)

    def close(self):
        os.close(self._fd)


class Exclusive:
    """Jobs that run script() find out for themselves, with flock, if two ever run at once."""

    def __init__(self, scratch):
        self._path = scratch / "exclusive"

    def script(self, work="true"):
        return (f"exec 9>>{self._path}; flock -n 9 || echo $DROVER_JOB_ID >>{self._path}.overlaps; "
                f"echo $DROVER_JOB_ID >&9; {work}")

    def starts(self):
        """The job's id for each attempt, in order.  Fails if any overlapped."""
        assert not lines(self._path.with_suffix(".overlaps")), "two ran at once"
        return [int(job) for job in lines(self._path)]


def lines(path):
    return path.read_text().splitlines() if path.exists() else []
