"""Cost that must not grow faster than the work.

No test here reads a clock.  Each compares CPU time, bytes read or round trips at two sizes, and
the large cases have the sizes that users reach.
"""

import json
import random

import psutil
import pytest

from harness import wait_until

pytestmark = pytest.mark.time_limit(900)
large = pytest.mark.large


def load(drover, jobs):
    """Returns the ids."""
    lines = "".join(json.dumps(dict(name="noop") | job) + "\n" for job in jobs)
    return list(map(int, drover.ctl("submit", "--batch", "-", input=lines,
                                    timeout=600).stdout.split()))


def cpu_seconds(drover):
    """Those of the supervisor's threads, and of the server's processes that work for it."""
    pids = [drover.pid]
    if "DROVER_DATABASE" in drover.env:
        pids += [pid for pid, in drover.sql(
            "SELECT pid FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'drover'")]
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def cpu_of(drover, action, *args):
    """With a floor, since the kernel counts in ticks and a little is spent in any case."""
    before = cpu_seconds(drover)
    action(*args)
    spent = cpu_seconds(drover) - before
    print(f"{action.__name__}{args}: {spent:.2f} s of CPU")
    return max(spent, 0.1)


def wait_for(drover, *filters):
    drover.ctl("wait", *filters, timeout=800)


@pytest.mark.all_stores
@pytest.mark.parametrize("few", [200, pytest.param(1000, marks=large)])
def test_one_job_in_each_of_many_queues(drover, few):
    def drain(count):
        load(drover, [dict(queue=f"q{count}-{n}", tags=[f"t{count}"]) for n in range(count)])
        wait_for(drover, "--tag", f"t{count}")
        assert len(drover.call("queue.list")["queues"]) >= count

    drover.start("--concurrency", 4)
    assert cpu_of(drover, drain, few) * 25 > cpu_of(drover, drain, 10 * few)


@pytest.mark.all_stores
def test_jobs_of_many_lanes_start_in_order(drover):
    """Cancelled jobs and those of a full queue are at the front, and another worker's between."""
    chance = random.Random(1)
    drover.start("--no-worker")
    drover.call("queue.set", queue="one", max_running=1)
    held = load(drover, [dict(name="a", queue="one", priority=-9)] * 3)
    jobs = [dict(name=chance.choice("ab"), queue=f"q{chance.randrange(150)}",
                 priority=chance.randrange(3)) for _ in range(400)]
    line = sorted(zip(load(drover, jobs), jobs), key=lambda pair: (pair[1]["priority"], pair[0]))
    workers = {"a": drover.fake_worker(tasks=["a"], slots=2)}
    assert workers["a"].take()["id"] == held[0]
    drover.call("cancel", ids=[job for job, _ in line[20:120]])
    del line[20:120]
    workers["b"] = drover.fake_worker(tasks=["b"], slots=1)
    for name in "ba":
        for job in [job for job, spec in line if spec["name"] == name]:
            taken = workers[name].take()
            assert taken["id"] == job
            workers[name].done(taken)


@pytest.mark.all_stores
@pytest.mark.parametrize("names, count", [(5000, 500), pytest.param(100_000, 20_000, marks=large)])
def test_a_queue_beside_tasks_that_nobody_serves(drover, names, count):
    def drain():
        wait_for(drover, load(drover, [dict(queue="healthy")] * count)[-1])

    drover.start("--concurrency", 2)
    alone = cpu_of(drover, drain)
    load(drover, [dict(name=f"unserved{n}") for n in range(names)])
    drover.wait_state(drover.add(), "completed")
    assert cpu_of(drover, drain) < 3 * alone


@pytest.mark.all_stores
@pytest.mark.parametrize("few", [150, pytest.param(1000, marks=large)])
def test_one_child_of_many_parents(drover, few):
    def run(count):
        drover.call("queue.pause", queue="default")
        child = drover.add(after=load(drover, [{}] * count))
        drover.call("queue.resume", queue="default")
        wait_for(drover, child)

    drover.start("--concurrency", 2)
    assert cpu_of(drover, run, few) * 25 > cpu_of(drover, run, 10 * few)


@pytest.mark.all_stores
@pytest.mark.parametrize("length", [2500, pytest.param(50_000, marks=large)])
def test_cancelling_down_a_chain_costs_no_more_than_making_it(drover, length):
    def make():
        if "DROVER_DATABASE" in drover.env:  # where ids may have gaps
            drover.sql(f"""DO $$ DECLARE id jsonb := '{first}'; BEGIN FOR n IN 1..{length} LOOP
                id := submit(format('{{"name": "noop", "after": [%s]}}', id)::jsonb) -> 'id';
                END LOOP; END $$""")
        else:
            load(drover, [dict(after=[first + n]) for n in range(length)])
        wait_until(lambda: not drover.sql("SELECT 1 FROM recheck LIMIT 1"), 600)

    def cancel():
        drover.call("cancel", id=first)
        drover.ctl("wait", "--queue", "default", code=1, timeout=600)

    first = drover.start("--no-worker").add()
    assert cpu_of(drover, make) * 1.5 > cpu_of(drover, cancel)
    assert drover.status()["jobs"]["cancelled"] == length + 1
    last, parent = drover.call("list", limit=2)["jobs"]
    assert f"job {parent['id']}, which it was to run after, is cancelled" in last["error"]
    assert drover.sql("SELECT count(DISTINCT cause) FROM cancelled_because") == [(length,)]


@pytest.fixture
def far(hosts, database, proxy):
    """A host that is not yet started, and a function that counts an action's round trips."""
    def round_trips(action, *args):
        before = link.requests
        action(*args)
        print(f"{action.__name__}{args}: {link.requests - before} round trips")
        return link.requests - before

    link = proxy(database)
    return hosts("a", url=link.url), round_trips


@pytest.mark.stores("postgres")
def test_a_batch_with_many_locks_takes_few_round_trips(far):
    def submit_and_cancel(prefix):
        ids = load(drover, [dict(lock=f"{prefix}{n}") for n in range(500)])
        assert drover.status()["jobs"]["waiting"] == 500
        drover.call("cancel", ids=ids)

    drover, round_trips = far
    drover.start("--no-worker")
    submit_and_cancel("warm")
    assert round_trips(submit_and_cancel, "l") < 300


@pytest.mark.stores("postgres")
def test_many_queues_take_about_the_round_trips_of_one(far):
    def drain(queues):
        wait_for(drover, *load(drover, [dict(queue=f"q{n % queues}") for n in range(200)]))

    drover, round_trips = far
    drover.start("--concurrency", 4)
    drain(100)
    assert round_trips(drain, 100) < 2 * round_trips(drain, 1) + 100
