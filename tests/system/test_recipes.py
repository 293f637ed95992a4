"""The commands of docs/recipes.md and the SQL of drover(7), taken from those files."""

import getpass
import re
import tarfile
import urllib.request

import psycopg2
import pytest

from harness import descendants, wait_gone, wait_until
from harness.programs import SOURCE
from harness.services import free_port

SECTIONS = re.split(r"(?m)^## (.*)\n", (SOURCE / "docs/recipes.md").read_text())
RECIPES = dict(zip(SECTIONS[1::2], SECTIONS[2::2]))

SUPERVISORD_CONF = """[supervisord]
logfile = %(here)s/log
pidfile = %(here)s/pid
childlogdir = %(here)s
[unix_http_server]
file = %(here)s/sock
[supervisorctl]
serverurl = unix://%(here)s/sock
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[include]
files = conf.d/*.conf
"""


def follow(drover, title, **env):
    """Runs a recipe's blocks in one shell, and returns what they printed."""
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```$", RECIPES[title]))
    return drover.run("sh", "-exc", script, env=env).stdout


def test_every_recipe_has_a_test():
    assert {"test_" + re.sub(r"\W", "_", title.lower()) for title in RECIPES} <= globals().keys()


def test_from_cron_and_flock(drover, scratch):
    assert follow(drover, "From cron and flock").endswith("repairing\n")
    assert len(drover.lines("schedule", "list")) == 2
    job = drover.jobs("--name", "sync")[-1]
    assert (job["state"], job["lock_path"]) == ("completed", str(scratch / "site"))


def test_a_nightly_backup_with_an_alert(drover, scratch, mailbox):
    mailbox.serve(drover)
    assert "it failed, as it should" in follow(drover, "A nightly backup with an alert")
    with tarfile.open(scratch / "backup.tar.gz") as backup:
        assert backup.getnames() == ["data"]
    [mail] = mailbox.wait()
    assert "(nightly) is dead" in mail["Subject"] and "No such file" in mail.get_content()


def test_a_server_off_cron_and_supervisor(drover, scratch, mailbox):
    title = "A server off cron and Supervisor"
    programs, crontab = re.findall(r"(?s)```(?:ini|crontab)\n(.*?)```", RECIPES[title])
    for name, text in {"supervisor/supervisord.conf": SUPERVISORD_CONF,
                       "supervisor/conf.d/app.conf": programs,
                       "cron.d/app": crontab.replace("you", getpass.getuser())}.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text)
    old = drover.spawn("supervisord", "--nodaemon", "--silent", "-c", "supervisor/supervisord.conf")
    wait_until(lambda: len(descendants(old.pid)) >= 2)
    old_mailers = descendants(old.pid)

    said = follow(mailbox.serve(drover), title)
    wait_gone(*old_mailers)
    old.terminate()
    old.wait()
    assert all(f"mailer[{n}] stdout: mailer {n} is up\n" in said for n in (0, 1))
    assert [schedule["expr"] for schedule in drover.lines("schedule", "list")] == ["30 2 * * *"]
    mails = mailbox.wait(2)
    assert [mail["To"] for mail in mails] == ["ops@example.org"] * 2
    assert any(re.fullmatch(r"report for \w+day\n", mail.get_content()) for mail in mails)
    assert (scratch / "drover.bak").stat().st_size > 0


def test_an_approval(drover):
    said = follow(drover, "An approval")
    assert "Ship 1.4.2?" in said
    assert said.endswith("\nbuilt\nshipped 1.4.2\n") and said.count("built") == 1


def test_a_fan_out(drover, scratch):
    assert follow(drover, "A fan-out").count("completed  gzip") == 3
    with tarfile.open(scratch / "logs.tar") as archive:
        assert archive.getnames() == [f"logs/{day}.log.gz" for day in ("mon", "tue", "wed")]


@pytest.mark.stores("postgres")
def test_many_hosts(drover, database):
    said = follow(drover, "Many hosts", DATABASE=database.url, DROVER_DATABASE=None)
    assert re.search(r'resizing {"image": ?21}\n$', said)
    assert database.sql("SELECT state, count(*) FROM drover.jobs GROUP BY 1") == [("completed", 21)]
    drover.ctl("stop", "--dir", "two")


def test_the_manual_grants_enough_and_no_more(private_postgres, hosts):
    def manual(start):
        return "".join(re.findall(rf"(?m)^{start} .*;$", (SOURCE / "man/drover.7").read_text()))

    server = private_postgres()
    # The harness's superuser has the name that the manual gives to an ordinary role.
    server.sql(re.sub(r"(ROLE|AUTHORIZATION) drover", r"\1 plain", manual("CREATE")))
    host = hosts("a", url=server.url().replace("user=drover", "user=plain")).start()
    host.wait_state(host.add(), "completed")
    server.sql("CREATE ROLE app; " + manual("GRANT"))

    [(answer,)] = server.sql("SET ROLE app; " + manual("SELECT"))
    assert host.get(answer["id"])["params"] == {"to": 7}
    assert server.sql("SET ROLE app; SELECT count(*) FROM drover.jobs") == [(2,)]
    assert server.sql("SET ROLE app; SELECT drover.submit('[]') #>> '{error,code}'") == [
        ("invalid",)]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        server.sql("SET ROLE app; SELECT * FROM drover.job")


@pytest.mark.large
def test_a_web_app_and_its_redis(drover, services, scratch):
    [conf] = re.findall(r"(?ms)^```ini\n(.*?)^```$", RECIPES["A web app and its Redis"])
    port = free_port()
    (scratch / "app.py").write_text("def app(_, start):\n start('200 OK', [])\n return [b'hi']\n")
    services.start(conf.replace("6379", str(free_port())).replace("8000", str(port))
                   .replace("/srv/app", str(scratch)))
    drover.ctl("service", "restart", "web")
    (scratch / "app.py").write_text("1 / 0")
    assert "ZeroDivisionError" in drover.ctl("service", "restart", "web", code=1).stderr
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert opener.open(f"http://127.0.0.1:{port}/").read() == b"hi"
