"""The init script, the systemd units and the example configuration."""

import re
import shutil

import pytest

from harness import kill, program, wait_gone
from harness.programs import SOURCE

INIT = SOURCE / "supervisord/init"


@pytest.fixture
def service(drover, scratch):
    (scratch / "defaults").write_text(f"DROVER_DIR={drover.dir}\nDROVER_MAX_CRASHES=7\n"
                                      f"DROVERCTL={program('droverctl')}\n")
    env = {"DROVER_DEFAULTS": str(scratch / "defaults"), "DROVER_DIR": None}
    return lambda action, code=0: drover.run(INIT / "drover.init", action, code=code, env=env)


def test_every_action(drover, service):
    service("status", 3)
    service("stop")
    service("try-restart")
    service("reload", 7)
    service("force-reload")
    service("status", 3)

    service("start")
    service("start")
    service("status")
    assert drover.status()["settings"]["max_crashes"] == 7
    pid = drover.pid
    for action in "restart", "try-restart", "reload", "force-reload":
        service(action)
    assert drover.pid == pid
    assert (len(drover.audit(event="started")), len(drover.audit(event="reloaded"))) == (3, 2)

    kill(pid)
    wait_gone(pid)
    service("status", 1)
    service("restart")
    service("stop")
    service("stop")
    service("status", 3)
    assert drover.processes() == []


def test_failures_have_lsb_codes(drover, service, scratch):
    assert "try-restart" in service("dance", 2).stderr
    drover.configure("[supervisor]\nworkers = many\n")
    assert "drover.conf:2" in service("start", 6).stderr
    (scratch / "defaults").write_text(f"DROVERCTL={scratch}/absent\n")
    service("start", 5)
    service("status", 4)


def test_systemd_accepts_the_units(drover, scratch):
    units = []
    for unit in INIT.glob("*.service"):
        units.append(scratch / unit.name)
        units[-1].write_text(unit.read_text().replace("/usr/bin/drover", program("drover")))
    assert len(units) == 2
    said = drover.run("systemd-analyze", "verify", "--man=no", *units).stderr
    assert "drover" not in said


def test_the_example_is_good_as_it_is_and_uncommented(drover, scratch):
    shutil.copy(INIT / "drover.conf", scratch / "as-is.conf")
    text = re.sub(r"(?m)^#(?=\S)(?!socket_group)", "", (INIT / "drover.conf").read_text())
    assert "\n[task " in text
    (scratch / "all.conf").write_text(text)
    for file in "as-is.conf", "all.conf":
        drover.run(program("drover-supervisord"), "--check-config", "--config", file)


def test_defaults_are_read_as_systemd_reads_them(service, scratch):
    (scratch / "show").write_text("#!/bin/sh\nenv -0\n")
    (scratch / "show").chmod(0o755)
    values = {
        "default, mail": "default, mail",
        "postgresql://h/db?a=1&b=2": "postgresql://h/db?a=1&b=2",
        "$(touch ran) `touch ran` $HOME; touch ran": "$(touch ran) `touch ran` $HOME; touch ran",
        "  it's \"so\" # kept  \r": "it's \"so\" # kept",
        r'" a \"b\" \$c \d "': r' a "b" $c \d ',
        "'one\ntwo \\' \"three\"": "one\ntwo \\three",
        "con\\\ntinued\\ ": "continued ",
        "": "",
    }
    (scratch / "defaults").write_text(
        f"# it's a comment\n; so is this\ntouch ran\n DROVER_DIR = {scratch}\n"
        + "".join(f"V{i}={text}\n" for i, text in enumerate(values)) + f"DROVERCTL={scratch}/show")
    done = service("reload")
    found = dict(pair.split("=", 1) for pair in done.stdout.split("\0") if pair)
    assert [found[f"V{i}"] for i in range(len(values))] == list(values.values())
    assert found["DROVER_DIR"] == str(scratch) and not (scratch / "ran").exists()
    assert "defaults:3: ignored" in done.stderr
