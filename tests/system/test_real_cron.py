"""One crontab under Debian's cron and under Drover.

Cron runs in namespaces of its own, with a made-up /etc, /run and spool.  If it is not installed,
its package is fetched and unpacked into the test's directory.
"""

import shutil
from pathlib import Path

import pytest

from harness import stays, wait_until
from harness.inbox import Mailbox

pytestmark = [pytest.mark.large, pytest.mark.root]

# No value ends in a blank: Debian's cron drops that even inside quotes, against its crontab(5).
CRONTAB = r"""# Each line records what it sees, under its name.
@reboot {see} defaults
@reboot echo to-the-owner
   MAILTO = ops@example.org
GREETING="  two  words"
SINGLE='a "b"'
LITERAL=$HOME/bin # no comment
EMPTY=""
LOGNAME=somebody
@reboot   {see} variables "$GREETING" $0 # a comment for the shell
@reboot {see} percent 100\% 'a\b'%first line%%third \% line
@reboot true
@reboot false
@reboot echo on-stdout
@reboot echo on-stderr >&2; exit 3
@reboot echo hidden >/dev/null 2>&1
@reboot nohup sh -c 'sleep 2; {see} background' >/dev/null 2>&1 &
MAILTO=a@example.org,b@example.org
SHELL=/bin/bash
PATH=/usr/local/bin:/usr/bin:/bin
HOME={home}
@reboot	{see} bash $0 {{a,b}} ~
@reboot echo to-two
MAILTO=""
@reboot echo to-nobody; {see} last
"""
RECORDS = {"defaults", "variables", "percent", "background", "bash", "last"}

SEE = """#!/bin/sh
{{ printf 'argument %s\\n' "$@"; echo "directory $(pwd)"; env | sort; echo input; cat; }} \\
    >{seen}/.$1 && mv {seen}/.$1 {seen}/$1
"""

START_CRON = """set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/spool
[ ! -S /dev/log ] || mount --bind /dev/null /dev/log
install -D -m 600 crontab /var/spool/cron/crontabs/root
mount --bind sbin /usr/sbin
mount --bind etc /etc
exec /usr/sbin/cron -f
"""


def find_cron(drover):
    if Path("/usr/sbin/cron").exists():
        return Path("/usr/sbin/cron")
    drover.run("apt-get", "download", "cron", timeout=120)
    drover.run("dpkg", "-x", next(drover.scratch.glob("cron_*.deb")), "package")
    return drover.scratch / "package/usr/sbin/cron"


def start_cron(drover, scratch, mailbox):
    for folder in "sbin", "etc/pam.d", "etc/cron.d":
        (scratch / folder).mkdir(parents=True)
    shutil.copy(find_cron(drover), scratch / "sbin")
    shutil.copy(shutil.which("sendmail", path=mailbox.serve(drover).env["PATH"]), scratch / "sbin")
    (scratch / "etc/passwd").write_text(f"root:x:0:0:root:{drover.env['HOME']}:/bin/bash\n")
    (scratch / "etc/group").write_text("root:x:0:\n")
    (scratch / "etc/pam.d/cron").write_text(
        "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session")))
    return drover.spawn("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child",
                        "--mount-proc", "sh", "-c", START_CRON, env={"LANG": None, "TZ": None})


def collect(seen, mailbox):
    """Takes what the jobs saw, and the recipients and text of each mail."""
    wait_until(lambda: {path.name for path in seen.iterdir()} == RECORDS,
               what=lambda: list(seen.iterdir()))
    mailbox.wait(4)
    stays(lambda: len(mailbox.all()) == 4, 1)
    records = {path.name: path.read_text().splitlines() for path in seen.iterdir()}
    for path in seen.iterdir():
        path.unlink()
    return records, sorted((str(mail["To"]), mail.get_content()) for mail in mailbox.all())


def test_jobs_see_the_same_and_the_same_lines_send_mail(hosts, scratch):
    seen = scratch / "seen"
    for folder in seen, scratch / "elsewhere", scratch / "of-cron", scratch / "of-drover":
        folder.mkdir()
    (scratch / "see").write_text(SEE.format(seen=seen))
    (scratch / "see").chmod(0o755)
    (scratch / "crontab").write_text(CRONTAB.format(see=scratch / "see",
                                                    home=scratch / "elsewhere"))

    mailbox = Mailbox(scratch / "of-cron")
    cron = start_cron(hosts("cron"), scratch, mailbox)
    expected_records, expected_mail = collect(seen, mailbox)
    cron.kill()

    mailbox = Mailbox(scratch / "of-drover")
    drover = mailbox.serve(hosts("drover"))
    drover.start("--allow-shell-jobs", env={"LANG": None, "TZ": None})
    for schedule in drover.json("schedule", "import", "crontab")["schedules"]:
        drover.call("schedule.run", name=schedule["name"])
    records, mail = collect(seen, mailbox)

    assert mail == expected_mail
    for name, lines in records.items():
        # Drover adds its own variables, and USER as cronie does.
        assert [line for line in lines
                if not line.startswith(("DROVER_", "USER="))] == expected_records[name]
