"""--group: turns, and the limits for each group."""

import collections
import itertools
import json

import pytest

from harness import Client, in_parallel, parse_time, stays, wait_until


def add_all(host, specs):
    with Client(host.dir) as client:
        return [answer["id"] for answer in client.call_many("submit", [
            {"name": "t"} | {key: value for key, value in spec.items() if value is not None}
            for spec in specs])]


def add_groups(host, groups, **keys):
    """A job for each; None is no group.  Returns the groups by id."""
    groups = list(groups)
    return dict(zip(add_all(host, [keys | {"group": group} for group in groups]), groups))


def worker_of(host, slots=1, tasks=("t", "u")):
    return host.fake_worker(slots=slots, tasks=list(tasks), kinds=[])


def run(worker, count):
    """Finishes that many jobs, one after another, and returns their ids."""
    ids = []
    for _ in range(count):
        ids.append((job := worker.take())["id"])
        worker.done(job)
    return ids


@pytest.mark.parametrize("slots", [1, 5])
@pytest.mark.all_stores
def test_groups_take_turns_and_each_keeps_its_order(drover, slots):
    drover.start()
    groups = add_groups(drover, ["z"] * 20 + [None] * 8 + ["it's \"é\""] * 2)
    groups |= add_groups(drover, ["z"] * 3 + ["a"] * 6, name="u")
    urgent = add_groups(drover, ["z"] * 2, priority=-1)
    late = add_groups(drover, ["new"], priority=1)
    order = run(worker_of(drover, slots), len(groups) + 3)
    assert order[:2] == list(urgent) and order[-1:] == list(late)
    left = collections.Counter(groups.values())
    rest = iter(order[2:-1])
    while left := +left:
        assert {groups[job] for job in itertools.islice(rest, len(left))} == set(left)
        left.subtract(set(left))
    for group in "z", None, "a":
        ids = [job for job in order[2:-1] if groups[job] == group]
        assert ids == sorted(ids)


def check_next_free_slot(drover, backlog):
    drover.start()
    worker = worker_of(drover)
    for big, small in ("big", "a"), ("big", "z"), ("big", None), (None, "small"):
        drover.call("cancel", state=["waiting"])
        add_groups(drover, [big] * backlog)
        run(worker, 2)
        running = worker.take()
        job, = add_groups(drover, [small])
        worker.done(running)
        assert (running := worker.take())["id"] == job
        drover.call("cancel", state=["waiting"])
        worker.done(running)


@pytest.mark.all_stores
def test_another_group_gets_the_next_free_slot(drover):
    check_next_free_slot(drover, 200)


@pytest.mark.large
@pytest.mark.time_limit(1200)
@pytest.mark.all_stores
def test_another_group_gets_the_next_free_slot_behind_100000(drover):
    check_next_free_slot(drover, 100_000)


@pytest.mark.all_stores
def test_many_groups_each_get_one_turn_in_a_round(drover):
    drover.start()
    groups = add_groups(drover, [f"g{n * 7 % 100}" for n in range(100) for _ in range(3)])
    order = [groups[job] for job in run(worker_of(drover, 3), 300)]
    for start in 0, 100, 200:
        assert len(set(order[start:start + 100])) == 100


@pytest.mark.all_stores
def test_new_groups_do_not_starve_an_old_one(drover):
    drover.start()
    old = add_groups(drover, ["old"] * 10 + [None] * 10)
    worker = worker_of(drover)
    running, served = worker.take(), collections.Counter()
    for n in range(150):
        add_groups(drover, [f"new{n}"])
        worker.done(running)
        served[old.get((running := worker.take())["id"], "new")] += 1
    assert served["old"] >= 2 and served[None] >= 2 and served["new"] > 130


@pytest.mark.all_stores
def test_queues_keep_their_order_by_age(drover):
    drover.start()
    first = add_groups(drover, ["a"] * 3, queue="one")
    second = add_groups(drover, [None] * 3, queue="two")
    other = add_groups(drover, ["b"], queue="one")
    a1, a2, a3 = first
    assert run(worker_of(drover), 7) == [a1, *other, a2, a3, *second]


@pytest.mark.all_stores
@pytest.mark.parametrize("slots", [8, 300])
def test_a_full_group_holds_up_no_other(drover, slots):
    drover.start()
    assert drover.ctl("queue", "set", "default", "--group-max-running", 2).stdout == \
        "queue default: active, max 2 a group\n"
    full = list(add_groups(drover, ["full"] * 100))
    none = list(add_groups(drover, [None] * 3))
    low = list(add_groups(drover, ["full", "low"], priority=5))
    worker = worker_of(drover, slots)
    running = {job["id"]: job for job in (worker.take() for _ in range(5))}
    assert set(running) == {*full[:2], *none[:2], low[1]}
    for job, words in (full[50], "group full is"), (none[2], "without --group is"):
        why = drover.why(job)
        assert why["reason"] == "limit" and words in why["message"]
        assert why["command"].endswith("queue set default --group-max-running none")
    assert [(group["reason"], group["count"]) for group in drover.call("why")["groups"]] == \
        [("limit", 100)]
    assert not worker.pending()
    worker.done(running[full[1]])
    assert worker.take()["id"] == full[2]
    other, = add_groups(drover, ["other"])
    assert worker.take()["id"] == other
    worker.done(running[low[1]])
    drover.ctl("queue", "set", "default", "--group-max-running", "none")
    assert {worker.take()["id"] for _ in range(3)} == {none[2], full[3], full[4]}


def test_why_promises_no_time_to_a_group_at_both_limits(drover):
    drover.start()
    drover.ctl("queue", "set", "default", "--group-max-running", 1, "--group-rate", "1/1h")
    last = max(add_groups(drover, [*"abcdef", "full", "full", "full"]))
    worker = worker_of(drover, 2)
    run(worker, 6)
    drover.wait_state(worker.take()["id"], "running")
    why = drover.why(last)
    assert "waits for one to end, and for at least" in why["message"]
    assert "will start in" not in why["message"]
    assert why["command"].endswith("--group-max-running none --group-rate none")


def assert_rate(jobs, count, period):
    by_group = collections.defaultdict(list)
    for job in jobs:
        by_group[job.get("group")].append(parse_time(job["started_at"]))
    for times in map(sorted, by_group.values()):
        assert all(b - a >= period - 0.0005 for a, b in zip(times, times[count:])), times


@pytest.mark.all_stores
def test_each_group_has_its_own_rate(drover):
    drover.start()
    drover.ctl("queue", "set", "default", "--group-rate", "2/300ms")
    add_groups(drover, ["a"] * 5 + ["b"] * 5 + [None] * 5, name="noop")
    drover.ctl("wait", "--all")
    assert_rate(drover.jobs(), 2, 0.3)

    drover.ctl("queue", "set", "slow", "--group-rate", "1/1h")
    groups = add_groups(drover, [f"g{n}" for n in range(250)] * 2, name="noop", queue="slow")
    drover.wait_state(list(groups)[249], "completed")
    drover.wait_state(drover.add(group="zz", queue="slow"), "completed")
    assert "--group-rate 1/1h, and may start another job in" in drover.why(max(groups))["message"]
    assert drover.status()["jobs"]["waiting"] == 250
    drover.ctl("queue", "set", "slow", "--group-rate", "none")
    drover.ctl("wait", "--all")


@pytest.mark.large
@pytest.mark.all_stores
def test_a_group_at_its_limit_is_not_stuck(drover):
    drover.start()
    drover.ctl("queue", "set", "default", "--group-rate", "1/1h")
    add_groups(drover, ["a"] * 2 + [None] * 2, name="noop")
    stays(lambda: all(c["status"] != "fail" for c in drover.call("doctor")["checks"]), 20)


@pytest.mark.postgres
def test_limits_are_exact_when_hosts_and_sql_race(hosts, database):
    cluster = [hosts(name).start("--concurrency", 6, "--allow-shell-jobs") for name in "abc"]
    cluster[0].ctl("queue", "set", "few", "--group-max-running", 2)
    cluster[0].ctl("queue", "set", "slow", "--group-rate", "4/200ms")

    def submit(caller):
        connection = database.connect(autocommit=True)
        for n in range(15):
            for queue in "few", "slow":
                spec = {"name": "noop", "queue": queue, "group": ["x", "y", None][n % 3]}
                if queue == "few":
                    spec |= {"argv": ["sleep", "0.03"], "host": "any"}
                if caller:
                    add_all(caller, [spec])
                else:
                    connection.cursor().execute("SELECT drover.submit(%s)", [json.dumps(spec)])

    in_parallel(submit, cluster + [None, None])
    cluster[0].ctl("wait", "--all")
    jobs = cluster[0].jobs()
    assert len(jobs) == 150
    assert_rate([job for job in jobs if job["queue"] == "slow"], 4, 0.2)
    assert database.value("SELECT count(DISTINCT host) FROM drover.attempt") > 1
    assert database.value("""
        SELECT max((SELECT count(*) FROM drover.job b
                    WHERE b.queue = 'few' AND b.group_key IS NOT DISTINCT FROM a.group_key
                    AND b.started_at <= a.started_at AND b.finished_at > a.started_at))
        FROM drover.job a WHERE a.queue = 'few'""") == 2


@pytest.mark.postgres
def test_a_locked_row_holds_up_nothing(drover, database):
    drover.start()
    first, second, third = add_groups(drover, ["a", "a", "b"])
    connection = database.connect()
    connection.cursor().execute("SELECT FROM drover.job WHERE id = %s FOR UPDATE", [first])
    worker = worker_of(drover)
    assert set(run(worker, 2)) == {second, third}
    connection.rollback()
    assert run(worker, 1) == [first]
    wait_until(lambda: drover.state(first) == "completed")


@pytest.mark.all_stores
def test_the_filter_and_the_file(drover):
    drover.configure("[queue q]\ngroup_max_running = 2\ngroup_rate = 5/1m\n"
                     "[task t]\ngroup = a\nqueue = q\n")
    drover.start()
    a, b, none = drover.submit("t"), drover.submit("t", "--group", "b"), drover.submit("u")
    assert [(job["id"], job["group"]) for job in drover.jobs("--group", "a")] == [(a, "a")]
    drover.ctl("cancel", "--group", "b")
    drover.ctl("wait", "--group", "b", "--timeout", "10s", code=1)
    assert [drover.state(job) for job in (a, b, none)] == ["waiting", "cancelled", "waiting"]
    assert "max 2 a group, 5/1m a group" in drover.ctl("queue", "list").stdout
    drover.configure("")
    drover.ctl("reload")
    assert "a group" not in drover.ctl("queue", "list").stdout


@pytest.mark.postgres
def test_limits_are_refused_beside_a_host_that_would_ignore_them(drover, database):
    drover.start()
    database.sql("INSERT INTO drover.node (id, host, pid, version, lease_ms, heartbeat_at, "
                 "expires_at, workers) VALUES ('x', 'elder', 1, '0.1.0', 1, 1, 1e15, '[]')")
    for limit in ("--group-rate", "1/1s"), ("--group-max-running", 1):
        assert "host elder runs 0.1.0" in drover.refused("wrong_state", "queue", "set", "q", *limit)
    drover.ctl("queue", "set", "q", "--group-rate", "none", "--max-running", 1)
    drover.configure("[queue r]\ngroup_max_running = 2\n")
    assert "host elder runs 0.1.0" in drover.ctl("reload").stderr
    database.sql("UPDATE drover.node SET pid = 0 WHERE id = 'x'")
    drover.ctl("reload")
    assert "max 2 a group" in drover.ctl("queue", "list").stdout
