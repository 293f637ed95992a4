"""A TCP proxy on loopback between a host and its database, that fails on request."""

import contextlib
import queue
import re
import socket
import threading
import time


def hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


class Proxy:
    """`url` reaches the Database through it.  Given a port of loopback, `port` reaches that.

    connections  how many it has accepted
    requests     how many times a client has sent something: about one for each round trip
    delay        seconds that data takes each way
    rate         bytes a second that pass each way, over all connections; None for no limit
    """

    def __init__(self, target):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        if isinstance(target, int):
            self._family, self._upstream = socket.AF_INET, ("127.0.0.1", target)
        else:
            self._family, self._upstream = socket.AF_UNIX, target.socket
            self.url = (f"postgresql://drover@127.0.0.1:{self.port}/{target.name}"
                        "?sslmode=disable&gssencmode=disable")
        self._flowing = threading.Event()
        self._flowing.set()
        self.connections = 0
        self.requests = 0
        self.delay = 0
        self.rate = None
        self._free_at = {"client": 0, "server": 0}
        self._refusing = False
        self._trap = None
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """Nothing passes either way, not even a close, and nothing says so."""
        self._flowing.clear()

    def cut(self):
        """Closes every connection, and each new one at once."""
        self._refusing = True
        hang_up(*self._sockets)

    def restore(self):
        """Ends a silence, delivering what was held back, or a cut."""
        self._refusing = False
        self._flowing.set()

    def lose_commit(self, containing=b"", deliver=True, then=None):
        """Drops the connection that next commits after it has sent these bytes.

        The server commits and its reply is lost; with deliver=False it never gets the COMMIT.
        then(), such as this proxy's cut, runs just before the drop.  Returns an Event set after it.
        """
        sprung = threading.Event()
        self._trap = dict(containing=containing, deliver=deliver, then=then, sprung=sprung)
        return sprung

    def close(self):
        hang_up(self._listener, *self._sockets)
        self._flowing.set()
        for each in [self._listener, *self._sockets]:
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.connections += 1
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                server = socket.socket(self._family)
                self._sockets |= {client, server}
                if self._refusing or server.connect_ex(self._upstream):
                    self._release(client, server)
                    continue
                link = dict(client=client, server=server, marked=False, doomed=None)
                threading.Thread(target=self._serve, args=[link], daemon=True).start()

    def _serve(self, link):
        replies = threading.Thread(target=self._replies, args=[link], daemon=True)
        replies.start()
        self._requests(link)
        replies.join()
        self._release(link["client"], link["server"])

    def _release(self, *sockets):
        """A long chaos run makes more connections than a process may have open."""
        hang_up(*sockets)
        for each in sockets:
            self._sockets.discard(each)
            each.close()

    def _receive(self, link, side, arrivals):
        """Runs ahead of _chunks(), so that the delays of several chunks overlap."""
        with contextlib.suppress(OSError):
            while data := link[side].recv(1 << 16):
                if rate := self.rate:
                    due = max(self._free_at[side], time.monotonic() - 0.05) + len(data) / rate
                    self._free_at[side] = due
                    time.sleep(max(due - time.monotonic(), 0))
                self._flowing.wait()
                arrivals.put((data, time.monotonic() + self.delay))
        self._flowing.wait()
        arrivals.put((b"", 0))

    def _chunks(self, link, side):
        arrivals = queue.SimpleQueue()
        threading.Thread(target=self._receive, args=[link, side, arrivals], daemon=True).start()
        while True:
            data, due = arrivals.get()
            if not data:
                return
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            yield data

    def _requests(self, link):
        with contextlib.suppress(OSError):
            for data in self._chunks(link, "client"):
                self.requests += 1
                if trap := self._trap:
                    link["marked"] |= trap["containing"] in data
                    if link["marked"] and re.search(rb"(?i)COMMIT\n?\0", data):
                        self._trap, link["doomed"] = None, trap
                        if not trap["deliver"]:
                            break
                link["server"].sendall(data)
        self._drop(link)

    def _replies(self, link):
        with contextlib.suppress(OSError):
            for data in self._chunks(link, "server"):
                if link["doomed"] and b"COMMIT\0" in data:
                    break
                link["client"].sendall(data)
        self._drop(link)

    def _drop(self, link):
        trap, link["doomed"] = link["doomed"], None
        if trap and trap["then"]:
            trap["then"]()
        hang_up(link["client"], link["server"])
        if trap:
            trap["sprung"].set()
