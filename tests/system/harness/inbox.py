"""Where alerts and mail arrive: a stand-in sendmail, and an HTTP server on loopback."""

import email
import email.policy
import http.server
import json
import threading

from .waiting import PATIENCE, wait_until

SENDMAIL = """#!/bin/sh
cd {folder}
if [ -e refusal ]; then cat refusal >&2; exit 75; fi
name=$(date +%s%N).$$
{{ echo "$*"; cat; }} >$name.new && mv $name.new $name.mail
"""


class Mailbox:
    def __init__(self, scratch):
        self._folder = scratch / "mailbox"
        self._folder.mkdir()
        self._folder.chmod(0o1777)
        (self._folder / "sendmail").write_text(SENDMAIL.format(folder=self._folder))
        (self._folder / "sendmail").chmod(0o755)

    def serve(self, host):
        """Puts the stand-in first in the host's PATH, and returns the host."""
        host.env["PATH"] = f"{self._folder}:{host.env['PATH']}"
        return host

    def refuse(self, why):
        (self._folder / "refusal").write_text(why)

    def accept(self):
        (self._folder / "refusal").unlink()

    def all(self):
        """EmailMessages, oldest first.  Each has sendmail's `arguments`, and `raw` bytes."""
        mails = []
        for path in sorted(self._folder.glob("*.mail")):
            arguments, raw = path.read_bytes().split(b"\n", 1)
            mails.append(email.message_from_bytes(raw, policy=email.policy.default))
            mails[-1].arguments, mails[-1].raw = arguments.decode().split(), raw
        return mails

    def wait(self, count=1):
        """all(), once there are that many."""
        wait_until(lambda: len(self.all()) >= count)
        return self.all()


class Webhook:
    """Answers with `status`, or not at all if that is None, and keeps what it has accepted."""

    def __init__(self):
        self.status, self._posts = 200, []
        hook = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.headers["Content-Type"] == "application/json"
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = hook.status
                if status == 200:
                    hook._posts.append(body | {"path": self.path})
                if status:
                    self.send_response(status)
                    self.end_headers()

            def log_message(self, *args):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def all(self, **match):
        """The posts that have these values, oldest first."""
        return [post for post in self._posts if match.items() <= post.items()]

    def events(self):
        return [post["event"] for post in self._posts]

    def wait(self, count=1, timeout=PATIENCE, **match):
        """The last of all(), once there are that many."""
        __tracebackhide__ = True
        wait_until(lambda: len(self.all(**match)) >= count, timeout,
                   lambda: f"{count} of {match} in {self._posts}")
        return self.all(**match)[-1]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
