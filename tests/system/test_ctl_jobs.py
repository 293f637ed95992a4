"""droverctl's commands for jobs, against a real supervisor."""

import json
import signal

import pytest

from harness import kill, wait_gone, wait_until

NASTY = "a\x1b[31m\n\u202eb"
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def up(drover):
    return drover.start("--allow-shell-jobs", "--kill-grace", "200ms")


@pytest.mark.parametrize("encode", [
    str.encode,
    lambda text: ("\ufeff" + text.replace("\n", "\r\n")).rstrip().encode(),
    lambda text: text.encode("utf-16"),
], ids=["clean", "windows", "utf-16"])
def test_a_batch_takes_its_defaults_from_the_options(up, scratch, encode):
    (scratch / "jobs").write_bytes(encode(
        '{"params": "é"}\n\n  \n'
        '{"name": "b", "argv": ["true"], "queue": "own", "at": "2999-01-01T00:00:00Z"}\n'))
    answers = up.lines("submit", "noop", "--batch", "jobs", "--queue", "q", "--delay", "1h")
    assert [answer["line"] for answer in answers] == [1, 4]
    first, second = (up.get(answer["id"]) for answer in answers)
    assert (first["name"], first["queue"], first["state"]) == ("noop", "q", "delayed")
    assert first["params"] == "é"
    assert (second["queue"], second["run_at"][:4], second["cwd"]) == ("own", "2999", str(scratch))


def test_one_bad_line_stores_nothing(up):
    for line, says in [('{"name": "noop"', "JSON"), ('["noop"]', "object"),
                       ('{"nmae": "noop"}', '"name"'), ('{"name": "a", "name": "b"}', "duplicate"),
                       ('{"name": "noop", "max_waiting": 0}', "max_waiting"), ("{}", "nothing"),
                       ('{"name": "a\0"}', "NUL"), ('{"env": {"A": hunter2}}', "JSON"),
                       (json.dumps({"name": "noop", "params": "x" * (1 << 20)}), "params")]:
        done = up.ctl("submit", "--batch", "-", input='{"name": "noop"}\n' + line, code=2)
        assert "standard input:2: " in done.stderr and says in done.stderr
        assert "hunter2" not in done.stderr
    assert up.jobs() == []


def test_a_batch_refuses_options_that_exclude_each_other(up):
    for options in [("--lock-path", "/", "--lock", "k"), ("--delay", "1s", "--at", "2999-01-01"),
                    ("--shell", "true", "--url", "http://localhost/")]:
        done = up.ctl("submit", "--batch", "-", *options, input='{"name": "noop"}', code=2)
        assert "does not go with" in done.stderr
    assert up.jobs() == []


def test_a_batch_larger_than_the_window_and_a_list_of_many_pages(up):
    ids = up.ctl("submit", "--batch", "-", "--delay", "1h", input='{"name":"noop"}\n' * 9000).stdout
    ids = [int(line) for line in ids.split()]
    assert ids == sorted(set(ids)) and len(ids) == 9000
    assert [job["id"] for job in up.jobs()] == ids[::-1]
    assert len(up.lines("list", "--limit", 2500)) == 2500
    assert len(up.ctl("list").stdout.splitlines()) == 1 + 20


def test_dry_runs_store_nothing(up):
    text = up.ctl("submit", "--dry-run", "--env", "KEY=hunter2", "--", "echo", "a b").stdout
    assert "echo 'a b'" in text and "KEY" in text and "hunter2" not in text
    done = up.ctl("submit", "--dry-run", "--batch", "-", input='{"name": "noop"}\n' * 2)
    assert done.stdout == "" and "2 jobs would be added" in done.stderr
    assert up.jobs() == []


def test_a_coalesced_submit_prints_the_id_and_a_note(up):
    up.ctl("queue", "pause", "default")
    job = up.submit("noop", "--max-waiting", 1)
    done = up.ctl("submit", "noop", "--max-waiting", 1)
    assert done.stdout == f"{job}\n" and "coalesced" in done.stderr


def test_follow_copies_both_streams_of_every_attempt(up):
    done = up.ctl("submit", "--follow", "--backoff-delay", "1ms", "--shell",
                  r"printf 'out\377\0%s' $DROVER_ATTEMPT; echo err >&2; exit 7", code=7, text=False)
    assert done.stdout == b"out\xff\x001out\xff\x002out\xff\x003"
    lines = done.stderr.decode().splitlines()
    assert up.state(int(lines[0])) == "dead" and lines.count("err") == 3
    assert up.ctl("logs", lines[0], "--attempt", 2, text=False).stdout == b"out\xff\x002"


def test_follow_exits_as_the_job_did(up):
    follow = ["submit", "--follow", "--max-attempts", 1]
    up.ctl(*follow, "noop")
    up.ctl(*follow, "--shell", "kill -USR1 $$", code=128 + signal.SIGUSR1)
    assert "--timeout" in up.ctl(*follow, "--timeout", "50ms", "--", "sleep", 9, code=143).stderr
    assert "/no/such" in up.ctl(*follow, "--", "/no/such", code=125).stderr
    job = up.json(*follow, "--shell", "echo hi; exit 3", code=3)
    assert (job["state"], job["stdout"], job["coalesced"]) == ("dead", "hi\n", False)


def test_large_output_arrives_whole(up):
    done = up.ctl("submit", "--follow", "--", "seq", 900000)
    assert done.stdout == "".join(f"{n}\n" for n in range(1, 900001))
    assert up.json("logs", done.stderr.strip())["stdout"] == done.stdout


def test_ctrl_c_leaves_the_job_running(up, scratch):
    child = up.ctl_spawn("submit", "--follow", "--shell", f"echo begun; {UNTIL_GO}",
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert child.stdout.readline() == "begun\n"
    child.send_signal(signal.SIGINT)
    job, message = child.communicate()[1].splitlines()
    assert child.returncode == -signal.SIGINT
    assert "left running" in message and f"cancel {job}" in message
    (scratch / "go").touch()
    up.wait_state(int(job), "completed")


@pytest.mark.parametrize("how", ["restart", "crash"])
def test_watchers_ride_through_a_new_supervisor(up, scratch, how):
    follow = up.ctl_spawn("submit", "--follow", "--shell", f"echo one; {UNTIL_GO}; echo two")
    job = int(follow.stderr.readline())
    wait, logs = up.ctl_spawn("wait", job), up.ctl_spawn("logs", "-f", job)
    assert follow.stdout.readline() == logs.stdout.readline() == "one\n"
    wait_until(lambda: any("socket" in str(fd.readlink())
                           for fd in (scratch / f"/proc/{wait.pid}/fd").iterdir()))
    if how == "restart":
        up.ctl("restart")
    else:
        pid = up.pid
        kill(pid, signal.SIGKILL)
        wait_gone(pid)
        assert "away" in wait.stderr.readline()
        up.start("--allow-shell-jobs")
    (scratch / "go").touch()
    for child, rest in (follow, "two\n"), (logs, "two\n"), (wait, "1 completed\n"):
        assert (child.stdout.read(), child.wait()) == (rest, 0)


def test_wait_tells_how_it_went(up):
    good, bad = up.submit("noop"), up.submit("--max-attempts", 1, "--", "false")
    late = up.submit("noop", "--delay", "1h")
    assert up.ctl("wait", good).stdout == "1 completed\n"
    assert up.ctl("wait", good, bad, code=1).stdout == "1 completed, 1 dead\n"
    assert f"why {late}" in up.ctl("wait", late, "--timeout", "50ms", code=5).stderr
    assert up.json("wait", "--all", "--timeout", "0s", code=5)["error"]["code"] == "timeout"
    assert up.json("wait", 999, code=1)["error"]["code"] == "not_found"


def test_changes_print_their_count(up):
    jobs = [up.add(delay_ms=3600000) for _ in range(2)]
    assert up.ctl("cancel", "--name", "noop", "--dry-run").stdout == "would cancel 2 jobs\n"
    assert up.ctl("abandon", *jobs).stdout == "cancelled 2 jobs\n"
    assert up.ctl("delete", jobs[0]).stdout == "deleted 1 job\n"
    assert up.ctl("prune", "--older-than", "12h").stdout == "pruned 0 jobs\n"
    assert up.ctl("resume", jobs[1]).stdout == "retried 1 job\n"


def test_users_text_is_escaped_in_all_that_people_read(up):
    ran = up.add(NASTY, queue=NASTY, argv=["false", NASTY], max_attempts=1)
    up.wait_state(ran, "dead")
    up.ctl("queue", "pause", NASTY)
    held = up.add(NASTY, queue=NASTY, task="noop", lock=NASTY, tags=[NASTY])
    clash = ["submit", "noop", "--lock", NASTY, "--on-conflict", "reject"]
    for line in (["list"], ["get", ran], ["get", held], ["queue", "list"], ["locks"], ["stats"],
                 ["top"], ["why", held], ["why"], ["queue", "set", NASTY, "--rate", "1/1s"], clash):
        done = up.ctl(*line, code=4 if line is clash else 0)
        assert r"a\x1b[31m\n\xe2\x80\xaeb" in done.stdout + done.stderr, line
        assert "\x1b" not in done.stdout + done.stderr, line
    assert up.json("get", held)["name"] == NASTY


def test_a_step_ends_with_its_program_and_keeps_its_status(up):
    done = up.ctl("submit", "--follow", "--shell", """
        droverctl step daemon -- sh -c 'sleep 300 & echo left'
        droverctl step fails -- sh -c 'exit 9'; echo $?
        droverctl step fails -- echo again
        droverctl step missing -- /no/such; echo $?
        droverctl step unread -- seq 100000 | true
        droverctl step unread -- false | tail -n 1""")
    assert done.stdout.split() == ["left", "9", "again", "127", "100000"]


def test_a_script_that_traps_term_does_not_pass_a_gate(up, scratch):
    follow = up.ctl_spawn("submit", "--follow", "--shell",
                          "trap : TERM; droverctl gate ship -m 'Sure?'; touch shipped")
    job = int(follow.stderr.readline())
    assert "approve" in follow.stderr.readline()
    assert not (scratch / "shipped").exists()
    assert "ship: Sure?" in up.ctl("get", job).stdout
    up.ctl("approve", job, env={"DROVER_JOB_ID": "1"}, code=4)
    up.ctl("approve", job, "-m", "yes")
    assert (follow.stdout.read(), follow.wait()) == ("yes\n", 0)
    assert (scratch / "shipped").exists()


def test_a_gate_does_not_wait_out_the_kill_grace(drover):
    drover.start("--allow-shell-jobs", "--kill-grace", "1h")
    for job in (drover.submit("--shell", "answer=$(droverctl gate ship); exit 1"),
                drover.submit("--", "droverctl", "gate", "ship")):
        drover.wait_state(job, "paused")


def test_a_shell_job_is_never_named_for_part_of_a_variable(up):
    for command, name in [("A=1 B=$C /bin/make all", "make"), ("x=$(droverctl gate g)", "sh"),
                          ("KEY=`echo hunter2` make", "sh"), ("KEY=${A:-a hunter2} make", "sh")]:
        assert up.json("submit", "--dry-run", "--shell", command)["job"]["name"] == name


def test_a_line_break_in_a_name_splits_no_finding(up):
    job = up.add("a\nb")
    assert len(up.check("queue_health")["message"].splitlines()) == 1
    assert len(up.ctl("why", job).stdout.splitlines()) == 2


def test_list_says_what_blocks_a_job(up):
    first = up.add("unserved", lock="key")
    up.add(after=[first])
    up.add(lock="key")
    locked, dependent = up.ctl("list", "--state", "blocked").stdout.splitlines()[1:]
    assert locked.endswith("wants lock key") and dependent.endswith(f"after {first}")


def test_follow_says_once_that_the_job_was_cancelled(up):
    first = up.add("unserved")
    up.ctl("cancel", first)
    done = up.ctl("submit", "noop", "--follow", "--after", first, code=125)
    assert " was cancelled because " in done.stderr


def test_audit_says_when_no_event_has_the_name(up):
    assert "drover-audit(5)" in up.ctl("audit", "--event", "strated").stderr
    assert up.ctl("audit", "--event", "started").stderr == ""


def test_a_schedules_next_time_names_the_zone_that_it_is_shown_in(up):
    done = up.ctl("schedule", "set", "s", "30 2 1 1 *", "--tz", "UTC", "--task", "noop",
                  env={"TZ": "Asia/Tokyo"})
    assert "11:30:00 JST" in done.stdout


@pytest.mark.all_stores
def test_wait_exits_as_the_jobs_ended(drover):
    drover.start("--no-worker")
    good, bad = drover.add(tags=["good"]), drover.add()
    drover.refused("timeout", "wait", good, "--timeout", "100ms")
    drover.refused("not_found", "wait", good, 999)
    waits = [drover.ctl_spawn("wait", *args)
             for args in ([good], ["--tag", "good"], [good, bad], ["--all"])]

    worker = drover.fake_worker()
    worker.done(worker.take())
    assert [wait.wait(30) for wait in waits[:2]] == [0, 0]
    assert [wait.poll() for wait in waits[2:]] == [None, None]
    worker.done(worker.take(), "unrecoverable")
    assert [wait.wait(30) for wait in waits[2:]] == [1, 1]
