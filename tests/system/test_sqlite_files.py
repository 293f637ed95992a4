"""SQLite's files, deleted or damaged."""

import re
import sqlite3

import pytest

from harness import programs, wait_until


@pytest.mark.parametrize("pattern", ["drover.db", "drover.db*"])
def test_a_deleted_database_acknowledges_nothing_and_can_be_rescued(drover, pattern):
    drover.start("--no-worker")
    kept = drover.add_many(3)
    for path in list(drover.dir.glob(pattern)):
        path.unlink()
    message = drover.refused("store_unavailable", "submit", "noop")
    assert "deleted or replaced" in message and "deleted or replaced" in drover.failures()
    drover.stop()
    drover.run("sh", "-c", re.search(r"rm -f .*?\.rescued \S+?\.db", message)[0])
    drover.start()
    assert drover.call("wait", ids=kept)["jobs"]["completed"] == len(drover.jobs()) == 3


@pytest.mark.parametrize("name", ["drover.db-wal", "drover.db-shm"])
def test_a_deleted_log_loses_no_job(drover, name):
    drover.start("--no-worker")
    kept = drover.add_many(3)
    (drover.dir / name).unlink()
    assert "restart" in drover.refused("store_unavailable", "submit", "noop")
    drover.crash()
    drover.start()
    assert drover.call("wait", ids=kept)["jobs"]["completed"] == len(drover.jobs()) == 3


@pytest.mark.parametrize("tree", ["job_waiting", "job"])
def test_a_damaged_file_is_called_so_and_the_runbook_recovers_it(drover, tree):
    drover.start("--no-worker")
    jobs = drover.add_many(500)
    drover.stop()
    db = sqlite3.connect(drover.dir / "drover.db")
    (page,), = db.execute("SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' "
                          "ORDER BY path LIMIT 1 OFFSET 1", [tree])
    (size,), = db.execute("PRAGMA page_size")
    db.close()
    with open(drover.dir / "drover.db", "r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    drover.start()
    wait_until(lambda: "is damaged" in drover.failures(), what=drover.failures)
    assert "space and rights" not in drover.failures()

    runbook = (programs.SOURCE / "docs/runbook.md").read_text()
    script = re.search(r"(?s)## A damaged database.*?```sh\n(.*?)```", runbook)[1]
    drover.run("sh", "-ec", script, cwd=drover.dir)
    saved = drover.call("wait", queue="default")["jobs"]["completed"]
    assert saved == len(drover.jobs()) and (400 < saved < 500 if tree == "job" else saved == 500)
    assert drover.add() > max(jobs)
