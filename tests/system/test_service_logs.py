"""Services' logs: writing, rotating, reading and following them."""

import json
import re

import pytest

from harness import kill, wait_gone, wait_until
from harness.services import QUICK


def texts(drover, *args):
    return [line["text"] for line in drover.lines("service", "logs", *args)]


def test_lines_keep_their_time_instance_and_stream(drover, services, scratch):
    services.start(f"""
[service a]
command = echo out; sleep 0.05; echo err >&2; sleep 0.05; printf 'a\\377\\033b\\n\\nno end'
restart = never
ready_after = 1h
log = {scratch}/new/folder/both.log
[service b]
command = echo second $DROVER_INSTANCE; head -c 300000 /dev/zero | tr '\\0' x
instances = 2
restart = never
ready_after = 1h
after = a
log = {scratch}/new/folder/both.log
""")
    services.wait(a="exited", b="exited")
    asked = drover.call("service.logs", name="a", lines=1)
    assert [line["text"] for line in asked["lines"]] == ["no end"]
    assert 'did you mean' in drover.refused("not_found", "service", "logs", "aa")
    drover.stop()

    first, second, *_ = drover.lines("service", "logs", "a")
    assert first == dict(time=first["time"], service="a", instance=0, stream="stdout", text="out")
    assert (second["stream"], second["text"]) == ("stderr", "err")
    printed = drover.ctl("service", "logs", "a", "-n3", text=False).stdout
    assert re.sub(rb"(?m)^\S+Z a\[0\] stdout: ", b"", printed) == b"a\xff\x1bb\n\nno end\n"
    assert texts(drover, "a", "--since", second["time"], "-n", "9")[0] == "err"
    assert texts(drover, "a", "-n", "0") == texts(drover, "a", "--since", "0s") == []
    merged = drover.lines("service", "logs", "b", "a")
    assert [line["service"] for line in merged[:6]] == ["a"] * 5 + ["b"]
    for number in (0, 1):
        own = "".join(line["text"] for line in merged[5:] if line["instance"] == number)
        assert own == f"second {number}" + "x" * 300000


def test_rotation_loses_and_repeats_no_line_for_a_follower(drover, services, scratch):
    services.start(f"""
[service count]
command = until test -e {scratch}/go; do sleep 0.02; done; \\
    for i in 0 1 2 3 4; do seq ${{i}}001 ${{i}}999; sleep 0.06; done; exec sleep 600
instances = 2
log_size = 20K
log_files = 100
{QUICK}
[service few]
command = seq 20000; exec sleep 600
log_size = 10K
log_files = 2
{QUICK}""")
    follower = drover.ctl_spawn("--json", "service", "logs", "count", "-f", "--since", "1h")
    (scratch / "go").touch()
    seen = [json.loads(follower.stdout.readline()) for _ in range(2 * 5 * 999)]
    for number in (0, 1):
        assert [int(line["text"]) for line in seen if line["instance"] == number] == [
            n for n in range(5000) if n % 1000]
    assert drover.lines("service", "logs", "count", "-n", "7000") == seen[-7000:]

    wait_until(lambda: texts(drover, "few", "-n", "1") == ["20000"])
    files = sorted(drover.dir.glob("logs/few.*"))
    assert [path.name for path in files] == ["few.log", "few.log.1", "few.log.2"]
    assert all(path.stat().st_size <= 10240 for path in files)
    kept = texts(drover, "few", "--since", "1h")
    assert kept == [str(n) for n in range(20001 - len(kept), 20001)] and len(kept) > 300


def test_instances_that_share_a_log_never_overfill_it(drover, services, scratch):
    services.start(f"""
[service many]
command = seq 20000; touch {scratch}/done.$$; exec sleep 600
instances = 4
log_size = 10K
log_files = 1000
{QUICK}""")
    wait_until(lambda: len(list(scratch.glob("done.*"))) == 4)
    drover.ctl("service", "stop", "many")
    files = [path.read_text() for path in drover.dir.glob("logs/many.*")]
    assert max(map(len, files)) <= 10240
    assert sum(text.count(" stdout: ") for text in files) == 4 * 20000


def test_a_log_can_be_moved_changed_or_full_under_a_running_service(drover, services):
    section = f"[service a]\ncommand = while :; do echo $((i += 1)); sleep 0.02; done\n{QUICK}"
    services.start(section)
    pid = services.wait_new_pid("a", None)
    follower = drover.ctl_spawn("service", "logs", "a", "-f")
    assert follower.stdout.readline().endswith(": 1\n")
    (drover.dir / "logs/a.log").rename(drover.dir / "logs/moved")
    after_move = wait_until(lambda: services.output("a"))[0]
    while int(follower.stdout.readline().split()[-1]) < int(after_move):
        continue

    services.configure(section + "log = /dev/full\n")
    drover.ctl("reload")
    wait_until(lambda: "No space left" in drover.check("services")["message"])
    services.configure(section)
    drover.ctl("reload")
    wait_until(lambda: any(re.fullmatch(r"\d+ lines? lost: .*No space left.*", line)
                           for line in services.output("a")))
    wait_until(lambda: drover.check("services")["status"] == "ok")
    assert services.pids("a") == [pid]


def test_a_flood_holds_up_no_other_service_and_no_stop(drover, services):
    services.start(f"""
[service flood]
command = trap '' TERM; exec yes
log_size = 1M
log_files = 1
stop_timeout = 100ms
{QUICK}
[service quiet]
command = echo hello; exec sleep 600
{QUICK}""")
    pid = services.wait_new_pid("quiet", None)
    kill(pid)
    services.wait_new_pid("quiet", pid)
    [flood] = services.pids("flood")
    drover.ctl("service", "stop", "flood")
    wait_gone(flood)
    assert texts(drover, "quiet") == ["hello", "hello"]
    assert sum(path.stat().st_size for path in drover.dir.glob("logs/flood.*")) <= 2 << 20


@pytest.mark.root
def test_the_sockets_group_may_operate_services_and_read_their_logs(drover, services):
    services.start(f"socket_group = 54321\n[service a]\ncommand = echo hi; exec sleep 600\n{QUICK}")
    member = dict(user=54322, group=54321, extra_groups=[])
    drover.ctl("service", "restart", "a", **member)
    wait_until(lambda: drover.ctl("service", "logs", "a", **member).stdout.endswith("stdout: hi\n"))
