"""Looking at a host's services."""

import socket

from .waiting import wait_until

# Makes a service quick to become ready, and to be tried again.
QUICK = "ready_after = 50ms\nrestart_delay = 20ms\nrestart_delay_max = 100ms\n"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Services:
    def __init__(self, drover):
        self.drover = drover

    def configure(self, text):
        """Writes the file, for a host with no workers."""
        self.drover.configure("[supervisor]\nno_worker = yes\n" + text)

    def start(self, text):
        self.configure(text)
        self.drover.start()

    def states(self):
        return {
            each["name"]: each["state"]
            for each in self.drover.call("service.list")["services"]
        }

    def instances(self, name):
        listed = self.drover.call("service.list")["services"]
        return next(each["instances"] for each in listed if each["name"] == name)

    def pids(self, name):
        return [each["pid"] for each in self.instances(name)]

    def wait(self, **states):
        __tracebackhide__ = True
        wait_until(lambda: states.items() <= self.states().items(),
                   what=lambda: f"{states} in {self.drover.call('service.list')}")

    def wait_new_pid(self, name, old):
        """The first instance's pid, once it is ready with another than this."""
        def replaced():
            first = self.instances(name)[0]
            return first["state"] == "running" and first["pid"] != old and first["pid"]
        return wait_until(replaced, what=lambda: self.instances(name))

    def output(self, name):
        """The text of each line in the service's default log."""
        path = self.drover.dir / "logs" / f"{name}.log"
        lines = path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []
        return [line.partition(": ")[2] for line in lines]
