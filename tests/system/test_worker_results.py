"""Reports that the supervisor cannot keep as they are, and jobs that keep being given back."""

import msgpack
import pytest

from harness import parse_time


@pytest.mark.all_stores
def test_a_result_that_cannot_be_kept_fails_the_attempt(drover):
    worker = drover.start("--no-worker").fake_worker()
    deep = 1
    for _ in range(28):
        deep = [deep]
    for result, cause in [({"x": float("nan")}, "NaN"), ([msgpack.Timestamp(1, 0)], "timestamp"),
                          (2**64 - 1, "63 bits"), ({1: 2}, "a key that is not"),
                          ("x" * 1_100_000, "over 1 MiB"), ([0] * 16000, "15000 values"),
                          (deep, "nested")]:
        job = drover.add(max_attempts=1)
        worker.done(worker.take(), result=result, stdout=b"said")
        found = drover.get(job)
        assert (found["state"], found["result"], drover.outcomes(job)) == ("dead", None, ["failed"])
        assert cause in found["error"]
        assert drover.call("logs", id=job)["stdout"] == "said"

    job = drover.add()
    worker.done(worker.take(), "unrecoverable", error="its own", result=float("inf"))
    assert drover.wait_state(job, "dead")["error"] == "its own"


@pytest.mark.all_stores
def test_a_job_that_is_given_back_keeps_its_wait_and_cannot_spin(drover):
    worker = drover.start("--no-worker").fake_worker()
    for outcome in "interrupted", "stalled":
        job = drover.add()
        worker.done(worker.take(), outcome, retry_after_ms=60_000)
        found = drover.get(job)
        assert (found["state"], found["attempts_made"]) == ("delayed", 0)
        assert "is due in" in drover.why(job)["message"]

    job = drover.add()
    for _ in range(6):
        worker.done(worker.take(), "interrupted")
    fifth, sixth = (parse_time(attempt["started_at"])
                    for attempt in drover.get(job)["attempts"][4:6])
    assert sixth - fifth >= 0.999
