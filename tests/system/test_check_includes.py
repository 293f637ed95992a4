"""build-aux/check-includes, on small trees that break each of its rules."""

import subprocess

import pytest

from harness.programs import SOURCE

CLEAN = {
    "lib/base/text.h": "int width(void);",
    "lib/base/text.c": '#include "lib/base/text.h"\nint width(void) { return 1; }',
    "supervisord/jobs/admit.h": "int admit(void);",
    "supervisord/jobs/admit.c": '#include <stdio.h>\n#include "lib/base/text.h"\n'
                                "int admit(void) { return width(); }",
    "supervisord/jobs/claim.h": '#include "supervisord/jobs/admit.h"',
    "supervisord/jobs/claim.c": '#include "supervisord/jobs/claim.h"\n'
                                "int claim(void) { return admit(); }",
    "supervisord/main.c": '#include "supervisord/jobs/claim.h"\nint main(void) { return admit(); }',
    "workerd/admit.c": "int admit(void) { return 0; }",
    "workerd/main.c": "int admit(void);\nint main(void) { return admit(); }",
}


def check(tree, changes, objects=False):
    """What it says of the clean tree with these changes; it must fail if it says anything."""
    files = CLEAN | changes
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text + "\n")
    for name in files:
        if objects and name.endswith(".c"):
            subprocess.run(["cc", "-I.", "-c", name, "-o", name[:-1] + "o"], cwd=tree, check=True)
    done = subprocess.run([SOURCE / "build-aux/check-includes", *["--build=."] * objects, *files],
                          cwd=tree, capture_output=True, text=True)
    assert done.returncode == (1 if done.stderr else 0)
    return done.stderr


def test_a_clean_tree_passes(scratch):
    assert check(scratch, {}, objects=True) == ""


@pytest.mark.parametrize("name, include, rule", [
    ("supervisord/store/db.c", '"supervisord/jobs/admit.h"', "store/ is below supervisord/jobs/"),
    ("supervisord/store/db.c", "<supervisord/jobs/admit.h>", "store/ is below supervisord/jobs/"),
    ("supervisord/store/db.c", '"../jobs/admit.h"', "store/ is below supervisord/jobs/"),
    ("lib/os/proc.h", '"supervisord/jobs/admit.h"', "lib/os/ is below supervisord/jobs/"),
    ("ctl/main.c", '"supervisord/jobs/admit.h"', "programs may not use each other")])
def test_an_include_that_points_the_wrong_way(scratch, name, include, rule):
    said = check(scratch, {name: f"\n#include {include}"})
    assert said.startswith(f"{name}:2: includes supervisord/jobs/admit.h") and rule in said


def test_a_folder_that_is_not_in_the_table(scratch):
    assert "lib/new/ is not in LAYERS" in check(scratch, {"lib/new/thing.c": ""})


def test_a_cycle_of_includes(scratch):
    said = check(scratch, {"supervisord/jobs/admit.c": '#include "supervisord/jobs/lock.h"',
                           "supervisord/jobs/lock.h": '#include "supervisord/jobs/claim.h"'})
    assert said.count("cycle") == 1
    assert "admit -> jobs/lock -> jobs/claim -> jobs/admit" in said.replace("supervisord/", "")
    assert "supervisord/jobs/lock.h:1: includes supervisord/jobs/claim.h" in said


@pytest.mark.parametrize("name, own, rule", [
    ("lib/base/text.c", "width", "lib/base/ is below supervisord/jobs/"),
    ("supervisord/jobs/admit.c", "admit", "may not form a cycle")])
def test_a_symbol_that_no_include_shows(scratch, name, own, rule):
    changes = {name: f"int claim(void);\nint {own}(void) {{ return claim(); }}"}
    assert check(scratch, changes) == ""
    said = check(scratch, changes, objects=True)
    assert f"{name}:1: uses claim of supervisord/jobs/claim.c" in said and rule in said
