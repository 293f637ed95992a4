"""Black-box tests: real programs, real signals, real databases.

    /usr/bin/python3 -m pytest tests/system [-n 8] [--build DIR] [--pgbouncer] [-k sqlite]

A test asks for the `drover` fixture, which is on SQLite unless a marker says otherwise (pytest.ini
lists them), and imports its tools from `harness`:

    @pytest.mark.all_stores
    def test_echo(drover):
        drover.start("--allow-shell-jobs")
        job = drover.submit("--", "echo", "hello")
        drover.wait_state(job, "completed")
        assert drover.ctl("logs", job).stdout == "hello\n"

After each test, every process that it started is ended, however it detached, and a sanitizer's
report from any of them fails the test.
"""

import os
import shutil
import signal
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Clock, Drover, Postgres, Proxy, Stall, processes, programs  # noqa: E402
from harness.fake_supervisor import FakeSupervisor  # noqa: E402
from harness.gateway import Gateway  # noqa: E402
from harness.inbox import Mailbox, Webhook  # noqa: E402
from harness.postgres import PgBouncer  # noqa: E402
from harness.python_app import PythonApp  # noqa: E402
from harness.services import Services  # noqa: E402
from harness.workloads import Exclusive, Latch  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--build", default=Path(__file__).parents[2] / "build",
                     help="the directory that holds the programs")
    parser.addoption("--pgbouncer", action="store_true",
                     help="reach PostgreSQL through PgBouncer in transaction mode")
    parser.addoption("--large", action="store_true", help="run only the tests marked large")
    parser.addoption("--sample", type=int, default=1, metavar="N",
                     help="run one test in N, always the same ones, and all that need root")


def roomy_memory():
    """Hundreds of databases come and go, which is far quicker off the disk."""
    if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 << 30:
        return "/dev/shm"


def make_run_dir(config, variable, parent):
    """xdist's workers inherit the variable, and so share what is costly to make."""
    path = os.environ[variable] = tempfile.mkdtemp(prefix="drover-test.", dir=parent)
    os.chmod(path, 0o755)
    config.add_cleanup(lambda: shutil.rmtree(path, ignore_errors=True))


def pytest_configure(config):
    processes.adopt_orphans()
    # A shell ignores these in a background command, and every process would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    if not hasattr(config, "workerinput"):
        make_run_dir(config, "TEST_RUN_DIR", None)
        make_run_dir(config, "TEST_SERVERS_DIR", roomy_memory())
        config.add_cleanup(processes.kill_descendants)
    programs.use_build(Path(config.getoption("--build")).resolve(),
                       Path(os.environ["TEST_RUN_DIR"], "build"))


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker
    postgres = ["pgbouncer" if metafunc.config.getoption("--pgbouncer") else "postgres"]
    if marker("stores"):
        metafunc.parametrize("store", marker("stores").args)
    elif marker("postgres"):
        metafunc.parametrize("store", postgres)
    elif marker("all_stores"):
        metafunc.parametrize("store", ["sqlite"] + postgres)


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        if item.get_closest_marker("root"):
            if os.geteuid() != 0:
                return False
        elif zlib.crc32(item.name.encode()) % config.getoption("--sample"):
            return False
        return bool(item.get_closest_marker("large")) == config.getoption("--large")

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    marker = item.get_closest_marker("time_limit")
    limit = marker.args[0] if marker else 120
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {limit} s"))
    signal.alarm(limit)
    yield
    signal.alarm(0)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call" and "scratch" in item.funcargs:
        for log in programs.log_files(item.funcargs["scratch"]):
            tail = log.read_text(errors="replace").splitlines()[-30:]
            if tail:
                report.sections.append((str(log), "\n".join(tail)))


@pytest.fixture
def store():
    """"sqlite", "postgres" or "pgbouncer", as the test's marker chose."""
    return "sqlite"


@pytest.fixture
def scratch():
    """The test's own directory.  Unlike tmp_path, other users can enter it."""
    path = Path(tempfile.mkdtemp(prefix="", dir=os.environ["TEST_RUN_DIR"])).resolve()
    path.chmod(0o755)
    (path / "reports").mkdir()
    (path / "reports").chmod(0o1777)
    yield path
    processes.kill_descendants()
    reports = programs.sanitizer_reports(path)
    shutil.rmtree(path, ignore_errors=True)
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="session")
def shared_postgres():
    with Postgres(shared=True) as server:
        yield server


@pytest.fixture(scope="session")
def shared_pgbouncer(shared_postgres):
    with PgBouncer(shared_postgres) as bouncer:
        yield bouncer


@pytest.fixture
def database(request, store):
    """An empty harness.postgres.Database for this test alone, or None on SQLite."""
    if store == "sqlite":
        yield None
        return
    bouncer = request.getfixturevalue("shared_pgbouncer") if store == "pgbouncer" else None
    with request.getfixturevalue("shared_postgres").create_database(bouncer) as db:
        yield db


@pytest.fixture
def hosts(scratch, database):
    """hosts("a") makes a Drover, not yet started, with that host name and its own directory.

    All share the test's database, unless given another: hosts("b", url=proxy_url).
    """
    made = []

    def make(name, url=None):
        made.append(Drover(scratch, name, url or (database and database.url)))
        return made[-1]

    yield make
    for host in made:
        host.close()
    processes.kill_descendants()


@pytest.fixture
def drover(hosts):
    """A harness.Drover, not yet started, under the machine's own host name."""
    return hosts(None)


@pytest.fixture
def supervisor(drover):
    """A harness.fake_supervisor.FakeSupervisor, which listens in the `drover` fixture's place."""
    made = FakeSupervisor(drover)
    yield made
    made.close()


@pytest.fixture
def services(drover):
    """A harness.services.Services for the `drover` fixture."""
    return Services(drover)


@pytest.fixture
def gateway(drover):
    """A harness.gateway.Gateway for the `drover` fixture, not yet started."""
    return Gateway(drover)


@pytest.fixture
def python(drover):
    """A harness.python_app.PythonApp for the `drover` fixture."""
    return PythonApp(drover)


@pytest.fixture
def private_postgres(scratch):
    """private_postgres(**settings) starts a server that the test may stop, copy or promote."""
    servers = []

    def make(**settings):
        servers.append(Postgres(**settings))
        return servers[-1].start()

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def proxy(scratch):
    """proxy(db) makes a harness.Proxy in front of a Database; give its `url` to a host."""
    made = []

    def make(db):
        made.append(Proxy(db))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def clock(scratch):
    """A harness.Clock; `drover.env.update(clock.env)` puts a host on it."""
    made = Clock(scratch / "faketime")
    yield made
    made.close()


@pytest.fixture
def stall(scratch):
    """A harness.Stall; `drover.env.update(stall.env)` puts a host under it."""
    return Stall(scratch / "stall")


@pytest.fixture
def mailbox(scratch):
    """A harness.inbox.Mailbox; `mailbox.serve(drover)` gives a host its stand-in sendmail."""
    return Mailbox(scratch)


@pytest.fixture
def webhook():
    """A harness.inbox.Webhook: a server on loopback that keeps the JSON posted to its `url`."""
    made = Webhook()
    yield made
    made.close()


@pytest.fixture
def latch(scratch):
    """A harness.workloads.Latch: a job that runs until the test lets it go."""
    made = Latch(scratch)
    yield made
    made.close()


@pytest.fixture
def exclusive(scratch):
    """A harness.workloads.Exclusive: jobs that detect their own overlap."""
    return Exclusive(scratch)
