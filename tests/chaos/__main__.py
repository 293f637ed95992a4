"""Runs jobs while it breaks things, then accounts for every job.  See docs/reliability.md."""

import argparse
import collections
import itertools
import json
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))

import disk  # noqa: E402
import services  # noqa: E402
from checks import CHECKS, FINAL  # noqa: E402
from clients import Clients, ask  # noqa: E402
from cluster import Cluster  # noqa: E402
from doctor import Doctor  # noqa: E402
from evidence import Evidence  # noqa: E402
from faults import Saboteur  # noqa: E402
from harness import processes, programs, wait_until  # noqa: E402

STUCK = 60  # seconds without progress, once the faults have ended


class Run:
    def __init__(self, options, cluster):
        self.options = options
        self.cluster = cluster
        self.over = threading.Event()
        self.clients = Clients(cluster, self.over)
        self.saboteur = Saboteur(cluster, self.over)
        self.doctor = Doctor(cluster, self.over)
        self.problems = []
        self.threads = []

    def chance(self):
        return random.Random(f"{self.options.seed}/{len(self.threads)}")

    def actor(self, function, *args):
        def act(chance):
            try:
                function(chance, *args)
            except Exception:
                self.problems.append(traceback.format_exc())
                self.over.set()

        self.threads.append(threading.Thread(target=act, args=[self.chance()], daemon=True))
        self.threads[-1].start()

    def jobs_wanted(self):
        """They are spread over the faults."""
        return self.options.jobs * min((len(self.saboteur.log) + 5) / self.options.faults, 1)

    def storm(self):
        for host in self.cluster.hosts:
            self.actor(self.doctor.keep_asking, host)
            self.actor(self.clients.submit_bulk, host, self.jobs_wanted)
        for host in itertools.islice(itertools.cycle(self.cluster.hosts), 3):
            self.actor(self.clients.submit_mix, host)
        if self.cluster.postgres:
            self.actor(self.clients.submit_in_sql)
        self.actor(self.clients.cancel_some)
        self.actor(self.clients.keep_answering_gates)
        for _ in range(2):
            self.actor(self.clients.keep_sending_events)
        self.saboteur.stop_all_work(self.chance(), self.options.stoppages, self.doctor)
        for host in self.cluster.hosts:
            self.actor(self.saboteur.harass_host, host)
            self.actor(services.harass, host, self.cluster.records, self.over)
        if self.cluster.postgres:
            self.actor(self.saboteur.harass_postgres)
        progress, progress_at = None, time.monotonic()
        while not self.over.wait(0.2):
            self.cluster.reap()
            if progress != self.clients.acknowledged:
                progress, progress_at = self.clients.acknowledged, time.monotonic()
            assert time.monotonic() < progress_at + 2 * STUCK, "no job is being accepted"
            if progress >= self.options.jobs and len(self.saboteur.log) >= self.options.faults:
                self.over.set()
        for thread in self.threads:
            thread.join()

    def settle(self):
        """With no more faults and no help, every job must finish.  Returns status's counts."""
        host, chance = self.cluster.hosts[0], self.chance()
        for name in ("tick-all", "tick-skip", "tick-queue"):
            wait_until(lambda: ask(host, "schedule.pause", name=name).get("paused"), STUCK)
        wait_until(lambda: "error" not in ask(host, "queue.resume", queue="held"), STUCK)
        fewest, fewest_at = None, None
        while True:
            self.clients.answer_gates(chance)
            self.clients.send_events(chance)
            counts = sum((collections.Counter(queue["jobs"])
                          for queue in ask(host, "queue.list").get("queues", [])),
                         collections.Counter())
            left = sum(count for state, count in counts.items() if state not in FINAL)
            if counts and left == 0:
                return counts
            if fewest is None or 0 < left < fewest:
                fewest, fewest_at = left or sys.maxsize, time.monotonic()
            if time.monotonic() > fewest_at + STUCK:
                self.problems.append(f"jobs are stuck: {ask(host, 'why')}")
                return counts
            time.sleep(0.1)

    def finish(self):
        for host in self.cluster.hosts:
            self.problems += services.not_running(host)
        counts = self.settle()
        still_failing = self.doctor.last_word()
        self.cluster.stop_remote_worker()
        left = [line for line in self.cluster.strangers() if "drover" not in Path(line[0]).name
                and line[0] != "/proc/self/exe" and line != services.PROCESS
                and "/alert." not in line[-1]]
        for host in self.cluster.hosts:
            host.shut_down()
        left += self.cluster.strangers()
        return Evidence(self.cluster, self.clients, self.saboteur.log, counts, left,
                        self.doctor.log, still_failing)

    def judge(self, evidence):
        for check in CHECKS:
            try:
                found = list(check(evidence))
            except LookupError:
                found = [f"the records do not fit together\n{traceback.format_exc()}"]
            self.problems += [f"{check.__name__}: {each}" for each in found[:5]]
            if found[5:]:
                self.problems.append(f"{check.__name__}: and {len(found) - 5} more")


def tally(words):
    counts = collections.Counter(words)
    parts = ", ".join(f"{count} {word}" for word, count in counts.most_common())
    return f"{counts.total()} ({parts})"


def describe(e):
    print("  jobs:", tally(job.state for job in e.jobs.values()))
    print("  attempts:", tally(a.outcome for a in itertools.chain(*e.attempts.values())))
    print("  processes started:", sum(note.what == "start" for note in e.journal))
    print("  services started:", tally(note.service for note in e.service_notes))
    print("  ticks:", tally("fired" if run.job_id else "skipped" for run in e.runs))
    print("  submits:", tally(s["answer"].get("error", "answered") for s in e.submits.values()))
    print("  orders:", tally(order["method"] for order in e.orders))
    print("  flows:", tally(job.state for job in e.jobs.values() if job.name == "flow"))
    print("  remote attempts:", tally(a.outcome for job in e.jobs.values() if job.name == "remote"
                                      for a in e.attempts[job.id]))
    print("  events:", tally(event["answer"].get("error", "taken") for event in e.events))
    print("  faults:", tally(fault["fault"] for fault in e.faults))


def keep(scratch, run):
    """The disks end with this process, so what is on them is copied."""
    kept = Path(tempfile.mkdtemp(prefix="drover-chaos-failed."))
    shutil.copytree(scratch, kept, dirs_exist_ok=True, symlinks=True,
                    ignore=shutil.ignore_patterns("*.sock", ".s.PGSQL.*", "ballast", "job.*"))
    (kept / "ledger.json").write_text(json.dumps(
        dict(faults=run.saboteur.log, orders=run.clients.orders, submits=run.clients.submits,
             events=run.clients.events)))
    return kept


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/chaos", description=__doc__)
    parser.add_argument("store", choices=["sqlite", "postgres"])
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("--jobs", type=int, default=3000, help="at least this many")
    parser.add_argument("--faults", type=int, default=30, help="at least this many")
    parser.add_argument("--stoppages", type=int, default=1,
                        help="how often all work is stopped until doctor says why")
    return parser.parse_args()


def main():
    options, began = parse_options(), time.monotonic()
    print(f"chaos on {options.store}, seed {options.seed}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    processes.adopt_orphans()
    programs.BUILD = options.build.resolve()
    try:
        disk.enter_namespace()
    except OSError as error:
        sys.exit(f"cannot make a mount namespace for the disks that it fills: {error.strerror}")
    with tempfile.TemporaryDirectory(prefix="drover-chaos.") as name:
        scratch = Path(name).resolve()
        scratch.chmod(0o755)
        (scratch / "reports").mkdir()
        run = Run(options, Cluster(scratch, options.store))
        try:
            run.cluster.start()
            run.storm()
            if not run.problems:
                describe(evidence := run.finish())
                run.judge(evidence)
        except (Exception, KeyboardInterrupt):
            run.problems.append(traceback.format_exc())
        run.over.set()
        for thread in run.threads:
            thread.join()
        run.cluster.close()
        run.problems += programs.sanitizer_reports(scratch)
        kept = run.problems and keep(scratch, run)
        for each in run.cluster.disks:
            each.close()
    if run.problems:
        sys.exit("\n".join([*run.problems, f"FAILED on {options.store}; the evidence is in {kept}",
                            f"Repeat it: make chaos-{options.store} CHAOS_FLAGS='--seed "
                            f"{options.seed} --jobs {options.jobs} --faults {options.faults} "
                            f"--stoppages {options.stoppages}'"]))
    print(f"  all {len(CHECKS)} checks passed, in {time.monotonic() - began:.0f} s")


main()
