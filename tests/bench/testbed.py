"""What every measurement stands on: scratch directories, one PostgreSQL, and a stopwatch."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))

from harness import Drover, Postgres, Proxy, processes, programs, wait_until  # noqa: E402, F401
from harness.dashboard import browse  # noqa: E402, F401
from harness.gateway import Gateway  # noqa: E402, F401

# The defaults that the tests' server departs from.
DURABLE = dict(fsync="on", synchronous_commit="on", shared_buffers="128MB", timezone="UTC",
               dynamic_shared_memory_type="posix")


class Testbed(contextlib.ExitStack):
    """env is for Drover's processes.  With a distance, PostgreSQL is that many seconds away."""

    def __init__(self, build, scale):
        super().__init__()
        self.build, self.scale = build, scale
        self.env, self.distance = {}, None
        processes.adopt_orphans()
        # Not /tmp, which may be in memory, where a flush costs nothing.
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.root.chmod(0o755)
        os.environ["TEST_RUN_DIR"] = os.environ["TEST_SERVERS_DIR"] = str(self.root)
        os.environ["TEST_WAL_SEGMENT_MB"] = "16"
        self.callback(processes.kill_descendants)
        programs.use_build(build, self.root / "build")
        self.postgres = self.enter_context(Postgres(shared=True, **DURABLE))

    def size(self, usual):
        return max(round(usual * self.scale), 10)

    def new_path(self):
        parent = Path(tempfile.mkdtemp(dir=self.root))
        parent.chmod(0o755)
        return parent / "new"

    @contextlib.contextmanager
    def url_of(self, database):
        if self.distance is None:
            yield f"postgresql://drover@/{database.name}?host={self.postgres.dir}"
            return
        with contextlib.closing(Proxy(database)) as proxy:
            proxy.delay = self.distance
            yield proxy.url

    @contextlib.contextmanager
    def scratch(self):
        path = Path(tempfile.mkdtemp(dir=self.root))
        try:
            yield path
        finally:
            processes.kill_descendants()
            shutil.rmtree(path)

    def settle(self):
        """So that nobody pays for flushing what the one before wrote."""
        self.postgres.sql("CHECKPOINT")
        os.sync()

    @contextlib.contextmanager
    def drover(self, store, *flags):
        with contextlib.ExitStack() as stack:
            database = url = None
            if store == "postgres":
                database = stack.enter_context(self.postgres.create_database())
                url = stack.enter_context(self.url_of(database))
            drover = Drover(stack.enter_context(self.scratch()), url=url)
            drover.env.update(self.env)
            del drover.env["G_SLICE"]
            drover.database = database
            drover.start(*flags)
            self.settle()
            yield drover
            drover.stop("--drain", "0s")


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def command_ms(argv, env, scratch, runs=300):
    """The median time of a whole process, started without a shell."""
    report = scratch / "hyperfine.json"
    subprocess.run(["hyperfine", "--shell=none", f"--warmup={runs // 15}", f"--runs={runs}",
                    "--export-json", report, shlex.join(map(str, argv))],
                   env=env, check=True, capture_output=True)
    return json.loads(report.read_text())["results"][0]["median"] * 1000
