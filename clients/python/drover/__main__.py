"""usage: python3 -m drover MODULE[:NAME]

Imports the module, and runs the drover.Worker in it that has this name, by default "worker".
"""

import importlib
import sys

from . import Error, Worker


def main(arguments: list[str]) -> int | str:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        asked = arguments in (["-h"], ["--help"])
        print(__doc__, end="", file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    module, _, name = arguments[0].partition(":")
    worker = getattr(importlib.import_module(module), name or "worker", None)
    if not isinstance(worker, Worker):
        return f"drover: {module}.{name or 'worker'} is not a drover.Worker; give {module}:NAME"
    try:
        worker.run()
    except Error as error:
        return f"drover: {error}"
    return 0


sys.exit(main(sys.argv[1:]))
