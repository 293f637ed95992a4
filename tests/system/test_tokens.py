"""No request from the network does more than its token allows."""

import re
from pathlib import Path

import pytest

from harness import Client, RpcError, in_parallel, stays, wait_until
from harness.gateway import Gateway
from harness.workflows import me

TASKS = """
[task mail]
[task report]
[task build]
command = true
"""

LOOK = """status get list failures logs logs.wait wait queue.list schedule.list schedule.get
    schedule.runs schedule.next service.list service.wait service.logs why hosts locks stats doctor
    alert.list metrics openapi session.open count dependencies task.list history audit"""
IN_A_JOB = "step step.done gate progress sleep await join"
CHANGE = """submit hook cancel retry edit delete prune send approve reject queue.pause queue.resume
    queue.set schedule.set schedule.pause schedule.resume schedule.run schedule.remove
    schedule.import service.start service.stop service.restart service.signal"""
WORKER = "worker.hello worker.heartbeat worker.draining"
NOT_UNDER_API = {*WORKER.split(), "session.open"}
OPEN_TO = {
    "read": LOOK,
    "submit": "submit hook get logs logs.wait wait cancel send openapi",
    "work": f"submit job.done job.output {IN_A_JOB} {WORKER} openapi",
    "operate": f"{LOOK} {CHANGE} {IN_A_JOB}",
}


def error_of(call, *args, **keys):
    __tracebackhide__ = True
    with pytest.raises(RpcError) as raised:
        call(*args, **keys)
    return raised.value


def code_of(call, *args, **keys):
    __tracebackhide__ = True
    return error_of(call, *args, **keys).code


def all_methods():
    """From the source, so that a new method cannot be left out here."""
    table = (Path(__file__).parents[2] / "supervisord/control/methods.c").read_text()
    methods = set(re.findall(r'^\t\{ "([a-z.]+)",', table, re.M))
    assert {"stop", "submit", "token.create", "job.done"} <= methods
    return methods


def is_let_through(call, method):
    """The keys are checked after the role, so a key that no method has keeps it from running."""
    try:
        call(method, no_such_key=1)
    except RpcError as error:
        return error.code not in ("forbidden", "unauthorized", "rate_limited")
    return True


def test_each_role_reaches_its_methods_and_no_others(drover, gateway):
    gateway.start()
    methods = all_methods()
    for role, expected in OPEN_TO.items():
        token = gateway.token(role, role)

        def over_http(method, **keys):
            return gateway.post(token, method, **keys)

        over_rpc = gateway.client(token).call
        expected = set(expected.split())
        assert {m for m in methods if is_let_through(over_rpc, m)} == expected
        assert {m for m in methods if is_let_through(over_http, m)} == expected - NOT_UNDER_API


@pytest.mark.parametrize("revoked", [False, True], ids=["none", "revoked"])
def test_without_a_good_token_nothing_is_open(drover, gateway, revoked):
    gateway.start()
    token = gateway.token("old", "operate") if revoked else None
    if revoked:
        drover.ctl("token", "revoke", "old")

    def is_open(method):
        with Client(gateway.connect(gateway.rpc_port)) as client:
            client.send("auth" if revoked else method, token=token)
            client.send(method)
            assert client.receive()[2]["code"] in ("unauthorized", "rate_limited")
            with pytest.raises((EOFError, ConnectionError)):
                client.receive()
        return error_of(gateway.post, token, method).status not in (401, 429)

    assert not any(in_parallel(is_open, all_methods()))
    assert gateway.request("GET", "/api/openapi.json", token=token)[0] in (401, 429)


def test_a_connection_that_failed_auth_has_no_local_rights(drover):
    drover.start()
    for keys in ({}, {"token": "drover_x_wrong"}):
        client = drover.client()
        client.send("auth", **keys)
        assert {m
                for m in all_methods()
                if is_let_through(client.call, m)} == {"hook", "session.open"}


@pytest.mark.all_stores
def test_only_the_hash_is_kept_and_the_audit_log_names_the_token(drover, gateway):
    gateway.start(TASKS)
    token = gateway.token("shop", "submit", "--task", "mail", "--expires", "1d")
    job = gateway.post(token, "submit", name="mail")["id"]

    assert drover.get(job)["user"] == "token:shop"
    line, = drover.wait_audit("jobs", event="submitted")
    assert (line["token"], line["address"], line["uid"]) == ("shop", "127.0.0.1", None)
    listed, = drover.lines("token", "list")
    assert (listed["name"], listed["tasks"], listed["expired"]) == ("shop", ["mail"], False)
    assert re.search(r" \d{4}-\d\d-\d\d \d\d:\d\d:\d\d ", drover.ctl("token", "list").stdout)
    kept = f"{drover.sql('SELECT * FROM token')} {drover.audit()} {drover.log()} {listed}"
    assert token.rpartition("_")[2] not in kept

    assert "revoke it first" in drover.refused("wrong_state", "token", "create", "shop", "--role",
                                               "read")
    assert "letters" in drover.refused("invalid", "token", "create", "a:b", "--role", "read")
    drover.refused("not_found", "token", "revoke", "other")


@pytest.mark.postgres
def test_revoking_ends_connections_on_every_host(hosts):
    a, b = (Gateway(hosts(name)).start() for name in "ab")
    token = a.token("old", "read")
    clients = [a.client(token), b.client(token)]
    a.drover.ctl("token", "revoke", "old")
    for client in clients:
        with pytest.raises((EOFError, ConnectionError)):
            client.receive()
    assert code_of(b.post, token, "status") == "unauthorized"


def test_an_expired_token_loses_its_connection(drover, gateway, clock):
    drover.env.update(clock.env)
    gateway.start()
    token = gateway.token("brief", "read", "--expires", "1h")
    client = gateway.client(token)
    clock.step(7200)
    with pytest.raises((EOFError, ConnectionError)):
        client.receive()
    assert "expired" in error_of(gateway.client, token).message


def test_a_remote_client_gains_nothing_from_a_restart(drover, gateway):
    gateway.start()
    client = gateway.client(gateway.token("look", "read"))
    drover.ctl("restart")
    with pytest.raises((EOFError, ConnectionError)):
        client.call("token.list")


@pytest.mark.all_stores
def test_a_submit_token_has_only_its_own_jobs_and_keys(drover, gateway):
    gateway.start(TASKS)
    ann, bob = (gateway.client(gateway.token(name, "submit")).call for name in ("ann", "bob"))
    keys = dict(name="mail", idempotency_key="k")
    anns, bobs = ann("submit", **keys)["id"], bob("submit", **keys)["id"]
    assert anns != bobs
    assert ann("submit", **keys)["id"] == anns
    assert ann("get", id=anns)["state"] == "waiting"

    for method in ("get", "logs", "wait", "cancel"):
        assert code_of(ann, method, id=bobs) == "forbidden"
    assert code_of(ann, "logs.wait", id=bobs, state="dead") == "forbidden"
    assert code_of(ann, "send", id=bobs, name="event") == "forbidden"
    assert code_of(ann, "cancel", ids=[anns, bobs]) == "forbidden"
    assert code_of(ann, "cancel", name="mail") == "forbidden"
    assert code_of(ann, "submit", name="mail", after=[bobs]) == "forbidden"
    assert code_of(ann, "submit", name="mail", after_tag="t") == "forbidden"
    assert code_of(ann, "submit", name="mail", max_waiting=1) == "queue_full"

    bob("submit", name="private", lock="k")
    in_use = error_of(ann, "submit", name="mail", lock="k", on_conflict="reject")
    assert in_use.code == "lock_in_use" and "private" not in in_use.message

    later = dict(name="report", debounce_ms=3600_000)
    first = bob("submit", params=1, **later)["id"]
    assert ann("submit", params=2, **later)["id"] != first
    assert bob("submit", params=3, **later)["id"] == first

    ann("cancel", id=anns)
    assert [drover.state(anns), drover.state(bobs)] == ["cancelled", "waiting"]


def test_a_job_that_is_still_being_stored_is_not_open_to_all(drover, gateway, stall):
    drover.env.update(stall.env)
    gateway.start(TASKS)
    ann, local = gateway.client(gateway.token("ann", "submit")), drover.client()
    job = drover.add("mail") + 1
    with stall.hold("flushes"):
        local.send("submit", name="mail")
        ann.send("cancel", id=job)
        assert ann.receive()[2]["code"] == "not_found"
    assert local.receive()[3]["id"] == job


@pytest.mark.all_stores
def test_tasks_and_queues_bound_every_way_to_a_job(drover, gateway):
    gateway.start(TASKS)
    call = gateway.client(gateway.token("t", "operate", "--task", "mail", "--queue", "q")).call
    mine = call("submit", name="mail", queue="q")["id"]
    others = [drover.add("mail"), drover.add("report", queue="q"),
              drover.add("mail", task="report", queue="q")]
    drover.ctl("schedule", "set", "weekly", "@weekly", "--task", "report", "--queue", "q")
    every_day = dict(name="daily", expr="@daily")

    for method, keys in [
        ("submit", dict(name="mail")),
        ("submit", dict(name="report", queue="q")),
        ("submit", dict(name="mail", task="report", queue="q")),
        ("submit", dict(name="mail", queue="q", on_failure="report")),
        ("hook", dict(task="report")),
        ("edit", dict(id=mine, set_queue="other")),
        ("schedule.set", dict(every_day, task="report", queue="q")),
        ("schedule.set", dict(every_day, task="mail")),
        ("schedule.set", dict(every_day, name="weekly", task="mail", queue="q")),
        ("schedule.set", dict(every_day, task="mail", queue="q", debounce_ms=1, debounce_key="k")),
        ("schedule.run", dict(name="weekly")),
        ("schedule.remove", dict(name="weekly")),
        ("queue.pause", dict(queue="q")),
        ("list", dict(queue="default")),
        ("status", {}),
        *[(method, dict(id=job)) for method in ("get", "cancel", "why") for job in others],
    ]:
        assert code_of(call, method, **keys) == "forbidden", (method, keys)

    call("schedule.set", **every_day, task="mail", queue="q")
    assert [job["id"] for job in call("list")["jobs"]] == [mine]
    assert call("count")["total"] == 1
    assert code_of(call, "cancel") == "invalid"
    call("cancel", state=["waiting"])
    assert [drover.state(job) for job in [mine, *others]] == ["cancelled"] + ["waiting"] * 3


def test_why_names_no_job_beyond_a_tokens_bounds(drover, gateway):
    gateway.start(TASKS)
    token = gateway.token("t", "read", "--task", "mail")
    other = drover.add("report", lock="k")
    for reason, keys in dict(lock=dict(lock="k"), dependency=dict(after=[other])).items():
        said = gateway.post(token, "why", id=drover.add("mail", **keys))
        assert said["reason"] == reason and "report" not in said["message"]


def test_only_a_token_that_allows_shell_jobs_chooses_what_runs(drover, gateway):
    gateway.start("allow_shell_jobs = yes\n" + TASKS)
    plain = gateway.client(gateway.token("plain", "operate")).call
    for keys in [dict(argv=["true"]), dict(shell="true"), dict(url="http://127.0.0.1:1/"),
                 dict(name="build", env={"PATH": "/tmp"}), dict(name="build", cwd="/tmp"),
                 dict(name="build", nice=5), dict(name="build", leave_running=True),
                 dict(name="build", mail_to="ann"), dict(name="build", lock_path="/etc/passwd")]:
        assert "--allow-shell-jobs" in error_of(plain, "submit", **keys).message
        assert code_of(plain, "schedule.set", **dict(keys, name="s", expr="@daily")) == "forbidden"

    later = dict(debounce_ms=3600_000, debounce_key="k")
    script = drover.call("submit", argv=["sh"], params="mine", **later)["id"]
    assert code_of(plain, "submit", name="mail", params="theirs", **later) == "forbidden"
    assert drover.get(script)["params"] == "mine"

    trusted = gateway.token("trusted", "submit", "--allow-shell-jobs")
    job = gateway.post(trusted, "submit", argv=["false"], max_attempts=1)["id"]
    drover.wait_state(job, "dead")
    plain("retry", id=job)
    wait_until(lambda: len(drover.outcomes(job)) == 2)


@pytest.mark.all_stores
def test_a_worker_acts_only_for_the_jobs_that_it_holds(drover, gateway):
    gateway.start(TASKS)
    token = gateway.token("w", "work", "--task", "mail", "--task", "build")
    for key, name in [("kinds", "command"), ("tasks", "report"), ("tasks", "build")]:
        for value in [name], name:
            assert code_of(gateway.worker, token, **{key: value}) == "forbidden"

    worker = gateway.worker(token, tasks=["mail"])
    job = drover.add("mail")
    run = worker.take()
    stranger = gateway.worker(gateway.token("other", "work"), tasks=["report"], running=[me(run)])
    assert stranger.expect("job.stop") == me(run) | dict(now=True)
    assert code_of(stranger.call, "step", **me(run), name="s") == "wrong_state"
    assert code_of(stranger.call, "submit", name="mail", child="set", **me(run)) == "wrong_state"
    stranger.done(run, "failed")

    assert code_of(worker.call, "submit", name="mail") == "forbidden"
    assert code_of(worker.call, "submit", name="report", child="set", **me(run)) == "forbidden"
    worker.call("submit", name="mail", child="set", **me(run))
    worker.done(run)
    assert drover.outcomes(job) == ["succeeded"]


def test_a_worker_cannot_hold_a_job_by_naming_it_in_advance(drover, gateway):
    gateway.start(TASKS)
    next_one = dict(id=drover.add("report") + 1, attempt=1)
    worker = gateway.worker(gateway.token("w", "work", "--task", "mail"), tasks=["mail"],
                            running=[next_one], unkillable=[next_one])
    job = drover.add("build")
    assert job == next_one["id"]
    assert code_of(worker.call, "step", **next_one, name="s") == "wrong_state"
    drover.wait_state(job, "completed")


@pytest.mark.postgres
def test_a_worker_cannot_end_an_attempt_of_another_host(hosts):
    a, b = (Gateway(hosts(name)).start() for name in "ab")
    holder = a.drover.fake_worker(tasks=["mail"])
    job = a.drover.add("mail")
    run = holder.take()
    stranger = b.worker(b.token("w", "work"), tasks=["mail"], running=[me(run)])
    assert stranger.expect("job.stop")["id"] == job
    stranger.done(run, "failed")
    holder.done(run)
    assert a.drover.outcomes(job) == ["succeeded"]


@pytest.mark.parametrize("then", ["rpc_listen = {}\nlease = 2s", "lease = 1m"],
                         ids=["shorter", "closed"])
def test_a_remote_workers_lease_holds_under_new_settings(drover, gateway, then):
    gateway.start("lease = 1m\n" + TASKS)
    worker = gateway.worker(gateway.token("w", "work"), tasks=["mail"])
    drover.add("mail")
    worker.take()
    drover.configure(f"[supervisor]\n{then.format(gateway.rpc_port)}\n{TASKS}")
    drover.ctl("restart")
    local = drover.fake_worker(tasks=["mail"])
    stays(lambda: not local.pending(), 3)


def test_a_remote_workers_job_stays_with_it_for_its_lease(drover, gateway):
    gateway.start("lease = 1m\n" + TASKS)
    token = gateway.token("w", "work")
    first = gateway.worker(token, tasks=["mail"])
    assert not first.hello["lease_pauses"]
    job = drover.add("mail")
    run = first.take()
    first.close()
    local = drover.fake_worker(tasks=["mail"])
    stays(lambda: not local.pending(), 0.5)
    drover.ctl("restart")
    stays(lambda: drover.outcomes(job) in ([], [None], ["running"]), 1)

    gateway.worker(token, tasks=["mail"], running=[me(run)]).done(run)
    assert drover.outcomes(job) == ["succeeded"]


def test_a_restore_revokes_tokens_unless_it_resumes(hosts, scratch):
    source = Gateway(hosts("source")).start()
    token = source.token("shop", "read")
    source.drover.ctl("backup", scratch / "backup")
    paused, resumed = (Gateway(hosts(name)).start() for name in ("paused", "resumed"))

    assert paused.drover.json("restore", scratch / "backup")["revoked_tokens"] == ["shop"]
    assert code_of(paused.post, token, "status") == "unauthorized"
    resumed.drover.ctl("restore", scratch / "backup", "--resume")
    assert resumed.post(token, "list")["jobs"] == []
