"""Submit and handle Drover's jobs.  README.md is the guide, and drover-protocol(7) the protocol."""

from .client import Client
from .connection import default_directory
from .errors import Error, Interrupted, Suspended, TimedOut, Unrecoverable, WaitTimeout
from .job import Handler, Job
from .task import Task
from .values import Duration, Map
from .worker import Worker, in_handler_process

__all__ = [
    "Client", "Duration", "Error", "Handler", "Interrupted", "Job", "Map", "Suspended", "Task",
    "TimedOut", "Unrecoverable", "WaitTimeout", "Worker", "default_directory",
    "in_handler_process",
]
