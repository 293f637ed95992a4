"""Runs Drover and its peers in turns, and prints medians and ratios against the targets.

It needs the machine to itself, and about a quarter of an hour.
docs/performance.md explains each row.
"""

import argparse
import collections
import signal
import statistics
import sys
from pathlib import Path

import ours
import peers
from rig import Rig

STORES = ("sqlite", "postgres")
MANY, COMMANDS, MILLION = 100_000, 5000, 1_000_000


def noop(rig):
    yield "pg-boss", peers.drain_rate(rig, "boss", "noop", MANY, 1)
    yield "sqlite", ours.noop_rate(rig, "sqlite", MANY)
    yield "graphile-worker", peers.drain_rate(rig, "graphile", "noop", MANY, 2)
    yield "postgres", ours.noop_rate(rig, "postgres", MANY)


def commands(rig):
    yield "xargs", peers.xargs_rate(COMMANDS)
    yield "sqlite", ours.command_rate(rig, "sqlite", COMMANDS)
    yield "xargs -P16", peers.xargs_rate(COMMANDS, 16)
    yield "sqlite, 16 slots", ours.command_rate(rig, "sqlite", COMMANDS, 16)
    yield "graphile-worker", peers.drain_rate(rig, "graphile", "command", COMMANDS, 2)
    yield "postgres", ours.command_rate(rig, "postgres", COMMANDS)


def latency(rig):
    yield "graphile-worker", peers.graphile_latency_ms(rig, 100)
    yield "a lone commit", peers.lone_commit_ms(rig, 100)
    for store in STORES:
        yield store, ours.latency_ms(rig, store, 100)


def serial(rig):
    yield "one-row commits", peers.commit_rate(rig, 5000)
    yield "sqlite", ours.serial_rate(rig, 5000)


def batch(rig):
    yield "graphile-worker", peers.graphile_bulk_rate(rig, MANY)
    for store in STORES:
        yield store, ours.batch_rate(rig, store, MANY)


def process(rig):
    yield "tsp", peers.tsp_ms(rig)
    yield "sqlite", ours.submit_ms(rig)


def status(rig):
    yield "sv status", peers.sv_status_ms(rig)
    yield "sqlite", ours.status_ms(rig, MILLION)


def replacement(rig):
    yield "runit", peers.runit_replacement_ms(rig, 9)
    yield "sqlite", ours.replacement_ms(rig, 15)


def idle(rig):
    yield from zip(("PSS", "wake-ups"), ours.idle(rig, 20))


def backlog(rig):
    for store in STORES:
        for turn in range(4):
            yield f"fresh {store}", ours.noop_rate(rig, store, MANY)
            yield f"blocked {store}", ours.past_blocked_rate(rig, store, MANY)
            if turn == 1:
                yield from zip((store, f"RSS {store}"), ours.backlog(rig, store, MILLION, 3 * MANY))


def transaction(rig):
    yield from zip(("first 10 s", "last 10 s"), ours.beside_transaction(rig, 120, 10))


# A row's ratio is to the best of its peers; with none, the target is for the figure itself.
# A row without a target is there to explain its neighbour.
Row = collections.namedtuple("Row", "work figure unit peers bound target")
QUEUES = ("pg-boss", "graphile-worker")
ROWS = {
    noop: [Row("Drain 100,000 noop jobs", "sqlite", "/s", QUEUES, ">=", 2),
           Row("Drain 100,000 noop jobs", "postgres", "/s", QUEUES, ">=", 1.2)],
    commands: [Row("Drain 5,000 commands", "sqlite", "/s", ["xargs"], ">=", 1.2),
               Row("Drain 5,000 commands", "sqlite, 16 slots", "/s", ["xargs -P16"], ">=", None),
               Row("Drain 5,000 commands", "postgres", "/s", QUEUES[1:], ">=", 1.3)],
    latency: [Row("Submit to start", "sqlite", " ms", QUEUES[1:], "<=", 0.25),
              Row("Submit to start", "sqlite", " ms", ["a lone commit"], "<=", None),
              Row("Submit to start", "postgres", " ms", QUEUES[1:], "<=", 0.5)],
    serial: [Row("Submits one at a time", "sqlite", "/s", ["one-row commits"], ">=", 0.6)],
    batch: [Row("submit --batch of 100,000", "sqlite", "/s", QUEUES[1:], ">=", 2),
            Row("submit --batch of 100,000", "postgres", "/s", QUEUES[1:], ">=", 1)],
    process: [Row("One droverctl submit", "sqlite", " ms", ["tsp"], "<=", 2)],
    status: [Row("droverctl status, 1,000,000 jobs", "sqlite", " ms", ["sv status"], "<=", 3)],
    replacement: [Row("Replace a killed worker", "sqlite", " ms", ["runit"], "<=", 3)],
    idle: [Row("Idle", "PSS", " MiB", [], "<=", 10), Row("Idle", "wake-ups", "/s", [], "<=", 3)],
    backlog: [row for store in STORES for row in (
        Row("Drain with a backlog", store, "/s", [f"fresh {store}"], ">=", 0.8),
        Row("Drain with a backlog", f"RSS {store}", " MiB", [], "<=", 48),
        Row("Drain beside 100,000 jobs", f"blocked {store}", "/s", [f"fresh {store}"], ">=", 0.8))],
    transaction: [Row("Beside an open transaction", "last 10 s", "/s", ["first 10 s"], ">=", 0.7)],
}
# These take medians of their own, or minutes.
ONCE = (status, replacement, idle, backlog, transaction)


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


def measure(rig, work, rounds):
    figures = collections.defaultdict(list)
    for _ in range(1 if work in ONCE else rounds):
        for name, value in work(rig):
            figures[name].append(value)
    return {name: statistics.median(values) for name, values in figures.items()}


def main():
    works = {work.__name__: work for work in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("work", nargs="*", help=f"any of: {', '.join(works)}")
    args = parser.parse_args()
    if unknown := set(args.work) - set(works):
        parser.error(f"no work is called {unknown.pop()}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print("| Work | Drover | Against | Ratio | Target | |\n|---|---|---|---|---|---|")
    verdicts = []
    with Rig(args.build.resolve()) as rig:
        for name in args.work or works:
            medians = measure(rig, works[name], args.rounds)
            verdicts += [report(row, medians) for row in ROWS[works[name]]]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
