"""The tests here use the fixtures and the harness of today's system tests; `run` sets the path."""

from system.conftest import *  # noqa: F401, F403
