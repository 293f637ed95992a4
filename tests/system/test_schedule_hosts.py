"""One schedule, many supervisors.  SCHEDULE_KILL_SECONDS=60 makes the run a long one."""

import os
import random
import time

import pytest

from harness import kill, parse_time, wait_until

SECONDS = int(os.environ.get("SCHEDULE_KILL_SECONDS", 4))


@pytest.mark.slow
@pytest.mark.postgres
@pytest.mark.time_limit(SECONDS * 2 + 120)
def test_every_tick_has_one_job_whoever_is_killed(hosts):
    seed = int(os.environ.get("SEED", random.randrange(1 << 32)))
    print(f"SEED={seed}")
    chance = random.Random(seed)
    flags = ("--lease", "2s", "--concurrency", "50")
    everyone = [hosts(name).start(*flags) for name in "abc"]
    first = {}
    for n in range(100):
        made = everyone[n % 3].call("schedule.set", name=f"s{n}", expr="@every 1s", task="noop",
                                    overlap="allow", catch_up="all", max_stalled=1000)
        first[made["name"]] = parse_time(made["next_at"])

    end = time.time() + SECONDS
    while time.time() < end:
        # Half of the kills land just after a whole second, while the ticks are being made.
        time.sleep(chance.choice([chance.random(), 1 - time.time() % 1 + chance.random() / 10]))
        victims = chance.sample(everyone, chance.choice([1, 1, 2, 3]))
        for host in victims:
            if chance.random() < 0.5:
                host.crash()
            else:
                kill(host.pid)
        for host in victims:
            wait_until(lambda: host.ctl("status", code=None).returncode == 3)
            host.start(*flags)

    host = everyone[0]
    wait_until(lambda: all(parse_time(s["next_at"]) > end for s in host.lines("schedule", "list")))
    host.client().call_many("schedule.pause", [{"name": name} for name in first])
    host.ctl("wait", "--all")
    jobs = host.jobs()
    print(f"{len(jobs)} ticks")
    for name, start in first.items():
        own = sorted((parse_time(job["tick"]), job["id"]) for job in jobs if job["name"] == name)
        assert [tick for tick, _ in own] == [start + n for n in range(len(own))]
        assert own[-1][0] > end - 1
        runs = host.call("schedule.runs", name=name, limit=0)["runs"]
        assert [(parse_time(run["tick"]), run["job_id"]) for run in runs] == own[::-1][:len(runs)]
        assert {run["outcome"] for run in runs} == {"succeeded"}


@pytest.mark.postgres
def test_another_host_takes_over(hosts):
    a, b = hosts("a").start(), hosts("b").start()
    a.call("schedule.set", name="s", expr="@every 2s", task="noop")
    a.crash()
    wait_until(lambda: b.call("schedule.get", name="s")["last_success_at"])


@pytest.mark.postgres
def test_a_locked_schedule_delays_no_other(drover, database):
    drover.start()
    for name in ("held", "free"):
        drover.call("schedule.set", name=name, expr="@every 1s", task="noop", overlap="allow",
                    catch_up="all")
    with database.connect() as other:
        other.cursor().execute("BEGIN; SELECT FROM drover.schedule WHERE name = 'held' FOR UPDATE")
        before = len(drover.jobs("--name", "held"))
        wait_until(lambda: len(drover.jobs("--name", "free")) >= before + 2)
        assert len(drover.jobs("--name", "held")) == before
        other.cursor().execute("ROLLBACK")
    wait_until(lambda: len(drover.jobs("--name", "held")) >= before + 2)


@pytest.mark.postgres
def test_the_job_does_not_depend_on_who_makes_the_tick(hosts):
    a, b = hosts("a"), hosts("b").start()
    a.configure("[task backup]\ncommand = true\ntimeout = 2h\n")
    a.start("--allow-shell-jobs")
    (a.scratch / "current").symlink_to("one")
    a.ctl("schedule", "set", "task", "@yearly", "--task", "backup")
    a.ctl("schedule", "set", "program", "@yearly", "--overlap", "allow",
          "--lock-path", "current", "--", "true")
    (a.scratch / "current").unlink()
    (a.scratch / "current").symlink_to("two")
    assert b.get(b.call("schedule.run", name="task")["id"])["timeout_ms"] == 7_200_000
    for host, path in [(a, "two"), (b, "one")]:  # b cannot know where a's link points now
        job = host.get(host.call("schedule.run", name="program")["id"])
        assert (job["host"], job["lock_path"]) == ("a", str(a.scratch / path))
