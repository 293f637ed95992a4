"""droverctl's command line, its help and the manual."""

import json
import re
import shlex

import pytest

from harness import program
from harness.programs import SOURCE


@pytest.fixture
def commands(drover):
    return drover.json("help")["commands"]


def test_every_command_has_help_that_fits_and_does_not_act(drover, commands):
    assert {"submit", "queue set", "smoke"} <= {command["name"] for command in commands}
    for command in commands:
        text = drover.ctl(*command["name"].split(), "--help").stdout
        body, example = text.split("\nExample:\n")
        assert body.startswith(f"usage: droverctl {command['name']}")
        assert f"droverctl {command['name']}" in example
        assert max(map(len, body.splitlines())) <= 80, command["name"]
    assert not drover.dir.exists()


@pytest.mark.parametrize("line", ["--help cancel", "cancel 1 -h", "help cancel", "abandon --help",
                                  "cancel --no-such-option --help", "cancel -m --help"])
def test_help_wins_wherever_it_stands(drover, line):
    assert drover.ctl(*line.split()).stdout.startswith("usage: droverctl cancel ")


def test_help_for_a_family_and_the_version(drover):
    assert "queue resume" in drover.ctl("queue", "--help").stdout
    version = drover.json("--version")["version"]
    assert drover.ctl("--version").stdout == f"droverctl {version}\n"


@pytest.mark.parametrize("line, says", [
    ("", "droverctl help"),
    ("lsit", 'did you mean "list"'),
    ("queue", "list, pause, resume, set"),
    ("queue puase q", 'did you mean "queue pause"'),
    ("submit noop --max-wating 1", "did you mean --max-waiting"),
    ("--limt 3 list", "did you mean --limit"),
    ("list -limit 3", "did you mean --limit"),
    ("get 1 --fresh", "unknown option --fresh"),
    ("submit noop --queue", "--queue needs a value"),
    ("submit noop --queue --at-most-once", "--queue needs a value"),
    ("submit noop --lock a --lock b", "only once"),
    ("submit noop --max-waiting 0", "--max-waiting"),
    ("submit noop --max-waiting -1", "--max-waiting"),
    ("submit noop --max-waiting 1.5", "--max-waiting"),
    ("submit noop --timeout 30", "unit"),
    ("submit noop --params {", "--params"),
    ("submit noop --params @missing.json", "missing.json"),
    ("submit noop --env NOT_SET_ANYWHERE", "NOT_SET_ANYWHERE"),
    ("submit", "nothing to run"),
    ("submit echo hello", 'after "--"'),
    ("submit ls -l", 'after "--"'),
    ("submit name --", "no program"),
    ("submit --shell true -- true", "--shell"),
    ("submit --max-waiting 1 -- true", "NAME"),
    ("submit noop --follow --dry-run", "--follow"),
    ("submit --batch - --follow", "--follow"),
    ("get", "droverctl get ID"),
    ("schedule set a 0 2 1 1 1 --task noop", "in quotes"),
    ("schedule next 0 2 1 1 1", "in quotes"),
    ("get 1 2", 'unexpected argument "2"'),
    ("get abc", '"abc" is not a job id'),
    ("get 0", "not a job id"),
    ("logs -1", "not a job id"),
    ("delete 1 99999999999999999999", "not a job id"),
    ("list --state finished", "completed"),
    ("list --since yesterday", "--since"),
    ("cancel", "which jobs?"),
    ("cancel 1 --name x", "one way only"),
    ("wait 1 --all", "one way only"),
    ("prune", "--older-than"),
    ("queue set q", "--max-running"),
    ("queue set q --rate fast", "--rate"),
    ("step build -- true", "inside a job"),
    ("gate ship", "inside a job"),
])
def test_bad_usage_names_its_cause(drover, line, says):
    done = drover.ctl(*line.split(), code=2)
    assert says in done.stderr and done.stdout == ""
    error = drover.json(*line.split(), code=2)["error"]
    assert error["code"] == "invalid" and says in error["message"]


def test_a_mistyped_option_does_not_show_its_value(drover):
    assert "hunter2" not in drover.ctl("submit", "--heder=Key: hunter2", code=2).stderr


def test_errors_escape_what_was_typed(drover):
    assert r'"a\x1b[2J\nb\xff"' in drover.ctl(b"a\x1b[2J\nb\xff", code=2).stderr
    assert drover.json(b"\xff", code=2)["error"]["code"] == "invalid"


def test_no_supervisor_names_the_directory_tried(drover, scratch):
    assert str(drover.dir) in drover.ctl("list", code=3).stderr
    assert f"{scratch}/other;" in drover.ctl("list", "--dir", "other", code=3).stderr
    assert drover.json("submit", "noop", code=3)["error"]["code"] == "not_running"
    for line in ("wait 1", "logs -f 1", "top", "smoke"):
        drover.ctl(*line.split(), code=3)
    drover.ctl("submit", "noop", "--follow", code=125)
    check, = drover.json("doctor", code=1)["checks"]
    assert (check["name"], check["status"]) == ("supervisor", "fail")


def test_output_that_cannot_be_written_is_a_failure(drover):
    with open("/dev/full", "w") as full:
        assert "No space left" in drover.ctl("help", stdout=full, code=1).stderr


def test_it_links_no_slow_library(drover):
    libraries = drover.run("ldd", program("droverctl")).stdout
    assert "libc.so" in libraries
    assert not re.search("libpq|libcurl|libsqlite|libevent", libraries)


def test_the_examples_in_the_help_get_as_far_as_the_socket(drover, commands, scratch):
    (scratch / "jobs.jsonl").write_text('{"name": "noop"}\n')
    acts_alone = ("start", "restart", "audit", "gate", "progress", "schedule import",
                  "service import")
    examples = [example for command in commands if command["name"] not in acts_alone
                for example in command["example"].splitlines()
                if not re.search(r"[|$>]|--dir|--system", example)]
    assert len(examples) > 25
    for example in examples:
        done = drover.ctl(*shlex.split(example)[1:], code=None)
        assert done.returncode != 2, f"{example}: {done.stderr}"


def page(name):
    """An item whose head goes on over several lines, between Xo and Xc, is put on one."""
    text = (SOURCE / "man" / name).read_text().replace("\\-", "-")
    return re.sub(r" Xo(\n.*?)\n\.Xc", lambda head: head[1].replace("\n.", " "), text, flags=re.S)


def flags(text):
    return set(re.findall(r"(?:\bFl|\|) -([a-z][a-z-]*)", text))


def test_the_protocols_page_has_every_key_of_a_job(drover):
    drover.start()
    submit = drover.client().call("openapi")["paths"]["/api/submit"]["post"]
    keys = submit["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert set(keys) <= set(re.findall(r"\w+", page("drover-protocol.7")))


def test_the_manual_has_every_command_and_option(drover):
    table = drover.json("help")
    manual = page("droverctl.1")
    sections = dict(re.findall(r"^\.Sh ([^\n]+)\n(.*?)(?=^\.Sh |\Z)", manual, re.M | re.S))
    shared = {
        "filters": flags(sections["DESCRIPTION"].split(".Ss Filters")[1]),
        "job": flags(sections["JOB OPTIONS"]),
        "settings": flags(page("drover-supervisord.8")),
    }
    entries = re.split(r"^\.It (?:Xo\n\.)?Cm ", sections["COMMANDS"], flags=re.M)[1:]

    assert {option["option"] for option in table["options"]} <= flags(sections["DESCRIPTION"])
    for command in table["commands"]:
        own = [entry for entry in entries if re.match(rf"{command['name']}\s", entry)]
        assert own, f"{command['name']} is not in droverctl(1)"
        described = flags("".join(own)).union(*(
            options for word, options in shared.items()
            if any(word in entry.split("\n")[0].split() for entry in own)))
        missing = {option["option"] for option in command["options"]} - described
        assert not missing, f"{command['name']} has options that droverctl(1) lacks"
        assert not command["alias"] or f"Cm {command['alias']}" in "".join(own)

    names = {command["name"] for command in table["commands"]}
    for entry in entries:
        assert re.match(r"[a-z]+( [a-z]+)?", entry)[0] in names, "no such command"


@pytest.mark.parametrize("name", ["drover-supervisord", "drover-workerd"])
def test_the_manual_has_every_flag_of_a_daemon(drover, name):
    options = set(re.findall(r"^ +--([a-z-]+)", drover.run(program(name), "--help").stdout, re.M))
    assert "concurrency" in options
    assert options - flags(page(f"{name}.8")) == set()


def test_the_manual_has_every_setting(drover):
    start, = json.loads(drover.ctl("start", "--help", "--json").stdout)["commands"]
    settings = {option["option"] for option in start["options"]} - {"config"}
    words = set(re.findall(r"[a-z_]+", page("drover.conf.5")))
    assert "lease" in settings
    assert {setting.replace("-", "_") for setting in settings} - words == set()
