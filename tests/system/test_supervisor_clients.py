"""The socket and the metrics port: stock clients, careless ones and hostile ones."""

import contextlib
import resource
import select
import socket
import urllib.error
import urllib.request

import psutil
import pynvim.msgpack_rpc
import pytest

from harness import RpcError, alive, kill, sanitized, stays, wait_until
from harness.rpc import pack

MIB = 1 << 20


def peak_memory(drover):
    with open(f"/proc/{drover.pid}/status") as status:
        peak = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
    return 0 if sanitized() else peak


def serves(drover):
    return drover.wait_state(drover.add(), "completed")


def send_until_blocked(client, data, most):
    """Returns how many bytes the supervisor took before it stopped reading, or hung up."""
    sent = 0
    client.sock.setblocking(False)
    with contextlib.suppress(ConnectionError):
        while sent < most and select.select([], [client.sock], [], 0.3)[1]:
            sent += client.sock.send(memoryview(data)[sent % len(data):])
    return sent


@pytest.fixture
def many_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_client_that_was_written_for_something_else(drover):
    drover.start()
    session = pynvim.msgpack_rpc.socket_session(str(drover.dir / "drover.sock"))
    assert session.request("status", {})["supervisor_pid"] == drover.pid
    drover.wait_state(session.request("submit", {"name": "noop"})["id"], "completed")
    session.close()


def test_mistakes_get_an_answer_and_cost_no_connection(drover):
    client = drover.start("--no-worker").client()
    client.notify("no.such.thing")
    client.sock.sendall(pack([1, 9, None, {}]))
    for method, keys, code, said in [("statsu", {}, "unknown_method", "did you mean"),
                                     ("status", {"verbose": 1}, "invalid", "verbose"),
                                     ("stop", {"drain_ms": "soon"}, "invalid", "drain_ms"),
                                     ("restart", {"lease_ms": 1}, "invalid", "lease_ms")]:
        with pytest.raises(RpcError, match=said) as refusal:
            client.call(method, **keys)
        assert refusal.value.code == code
    assert not client.call("status")["stopping"]


def test_garbage_harms_only_its_sender(drover):
    drover.start()
    start = b"\x94\x00\x07\xa6submit\x91"
    for data, refusal in [(b"GET / HTTP/1.0\r\n\r\n", None), (b"\xc1" * 99, None),
                          (b"\xdd\xff\xff\xff\xff", None),
                          (start + b"\xdf\xff\xff\xff\xff", "too_large"),
                          (start + b"\xdb\x7f\xff\xff\xff", "too_large"),
                          (start + b"\x91" * 10000, "too_large"),
                          (start + pack({"params": "x" * 5 * MIB}), "too_large")]:
        client = drover.client()
        client.sock.sendall(data)
        if refusal:
            with pytest.raises(RpcError) as error:
                client.reply(7)
            assert error.value.code == refusal
        with pytest.raises(EOFError):
            client.receive()
    serves(drover)
    assert peak_memory(drover) < 32 * MIB


def test_a_byte_at_a_time_and_hanging_up_at_every_byte(drover):
    slow = drover.start("--no-worker").client()
    request = pack([0, 1, "submit", [{"name": "noop"}]])
    for length in range(len(request)):
        with drover.client() as quitter:
            quitter.sock.sendall(request[:length])
        assert drover.answers()
        slow.sock.sendall(request[length:length + 1])
    stored = slow.reply(1)["id"]
    assert [job["id"] for job in drover.jobs()] == [stored]


def test_a_client_that_has_finished_sending_is_still_answered(drover):
    client = drover.start().client()
    numbers = [client.send("submit", name="noop") for _ in range(100)]
    client.sock.shutdown(socket.SHUT_WR)
    assert len({client.reply(number)["id"] for number in numbers}) == 100
    with pytest.raises(EOFError):
        client.receive()


def test_clients_that_leave_leave_no_descriptor(drover):
    job = drover.start("--no-worker").add()
    supervisor = psutil.Process(drover.pid)
    before = supervisor.num_fds()
    for method, keys in [("wait", {"id": job}), ("list", {}), ("submit", {"name": "noop"})] * 30:
        with drover.client() as client:
            client.send(method, **keys)
    wait_until(lambda: drover.answers() and supervisor.num_fds() <= before + 1)


def test_clients_that_never_read(drover):
    job = drover.start().add(params="x" * (MIB - 10))
    for method, keys in ("status", {}), ("get", {"id": job}), ("nonsense", {}):
        assert send_until_blocked(drover.client(), pack([0, 1, method, [keys]]) * 999,
                                  99 * MIB) < 4 * MIB
    serves(drover)
    assert peak_memory(drover) < 64 * MIB


def test_clients_that_stall_in_large_messages(drover):
    drover.start()
    unfinished = pack([0, 1, "submit", [{"params": "x" * 3 * MIB}]])[:-1]
    for _ in range(80):
        send_until_blocked(drover.client(), unfinished, len(unfinished))
    drover.wait_state(drover.add(params="x" * (MIB - 10)), "completed")
    assert peak_memory(drover) < 128 * MIB


def test_a_flood_of_waits_starves_no_submit(drover):
    job = drover.start().add(delay_ms=3600000)
    widest = b"\xcf" + job.to_bytes(8, "big")
    request = pack([0, 1, "wait", [{"ids": [None] * 3000}]]).replace(b"\xc0", widest)
    for _ in range(6):
        send_until_blocked(drover.client(), request, 2 * MIB)
    drover.wait_state(drover.add(params="x" * (MIB - 10)), "completed")


@pytest.mark.slow
@pytest.mark.parametrize("files", [256, 4096])
def test_2000_connections(drover, many_files, files):
    drover.supervisord(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, files)))
    regular = drover.client()
    worker = wait_until(lambda: regular.call("status")["workers"][0]["pid"])
    supervisor = psutil.Process(drover.pid)
    spent = sum(supervisor.cpu_times()[:2])
    crowd = [drover.client() for _ in range(2000)]
    kill(worker)
    job = regular.call("submit", name="noop")["id"]
    assert drover.call("wait", id=job)["jobs"]["completed"] == 1
    stays(lambda: alive(supervisor.pid), 1)
    assert sum(supervisor.cpu_times()[:2]) - spent < 0.9
    assert peak_memory(drover) < 32 * MIB
    if files > len(crowd):
        assert crowd[0].call("status")["running"]
        assert psutil.Process(drover.worker_pids()[0]).rlimit(psutil.RLIMIT_NOFILE)[1] == files


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(port, path="/metrics", **options):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(urllib.request.Request(f"http://127.0.0.1:{port}{path}", **options),
                       timeout=30)


def test_metrics_over_http(drover):
    port = free_port()
    drover.configure(f'[supervisor]\nmetrics_listen = {port}\n[pool a"\\b]\nworkers = 0\n')
    drover.start()
    supervisor = psutil.Process(drover.pid)
    before = supervisor.num_fds()
    stalled = [socket.create_connection(("127.0.0.1", port)) for _ in range(100)]
    stalled[-1].sendall(b"GET /met")
    answer = fetch(port)
    assert supervisor.num_fds() < before + 40
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    text = answer.read().decode()
    assert 'drover_worker_restarts_total{pool="a\\"\\\\b"} 0\n' in text
    drover.run("promtool", "check", "metrics", input=text)
    for path, options in [("/", {}), ("/metrics", {"data": b"x"}),
                          ("/metrics", {"headers": {"X": "x" * 9999}})]:
        with pytest.raises((urllib.error.HTTPError, ConnectionError)):
            fetch(port, path, **options)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        drover.configure(f"[supervisor]\nmetrics_listen = {taken.getsockname()[1]}\n")
        assert "in use" in drover.refused("invalid", "reload")
    drover.ctl("restart", "--metrics-listen", port)
    for _ in range(20):  # the two kinds of client take each other's descriptors in turn
        assert fetch(port).read() and drover.answers()
    drover.stop()
    assert "[warn]" not in drover.log()
