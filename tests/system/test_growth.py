"""Cost that must not grow faster than the work.

No test here reads a clock.  Each compares CPU time, bytes read or round trips at two sizes, and
the large cases have the sizes that users reach.
"""

import contextlib
import itertools
import json
import random
import resource
from pathlib import Path

import psutil
import pytest

from harness import program, wait_until

pytestmark = pytest.mark.time_limit(900)
large = pytest.mark.large


def load(drover, jobs):
    """Returns the ids."""
    lines = "".join(json.dumps(dict(name="noop") | job) + "\n" for job in jobs)
    return list(map(int, drover.ctl("submit", "--batch", "-", input=lines,
                                    timeout=600).stdout.split()))


def server_pids(drover):
    return [pid for pid, in drover.sql(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
        "AND backend_type = 'client backend' AND pid <> pg_backend_pid()")]


def cpu_seconds(drover):
    """Those of the supervisor, and of the server's processes that work for it."""
    pids = [drover.pid] + (server_pids(drover) if "DROVER_DATABASE" in drover.env else [])
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):  # the test's own last connection
            total += sum(psutil.Process(pid).cpu_times()[:2])
    return total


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
def test_many_dependents_take_few_round_trips(far, hosts):
    def submit_and_free():
        parent = drover.add("parent")
        load(drover, [dict(after=[parent], queue="q", always=n % 2 == 0) for n in range(500)])
        worker.done(worker.take())
        wait_until(lambda: not direct.sql("SELECT 1 FROM job WHERE state = 'blocked' LIMIT 1"))

    drover, round_trips = far
    direct = hosts("direct")
    worker = drover.start("--no-worker").fake_worker(tasks=["parent"], queues=["default"])
    assert round_trips(submit_and_free) < 400


@pytest.mark.stores("postgres")
@pytest.mark.parametrize("limits", [{}, dict(max_running=4, rate="1000/1s")],
                         ids=["free", "limited"])
def test_many_queues_take_about_the_round_trips_of_one(far, limits):
    def drain(queues):
        wait_for(drover, *load(drover, [dict(queue=f"q{n % queues}") for n in range(200)]))

    drover, round_trips = far
    drover.start("--concurrency", 4)
    for n in range(100 if limits else 0):
        drover.call("queue.set", queue=f"q{n}", **limits)
    drain(100)
    assert round_trips(drain, 100) < 2 * round_trips(drain, 1) + 100


@pytest.mark.stores("postgres")
def test_a_lone_submit_and_its_claim_take_two_round_trips(far):
    """The count includes whatever else the host does meanwhile, which is much after its start."""
    def submit(keyed):
        number = next(numbers)
        job = drover.add(params=number, idempotency_key=f"k{number}" if keyed else None)
        order = worker.take()
        assert (order["id"], order["attempt"], order["params"]) == (job, 1, number)

    drover, round_trips = far
    numbers = itertools.count()
    worker = drover.start("--no-worker").fake_worker(slots=1000)
    wait_until(lambda: round_trips(submit, False) == 2)
    wait_until(lambda: round_trips(submit, True) == 2)


def amount_read(drover, action):
    """Bytes on SQLite.  Rows on PostgreSQL, which has counted them once a connection has ended."""
    def rows():
        wait_until(lambda: not server_pids(drover))
        return drover.sql("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables "
                          "WHERE relname IN ('job', 'attempt')")[0][0]

    def size():
        return psutil.Process(drover.pid).io_counters().read_chars

    if "DROVER_DATABASE" in drover.env:
        before = rows()
        cpu_of(drover.start("--no-worker"), action)
        drover.stop()
        return rows() - before
    before = drover.start("--no-worker") and size()
    cpu_of(drover, action)
    amount = size() - before
    drover.stop()
    return amount


def add_history(drover, count, tag):
    """Copies the newest job and its attempt so many times, in a store that is not in use."""
    [(last,)] = drover.sql("SELECT max(id) FROM job")
    shared = "DROVER_DATABASE" in drover.env
    numbers = (f"generate_series(1, {count}) AS copies (n)" if shared else
               f"(WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {count}) "
               "SELECT n FROM c)")
    same = ("name, queue, host, need, state, awaits, priority, run_at, pinned, created_at, "
            "started_at, finished_at, attempt")
    drover.sql(f"INSERT INTO job (id, turn, spec, {same}) SELECT id + n, id + n, "
               f"""'{{"tags":["{tag}"]}}', {same} FROM job, {numbers} WHERE id = {last}""")
    same = "number, host, outcome, started_at, finished_at, duration_ms, stdout_bytes, stderr_bytes"
    drover.sql(f"INSERT INTO attempt (job_id, {same}) SELECT job_id + n, {same} "
               f"FROM attempt, {numbers} WHERE job_id = {last}")
    drover.sql(f"SELECT setval('job_id', {last + count}); ANALYZE job, attempt, job_tag" if shared
               else f"INSERT INTO job_tag SELECT '{tag}', id FROM job WHERE id > {last}")


@pytest.mark.stores("sqlite", "postgres")
@pytest.mark.parametrize("stored", [20_000, pytest.param(1_000_000, marks=large)])
def test_filters_and_stats_do_not_read_the_history(drover, stored):
    """They are compared with a filter that has no index, and so must read it once."""
    def ids(*filters):
        return [job["id"] for job in drover.jobs(*filters)]

    def scan():
        assert ids("--name", "other") == [delayed, blocked, waiting, cancelled, dead]

    def look():
        assert ids("--tag", "rare") == [cancelled, dead]
        assert ids("--queue", "small") == [waiting]
        assert ids("--state", "dead", "--state", "cancelled") == [cancelled, dead]
        assert ids("--state", "waiting", "--state", "blocked") == [blocked, waiting]
        assert ids("--state", "delayed", "--tag", "common") == [delayed]
        assert ids("--state", "running") == []
        assert drover.call("wait", tag="rare")["total"] == 2
        assert drover.call("failures")["total"] == 1
        assert {row["name"] for row in drover.call("stats")["names"]} == {"noop", "other"}
        assert drover.call("retry", tag="rare", dry_run=True)["count"] == 2

    worker = drover.start("--no-worker").fake_worker(tasks=["other", "noop"], queues=["default"])
    dead = drover.add("other", tags=["rare"], max_attempts=1)
    worker.done(worker.take(), "failed")
    cancelled = drover.add("other", tags=["rare", "x"], delay_ms=10 ** 7)
    drover.call("cancel", id=cancelled)
    waiting = drover.add("other", queue="small")
    blocked = drover.add("other", after=[waiting])
    delayed = drover.add("other", delay_ms=10 ** 7, tags=["common"])
    drover.add()
    worker.done(worker.take())
    drover.stop()
    add_history(drover, stored, "common")
    assert 3 * amount_read(drover, look) < amount_read(drover, scan)
    assert drover.start("--no-worker").call("count", tag="common")["total"] == stored + 1


@pytest.mark.all_stores
def test_filters_find_all_across_the_pages_of_an_index(drover):
    drover.start("--no-worker")
    jobs = [dict(tags=["t"] * (n % 3 == 0), queue="q" if n % 3 == 1 else "default",
                 delay_ms=10 ** 7 * (n % 3 == 2)) for n in range(6600)]
    ids = load(drover, jobs)
    for rest, filters in enumerate([("--tag", "t"), ("--queue", "q"), ("--state", "delayed")]):
        assert [job["id"] for job in drover.jobs(*filters)] == ids[rest::3][::-1]
    assert drover.call("cancel", tag="t")["count"] == 2200
    assert drover.call("count", state=["cancelled", "delayed"])["total"] == 4400
    assert drover.call("delete", ids=ids[::3])["count"] == 2200
    assert drover.sql("SELECT count(*) FROM job_tag") == [(0,)]


@pytest.mark.all_stores
def test_a_debounced_job_has_the_tags_that_it_shows(drover):
    drover.start("--no-worker")
    [job] = {drover.add(debounce_ms=10 ** 7, tags=[tag]) for tag in "ab"}
    assert drover.sql("SELECT tag, job_id FROM job_tag") == [(*drover.get(job)["tags"], job)]


def write_audit(drover, times):
    """Three lines a job, all in one week's file."""
    path = drover.dir / "audit" / "jobs-2024-W01.jsonl"
    path.parent.mkdir(parents=True)
    with open(path, "w") as file:
        file.writelines(f'{{"ts":"2024-01-02T{time}.000Z","event":"{event}","host":"a",'
                        f'"supervisor_pid":1,"job_id":{job},"name":"noop","attempt":1}}\n'
                        for job, time in enumerate(times, 1)
                        for event in ("submitted", "claimed", "finished"))
    return path


@pytest.mark.parametrize("count", [20_000, pytest.param(1_000_000, marks=large)])
def test_audit_parses_only_what_it_may_print(drover, count):
    def audit(*args):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        lines = drover.lines("audit", *args)
        spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"audit {args}: {spent:.3f} s of CPU")
        return lines, spent

    write_audit(drover, ["01:00:00"] * (count - 20_000) + ["02:00:00"] * 19_999 + ["03:00:00"])
    lines, for_many = audit("--since", "2024-01-02T02:00:00Z")
    assert len(lines) == 60_000
    lines, for_few = audit("--since", "2024-01-02T03:00:00Z")
    assert [line["job_id"] for line in lines] == [count] * 3 and for_few < for_many / 4
    lines, for_few = audit("--job", 7)
    assert [line["job_id"] for line in lines] == [7] * 3 and for_few < for_many * count / 80_000


def test_audit_since_finds_lines_from_before_the_clock_went_back(drover):
    path = write_audit(drover, ["01:00:00"] * 3000 + ["03:00:00"] + ["00:30:00"] * 9000)
    with open(path, "a") as file:
        file.write("torn\n")
    done = drover.ctl("--json", "audit", "--since", "2024-01-02T02:00:00Z")
    assert [json.loads(line)["job_id"] for line in done.stdout.splitlines()] == [3001] * 3
    assert f"{path}:{3 * 12_001 + 1}:" in done.stderr


def test_the_runbook_gives_back_the_space_of_pruned_jobs(drover):
    runbook = (Path(__file__).parents[2] / "docs" / "runbook.md").read_text()
    script = runbook.split("## Giving space back")[1].split("```")[1].removeprefix("sh")
    store = drover.dir / "drover.db"
    wait_for(drover.start(), *load(drover, [dict(params="x" * 100_000)] * 100))
    kept = drover.add(delay_ms=10 ** 7)
    wait_until(lambda: drover.ctl("prune", "--older-than", "1ms") and len(drover.jobs()) == 1)
    drover.stop()
    assert store.stat().st_size > 10_000_000
    drover.start().run("sh", "-ec", f'cd "$DROVER_DIR"; PATH=$1:$PATH; {script}', "sh",
                       Path(program("droverctl")).parent)
    assert store.stat().st_size < 1_000_000
    assert drover.state(kept) == "delayed"


@pytest.mark.stores("postgres")
def test_the_runbook_gives_back_space_on_postgres(drover, database):
    runbook = (Path(__file__).parents[2] / "docs" / "runbook.md").read_text()
    statement = runbook.split("## Giving space back")[1].split("```")[2].split("`")[1]
    wait_for(drover.start(), *load(drover, [dict(params=random.randbytes(50_000).hex())] * 50))
    wait_until(lambda: drover.ctl("prune", "--older-than", "1ms") and not drover.jobs())
    drover.stop()
    database.sql(statement)
    assert database.value("SELECT pg_total_relation_size('drover.job')") < 1_000_000
    drover.start().wait_state(drover.add(), "completed")


@pytest.mark.stores("postgres")
def test_a_fold_of_the_tally_rewrites_only_the_lanes_that_changed(drover, database):
    def rows(queue):
        return database.sql("SELECT ctid::text, n FROM drover.tally WHERE queue = %s", queue)

    drover.start("--no-worker")
    database.sql("""SELECT drover.submit(jsonb_build_object('name', 't' || n, 'queue', 'still'))
                    FROM generate_series(1, 50) AS n""")
    before = rows("still")
    database.sql("""SELECT drover.submit('{"name": "noop"}') FROM generate_series(1, 100)""")
    wait_until(lambda: [n for _, n in rows("default")] == [100])
    assert len(before) == 50 and sorted(rows("still")) == sorted(before)
    assert drover.call("status")["jobs"]["waiting"] == 150
