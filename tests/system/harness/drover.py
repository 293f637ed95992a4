"""One host: a directory, and the programs run against it."""

import contextlib
import fcntl
import json
import os
import signal
import sqlite3
import subprocess

import psutil
import psycopg2

from . import processes, programs
from .fake_worker import FakeWorker
from .programs import program
from .rpc import Client
from .waiting import PATIENCE, wait_until

EXIT_CODES = dict(not_found=1, store_unavailable=1, internal=1, invalid=2, too_large=2,
                  not_ready=1,
                  not_running=3, lock_in_use=4, queue_full=4, wrong_state=4, forbidden=4,
                  timeout=5, outcome_unknown=5)
FINAL = ("completed", "dead", "cancelled")


def words(args):
    return [arg if isinstance(arg, (bytes, os.PathLike)) else str(arg) for arg in args]


class Drover:
    """
    dir      Drover's directory; made by the first start, or by configure()
    scratch  the test's directory, and the working directory of every command
    env      the environment of every command: DROVER_DIR, DROVER_DATABASE, and what the test adds
    """

    def __init__(self, scratch, name=None, url=None):
        self.scratch = scratch
        self.name = name
        self.dir = scratch / (f"host-{name}" if name else "drover")
        self.env = programs.environment(scratch) | {"DROVER_DIR": str(self.dir)}
        if name:
            self.env["DROVER_HOST_NAME"] = name
        if url:
            self.env["DROVER_DATABASE"] = url
        self._clients = []

    def run(self, *argv, code=0, env=None, text=True, timeout=60, **options):
        """Runs any program to its end and asserts its exit code (None for any).

        env adds to self.env, and a value of None removes.  Other options are subprocess.run's.
        """
        __tracebackhide__ = True
        options = self._options(env, text, options)
        if "input" in options:
            del options["stdin"]
        done = subprocess.run(words(argv), timeout=timeout, **options)
        stderr = done.stderr if text else (done.stderr or b"").decode(errors="replace")
        assert not programs.REPORT.search(stderr or ""), stderr
        if code is not None and done.returncode != code:
            raise AssertionError(f"{words(argv)} exited {done.returncode}, not {code}\n"
                                 f"{done.stdout!s:.3000}{stderr!s:.3000}")
        return done

    def spawn(self, *argv, env=None, text=True, **options):
        """Like run(), but returns the Popen at once.  Its stdout and stderr are pipes."""
        return subprocess.Popen(words(argv), **self._options(env, text, options))

    def _options(self, env, text, options):
        env = {key: value for key, value in (self.env | (env or {})).items() if value is not None}
        return dict(env=env, cwd=self.scratch, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE, errors="surrogateescape" if text else None) | options

    def ctl(self, *args, **options):
        """Runs droverctl: ctl("cancel", 7, code=4).stderr"""
        __tracebackhide__ = True
        return self.run(program("droverctl"), *args, **options)

    def ctl_spawn(self, *args, **options):
        return self.spawn(program("droverctl"), *args, **options)

    def json(self, *args, **options):
        """The one value that droverctl --json prints."""
        __tracebackhide__ = True
        return json.loads(self.ctl("--json", *args, **options).stdout)

    def lines(self, *args, **options):
        """The objects that droverctl --json prints one to a line."""
        __tracebackhide__ = True
        return [json.loads(line)
                for line in self.ctl("--json", *args, **options).stdout.split("\n") if line]

    def refused(self, error, *args, **options):
        """Asserts that droverctl fails with this error and its exit code; returns the message."""
        __tracebackhide__ = True
        found = self.json(*args, code=EXIT_CODES[error], **options)["error"]
        assert found["code"] == error, found
        return found["message"]

    def check(self, name, **options):
        """One of doctor's checks: {name, status, message}."""
        done = self.ctl("--json", "doctor", code=None, **options)
        checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
        assert done.returncode == any(check["status"] == "fail" for check in checks.values())
        return checks[name]

    def failures(self):
        """The messages of doctor's checks that fail, as one text; empty if none does."""
        return "\n".join(check["message"] for check in self.call("doctor")["checks"]
                         if check["status"] == "fail")

    def why(self, job):
        return self.call("why", id=job)

    def configure(self, text):
        """Writes drover.conf in the directory."""
        self.dir.mkdir(mode=0o700, exist_ok=True)
        (self.dir / "drover.conf").write_text(text)

    def start(self, *flags, **options):
        """droverctl start"""
        __tracebackhide__ = True
        self.ctl("start", *flags, **options)
        return self

    def stop(self, *flags):
        self.ctl("stop", *flags)

    def supervisord(self, *flags, wait=True, **options):
        """Runs drover-supervisord as the test's child, and waits until it answers.

        Returns the Popen.  Its output goes to the file that the Popen's `log` names.
        """
        child = self._daemon("drover-supervisord", flags, options)
        if wait:
            wait_until(lambda: child.poll() is not None or self.answers())
            assert child.poll() is None, child.log.read_text()
        return child

    def workerd(self, *flags, **options):
        """Runs a drover-workerd of the test's own; returns the Popen, as supervisord() does."""
        return self._daemon("drover-workerd", flags, options)

    def _daemon(self, name, flags, options):
        log = self.scratch / f"{self.dir.name}.{name}.log"
        with open(log, "a") as out:
            child = self.spawn(program(name), *flags,
                               **dict(stdout=out, stderr=out, start_new_session=True) | options)
        child.log = log
        return child

    @property
    def pid(self):
        """The supervisor's, from its pid file."""
        return int((self.dir / "drover.pid").read_text().split()[0])

    def status(self):
        return self.call("status")

    def worker_pids(self):
        return [worker["pid"] for worker in self.status()["workers"] if worker["pid"]]

    def processes(self):
        """The pids of all that lives with this host's DROVER_DIR, jobs and orphans included."""
        return [pid for pid in processes.descendants(os.getpid())
                if processes.environment(pid).get("DROVER_DIR") == str(self.dir)]

    def crash(self, jobs_too=True):
        """kill -9 of the supervisor, workers and keepers at once; and of the jobs, or not."""
        def is_job(pid):
            with contextlib.suppress(psutil.Error):
                return psutil.Process(pid).exe() not in (program("drover-supervisord"),
                                                         program("drover-workerd"))

        return processes.kill_tree(*self.processes(), keep=lambda p: not jobs_too and is_job(p))

    def sql(self, statement):
        """Runs one statement on the store, behind Drover's back, and returns its rows."""
        if url := self.env.get("DROVER_DATABASE"):
            with contextlib.closing(psycopg2.connect(url)) as db, db, db.cursor() as cursor:
                cursor.execute(f"SET LOCAL search_path = drover; {statement}")
                return cursor.fetchall() if cursor.description else []
        connection = sqlite3.connect(self.dir / "drover.db", timeout=PATIENCE)
        with contextlib.closing(connection) as db, db:
            return db.execute(statement).fetchall()

    @contextlib.contextmanager
    def refusing(self, change, table, when="true", message="refused by a trigger"):
        """Has the store refuse a change: refusing("UPDATE", "job", "new.state = 'running'")."""
        trigger = f"CREATE TRIGGER refuse BEFORE {change} ON {table} FOR EACH ROW WHEN ({when})"
        if "DROVER_DATABASE" in self.env:
            self.sql("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
                     f"$$ BEGIN RAISE '{message}'; END $$; {trigger} EXECUTE FUNCTION refuse()")
            yield
            self.sql("DROP FUNCTION refuse CASCADE")
        else:
            self.sql(f"{trigger} BEGIN SELECT RAISE(ABORT, '{message}'); END")
            yield
            self.sql("DROP TRIGGER refuse")

    def log(self):
        return (self.dir / "drover.log").read_text(errors="replace")

    def client(self):
        """A new harness.Client, closed when the test ends."""
        self._clients.append(Client(self.dir))
        return self._clients[-1]

    def fake_worker(self, **hello):
        """A harness.FakeWorker that has said hello, closed when the test ends."""
        self._clients.append(FakeWorker(self.dir, **hello))
        return self._clients[-1]

    def call(self, method, /, **keys):
        """One request on a connection of its own: far cheaper than a droverctl."""
        __tracebackhide__ = True
        with Client(self.dir) as client:
            return client.call(method, **keys)

    def answers(self):
        try:
            return self.status()["running"]
        except (OSError, EOFError):
            return False

    def submit(self, *args, **options):
        """droverctl submit; returns the id."""
        __tracebackhide__ = True
        return int(self.ctl("submit", *args, **options).stdout)

    def add(self, name="noop", **keys):
        """Submits over the socket, with the protocol's keys; returns the id."""
        __tracebackhide__ = True
        return self.call("submit", name=name, **keys)["id"]

    def add_many(self, count, name="noop", **keys):
        """The ids of that many jobs alike."""
        with Client(self.dir) as client:
            answers = client.call_many("submit", [keys | {"name": name}] * count)
        return [answer["id"] for answer in answers]

    def get(self, job):
        return self.call("get", id=job)

    def state(self, job):
        return self.get(job)["state"]

    def outcomes(self, job):
        """How each attempt ended: ["failed", "succeeded"]."""
        return [attempt["outcome"] for attempt in self.get(job)["attempts"]]

    def jobs(self, *filters):
        """All that droverctl list shows, newest first."""
        return self.lines("list", "--limit", "0", *filters)

    def wait_state(self, job, *states, timeout=PATIENCE):
        """Returns the job once it is in one of these states.  Fails early if it ends otherwise."""
        __tracebackhide__ = True

        def settled():
            found = self.get(job)
            return found["state"] in states + FINAL and found

        found = wait_until(settled, timeout, lambda: f"{states}: {self.get(job)}")
        assert found["state"] in states, str(found)
        return found

    def audit(self, stream="*", **match):
        """The lines of the audit files that have these values: audit("jobs", event="claimed")."""
        lines = [json.loads(line) for path in sorted(self.dir.glob(f"audit/{stream}-*-W*.jsonl"))
                 for line in path.read_bytes().split(b"\n")[:-1]]
        return [line for line in lines if match.items() <= line.items()]

    def wait_audit(self, stream="*", count=1, timeout=PATIENCE, **match):
        """audit(), once it has at least count lines."""
        __tracebackhide__ = True
        wait_until(lambda: len(self.audit(stream, **match)) >= count, timeout,
                   lambda: f"{count} of {match} in {self.audit(stream)[-20:]}")
        return self.audit(stream, **match)

    def _pid_file_locked(self):
        try:
            with open(self.dir / "drover.pid") as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self):
        """Leaks are reported only at a clean exit, so a sanitized build is given one."""
        for client in self._clients:
            client.close()
        if self._pid_file_locked() and programs.sanitized():
            for pid in self.processes():
                processes.kill(pid, signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.ctl("stop", "--drain", "0s", code=None, timeout=10)
