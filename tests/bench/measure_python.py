"""Empty Python handlers in four processes: Drover's package, and Celery's prefork pool on Redis."""

import subprocess
import sys
import time

from measure_drover import drain
from testbed import seconds, wait_until

from harness.python_app import PythonApp

PROCESSES = 4
DROVER_APP = """
import drover
worker = drover.Worker()
worker.task("empty")(lambda job: None)
worker.on_start(lambda: print("ready"))
worker.run()
"""
# As with Drover, a job survives its worker.  Celery is spared the keeping of results.
CELERY_APP = """
import celery, os
app = celery.Celery(broker=f"redis+socket://{os.getcwd()}/redis.sock")
app.conf.update(task_acks_late=True, task_ignore_result=True)

@app.task(name="empty")
def empty():
    pass
"""


def drover_rate(testbed, store, count):
    with testbed.drover(store, "--no-worker") as drover:
        app = PythonApp(drover)
        app.write(DROVER_APP)
        app.spawn(slots=PROCESSES)
        wait_until(lambda: app.log.read_text().count("ready") == PROCESSES)
        return drain(testbed, drover, count, dict(name="empty"))


def celery_rate(testbed, count):
    """The jobs wait in a list that nobody serves, until that is renamed."""
    import redis  # the other measurements do without it

    def submit(queue, number):
        subprocess.run([sys.executable, "-c", f"import app\nfor _ in range({number}): "
                        f"app.empty.apply_async(queue='{queue}')"], cwd=scratch, check=True)

    def wait_until_empty():
        while store.exists("celery", "unacked"):
            time.sleep(0.01)

    with testbed.scratch() as scratch:
        (scratch / "app.py").write_text(CELERY_APP)
        subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "",
                          "--appendonly", "yes", "--appendfsync", "always"],
                         cwd=scratch, stdout=subprocess.DEVNULL)
        wait_until((scratch / "redis.sock").exists)
        store = redis.Redis(unix_socket_path=str(scratch / "redis.sock"))
        subprocess.Popen([sys.executable, "-m", "celery", "--quiet", "--app=app", "worker",
                          "--pool=prefork", f"--concurrency={PROCESSES}", "--without-gossip",
                          "--without-mingle", "--without-heartbeat"],
                         cwd=scratch, stderr=subprocess.DEVNULL)
        submit("held", count)
        submit("celery", PROCESSES)  # once these are done, it has started
        wait_until(lambda: not store.exists("celery", "unacked"))
        testbed.settle()
        store.rename("held", "celery")
        return count / seconds(wait_until_empty)
