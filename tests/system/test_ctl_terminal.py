"""droverctl on a terminal, which is a tmux of the test's own: top, bars, colour and completion."""

import re

import pytest

from harness import wait_until
from harness.programs import SOURCE


class Terminal:
    """A bash at 80 by 24, with droverctl's completion loaded."""

    def __init__(self, drover):
        self.drover = drover
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "env PS1='$ ' bash --norc --noprofile")
        self.type(f". {SOURCE}/ctl/droverctl.bash; clear; echo rea''dy\n")
        self.shows("ready")

    def tmux(self, *args):
        return self.drover.run("tmux", "-S", "tmux.sock", "-f", "/dev/null", *args,
                               env={"SHELL": "/bin/sh"}).stdout

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def shows(self, pattern, *flags):
        """The screen, once it matches."""
        __tracebackhide__ = True

        def screen():
            return self.tmux("capture-pane", "-p", *flags)

        return wait_until(lambda: re.search(pattern, screen(), re.S), 20,
                          lambda: f"{pattern} in\n{screen()}").string


@pytest.fixture
def terminal(drover):
    drover.start("--allow-shell-jobs", "--concurrency", 2, "--kill-grace", "200ms")
    return Terminal(drover)


def test_top_shows_it_all_and_follows_the_window(drover, terminal):
    drover.wait_state(drover.add("broken", argv=["false"], max_attempts=1), "dead")
    drover.add("sleeper", argv=["sleep", "300"], queue="a-busy-one")
    drover.ctl("schedule", "set", "nightly", "@yearly", "--task", "noop")
    for n in range(40):
        drover.add(queue=f"q{n:02}", delay_ms=3600000)
    everything = r"\ADrover.*QUEUE.*DONE/S.*WORKER.*RUNNING.*sleeper.*FAILED.*broken.*nightly +in "

    terminal.type("droverctl top --interval 100ms; echo exit $?\n")
    assert re.search(r"and \d+ more", terminal.shows(everything))
    terminal.tmux("resize-window", "-x", 120, "-y", 70)
    assert "more" not in terminal.shows(r"q39.*nightly")
    terminal.tmux("resize-window", "-x", 20, "-y", 5)
    terminal.shows(r"\ADrover.*\nQUEUE +RUNNING  W\n")
    terminal.tmux("resize-window", "-x", 80, "-y", 24)

    drover.stop("--drain", "0s")
    terminal.shows("no supervisor is running")
    drover.start("--allow-shell-jobs")
    terminal.shows(everything)
    terminal.type("q")
    assert "QUEUE" not in terminal.shows("exit 0")


def test_top_without_a_terminal_prints_one_sample(drover):
    drover.start()
    drover.wait_state(drover.add(queue="mail"), "completed")
    assert re.search(r"^mail +0 +0 +0 +1 +0", drover.ctl("top").stdout, re.M)
    assert drover.json("top")["queues"][-1]["queue"] == "mail"


def test_wait_draws_a_bar_and_takes_it_away(drover, terminal):
    first, second = (drover.add(delay_ms=3600000) for _ in range(2))
    terminal.type("droverctl wait --all\n")
    terminal.shows(r"\[\.+\] 0/2 +2 delayed")
    drover.call("cancel", id=first)
    terminal.shows(r"\[#+\.+\] 1/2 .* left")
    drover.call("cancel", id=second)
    assert "[" not in terminal.shows("\n2 cancelled\n")


def test_tables_fit_and_have_colour_on_a_terminal_only(drover, terminal):
    name = "長い名前" * 15
    drover.wait_state(drover.add(name, task="noop"), "completed")
    terminal.type("clear; droverctl list\n")
    assert re.search(r"\x1b\[32mcompleted.*長い.*\.\. +default", terminal.shows("default", "-e"))
    terminal.type("clear; NO_COLOR=1 droverctl list; echo en''d\n")
    assert "\x1b" not in terminal.shows(r"\AID.*default.*end", "-e")
    assert name in drover.ctl("list").stdout


def test_bash_completes(drover, terminal):
    job = drover.add("my job:$(touch hacked)", task="noop", queue="video")
    for typed, completed in [
        ("sub", "submit"), ("queue pa", "queue pause"), ("help queue res", "help queue resume"),
        ("--json submit x --max-w", "--json submit x --max-waiting"),
        ("list --state de\ta", "list --state dead"), ("list --state=ru", "list --state=running"),
        ("get ", f"get {job}"), ("queue pause v", "queue pause video"),
        ("list --name m", r"list --name my\ job:\$\(touch\ hacked\)"),
        (r"submit my\ job:", r"submit my\ job:\$\(touch\ hacked\)"),
        ("submit -- cat tmux.s", "submit -- cat tmux.sock"),
    ]:
        terminal.type(f"\x15droverctl {typed}\t|")
        terminal.shows(re.escape(f"$ droverctl {completed} |"))
    assert not (drover.scratch / "hacked").exists()


def test_stop_says_what_it_waits_for(terminal, drover, latch):
    drover.submit("--shell", latch.script)
    latch.pids()
    terminal.type("TERM=dumb droverctl stop --drain 1m\n")
    terminal.shows("waiting for 1 running job")
    latch.open()
    terminal.shows("stopped")
