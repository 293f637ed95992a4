"""All that a run leaves behind, read without Drover's help."""

import collections
import contextlib
import json
import sqlite3

import services

TABLES = dict(
    job="id, name, queue, state, attempt, lock_key, idem_key, schedule, run_at, created_at, "
    "finished_at, spec, parent_id, group_key",
    attempt="job_id, number, host, outcome, started_at, finished_at, stdout, error",
    lock="lock_key, job_id",
    alert_event="event",
    outbox="message",
    run="schedule, tick, job_id, skipped, last_tick",
)

Note = collections.namedtuple("Note", "job attempt what")


def read_table(cluster, table):
    row = collections.namedtuple(table, TABLES[table])
    if cluster.database:
        return [row(*cells)
                for cells in cluster.database.sql(f"SELECT {TABLES[table]} FROM drover.{table}")]
    with contextlib.closing(sqlite3.connect(cluster.hosts[0].dir / "drover.db")) as db:
        assert table != "job" or db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [row(*cells) for cells in db.execute(f"SELECT {TABLES[table]} FROM {table}")]


def read_audit(host):
    """A crash or a full disk can tear a line."""
    lines = []
    for path in sorted(host.dir.glob("audit/jobs-*.jsonl")):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                lines.append(json.loads(line))
    return lines


def group(items, key):
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Evidence:
    def __init__(self, cluster, clients, faults, counts, left, doctor, still_failing):
        self.submits, self.orders, self.faults = clients.submits, clients.orders, faults
        self.events = clients.events
        self.counts = counts  # what status said at the end
        self.left = left  # processes, after all had finished and after the stop
        self.doctor, self.still_failing = doctor, still_failing
        self.jobs = {job.id: job for job in read_table(cluster, "job")}
        self.specs = {job.id: json.loads(job.spec) for job in self.jobs.values()}
        self.attempts = group(sorted(read_table(cluster, "attempt"), key=lambda a: a.number),
                              lambda attempt: attempt.job_id)
        self.locks = read_table(cluster, "lock")
        self.runs = read_table(cluster, "run")
        self.alerts = cluster.alerts()
        self.unsent_events = read_table(cluster, "alert_event")
        self.unsent_messages = read_table(cluster, "outbox")
        self.audit = {host.name: read_audit(host) for host in cluster.hosts}
        self.journal = [Note(int(job), int(attempt), what) for job, attempt, what in
                        map(str.split, (cluster.records / "journal").read_text().splitlines())]
        self.notes = group(self.journal, lambda note: note.job)
        self.service_notes = services.read_notes(cluster.records)
        self._orders = group(self.orders, lambda order: (order["method"], order["id"]))

    def may_have(self, method, job):
        """Whether a client asked for this, and was not told that nothing was changed."""
        return any(order["answer"].get("error") in (None, "outcome_unknown", "timeout")
                   for order in self._orders.get((method, job), []))
