"""Memory and descriptors do not grow with the history.  usage: soak.py STORE BUILD-DIR JOBS"""

import os
import sys
import tempfile
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))

from harness import Client, Drover, Postgres, processes, programs  # noqa: E402

ROUNDS = 10
WARM = 3  # rounds, in which the caches fill
BATCH = 5000
SLACK = 4 << 20  # at a million jobs, six bytes for each


def batch(host, number):
    """Mostly noop, on a new connection, under names, keys and locks that never come again."""
    others = [dict(argv=["echo", "hello"]), dict(shell="exit 1", max_attempts=1),
              dict(task="noop", lock=f"lock{number}"), dict(task="noop", delay_ms=1),
              dict(task="noop", idempotency_key=f"key{number}", max_waiting=1)] * 2
    with Client(host.dir, timeout=300) as client:
        client.call_many("submit", [keys | dict(name=f"name{number}") for keys in others])
        last = client.call_many("submit", [dict(name="noop")] * BATCH)[-1]["id"]
        client.call("wait", id=last)
        client.call("get", id=last)
        client.call("list")


def measure(pid):
    process = psutil.Process(pid)
    return process.memory_info().rss, process.num_fds()


def soak(host, jobs):
    host.start("--allow-shell-jobs", "--concurrency", 500)
    pids = dict(supervisor=host.pid, worker=host.worker_pids()[0])
    samples, batches = [], -(-jobs // ROUNDS // BATCH)
    for each in range(ROUNDS):
        for number in range(batches):
            batch(host, each * batches + number)
        counts = host.status()["jobs"]
        samples.append({name: measure(pid) for name, pid in pids.items()})
        print(f"{counts['completed']:9} completed:", "; ".join(
            f"{name} {memory / 2**20:.1f} MiB, {fds} descriptors"
            for name, (memory, fds) in samples[-1].items()), flush=True)
    host.stop()
    for name in pids:
        memory, fds = zip(*(sample[name] for sample in samples))
        assert min(memory[-2:]) <= max(memory[:WARM]) + SLACK, f"the {name}'s memory grows"
        # A connection or two may not be closed yet.
        assert min(fds[-2:]) <= max(fds[:WARM]) + 2, f"the {name}'s descriptors grow"


def main(store, build, jobs):
    print(f"soak on {store}", flush=True)
    processes.adopt_orphans()
    programs.BUILD = Path(build).resolve()
    with tempfile.TemporaryDirectory(prefix="drover-soak.") as name:
        os.chmod(name, 0o755)
        os.environ["TEST_SERVERS_DIR"] = name
        try:
            url = Postgres().start().url() if store == "postgres" else None
            soak(Drover(Path(name), url=url), int(jobs))
        finally:
            processes.kill_descendants()


main(*sys.argv[1:])
