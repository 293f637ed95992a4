"""Process trees.

pytest makes itself a subreaper, so whatever a test starts stays its descendant, daemons included.
These helpers refuse to signal anything else.  Orphans that die stay zombies until the test ends;
alive() counts them as dead.
"""

import contextlib
import ctypes
import os
import signal

import psutil

from .waiting import PATIENCE, wait_until

PR_SET_CHILD_SUBREAPER = 36

spared = set()  # the pids of servers that outlive a test


def adopt_orphans():
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "prctl")


def alive(pid):
    try:
        process = psutil.Process(pid)
        # The first thread is a zombie while the others are still on their way out.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def children(pid):
    """The children of pid, zombies included."""
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                with open(f"/proc/{pid}/task/{thread}/children") as listing:
                    found += map(int, listing.read().split())
    return found


def descendants(pid):
    """The living processes below pid, each before its own children."""
    return [each for child in children(pid) if alive(child)
            for each in [child, *descendants(child)]]


def environment(pid):
    """It reads as empty during an exec, so that is believed only of a program that is loaded."""
    def start_of_code():
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[23])

    with contextlib.suppress(psutil.Error, FileNotFoundError, ProcessLookupError):
        while alive(pid):
            loaded_at = start_of_code()
            found = psutil.Process(pid).environ()
            if found or (loaded_at and loaded_at == start_of_code()):
                return found
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                break
    return {}


def kill(pid, signum=signal.SIGKILL):
    """Signals one of the test's processes.  One that is already gone is no error."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        assert psutil.Process() in process.parents() or not alive(pid), f"{pid} is not ours"
        process.send_signal(signum)


def freeze(pid):
    """SIGSTOP, and waits until it has taken effect."""
    def stopped():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_STOPPED or not alive(pid)
        except psutil.NoSuchProcess:
            return True

    kill(pid, signal.SIGSTOP)
    wait_until(stopped)


def wait_gone(*pids, timeout=PATIENCE):
    wait_until(lambda: not any(map(alive, pids)), timeout,
               what=lambda: f"the end of {[pid for pid in pids if alive(pid)]}")


def kill_tree(*roots, keep=lambda pid: False):
    """Kills these and all below them so that none can react to another's death, as a power cut
    would.  Those that keep(pid) picks are left running.  Returns the pids killed."""
    stopped, kept = [], []
    while fresh := [pid for root in roots for pid in [root, *descendants(root)]
                    if pid not in stopped and pid not in kept]:
        for pid in fresh:
            if keep(pid):
                kept.append(pid)
            else:
                kill(pid, signal.SIGSTOP)
                stopped.append(pid)
    for pid in reversed(stopped):
        kill(pid)
    wait_gone(*stopped)
    return stopped


def kill_descendants():
    """Kills and reaps all that the test started.  Orphans come to us, so this finds them all."""
    while left := [pid for pid in children(os.getpid()) if pid not in spared]:
        kill_tree(*left)
        for pid in left:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
