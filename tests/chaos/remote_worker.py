"""usage: remote_worker.py RECORDS.  It works through the gateway, and its jobs run job.sh."""

import subprocess
import sys
from pathlib import Path

import drover

OUTLASTS_A_LEASE = 4  # seconds

worker = drover.Worker()


@worker.task("remote")
def remote(job):
    """The params are the submit's number.  Only a first attempt is long, so that the run ends."""
    seconds = OUTLASTS_A_LEASE if job.params % 3 == 0 and job.attempt == 1 else 0.2
    subprocess.check_call(["/bin/sh", Path(__file__).with_name("job.sh"), sys.argv[1], "", "",
                           "sleep", str(seconds)])


worker.run()
