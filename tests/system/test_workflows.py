"""Resumable shell scripts: step, gate, approve, reject."""

import pytest

from harness import RpcError
from harness.workloads import lines

pytestmark = pytest.mark.all_stores


def step(name, work="true"):
    """Leaves its name in the file `steps` each time that it really runs."""
    return f"droverctl step {name} -- sh -c 'echo {name} >>steps; {work}'"


@pytest.fixture(autouse=True)
def started(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 1)


def test_a_gate_keeps_the_lock_through_a_stop_and_frees_the_slot(drover, scratch):
    job = drover.submit("--lock-path", scratch, "--shell", f"""set -e
        built=$({step("build", "echo v$DROVER_ATTEMPT")})
        answer=$(droverctl gate ship -m 'Ship it?')
        {step("deploy")}
        echo "$built $answer" """)
    behind = drover.add(lock_path=str(scratch))
    found = drover.wait_state(job, "paused")
    assert found["gate"].items() >= dict(name="ship", message="Ship it?").items()
    assert [done["name"] for done in found["steps"]] == ["build"]
    drover.wait_state(drover.add(), "completed")

    drover.stop()
    drover.start("--allow-shell-jobs")
    drover.wait_state(drover.add(), "completed")
    assert (drover.state(job), drover.state(behind)) == ("paused", "blocked")
    assert "ship" in drover.refused("wrong_state", "approve", job, "--gate", "other")
    drover.ctl("approve", job, "--gate", "ship", "-m", "go ahead")
    drover.wait_state(behind, "completed")
    assert lines(scratch / "steps") == ["build", "deploy"]
    assert drover.ctl("logs", job).stdout == "v1 go ahead\n"
    assert drover.outcomes(job) == ["paused", "succeeded"]
    drover.wait_audit("jobs", event="approved", job_id=job)


def test_a_dead_job_resumes_at_the_failed_step_twice_in_a_row(drover, scratch):
    job = drover.submit(
        "--max-attempts", 1, "--lock", "l", "--on-conflict", "reject", "--shell",
        f"set -e; {step('a')}; {step('b', 'test -e mended || exit 9')}; {step('c')}")
    for _ in range(2):
        assert drover.wait_state(job, "dead")["exit_code"] == 9
        drover.ctl("retry", job)
    drover.wait_state(job, "dead")
    (scratch / "mended").touch()
    drover.ctl("retry", job)
    drover.wait_state(job, "completed")
    assert lines(scratch / "steps") == list("abbbbc")


def test_fresh_forgets_steps_and_approvals(drover, scratch):
    job = drover.submit("--max-attempts", 1, "--shell", f"{step('a')}; droverctl gate g; false")
    drover.wait_state(job, "paused")
    drover.ctl("approve", job)
    drover.wait_state(job, "dead")
    drover.ctl("retry", job)
    drover.wait_state(job, "dead")
    drover.ctl("retry", job, "--fresh")
    drover.wait_state(job, "paused")
    assert lines(scratch / "steps") == ["a", "a"]


def test_each_gate_is_asked_once_and_costs_no_attempt(drover):
    job = drover.submit("--max-attempts", 1, "--shell", "droverctl gate a; droverctl gate b")
    for name in "ab":
        assert drover.wait_state(job, "paused")["gate"]["name"] == name
        drover.ctl("approve", job)
    assert drover.wait_state(job, "completed")["gate"] is None
    drover.refused("wrong_state", "approve", job)


def test_reject_cancels_and_frees_the_lock(drover, scratch):
    job = drover.submit("--lock", "l", "--shell", "droverctl gate g; touch passed")
    behind = drover.add(lock="l")
    drover.wait_state(job, "paused")
    drover.ctl("reject", job, "-m", "not today")
    assert "not today" in drover.wait_state(job, "cancelled")["error"]
    drover.wait_state(behind, "completed")
    drover.wait_audit("jobs", event="gate_rejected", job_id=job)

    drover.ctl("retry", job)
    drover.wait_state(job, "paused")
    assert not (scratch / "passed").exists()


def test_a_replay_gives_the_same_bytes_or_fails_loudly(drover, scratch):
    job = drover.submit("--max-attempts", 2, "--backoff-delay", "1ms", "--shell", """
        droverctl step fits -- head -c 1048576 /dev/urandom >fits.$DROVER_ATTEMPT
        droverctl step huge -- head -c 1048577 /dev/zero >huge.$DROVER_ATTEMPT
        echo $? >>codes; false""")
    drover.wait_state(job, "dead")
    assert (scratch / "fits.1").read_bytes() == (scratch / "fits.2").read_bytes()
    assert (scratch / "fits.2").stat().st_size + 1 == (scratch / "huge.1").stat().st_size == 1048577
    assert [code == "0" for code in lines(scratch / "codes")] == [True, False]
    assert "huge" in drover.ctl("logs", job).stderr


def test_an_attempt_that_is_over_records_nothing(drover):
    worker = drover.fake_worker(tasks=["flow"], kinds=[])
    job = drover.add("flow")
    worker.done(worker.take(), "stalled")
    worker.take()
    for method in "step", "step.done", "gate":
        with pytest.raises(RpcError) as refusal:
            drover.call(method, id=job, attempt=1, name="late")
        assert refusal.value.code == "wrong_state"
    assert drover.get(job).items() >= dict(state="running", steps=[], gate=None).items()


def test_from_forgets_a_step_and_all_after_it(drover, scratch):
    job = drover.submit("--max-attempts", 1, "--shell", f"""set -e
        {step('a')}; droverctl submit --child early noop
        {step('b', 'droverctl submit --child inside noop')}; droverctl await e; {step('c')}
        droverctl submit --child late noop; {step('d', 'false')}""")
    drover.ctl("send", job, "e")
    drover.ctl("send", job, "unasked")
    drover.wait_state(job, "dead")
    assert f" get {job}" in drover.refused("not_found", "retry", job, "--from", "z")
    drover.refused("invalid", "retry", job, "--from", "b", "--fresh")
    drover.ctl("retry", job, "--from", "d")
    drover.wait_state(job, "dead")
    drover.ctl("retry", job, "--from", "b")
    drover.wait_state(job, "blocked")
    drover.refused("wrong_state", "send", job, "unasked")
    drover.ctl("send", job, "e")
    found = drover.wait_state(job, "dead")
    assert (lines(scratch / "steps"), found["warning"]) == (list("abcddbcd"), None)
    assert len(drover.jobs("--parent", job)) == 5
