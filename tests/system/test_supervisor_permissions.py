"""Who may do what, with real users: an owner, a member of the socket's group, and a stranger."""

import grp
import json
import os
import pwd
import stat

import psutil
import pytest

from harness import wait_until

OWNER, MEMBER, STRANGER = (pwd.getpwnam(name) for name in ("daemon", "bin", "nobody"))
GROUP = grp.getgrgid(OWNER.pw_gid)

CALL = """
import json, msgpack, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
link.sendall(msgpack.packb([0, 1, sys.argv[2], [{}]]))
print(json.dumps(msgpack.unpackb(link.recv(9999))[2]))
"""


def as_user(user):
    return dict(user=user.pw_uid, group=user.pw_gid,
                extra_groups=[GROUP.gr_gid] if user is MEMBER else [])


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def shared(drover):
    drover.configure(f"[supervisor]\nsocket_group = {GROUP.gr_name}\n"
                     "[task who]\ncommand = id -un; echo $HOME\ncwd = /\n")
    for path in drover.dir, drover.dir / "drover.conf":
        os.chown(path, OWNER.pw_uid, 0)
    return drover.start()


def test_all_is_private_whatever_the_umask(drover):
    drover.dir.mkdir(mode=0o755)
    drover.start("--allow-shell-jobs", umask=0).ctl("submit", "--follow", "--", "echo")
    assert mode(drover.dir) == 0o700 and mode(drover.dir / "drover.sock") == 0o600
    assert [path for path in drover.dir.iterdir() if mode(path) & 0o077] == []


def test_a_directory_with_other_uses_keeps_its_mode(drover):
    (drover.dir / "photos").mkdir(parents=True)
    drover.dir.chmod(0o755)
    drover.start()
    assert mode(drover.dir) == 0o755
    assert [path.name for path in drover.dir.iterdir() if mode(path) & 0o077] == ["photos"]


@pytest.mark.root
def test_root_becomes_the_directorys_owner(shared):
    shared.ctl("restart")
    assert set(psutil.Process(shared.pid).uids()) == {OWNER.pw_uid}
    assert shared.ctl("submit", "who", "--follow").stdout == f"daemon\n{OWNER.pw_dir}\n"
    shared.ctl("stop", **as_user(OWNER))
    assert {path.stat().st_uid for path in shared.dir.rglob("*")} == {OWNER.pw_uid}


@pytest.mark.root
def test_a_stranger_gets_nowhere(shared):
    for command in ["status"], ["submit", "noop"], ["stop"], ["audit"], ["start"]:
        shared.refused("forbidden", *command, **as_user(STRANGER))
    assert shared.jobs() == []


@pytest.mark.root
def test_a_member_operates_jobs_and_no_more(shared):
    member = as_user(MEMBER)
    assert mode(shared.dir / "drover.sock") == 0o660
    job = shared.submit("who", **member)
    assert shared.wait_state(job, "completed")["user"] == "bin"
    assert shared.ctl("logs", job, **member).stdout.startswith("daemon")
    assert shared.audit("jobs", event="submitted")[0].items() >= dict(
        uid=MEMBER.pw_uid, user="bin").items()

    for command in (["stop"], ["restart"], ["reload"], ["audit"], ["submit", "--", "id"],
                    ["backup", "/dev/null"], ["restore", "/etc/passwd"], ["alert", "test", "ops"],
                    ["submit", "who", "--env", "LD_PRELOAD=x"], ["submit", "who", "--cwd", "/tmp"]):
        shared.refused("forbidden", *command, **member)
    for method in "worker.hello", "worker.heartbeat", "worker.draining", "job.done":
        said = shared.run("/usr/bin/python3", "-c", CALL, shared.dir / "drover.sock", method,
                          **member).stdout
        assert json.loads(said)["code"] == "forbidden"
    files = [path for path in shared.dir.rglob("*") if path.is_file()]
    said = shared.run("cat", *files, code=1, **member).stderr
    assert said.count("Permission denied") == len(files) > 5


@pytest.mark.root
def test_reload_takes_the_group_away(shared):
    shared.configure("")
    shared.ctl("reload")
    wait_until(lambda: mode(shared.dir) == 0o700)
    shared.refused("forbidden", "status", **as_user(MEMBER))
