"""Throw-away PostgreSQL and PgBouncer servers, reached through Unix sockets."""

import fcntl
import glob
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2

from . import processes
from .waiting import PATIENCE, wait_until

PORT = 5432  # only names the socket
SETTINGS = dict(listen_addresses="", fsync="off", shared_buffers="32MB", max_connections=100,
                dynamic_shared_memory_type="mmap", timezone="Asia/Kathmandu")


def find(name):
    versions = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True,
                      key=lambda path: float(Path(path).parent.name))
    path = shutil.which(name, path=":".join([*versions, os.environ["PATH"], "/usr/sbin"]))
    assert path, f"{name} is not installed; ./bootstrap check installs it"
    return path


def unprivileged():
    """Options for subprocess: neither server will run as root."""
    if os.geteuid() != 0:
        return dict(cwd="/")
    user = pwd.getpwnam("nobody")
    return dict(cwd="/", user=user.pw_uid, group=user.pw_gid, extra_groups=[])


def run(*argv):
    done = subprocess.run(argv, capture_output=True, text=True, env={}, **unprivileged())
    assert done.returncode == 0, done.stderr


def private_dir(prefix):
    path = Path(tempfile.mkdtemp(prefix=prefix, dir=os.environ["TEST_SERVERS_DIR"]))
    if os.geteuid() == 0:
        os.chown(path, unprivileged()["user"], unprivileged()["group"])
    return path


def template():
    """initdb is slow, so it runs once and every server starts from a copy."""
    link = Path(os.environ["TEST_SERVERS_DIR"], "template")
    with open(link.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not link.exists():
            data = private_dir("initdb.")
            run(find("initdb"), "--no-sync", "--auth=trust", "--username=drover", "--encoding=UTF8",
                "--locale=C", "--wal-segsize", os.environ.get("TEST_WAL_SEGMENT_MB", "1"), data)
            link.symlink_to(data)
    return link.resolve()


class Server:
    QUICK_END = signal.SIGQUIT

    def __init__(self, prefix, shared):
        self.dir = private_dir(prefix)
        self.dir.chmod(0o755)
        self.process = None
        self._shared = shared

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.close()

    def _launch(self, argv, env=None):
        with open(self.dir / "log", "a") as log:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            env=env or {}, start_new_session=True, **unprivileged())
        if self._shared:
            processes.spared.add(self.process.pid)
        wait_until(self._accepts, what=self.log)
        return self

    def _accepts(self):
        assert self.process.poll() is None, self.log()
        try:
            self.connect().close()
        except psycopg2.OperationalError:
            return False
        return True

    def log(self):
        return (self.dir / "log").read_text(errors="replace")

    def url(self, database="postgres"):
        return f"postgresql:///{database}?user=drover&host={self.dir}"

    def connect(self, database="postgres", autocommit=True):
        connection = psycopg2.connect(host=self.dir, port=PORT, user="drover", dbname=database)
        connection.autocommit = autocommit
        return connection

    def stop(self, signum=signal.SIGINT):
        """For PostgreSQL, INT is a fast shutdown and QUIT is a crash."""
        if self.process:
            self.process.send_signal(signum)
            self.process.wait(PATIENCE)
            processes.spared.discard(self.process.pid)

    def close(self):
        self.stop(self.QUICK_END)
        shutil.rmtree(self.dir)


class Postgres(Server):
    """Keywords are server settings; replica_of=server makes a streaming replica of it."""

    def __init__(self, shared=False, replica_of=None, env=None, **settings):
        super().__init__("pg.", shared)
        self._env = env
        self._settings = SETTINGS | {"unix_socket_directories": self.dir} | settings
        self._names = (f"test{number}" for number in itertools.count(1))
        if replica_of:
            run(find("pg_basebackup"), "--no-sync", "--checkpoint=fast", "--write-recovery-conf",
                "--dbname", replica_of.url(), "--pgdata", self.dir / "data")
        else:
            run("/bin/cp", "-a", template(), self.dir / "data")

    def start(self):
        return self._launch([find("postgres"), "-D", self.dir / "data",
                             *(f"--{key}={value}" for key, value in self._settings.items())],
                            self._env)

    def sql(self, query, *params):
        return Database(self, "postgres").sql(query, *params)

    def promote(self):
        assert self.sql("SELECT pg_promote()") == [(True,)]

    def create_database(self, bouncer=None):
        name = next(self._names)
        self.sql(f"CREATE DATABASE {name}")
        return Database(self, name, bouncer)


class PgBouncer(Server):
    """In transaction mode, with few enough server connections that clients must share them."""

    QUICK_END = signal.SIGKILL

    def __init__(self, postgres):
        super().__init__("bouncer.", shared=True)
        (self.dir / "ini").write_text(
            f"[databases]\n* = host={postgres.dir} user=drover\n"
            f"[pgbouncer]\nunix_socket_dir = {self.dir}\nlisten_port = {PORT}\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n")
        (self.dir / "ini").chmod(0o644)

    def start(self):
        return self._launch([find("pgbouncer"), self.dir / "ini"])


class Database:
    """`url` is for Drover, through PgBouncer if there is one.  The methods go directly."""

    def __init__(self, server, name, bouncer=None):
        self.server = server
        self.name = name
        self.url = (bouncer or server).url(name)
        self.socket = f"{(bouncer or server).dir}/.s.PGSQL.{PORT}"
        self.django_settings = dict(NAME=name, USER="drover", HOST=str(server.dir), PORT=PORT)
        self._connections = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for connection in self._connections:
            connection.close()
        self.server.sql(f"DROP DATABASE {self.name} WITH (FORCE)")

    def connect(self, autocommit=False):
        """A psycopg2 connection, for holding a transaction open."""
        self._connections.append(self.server.connect(self.name, autocommit))
        return self._connections[-1]

    def sql(self, query, *params):
        """Runs and commits one statement, and returns its rows."""
        connection = self.server.connect(self.name)
        try:
            cursor = connection.cursor()
            cursor.execute(query, params or None)
            return cursor.fetchall() if cursor.description else None
        finally:
            connection.close()

    def value(self, query, *params):
        return self.sql(query, *params)[0][0]
