"""workers/django_shop.py submits in its requests' transactions, and keeps its connections."""

import json
from pathlib import Path

import pytest

from harness.waiting import PATIENCE

SHOP = Path(__file__).with_name("workers") / "django_shop.py"


@pytest.mark.stores("postgres")
@pytest.mark.parametrize("requests, slots", [
    (110, 2), pytest.param(1112, 8, marks=pytest.mark.large)])
def test_each_job_gets_its_own_row(drover, database, python, requests, slots):
    drover.env["SHOP_DATABASE"] = json.dumps(database.django_settings)
    database.sql("CREATE TABLE shop_order (id serial PRIMARY KEY, item text)")
    drover.start("--no-worker").call("queue.pause", queue="default")
    python.spawn(SHOP, "work", slots=slots)

    statuses = json.loads(python.run(SHOP, "order", requests).stdout)
    assert statuses == [500 if number % 10 == 9 else 200 for number in range(requests)]
    drover.call("queue.resume", queue="default")
    drover.call("wait", queue="default", timeout_ms=PATIENCE * 1000)

    with drover.client() as client:
        jobs = client.call_many("get", [{"id": job["id"]} for job in drover.jobs()])
    assert sorted(job["params"]["item"] for job in jobs) == sorted(
        f"item{number}" for number in range(requests) if number % 10 != 9)
    assert [job["result"]["item"] for job in jobs] == [job["params"]["item"] for job in jobs]
    assert len({job["result"]["backend"] for job in jobs}) <= slots
