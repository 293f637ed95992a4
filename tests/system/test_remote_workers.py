"""The packages as remote clients and workers, through the gateway."""

import json

import pytest

from harness import alive, kill, program, wait_until
from harness.gateway import make_certificate
from harness.services import Services
from harness.waiting import PATIENCE
from harness.workers import LANGUAGES, package_worker
from harness.workloads import Exclusive, Latch

SERVER, APP = "192.0.2.1", "192.0.2.2"


def start_worker(drover, language, *prefix, **variables):
    argv, env = package_worker(language)
    log = drover.scratch / f"{language}.log"
    with open(log, "a") as out:
        worker = drover.spawn(*prefix, *argv, env=env | variables, stdout=out, stderr=out)
    worker.log = log
    return worker


def namespace(drover, setup="true"):
    """Makes a network and a mount namespace; returns its pid, and what runs a program in it."""
    holder = drover.spawn("unshare", "--net", "--mount", "sh", "-c",
                          f"{setup} && echo ready && exec sleep 600")
    assert holder.stdout.readline() == "ready\n", holder.stderr.read()
    return holder.pid, ["nsenter", "--target", holder.pid, "--net", "--mount"]


@pytest.mark.root
@pytest.mark.slow
def test_when_the_link_is_cut_jobs_end_before_they_run_elsewhere(drover, scratch):
    """Both ends of the link are in namespaces, so the machine's own network is not touched."""
    drover.configure(f"[supervisor]\nworkers = 0\nlease = 3s\nhttp_listen = {SERVER}:8080\n"
                     f"rpc_listen = {SERVER}:8081\n{make_certificate(scratch, SERVER)}")
    _, on_server = namespace(drover)
    app_pid, on_app = namespace(drover, f"mount -t tmpfs none {drover.dir}")
    drover.run(*on_server, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire",
               "netns", app_pid)
    for there, address in (on_server, SERVER), (on_app, APP):
        drover.run(*there, "sh", "-c", f"ip address add {address}/24 dev wire; ip link set wire up")
    drover.run(*on_server, program("droverctl"), "start")
    assert drover.run(*on_app, "ls", "-A", drover.dir).stdout == ""
    tokens = {role: drover.json("token", "create", role, "--role", role)["token"]
              for role in ("submit", "work")}

    def curl(queue, script):
        body = json.dumps(dict(name="sh", queue=queue, params=script))
        return json.loads(drover.run(
            *on_app, "curl", "--silent", "--fail", "--cacert", scratch / "cert.pem", "--data", body,
            "--header", f"Authorization: Bearer {tokens['submit']}",
            f"https://{SERVER}:8080/api/submit").stdout)["id"]

    jobs = {}
    for language in LANGUAGES:
        start_worker(drover, language, *on_app, DROVER_DIR=None, DROVER_QUEUE=language,
                     DROVER_SERVER=f"drovers://{SERVER}:8081", DROVER_TOKEN=tokens["work"],
                     DROVER_CA_FILE=str(scratch / "cert.pem"))
        (scratch / language).mkdir()
        latch, exclusive = Latch(scratch / language), Exclusive(scratch / language)
        job = curl(language, "trap '' TERM; " + exclusive.script(latch.script))
        jobs[job] = latch, exclusive, latch.pids()[0]
    local = drover.fake_worker(slots=2, tasks=["sh"], kinds=[])

    drover.run(*on_server, "ip", "link", "set", "wire", "down")
    for _ in LANGUAGES:
        again = local.take()
        latch, exclusive, first_pid = jobs[again["id"]]
        assert not alive(first_pid)
        latch.open()
        drover.run("sh", "-c", again["params"], env={"DROVER_JOB_ID": str(again["id"])})
        local.done(again)
        assert exclusive.starts() == [again["id"]] * 2
        assert drover.outcomes(again["id"]) == ["stalled", "succeeded"]
        latch.close()
    local.close()

    drover.run(*on_server, "ip", "link", "set", "wire", "up")
    for job in [curl(language, "echo back") for language in LANGUAGES]:
        drover.wait_state(job, "completed")
        assert drover.ctl("logs", job).stdout == "back\n"


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_job_outlives_the_gateway_but_not_its_token(drover, gateway, latch, language):
    gateway.start("workers = 0\n")
    token = gateway.token("far", "work", "--task", "sh", "--task", "spin")
    worker = start_worker(drover, language, DROVER_DIR=None, DROVER_TOKEN=token,
                          DROVER_SERVER=f"drover://127.0.0.1:{gateway.rpc_port}")
    job = drover.add("sh", params=latch.script)
    latch.pids()
    kill(gateway.pid)
    Services(drover).wait_new_pid("drover-gateway", gateway.pid)
    latch.open()
    drover.wait_state(job, "completed")
    assert drover.outcomes(job) == ["succeeded"]

    other = Latch(drover.scratch, "other")
    drover.add("sh", params=other.script)
    [pid] = other.pids()
    drover.ctl("token", "revoke", "far")
    assert worker.wait(PATIENCE) == 1 and "token" in worker.log.read_text()
    wait_until(lambda: not alive(pid))
    other.close()
