"""Runs Drover and its peers in turns, and prints medians and ratios against the targets.

It needs the machine to itself, and about three quarters of an hour.
docs/performance.md explains each row.
"""

import argparse
import collections
import signal
import statistics
import sys
from pathlib import Path

import measure_conditions
import measure_dashboard
import measure_drover
import measure_growth
import measure_node
import measure_peers
import measure_python
import measure_services
from testbed import Testbed

STORES = ("sqlite", "postgres")
MANY, COMMANDS, MILLION = 100_000, 5000, 1_000_000
HANDLERS = 10_000


def noop(testbed):
    count = testbed.size(MANY)
    yield "pg-boss", measure_peers.drain_rate(testbed, "boss", "noop", count, 1)
    yield "graphile-worker", measure_peers.drain_rate(testbed, "graphile", "noop", count, 2)
    for store in STORES:
        yield store, measure_drover.noop_rate(testbed, store, count)
        yield f"{store}, 48 slots", measure_drover.noop_rate(testbed, store, count, 48)


def commands(testbed):
    count = testbed.size(COMMANDS)
    yield "xargs", measure_peers.xargs_rate(count)
    for store in STORES:
        yield store, measure_drover.command_rate(testbed, store, count)
    yield "graphile-worker", measure_peers.drain_rate(testbed, "graphile", "command", count, 2)


def commands_under(testbed, worse, stores):
    count = testbed.size(COMMANDS)
    for store in stores:
        yield f"usual {store}", measure_drover.command_rate(testbed, store, count)
        yield store, measure_drover.command_rate(worse, store, count)
    yield "graphile-worker", measure_peers.drain_rate(worse, "graphile", "command", count, 2)


def slow_disk(testbed):
    with measure_conditions.slow_disk(testbed) as slow:
        yield from commands_under(testbed, slow, STORES)


def distance(testbed):
    yield from commands_under(testbed, measure_conditions.far_away(testbed), ["postgres"])


def round_trips(testbed):
    count = testbed.size(15)
    yield "no free slot", measure_conditions.submit_round_trips(testbed, count, is_busy=True)
    yield "and its claim", measure_conditions.submit_round_trips(testbed, count, is_busy=False)


def node(testbed):
    yield "pg-boss", measure_peers.drain_rate(testbed, "boss", "noop", MANY, 1)
    yield "graphile-worker", measure_peers.drain_rate(testbed, "graphile", "noop", MANY, 2)
    for store in STORES:
        yield store, measure_node.drover_rate(testbed, store, MANY, 48)
        yield f"{store}, 4,000 slots", measure_node.drover_rate(testbed, store, MANY, 4000)


def python(testbed):
    yield "Celery", measure_python.celery_rate(testbed, HANDLERS)
    for store in STORES:
        yield store, measure_python.drover_rate(testbed, store, HANDLERS)


def latency(testbed):
    yield "graphile-worker", measure_peers.graphile_latency_ms(testbed, testbed.size(100))
    yield "a lone commit", measure_peers.lone_commit_ms(testbed, testbed.size(100))
    for store in STORES:
        yield store, measure_drover.latency_ms(testbed, store, testbed.size(100))


def serial(testbed):
    yield "one-row commits", measure_peers.commit_rate(testbed, testbed.size(5000))
    yield "sqlite", measure_drover.serial_rate(testbed, testbed.size(5000))


def batch(testbed):
    yield "graphile-worker", measure_peers.graphile_bulk_rate(testbed, MANY)
    for store in STORES:
        yield store, measure_drover.batch_rate(testbed, store, MANY)


def process(testbed):
    yield "tsp", measure_peers.tsp_ms(testbed)
    yield "sqlite", measure_drover.submit_ms(testbed)


def status(testbed):
    yield "sv status", measure_peers.sv_status_ms(testbed)
    yield "sqlite", measure_drover.status_ms(testbed, MILLION)


def replacement(testbed):
    yield "runit", measure_peers.runit_replacement_ms(testbed, 9)
    yield "sqlite", measure_drover.replacement_ms(testbed, 15)


def idle(testbed):
    yield from zip(("PSS", "wake-ups"), measure_drover.idle(testbed, 20))


def services(testbed):
    yield from zip(("Supervisor", "supervisorctl"), measure_services.supervisor_idle(testbed, 100))
    yield from zip(("PSS", "service list"), measure_services.drover_idle(testbed, 100))


def comeback(testbed):
    yield "runit", measure_services.runit_comeback_ms(testbed, 15)
    yield "until it runs", measure_services.drover_comeback_ms(testbed, 15)


def logs(testbed):
    yield "cat", measure_services.cat_log_rate(testbed)
    for name, others in [("alone", 0), ("beside 100 idle", 100)]:
        yield f"Supervisor {name}", measure_services.supervisor_log_rate(testbed, others)
        yield name, measure_services.drover_log_rate(testbed, others)


def backlog(testbed):
    for store in STORES:
        for turn in range(4):
            yield f"fresh {store}", measure_drover.noop_rate(testbed, store, MANY)
            yield f"blocked {store}", measure_drover.past_blocked_rate(testbed, store, MANY)
            if turn == 1:
                yield from zip((store, f"RSS {store}"),
                               measure_drover.backlog(testbed, store, MILLION, 3 * MANY))


def groups(testbed):
    for store in STORES:
        yield f"ungrouped {store}", measure_drover.noop_rate(testbed, store, MANY)
        yield f"many {store}", measure_drover.many_groups_rate(testbed, store, MANY)
        yield f"full {store}", measure_drover.past_full_group_rate(testbed, store, MANY)


def dashboard(testbed):
    for store in STORES:
        yield from zip((f"slowest {store}", f"no tabs {store}", store),
                       measure_dashboard.dashboard(testbed, store, MILLION, 3 * MANY, 3))


def growth(testbed):
    for store in STORES:
        for name, figure in measure_growth.look_ups(testbed, store, MILLION):
            yield f"{name}, {store}", figure
        for name, count in ("few", 1000), ("many", 10_000):
            yield f"{name} {store}", measure_growth.many_queues_rate(testbed, store, count)
        for name, count in ("alone", 0), ("beside", MANY):
            rate = measure_growth.beside_unserved_rate(testbed, store, 5 * MANY, count)
            yield f"{name} {store}", rate


def transaction(testbed):
    yield from zip(("first 10 s", "last 10 s"), measure_drover.beside_transaction(testbed, 120, 10))


# A row's ratio is to the best of its peers; with none, the target is for the figure itself.
# A row without a target is there to explain its neighbour.
Row = collections.namedtuple("Row", "work figure unit peers bound target")
QUEUES = ("pg-boss", "graphile-worker")
ROWS = {
    noop: [Row("Drain 100,000 noop jobs", figure, "/s", QUEUES, ">=", target)
           for figure, target in [("sqlite, 48 slots", 2), ("postgres, 48 slots", 1.2),
                                  ("sqlite", 3), ("postgres", 2)]],
    commands: [Row("Drain 5,000 commands", "sqlite", "/s", ["xargs"], ">=", 1.3),
               Row("Drain 5,000 commands", "postgres", "/s", ["xargs"], ">=", 1.2),
               Row("Drain 5,000 commands", "postgres", "/s", QUEUES[1:], ">=", 1.3)],
    node: [Row("Drain 100,000 Node jobs", figure, "/s", QUEUES, ">=", target)
           for figure, target in [("sqlite", 1.2), ("sqlite, 4,000 slots", None),
                                  ("postgres", 1), ("postgres, 4,000 slots", None)]],
    slow_disk: [Row("Commands, 10 ms flushes", "sqlite", "/s", ["usual sqlite"], ">=", 0.8),
                Row("Commands, 10 ms flushes", "postgres", "/s", ["usual postgres"], ">=", 0.8),
                Row("Commands, 10 ms flushes", "postgres", "/s", QUEUES[1:], ">=", None)],
    distance: [Row("Commands, 5 ms away", "postgres", "/s", ["usual postgres"], ">=", 0.7),
               Row("Commands, 5 ms away", "postgres", "/s", QUEUES[1:], ">=", None)],
    round_trips: [Row("Round trips of a submit", "no free slot", "", [], "<=", 2),
                  Row("Round trips of a submit", "and its claim", "", [], "<=", 2)],
    python: [Row("Drain 10,000 Python jobs", "sqlite", "/s", ["Celery"], ">=", 5),
             Row("Drain 10,000 Python jobs", "postgres", "/s", ["Celery"], ">=", None)],
    latency: [Row("Submit to start", "sqlite", " ms", QUEUES[1:], "<=", None),
              Row("Submit to start", "sqlite", " ms", ["a lone commit"], "<=", 1.3),
              Row("Submit to start", "postgres", " ms", QUEUES[1:], "<=", 0.5)],
    serial: [Row("Submits one at a time", "sqlite", "/s", ["one-row commits"], ">=", 0.6)],
    batch: [Row("submit --batch of 100,000", "sqlite", "/s", QUEUES[1:], ">=", 2),
            Row("submit --batch of 100,000", "postgres", "/s", QUEUES[1:], ">=", 1)],
    process: [Row("One droverctl submit", "sqlite", " ms", ["tsp"], "<=", 2)],
    status: [Row("droverctl status, 1,000,000 jobs", "sqlite", " ms", ["sv status"], "<=", 3)],
    replacement: [Row("Replace a killed worker", "sqlite", " ms", ["runit"], "<=", 3)],
    idle: [Row("Idle", "PSS", " MiB", [], "<=", 10), Row("Idle", "wake-ups", "/s", [], "<=", 3)],
    services: [Row("100 idle services", "PSS", " MiB", ["Supervisor"], "<=", 1),
               Row("100 idle services", "service list", " ms", ["supervisorctl"], "<=", 0.05)],
    comeback: [Row("Restart a killed service", "until it runs", " ms", ["runit"], "<=", 2)],
    logs: [Row("A service's log", "alone", " MB/s", ["Supervisor alone"], ">=", 5),
           Row("A service's log", "alone", " MB/s", ["cat"], ">=", None),
           Row("A service's log", "beside 100 idle", " MB/s", ["Supervisor beside 100 idle"],
               ">=", 5)],
    backlog: [row for store in STORES for row in (
        Row("Drain with a backlog", store, "/s", [f"fresh {store}"], ">=", 0.8),
        Row("Drain with a backlog", f"RSS {store}", " MiB", [], "<=", 48),
        Row("Drain beside 100,000 jobs", f"blocked {store}", "/s", [f"fresh {store}"], ">=", 0.8))],
    groups: [Row(work, f"{figure} {store}", "/s", [f"ungrouped {store}"], ">=", 0.7)
             for store in STORES for work, figure in (("Drain 100,000 groups", "many"),
                                                      ("Drain beside a full group", "full"))],
    dashboard: [row for store in STORES for row in (
        Row("A screen, 1,000,000 jobs", f"slowest {store}", " ms", [], "<=", 300),
        Row("Drain beside 20 tabs", store, "/s", [f"no tabs {store}"], ">=", 0.95))],
    growth: [row for store in STORES for row in (
        *(Row("1,000,000 jobs", f"{line}, {store}", " ms", [], "<=", target) for line, target in [
            ("list --tag rare", 100), ("list --queue rare", 100), ("list --state dead", 100),
            ("stats", 100), ("audit --since 1s", 100), ("audit --job 7", 1000)]),
        Row("1,000,000 jobs", f"get beside ten waits, {store}", " ms", [f"get, {store}"], "<=", 2),
        Row("One job in each of 10,000 queues", f"many {store}", "/s", [f"few {store}"], ">=", 0.7),
        Row("Beside 100,000 unserved tasks", f"beside {store}", "/s", [f"alone {store}"],
            ">=", 0.8))],
    transaction: [Row("Beside an open transaction", "last 10 s", "/s", ["first 10 s"], ">=", 0.7)],
}
# These take medians of their own, or minutes.
ONCE = (status, replacement, idle, services, comeback, backlog, dashboard, growth,
        transaction)


def shown(value, unit):
    return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.2f}{unit}"


def report(row, medians):
    """Prints the row, and returns whether it meets its target."""
    score = medians[row.figure]
    if row.peers:
        score /= (max if row.bound == ">=" else min)(medians[peer] for peer in row.peers)
    met = not row.target or (score >= row.target if row.bound == ">=" else score <= row.target)
    against = ", ".join(f"{peer} {shown(medians[peer], row.unit)}" for peer in row.peers)
    verdict = f"{row.bound} {row.target} | {'met' if met else 'MISSED'}" if row.target else "|"
    print(f"| {row.work}, {row.figure} | {shown(medians[row.figure], row.unit)} | {against} | "
          f"{f'{score:.2f}' if row.peers else ''} | {verdict} |", flush=True)
    return met


def measure(testbed, work, rounds):
    figures = collections.defaultdict(list)
    for _ in range(1 if work in ONCE else rounds):
        for name, value in work(testbed):
            figures[name].append(value)
    return {name: statistics.median(values) for name, values in figures.items()}


def main():
    works = {work.__name__: work for work in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1,
                        help="of the number of jobs in the short drains, latency and serial")
    parser.add_argument("work", nargs="*", help=f"any of: {', '.join(works)}")
    args = parser.parse_args()
    if unknown := set(args.work) - set(works):
        parser.error(f"no work is called {unknown.pop()}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print("| Work | Drover | Against | Ratio | Target | |\n|---|---|---|---|---|---|")
    verdicts = []
    with Testbed(args.build.resolve(), args.scale) as testbed:
        for name in args.work or works:
            medians = measure(testbed, works[name], args.rounds)
            verdicts += [report(row, medians) for row in ROWS[works[name]]]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
