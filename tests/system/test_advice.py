"""Answers that must not mislead: they name the real cause, and a command that can be pasted."""

import os
import re
import signal

import pytest

from harness import kill, wait_until
from harness.workflows import suspend


def paste(drover, command):
    drover.run("sh", "-c", command, env={"DROVER_DIR": None})


@pytest.mark.all_stores
def test_a_job_behind_many_quick_ones_gets_its_place(drover):
    worker = drover.start("--no-worker").fake_worker()
    last = drover.add_many(100)[-1]
    run = worker.take()
    assert "cancel" not in drover.why(last)["command"]
    for _ in range(10):
        worker.done(run)
        run = worker.take()
    drover.wait_state(run["id"], "running")
    why = drover.why(last)
    assert re.search(r"number 89 in line, .* in about \d", why["message"]), why
    assert "cancel" not in why["message"] + drover.call("why")["groups"][0]["message"]


def test_a_pool_that_crashes_is_named(drover):
    drover.configure("[pool mail]\ncommand = exit 7\nqueue = mail\nrestart_delay = 1m\n")
    drover.ctl("start", code=None)
    job = drover.add("send", queue="mail")
    why = wait_until(lambda: "pool mail" in drover.why(job)["message"] and drover.why(job))
    assert "code 7" in why["message"] and "[task" not in why["message"]
    paste(drover, why["command"])


def test_a_silent_worker_and_a_plain_program_get_the_cause_and_the_fix(drover, latch):
    drover.start("--allow-shell-jobs", "--heartbeat-timeout", "1s")
    job = drover.submit("--max-stalled", 1, "--shell", latch.script)
    latch.pids()
    kill(drover.worker_pids()[0], signal.SIGSTOP)
    assert re.search("no heartbeat .* raise", drover.wait_state(job, "dead")["error"])

    drover.configure("[pool web]\ncommand = exec sleep 600\n")
    drover.ctl("reload")
    wait_until(lambda: "plain program" in drover.log())


@pytest.mark.all_stores
def test_a_dead_parent_is_retried_first(drover):
    worker = drover.start("--no-worker").fake_worker()
    parent = drover.add()
    child = drover.add("noop", after=[parent], tags=["child"])
    worker.done(worker.take(), "unrecoverable")
    drover.wait_state(child, "cancelled")
    assert drover.json("retry", "--tag", "child").items() >= dict(count=0, skipped=1).items()
    assert drover.json("retry", "--name", "noop", "--dry-run")["count"] == 2
    refusal = drover.refused("wrong_state", "retry", child)
    assert f"after job {parent}, which is dead" in refusal
    paste(drover, refusal.split(": ")[-1])
    assert drover.state(child) == "blocked"


def test_doctor_does_not_vouch_for_the_audit_log_after_a_crash(drover):
    drover.start().crash()
    assert "may be missing" in drover.start().check("audit")["message"]
    drover.stop()
    assert "no line has been lost" in drover.start().check("audit")["message"]


@pytest.mark.slow
def test_doctor_gives_a_command_for_a_stopped_supervisor(drover):
    kill(drover.start().pid, signal.SIGSTOP)
    message = drover.check("supervisor")["message"]
    assert message.endswith(f": kill -CONT {drover.pid}")


@pytest.mark.all_stores
def test_an_event_that_never_comes_is_a_warning_if_it_holds_jobs_up(drover):
    worker = drover.start("--no-worker").fake_worker()
    for lock, keys in ("alone", {}), ("timed", dict(timeout_ms=86400_000)), ("l", {}):
        job = drover.add(lock=lock)
        suspend(worker, worker.take(), "await", name="e", **keys)
    drover.add(lock="timed")
    drover.add(lock="l")
    assert drover.check("queue_health")["status"] == "ok"
    drover.sql("UPDATE attempt SET finished_at = finished_at - 2 * 86400000")
    [finding] = drover.check("queue_health")["message"].split("\n")
    assert "with 1 job behind it" in finding and finding.endswith(f"send {job} e")


def test_what_a_person_forgot_is_a_warning(drover, clock):
    drover.env.update(clock.env)
    drover.start("--allow-shell-jobs").ctl("queue", "pause", "mail")
    mail = drover.add(queue="mail")
    gated = drover.submit("--lock", "l", "--shell", "droverctl gate ship")
    drover.wait_state(gated, "paused")
    behind = [drover.add(after=[gated]), drover.add(lock="l")]
    assert drover.check("queue_health")["status"] == "ok"
    drover.stop()
    clock.step(3 * 3600)
    health = drover.start("--allow-shell-jobs").check("queue_health")
    assert health["status"] == "warn" and "with 2 jobs behind it" in health["message"]
    for finding in health["message"].split("\n"):
        paste(drover, finding.split(": ")[-1])
    for job in mail, *behind:
        drover.wait_state(job, "completed")


def test_what_would_not_do_as_it_seems_gets_a_warning(drover):
    drover.configure("[task alert]\ncommand = true\n")
    drover.start("--allow-shell-jobs")
    assert drover.ctl("submit", "noop", "--on-failure", "alert").stderr == ""
    assert drover.ctl("submit", "--", "echo", "a b", input="").stderr == ""
    for words, said in [(["submit", "noop", "--on-failure", "alret"], "knows the task alret"),
                        (["schedule", "set", "s", "@daily", "--task", "noop", "--on-failure",
                          "alret"], "knows the task alret"),
                        (["queue", "set", "cust-*", "--max-running", 1], "not a pattern"),
                        (["queue", "pause", "cust-*"], "not a pattern"),
                        (["submit", "mail", "--env", "A=1"], "with params instead"),
                        (["submit", "echo hi"], "--shell 'echo hi'"),
                        (["submit", "--", "echo hi | wc"], "--shell")]:
        assert said in drover.ctl(*words).stderr
    assert "--shell" in drover.wait_state(drover.jobs()[0]["id"], "dead")["error"]
    unread, writer = os.pipe()
    os.write(writer, b"x\n")
    assert "is not passed on" in drover.ctl("submit", "--", "cat", stdin=unread).stderr
    os.close(unread)
    os.close(writer)


@pytest.mark.all_stores
def test_a_dry_run_knows_whether_the_lock_is_free(drover, scratch):
    drover.start("--no-worker")
    for state in "waiting", "blocked":
        assert drover.json("submit", "noop", "--lock-path", scratch, "--dry-run")["state"] == state
        drover.add(lock_path=str(scratch))


def test_other_tools_words_get_a_suggestion(drover):
    for line, meant in [("run x", "submit --follow"), ("show 1", '"get"'), ("kill 1", '"cancel"'),
                        ("ps", '"list"'), ("schedule rm x", "schedule remove"),
                        ("list -n 5", "--limit"), ("list --state failed", "--state dead")]:
        assert re.search(f"did you mean .*{meant}", drover.ctl(*line.split(), code=2).stderr)
    assert re.search(r"--max-attempts[^-]*default: 1\)", drover.ctl("schedule", "set", "-h").stdout)
    for text in '[{"name": "noop"}]', '[\n  {"name": "noop"}\n]':
        assert "this is an array" in drover.refused("invalid", "submit", "--batch", "-", input=text)


def test_advice_has_the_directory(drover):
    plain = {"DROVER_DIR": None}
    drover.start("--dir", drover.dir, env=plain)
    job = drover.add(delay_ms=60000)
    for words in ["get", 99], ["get", "x"], ["approve", job], ["restart", "--pool", "none"]:
        said = drover.ctl("--dir", drover.dir, *words, env=plain, code=None).stderr
        assert f": droverctl --dir {drover.dir} " in said
        paste(drover, said.split(": ")[-1])
