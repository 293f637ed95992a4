"""Programs on the Python package in clients/python."""

import compileall
import os
import shutil
import sys
from pathlib import Path

from . import programs

PACKAGE = programs.SOURCE / "clients/python"


def compiled_copy():
    """Compiling the package would be most of the cost of each start, and the source stays clean."""
    copy = Path(os.environ["TEST_RUN_DIR"], f"python-{os.getpid()}")
    if not copy.exists():
        shutil.copytree(PACKAGE / "drover", copy / "drover")
        compileall.compile_dir(copy, quiet=1)
    return str(copy)


class PythonApp:
    """Programs in the test's directory, run with the `drover` fixture's environment."""

    def __init__(self, drover):
        self.drover = drover
        self.log = drover.scratch / "app.log"
        drover.env["PYTHONPATH"] = compiled_copy()

    def write(self, source, name="app.py"):
        (self.drover.scratch / name).write_text(source)

    def run(self, *argv, **options):
        __tracebackhide__ = True
        return self.drover.run(sys.executable, *argv, **options)

    def spawn(self, *argv, slots=1, env=None, **options):
        """Starts a worker, by default app.py.  Its own output goes to `log`."""
        env = {"DROVER_WORKER_CONCURRENCY": str(slots)} | (env or {})
        with open(self.log, "a") as log:
            return self.drover.spawn(sys.executable, *argv or ["app.py"], env=env, stdout=log,
                                     stderr=log, **options)
