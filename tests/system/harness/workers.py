"""The programs in ../workers/, and the packages that they are written with."""

import sys

from . import programs
from .python_app import compiled_copy

LANGUAGES = ("python", "node")
WORKERS = programs.SOURCE / "tests/system/workers"


def node_modules():
    """Where `make node` has installed the Node package, from its tarball, and pg."""
    path = programs.BUILD / "node-app/node_modules"
    assert (path / "drover").exists(), "run make node in the build directory first"
    return path


def package_worker(language):
    """The command line of the conformance suite's worker, and the variables that it needs.

    Its task `sh` runs its params in a shell.  `spin` adds its pid to the file that its params
    name, and then blocks for ever, whatever it is told.
    """
    if language == "node":
        return ["node", WORKERS / "conformance.js"], {"NODE_PATH": str(node_modules())}
    return [sys.executable, "-B", WORKERS / "conformance.py"], {"PYTHONPATH": compiled_copy()}
