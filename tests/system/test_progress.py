"""What a job says of itself, and how get, list and top show it."""

import pytest

from harness import wait_until
from harness.workflows import me, refusal


@pytest.mark.all_stores
def test_reports_are_coalesced_and_the_last_is_kept(drover, database, hosts):
    worker = drover.start("--no-worker").fake_worker(tasks=["flow"], kinds=[])
    other = hosts("other").start("--no-worker") if database else drover
    job = drover.add("flow")
    run = worker.take()
    assert drover.get(job)["progress"] is None
    other.call("progress", **me(run), message="reading\x1b")
    assert other.get(job)["progress"] == dict(done=None, total=None, message="reading\x1b")

    def written():
        """PostgreSQL numbers its transactions, and SQLite's log grows with each."""
        if database:
            return database.value("SELECT xmin::text::bigint FROM drover.job_progress")
        return (drover.dir / "drover.db-wal").stat().st_size // 4096

    before = written()
    for done in range(1, 501):
        worker.call("progress", **me(run), done=done, total=600)
    wait_until(lambda: other.get(job)["progress"]["done"] == 500)
    assert database or written() - before < 50
    assert "500/600 reading\\x1b" in other.ctl("list").stdout
    assert "more than" in refusal(worker.call, "progress", **me(run), done=7, total=6).message
    for done in 599, 600:
        worker.call("progress", **me(run), done=done, total=600, message="")
    worker.done(run)
    wait_until(lambda: other.get(job)["progress"] == dict(done=600, total=600, message=None))
    assert refusal(worker.call, "progress", **me(run), done=1).code == "wrong_state"


def test_top_tells_runs_apart_at_80_columns(drover, scratch, latch):
    drover.start("--allow-shell-jobs", "--concurrency", 3)
    scripts = dict(
        api=f"droverctl progress 3/10 -m specs; droverctl step test -- sh -c '{latch.script}'",
        web=f"droverctl step build -- sh -c '{latch.script}'",
        docs="droverctl gate ship -m 'Publish it?'")
    for name, script in scripts.items():
        (scratch / "checkouts/customer" / name).mkdir(parents=True)
        drover.submit("agent", "--lock-path", scratch / "checkouts/customer" / name,
                      "--timeout", "1h", "--shell", script)
    wanted = [("customer/api", "test: 3/10 specs"), ("customer/web", "build"),
              ("customer/docs", "approve ship: Publish it?")]

    def shown():
        rows = drover.ctl("top", "--once", env=dict(COLUMNS="80")).stdout.splitlines()
        return all(any(len(row) <= 80 and a in row and b in row for row in rows) for a, b in wanted)

    wait_until(shown, what=lambda: drover.ctl("top", "--once").stdout)
    latch.open()


@pytest.mark.all_stores
def test_a_failed_step_and_a_repeated_name_are_shown(drover):
    drover.start("--allow-shell-jobs")
    job = drover.submit("--max-attempts", 1, "--shell", """
        for n in 1 2; do droverctl step each -- echo $n; done
        droverctl progress 1/x; echo $?
        droverctl step last -- false""")
    drover.wait_state(job, "dead")
    found = wait_until(lambda: (found := drover.get(job))["step"] == "last" and found)
    assert "step each was used twice" in found["warning"]
    assert found["warning"] in drover.ctl("get", job).stdout
    logs = drover.ctl("logs", job)
    assert logs.stdout == "1\n1\n2\n" and logs.stderr.count(found["warning"]) == 1
