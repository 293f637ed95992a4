"""droverctl schedule import"""

import getpass
import shutil
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[1] / "cases" / "sample.crontab"


def names(drover):
    return {schedule["name"] for schedule in drover.lines("schedule", "list")}


def output(drover, name):
    job = drover.call("schedule.run", name=name)["id"]
    drover.wait_state(job, "completed")
    return drover.ctl("logs", job).stdout


def test_a_dry_run_needs_no_supervisor(drover):
    assert drover.json("schedule", "import", SAMPLE, "--dry-run")["count"] == 7
    drover.ctl("schedule", "import", SAMPLE, code=3)


@pytest.mark.all_stores
def test_the_sample(drover):
    drover.start("--allow-shell-jobs")
    drover.ctl("queue", "pause", "default")  # its commands are not for this machine
    assert "would import 7" in drover.ctl("schedule", "import", SAMPLE, "--dry-run").stdout
    assert names(drover) == set()
    assert ":5: MAILTO" in drover.ctl("schedule", "import", SAMPLE).stderr
    schedules = drover.lines("schedule", "list")
    assert len(schedules) == 7
    for schedule in schedules:
        assert (schedule["overlap"], schedule["catch_up"]) == ("allow", "none")
        assert schedule["job"]["timeout_ms"] == 0
        assert schedule["job"]["host"] == drover.call("hosts")["hosts"][0]["host"]
    assert {s["expr"] for s in schedules if s["tz"] == "Asia/Tokyo"} == {"0 9 * * 1-5", "@reboot"}


@pytest.mark.all_stores
def test_commands_run_as_under_cron(drover):
    drover.start("--allow-shell-jobs")
    made = drover.json("schedule", "import", "-", input="""
        A = "$HOME x"
        0 0 29 2 * echo "$A" 100\\% $0; pwd
        SHELL=/bin/bash
        0 0 29 2 * echo $0 \udcff; cat%one%two
    """)["schedules"]
    assert output(drover, made[0]["name"]) == f"$HOME x 100% /bin/sh\n{drover.env['HOME']}\n"
    assert output(drover, made[1]["name"]) == "/bin/bash \udcff\none\ntwo\n"


@pytest.mark.all_stores
def test_importing_again_replaces(drover, scratch):
    drover.start("--allow-shell-jobs")
    drover.call("schedule.set", name="mine", expr="@yearly", task="noop")
    (scratch / "tab").write_text("@yearly echo a\n@yearly echo b\n@yearly echo b\n")
    shutil.copy(scratch / "tab", scratch / "other")
    kept = drover.json("schedule", "import", "tab")["schedules"][0]["name"]
    other = {s["name"] for s in drover.json("schedule", "import", "other")["schedules"]}
    assert len(names(drover)) == 7 and output(drover, kept) == "a\n"

    (scratch / "tab").write_text("@yearly echo c\n@yearly echo a\n")
    again = drover.json("schedule", "import", f"../{scratch.name}/tab")
    assert (again["count"], again["removed"], again["schedules"][1]["name"]) == (2, 2, kept)
    assert len(drover.lines("schedule", "runs", kept)) == 1

    (scratch / "tab").write_text("# nothing\n")
    drover.ctl("schedule", "import", "tab")
    assert names(drover) == other | {"mine"}


@pytest.mark.all_stores
def test_a_bad_line_changes_nothing(drover, scratch):
    drover.start("--allow-shell-jobs")
    good = f"@yearly {getpass.getuser()} echo a\n"
    (scratch / "tab").write_text(good)
    drover.ctl("schedule", "import", "--system-format", "tab")
    before = names(drover)
    for line, says in [("0 25 * * * root x", "bad hour"), ("@yearly stranger x", "stranger")]:
        (scratch / "tab").write_text(good.replace("echo a", "echo b") + line)
        error = drover.ctl("schedule", "import", "--system-format", "tab", code=2).stderr
        assert "tab:2: " in error and says in error
        assert names(drover) == before
    assert output(drover, before.pop()) == "a\n"


def test_the_shell_guard_applies(drover):
    drover.start()
    assert "allow-shell-jobs" in drover.ctl("schedule", "import", SAMPLE, code=4).stderr
    assert names(drover) == set()


@pytest.mark.postgres
def test_each_host_keeps_its_own(hosts):
    for name in ("a", "b"):
        host = hosts(name).start("--allow-shell-jobs")
        host.ctl("schedule", "import", "-", input="@yearly true\n")
    assert sorted(s["job"]["host"] for s in host.lines("schedule", "list")) == ["a", "b"]


@pytest.mark.all_stores
def test_an_import_warns_of_an_unserved_entry_wherever_it_stands(drover):
    drover.start("--no-worker")
    drover.fake_worker()
    entries = [dict(line=1, name=task, expr="@yearly", task=task) for task in ("mail", "noop")]
    for order in entries, entries[::-1]:
        assert "mail" in drover.call("schedule.import", source="/tab", entries=order)["warning"]
