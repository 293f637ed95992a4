"""list: its filters and its pages."""

import pytest

from harness import wait_until

pytestmark = pytest.mark.all_stores

HOUR = 3600000


def ids(jobs):
    return [job["id"] for job in jobs]


def test_list_filters(drover):
    drover.start()
    done = drover.add(tags=["red"])
    a = drover.add("a", queue="x", tags=["red", "blue"])
    b = drover.add("b", queue="x", delay_ms=HOUR, tags=["reddish"])
    drover.wait_state(done, "completed")
    for filters, expected in {
        "--state completed": [done],
        "--state waiting --state delayed": [b, a],
        "--queue x": [b, a],
        "--name a": [a],
        "--tag red": [a, done],
        "--tag red --queue x": [a],
        "--since 1h": [b, a, done],
        "--until 1h": [],
        "--since 2001-01-01 --until 2999-01-01T00:00:00Z": [b, a, done],
        "--since 2999-01-01": [],
    }.items():
        assert ids(drover.jobs(*filters.split())) == expected, filters
    assert not {"attempts", "steps"} & drover.jobs()[0].keys()


def test_long_lists_come_whole_and_changes_by_filter_have_no_limit(drover):
    drover.start("--no-worker")
    rare = drover.add("rare", tags=["rare"])
    jobs = drover.add_many(2500)[::-1]
    assert ids(drover.lines("list")) == jobs[:20]
    assert ids(drover.lines("list", "--limit", 1234)) == jobs[:1234]
    assert ids(drover.jobs()) == jobs + [rare]
    assert ids(drover.lines("list", "--tag", "rare")) == [rare]

    for command, state in ("cancel", "cancelled"), ("retry", "waiting"), ("cancel", "cancelled"):
        assert drover.json(command, "--name", "noop", "--dry-run")["count"] == 2500
        assert drover.state(jobs[0]) != state
        assert drover.json(command, "--name", "noop")["count"] == 2500
        assert drover.state(jobs[0]) == drover.state(jobs[-1]) == state
    assert drover.json("prune", "--older-than", "0s")["count"] == 2500
    assert ids(drover.jobs()) == [rare]
    wait_until(lambda: {k: n for k, n in drover.status()["jobs"].items() if n} == {"waiting": 1})


def test_a_page_of_large_jobs_fits_in_a_message(drover):
    drover.start("--no-worker")
    jobs = [drover.add(params="x" * 900000) for _ in range(8)]
    assert ids(drover.jobs()) == jobs[::-1]
