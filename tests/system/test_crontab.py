"""droverctl schedule import"""

import getpass
import re
import shutil
from pathlib import Path

import pytest

from harness import alive, wait_until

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
    assert ":12: CRON_TZ" in drover.ctl("schedule", "import", SAMPLE).stderr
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


def test_blanks_that_mean_nothing_do_not_rename_a_line(drover):
    def imported(line):
        text = f"{line}\nSHELL=/bin/bash\n{line}\n"
        printed = drover.ctl("schedule", "import", "--print", "-", input=text).stdout
        drover.ctl("schedule", "import", "-", input=text)
        return names(drover), re.findall(r"\[schedule (.*)\]", printed)

    drover.start("--allow-shell-jobs")
    assert imported("0  0\t29 2 *  echo a \t") == imported("0 0 29 2 * echo a")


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


def run_all(drover, schedules):
    return [drover.call("schedule.run", name=schedule["name"])["id"] for schedule in schedules]


@pytest.mark.all_stores
def test_daemons_and_background_work_hold_nothing_up(drover, latch):
    drover.start("--allow-shell-jobs", "--concurrency", "2")
    *daemons, background = run_all(drover, drover.json("schedule", "import", "-", input=(
        f"@reboot {latch.script}\n" * 3 + f"@daily nohup sh -c '{latch.script}' &\n"))["schedules"])
    pids = latch.pids(4)
    drover.wait_state(background, "completed")
    drover.wait_state(drover.submit("--", "true"), "completed")
    assert all(map(alive, pids)) and {drover.state(job) for job in daemons} == {"running"}


@pytest.mark.all_stores
def test_output_is_mailed(drover, mailbox):
    mailbox.serve(drover).start("--allow-shell-jobs")
    jobs = run_all(drover, drover.json("schedule", "import", "-", input="""
        @yearly echo owner $SHELL $PATH
        MAILTO=a@example.org, b@example.org
        -0 0 29 2 * echo out; echo err >&2
        @yearly false
        0 0 29 2 * -n echo quiet
        0 0 29 2 * -n echo loud; false
        MAILTO=
        @yearly echo nobody
    """)["schedules"])
    for job in jobs:
        drover.wait_state(job, "completed", "dead")
    drover.wait_audit(count=3, event="message_sent")
    assert {mail.get_content(): mail.arguments[2:] for mail in mailbox.all()} == {
        "owner /bin/sh /usr/bin:/bin\n": [getpass.getuser()],
        "out\nerr\n": ["a@example.org", "b@example.org"],
        "loud\n": ["a@example.org", "b@example.org"]}
    assert sum(" failed on " in mail["Subject"] for mail in mailbox.all()) == 1


def test_long_output_is_cut_and_says_where_the_rest_is(drover, mailbox):
    mailbox.serve(drover).start("--allow-shell-jobs")
    job = drover.submit("--mail-to", "root", "--shell", "seq 100000 #\nBcc: x")
    mail = mailbox.wait()[0]
    assert f"logs {job}]\n" in mail.get_content() and "\n100000\n" in mail.get_content()
    assert mail["Bcc"] is None


@pytest.mark.parametrize("line, warns", [
    ("www-data /bin/x", True), ("no-such-user cd /srv && x", True), ("nobody x", True),
    ("mail /bin/x", True), ("ls /tmp", False), ("cd /srv && x", False), ("my-script -v", False)])
def test_a_user_without_system_format_is_noticed(drover, line, warns):
    done = drover.ctl("schedule", "import", "--dry-run", "-", input=f"0 1 * * * {line}\n")
    assert ("--system-format" in done.stderr) == warns


def test_a_moved_link_or_another_name_replaces(drover, scratch):
    drover.start("--allow-shell-jobs")
    for release in "1", "2":
        (scratch / release).mkdir()
        (scratch / release / "tab").write_text(f"@yearly echo kept\n@yearly echo {release}\n")
    kept = drover.json("schedule", "import", "1/tab")["schedules"][0]["name"]
    drover.ctl("schedule", "pause", kept)

    def deploy(release, *args, **options):
        (scratch / "current").unlink(missing_ok=True)
        (scratch / "current").symlink_to(release)
        drover.ctl("schedule", "import", *args, **options)
        found = {s["job"]["shell"]: s for s in drover.lines("schedule", "list")}
        assert len(names(drover)) == 2 and f"echo {release}" in found
        assert (found["echo kept"]["name"], found["echo kept"]["paused"]) == (kept, True)

    inside = dict(cwd=scratch / "current", env={"PWD": str(scratch / "current")})
    deploy("1", "current/tab")
    deploy("2", "current/tab")
    deploy("1", "tab", **inside)
    deploy("2", "current/tab", "--as", "app")
    deploy("1", "-", "--as", "app", input=(scratch / "1/tab").read_text())
    assert drover.get(drover.submit("--", "true", **inside))["cwd"] == str(scratch / "current")

    drover.stop()
    drover.start("--allow-shell-jobs", "--host-name", "renamed")
    deploy("2", "2/tab", "--as", "app")


def test_printed_sections_do_what_the_import_does(drover, scratch):
    (scratch / "tab").write_text(f"""
        A = " it's # $HOME "
        B=plain
        0 0 L 2 * echo "[$A]" $B 100\\% $0 # comment
        SHELL=/bin/bash
        HOME={scratch}
        CRON_TZ=Asia/Tokyo
        RANDOM_DELAY=5
        15~45 0 29 2 * echo $0; pwd; cat%it's one%%\\\\three
    """)
    printed = drover.ctl("schedule", "import", "tab", "--print")
    assert "Debian's cron ignores it" in printed.stderr and not drover.dir.exists()
    drover.configure(printed.stdout)
    assert drover.ctl("start", "--allow-shell-jobs").stderr == ""
    wait_until(lambda: len(names(drover)) == 2)
    declared = re.findall(r"\[schedule (.*)\]", printed.stdout)
    imported = [s["name"] for s in drover.json("schedule", "import", "tab")["schedules"]]
    for pair in zip(declared, imported, strict=True):
        first, second = (drover.call("schedule.get", name=name) for name in pair)
        for key in "expr", "tz", "overlap", "catch_up", "jitter_ms":
            assert first[key] == second[key]
        assert output(drover, pair[0]) == output(drover, pair[1]) != ""

    system = f"@daily {getpass.getuser()} one\n@daily stranger two\n"
    made = drover.json("schedule", "import", "--system-format", "--print", "-", input=system)
    assert re.findall("user = .*", made["text"]) == ["user = stranger"]
