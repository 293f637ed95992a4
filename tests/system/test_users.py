"""Sections with a user.  Root starts the supervisor, which becomes `daemon`."""

import json
import os
import pwd
import re
import shutil
import signal
import socket
import struct
import sys

import psutil
import pytest

from harness import alive, descendants, freeze, kill, programs, stays, wait_gone, wait_until
from harness.services import QUICK, free_port

OWNER, WEB, NOBODY = (pwd.getpwnam(name) for name in ("daemon", "www-data", "nobody"))

# Makes one request, and prints the error's code or "ok".
CALL = """
import json, msgpack, os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["DROVER_DIR"] + "/drover.sock")
link.sendall(msgpack.packb([0, 1, sys.argv[1], [json.loads(sys.argv[2])]]))
error = msgpack.unpackb(link.recv(99999))[2]
print(error["code"] if error else "ok")
"""

SERVER = """
import os, signal, socket
assert os.environ["LISTEN_PID"] == str(os.getpid())
signal.signal(signal.SIGHUP, lambda *_: print("HUP", flush=True))
notify = "\\0" + os.environ["NOTIFY_SOCKET"][1:]
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", notify)
about = f"{os.getpid()} {os.getuid()} {oct(os.umask(0))} {os.environ['DROVER_SERVICE']}"
listening = socket.socket(fileno=3)
while True:
    listening.accept()[0].send(about.encode())
"""

HANDLERS = """
import os, subprocess, drover
worker = drover.Worker()
for name in "sh", "own":
    worker.task(name)(lambda job: subprocess.check_output(job.params, shell=True, text=True))
worker.task("flow")(lambda job: job.sleep("nap", "1ms") or job.step("who", os.getuid))
worker.run()
"""


def as_user(user):
    return dict(user=user.pw_uid, group=user.pw_gid, extra_groups=[])


def sh_task(name, user="www-data", more=""):
    """A task that runs its params as a script, so that a test can act from inside it."""
    return (f"[task {name}]\nuser = {user}\nmax_attempts = 1\n{more}\n"
            f"command = eval \"$({sys.executable} -SIc 'print(eval(input()))')\"\n")


class Site:
    """A file that only root can write, a directory of daemon's, and one that all can write."""

    def __init__(self, drover):
        self.drover = drover
        self.etc, self.shared = drover.scratch / "etc", drover.scratch / "shared"
        self.file = self.etc / "drover.conf"
        (self.etc / "conf.d").mkdir(parents=True)
        self.shared.mkdir()
        self.shared.chmod(0o777)
        drover.dir.mkdir(mode=0o700)
        os.chown(drover.dir, OWNER.pw_uid, OWNER.pw_gid)
        drover.env["DROVER_CONFIG"] = str(self.file)

    def write(self, text):
        self.file.write_text("[supervisor]\ninclude = conf.d/*.conf\nkill_grace = 200ms\n"
                             f"concurrency = 4\n{text}")

    def start(self, text, *flags):
        self.write(text)
        return self.drover.start(*flags)

    def output(self, task, script=None, state="completed"):
        job = self.drover.add(task, params=script)
        self.drover.wait_state(job, state)
        return self.drover.ctl("logs", job).stdout

    def pids(self, name, count=1):
        path = self.shared / name
        wait_until(lambda: path.exists() and len(path.read_text().split()) >= count)
        return [int(pid) for pid in path.read_text().split()]

    def root_processes(self):
        return [pid for pid in descendants(os.getpid()) if is_drover_as_root(pid)]


def is_drover_as_root(pid):
    try:
        process = psutil.Process(pid)
        return process.name().startswith("drover") and 0 in process.uids() and alive(pid)
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def site(drover):
    return Site(drover)


@pytest.mark.root
@pytest.mark.all_stores
def test_a_task_runs_as_its_user_with_steps_and_gates(site, drover):
    (site.etc / "secrets").write_text("TOKEN=from-root\n")
    (site.etc / "secrets").chmod(0o600)
    site.start(sh_task("web", more="env_file = secrets\nenv = A=1\nnice = -3\nmax_memory = 90T")
               + sh_task("grouped", "nobody:www-data", f"cwd = {site.shared}"))
    assert site.output("web", "id -u; id -G; echo $HOME $USER $LOGNAME $TOKEN $A; nice; "
                              "ulimit -d; ls /proc/self/fd >/dev/stdout").split() == [
        str(WEB.pw_uid), str(WEB.pw_gid), WEB.pw_dir, "www-data", "www-data", "from-root", "1",
        "-3", str(90 << 30), "0", "1", "2", "3"]
    assert site.output("grouped", "id -un; id -Gn; pwd").split() == [
        "nobody", "www-data", str(site.shared)]

    job = drover.add("web", params="droverctl step once -- printenv DROVER_ATTEMPT; "
                                   "droverctl gate go")
    assert drover.wait_state(job, "paused")["run_as"] == "www-data"
    drover.ctl("approve", job)
    done = drover.wait_state(job, "completed")
    assert drover.ctl("logs", job).stdout == "1\n"
    assert (done["user"], done["run_as"]) == ("root", "www-data")
    assert done["attempts"][-1]["peak_memory"] > 0
    assert drover.wait_state(drover.add(), "completed")["run_as"] is None


@pytest.mark.root
def test_a_schedule_has_its_own_user_or_its_tasks(site, drover):
    show = "command = id -un; nice"
    site.start(f"[task report]\nuser = nobody\nnice = 17\n{show}\n"
               f"[schedule own]\nwhen = @yearly\nuser = www-data\nnice = 18\n{show}\n"
               "[schedule plain]\nwhen = @yearly\ntask = report\n"
               "[schedule other]\nwhen = @yearly\ntask = report\nuser = www-data\n"
               "[schedule nicer]\nwhen = @yearly\ntask = report\nnice = 19\n")
    wait_until(lambda: len(drover.lines("schedule", "list")) == 4)
    for name, expected in dict(own="www-data 18", plain="nobody 17", other="www-data 17",
                               nicer="nobody 19").items():
        drover.ctl("schedule", "run", name)
        job, = drover.jobs("--name", name)
        assert drover.wait_state(job["id"], "completed")["run_as"] == expected.split()[0]
        assert drover.ctl("logs", job["id"]).stdout.split() == expected.split()
    drover.ctl("submit", "schedule:own", "--env", "A=1", code=None)
    assert not drover.jobs("--name", "schedule:own")


@pytest.mark.root
def test_printed_crontab_lines_run_as_their_users(site, drover, mailbox):
    def printed(*args, crontab):
        return drover.ctl("schedule", "import", "--print", *args, "-", input=crontab).stdout

    mailbox.serve(drover)
    show = "echo $(id -un) $LOGNAME $PATH $(cat)"
    text = printed("--system-format", crontab=(
        f"@yearly root {show}\n@yearly daemon {show}\n@yearly www-data {show}%its input\n"))
    text += printed("--user", "nobody", crontab=(
        f"@yearly {show}; (until [ -e {site.shared}/go ]; do sleep 0.1; done; "
        f"id -un >{site.shared}/later) &\n"))
    assert re.findall("user = (.*)", text) == ["root", "www-data", "nobody"]
    assert "will run as daemon" in drover.ctl("schedule", "import", "--print", "-",
                                              input="@yearly true\n").stderr
    site.start(text)
    for name in re.findall(r"\[schedule (.*)\]", text):
        drover.wait_state(drover.call("schedule.run", name=name)["id"], "completed")
    assert {str(mail["To"]): mail.get_content() for mail in mailbox.wait(4)} == {
        user: f"{user} {user} /usr/bin:/bin{' its input' * (user == 'www-data')}\n"
        for user in ("root", "daemon", "www-data", "nobody")}
    (site.shared / "go").touch()
    wait_until(lambda: (site.shared / "later").exists() and (site.shared / "later").read_text())

    assert "--print" in drover.refused("invalid", "schedule", "import", "--user", "nobody", "-",
                                       input="@yearly true\n")
    drover.refused("invalid", "schedule", "import", "--user", "a", "--system-format", "-", input="")


@pytest.mark.root
def test_a_job_can_act_only_for_itself(site, drover):
    (site.shared / "call.py").write_text(CALL)
    site.start(sh_task("web"), "--allow-shell-jobs")
    site.output("web", "echo private")
    other = drover.add(argv=["sleep", "600"])
    drover.wait_state(other, "running")

    files = [path for path in drover.dir.rglob("*") if path.is_file()]
    assert any("stdout" in path.name for path in files) and drover.dir / "drover.db" in files
    assert site.output("web", f"for f in {' '.join(map(str, files))}; do "
                              "! cat $f 2>/dev/null || echo read $f; done") == ""

    def call(method, **keys):
        text = json.dumps(keys).replace('"', '\\"').replace('\\"OWN\\"', "$DROVER_JOB_ID")
        return f'{sys.executable} {site.shared}/call.py {method} "{text}"'

    secret = "$DROVER_JOB_SECRET"
    own_only = ["step", "step.done", "gate", "progress", "sleep", "await", "join", "job.output"]
    answers = site.output("web", "\n".join([
        call("step", id="OWN", attempt=1, name="s", secret=secret),
        call("step", id="OWN", attempt=1, name="s"),
        call("step", id="OWN", attempt=2, name="s", secret=secret),
        *(call(method, id=other, attempt=1, name="g", secret=secret) for method in own_only),
        call("submit", id=other, attempt=1, child="c", name="web", secret=secret),
        call("submit", id="OWN", attempt=1, name="web", secret=secret),
        call("approve", id="OWN", attempt=1, secret=secret),
        call("cancel", ids=[other], id="OWN", attempt=1, secret=secret),
        call("logs", id=1),
        call("submit", name="web"),
        call("worker.hello", version=1, slots=1, kinds=["command"]),
    ])).split()
    assert answers == ["ok"] + ["forbidden"] * (9 + len(own_only))
    assert drover.state(other) == "running"

    kept = site.output("web", "echo $DROVER_JOB_ID $DROVER_JOB_SECRET").split()
    late = drover.ctl("step", "s", "--", "true", code=4, **as_user(WEB), env=dict(
        DROVER_JOB_ID=kept[0], DROVER_ATTEMPT="1", DROVER_JOB_SECRET=kept[1]))
    assert "not running" in late.stderr
    assert "socket-group" in drover.ctl("status", code=4, **as_user(NOBODY)).stderr


@pytest.mark.root
@pytest.mark.all_stores
def test_its_children_are_tasks_of_the_same_user(site, drover):
    site.start(sh_task("web") + sh_task("other", "nobody") + "[task plain]\ncommand = id\n",
               "--allow-shell-jobs")
    refused = ["other", "plain", "noop", "-- id", "web --on-failure plain", "web --lock x",
               "web --env A=1", "web --after 1", "nightly --task web"]
    job = drover.add("web", params="\n".join([
        "set -e; droverctl progress 1/2; droverctl sleep nap 10ms; droverctl await go",
        "droverctl submit --child all web --priority 1 --params '\"id -un\"' >/dev/null",
        "echo '{\"name\": \"web\", \"params\": \"true\"}' |",
        "    droverctl submit --child all --batch - >/dev/null",
        "droverctl join all >/dev/null; set +e",
        *(f"droverctl submit --child no {each} 2>/dev/null; echo $?" for each in refused)]))
    drover.ctl("send", job, "go", "sent\n")
    drover.wait_state(job, "completed")
    assert drover.ctl("logs", job).stdout.split() == ["sent"] + ["4"] * len(refused)
    assert [(each["run_as"], each["parent"]) for each in drover.jobs()] == [
        ("www-data", job), ("www-data", job), ("www-data", None)]


@pytest.mark.root
def test_become_decides_the_supervisors_user(site, drover):
    site.write(sh_task("web"))
    os.chown(drover.dir, 0, 0)
    assert "cannot write" in drover.run(
        programs.program("drover-supervisord"), "--become", "daemon", code=3).stderr
    drover.dir.chmod(0o777)
    assert set(psutil.Process(drover.supervisord("--become",
                                                 "daemon").pid).uids()) == {OWNER.pw_uid}
    assert site.output("web", "id -un") == "www-data\n"


@pytest.mark.root
def test_the_socket_group_keeps_its_rights(site, drover):
    site.start("socket_group = daemon\n" + sh_task("web"))
    member = as_user(NOBODY) | dict(extra_groups=[OWNER.pw_gid])
    job = drover.submit("web", "--params", '"id -un"', **member)
    assert drover.wait_state(job, "completed")["user"] == "nobody"
    assert drover.ctl("logs", job, **member).stdout == "www-data\n"
    drover.ctl("reload", code=4, **member)


@pytest.mark.root
@pytest.mark.all_stores
def test_no_client_chooses_the_user_or_how_its_task_runs(site, drover, database):
    site.start(sh_task("web"), "--allow-shell-jobs")
    for option in ("--env=A=1", "--cwd=/", "--env-file=/etc/hostname", "--nice=5", "--cpus=1",
                   "--max-memory=1G", "--total-memory=1G", "--max-cpu-time=1m", "--max-processes=9",
                   "--leave-running", "--mail-to=root", "--mail-on=failure"):
        assert option.split("=")[0] in drover.refused("forbidden", "submit", "web", option)
    drover.refused("forbidden", "schedule", "set", "s", "@daily", "--task", "web", "--env", "A=1")
    for key in "user", "run_as":
        line = json.dumps({"argv": ["id"], key: "www-data"})
        drover.ctl("submit", "--batch", "-", input=line, code=2)
    assert drover.ctl("submit", "--follow", "web", "--cwd=/", "--", "id",
                      "-un").stdout == "daemon\n"

    # A handler cannot take the task's place.
    drover.ctl("restart", "--queue", "default")
    worker = drover.fake_worker(tasks=["web", "other"])
    _, other = drover.add("web", queue="q"), drover.add("other", queue="q")
    assert worker.take()["id"] == other

    if database:
        spec = json.dumps({"name": "web", "params": "true", "env": {"A": "1"}})
        job = database.sql("SELECT (drover.submit(%s)->>'id')::bigint", spec)[0][0]
        assert "without --env" in drover.wait_state(job, "dead")["error"]


@pytest.mark.root
def test_the_supervisors_user_cannot_choose_a_command(site, drover):
    site.start(sh_task("web") + "[task plain]\ncommand = id\n")
    own = drover.dir / "own.conf"
    own.write_text("[task web]\nuser = root\ncommand = id\n")
    os.chown(own, OWNER.pw_uid, OWNER.pw_gid)
    assert "only root can write" in drover.refused(
        "invalid", "restart", "--config", own, **as_user(OWNER))
    other = shutil.copy(own, site.etc)
    assert f"only {site.file} may name users" in drover.refused(
        "invalid", "restart", "--config", other, **as_user(OWNER))

    def ask(op, name):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link, open(os.devnull) as null:
            link.connect(str(drover.dir / "run/launcher.sock"))
            socket.send_fds(link, [struct.pack("iiqq72s512s", op, 0, 1, 1, b"", name)],
                            [null.fileno()] * 3)
            return link.recv(9999)

    assert b"has no [task plain] with a user" in ask(0, b"plain")
    assert b"has no [pool web] with a user" in ask(1, b"web")
    assert b"has no [task xxx" in ask(0, b"x" * 512)
    assert b"does not understand" in ask(-1, b"web")
    assert site.output("web", "id -un") == "www-data\n"

    drover.stop()
    wait_until(lambda: not site.root_processes())
    assert "start it as root" in drover.refused("invalid", "start", **as_user(OWNER))


@pytest.mark.root
def test_only_root_may_be_able_to_write_the_files(site, drover):
    included, variables = site.etc / "conf.d/more.conf", site.shared.parent / "vars/web"
    variables.parent.mkdir()
    variables.write_text("A=1\n")
    included.write_text("")
    site.write(sh_task("web", more=f"env_file = {variables}"))

    def complaint():
        return drover.run(programs.program("drover-supervisord"), "--check-config", code=4).stderr

    drover.run(programs.program("drover-supervisord"), "--check-config")
    for path in site.file, site.etc, included, included.parent, variables, variables.parent:
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        assert f"{path} can be written by its group" in complaint()
        path.chmod(mode)
        os.chown(path, OWNER.pw_uid, -1)
        assert f"{path} belongs to another user" in complaint()
        os.chown(path, 0, -1)

    included.unlink()
    (site.shared / "more.conf").write_text("")
    included.symlink_to("../../shared/more.conf")
    assert f"{site.shared} can be written" in complaint()
    included.unlink()
    included.parent.chmod(0o1777)
    assert f"{included.parent} can be written" in complaint()
    included.parent.chmod(0o755)

    drover.start()
    variables.chmod(0o666)
    assert "only root" in drover.wait_state(drover.add("web", params="true"), "dead")["error"]


def test_bad_users_are_errors_with_their_lines(drover):
    def complaint(text):
        drover.configure(text)
        return drover.refused("invalid", "start")

    assert "[supervisor] has no setting user" in complaint("[supervisor]\nuser = nobody\n")
    assert "conf:3: [task t]: there is no user \"no-such\"" in complaint(
        "[task t]\ncommand = id\nuser = no-such\n")
    assert "there is no group \"no-such\"" in complaint(
        "[task t]\ncommand = id\nuser = nobody:no-such\n")
    assert "conf:2: [pool p]: a user needs a command" in complaint("[pool p]\nuser = nobody\n")


@pytest.mark.root
def test_root_is_kept_only_while_the_file_names_a_user(site, drover):
    site.start("")
    assert site.root_processes() == [] and drover.dir.stat().st_mode & 0o777 == 0o700
    site.write(sh_task("web"))
    for command in "reload", "restart":
        assert "stop Drover, and start it as root" in drover.refused("invalid", command)
    drover.stop()
    drover.start()
    launcher, = site.root_processes()

    # The file counts from a reload, and one that fails changes nothing.
    site.write(sh_task("web", "nobody"))
    assert site.output("web", "id -un") == "www-data\n"
    drover.ctl("reload")
    assert site.output("web", "id -un") == "nobody\n"
    site.write(sh_task("web", "no-such"))
    drover.refused("invalid", "reload")
    assert site.output("web", "id -un") == "nobody\n"
    site.write(sh_task("web"))
    drover.ctl("restart")
    assert site.output("web", "id -un") == "www-data\n" and alive(launcher)

    site.write("")
    drover.ctl("reload")
    wait_until(lambda: not site.root_processes())
    drover.ctl("status", code=4, **as_user(NOBODY))


@pytest.mark.root
def test_its_whole_tree_is_ended(site, drover):
    site.start(sh_task("web", more=f"cwd = {site.shared}") + sh_task("lost", more="cwd = /root/x"))
    tree = "trap '' TERM; setsid sleep 600 & echo $! $$ >{0}; "
    site.output("web", tree.format("exits"))
    assert not any(map(alive, site.pids("exits", 2)))

    job = drover.add("web", params=tree.format("cancelled") + "sleep 600")
    pids = site.pids("cancelled", 2)
    drover.ctl("cancel", job)
    drover.wait_state(job, "cancelled")
    assert not any(map(alive, pids))

    job = drover.add("web", params="trap 'echo bye; exit' TERM; echo $$ >term; sleep 600 & wait")
    site.pids("term")
    drover.ctl("cancel", job)
    drover.wait_state(job, "cancelled")
    assert drover.ctl("logs", job).stdout == "bye\n"
    assert "cannot enter /root/x as www-data" in drover.wait_state(drover.add("lost"),
                                                                   "dead")["error"]


@pytest.mark.root
def test_the_file_may_let_it_leave_processes_running(site, drover):
    site.start(sh_task("web", more=f"cwd = {site.shared}\nleave_running = yes"))
    assert site.output("web", "(until [ -e go ]; do sleep 0.05; done; seq 99999 && echo 1 >done) & "
                              "echo $! >left; id -un") == "www-data\n"
    job = drover.add("web", params="sleep 600 & echo $! >cancelled; wait")
    pid, = site.pids("cancelled")
    drover.ctl("cancel", job)
    drover.wait_state(job, "cancelled")
    assert not alive(pid)
    assert "leave_running" in drover.refused("invalid", "submit", "web", "--lock", "k")

    kill(*drover.worker_pids())
    site.output("web", "true")
    drover.stop()
    assert alive(*site.pids("left"))
    (site.shared / "go").touch()
    site.pids("done")
    wait_until(lambda: not site.root_processes() and not drover.processes())


@pytest.mark.root
@pytest.mark.parametrize("victims", [["drover-keeper"], ["drover-keeper", "drover-workerd"]])
def test_no_retry_while_an_attempt_of_another_user_lives(site, drover, victims):
    site.start(sh_task("web", more=f"cwd = {site.shared}"))
    job = drover.add("web", params="echo $$ >>pids; [ $DROVER_ATTEMPT = 2 ] || sleep 600")
    first, = site.pids("pids")
    root_keeper = psutil.Process(first).ppid()
    freeze(root_keeper)
    for pid in [pid for pid in descendants(drover.pid) if psutil.Process(pid).name() in victims]:
        kill(pid)
    stays(lambda: drover.get(job)["attempts"][-1]["number"] == 1, 0.5)
    kill(root_keeper, signal.SIGCONT)
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["stalled", "succeeded"] and not alive(first)


@pytest.mark.root
def test_a_job_goes_on_through_a_restart_and_a_crash(site, drover):
    site.start(sh_task("web", more=f"cwd = {site.shared}"))
    job = drover.add("web", params="echo $$ >pid; until [ -e go ]; do sleep 0.05; done; "
                                   "droverctl step late -- id -un")
    site.pids("pid")
    drover.ctl("restart")
    supervisor = drover.pid
    kill(supervisor)
    wait_gone(supervisor)
    (site.shared / "go").touch()
    drover.start()
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"] and drover.ctl("logs", job).stdout == "www-data\n"

    wait_until(lambda: len(site.root_processes()) == 1)
    kill(*site.root_processes())
    wait_until(lambda: drover.check("supervisor")["status"] == "fail")
    assert "the launcher is gone" in drover.check("supervisor")["message"]


@pytest.mark.root
def test_a_pool_with_a_user_gets_only_handlers_jobs(site, drover):
    shutil.copytree(programs.SOURCE / "clients/python/drover", site.etc / "drover")
    (site.etc / "handlers.py").write_text(HANDLERS)
    site.start(f"workers = 0\n[pool python]\nuser = www-data\nrestart_delay = 10ms\n"
               f"command = {sys.executable} -B {site.etc}/handlers.py\n"
               f"[pool commands]\nuser = nobody\nallow_shell_jobs = yes\n"
               f"command = {programs.program('drover-workerd')} --allow-shell-jobs\n"
               "[task own]\ncommand = id\n")
    not_for_them = [drover.add("own", params="id"), drover.add()]
    drover.ctl("submit", "--", "id", code=None)

    job = drover.add("sh", params="id -un; droverctl status 2>/dev/null || echo refused")
    done = drover.wait_state(job, "completed")
    assert (done["result"], done["run_as"]) == ("www-data\nrefused\n", "www-data")

    job = drover.add("sh", params=f"export DROVER_JOB_ID={job + 1} DROVER_ATTEMPT=1; "
                                  "droverctl submit --child all own 2>&1; "
                                  "droverctl submit --child all sh --params '\"true\"'")
    refusal, job = drover.wait_state(job, "completed")["result"].splitlines()
    assert "same user" in refusal
    job = drover.wait_state(int(job), "completed")["id"]

    # It is adopted after a restart, and its own job can still record a step.
    job = drover.add("sh", params=f"cd {site.shared}; echo $$ >pid; "
                                  "until [ -e go ]; do sleep 0.05; done; "
                                  f"DROVER_JOB_ID={job + 1} DROVER_ATTEMPT=1 "
                                  "droverctl step s -- echo stepped")
    site.pids("pid")
    drover.ctl("restart")
    (site.shared / "go").touch()
    assert drover.wait_state(job, "completed")["result"] == "stepped\n"

    job = drover.add("sh",
                     params=f"cd {site.shared}; [ -e hung ] || {{ echo $$ >hung; sleep 600; }}")
    hung, = site.pids("hung")
    for worker in drover.status()["workers"]:
        if worker["pool"] == "python":
            kill(worker["pid"])
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["stalled", "succeeded"] and not alive(hung)

    assert drover.wait_state(drover.add("flow"), "completed")["result"] == WEB.pw_uid
    assert [drover.state(job) for job in not_for_them] == ["waiting", "waiting"]
    assert not [job for job in drover.jobs("--name", "id") if job["started_at"]]
    everything = descendants(drover.pid)
    drover.stop()
    wait_gone(*everything)


@pytest.mark.root
def test_a_service_and_its_check_run_as_its_user(site, drover, services):
    port = free_port()
    (site.etc / "serve.py").write_text(SERVER)
    site.start(f"""
[service web]
user = www-data
command = {sys.executable} -SI {site.etc}/serve.py
listen = {port}
listen = unix:../shared/web.sock
check = notify
umask = 027
{QUICK}
[service stubborn]
user = nobody
cwd = {site.shared}
command = trap '' TERM; setsid sleep 600 & echo $! $$ >stubborn; echo hi >/dev/stderr; wait
check = id -un >checked; test -s stubborn
stop_timeout = 100ms
{QUICK}
[service lost]
user = nobody
cwd = /root/x
command = true
max_crashes = 1
""")
    services.wait(web="running", stubborn="running", lost="failed")
    assert "cannot enter /root/x as nobody" in services.instances("lost")[0]["error"]
    assert (site.shared / "checked").read_text() == "nobody\n"
    wait_until(lambda: services.output("stubborn") == ["hi"])
    pid, = services.pids("web")

    def answer():
        with socket.create_connection(("127.0.0.1", port), timeout=20) as link:
            return link.recv(100).decode().split()

    assert answer() == [str(pid), str(WEB.pw_uid), "0o27", "web"]
    drover.ctl("service", "signal", "web", "HUP")
    wait_until(lambda: "HUP" in services.output("web"))

    pids = site.pids("stubborn", 2)
    drover.ctl("service", "stop", "stubborn")
    assert not any(map(alive, pids))

    drover.ctl("restart")
    supervisor = drover.pid
    kill(supervisor)
    wait_gone(supervisor)
    drover.start()
    services.wait(web="running")
    assert services.pids("web") == [pid]

    # Its own crash, its root keeper's and its keeper's each lead to one new copy.
    for victim in (lambda: pid, lambda: psutil.Process(pid).ppid(), lambda: next(
            each for each in descendants(os.getpid())
            if psutil.Process(each).cmdline()[1:] == [str(drover.dir), "web", "0"])):
        kill(victim())
        old, pid = pid, services.wait_new_pid("web", pid)
        assert not alive(old) and answer()[0] == str(pid)
    drover.stop()
    assert not alive(pid)


@pytest.mark.root
def test_a_check_that_the_launcher_cannot_start_does_not_count(site, drover, services):
    site.start(f"[service web]\nuser = nobody\ncwd = {site.shared}\n"
               "command = touch well; sleep 600\ncheck = test -e well\ncheck_interval = 20ms\n")
    pid = services.wait_new_pid("web", None)
    launcher, = {child.pid for child in psutil.Process(drover.pid).children()
                 if child.name() == "drover-launcher"}
    kill(drover.pid)
    wait_gone(launcher)
    stays(lambda: alive(pid), 0.5)
    drover.start()
    assert services.wait_new_pid("web", None) == pid
    (site.shared / "well").unlink()
    services.wait_new_pid("web", pid)
