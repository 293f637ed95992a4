"""--debounce."""

import json
import time

import pytest

from harness import Client, in_parallel, parse_time, wait_until

HOUR = 3_600_000


def by_sql(connection, **job):
    cursor = connection.cursor()
    cursor.execute("SELECT drover.submit(%s)", [json.dumps(job)])
    return cursor.fetchone()[0]


@pytest.fixture(params=["socket", "sql"])
def submit(request, drover, database):
    """The second submit of a test, by each way in."""
    if request.param == "socket":
        return lambda **job: drover.call("submit", **job)
    return lambda **job: by_sql(database.connect(autocommit=True), **job)


def both_ways(test):
    return pytest.mark.parametrize("store, submit", [("sqlite", "socket"), ("postgres", "socket"),
                                                     ("postgres", "sql")],
                                   indirect=["submit"])(test)


@both_ways
def test_the_last_params_run_once(drover, submit):
    drover.start()
    stdin = "a\0b\\u0000" + "x" * 5000
    first = drover.add("t", debounce_ms=HOUR, params=1, stdin=stdin)
    assert "it is debounced, and due in" in drover.why(first)["message"]
    answer = submit(name="t", debounce_ms=200, params={"n": 2})
    assert answer.items() >= dict(id=first, state="delayed", coalesced=True).items()
    worker = drover.fake_worker(tasks=["t"], slots=2)
    job = worker.take()
    assert (job["id"], job["params"], job["stdin"]) == (first, {"n": 2}, stdin)
    stored = drover.get(first)
    assert parse_time(stored["started_at"]) - parse_time(stored["created_at"]) >= 0.2

    # Once it has started, even if it is to run again, a submit makes another job.
    worker.done(job, "failed")
    second = submit(name="t", debounce_ms=HOUR, params=3)
    assert not second["coalesced"] and drover.get(first)["params"] == {"n": 2}
    drover.ctl("cancel", second["id"])
    assert not submit(name="t", debounce_ms=HOUR)["coalesced"]


@both_ways
def test_a_job_that_is_put_off_gives_up_its_lock(drover, submit):
    drover.start()
    first = drover.add("unserved", debounce_ms=1, lock="L")
    drover.wait_state(first, "waiting")
    behind = drover.add(lock="L")
    assert drover.state(behind) == "blocked"
    assert submit(name="unserved", debounce_ms=HOUR)["id"] == first
    drover.wait_state(behind, "completed")
    assert {state: n for state, n in drover.status()["jobs"].items() if n} == \
        {"delayed": 1, "completed": 1}


@pytest.mark.all_stores
def test_a_batch_and_the_command_line(drover):
    drover.start()
    with Client(drover.dir) as client:
        answers = client.call_many("submit", [
            dict(name="t", debounce_ms=HOUR, debounce_key=f"k{n % 3}", params=n)
            for n in range(300)])
    assert sum(not answer["coalesced"] for answer in answers) == 3
    assert [job["params"] for job in drover.jobs()] == [299, 298, 297]
    options = "t", "--debounce", "1h", "--debounce-key", "k0", "--params"
    assert drover.json("submit", *options, 7, "--dry-run")["coalesced"]
    assert drover.get(answers[0]["id"])["params"] == 297
    assert "takes these params" in drover.ctl("submit", *options, 8).stderr
    assert drover.get(answers[0]["id"])["params"] == 8
    assert len(drover.audit("backpressure", event="coalesced")) == 298


@pytest.mark.postgres
def test_a_submit_that_has_to_wait_does_not_undo_a_later_one(drover, database):
    drover.start()
    app, client = database.connect(), drover.client()
    job = by_sql(app, name="t", debounce_ms=HOUR)["id"]
    sent = []
    for n in range(30):
        sent.append(client.send("submit", name="t", debounce_ms=HOUR, params=n))
        time.sleep(0.005)
        if n == 27:
            app.commit()
    assert {client.reply(number)["id"] for number in sent} == {job}
    assert drover.get(job)["params"] == 29


@pytest.mark.postgres
def test_it_is_exact_when_hosts_and_sql_race(hosts, database):
    cluster = [hosts(name).start() for name in "abc"]
    callers = [host.client() for host in cluster] + [database.connect(True) for _ in range(2)]

    def race(keys, **options):
        def submit_all(caller):
            answers = []
            for n in range(40):
                job = dict(debounce_key=f"k{n % keys}", params=[callers.index(caller), n],
                           **options)
                answer = caller.call("submit", **job) if isinstance(caller, Client) \
                    else by_sql(caller, **job)
                answers.append(answer | job)
            return answers

        return sum(in_parallel(submit_all, callers), [])

    # With a delay so short, claims race with the submits too.
    workers = [host.fake_worker(tasks=["t"], slots=200) for host in cluster]
    answers = race(2, name="t", debounce_ms=1)
    made = [answer["id"] for answer in answers if not answer["coalesced"]]
    assert sorted(made) == sorted({answer["id"] for answer in answers})
    wait_until(lambda: sum(worker.pending() for worker in workers) == len(made))
    ran = {job["id"]: job["params"]
           for worker in workers for job in (worker.take() for _ in range(worker.pending()))}
    for job in made:
        last_of_each = {a["params"][0]: a["params"] for a in answers if a["id"] == job}
        assert ran[job] in last_of_each.values() and ran[job] == cluster[0].get(job)["params"]

    answers = race(10, name="later", debounce_ms=HOUR)
    assert len({answer["id"] for answer in answers}) == 10
    assert sum(not answer["coalesced"] for answer in answers) == 10
    assert all(job["params"][1] >= 30 for job in cluster[0].jobs("--name", "later"))
    assert cluster[0].status()["jobs"]["delayed"] == 10
