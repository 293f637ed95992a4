"""The Python package as pip installs it, and the examples of its README."""

import re
import shlex
import shutil
import sys

import pytest

from harness import programs
from harness.python_app import PACKAGE

README = (PACKAGE / "README.md").read_text()
SETTINGS = """
SECRET_KEY = "test"
DATABASES = dict(default=dict(ENGINE="django.db.backends.postgresql", CONN_MAX_AGE=None, **{}))
"""


@pytest.mark.parametrize("source", ["checkout", "git"])
def test_pip_installs_it(drover, scratch, source):
    """From a copy, since pip builds in the directory that it is given."""
    shutil.copytree(PACKAGE, scratch / "clients/python", ignore=shutil.ignore_patterns("build"))
    if source == "git":
        drover.run("sh", "-ec", "git init -q; git add clients; "
                   "git -c user.name=t -c user.email=t@example.org commit -qm t")
    line, = re.findall(r"^    pip (install %s.*)" % ("'git" if source == "git" else r"\./"),
                       README, re.MULTILINE)
    arguments = shlex.split(line.replace("/path/to/drover", str(scratch)))
    drover.run(sys.executable, "-m", "pip", *arguments, "--no-index", "--no-build-isolation",
               "--no-compile", "--root", "root")

    def files(directory):
        return {path.relative_to(directory) for path in directory.rglob("*")
                if "__pycache__" not in path.parts}

    info, = scratch.glob("root/**/drover-*.dist-info")
    assert files(info.parent / "drover") == files(PACKAGE / "drover")
    version = drover.run(programs.program("droverctl"), "--version").stdout.split()[1]
    assert info.name == f"drover-{version}.dist-info"
    drover.run(sys.executable, "-Bc", "import drover", env={"PYTHONPATH": str(info.parent)})


@pytest.mark.postgres
def test_the_readmes_examples(drover, database, python, scratch):
    examples = re.findall(r"```python\n(# (\S+)\n.*?)```", README, re.DOTALL)
    assert len(examples) == README.count("```python")
    for source, name in examples:
        python.write(source, name)
    pool, = re.findall(r"```ini\n(.*?)```", README, re.DOTALL)
    drover.configure("[supervisor]\nworkers = 0\n" + pool.replace("/srv/app", str(scratch)))
    database.sql("CREATE TABLE account (address text)")
    drover.start()

    assert python.run("submit.py").stdout == "sent\n"
    assert drover.ctl("logs", 1).stderr == "INFO root: writing to ann@example.org\n"
    python.run("signup.py", env={"DATABASE_URL": database.url})
    newest = drover.jobs()[0]["id"]
    assert drover.wait_state(newest, "completed")["params"] == {"to": "eve@example.org"}

    python.write(SETTINGS.format(database.django_settings), "settings.py")
    python.spawn("-m", "drover", "django_tasks", env={"DJANGO_SETTINGS_MODULE": "settings"})
    assert drover.wait_state(drover.add("count"), "completed")["result"] == 1

    python.spawn("-m", "drover", "flows")
    job = drover.add("campaign", params={"city": "bern"})
    drover.wait_state(job, "paused")
    drover.call("approve", id=job)
    drover.call("send", id=job, name="feedback", value="thanks")
    assert drover.wait_state(job, "completed")["result"] == {
        "sent": ["sent", "sent"], "feedback": "thanks"}

    python.run("-c", "import test_flows; test_flows.test_a_campaign()",
               env={"DROVER_DIR": "/nowhere"})
