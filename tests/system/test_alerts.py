"""[alert] sections: each event, each way of delivery, bursts, outages and many hosts."""

import sqlite3
import time
from pathlib import Path

import pytest

from harness import alive, parse_time, stays, wait_until

FAILING_TASK = "[task boom]\ncommand = echo out of cheese >&2; exit 3\nmax_attempts = 1\n"


def alert(webhook, *lines, name="ops"):
    return "\n".join([f"[alert {name}]", f"url = {webhook.url}", *lines, ""])


def deaths_told(webhook):
    return sum(post.get("count", 1) for post in webhook.all(event="job_dead"))


def execute(drover, database, sql):
    if database:
        return database.sql("SET search_path = drover; " + sql)
    with sqlite3.connect(drover.dir / "drover.db", timeout=20) as db:
        db.executescript(sql)
    db.close()


@pytest.mark.all_stores
def test_a_dead_job_reaches_mail_url_and_command(drover, scratch, mailbox, webhook):
    drover.configure(alert(webhook) + f"""
[alert mail]
mail = root, ops@example.com
[alert script]
command = {{ printenv DROVER_EVENT DROVER_SUBJECT DROVER_DATABASE; cat; }} >t; mv t {scratch}/told
""")
    mailbox.serve(drover).start("--allow-shell-jobs", "--host-name", "web1")
    name = "bäckup $(id)\r\nBcc: thief@example.com\n\n=?utf-8?q?x?= " + "é" * 60
    job = drover.add(name, max_attempts=2, backoff_delay_ms=0, env={"TOKEN": "hunter2"}, shell=(
        r"seq 9000; printf '.\n\033[31mdisk \377full\033[0m\033]0;x\007\n' >&2; exit 3"))

    post = webhook.wait()
    assert post.items() >= dict(event="job_dead", host="web1", job_id=job, name=name, exit_code=3,
                                error=drover.get(job)["error"]).items()
    assert abs(parse_time(post["time"]) - time.time()) < 60
    subject, text = post["subject"], post["text"]
    shown = name.replace("\r", r"\r").replace("\n", r"\n")
    assert subject == f"Drover: job {job} ({shown}) is dead on web1"
    assert post["error"] in text and "\n  9000\n" in text and "\n  8000\n" not in text
    assert "\n  disk \ufffdfull\\x1b]0;x\\x07\n" in text and "hunter2" not in str(post)

    [mail] = mailbox.wait()
    assert mail.arguments == ["-i", "--", "root", "ops@example.com"]
    assert (mail["Subject"], mail["Bcc"], mail.get_content()) == (subject, None, text)
    assert mail.raw.split(b"\n\n")[0].isascii()
    wait_until((scratch / "told").exists)
    assert (scratch / "told").read_text() == f"job_dead\n{subject}\n{text}"
    assert "libcurl" not in Path(f"/proc/{drover.pid}/maps").read_text()
    drover.wait_audit(count=3, event="message_sent", about="job_dead")
    assert "retried 1 job" in drover.run("sh", "-c", text.split("To run it again: ")[1]).stdout


def test_it_hides_what_get_hides(drover, webhook):
    drover.configure(alert(webhook))
    drover.start()
    drover.add("fetch", url=webhook.url.replace("//", "//me:hunter2@") + "?key=hunter2",
               headers=["Authorization: hunter2"])
    post = webhook.wait()
    assert "HTTP 501" in post["text"] and "/hook" in post["text"] and "hunter2" not in str(post)


@pytest.mark.all_stores
def test_a_late_schedule_is_told_though_every_slot_is_hung(drover, webhook, latch):
    drover.configure(alert(webhook) + alert(webhook, "on = unhealthy", name="checks").replace(
        "/hook", "/checks"))
    drover.start("--allow-shell-jobs", "--concurrency", 1)
    drover.submit("--shell", latch.script)
    latch.pids()
    drover.ctl("schedule", "set", "nightly", "@every 1s", "--task", "noop",
               "--expect-success", "2s")
    late = webhook.wait(path="/hook")
    assert (late["event"], late["schedule"]) == ("schedule_late", "nightly")
    assert f"why {late['job_id']}" in late["text"]
    assert "nightly has had no success" in webhook.wait(path="/checks", event="unhealthy")["text"]
    latch.open()
    webhook.wait(path="/checks", event="recovered")
    assert [(post["event"], post.get("problem")) for post in webhook.all(path="/hook")] == [
        ("schedule_late", None), ("recovered", "schedule_late")]


def test_a_schedule_that_was_late_before_the_alert_was_added_is_told(drover, clock, webhook):
    drover.env.update(clock.env)
    drover.start()
    drover.ctl("schedule", "set", "rare", "0 0 29 2 *", "--task", "noop", "--expect-success", "26h")
    clock.step(27 * 3600)
    drover.wait_audit(event="health_error", schedule="rare")
    drover.configure(alert(webhook))
    assert "[alert ops]" in drover.ctl("reload", "--dry-run").stdout
    drover.ctl("reload")
    assert "No run of it is on record" in webhook.wait(event="schedule_late")["text"]


@pytest.mark.all_stores
def test_a_late_schedule_that_leaves_the_file_recovers_and_can_be_late_again(drover, webhook):
    late = "[schedule rare]\nwhen = 0 0 29 2 *\ntask = noop\nexpect_success = 1s\n"
    ops = alert(webhook, "on = schedule_late", "gather = 100ms")
    drover.configure(ops + late)
    drover.start()
    webhook.wait(event="schedule_late")
    drover.configure(ops)
    drover.ctl("reload")
    assert "rare was removed" in webhook.wait(event="recovered")["subject"]
    drover.configure(ops + late)
    drover.ctl("reload")
    wait_until(lambda: webhook.events() == ["schedule_late", "recovered", "schedule_late"])


@pytest.mark.postgres
def test_while_the_store_is_away_each_host_sends_its_own(hosts, database, proxy, webhook):
    link = proxy(database)
    for name in "ab":
        host = hosts(name, url=link.url)
        host.configure(alert(webhook))
        host.start().wait_state(host.add(), "completed")
    link.cut()
    for name in "ab":
        post = webhook.wait(event="unhealthy", host=name)
        assert post["check"] == "store" and "PostgreSQL cannot be used" in post["text"]
    link.restore()
    for name in "ab":
        webhook.wait(event="recovered", host=name)
    assert webhook.events() == ["unhealthy"] * 2 + ["recovered"] * 2


@pytest.mark.large
def test_a_disk_that_hangs_is_told(drover, stall, webhook):
    drover.configure(alert(webhook))
    drover.env.update(stall.env)
    drover.start().wait_state(drover.add(), "completed")
    with stall.hold("flushes"):
        drover.ctl_spawn("submit", "noop")
        assert "disk" in webhook.wait(event="unhealthy")["text"]
    webhook.wait(event="recovered")


@pytest.mark.slow
@pytest.mark.stores("sqlite", pytest.param("postgres", marks=pytest.mark.large))
def test_stuck_work_is_told_with_its_cause_though_doctor_failed_before(drover, database, webhook):
    drover.configure(alert(webhook, "gather = 100ms"))
    drover.start().add("unknown")
    assert "knows the task unknown" in webhook.wait(event="unhealthy")["text"]
    execute(drover, database, """
        CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''vetoed''; END';
        CREATE TRIGGER veto BEFORE UPDATE ON job FOR EACH ROW EXECUTE FUNCTION veto()
        """ if database else
            "CREATE TRIGGER veto BEFORE UPDATE ON job BEGIN SELECT RAISE(ABORT, 'vetoed'); END")
    job = drover.add()
    post = webhook.wait(2, event="unhealthy", check="queue_health")
    assert "work is stuck" in post["subject"] and "vetoed" in post["text"]
    execute(drover, database, "DROP TRIGGER veto" + (" ON job" if database else ""))
    drover.wait_state(job, "completed")
    webhook.wait(event="recovered")
    assert webhook.events() == ["unhealthy", "unhealthy", "recovered"]


@pytest.mark.slow
@pytest.mark.postgres
def test_three_hosts_send_one(hosts, webhook):
    cluster = [hosts(name) for name in "abc"]
    for host in cluster:
        host.configure(FAILING_TASK + alert(webhook, "gather = 100ms"))
        host.start()
    a, b, c = cluster
    a.add("boom")
    unserved = b.add("unknown")
    c.ctl("schedule", "set", "yearly", "@yearly", "--task", "noop", "--expect-success", "1s")
    webhook.wait(event="unhealthy")
    stays(lambda: len(webhook.all()) <= 3, 2.5)
    assert sorted(webhook.events()) == ["job_dead", "schedule_late", "unhealthy"]

    a.ctl("restart")
    a.ctl("cancel", unserved)
    a.ctl("schedule", "remove", "yearly")
    webhook.wait(2, event="recovered")
    stays(lambda: len(webhook.all()) == 5, 2.5)


@pytest.mark.postgres
def test_a_death_on_a_host_without_the_section_is_told_by_one_that_has_it(hosts, webhook):
    a, b = hosts("a"), hosts("b")
    a.configure(alert(webhook))
    b.configure(FAILING_TASK)
    a.start().wait_state(a.add(), "completed")
    b.start().add("boom")
    assert "out of cheese" in webhook.wait(event="job_dead", host="b")["text"]


@pytest.mark.all_stores
def test_a_burst_becomes_a_first_message_and_a_summary(drover, webhook):
    drover.configure(FAILING_TASK + alert(webhook, "gather = 2s"))
    drover.start()
    drover.add_many(30, "boom")
    drover.add("other", task="boom")
    drover.ctl("wait", "--all", code=1)
    drover.ctl("restart")
    wait_until(lambda: deaths_told(webhook) >= 31)
    first, *rest = webhook.all()
    assert "count" not in first and len(rest) <= 2 and deaths_told(webhook) == 31
    assert f"{rest[0]['count']} more jobs are dead" in rest[0]["subject"]
    assert rest[0]["groups"][0]["name"] == "boom" and "out of cheese" in rest[0]["text"]
    assert "(other) is dead" in rest[-1]["text"]


@pytest.mark.large
@pytest.mark.time_limit(400)
@pytest.mark.all_stores
def test_five_thousand_deaths_in_a_minute_make_a_handful_of_messages(drover, webhook):
    drover.configure(FAILING_TASK + alert(webhook, "on = job_dead"))
    drover.start()
    for second in range(50):
        drover.add_many(100, "boom", delay_ms=1000 * second)
    wait_until(lambda: deaths_told(webhook) >= 5000, 380)
    assert deaths_told(webhook) == 5000 and len(webhook.all()) <= 6


@pytest.mark.all_stores
def test_an_undeliverable_alert_shows_in_doctor_and_blocks_nothing(drover, scratch, mailbox,
                                                                   webhook):
    drover.configure(FAILING_TASK + alert(webhook) + f"""
[alert mail]
mail = root
[alert hung]
command = sleep 100 & echo $! >>{scratch}/pids; wait
timeout = 300ms
""")
    mailbox.serve(drover).start()
    assert drover.check("alerts")["status"] == "ok"
    webhook.status = 503
    mailbox.refuse("the spool is full")
    drover.add("boom")
    wait_until(lambda: drover.check("alerts")["message"].count("cannot be delivered") == 3)
    check = drover.check("alerts")
    assert check["status"] == "warn" and "alert test ops" in check["message"]
    for cause in "HTTP 503", "the spool is full", "did not finish within 300ms":
        assert cause in check["message"]
    assert not alive(int((scratch / "pids").read_text().split()[0]))
    drover.wait_state(drover.add(), "completed")

    drover.stop()
    webhook.status = 200
    mailbox.accept()
    drover.configure(FAILING_TASK + alert(webhook) + "[alert mail]\nmail = fixed\n")
    drover.start()
    wait_until(lambda: drover.check("alerts")["status"] == "ok")
    assert webhook.events() == ["job_dead"]
    assert [mail["To"] for mail in mailbox.all()] == ["fixed"]


@pytest.mark.all_stores
def test_gates_and_unusual_durations_are_told_to_those_who_ask(drover, webhook):
    drover.start("--allow-shell-jobs")
    drover.configure(alert(webhook, "on = gate_waiting,", "on = Unusual-Duration",
                           "gather = 100ms") + alert(webhook, name="usual"))
    drover.ctl("reload")
    job = drover.submit("--", "droverctl", "gate", "ship", "-m", "Ship 1.4?")
    post = webhook.wait(event="gate_waiting")
    assert "Ship 1.4?" in post["text"] and post["text"].endswith(f" approve {job}\n")

    worker = drover.fake_worker(tasks=["backup"])
    drover.ctl("schedule", "set", "nightly", "@yearly", "--task", "backup")
    # Too few runs before it, under 10 s off, and within a factor of five are all usual.
    for seconds in 3, 3, 3, 3, 60, 0.1, 14, 16, *[100] * 20, 21, 19:
        job = drover.call("schedule.run", name="nightly")["id"]
        worker.done(worker.take(), duration_ms=int(seconds * 1000))
        if seconds == 16:
            post = webhook.wait(event="unusual_duration")
            assert (post["job_id"], post["median_ms"]) == (job, 3000)
            assert "unusually slow" in post["subject"] and "count" not in post

    def last_told():
        post = webhook.all()[-1]
        return post.get("groups", [post])[0]

    wait_until(lambda: last_told()["job_id"] == job)
    assert "unusually quick" in last_told()["subject"] and last_told()["median_ms"] == 100000
    assert len(webhook.all(event="gate_waiting")) == 1


def test_a_crashing_pool_is_told_and_recovers(drover, scratch, webhook):
    pool = f"""[pool video]
command = test -e {scratch}/fixed && exec drover-workerd; exit 7
restart_delay = 50ms
restart_delay_max = 50ms
stable_after = 1s
"""
    drover.configure(alert(webhook) + pool + "max_crashes = 0\n")
    drover.start(code=1)
    post = webhook.wait(event="service_down", pool="video")
    assert "keeps crashing" in post["subject"] and "exited with code 7" in post["text"]
    (scratch / "fixed").touch()
    webhook.wait(event="recovered", pool="video")
    assert len(webhook.all()) == 2

    drover.stop()
    (scratch / "fixed").unlink()
    drover.configure(alert(webhook) + pool + "max_crashes = 2\n")
    assert drover.supervisord(wait=False).wait(30) == 1
    assert "Drover is stopping" in webhook.wait(3)["subject"]


def test_a_service_that_crashes_soon_after_it_is_stable_is_told(drover, scratch, webhook):
    drover.configure(alert(webhook, "gather = 100ms") + f"""[service web]
command = test -e {scratch}/fixed && exec sleep 100; sleep 0.3; exit 7
restart_delay = 20ms
ready_after = 50ms
stable_after = 50ms
""")
    drover.start()
    post = webhook.wait(event="service_down", service="web")
    assert "keeps crashing" in post["subject"] and post["crash_count"] >= 3
    (scratch / "fixed").touch()
    webhook.wait(event="recovered", service="web")


def test_a_summary_counts_each_service_once(drover, webhook):
    section = "command = exit 7\nrestart_delay = 20ms\nmax_crashes = 4\n"
    drover.configure(alert(webhook, "gather = 2s")
                     + "".join(f"[service {name}]\n{section}" for name in "abc"))
    drover.start()
    wait_until(lambda: any("groups" in post for post in webhook.all()))
    for post in webhook.all():
        if "groups" in post:
            assert f"{len(post['groups'])} more services are down" in post["subject"]


def test_a_service_that_is_down_is_told_once_and_recovers_across_a_restart(drover, scratch,
                                                                           webhook):
    service = f"""[service web]
command = test -e {scratch}/fixed && exec sleep 100; echo no such table >&2; exit 7
restart_delay = 20ms
ready_after = 200ms
max_crashes = 2
"""
    drover.configure(service)
    drover.start(code=None)
    wait_until(lambda: drover.lines("service", "list")[0]["state"] == "failed")
    drover.configure(service + alert(webhook))
    drover.ctl("reload", code=None)
    post = webhook.wait(event="service_down", service="web")
    assert "service web has failed" in post["subject"] and "\n  no such table\n" in post["text"]
    drover.ctl("restart", code=None)
    (scratch / "fixed").touch()
    drover.stop()
    drover.start()
    webhook.wait(event="recovered", service="web")
    assert len(webhook.all()) == 2

    drover.stop()
    (scratch / "fixed").unlink()
    drover.configure(service + "essential = yes\n" + alert(webhook))
    assert drover.supervisord(wait=False).wait(30) == 1
    assert "It is essential" in webhook.wait(3)["text"]


def test_alert_test_and_list(drover, mailbox, webhook):
    drover.configure(alert(webhook).replace("/hook", "/hunter2?hunter2") +
                     "[alert mail]\nmail = root\non = job_dead\n")
    mailbox.serve(drover).start()
    assert drover.lines("alert", "list")[1] == dict(name="mail", via="mail", to="root",
                                                    on=["job_dead"])
    listed = drover.ctl("alert", "list").stdout
    assert "127.0.0.1" in listed and "hunter2" not in listed
    assert "sendmail took" in drover.ctl("alert", "test", "mail").stdout
    assert "a test of alert mail" in mailbox.all()[0]["Subject"]
    assert drover.json("alert", "test", "ops")["delivered"] and webhook.events() == ["test"]
    webhook.status = 404
    assert "HTTP 404" in drover.ctl("alert", "test", "ops", code=1).stderr
    webhook.status = None
    said = drover.ctl("alert", "test", "ops", code=1).stderr
    assert "the request failed" in said and "hunter2" not in said
    assert "ops, mail" in drover.refused("not_found", "alert", "test", "opps")
    assert len(drover.audit(event="alert_tested")) == 4


@pytest.mark.parametrize("lines, line, message", [
    ("on = job_dead", 1, "mail, url or command"),
    ("mail = root\ncommand = true", 3, "both mail and command"),
    ("mail = root\non = job_daed", 3, "did you mean job_dead?"),
    ("mail = root\non = recovered", 3, "recovered follows"),
    ("mail = -C/tmp/config", 2, "not a plain address"),
    ("mail = root, |/bin/sh", 2, "not a plain address"),
    ("mail = root\non = job_dead,\xa0unhealthy", 3, "no-break space"),
    ("url = ftp://example.com/", 2, "url must be like"),
])
def test_a_bad_section_is_refused_with_its_line(drover, lines, line, message):
    drover.configure(f"[alert ops]\n{lines}\n")
    said = drover.run("drover-supervisord", "--check-config", code=4).stderr
    assert f"drover.conf:{line}: " in said and message in said
