"""The audit log's files when they are tampered with, and droverctl audit."""

import json
import os
import shutil

from harness import wait_until


def write(drover, name, *lines, end="\n"):
    (drover.dir / "audit").mkdir(parents=True, exist_ok=True)
    with open(drover.dir / f"audit/{name}.jsonl", "a") as file:
        file.write("\n".join(json.dumps(dict(ts=ts, event=event, **rest))
                             for ts, event, rest in lines) + end)


def events(drover, *options):
    return [line["event"] for line in drover.lines("audit", *options)]


def test_a_line_says_who_by_the_kernels_word(drover):
    job = drover.start("--no-worker").add(name='a"\n\x1b')
    line, = drover.lines("audit", "--job", job)
    assert line.items() >= dict(event="submitted", job_id=job, uid=os.getuid(), pid=os.getpid(),
                                supervisor_pid=drover.pid, host=os.uname().nodename).items()
    assert {"user", "login_uid", "ts"} <= line.keys()
    assert "\x1b" not in drover.ctl("audit").stdout


def test_streams_are_merged_across_weeks_with_no_supervisor(drover):
    write(drover, "jobs-2026-W53", ("2027-01-01T10:00:00.000Z", "a", {"job_id": 1}),
          ("2027-01-03T23:59:59.999Z", "c", {"job_id": 2}))
    write(drover, "jobs-2027-W01", ("2027-01-04T00:00:01.000Z", "e", {"job_id": 1}))
    write(drover, "supervisor-2026-W53", ("2027-01-02T00:00:00.000Z", "b", {}))
    write(drover, "backpressure-2027-W01", ("2027-01-04T00:00:00Z", "d", {"returned_job_id": 1}))
    assert events(drover) == list("abcde")
    assert events(drover, "--job", 1) == list("ade")
    assert events(drover, "--event", "b", "--event", "e") == list("be")
    assert events(drover, "--stream", "jobs") == list("ace")
    assert events(drover, "--since", "2027-01-02T00:00:00Z",
                  "--until", "2027-01-04T00:00:01Z") == list("bcd")
    assert "job_id=2" in drover.ctl("audit").stdout.splitlines()[2]


def test_writing_resumes_after_a_move_and_a_removal(drover):
    drover.start("--no-worker").add()
    file, = drover.dir.glob("audit/jobs-*")
    for tamper in lambda: file.rename(drover.scratch / "moved"), lambda: shutil.rmtree(file.parent):
        tamper()
        job = drover.add()
        assert [line["job_id"] for line in drover.audit("jobs")] == [job]
    assert drover.check("audit")["status"] == "ok"


def test_a_torn_line_is_skipped_and_spoils_no_other(drover):
    drover.start("--no-worker").stop()
    file, = drover.dir.glob("audit/supervisor-*")
    os.truncate(file, file.stat().st_size - 9)
    assert f"skipped {file}:3" in drover.ctl("audit").stderr
    drover.start("--no-worker")
    assert events(drover) == ["started", "shutting_down", "started"]


def test_lost_lines_block_nothing_and_are_owned_up_to(drover):
    drover.start("--no-worker")
    shutil.rmtree(drover.dir / "audit")
    (drover.dir / "audit").touch()
    drover.add_many(3)
    check = drover.check("audit")
    assert check["status"] == "fail" and "Not a directory" in check["message"]
    (drover.dir / "audit").unlink()
    drover.add()
    assert [(line["event"], line.get("lost")) for line in drover.audit("jobs")] == [
        ("audit_gap", 3), ("submitted", None)]
    assert drover.check("audit")["status"] == "warn"


def test_follow_goes_on_through_half_lines_moves_and_weeks(drover, scratch):
    write(drover, "jobs-2027-W01", ("2027-01-04T00:00:01Z", "a", {}), end='\n{"ts": "2027-01-04T')
    follower = drover.ctl_spawn("--json", "audit", "-f")

    def next_event():
        return json.loads(follower.stdout.readline())["event"]

    assert next_event() == "a"
    file = drover.dir / "audit/jobs-2027-W01.jsonl"
    with open(file, "a") as rest:
        rest.write('00:00:02Z", "event": "b"}\n')
    assert next_event() == "b"
    file.rename(scratch / "moved")
    write(drover, "jobs-2027-W01", ("2027-01-04T00:00:03Z", "c", {}))
    assert next_event() == "c"
    write(drover, "jobs-2027-W02", ("2027-01-11T00:00:00Z", "d", {}))
    assert next_event() == "d"
    follower.terminate()
    wait_until(lambda: follower.poll() is not None)
    assert follower.stderr.read() == ""
