"""queue pause --for and -m: who paused a queue, when, why, and until when."""

import os
import pwd

import pytest

from harness import parse_time, stays


@pytest.mark.all_stores
def test_a_timed_pause_ends_by_itself_also_across_a_restart(drover):
    drover.start()
    drover.ctl("queue", "set", "default", "--max-running", 5)
    paused = drover.json("queue", "pause", "default", "--for", "1500ms")
    assert parse_time(paused["paused_until"]) - parse_time(paused["paused_at"]) == pytest.approx(
        1.5, abs=0.001)
    job = drover.add()
    drover.ctl("restart")
    assert drover.wait_state(job, "completed")["started_at"] >= paused["paused_until"]
    [queue] = drover.call("queue.list")["queues"]
    assert (queue["paused"], queue["max_running"]) == (False, 5)
    changes = drover.audit(event="queue_changed")
    assert [(line["paused"], line.get("until")) for line in changes] == [
        (False, None), (True, paused["paused_until"]), (False, None)]


@pytest.mark.all_stores
def test_why_and_doctor_say_who_when_and_why(drover):
    drover.start()
    said = drover.ctl("queue", "pause", "default", "--for", "2h", "-m", "disk swap\033[2J").stdout
    assert "paused until" in said
    at = drover.call("queue.list")["queues"][0]["paused_at"]
    user = pwd.getpwuid(os.getuid()).pw_name
    job = drover.add()
    health = drover.check("queue_health")
    assert health["status"] == "ok"
    for message in drover.why(job)["message"], drover.ctl("why").stdout, health["message"]:
        assert f"by {user} since {at} (disk swap\\x1b[2J), and resumes in" in message

    drover.call("queue.pause", queue="default", for_ms=500)
    assert drover.call("queue.pause", queue="default")["paused_until"] is None
    stays(lambda: drover.state(job) == "waiting", 0.7)
    assert "disk swap" in drover.why(job)["message"]
    drover.ctl("queue", "resume", "default")
    assert drover.json("queue", "pause", "default")["paused_message"] is None
    drover.refused("invalid", "queue", "pause", "default", "--for", "0s")
