"""File systems that can be filled, in a mount namespace that ends with the run."""

import contextlib
import ctypes
import errno
import os
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_REMOUNT, MS_REC, MS_PRIVATE = 0x20, 0x4000, 0x40000
ROOMY = "size=4g"

libc = ctypes.CDLL(None, use_errno=True)


def check(status):
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(path, flags, options=""):
    check(libc.mount(b"tmpfs", bytes(path), b"tmpfs", ctypes.c_ulong(flags), options.encode()))


def enter_namespace():
    """Call it before any thread starts."""
    uid, gid = os.geteuid(), os.getegid()
    check(libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if uid else 0)))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    mount(Path("/"), MS_REC | MS_PRIVATE)


class Disk:
    def __init__(self, path, mode):
        self.path = path
        path.mkdir()
        mount(path, 0, f"{ROOMY},mode={mode}")

    def close(self):
        libc.umount2(bytes(self.path), 2)  # MNT_DETACH

    @contextlib.contextmanager
    def full(self):
        """Shrinks it to a little over what is in use, and fills that."""
        usage = os.statvfs(self.path)
        used = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
        mount(self.path, MS_REMOUNT, f"size={used + (32 << 20)}")
        try:
            with open(self.path / "ballast", "wb", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC, error
        yield
        (self.path / "ballast").unlink()
        mount(self.path, MS_REMOUNT, ROOMY)
