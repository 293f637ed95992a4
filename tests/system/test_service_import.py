"""service import, compared with what Supervisor's own parser makes of the same files."""

import json
import os
import shlex
import signal

import pytest

from harness import wait_until

# Prints the processes in the order in which Supervisor starts them.
ORACLE = """
import json, sys
from supervisor.options import ServerOptions
options = ServerOptions()
options.realize(["-c", sys.argv[1]])
print(json.dumps([{**vars(each), "group": group.name} for group in options.process_group_configs
                  for each in sorted(group.process_configs)],
                 default=lambda value: getattr(value, "__name__", None)))
"""
RESTART = {"RestartUnconditionally": "always", "RestartWhenExitUnexpected": "on-failure",
           False: "never"}
LOGS = {"Automatic": None, "/dev/stdout": "stdout", None: "/dev/null"}
ENV = dict(COLOUR="dark blue", PORT="81")

# Writes its directory, its arguments and its variables to a file of its own.
REPORT = """#!/bin/bash
pwd -P | tr '\\n' '\\0' >$0.$$.part; printf '%s\\0' "$@" END >>$0.$$.part
cat /proc/$$/environ >>$0.$$.part; mv $0.$$.part $0.$$.done; exec sleep 600
"""
RUNNABLE = r"""
[supervisord]
environment = EVERYWHERE="%(ENV_COLOUR)s",SHADOWED=outer
[DEFAULT]
startsecs = 0
directory = %(here)s

[program:quoting]
command = %(here)s/report 'a b' "c\"d\$e\\" f\ g '' $HOME * a;b a#b && `x` 100%% é ; a comment
Environment: SHADOWED='inner, "too" ',B=/x/y:1.2+(z),C="",app.mode="a	b",D="\",
    ; a comment between the lines
    E="%(ENV_EVERYWHERE)s on %(host_node_name)s",F="$x;#y",G=cut#short
[program:lines]
command =
    %(here)s/report --colour %(ENV_COLOUR)s "%(ENV_OWN)s" "one

      two" %(group_name)s/%(program_name)s %(process_num)03d # a comment
environment = OWN="its own"
numprocs_start = 7
[group:pair]
programs = lines, numbered
[include]
files = conf.d/*.conf
"""
INCLUDED = """
[program:numbered]
command = %(here)s/../report %(ENV_PORT)s%(process_num)02d "%(process_num)s of %(numprocs)d"
process_name = n%(process_num)d
numprocs = 2
numprocs_start = 9
directory = %(here)s/%(process_num)d
environment = NUMBER=n%(process_num)d
"""


def oracle(drover, path):
    return json.loads(drover.run("/usr/bin/python3", "-c", ORACLE, path, env=ENV).stdout)


def imported(drover, path):
    return {each["name"]: each["keys"] for each in drover.lines("service", "import", path, env=ENV)}


def write(scratch, text):
    (scratch / "supervisord.conf").write_text(text)
    return scratch / "supervisord.conf"


def test_each_process_gets_the_arguments_directory_and_variables_it_had(drover, services, scratch):
    for number in ("9", "10"):
        (scratch / "conf.d" / number).mkdir(parents=True)
    (scratch / "conf.d/more.conf").write_text(INCLUDED)
    (scratch / "report").write_text(REPORT)
    (scratch / "report").chmod(0o755)
    path = write(scratch, RUNNABLE)
    expected = oracle(drover, path)
    text = drover.ctl("service", "import", path, env=ENV).stdout
    assert not drover.dir.exists()

    services.start(text)
    wait_until(lambda: len(list(scratch.glob("report.*.done"))) == len(expected) == 4)
    ran = {}
    for report in scratch.glob("report.*.done"):
        directory, *rest = report.read_text().split("\0")[:-1]
        end = rest.index("END")
        ran[tuple(rest[:end])] = directory, dict(each.split("=", 1) for each in rest[end + 1:])
    for process in expected:
        directory, variables = ran[tuple(shlex.split(process["command"])[1:])]
        assert directory == os.path.realpath(process["directory"])
        assert variables.items() >= process["environment"].items()
    for pid in services.pids("numbered") + services.pids("quoting"):
        assert (scratch / f"report.{pid}.done").exists()


def test_settings_and_order_match_supervisors(drover, scratch):
    path = write(scratch, f"""
[supervisord]
[program:defaults]
command = a
[program:all]
command = a
priority = 1
umask = 027
user = nobody
autorestart = TRUE
startsecs = 7
startretries = 5
exitcodes = 0,2
stopsignal = quit
stopwaitsecs = 90
stopasgroup = on
stdout_logfile = {scratch}/%(program_name)s.log
stdout_logfile_maxbytes = 3KB
stdout_logfile_backups = 2
[program:manual]
command = replaced
priority = 2
autostart = false
[program:manual]
command = a
autorestart = false
[group:pair]
programs = second,first
priority = 3
[program:first]
command = a
priority = 2000
stdout_logfile = /dev/stdout
stdout_logfile_maxbytes = 0
[program:second]
command = a
priority = 3000
stdout_logfile = NONE
redirect_stderr = true
""")
    services, expected = imported(drover, path), oracle(drover, path)
    assert list(services) == [process["name"] for process in expected]
    assert [keys.get("after") for keys in services.values()] == [
        None, "all", "all", "first", "first second"]
    for keys, process in zip(services.values(), expected):
        assert keys["command"] == process["command"]
        assert keys["restart"] == RESTART[process["autorestart"]]
        assert keys.get("autostart", "yes") == ("yes" if process["autostart"] else "no")
        assert keys["ready_after"] == f"{process['startsecs']}s"
        if process["autorestart"]:
            assert keys["stable_after"] == keys["ready_after"]
            assert int(keys["max_crashes"]) == process["startretries"] + 1
        assert json.loads(f"[{keys.get('exit_codes', 0)}]") == process["exitcodes"]
        assert signal.Signals["SIG" + keys.get("stop_signal", "TERM")] == process["stopsignal"]
        assert keys.get("stop_timeout", "10s") == f"{process['stopwaitsecs']}s"
        assert ("stop_group" in keys) == process["stopasgroup"]
        assert int(keys.get("umask", "0"), 8) == (process["umask"] or 0)
        assert keys.get("user") == (process["uid"] and "nobody")
        assert keys.get("log") == LOGS.get(process["stdout_logfile"], process["stdout_logfile"])
    assert (services["all"]["log_size"], services["all"]["log_files"]) == ("3072", "2")


def test_what_is_not_carried_over_is_named_with_its_line(drover, services, scratch):
    lines = [
        ("[supervisord]", None),
        ("minfds = 4096", "minfds: not carried over"),
        ("[inet_http_server]", "not carried over"),
        ("[eventlistener:mail]", "[alert]"),
        ("[fcgi-program:php]", "listen"),
        ("[Program:typo]", "no such section"),
        ("[include]", None),
        ("files = nothing/*.conf", "no file matches"),
        ("[program:_odd]", "becomes x_odd"),
        ("command = sleep %(ENV_PORT)s", "$PORT"),
        ("directory = .", "present directory"),
        ("stdout_logfile = /dev/stdout", None),
        ("stderr_logfile = /var/log/odd.err", "one log"),
        ("stopwaitsecs = 100000", "86400"),
        ("stdout_syslog = true", "not carried over"),
        ("[program:none]", None),
        ("numprocs = 0", "left out"),
    ]
    path = write(scratch, "\n".join(line for line, _ in lines))
    done = drover.ctl("service", "import", path, env=ENV)
    said = {int(line.split(":")[3]): line for line in done.stderr.splitlines()}
    wanted = {number: says for number, (_, says) in enumerate(lines, 1) if says}
    assert said.keys() == wanted.keys() and all(wanted[n] in said[n] for n in said), done.stderr
    services.start(done.stdout)
    assert list(services.states()) == ["x_odd"]


@pytest.mark.parametrize("line, says", [
    ("command = date +%Y", "write %% for"),
    ("command = a %(ENV_UNSET)s", "UNSET is not set"),
    ("command = a %(program)s", "no %(program)"),
    ("command = sh -c 'a ; b'", "starts a comment"),
    ("command = a \x1b[2J", "control character"),
    ("command =", "needs a command"),
    ("environment = A=secret@host", "quotes around each value"),
    ("autorestart = sometimes", "not true or false"),
    ("startsecs = 1.5", "whole number"),
    ("numprocs = 1001", "1000"),
    ("stdout_logfile_maxbytes = 5M", "50MB"),
    ("stopsignal = SOON", "not a signal"),
    ("exitcodes = 0,256", "not an exit code"),
    ("umask = 99", "octal"),
    ("--flag", "must be indented"),
])
def test_a_bad_line_is_named_and_nothing_is_printed(drover, line, says):
    done = drover.ctl("service", "import", "-", input=f"[program:a]\ncommand = a\n{line}\n", code=2)
    assert "standard input:3: " in done.stderr and says in done.stderr
    assert not done.stdout and "secret" not in done.stderr


def test_a_file_from_windows_or_a_web_page_reads_the_same(drover, scratch):
    text = "[program:a]\ncommand = a\n  b\nautostart = false"
    clean = imported(drover, write(scratch, text))
    assert imported(drover, write(scratch, "\ufeff" + text.replace("\n", "\r\n"))) == clean
    assert imported(drover, write(scratch, text.replace(" ", "\u00a0"))) == clean
    assert clean["a"]["command"] == "a b"
    assert "no [program:NAME]" in drover.refused("invalid", "service", "import", "/dev/null")
