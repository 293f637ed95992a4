"""Removing finished jobs: delete, prune and --retention."""

import time

import pytest

from harness import stays, wait_until

pytestmark = pytest.mark.all_stores


def ids(jobs):
    return [job["id"] for job in jobs]


def output_files(drover):
    return [path for path in (drover.dir / "output").rglob("*") if path.is_file()]


def test_delete_takes_the_output_and_the_id_is_never_reused(drover):
    drover.start("--allow-shell-jobs")
    job = drover.add(shell="echo out; echo err >&2", idempotency_key="k")
    drover.wait_state(job, "completed")
    assert output_files(drover)
    drover.ctl("delete", job)
    drover.refused("not_found", "get", job)
    wait_until(lambda: not output_files(drover))
    drover.wait_audit("jobs", event="deleted", job_id=job)
    drover.stop()
    assert drover.start().add(idempotency_key="k") > job


@pytest.mark.slow
def test_older_than_12h_is_twelve_hours(hosts, store, clock, private_postgres):
    url = store != "sqlite" and private_postgres(env=clock.env).url()
    drover = hosts("a", url)
    drover.env.update(clock.env)
    drover.start()
    unfinished = drover.add("unserved")
    old = drover.wait_state(drover.add(), "completed")["id"]
    drover.stop()
    clock.step(3600)
    recent = drover.start().wait_state(drover.add(), "completed")["id"]
    drover.stop()
    clock.step(11.5 * 3600)

    assert drover.start().json("prune", "--older-than", "12h", "--dry-run")["count"] == 1
    assert ids(drover.jobs()) == [recent, old, unfinished]
    assert drover.json("prune", "--older-than", "12h")["count"] == 1
    assert ids(drover.jobs()) == [recent, unfinished]
    drover.wait_audit("jobs", event="pruned")
    drover.refused("invalid", "prune", "--older-than", "12")


@pytest.mark.slow
def test_retention_removes_finished_jobs_and_their_output(drover):
    drover.start("--allow-shell-jobs", "--retention", "1s")
    unfinished = drover.add("unserved")
    began = time.monotonic()
    job = drover.add(shell="echo hello")
    wait_until(lambda: ids(drover.jobs()) == [unfinished])
    assert time.monotonic() - began >= 1
    wait_until(lambda: not output_files(drover))
    assert drover.audit("jobs", event="finished", job_id=job)
    stays(lambda: drover.state(unfinished) == "waiting", 0.2)
