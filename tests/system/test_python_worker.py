"""The Python package's handler processes.  test_conformance.py has what all workers must do."""

import psutil
import pytest

from harness import alive, descendants, kill, wait_gone, wait_until
from harness.gateway import make_certificate
from harness.waiting import PATIENCE

# "do" runs its params as the body of a function, and "ado" as that of an async one.
HANDLERS = """
import asyncio, ctypes, logging, multiprocessing, os, signal, subprocess, sys, textwrap, time
import drover

worker = drover.Worker(jobs_per_process=int(os.environ.get("JOBS", 1000)))
loaded_by, hooks = os.getpid(), []
print("loaded")

def body(kind, job):
    with open(f"job{job.id}.py", "w+") as file:
        file.write(f"{kind} body(job):\\n" + textwrap.indent(job.params, " ") + "\\n")
        file.seek(0)
        exec(compile(file.read(), file.name, "exec"), globals(), names := {})
    return names["body"](job)

worker.task("do")(lambda job: body("def", job))

@worker.task("ado")
async def ado(job):
    return await body("async def", job)

@worker.on_start
async def start():
    global loop, helper
    hooks.append("start")
    loop, helper = asyncio.get_running_loop(), subprocess.Popen(["sleep", "600"])

worker.after_job(lambda: hooks.append("after"))
worker.run()
print("finished")
"""
PID = "return os.getpid()"


class App:
    def __init__(self, python):
        self.python, self.drover = python, python.drover
        python.write(HANDLERS)

    def start(self, grace="30s", **options):
        self.drover.start("--no-worker", "--kill-grace", grace)
        self.process = self.python.spawn(**options)
        return self

    def add(self, code, task="do", **options):
        return self.drover.add(task, params=code, **dict(max_attempts=1) | options)

    def result(self, code, task="do", **options):
        return self.drover.wait_state(self.add(code, task, **options), "completed")["result"]

    def output(self, job):
        """What was sent live and what came with the result are separate pieces."""
        first = self.drover.call("logs", id=job)
        rest = self.drover.call("logs", id=job, stdout_offset=first["stdout_offset"],
                                stderr_offset=first["stderr_offset"])
        return {stream: first[stream] + rest[stream] for stream in ("stdout", "stderr")}

    def wait_output(self, job):
        return wait_until(lambda: self.output(job)["stdout"])


@pytest.fixture
def app(python):
    return App(python)


def test_a_process_loads_afresh_and_stays_warm(app, scratch):
    app.start(env={"JOBS": "5"})
    pid = app.result(PID)
    assert pid != app.process.pid
    assert app.result("os.chdir('/'); return loaded_by, hooks") == [pid, ["start", "after"]]
    app.drover.wait_state(app.add("sys.exit(3)"), "dead")
    assert app.result("return os.getcwd(), asyncio.get_running_loop() is loop, helper.poll()",
                      "ado") == [str(scratch), True, None]
    assert app.result(PID) == pid
    assert app.result(PID) != pid
    app.process.terminate()
    assert app.process.wait(PATIENCE) == 0
    assert app.python.log.read_text().split() == ["loaded"] * 3 + ["finished"]


def test_output_goes_live_to_its_own_job(app, latch):
    app.start(slots=2)
    jobs = [app.add(f"print('{name}'); logging.getLogger('app').info('{name}')\n"
                    f"os.system('{latch.script}; echo sh'); ctypes.CDLL(None).printf(b'C')\n"
                    "print('end', end='', file=sys.stderr)") for name in ("one", "two")]
    for job, name in zip(jobs, ("one", "two")):
        wait_until(lambda: app.output(job)["stderr"] == f"INFO app: {name}\n")
        assert app.wait_output(job) == f"{name}\n" and app.drover.state(job) == "running"
    app.drover.ctl("restart")
    latch.open()
    for job, name in zip(jobs, ("one", "two")):
        app.drover.wait_state(job, "completed")
        assert app.output(job)["stdout"] == f"{name}\nsh\nC"
        assert app.output(job)["stderr"] == f"INFO app: {name}\nend"

    job = app.add("logging.root.addHandler(logging.StreamHandler()); logging.info('once')\n"
                  "os.system('seq 300000'); os.write(1, b'\\xff')")
    app.drover.wait_state(job, "completed")
    logs = app.drover.ctl("logs", job)
    assert logs.stdout == "".join(f"{n + 1}\n" for n in range(300000)) + "\udcff"
    assert logs.stderr == "once\n"


@pytest.mark.parametrize("task, hang, raised", [
    ("do", "time.sleep(600)", "TimedOut"),
    ("ado", "await asyncio.sleep(600)", "CancelledError"),
    ("ado", "time.sleep(600)", "TimedOut")])
def test_a_timeout_raises_in_the_handler(app, task, hang, raised):
    pid = app.start().result(PID)
    job = app.add(f"try: {hang}\nexcept Exception: print('swallowed')\n"
                  "except BaseException as error: print(type(error).__name__)", task,
                  timeout_ms=500)
    app.drover.wait_state(job, "dead")
    assert app.drover.outcomes(job) == ["timed_out"]
    assert app.output(job)["stdout"] == f"{raised}\n" and hang in app.output(job)["stderr"]
    assert not alive(pid) and app.result(PID)


def test_a_handler_that_is_stuck_in_c_shows_where_and_is_killed(app):
    app.start(grace="1s").result(PID)
    job = app.add("mutex, lock = ctypes.create_string_buffer(99), ctypes.CDLL(None)"
                  ".pthread_mutex_lock\nlock(mutex)\nlock(mutex)", timeout_ms=500)
    app.drover.wait_state(job, "dead")
    assert app.drover.outcomes(job) == ["timed_out"]
    assert f'"job{job}.py", line 4' in app.output(job)["stderr"]


def test_a_cancel_raises_and_a_stray_term_does_not(app):
    job = app.start().add("try: os.kill(os.getpid(), 15); print('alive'); time.sleep(600)\n"
                          "except drover.Interrupted: print('cleaned up')")
    app.wait_output(job)
    app.drover.call("cancel", id=job)
    assert (app.output(job)["stdout"], app.output(job)["stderr"]) == ("alive\ncleaned up\n", "")


def test_nothing_outlives_its_job(app):
    detach = "print(subprocess.getoutput('setsid sleep 600 >/dev/null 2>&1 & echo $!'))\n"
    pid = app.start().result("with multiprocessing.Pool(1) as pool: pool.apply(abs, [1])\n" + PID)
    assert app.result("global task; task = asyncio.create_task(asyncio.sleep(600))\n" + PID,
                      "ado") == pid
    assert app.result("return task.cancelled()")

    for then, state, said in [("", "completed", "left processes"),
                              ("ctypes.string_at(0)", "dead", "Segmentation fault")]:
        job = app.add(detach + then)
        app.drover.wait_state(job, state)
        assert not alive(int(app.output(job)["stdout"])) and said in app.output(job)["stderr"]

    app.wait_output(app.add(detach + "time.sleep(600)"))
    processes = descendants(app.process.pid)
    app.process.kill()
    wait_gone(*processes)


def test_a_process_that_is_killed_is_replaced(app):
    pid = app.start().result(PID)
    keeper = psutil.Process(pid).ppid()
    kill(pid)
    wait_until(lambda: not psutil.pid_exists(keeper))
    job = app.add("print(os.getpid()); time.sleep(600)")
    pid = int(app.wait_output(job))
    kill(psutil.Process(pid).ppid())
    assert "signal 9" in app.drover.wait_state(job, "dead")["error"]
    wait_gone(pid)


FLOW = """
job.step("first", print, "first ran")
sizes = [job.step("big", lambda: "x" * 900000).count("x")]
for number in 1, 1, 2:
    job.child("parts", "do", f"return {number}", timeout="1m")
sizes += [child["result"] for child in job.join("parts")]
job.progress(1, 2, "half")
job.sleep("nap", "1ms")
try:
    job.wait_for("never", timeout=0.001)
except drover.WaitTimeout:
    sizes.append("late")
answer = job.gate("go", "Go on?"), job.wait_for("paid")
if not os.path.exists("snoozed"):
    open("snoozed", "w").close()
    job.snooze("1ms")
return sizes, answer, await job.astep("last", asyncio.sleep, 0, (1, 2)), os.getpid()
"""


@pytest.mark.all_stores
def test_a_workflow_waits_without_losing_its_process(app):
    pid, drover = app.start().result(PID), app.drover
    job = app.add(FLOW, "ado")
    assert drover.wait_state(job, "paused")["progress"] == dict(done=1, total=2, message="half")
    drover.call("approve", id=job, message="yes")
    drover.wait_state(job, "blocked")
    drover.call("send", id=job, name="paid", value="12")
    done = drover.wait_state(job, "completed")
    assert done["result"] == [[900000, 1, 1, 2, "late"], ["yes", "12"], [1, 2], pid]
    assert len(drover.jobs("--parent", job)) == 3
    outputs = [drover.call("logs", id=job, attempt=n + 1) for n in range(len(done["attempts"]))]
    assert "".join(each["stdout"] + each["stderr"] for each in outputs) == "first ran\n"


def test_a_bad_request_fails_only_its_job(app):
    pid = app.start().result(PID)
    for code, said in [("job.step('s', set)", "step s cannot be JSON"),
                       ("job.step('', int)", "name"),
                       ("job.step('s', asyncio.sleep, 0)", "astep"),
                       ("job.progress(message='x' * 5000000)", "1 MiB"),
                       ("job.sleep('s', 'soon')", "not a duration"),
                       ("job.child('c', 'do', retries=3)", "retries"),
                       ("job.child('c', 'do', tags={1: 2})", "tags"),
                       ("raise ValueError('\\udcff\\0')", "ValueError: \\udcff")]:
        assert said in app.drover.wait_state(app.add(code), "dead")["error"], code
    assert app.result(PID) == pid and "waiting for" not in app.python.log.read_text()


def test_a_request_waits_for_the_supervisor_to_return(app, latch):
    job = app.start().add(f"os.system('{latch.script}'); return job.step('s', int, '7')")
    shell, = latch.pids()
    supervisor = app.drover.pid
    kill(supervisor)
    wait_gone(supervisor)
    latch.open()
    wait_gone(shell)
    app.drover.start("--no-worker")
    assert app.drover.wait_state(job, "completed")["result"] == 7
    assert app.drover.outcomes(job) == ["succeeded"]


def test_a_program_that_cannot_load_takes_no_job(drover, python):
    python.write("import drover\nworker = drover.Worker()\nworker.task('t')(print)\n"
                 "worker.on_start(lambda: 1 / 0)")
    job = drover.start("--no-worker").add("t")
    said = python.run("-m", "drover", "app", code=1, env={"DROVER_WORKER_CONCURRENCY": "4"}).stderr
    assert said.count("ZeroDivisionError") == 1 and "before it was ready" in said
    assert drover.outcomes(job) == []


SMALL = "import drover\nworker = drover.Worker()\nworker.task('t')(lambda job: vars(job))\n"


@pytest.mark.parametrize("how", ["stdin", "moved", "forked", "asked"])
def test_programs_that_are_hard_to_run_again(drover, python, how):
    source = {"stdin": SMALL + "worker.run()",
              "moved": f"import os\nos.chdir('/')\n{SMALL}worker.run()",
              "asked": SMALL + "print('once')\nworker.run(fork=True)",
              "forked": SMALL + "import os\nprint('once')\n"
                                "os.wait() if os.fork() else worker.run()"}
    job = drover.start("--no-worker").add("t")
    python.write(source[how])
    with open(drover.scratch / "app.py") as stdin:
        python.spawn("-u", "-" if how == "stdin" else "app.py", stdin=stdin)
    assert drover.wait_state(job, "completed")["result"] == dict(
        id=job, attempt=1, name="t", queue="default", params=None)
    assert python.log.read_text() == ("once\n" if "once" in source[how] else "")


def test_a_remote_worker_ends_its_job_when_the_link_is_cut(app, gateway, proxy, scratch):
    gateway.start("workers = 0\nlease = 3s\nheartbeat_timeout = 3s\n" + make_certificate(scratch))
    link = proxy(gateway.rpc_port)
    env = {"DROVER_SERVER": f"drovers://127.0.0.1:{link.port}", "DROVER_DIR": "/nowhere",
           "DROVER_TOKEN": gateway.token("w", "work"), "DROVER_CA_FILE": "cert.pem"}
    app.python.spawn(env=env)
    assert app.result("job.child('c', 'do', 'os.system(\"seq 99999\"); return \"x\" * 900000')\n"
                      "return job.step('s', len, job.join('c')[0]['result'])") == 900000

    job = app.add("print(os.getpid()); time.sleep(600 * (job.attempt == 1))")
    pid = int(app.wait_output(job))
    link.silence()
    wait_until(lambda: app.drover.state(job) != "running")
    assert not alive(pid)
    link.restore()
    app.drover.wait_state(job, "completed")
    assert app.drover.outcomes(job) == ["stalled", "succeeded"]

    app.python.write(SMALL)
    for change, said in [({"DROVER_TOKEN": "wrong"}, "token"),
                         ({"DROVER_CA_FILE": None}, "not trusted")]:
        env["DROVER_SERVER"] = f"drovers://127.0.0.1:{gateway.rpc_port}"
        assert said in app.python.run("-m", "drover", "app", env=env | change, code=1).stderr
