"""What the dashboard asks beyond droverctl's commands."""

import json
from datetime import datetime, timedelta

import pytest

from harness import RpcError


def totals(drover, period):
    steps = drover.call("history", period=period)["steps"]
    return [sum(step[key] for step in steps) for key in ("attempts", "succeeded", "failed")]


@pytest.mark.all_stores
def test_history_outlasts_its_jobs_and_a_stop(drover):
    drover.start("--allow-shell-jobs")
    jobs = [drover.add(), drover.add(), drover.add("bad", shell="false", max_attempts=1)]
    drover.call("wait", ids=jobs)
    drover.call("delete", ids=jobs)
    assert totals(drover, "hour") == [3, 2, 1]
    drover.stop()
    drover.start()
    drover.wait_state(drover.add(), "completed")
    for period in "hour", "day", "week":
        assert totals(drover, period) == [4, 3, 1]


def test_history_counts_the_wait_from_when_a_job_was_due(drover):
    drover.start()
    job = drover.add(delay_ms=300)
    drover.wait_state(job, "completed")
    due, began = (datetime.fromisoformat(drover.get(job)[key]) for key in ("run_at", "started_at"))
    last = drover.call("history")["steps"][-1]
    assert last["avg_wait_ms"] == last["max_wait_ms"] == (began - due) / timedelta(milliseconds=1)


@pytest.mark.all_stores
def test_a_cause_is_matched_exactly_and_counted(drover):
    drover.start("--allow-shell-jobs")
    short, long = (drover.add("bad", shell=f"echo {text} >&2; false", max_attempts=1)
                   for text in ("disk", "disk full"))
    drover.call("wait", all=True)
    group = next(g for g in drover.call("failures")["failures"] if g["ids"] == [short])
    assert group["first_at"] == group["last_at"] == drover.get(short)["finished_at"]
    assert [job["id"] for job in drover.jobs("--cause", group["cause"])] == [short]
    assert drover.call("count", error="disk")["total"] == 2
    counted = drover.call("count", name="bad")
    assert counted["jobs"]["dead"] == 2
    assert drover.call("count", until=counted["counted_at"])["total"] == 2
    assert drover.call("count")["total"] == 2
    assert drover.call("retry", cause=group["cause"])["count"] == 1
    assert drover.outcomes(long) == ["failed"]


@pytest.mark.all_stores
def test_dependencies_and_tasks(drover):
    drover.configure("[supervisor]\nno_worker = yes\n[task build]\ncommand = true\n"
                     "[schedule own]\nwhen = @yearly\ncommand = true\n")
    drover.start().fake_worker(tasks=["mail"], kinds=[])
    first = drover.add("build")
    second = drover.add("build", after=[first])
    assert drover.call("dependencies", id=first) == dict(
        after=[], dependents=[dict(id=second, name="build", state="blocked")])
    assert drover.call("dependencies", id=second) == dict(
        after=[dict(id=first, name="build", state="waiting")], dependents=[])
    assert drover.call("task.list")["tasks"] == [dict(name="build", in_file=True, workers=0),
                                                 dict(name="mail", in_file=False, workers=1)]


def test_logs_give_a_tail_and_whole_characters(drover):
    drover.start("--allow-shell-jobs")
    job = drover.add("long", shell="yes € | head -n 200000 | tr -d '\\n'; echo end")
    drover.wait_state(job, "completed")
    tail = drover.call("logs", id=job, tail=7)
    assert (tail["stdout"], tail["stdout_skipped"], tail["more"]) == ("€end\n", 599_997, False)
    first = drover.call("logs", id=job)
    rest = drover.call("logs", id=job, stdout_offset=first["stdout_offset"])
    assert first["more"] and first["stdout"] + rest["stdout"] == "€" * 200_000 + "end\n"


def audit_pages(drover, **keys):
    lines, cursor = [], None
    while True:
        page = drover.call("audit", cursor=cursor, **keys)
        lines += [event["line"] for event in page["events"]]
        if not (cursor := page["next"]):
            return lines


def test_the_audit_log_is_read_backwards_across_weeks_and_damage(drover):
    def line(day, n):
        event = dict(ts=f"2020-01-{day:02}T00:00:00.{n:03}Z", event="old", job_id=n, pad="x" * 500)
        return json.dumps(event, separators=(",", ":"))

    drover.start("--no-worker")
    folder = drover.dir / "audit"
    (folder / "jobs-2020-W02.jsonl").write_text(
        "\ufeff" + "\r\n\n".join(line(6, n) for n in range(0, 900, 2)))
    (folder / "backpressure-2020-W02.jsonl").write_text(
        "".join(line(6, n) + "\n" for n in range(1, 900, 2)) + "y" * 300_000 + '\n{"ts":"20')
    (folder / "jobs-2020-W04.jsonl").write_text(line(20, 900) + "\n")
    old = audit_pages(drover, text='"old"', limit=70)
    assert [e["job_id"] for e in old] == [*range(900, -1, -1)]
    assert [e["job_id"] for e in audit_pages(drover, job=9)] == [9]
    assert len(audit_pages(drover, stream="backpressure")) == 450
    assert audit_pages(drover, stream="supervisor")[-1]["event"] == "started"
    with pytest.raises(RpcError, match="the last page"):
        drover.call("audit", cursor="../../x 1 1 1 1")
