"""The clock, child processes, and the memory that a slot's three processes share."""

import contextlib
import ctypes
import mmap
import os
import sys
import time

NEVER = float("inf")
MFD_CLOEXEC, PR_SET_CHILD_SUBREAPER, SYS_PIDFD_OPEN = 1, 36, 434
libc = ctypes.CDLL(None, use_errno=True)

NOT_ENDING, STOPPING, TIMING_OUT = range(3)


class SlotState(ctypes.Structure):
    """In shared memory, so that starting a job need not wake the keeper."""

    _fields_ = [
        # The manager writes these.
        ("deadline", ctypes.c_double),
        ("busy", ctypes.c_bool),
        ("ending", ctypes.c_int),  # why the handler is sent TERM
        # The keeper writes these before it exits.
        ("expired", ctypes.c_bool),
        ("exit_code", ctypes.c_int),  # of the handler; negative for a signal
    ]


def map_state(fd: int) -> SlotState:
    os.ftruncate(fd, ctypes.sizeof(SlotState))
    return SlotState.from_buffer(mmap.mmap(fd, ctypes.sizeof(SlotState)))


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, ValueError, OSError):  # replaced, or closed
            stream.flush()
    libc.fflush(None)


def write_out(fd: int, data: bytes) -> None:
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(fd, data):]


def say(message: str) -> None:
    """Goes past sys.stderr, which the application may have replaced, or be in the middle of."""
    write_out(2, f"drover: {message}\n".encode(errors="backslashreplace"))


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


# Pythons that are built for old systems, as conda's are, lack these two in os.
def memfd_create() -> int:
    return checked(libc.memfd_create(b"drover-slot", MFD_CLOEXEC))


def pidfd_open(pid: int) -> int:
    return checked(libc.syscall(*map(ctypes.c_long, (SYS_PIDFD_OPEN, pid, 0))))


def adopt_orphans() -> None:
    """From now on, no descendant can leave this process's tree."""
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))))


def children() -> set[int]:
    """Zombies too.  With no children, this costs one system call."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()
    me = os.getpid()
    return {int(name) for name in os.listdir("/proc") if name.isdigit() and parent_of(name) == me}


def parent_of(pid: str) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            return int(stat.read(1024).rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None
