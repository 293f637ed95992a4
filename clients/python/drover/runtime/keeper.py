"""The process above each handler process.  When it has exited, nothing of its slot runs."""

import contextlib
import fcntl
import gc
import os
import select
import signal
import traceback
from collections.abc import Callable

from .command_line import Descriptors
from .system import SlotState, adopt_orphans, children, flush_output, now, pidfd_open

Launch = Callable[[Descriptors], object]
RECHECK = 0.25  # seconds, while the deadline has passed and may yet be moved


def fork(work: Callable[[], object]) -> int:
    """The child starts with all signals blocked, and never returns into its parent's code."""
    flush_output()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        if pid := os.fork():
            return pid
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            flush_output()
        finally:
            os._exit(1)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def keep(launch: Launch, fds: Descriptors, outputs: list[int], state: SlotState) -> None:
    os.setpgid(0, 0)
    adopt_orphans()
    handler = fork(lambda: become_handler(launch, fds, outputs))
    try:
        gc.disable()  # it would copy the application's memory, page by page
        close_all_but(fds.lifeline)
        tie(handler, fds.lifeline)
        watch(handler, fds.lifeline, state)
    finally:
        os.kill(handler, signal.SIGKILL)
        state.exit_code = os.waitstatus_to_exitcode(os.waitpid(handler, 0)[1])
        kill_descendants()


def become_handler(launch: Launch, fds: Descriptors, outputs: list[int]) -> None:
    for target, fd in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(fd, target)
    adopt_orphans()
    signal.set_wakeup_fd(-1)
    for signum in signal.SIGTERM, signal.SIGINT:
        signal.signal(signum, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    launch(fds)


def close_all_but(kept: int) -> None:
    highest = max(map(int, os.listdir("/proc/self/fd")))
    os.closerange(3, kept)
    os.closerange(kept + 1, highest + 1)


def tie(handler: int, lifeline: int) -> None:
    """Has the kernel kill the handler in the instant that the manager dies, or writes."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, handler)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)


def watch(handler: int, lifeline: int, state: SlotState) -> None:
    """Returns when the slot is to end.  The deadline holds even if the manager is stopped."""
    poll = select.poll()
    for fd in pidfd_open(handler), lifeline:
        poll.register(fd, select.POLLIN)
    while True:
        left = state.deadline - now()
        if left <= 0 and state.busy:
            state.expired = True
            return
        if poll.poll(min(left if left > 0 else RECHECK, 3600) * 1000):
            return


def kill_descendants() -> None:
    """Only children are signalled, whose pids cannot be reused.  Their own then become ours."""
    while pids := children():
        for pid in pids:
            with contextlib.suppress(PermissionError):  # then the attempt lasts until it exits
                os.kill(pid, signal.SIGKILL)
        os.wait()
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
