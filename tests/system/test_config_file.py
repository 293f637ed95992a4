"""The configuration file: includes, long values, warnings, and how a reload reads it."""

import os
import socket

import pytest

from harness import program


def check(drover, code=0):
    return drover.run(program("drover-supervisord"), "--check-config", code=code).stderr


def test_included_files_are_read_once_and_from_their_own_directory(hosts):
    drover = hosts("[a]*")
    drover.configure("[supervisor]\ninclude = conf.d/*.conf\ninclude = *.conf\n"
                     "include = absent/*\nmax_crashes = 7\n")
    apps = drover.dir / "conf.d"
    (apps / "old.conf").mkdir(parents=True)
    (apps / "a.conf").write_bytes(
        b"\xef\xbb\xbf[task here]\r\ncwd = .\r\ncommand = pwd; \\\r\n  echo \\\r\n  more")
    (apps / "a.conf.dpkg-old").write_text("nonsense")
    (apps / "b.conf").write_text("[supervisor]\ndrain = 7s\ninclude = ../drover.conf\n")
    drover.start()
    assert drover.status()["settings"].items() >= dict(max_crashes=7, drain_ms=7000).items()
    assert drover.ctl("submit", "here", "--follow").stdout == f"{apps}\nmore\n"


@pytest.mark.parametrize("text, said", [
    ("\n[task a]\ncommand = y", "{other}:2: there is already a [task a], at {main}:4"),
    ("[supervisor]\ndrain = 2s",
     "{other}:2: drain is set twice in this section, first at {main}:3"),
    ("nice = 1", "{other}:1: nice is in no section"),
    ("[supervisor]\n\nsocket_group = no-such-group", "{other}:3: socket-group"),
    ("[supervisor]\ndatabase = mysql://x", "{other}:2: "),
])
def test_an_error_names_the_included_file(drover, text, said):
    drover.configure("[supervisor]\ninclude = other.conf\ndrain = 1s\n[task a]\ncommand = x\n")
    other = drover.dir / "other.conf"
    other.write_text(text)
    assert said.format(other=other, main=drover.dir / "drover.conf") in check(drover, code=4)


def test_quotes_and_comments_in_env_are_kept_with_a_warning(drover):
    drover.configure('[task show]\ncommand = echo "$A|$B|$C"\n'
                     'env = A=1 # one\nenv = B="two"\nenv = C=#fff\n')
    comment, quotes = drover.ctl("start").stderr.splitlines()
    assert "drover.conf:3: env: A " in comment and "comment" in comment
    assert "drover.conf:4: env: B " in quotes and "quotes" in quotes and "two" not in quotes
    assert drover.ctl("submit", "show", "--follow").stdout == '1 # one|"two"|#fff\n'


def test_a_dry_run_says_what_a_reload_then_does(drover):
    drover.configure("[pool a]\nqueue = a\n[pool b]\n[task t]\ncommand = x\n[queue same]\n"
                     "[schedule s]\nwhen = @daily\ntask = t\n")
    drover.start("--drain", "1s")
    before = drover.status(), drover.call("schedule.list"), drover.audit()
    drover.configure("[supervisor]\ndrain = 2s\nlease = 9s\n[pool a]\nqueue = b\n[queue same]\n"
                     "[task t]\ncommand = secret\nenv = A='1'\n[queue q]\nrate = 1/1s\n")
    done = drover.ctl("reload", "--dry-run")
    assert done.stdout.splitlines() == [
        "would add [queue q]", "would change [supervisor]: lease",
        "would change [task t]: command, env", "would restart [pool a]: queue",
        "would remove [pool b]", "would remove [schedule s]"]
    assert "drover.conf:9: env: A keeps its quotes" in done.stderr
    assert (drover.status(), drover.call("schedule.list"), drover.audit()) == before

    planned, made = drover.json("reload", "--dry-run"), drover.json("reload")
    assert planned == made | {"reloaded": False, "dry_run": True}
    assert drover.ctl("reload", "--dry-run").stdout == "a reload would change nothing\n"


def test_doctor_warns_of_a_file_that_the_next_start_would_refuse(drover):
    drover.start()
    drover.configure("[task t]\ncomand = true\n")
    check = drover.check("supervisor")
    assert check["status"] == "warn" and "drover.conf:2" in check["message"]
    drover.configure("[task t]\ncommand = true\n")
    assert drover.check("supervisor")["status"] == "ok"
    assert not drover.audit(event="reloaded") and not drover.audit(event="health_error")


def test_a_reload_that_fails_late_changes_nothing(drover):
    drover.configure("[schedule old]\nwhen = @daily\ntask = noop\n")
    drover.start()
    before = drover.status(), drover.call("schedule.list"), drover.call("queue.list")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        drover.configure(f"[supervisor]\nworkers = 2\nmetrics_listen = {taken.getsockname()[1]}\n"
                         "[schedule new]\nwhen = @daily\ntask = noop\n[queue q]\nrate = 1/1s\n")
        assert "nothing was reloaded" in drover.refused("invalid", "reload")
    assert (drover.status(), drover.call("schedule.list"), drover.call("queue.list")) == before


def test_a_file_that_hangs_holds_up_only_the_reload(drover, scratch):
    os.mkfifo(scratch / "my.conf")
    starting = drover.ctl_spawn("start", "--config", "my.conf")
    (scratch / "my.conf").write_text("")
    assert starting.wait() == 0
    reloading = drover.ctl_spawn("reload")
    with open(scratch / "my.conf", "w") as pipe:  # this returns once the supervisor is reading
        drover.wait_state(drover.add(), "completed")
        pipe.write("[supervisor]\nmax_crashes = 7\n")
    assert reloading.wait() == 0
    assert drover.status()["settings"]["max_crashes"] == 7
