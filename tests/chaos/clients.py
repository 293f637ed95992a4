"""The clients, and their ledger of what they asked and what they were told."""

import collections
import contextlib
import fcntl
import itertools
import json
import time
from pathlib import Path

import psycopg2

from harness import Client, RpcError

JOB = str(Path(__file__).with_name("job.sh").resolve())
CAP = 3  # --max-waiting and --max-pending in the queue "held", which is paused until the end
NAP = 500  # ms that a flow sleeps in job.sh
LARGE = "x" * 1_000_000
UNFINISHED = ["waiting", "delayed", "blocked", "running"]  # and not at a gate
UNKNOWN = dict(error="outcome_unknown")
NOOP = dict(task="noop", max_stalled=1000)


def ask(host, method, /, **keys):
    """The result, {error: code}, or UNKNOWN if the connection broke."""
    try:
        return host.call(method, **keys)
    except RpcError as error:
        return dict(error=error.code, message=error.message)
    except (OSError, EOFError):
        return UNKNOWN


class Clients:
    """
    submits  {token: {request, host, at, answer, answered_at}}; the token is also the job's params
    orders   [{method, id, answer}] for each cancel, retry, approve and reject
    events   [{id, name, value, answer}] for each send
    """

    def __init__(self, cluster, over):
        self.cluster = cluster
        self.over = over
        self.submits = {}
        self.orders = []
        self.events = []
        self.acknowledged = 0
        self._tokens = itertools.count(1)
        self._recent = collections.deque(maxlen=20)

    def _enter(self, request, host):
        token = next(self._tokens)
        self.submits[token] = dict(request=request, host=host and host.name, at=time.time(),
                                   answer=UNKNOWN)
        return self.submits[token], request | dict(params=token)

    def _command(self, name, work="sleep", seconds=0.02, **keys):
        """A group of the queue "fair" runs one job at a time, so the job treats it as a lock."""
        argv = ["/bin/sh", JOB, str(self.cluster.records), keys.get("lock", keys.get("group", "")),
                "2" if keys.get("queue") == "limited" else "", work, str(seconds)]
        return dict(name=name, argv=argv, host="any", max_stalled=1000, backoff_delay_ms=50) | keys

    def _choose(self, chance):
        """Keys and names change each second, so that clients contend for the new ones."""
        second, lock = int(time.time()), f"k{chance.randrange(3)}"
        work = chance.choice(["sleep", "scatter", "flaky"])
        place, recent = chance.random(), list(self._recent)
        group = f"g{chance.randrange(3)}"
        parents = recent[int(place * len(recent)):][:2]
        weighted = [
            (4, self._command("plain", work)),
            (2, self._command("long", "scatter", round(chance.uniform(1, 4), 1))),
            (1, self._command("failing", "fail", max_attempts=2)),
            (1, self._command("overdue", "scatter", 3600, timeout_ms=200, max_attempts=1)),
            (2, self._command("once", seconds=0.3, at_most_once=True)),
            (6, self._command("locked", work, 0.1, lock=lock, priority=chance.randrange(2))),
            (2, self._command("sole", seconds=0.1, lock="sole", on_conflict="reject")),
            (4, self._command("limited", work, 0.1, queue="limited")),
            (1, self._command("gated", "gate", max_attempts=1000)),
            (3, self._command("dependent", after=parents, **{"lock": lock} if place < 0.3 else {})),
            (1, self._command("delayed", delay_ms=500)),
            (0.3, self._command("large", stdin=LARGE)),
            (4, self._command("fair", work, 0.1, queue="fair", group=group)),
            (3, self._command("flow", "flow", queue="flows", max_attempts=1000,
                              **{"lock": "flow"} if place < 0.2 else {})),
            (3, NOOP | dict(name="paced", queue="paced", group=group,
                            **{"expires_ms": 300} if place < 0.3 else {})),
            (2, NOOP | dict(name="debounced", debounce_key=group, debounce_ms=200)),
            (3, NOOP | dict(name=f"debounced{second}", queue="held", debounce_ms=200)),
            (2, dict(name="remote", queue="remote", max_stalled=1000, backoff_delay_ms=50)),
            (2, NOOP | dict(name="rated", queue="rated")),
            (4, NOOP | dict(name="keyed", idempotency_key=f"key{second}")),
            (4, NOOP | dict(name=f"capped{second // 3}", queue="held", max_waiting=CAP)),
            (3, NOOP | dict(name=f"full{second // 3}", queue="held", max_pending=CAP,
                            on_full="reject")),
        ]
        weights, requests = zip(*weighted)
        return chance.choices(requests, weights)[0]

    def _backlog(self, host):
        """{(queue, state): count}"""
        return collections.Counter({(queue["queue"], state): count
                                    for queue in ask(host, "queue.list").get("queues", [])
                                    for state, count in queue["jobs"].items()})

    def _pipeline(self, host, requests):
        entries = {}
        with contextlib.suppress(OSError, EOFError), Client(host.dir) as client:
            for request in requests:
                entry, keys = self._enter(request, host)
                entries[client.send("submit", **keys)] = entry
            while entries:
                _, number, error, result = client.receive()
                entry = entries.pop(number)
                entry["answer"] = dict(error=error["code"], message=error["message"]) if error \
                    else result
                entry["answered_at"] = time.time()
                if error or result["duplicate"] or result["coalesced"]:
                    continue
                self.acknowledged += 1
                if "argv" in entry["request"]:
                    self._recent.append(result["id"])

    def submit_mix(self, chance, host):
        def has_room(request):
            queue = request.get("queue", "default")
            state = "blocked" if request.keys() & {"lock", "after"} else "waiting"
            if queue == "flows":
                return sum(backlog[queue, state] for state in UNFINISHED) < 10
            return queue == "held" or backlog[queue, state] < (2 if queue == "remote" else 10)

        while not self.over.wait(chance.uniform(0, 1)):
            backlog = self._backlog(host)
            self._pipeline(host, filter(has_room, [self._choose(chance) for _ in range(15)]))

    def _ask_sql(self, call, *args):
        try:
            said = self.cluster.database.value(f"SELECT drover.{call}", *args)
        except psycopg2.Error:
            return UNKNOWN
        return dict(error=said["error"]["code"]) if "error" in said else said

    def submit_in_sql(self, chance):
        """As an application does, in contention with the supervisors."""
        while not self.over.wait(chance.uniform(0, 0.2)):
            request = self._choose(chance)
            if "task" in request and request["name"] != "rated":
                entry, keys = self._enter(request, None)
                entry["answer"] = self._ask_sql("submit(%s)", json.dumps(keys))
                entry["answered_at"] = time.time()

    def submit_bulk(self, chance, host, wanted):
        """wanted() is how many there should be by now."""
        while not self.over.wait(0.05):
            if self._backlog(host)["bulk", "waiting"] < 2000:
                count = chance.randrange(400 if self.acknowledged < wanted() else 5)
                self._pipeline(host, [NOOP | dict(name="bulk", queue="bulk")] * count)

    def _order(self, chance, method, job):
        order = dict(method=method, id=job, answer=UNKNOWN)
        self.orders.append(order)
        order["answer"] = ask(chance.choice(self.cluster.hosts), method, id=job)
        return order

    def _has_processes(self, job):
        with open(self.cluster.records / f"job.{job}", "a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def cancel_some(self, chance):
        seen = set()
        while not self.over.wait(chance.uniform(0, 1)):
            if not (fresh := [job for job in list(self._recent) if job not in seen]):
                continue
            seen.add(job := chance.choice(fresh))
            order = self._order(chance, "cancel", job)
            if "error" not in order["answer"]:
                order["left_processes"] = self._has_processes(job)
            if chance.random() < 0.4:
                self._order(chance, "retry", job)

    def answer_gates(self, chance):
        for job in ask(chance.choice(self.cluster.hosts), "list", state="paused").get("jobs", []):
            self._order(chance, "approve" if chance.random() < 0.8 else "reject", job["id"])

    def keep_answering_gates(self, chance):
        while not self.over.wait(0.5):
            self.answer_gates(chance)

    def send_events(self, chance):
        """At random, so that some come early, some twice, and some too late."""
        host = chance.choice(self.cluster.hosts)
        for job in ask(host, "list", queue="flows", state=UNFINISHED).get("jobs", []):
            maybe = "maybe" if job["state"] == "blocked" else None  # near its timeout, or past it
            if not (name := chance.choice(["sure", maybe, maybe, None])):
                continue
            keys = dict(id=job["id"], name=name, value=str(next(self._tokens)))
            in_sql = self.cluster.database and chance.random() < 0.3
            answer = self._ask_sql("send(%s, %s, %s)", *keys.values()) if in_sql else \
                ask(host, "send", **keys)
            self.events.append(keys | dict(answer=answer))

    def keep_sending_events(self, chance):
        while not self.over.wait(chance.uniform(0, 1.5)):
            self.send_events(chance)
