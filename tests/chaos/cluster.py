"""What is put to the test: one host on SQLite, or three on PostgreSQL."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import psycopg2

from disk import Disk
from harness import Drover, Postgres, Proxy, Stall, processes, programs, wait_until
from harness.services import free_port

LEASE = 3  # seconds
RATE = 5  # starts a second in the queue "rated"
GROUP_RATE = 2  # the same for each group of the queue "paced"
REFUSAL = "refused by a trigger"
REFUSABLE = dict(starts=("UPDATE ON job", "new.state = 'running'"),
                 results=("INSERT ON attempt", "true"),
                 submits=("INSERT ON job", "true"),
                 ticks=("INSERT ON run", "true"))
CONFIG = f"""
[supervisor]
{{listen}}
allow_shell_jobs = yes
workers = 2
concurrency = 6
queue = default,limited,rated,held,fair,paced,flows
lease = {LEASE}s
heartbeat_timeout = 2s
restart_delay = 50ms
restart_delay_max = 200ms
kill_grace = 200ms
drain = 200ms

[pool bulk]
concurrency = 200
queue = bulk

[alert chaos]
command = exec dd status=none of=$(mktemp {{records}}/alert.XXXXXX)
gather = 100ms
"""
# For "busy", which services.py harasses, and for "steady", to which nothing is ever done.
SERVICE = """
[service {name}]
command = {script} {records} {host}
instances = 2
ready_after = 20ms
stable_after = 20ms
restart_delay = 20ms
"""


class Host(Drover):
    def __init__(self, cluster, scratch, name):
        """Only the first has a gateway."""
        self.cluster, database = cluster, cluster.database
        self.link = database and Proxy(database)
        super().__init__(scratch, name, database and self.link.url)
        self.disk = Disk(self.dir, "700")
        self.stall = Stall(scratch / f"stall-{name}")
        self.env.update(self.stall.env)
        self.rpc_port = free_port() if name == "a" else None
        listen = f"rpc_listen = {self.rpc_port}" if self.rpc_port else ""
        self.configure(CONFIG.format(records=cluster.records, listen=listen) + "".join(
            SERVICE.format(name=service, script=Path(__file__).with_name("service.sh"),
                           records=cluster.records, host=name) for service in ("steady", "busy")))
        self.supervisor = None

    def boot(self):
        self.supervisor = self.supervisord()

    def named(self, name):
        """The pids of the supervisor's descendants that have this name."""
        found = []
        for pid in processes.descendants(self.supervisor.pid):
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                if psutil.Process(pid).name() == name:
                    found.append(pid)
        return found

    def shut_down(self):
        self.supervisor.terminate()
        code = self.supervisor.wait(60)
        assert code == 0, f"{self.name}'s supervisor answered TERM with exit code {code}"


class Cluster:
    def __init__(self, scratch, store):
        self.records = scratch / "records"
        self.records.mkdir()
        self.disks = []
        self.postgres = self.database = self.remote_worker = None
        if store == "postgres":
            self.disks.append(Disk(scratch / "postgres", "755"))
            os.environ["TEST_SERVERS_DIR"] = str(self.disks[0].path)
            self.stall = Stall(scratch / "stall-postgres")
            self.postgres = Postgres(env=self.stall.env, fsync="on", wal_recycle="off",
                                     max_wal_size="64MB").start()
            self.database = self.postgres.create_database()
        self.hosts = [Host(self, scratch, name) for name in ("abc" if self.database else "a")]
        self.disks += [host.disk for host in self.hosts]

    def start(self):
        for host in self.hosts:
            host.boot()
        first = self.hosts[0]
        self._start_remote_worker(first)
        self._install_triggers()
        first.call("queue.set", queue="limited", max_running=2)
        first.call("queue.set", queue="rated", rate=f"{RATE}/1s")
        first.call("queue.set", queue="fair", group_max_running=1)
        first.call("queue.set", queue="paced", group_rate=f"{GROUP_RATE}/1s")
        first.call("queue.pause", queue="held")
        for name, overlap, catch_up in [("tick-all", "allow", "all"), ("tick-skip", "skip", "none"),
                                        ("tick-queue", "queue", "latest")]:
            first.call("schedule.set", name=name, expr="@every 1s", task="noop", overlap=overlap,
                       catch_up=catch_up, max_stalled=1000)

    def _start_remote_worker(self, host):
        """It has no DROVER_DIR, so neither the supervisor nor a host's crash reaches its jobs."""
        token = host.call("token.create", name="far", role="work", tasks=["remote"])["token"]
        env = dict(DROVER_DIR=None, DROVER_DATABASE=None, LD_PRELOAD=None, DROVER_TOKEN=token,
                   DROVER_SERVER=f"drover://127.0.0.1:{host.rpc_port}", DROVER_QUEUE="remote",
                   DROVER_WORKER_CONCURRENCY="2",
                   PYTHONPATH=str(programs.SOURCE / "clients/python"))
        with open(self.records / "remote-worker.log", "w") as log:
            self.remote_worker = host.spawn(
                sys.executable, "-B", Path(__file__).with_name("remote_worker.py"), self.records,
                env=env, stdout=log, stderr=subprocess.STDOUT)

    def stop_remote_worker(self):
        assert self.remote_worker.poll() is None, "the remote worker ended by itself"
        self.remote_worker.terminate()
        code = self.remote_worker.wait(60)
        assert code == 0, f"the remote worker answered TERM with exit code {code}"

    def _install_triggers(self):
        """They stay, since making one would have to wait for a supervisor that is stopped."""
        sql = self.hosts[0].sql
        sql("CREATE TABLE refused (name text PRIMARY KEY)")
        if self.postgres:
            sql("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                "IF EXISTS (SELECT FROM drover.refused WHERE name = TG_NAME) THEN "
                f"RAISE '{REFUSAL}'; END IF; RETURN NEW; END $$")
        for name, (change, when) in REFUSABLE.items():
            sql(f"CREATE TRIGGER {name} BEFORE {change} FOR EACH ROW WHEN ({when}) " + (
                "EXECUTE FUNCTION refuse()" if self.postgres else
                f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}') FROM refused WHERE name = '{name}'; END"))

    def _sql(self, statement):
        if self.postgres:
            self.revive_postgres()
            return self.database.sql(f"SET LOCAL search_path = drover; {statement}")
        return self.hosts[0].sql(statement)

    @contextlib.contextmanager
    def refusing(self, name):
        self._sql(f"INSERT INTO refused VALUES ('{name}')")
        yield
        self._sql("DELETE FROM refused")

    def alerts(self):
        """The (time, text) of each that has been delivered."""
        return [(path.stat().st_mtime, path.read_text()) for path in self.records.glob("alert.*")]

    def revive_postgres(self):
        """A full disk can end it, at once or a little later."""
        def is_up():
            if self.postgres.process.poll() is not None:
                self.reap()
                with contextlib.suppress(AssertionError):
                    self.postgres.start()
            with contextlib.suppress(psycopg2.Error):
                return self.database.value("SELECT true")

        wait_until(is_up, 60, self.postgres.log)

    def reap(self):
        """Does for orphans what init would."""
        own = {host.supervisor.pid for host in self.hosts}
        own |= {self.remote_worker.pid} if self.remote_worker else set()
        own |= {self.postgres.process.pid} if self.postgres else set()
        for pid in set(processes.children(os.getpid())) - own:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)

    def strangers(self):
        """The command lines of all that lives, PostgreSQL apart."""
        pids = set(processes.descendants(os.getpid()))
        if self.postgres:
            pids -= {self.postgres.process.pid, *processes.descendants(self.postgres.process.pid)}
        found = []
        for pid in pids:
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                found.append(psutil.Process(pid).cmdline())
        return [line for line in found if line]

    def close(self):
        if self.postgres:
            self.postgres.stop(signal.SIGQUIT)
        processes.kill_descendants()
