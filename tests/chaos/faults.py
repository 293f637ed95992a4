"""The faults.  Each is done and undone by one call, which returns False if it found no target.

A host suffers one fault at a time, since a host that is frozen as a whole is outside the promises.
Faults of different hosts and of the database fall together.
"""

import contextlib
import itertools
import shutil
import signal
import time

import psutil
import psycopg2

from cluster import LEASE, REFUSABLE, REFUSAL
from harness import kill, kill_tree, processes, wait_until

KEEPER, WORKER, GATEWAY = "drover-keeper", "drover-workerd", "drover-gateway"


def pause(chance):
    """Mostly brief; one in four outlasts a lease."""
    time.sleep(LEASE + chance.uniform(0, 1.5) if chance.random() < 0.25 else chance.uniform(0, 0.6))


def one_of(host, name, chance):
    """A keeper that has a job is preferred."""
    pids = host.named(name)
    pids = [pid for pid in pids if name == KEEPER and processes.children(pid)] or pids
    place = chance.random()
    return pids and pids[int(place * len(pids))]


def hold_still(pid, chance):
    kill(pid, signal.SIGSTOP)
    pause(chance)
    kill(pid, signal.SIGCONT)


def kill_keeper(host, chance):
    return bool(pid := one_of(host, KEEPER, chance)) and kill(pid)


def kill_worker(host, chance):
    return bool(pid := one_of(host, WORKER, chance)) and kill(pid)


def kill_worker_and_keepers(host, chance):
    if not (pid := one_of(host, WORKER, chance)):
        return False
    doomed = {pid, *host.named(KEEPER)}
    kill_tree(pid, keep=lambda each: each not in doomed)


def stop_keeper(host, chance):
    return bool(pid := one_of(host, KEEPER, chance)) and hold_still(pid, chance)


def stop_worker(host, chance):
    return bool(pid := one_of(host, WORKER, chance)) and hold_still(pid, chance)


def gateway_of(host):
    """It outlives supervisors, so it need not be a descendant of this one."""
    for pid in host.processes():
        with contextlib.suppress(psutil.Error):
            if psutil.Process(pid).name() == GATEWAY:
                return pid
    return None


def kill_gateway(host, chance):
    return bool(pid := gateway_of(host)) and kill(pid)


def stop_gateway(host, chance):
    return bool(pid := gateway_of(host)) and hold_still(pid, chance)


def stop_supervisor(host, chance):
    hold_still(host.supervisor.pid, chance)


def kill_supervisor(host, chance):
    host.supervisor.kill()
    host.supervisor.wait()
    if chance.random() < 0.3:
        pause(chance)
    host.boot()


def kill_host(host, chance):
    host.crash()
    host.supervisor.wait()
    host.boot()


def kill_all_but_jobs(host, chance):
    host.crash(jobs_too=False)
    host.supervisor.wait()
    host.boot()


def stop_and_start(host, chance):
    host.shut_down()
    host.boot()


def restart(host, chance):
    def last_start():
        with contextlib.suppress(OSError, EOFError):
            return host.status()["last_start"]

    before = last_start()
    host.supervisor.send_signal(signal.SIGUSR2)
    wait_until(lambda: last_start() not in (None, before), 60)


def reload(host, chance):
    """With a change that makes it replace workers."""
    text = (host.dir / "drover.conf").read_text()
    host.configure(text.replace("concurrency = 6", "concurrency = 7") if "concurrency = 6" in text
                   else text.replace("concurrency = 7", "concurrency = 6"))
    host.supervisor.send_signal(signal.SIGHUP)


def fill_disk(host, chance):
    with host.disk.full():
        pause(chance)


def slow_disk(victim, chance):
    """The victim is a host or, for PostgreSQL's disk, the cluster."""
    with victim.stall.hold("flushes", chance.uniform(0.01, 0.05)):
        pause(chance)


def hang_disk(victim, chance):
    with victim.stall.hold("flushes"):
        pause(chance)


def refuse_statement(victim, chance):
    with getattr(victim, "cluster", victim).refusing(chance.choice(list(REFUSABLE))):
        pause(chance)


def remove_files(host, chance):
    """As a cleaner of /tmp would."""
    path = host.dir / chance.choice(["drover.sock", "drover.pid", "output"])
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink()
        wait_until(lambda: path.exists() and host.answers())


def narrow_link(host, chance):
    host.link.rate = chance.uniform(0.2e6, 2e6)
    pause(chance)
    host.link.rate = None


def distant_link(host, chance):
    host.link.delay = chance.uniform(0.005, 0.05)
    pause(chance)
    host.link.delay = 0


def cut_link(host, chance):
    host.link.cut()
    pause(chance)
    host.link.restore()


def stall_link(host, chance):
    host.link.silence()
    pause(chance)
    host.link.restore()


def lose_commit(host, chance):
    """Of a batch, not of a heartbeat: either the COMMIT or its reply."""
    return host.link.lose_commit(b"batch", deliver=chance.random() < 0.7).wait(1)


def kill_postgres(cluster, chance):
    kill_tree(cluster.postgres.process.pid)
    cluster.postgres.process.wait()


def stop_postgres(cluster, chance):
    pids = [cluster.postgres.process.pid, *processes.descendants(cluster.postgres.process.pid)]
    for pid in pids:
        kill(pid, signal.SIGSTOP)
    pause(chance)
    for pid in pids:
        kill(pid, signal.SIGCONT)


def restart_postgres(cluster, chance):
    cluster.postgres.stop()


def end_backend(cluster, chance):
    try:
        return bool(cluster.database.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() "
            "AND datname = current_database() ORDER BY random() LIMIT 1"))
    except psycopg2.OperationalError:
        return False


def fill_postgres_disk(cluster, chance):
    with cluster.disks[0].full():
        pause(chance)


# With their weights.
OF_ANY_HOST = {kill_keeper: 6, kill_worker: 5, kill_worker_and_keepers: 2, stop_keeper: 1,
               stop_worker: 1, stop_supervisor: 2, kill_supervisor: 3, kill_host: 1,
               stop_and_start: 1, restart: 2, reload: 2, fill_disk: 1, remove_files: 1}
# Other hosts could take over the jobs before the next start, which the promises do not cover.
OF_A_LONE_HOST = {kill_all_but_jobs: 2, fill_disk: 2, slow_disk: 2, hang_disk: 1,
                  refuse_statement: 2}
OF_A_LINKED_HOST = {cut_link: 2, stall_link: 2, lose_commit: 3, narrow_link: 2, distant_link: 2}
OF_A_GATEWAY = {kill_gateway: 4, stop_gateway: 2}
OF_POSTGRES = {kill_postgres: 2, stop_postgres: 1, restart_postgres: 1, end_backend: 3,
               fill_postgres_disk: 1, slow_disk: 2, hang_disk: 1, refuse_statement: 2}


def stoppages(cluster):
    """Faults that stop all work: (name, a context that holds it, words that name its cause)."""
    owner, cause = (cluster, "PostgreSQL") if cluster.postgres else (cluster.hosts[0], "disk")
    return [("stop_flushes", lambda: owner.stall.hold("flushes"), cause),
            ("stop_starts", lambda: cluster.refusing("starts"), REFUSAL),
            ("stop_results", lambda: cluster.refusing("results"), REFUSAL)]


class Saboteur:
    """`log` has a {fault, host, began, ended} for each, in seconds since the epoch."""

    def __init__(self, cluster, over):
        self.cluster = cluster
        self.over = over
        self.log = []

    def _deal(self, weights, chance, most_rest):
        """From a shuffled deck, so that even a short run has most kinds."""
        while True:
            deck = [fault for fault, weight in weights.items() for _ in range(weight)]
            chance.shuffle(deck)
            for fault in deck:
                if self.over.wait(chance.uniform(0, most_rest)):
                    return
                yield fault, type(chance)(chance.random())

    def _inflict(self, fault, victim, chance, host=None):
        began = time.time()
        if fault(victim, chance) is not False:
            self.log.append(dict(fault=fault.__name__, host=host, began=began, ended=time.time()))

    def stop_all_work(self, chance, times, doctor):
        """Each lasts for longer than doctor may take, unless it and an alert name the cause."""
        deck = chance.sample(stoppages(self.cluster), 3)
        for name, hold, cause in itertools.islice(itertools.cycle(deck), times):
            doctor.wait_for(lambda failures: not failures)
            began = time.time()
            with hold():
                doctor.wait_for(lambda failures: cause in failures)
                doctor.wait_for_alert(cause, began)
            self.log.append(dict(fault=name, host=None, began=began, ended=time.time(),
                                 cause=cause))

    def harass_host(self, chance, host):
        weights = OF_ANY_HOST | (OF_A_LINKED_HOST if host.link else OF_A_LONE_HOST)
        weights |= OF_A_GATEWAY if host.rpc_port else {}
        for fault, own_chance in self._deal(weights, chance, 0.8 if host.link else 0.4):
            code = host.supervisor.poll()
            assert code is None, f"{host.name}'s supervisor ended by itself, with code {code}"
            self._inflict(fault, host, own_chance, host.name)

    def harass_postgres(self, chance):
        for fault, own_chance in self._deal(OF_POSTGRES, chance, 8):
            self._inflict(fault, self.cluster, own_chance)
            self.cluster.revive_postgres()
