"""Somebody who keeps running doctor, and writes down what it says."""

import time

from clients import ask

LIMIT = 30  # seconds that doctor may take to notice


class Doctor:
    """`log` has a (time, failures) for each answer; failures is text, empty if all was well."""

    def __init__(self, cluster, over):
        self.cluster = cluster
        self.over = over
        self.log = []

    def ask(self, host):
        answer = ask(host, "doctor")
        failures = answer.get("error") or "\n".join(
            check["message"] for check in answer["checks"] if check["status"] == "fail")
        self.log.append((time.time(), failures))
        return failures

    def keep_asking(self, chance, host):
        while not self.over.wait(1):
            self.ask(host)

    def wait_for(self, wanted):
        """Until a new answer is as wanted, or for well past the limit."""
        seen, deadline = len(self.log), time.monotonic() + LIMIT + 5
        while time.monotonic() < deadline and not self.over.wait(0.1):
            if any(wanted(failures) for _, failures in self.log[seen:]):
                return

    def wait_for_alert(self, cause, since):
        while time.time() < since + LIMIT + 5 and not self.over.wait(0.1):
            if any(at >= since and cause in text for at, text in self.cluster.alerts()):
                return

    def last_word(self):
        """What still fails on any host, once there has been time to recover."""
        deadline = time.monotonic() + LIMIT
        while (failures := [said for host in self.cluster.hosts if (said := self.ask(host))]) \
                and time.monotonic() < deadline:
            time.sleep(0.5)
        return failures
