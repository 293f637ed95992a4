"""For playing a workflow's part with a FakeWorker.  A `run` is what its take() gave."""

import pytest

from .rpc import RpcError


def me(run):
    """The keys by which a job names its attempt."""
    return dict(id=run["id"], attempt=run["attempt"])


def suspend(worker, run, method, **keys):
    """Begins a wait, and ends the attempt as a worker must."""
    assert worker.call(method, **me(run), **keys)["done"] is False
    worker.done(run, "interrupted")


def refusal(call, /, *args, **keys):
    """The RpcError that the call must raise."""
    with pytest.raises(RpcError) as refused:
        call(*args, **keys)
    return refused.value
