"""Drover's side of each measurement, with its history and its audit log on."""

import json
import os
import signal
import statistics
import subprocess
import time
from pathlib import Path

import msgpack

from testbed import command_ms, programs, seconds, wait_until

MANY_SLOTS = ("--concurrency", 5000)
NOOP = dict(name="noop")
SUBMIT = [0, 0, "submit", [NOOP]]


def load(drover, count, job=NOOP):
    """Returns how long droverctl took.  A # in the job stands for its number."""
    path, line = drover.scratch / "batch", json.dumps(job) + "\n"
    path.write_text("".join(line.replace("#", str(n)) for n in range(count)))
    return seconds(lambda: drover.ctl("submit", "--batch", path, stdout=subprocess.DEVNULL,
                                      timeout=600))


def completed(drover):
    return drover.call("status")["jobs"]["completed"]


def drain(testbed, drover, count, job=NOOP):
    def run():
        drover.call("queue.resume", queue="default")
        drover.ctl("wait", "--queue", "default", timeout=600)

    before = completed(drover)
    drover.call("queue.pause", queue="default")
    load(drover, count, job)
    testbed.settle()
    took = seconds(run)
    assert completed(drover) == before + count
    return count / took


def noop_rate(testbed, store, count, slots=MANY_SLOTS[1]):
    with testbed.drover(store, "--concurrency", slots) as drover:
        return drain(testbed, drover, count)


def past_blocked_rate(testbed, store, count):
    with testbed.drover(store, *MANY_SLOTS) as drover:
        locked = dict(name="unserved", queue="locked", lock="l")
        load(drover, count + 1, locked)
        assert drover.call("status")["jobs"]["blocked"] == count
        return drain(testbed, drover, count)


def many_groups_rate(testbed, store, count):
    with testbed.drover(store, *MANY_SLOTS) as drover:
        return drain(testbed, drover, count, NOOP | dict(group="customer-#"))


def past_full_group_rate(testbed, store, count):
    """A group is at a limit of as many jobs as there are slots, so the limit slows no other."""
    def run():
        drover.call("queue.resume", queue="default")
        while completed(drover) < count:
            time.sleep(0.02)

    limit = MANY_SLOTS[1]
    with testbed.drover(store, *MANY_SLOTS) as drover:
        drover.call("queue.set", queue="default", group_max_running=limit)
        worker = drover.fake_worker(slots=limit, tasks=["endless"], kinds=[])
        load(drover, limit, dict(name="endless", group="full"))
        wait_until(lambda: drover.call("status")["jobs"]["running"] == limit)
        drover.call("queue.pause", queue="default")
        for group in "full", "other":
            load(drover, count, NOOP | dict(group=group))
        testbed.settle()
        took = seconds(run)
        assert drover.call("status")["jobs"]["waiting"] == count
        drover.call("queue.pause", queue="default")
        worker.succeed_together([worker.take() for _ in range(limit)])  # or the stop would wait
        return count / took


def command_rate(testbed, store, count, slots=4):
    with testbed.drover(store, "--concurrency", slots, "--allow-shell-jobs") as drover:
        return drain(testbed, drover, count, dict(argv=["/bin/true"]))


def bare_socket(client):
    """With a timeout, Python would poll before each call."""
    client.sock.settimeout(None)
    return client.sock


def latency_ms(testbed, store, count):
    """From before the submit until a worker has the job in hand; both are this process."""
    with testbed.drover(store, "--no-worker", "--heartbeat-timeout", "5m") as drover:
        client, worker, times = drover.client(), drover.client(), []
        worker.call("worker.hello", version=1, slots=1, kinds=["noop"])
        send, receive = bare_socket(client).send, bare_socket(worker).recv
        for _ in range(count):
            worker.call("worker.heartbeat")
            time.sleep(0.02)
            began = time.perf_counter()
            send(msgpack.packb(SUBMIT))
            _, method, [job] = msgpack.unpackb(receive(4096))
            times.append(time.perf_counter() - began)
            assert (method, job["id"]) == ("job.run", client.reply(0)["id"])
            worker.call("job.done", id=job["id"], attempt=job["attempt"], outcome="succeeded")
        return statistics.median(times) * 1000


def serial_rate(testbed, count):
    def run():
        for _ in range(count):
            sock.send(msgpack.packb(SUBMIT))
            ids.add(msgpack.unpackb(sock.recv(4096))[3]["id"])

    with testbed.drover("sqlite", "--no-worker") as drover:
        sock, ids = bare_socket(drover.client()), set()
        took = seconds(run)
        assert len(ids) == count
        return count / took


def batch_rate(testbed, store, count):
    with testbed.drover(store, "--no-worker") as drover:
        took = load(drover, count)
        assert drover.call("status")["jobs"]["waiting"] == count
        return count / took


def ctl_ms(drover, *args):
    return command_ms([programs.program("droverctl"), *args], drover.env, drover.scratch)


def submit_ms(testbed):
    with testbed.drover("sqlite") as drover:
        return ctl_ms(drover, "submit", "noop")


def status_ms(testbed, stored):
    with testbed.drover("sqlite", "--no-worker") as drover:
        load(drover, stored)
        os.sync()
        return ctl_ms(drover, "status")


def replacement_ms(testbed, count):
    """From the kill until a job submitted just after it has been completed."""
    with testbed.drover("sqlite", "--stable-after", "100ms") as drover:
        client, times = drover.client(), []
        for _ in range(count):
            time.sleep(0.3)
            [pid] = drover.worker_pids()
            began = time.perf_counter()
            os.kill(pid, signal.SIGKILL)
            client.call("wait", id=client.call("submit", **NOOP)["id"])
            times.append(time.perf_counter() - began)
            assert drover.worker_pids() != [pid]
        return statistics.median(times) * 1000


def proc_field(path, name):
    [line] = [line for line in Path(path).read_text().splitlines() if line.startswith(name + ":")]
    return int(line.split()[1])


def idle(testbed, duration):
    """PSS in MiB, and wake-ups a second, of every process and thread after one job."""
    def sleeps():
        return sum(proc_field(task / "status", "voluntary_ctxt_switches")
                   for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())

    with testbed.drover("sqlite") as drover:
        drover.wait_state(drover.add(), "completed")
        pids = [drover.pid, *drover.worker_pids()]
        time.sleep(2)
        before = sleeps()
        time.sleep(duration)
        return (sum(proc_field(f"/proc/{pid}/smaps_rollup", "Pss") for pid in pids) / 1024,
                (sleeps() - before) / duration)


def backlog(testbed, store, stored, count):
    """The rate of the first jobs of a long queue after a long history, and the peak RSS in MiB."""
    def run():
        drover.call("queue.resume", queue="default")
        while (done := completed(drover) - stored) < count:
            time.sleep(0.05)
        return done

    with testbed.drover(store, *MANY_SLOTS) as drover:
        load(drover, stored)
        drover.ctl("wait", "--all", timeout=600)
        drover.call("queue.pause", queue="default")
        load(drover, stored + count)
        testbed.settle()
        began = time.perf_counter()
        rate = run() / (time.perf_counter() - began)
        return rate, proc_field(f"/proc/{drover.pid}/status", "VmHWM") / 1024


def beside_transaction(testbed, duration, window):
    """Jobs a second in the first and the last window, with a client that keeps the queue fed."""
    with testbed.drover("postgres", *MANY_SLOTS) as drover:
        other = drover.database.connect()
        other.cursor().execute("SELECT txid_current()")
        client, marks, began = drover.client(), [], time.monotonic()
        for until in window, duration - window, duration:
            while time.monotonic() - began < until:
                client.call_many("submit", [NOOP] * 500)
            marks.append(completed(drover))
        wait_until(lambda: drover.call("status")["jobs"]["waiting"] == 0)
        other.close()
        return marks[0] / window, (marks[2] - marks[1]) / window
