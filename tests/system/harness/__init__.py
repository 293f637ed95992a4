"""Tools for the system tests.  conftest.py has the fixtures, and each module is its own manual."""

from .clock import Clock, parse_time
from .drover import Drover
from .fake_worker import FakeWorker
from .postgres import Postgres
from .processes import alive, descendants, freeze, kill, kill_tree, wait_gone
from .programs import program, sanitized
from .proxy import Proxy
from .rpc import Client, RpcError
from .stall import Stall
from .waiting import in_parallel, stays, wait_until

__all__ = [
    "Client", "Clock", "Drover", "FakeWorker", "Postgres", "Proxy", "RpcError", "Stall",
    "alive", "descendants", "freeze", "in_parallel", "kill", "kill_tree", "parse_time", "program",
    "sanitized", "stays", "wait_gone", "wait_until",
]
