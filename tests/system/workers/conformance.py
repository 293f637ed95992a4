"""The Python package's worker for the conformance tests.  Its settings are in the environment."""

import contextlib
import os
import subprocess
import time

import drover

worker = drover.Worker()


@worker.task("sh")
def sh(job):
    subprocess.check_call(["/bin/sh", "-c", job.params])


@worker.task("spin")
def spin(job):
    with open(job.params, "a") as pids:
        print(os.getpid(), file=pids)
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(600)


worker.run()
