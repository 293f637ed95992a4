"""Makes what the application logs reach standard error, and so the job's output, once."""

import logging
import sys


def copy_to_stderr() -> None:
    root = logging.getLogger()
    if not root.handlers and root.level == logging.WARNING:  # nobody has configured it
        root.setLevel(logging.INFO)
    copy = logging.StreamHandler(sys.stderr)
    copy.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    copy.addFilter(lambda record: not is_printed(record, copy))
    root.addHandler(copy)


def is_printed(record: logging.LogRecord, copy: logging.Handler) -> bool:
    """Whether one of the application's own handlers prints it."""
    logger: logging.Logger | None = logging.getLogger(record.name)
    while logger:
        for handler in logger.handlers:
            if (handler is not copy and getattr(handler, "stream", None) in (sys.stdout, sys.stderr)
                    and record.levelno >= handler.level and handler.filter(record)):
                return True
        logger = logger.parent
    return False
