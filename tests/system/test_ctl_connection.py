"""droverctl against a scripted supervisor: what it sends, and what it makes of a bad connection."""

import signal
import socket
import subprocess

import msgpack
import pytest

from harness.rpc import pack
from harness.waiting import PATIENCE


class Script:
    """Listens in the supervisor's place.  The test reads each request and chooses the answer."""

    def __init__(self, drover):
        drover.dir.mkdir()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(PATIENCE)
        self.listener.bind(str(drover.dir / "drover.sock"))
        self.listener.listen()
        self.peer = None

    def read(self):
        """The next request as (number, method, keys), from a new connection if there is none."""
        if not self.peer:
            self.peer = self.listener.accept()[0]
            self.peer.settimeout(PATIENCE)
            self.unpacker = msgpack.Unpacker()
        while True:
            for _, number, method, (keys,) in self.unpacker:
                if method != "status":
                    return number, method, keys
                self.answer(number)
            data = self.peer.recv(1 << 16)
            assert data, "droverctl hung up"
            self.unpacker.feed(data)

    def answer(self, number, error=None, **result):
        self.peer.sendall(pack([1, number, error and {"code": error, "message": "scripted"},
                                None if error else result]))

    def hang_up(self):
        if self.peer:
            self.peer.close()
        self.peer = None


@pytest.fixture
def script(drover):
    made = Script(drover)
    yield made
    made.hang_up()
    made.listener.close()


def finish(child, code):
    out, err = child.communicate(timeout=PATIENCE)
    assert child.returncode == code, out + err
    return out, err


def sent_by(drover, script, *args, **options):
    child = drover.ctl_spawn(*args, **options)
    number, _, keys = script.read()
    script.answer(number, id=1)
    finish(child, 0)
    script.hang_up()
    return keys


def test_options_go_anywhere_in_either_form(drover, script):
    want = {"name": "list", "queue": "get", "priority": -5, "tags": ["a", "b=c"], "delay_ms": 90000}
    for line in ("submit list --queue get --priority -5 --tag a --tag b=c --delay 1m30s",
                 "--queue get --priority=-5 --tag=a submit --tag=b=c --delay=90s list"):
        assert sent_by(drover, script, *line.split()) == want


def test_a_program_arrives_byte_for_byte_with_the_directory(drover, script, scratch):
    keys = sent_by(drover, script, "submit", "--", "ls", "--help", "--json", "", "--", b"\xff")
    assert keys == {"argv": ["ls", "--help", "--json", "", "--", b"\xff"], "cwd": str(scratch)}
    assert "cwd" not in sent_by(drover, script, "submit", "--lock-path", ".", "--shell", "true")


def test_values_from_files_and_the_environment(drover, script, scratch):
    (scratch / "body").write_bytes(b"\xef\xbb\xbf\0\xff\r\n")
    (scratch / "params").write_bytes(b'\xef\xbb\xbf{\r\n"a": 1}')
    url = ["submit", "--url", "http://localhost/"]
    assert sent_by(drover, script, *url, "--body", "@body")["body"] == b"\xef\xbb\xbf\0\xff\r\n"
    assert sent_by(drover, script, *url, "--body", "@@body")["body"] == "@body"
    keys = sent_by(drover, script, "submit", "t", "--params", "@params", "--env", "A", "--env",
                   "B=x=y", env={"A": "mine"})
    assert keys == {"name": "t", "params": {"a": 1}, "env": {"A": "mine", "B": "x=y"}}
    assert drover.json(*url, "--body", "@/dev/zero", code=2)["error"]["code"] == "too_large"


def test_a_submit_whose_answer_is_lost_is_not_sent_again(drover, script):
    child = drover.ctl_spawn("submit", "noop", "--json")
    script.read()
    script.hang_up()
    assert '"outcome_unknown"' in finish(child, 5)[0]
    script.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        script.listener.accept()


def test_a_question_whose_answer_is_lost_is_asked_again(drover, script):
    child = drover.ctl_spawn("get", 7, "--json")
    script.read()
    script.hang_up()
    number = script.read()[0]
    script.peer.sendall(pack([2, "news.from.the.future", [{}]]))
    script.answer(number, id=7, novelty=True)
    assert finish(child, 0)[0] == '{"id":7,"novelty":true}\n'


def test_garbage_from_the_socket_is_an_error(drover, script):
    child = drover.ctl_spawn("list")
    script.read()
    script.peer.sendall(b"\xc1")
    assert "cannot read what the supervisor sent" in finish(child, 1)[1]


@pytest.mark.slow
def test_a_silent_supervisor_hangs_no_command(drover, script):
    query, change = drover.ctl_spawn("get", 1, "--json"), drover.ctl_spawn("submit", "x", "--json")
    impatient = drover.ctl_spawn("wait", 1, "--timeout", "100ms")
    finish(impatient, 5)
    assert query.poll() is None
    assert '"timeout"' in finish(query, 5)[0]
    assert '"outcome_unknown"' in finish(change, 5)[0]


def test_wait_outlasts_the_store_and_the_connection(drover, script):
    child = drover.ctl_spawn("wait", "--since", "1h")
    number, _, first = script.read()
    script.answer(number, "store_unavailable")
    script.read()
    script.hang_up()
    number, _, last = script.read()
    script.answer(number, total=2, jobs={"completed": 1, "dead": 1})
    assert finish(child, 1)[0] == "1 completed, 1 dead\n"
    assert first["since"] == last["since"] != "1h"


def batch_of(scratch, count):
    (scratch / "jobs").write_text('{"name": "noop"}\n' * count)
    return "submit", "--batch", "jobs"


def test_a_batch_is_answered_in_the_order_of_its_lines(drover, script, scratch):
    child = drover.ctl_spawn(*batch_of(scratch, 3))
    first, second, third = (script.read()[0] for _ in range(3))
    script.answer(third, id=12, warning="nobody serves it")
    script.answer(second, "queue_full")
    script.answer(first, id=11, warning="nobody serves it")
    out, err = finish(child, 4)
    assert out == "11\n12\n"
    assert "jobs:2: scripted" in err and err.count("nobody serves it") == 1


def test_a_batch_that_is_cut_off_says_how_far_it_got(drover, script, scratch):
    child = drover.ctl_spawn(*batch_of(scratch, 9000))
    for job in (1, 2):
        script.answer(script.read()[0], id=job)
    script.peer.shutdown(socket.SHUT_WR)
    out, err = finish(child, 5)
    assert out == "1\n2\n"
    assert "up to 2 were answered; lines 3 to 8194 may or may not be stored" in err
    assert "from 8195 were not sent" in err


def test_an_interrupted_batch_leaves_no_line_in_doubt(drover, script, scratch):
    child = drover.ctl_spawn(*batch_of(scratch, 9000), stdout=subprocess.DEVNULL,
                             preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    numbers = [script.read()[0] for _ in range(8192)]
    child.send_signal(signal.SIGINT)
    for number in reversed(numbers):
        script.answer(number, id=number)
    err = child.communicate(timeout=PATIENCE)[1]
    assert "up to 8192 were answered; lines from 8193 were not sent" in err
    assert child.returncode == -signal.SIGINT


def test_logs_from_another_host_say_so(drover, script):
    child = drover.ctl_spawn("logs", 3)
    script.answer(script.read()[0], attempt=1, state="dead", host="far", elsewhere=True,
                  stdout="the end", stdout_skipped=1000)
    out, err = finish(child, 0)
    assert out == "the end" and "tail" in err and "host far" in err
