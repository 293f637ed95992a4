"""Runs the program again as a handler process, and tells such a process that it is one."""

import os
import sys
from typing import NamedTuple, NoReturn

VARIABLE = "DROVER_HANDLER_FDS"


class Descriptors(NamedTuple):
    """What a handler process has of its slot."""

    channel: int
    state: int
    lifeline: int


def inherited() -> Descriptors | None:
    text = os.environ.get(VARIABLE)
    return Descriptors(*map(int, text.split(","))) if text else None


def working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def return_to(directory: str) -> None:
    """A process may be started in a directory that it is not allowed to enter."""
    if working_directory() != directory:
        os.chdir(directory)


INHERITED = inherited()
# Noted on import, since the program may move or fork before it calls run().
FIRST_DIRECTORY, FIRST_PID = working_directory(), os.getpid()


def can_run_again() -> bool:
    """Not if the program came from standard input, or this is only a process that it forked."""
    multiprocessing = sys.modules.get("multiprocessing")
    if os.getpid() != FIRST_PID or (multiprocessing and multiprocessing.parent_process()):
        return False
    main = sys.modules["__main__"]
    path = getattr(main, "__file__", "")
    return (sys.argv[:1] == ["-c"] or main.__spec__ is not None
            or (os.path.isfile(path) and not path.startswith(("/dev/stdin", "/dev/fd/"))))


def arguments() -> list[str]:
    """The script goes by its full path, in case the program moved before it imported us."""
    words = sys.orig_argv[1:]
    script = getattr(sys.modules["__main__"], "__file__", None)
    if script and sys.argv and sys.argv[0] in words and not os.path.exists(sys.argv[0]):
        words[words.index(sys.argv[0])] = script
    return words


def run_again(fds: Descriptors) -> NoReturn:
    for fd in fds:
        os.set_inheritable(fd, True)
    return_to(FIRST_DIRECTORY)
    os.execve(sys.executable, [sys.executable, *arguments()],
              os.environ | {VARIABLE: ",".join(map(str, fds))})
