"""A power cut after every word that the supervisor says.

strace records the supervisor's system calls.  They are replayed onto a disk that keeps only what
was flushed, and at each message that it sends, SQLite must find on that disk what the message
promises.
"""

import collections
import contextlib
import re
import sqlite3

import msgpack
import pytest

from harness import RpcError, kill, program, wait_until
from harness.rpc import pack

CALLS = "pwrite64,ftruncate,fsync,fdatasync,write,writev,sendto,sendmsg"
HEX = r"((?:\\x..)*)"
RESULT = 1 << 20  # plus the job's id, numbers the request that reports its result


def unhex(text):
    return bytes.fromhex(text.replace("\\x", ""))


def system_calls(trace):
    """(name, file, data, last argument, result): a socket's as it begins, a file's as it ends."""
    begun = {}
    for line in trace.read_text().splitlines():
        thread, text = line.split(maxsplit=1)
        resumed = text.startswith("<...")
        if resumed:
            text = begun.pop(thread) + text.partition("resumed>")[2]
        elif text.endswith("<unfinished ...>"):
            begun[thread] = text.removesuffix(" <unfinished ...>")
        if not (call := re.match(rf"(\w+)\(\d+<{HEX}>", text)):
            continue
        file, data = unhex(call[2]).decode(), unhex("".join(re.findall(f'"{HEX}"', text)))
        if file.startswith("socket:"):
            if not resumed:
                yield "send", file, data, None, None
        elif end := re.search(r"(\d*)\) += (-?\d+)", text):
            yield call[1], file.rpartition("/")[2], data, int(end[1] or 0), int(end[2])


class Disk:
    """Like Linux, it forgets the writes of a flush that failed."""

    def __init__(self, scratch, store):
        self.scratch = scratch
        self.flushed = {"drover.db": bytearray(store), "drover.db-wal": bytearray()}
        self.cached = collections.defaultdict(list)

    def apply(self, call, file, data, offset, result):
        if call in ("fsync", "fdatasync"):
            for change in self.cached.pop(file, []):
                if result == 0:
                    self._store(self.flushed[file], *change)
        elif file in self.flushed and result >= 0:
            self.cached[file].append((offset, data[:result] if call == "pwrite64" else None))

    @staticmethod
    def _store(image, offset, data):
        image += bytes(max(offset - len(image), 0))
        image[offset:None if data is None else offset + len(data)] = data or b""

    def state_after_a_power_cut(self, job):
        for file, image in self.flushed.items():
            (self.scratch / file).write_bytes(image)
        with contextlib.closing(sqlite3.connect(self.scratch / "drover.db")) as db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute("SELECT max(state) FROM job WHERE id = ?", [job]).fetchone()[0]


def promise(message):
    """(kind, job, the states that it may be in), if the message promises anything."""
    match message:
        case [1, _, None, {"id": job, "coalesced": False}]:
            return "submit", job, ("waiting", "running", "completed")
        case [2, "job.run", [{"id": job}]]:
            return "claim", job, ("running",)
        case [1, number, None, {}] if number > RESULT:
            return "result", number - RESULT, ("completed",)
    return None


def promises_kept(trace, scratch, store):
    disk, kept = Disk(scratch, store), collections.Counter()
    streams = collections.defaultdict(msgpack.Unpacker)
    for call, file, data, *rest in system_calls(trace):
        if call != "send":
            disk.apply(call, file, data, *rest)
            continue
        streams[file].feed(data)
        for kind, job, states in filter(None, map(promise, streams[file])):
            assert disk.state_after_a_power_cut(job) in states, f"the {kind} of job {job}"
            kept[kind] += 1
    return kept


def submit_all(drover, faulty):
    """In pairs, which may share a commit, until enough are stored and enough have failed."""
    client, ids, errors = drover.client(), [], []
    while len(ids) < 12 or faulty and len(errors) < 3:
        assert len(ids) < 200, "every submit is acknowledged, whatever the disk says"
        for number in [client.send("submit", name="noop") for _ in range(2)]:
            try:
                ids.append(client.reply(number)["id"])
            except RpcError as error:
                errors.append(error.code)
    return len(ids), errors


def work(drover, jobs):
    worker, stored = drover.client(), 0
    worker.call("worker.hello", version=1, slots=2, kinds=["noop"])
    while stored < jobs:
        match worker.receive():
            case [2, "job.run", [job]]:
                result = dict(id=job["id"], attempt=job["attempt"], outcome="succeeded")
                worker.sock.sendall(pack([0, RESULT + job["id"], "job.done", [result]]))
            case [1, _, error, _]:
                assert error is None
                stored += 1


# strace counts each thread's calls, so these fall on the store's thread after its first commits.
@pytest.mark.parametrize("fault, error", [
    (None, None),
    ("fdatasync:error=EIO:when=9+2", "outcome_unknown"),
    ("pwrite64:error=EIO:when=90+61", "store_unavailable"),
    ("pwrite64:error=ENOSPC:when=90+61", "store_unavailable"),
], ids=["healthy", "flushes fail", "writes fail", "disk full"])
def test_nothing_is_acknowledged_before_it_is_flushed(drover, scratch, fault, error):
    drover.start("--no-worker").stop()  # making the tables takes more writes than a fault leaves
    trace, store = scratch / "trace", (drover.dir / "drover.db").read_bytes()
    strace = drover.spawn("strace", "-f", "-qq", "-y", "-xx", "-s", 1 << 16, "-o", trace,
                          "-e", f"trace={CALLS}", *["-e", f"inject={fault}"] * bool(fault),
                          program("drover-supervisord"), "--no-worker")
    wait_until(lambda: strace.poll() is not None or drover.answers())
    assert strace.poll() is None, strace.stderr.read()
    jobs, errors = submit_all(drover, bool(fault))
    work(drover, jobs)
    kill(drover.pid)
    strace.wait()

    assert promises_kept(trace, scratch, store) == dict(submit=jobs, claim=jobs, result=jobs)
    assert set(errors) == {error} - {None}
