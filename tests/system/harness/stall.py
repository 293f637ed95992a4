"""A slow or hanging disk, file system or name service, through the library in stall.c."""

import contextlib
import subprocess
from pathlib import Path

FOR_EVER = 86400


class Stall:
    """Processes started with `env` obey it, as they run.

        drover.env.update(stall.env)
        with stall.hold("flushes"): ...           fsync and fdatasync hang
        with stall.hold("flushes", 0.01): ...     they take 10 ms
        with stall.hold("paths", under=mnt): ...  stat, open, realpath and the like hang there
        with stall.hold("names"): ...             look-ups of users, groups and hosts hang
    """

    def __init__(self, directory):
        self._dir = directory
        directory.mkdir(mode=0o755)
        library = directory / "stall.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")],
                       check=True)
        self.env = {"LD_PRELOAD": str(library), "STALL_DIR": str(directory)}

    @contextlib.contextmanager
    def hold(self, kind, seconds=FOR_EVER, under=None):
        draft = self._dir / "draft"
        draft.write_text(f"{round(seconds * 1000)}" + (f" {under}" if under else ""))
        draft.chmod(0o644)
        draft.replace(self._dir / kind)
        try:
            yield
        finally:
            (self._dir / kind).unlink()
