#!/usr/bin/python3
"""A worker with two sample tasks.  It needs the Python package drover.

To have it supervised, in drover.conf:

    [pool python]
    command = /usr/bin/python3 /path/to/worker.py

And then:

    droverctl submit add --params '{"a": 1, "b": 2}' --follow
"""

import time

import drover

worker = drover.Worker()


@worker.task("add")
def add(job: drover.Job) -> object:
    return job.params["a"] + job.params["b"]


@worker.task("sleep")
def sleep(job: drover.Job) -> None:
    time.sleep(job.params["seconds"])


if __name__ == "__main__":
    worker.run()
