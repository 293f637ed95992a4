"""Runs the scripts in ../browser/ against a host, and gives that host something to show."""

import json
import shutil

from . import programs
from .services import Services
from .waiting import wait_until

SCRIPTS = programs.SOURCE / "tests/system/browser"

SHOP = r"""host_name = shop-1
concurrency = 8
allow_shell_jobs = yes

[task send-receipt]
command = true
queue = mail
[task sync-stock]
command = test -e "$HOME/mended" || { echo "ConnectionError: warehouse.internal:5432 \
    refused the connection" >&2; exit 1; }
max_attempts = 2
backoff_delay = 50ms
[task resize-image]
command = echo "OSError: cannot identify image file /srv/uploads/$DROVER_JOB_ID.heic" >&2; exit 2
queue = images
max_attempts = 1
[task backup]
command = test -e "$HOME/mended"

[queue mail]
rate = 600/1m

[schedule nightly-backup]
when = 30 2 29 2 *
task = backup
expect_success = 1s
[schedule weekly-digest]
when = 0 9 * * mon
task = send-receipt

[service web]
command = printf '\033[32mINFO\033[0m listening on 127.0.0.1:8000\n'; exec sleep 1000
instances = 2
ready_after = 50ms
[service search]
command = test -e "$HOME/mended" && exec sleep 1000; echo "cannot open the index" >&2; exit 3
ready_after = 200ms
restart_delay = 20ms
max_crashes = 2
"""

DEPLOY = r"""droverctl step build -- sh -c 'sleep 0.2; printf "\033[1;32m✓\033[0m built 14 files\n"'
droverctl step test -- sh -c 'sleep 0.1; printf "\033[1;32m✓\033[0m 1,872 tests passed\n"'
droverctl gate release -m 'Release 4.2.0 to production?'
droverctl step release -- echo released"""

IMPORT = r"""droverctl progress 6400/10000 -m 'Importing customers'
printf '\033[36mreading\033[0m customers.csv\n'
printf '\033[33mwarning:\033[0m row 812 has no country\n' >&2
until [ -e "$HOME/go-on" ]; do sleep 0.2; done; echo the next line; sleep 1000"""

ORDER = """droverctl submit --child mails send-receipt; droverctl await paid"""


def browse(drover, script, timeout=280, **given):
    """Runs the script, which finds its arguments in `given`, and returns what it printed."""
    __tracebackhide__ = True
    modules = programs.BUILD / "dashboard/node_modules"
    assert (modules / "playwright-core").exists(), "run make browser in the build directory first"
    env = dict(NODE_PATH=str(modules), CHROMIUM=shutil.which("chromium-headless-shell"))
    return drover.run("node", SCRIPTS / script, json.dumps(given), timeout=timeout, env=env).stdout


def open_shop(gateway):
    """Starts a host with one of every kind of trouble, and returns the ids of its jobs by name."""
    drover = gateway.start(SHOP).drover
    drover.add_many(12, "send-receipt", params={"order": 1042, "to": "ann@example.org"})
    drover.add_many(3, "sync-stock", tags=["stock"])
    drover.add_many(2, "resize-image")
    drover.call("schedule.run", name="nightly-backup")
    for _ in range(3):
        drover.call("wait", id=drover.call("schedule.run", name="weekly-digest")["id"])
    drover.call("wait", all=True)
    drover.call("queue.pause", queue="reports", message="Until the new database is in")
    drover.add_many(4, "report", task="noop", queue="reports")
    ids = {"deploy": drover.add("deploy", shell=DEPLOY, params={"version": "4.2.0"}),
           "import": drover.add("import", shell=IMPORT, lock="customers"),
           "order": drover.add("order", shell=ORDER)}
    ids["announce"] = drover.add("announce", task="noop", after=[ids["deploy"]])
    ids["export"] = drover.add("export", task="noop", lock="customers")
    ids["reminder"] = drover.add("reminder", task="noop", delay_ms=3_600_000)
    drover.wait_state(ids["deploy"], "paused")
    drover.wait_state(ids["order"], "blocked")
    Services(drover).wait(web="running", search="failed")
    wait_until(lambda: drover.call("schedule.get", name="nightly-backup")["late"])
    return ids
