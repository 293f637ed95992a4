"""clients/node, as installed from its tarball.  test_conformance.py has more."""

import re

import pytest

from harness import alive, kill, programs, wait_gone, wait_until
from harness.gateway import make_certificate
from harness.waiting import PATIENCE
from harness.workers import WORKERS, node_modules
from harness.workloads import lines

ONCE = dict(max_attempts=1)


@pytest.fixture
def app(drover, scratch):
    """A host whose scratch directory is a project that has the package."""
    (scratch / "node_modules").symlink_to(node_modules())
    drover.env["NODE_PATH"] = str(node_modules())
    return drover


def start_worker(app, slots=1, each=1):
    env = {"DROVER_WORKER_CONCURRENCY": str(slots), "JOBS_PER_PROCESS": str(each)}
    with open(app.scratch / "worker.log", "a") as log:
        return app.spawn("node", WORKERS / "app.js", stdout=log, stderr=log, env=env)


def start(app, *flags, **worker):
    app.start("--no-worker", *flags)
    return start_worker(app, **worker)


def result(app, source, **keys):
    return app.wait_state(app.add("eval", params=source, **ONCE | keys), "completed")["result"]


def logs(app, job):
    return app.call("logs", id=job)


def script(app, source, **options):
    """Runs a module that can use `client`, and `refusal(promise)` for an error as text."""
    prelude = ("import * as drover from 'drover'; const client = new drover.Client();"
               "const refusal = (p) => p.then(() => 'none', (e) => `${e.code}: ${e.message}`);")
    return app.run("node", "--input-type=module", "-e", prelude + source, **options).stdout


def assert_lines(said, *patterns):
    assert len(said.splitlines()) == len(patterns), said
    assert all(map(re.match, patterns, said.splitlines())), said


@pytest.mark.stores("postgres")
def test_the_readme(app, database, scratch):
    readme = (programs.SOURCE / "clients/node/README.md").read_text()
    examples = re.findall(r"```js\n// (\S+)\n(.*?)```", readme, re.S)
    assert len(examples) == readme.count("```js")
    for name, source in examples:
        (scratch / name).write_text(source)
    app.run("node", "test.mjs")

    pool = re.search(r"```ini\n(.*?)```", readme, re.S)[1].replace("/srv/app", str(scratch))
    app.configure(f"[supervisor]\nworkers = 0\n{pool}")
    app.start()
    assert app.run("node", "submit.mjs").stdout == "completed { sent: true }\n"
    database.sql("CREATE TABLE users (address text)")
    app.run("node", "signup.mjs", env={"DATABASE_URL": database.url})
    letter = app.wait_state(app.jobs()[0]["id"], "completed")
    assert (letter["max_attempts"], letter["timeout_ms"]) == (5, 30000)
    assert logs(app, letter["id"])["stdout"] == "writing to bob@example.org\n"

    campaign = app.add("campaign", **ONCE)
    app.wait_state(campaign, "paused")
    app.call("send", id=campaign, name="verdict", value="good")
    app.call("approve", id=campaign)
    done = app.wait_state(campaign, "completed")
    assert done["result"] == "good" and len(app.jobs("--parent", campaign)) == 2
    assert logs(app, campaign)["stderr"] == ""


@pytest.mark.stores("postgres")
def test_a_submit_in_a_transaction(app, database):
    app.start("--no-worker")
    said = script(app, """
        const conn = new (await import('pg')).default.Client(process.env.DROVER_DATABASE);
        const limited = { conn, maxPending: 1, onFull: 'reject' };
        await conn.connect();
        await conn.query('BEGIN');
        await client.submit('lost', null, { conn });
        await conn.query('ROLLBACK');
        await conn.query('BEGIN');
        await client.submit('kept', "it's $1 😀 \\\\u0000", limited);
        for (const params of [2, '\\0', '\\\\\\ud800'])
            console.log(await refusal(client.submit('kept', params, limited)));
        await conn.query('COMMIT');
        await conn.end();""")
    assert_lines(said, "queue_full: ", "invalid: .*NUL", "invalid: .*surrogate")
    [job] = app.jobs()
    assert (job["name"], app.get(job["id"])["params"]) == ("kept", "it's $1 😀 \\u0000")


def test_the_client(app):
    app.start("--no-worker")
    said = script(app, """
        const { execSync } = await import('node:child_process');
        const ids = await Promise.all([...Array(500).keys()].map((n) => client.submit('n', n)));
        console.log(ids.every((id, n) => id === n + 1));
        const task = new drover.Worker().task('t', { delay: '1h', maxAttempts: 7 }, () => {});
        const at = new Date('2099-01-01T00:00:00Z');
        await task.submit({ at }, { at, maxAttempts: undefined, timeout: '1h 30m', tags: ['a'] });
        for (const bad of [{ attempts: 1 }, { timeout: '30' }, { delay: -1 }])
            console.log(await refusal(client.submit('n', null, bad)));
        console.log(await refusal(client.submit('n', Array(300000).fill([]))));
        console.log(await refusal(client.send(1, 'e', 'x'.repeat(5e6))));
        console.log(await refusal(client.wait(1, { timeout: 1 })));
        const waiting = refusal(client.wait(1));
        await client.get(1);
        execSync('droverctl stop');
        console.log(await waiting);
        await refusal(client.get(1));
        console.log(await refusal(client.get(1)));
        execSync('droverctl start --no-worker', { stdio: 'ignore' });
        await client.cancel(1);
        await client.cancel(2);
        await client.retry(2);
        for (const far of [{ server: 'http://x' }, { server: 'drover://127.0.0.1:1' }])
            console.log(await refusal(new drover.Client(far).get(1)));""")
    assert_lines(said, "true", "invalid: .*max_attempts", 'invalid: "30" is not a duration',
                 "invalid: ", "too_large: params", "too_large: this send", "timeout: ",
                 "outcome_unknown|not_running", "not_running: .*droverctl start",
                 "invalid: .*drovers://", "invalid: .*DROVER_TOKEN")
    job = app.get(501)
    assert (job["max_attempts"], job["timeout_ms"], job["tags"]) == (7, 5400000, ["a"])
    assert job["run_at"] == job["params"]["at"] == "2099-01-01T00:00:00.000Z"
    assert (app.state(1), app.state(2)) == ("cancelled", "waiting")


def test_a_process_stays_warm_through_bad_handlers_and_odd_params(app, scratch):
    worker = start(app)
    pid = result(app, "return warm.pid")
    for source, outcomes, said in [
            ("null.x", ["failed"] * 2, "TypeError"),
            ("throw 'text'", ["failed"] * 2, "text"),
            ("return 1n", ["failed"] * 2, "the result cannot be JSON"),
            ("return JSON.parse('['.repeat(40) + ']'.repeat(40))", ["failed"] * 2, "nested"),
            ("return 'x'.repeat(5e6)", ["failed"] * 2, "1 MiB"),
            ("await job.step('s', () => 'x'.repeat(5e6))", ["failed"] * 2, "step s"),
            ("throw new drover.Unrecoverable('no such user')", ["unrecoverable"], "no such user")]:
        job = app.add("eval", params=source, max_attempts=2, backoff_delay_ms=1)
        assert said in app.wait_state(job, "dead")["error"]
        assert app.outcomes(job) == outcomes
    assert "app.js" in logs(app, job)["stderr"]

    odd = {"__proto__": {"__proto__": [1]}, "é\n": ["\u2028😀" * 99, 2**53 - 1, -0.5, None, True]}
    assert app.wait_state(app.add("echo", params=odd), "completed")["result"] == odd
    waiter = app.add("eval", params="return job.waitFor('e')")
    app.call("send", id=waiter, name="e", value=b"a\xff")
    assert app.wait_state(waiter, "completed")["result"] == "a\ufffd"
    assert result(app, "return warm.pid") == pid != worker.pid

    for source, said in [("process.exit(3)", "exited with 3"),
                         ("Promise.reject(new Error('stray')); await delay(1e6)", "stray")]:
        assert said in app.wait_state(app.add("eval", params=source, **ONCE), "dead")["error"]
    pid = result(app, "return warm.pid")
    worker.terminate()
    assert worker.wait(PATIENCE) == 0 and lines(scratch / "stopped") == [str(pid)]
    assert lines(scratch / "worker.log") == ["starting"] * 3


def test_a_timeout_aborts_and_shows_where_the_handler_was(app):
    start(app, "--kill-grace", "4s")
    polite = app.add("eval", timeout_ms=100, **ONCE, params="""
        try { await delay(1e6) } finally { console.log(job.signal.reason.outcome) }""")
    blocked = app.add("eval", timeout_ms=100, **ONCE, params="""
        const cell = new Int32Array(new SharedArrayBuffer(4));
        (function hog() { for (;;) Atomics.wait(cell, 0, 0, 5) })()""")
    for job in polite, blocked:
        app.wait_state(job, "dead")
        assert app.outcomes(job) == ["timed_out"]
    assert logs(app, polite)["stdout"] == "timed_out\n"
    assert "timed out after 0.1s" in logs(app, polite)["stderr"]
    assert re.search(r"blocked:\n +at hog .*app\.js:\d+", logs(app, blocked)["stderr"], re.S)


@pytest.mark.parametrize("each", [1, 2])
def test_all_output_reaches_its_own_job(app, each):
    start(app, slots=each, each=each)
    long = app.add("eval", params="for (let n = 0; n < 300; n++) console.log('é'.repeat(2000))")
    short = app.add_many(100, "eval",
                         params="await delay(1); console.log(job.id); console.error(0)")
    app.call("wait", ids=[long, *short])
    assert app.ctl("logs", long).stdout == ("é" * 2000 + "\n") * 300
    for job in short:
        assert logs(app, job).items() >= {"stdout": f"{job}\n", "stderr": "0\n"}.items()


def test_jobs_that_share_a_process(app, scratch):
    start(app, "--kill-grace", "500ms", slots=3, each=3)
    patient = "console.log(warm.pid); await until('go')"
    bystander, cancelled = (app.add("eval", params=patient, **ONCE) for _ in range(2))
    pid = int(wait_until(lambda: logs(app, cancelled)["stdout"]))
    app.call("cancel", id=cancelled)
    assert alive(pid) and int(wait_until(lambda: logs(app, bystander)["stdout"])) == pid

    deaf = app.add("eval", params="await new Promise(() => {})", timeout_ms=1, **ONCE)
    app.wait_state(deaf, "dead")
    assert not alive(pid)
    wait_until(lambda: logs(app, bystander)["attempt"] == 2 and logs(app, bystander)["stdout"])
    app.wait_state(app.add("eval", params="process.exit(1)", max_stalled=1), "dead")
    (scratch / "go").touch()
    app.wait_state(bystander, "completed")
    assert app.outcomes(bystander) == ["interrupted", "stalled", "succeeded"]


@pytest.mark.all_stores
def test_waits_cost_no_attempt_and_no_process(app):
    start(app)
    pid = result(app, "return warm.pid")
    assert result(app, """
        const made = await job.step('once', () => ({ count: ++warm.jobs }));
        await job.step('nothing', () => {});
        if (job.attempt === 1) try { job.snooze(1) } catch { return 'too soon' }
        const gate = await job.gate('g', { timeout: 1 });
        const event = await job.waitFor('e', { timeout: 1 });
        await job.step('fan', () => Promise.all(
            [...Array(150).keys()].map((n) => job.child('set', 'echo', n))));
        await job.child('set', 'eval', 'null.x', { maxAttempts: 1 });
        const children = await job.join('set');
        return [made, warm, gate.approved, event, children.map((c) => c.result ?? c.state)];
        """) == [{"count": 1}, {"jobs": 1, "pid": pid}, False, None, [*range(150), "dead"]]


def test_an_attempt_ends_only_when_its_steps_have(app):
    start(app)
    assert result(app, """
        await Promise.all([job.step('slow', async () => { warm.jobs++; await delay(200) }),
                           job.step('flaky', () => job.attempt > 1 || null.x)]);
        return warm.jobs""", max_attempts=2, backoff_delay_ms=1) == 1


def test_an_attempt_ends_only_when_the_calls_that_it_did_not_await_have(app):
    start(app)
    fan_out = "for (let n = 0; n < 100; n++) job.child('c', 'noop', n, { delay: '1h' })"
    app.wait_state(app.add("eval", params=fan_out, **ONCE), "completed")
    assert len(app.jobs()) == 101
    job = app.add("eval", params="job.child('c', 'noop', 1, { retries: 3 })", **ONCE)
    assert "retries" in app.wait_state(job, "dead")["error"]


def test_a_step_outlasts_a_restart_of_the_supervisor(app, scratch):
    start(app)
    job = app.add("eval", **ONCE, params="""
        await job.progress({ message: 'here' });
        return job.step('s', async () => { console.log(1); await until('go'); return 7 })""")
    wait_until(lambda: logs(app, job)["stdout"])
    assert app.get(job)["progress"]["message"] == "here"
    crashed = app.pid
    kill(crashed)
    wait_gone(crashed)
    (scratch / "go").touch()
    assert app.start("--no-worker").wait_state(job, "completed")["result"] == 7
    assert app.outcomes(job) == ["succeeded"]


def test_a_start_hook_that_fails_costs_no_job(app, scratch):
    (scratch / "broken").touch()
    assert start(app).wait(PATIENCE) == 1
    assert "could not start: Error: the database is away" in lines(scratch / "worker.log")[-1]

    (scratch / "broken").unlink()
    start_worker(app)
    breaker = app.add("eval", params="fs.writeFileSync('broken', ''); process.exit(1)", **ONCE)
    app.wait_state(breaker, "dead")
    job = app.add("echo", params=1, at_most_once=True)
    wait_until(lambda: app.get(job)["attempts"] and app.outcomes(job)[0] == "interrupted")
    (scratch / "broken").unlink()
    app.wait_state(job, "completed")


def test_through_the_gateway_over_tls(app, gateway, scratch):
    gateway.start("workers = 0\n" + make_certificate(scratch))
    tokens = {role: gateway.token(role, role) for role in ("submit", "work")}
    remote = dict(DROVER_DIR=None, DROVER_SERVER=f"drovers://127.0.0.1:{gateway.rpc_port}",
                  DROVER_CA_FILE=str(scratch / "cert.pem"))
    app.spawn("node", WORKERS / "app.js", stderr=None,
              env=remote | {"DROVER_TOKEN": tokens["work"]})
    said = script(app, """
        const flow = `await job.step('s', () => job.child('set', 'echo', 5));
                      return (await job.join('set'))[0].result`;
        console.log((await client.wait(await client.submit('eval', flow))).result);
        console.log(await refusal(client.call('status')));
        console.log(await refusal(new drover.Client({ token: 'wrong' }).get(1)));
        console.log(await refusal(new drover.Client({ caFile: 'missing.pem' }).get(1)));
        delete process.env.DROVER_CA_FILE;
        console.log(await refusal(new drover.Client().get(1)));
        """, env=remote | {"DROVER_TOKEN": tokens["submit"] + "\r\n"})
    assert_lines(said, "5$", "forbidden: ", "unauthorized: ", "invalid: .*missing.pem",
                 "not_running: .*certificate.*DROVER_CA_FILE")
