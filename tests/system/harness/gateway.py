"""A host with both listeners on loopback, and clients for them.

    gateway.start()
    token = gateway.token("shop", "submit", "--task", "mail")
    gateway.post(token, "submit", name="mail")      # raises RpcError, with a `status`
    gateway.client(token).call("submit", name="mail")
"""

import http.client
import json
import socket
import ssl
import subprocess

from .fake_worker import FakeWorker
from .rpc import Client, RpcError
from .services import Services, free_port
from .waiting import PATIENCE


def make_certificate(directory, *addresses):
    """Writes a new self-signed cert.pem and key.pem, and returns the settings that name them."""
    names = ",".join(f"IP:{address}" for address in addresses or ["127.0.0.1"])
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=drover", "-addext",
                    f"subjectAltName={names}", "-keyout", "key.pem", "-out", "cert.pem"],
                   cwd=directory, check=True, capture_output=True)
    return f"tls_cert = {directory}/cert.pem\ntls_key = {directory}/key.pem\n"


class Gateway:
    def __init__(self, drover):
        self.drover = drover
        self.http_port, self.rpc_port = free_port(), free_port()
        self.tls = None  # an SSLContext, once the test has one

    def configure(self, text=""):
        """text continues [supervisor]."""
        self.drover.configure(f"[supervisor]\nhttp_listen = {self.http_port}\n"
                              f"rpc_listen = {self.rpc_port}\n{text}")

    def start(self, text=""):
        self.configure(text)
        self.drover.start()
        self.pid = Services(self.drover).wait_new_pid("drover-gateway", None)
        return self

    def trust(self, certificate):
        self.tls = ssl.create_default_context(cafile=certificate)

    def token(self, name, role, *options):
        return self.drover.json("token", "create", name, "--role", role, *options)["token"]

    def connect(self, port):
        sock = socket.create_connection(("127.0.0.1", port), PATIENCE)
        return self.tls.wrap_socket(sock, server_hostname="127.0.0.1") if self.tls else sock

    def request(self, verb, path, body=None, token=None, headers=()):
        """The status and the body, parsed if it is JSON."""
        connection = http.client.HTTPConnection("127.0.0.1")
        with self.connect(self.http_port) as connection.sock:
            connection.request(verb, path, body, dict(headers) | (
                {"Authorization": f"Bearer {token}"} if token else {}))
            reply = connection.getresponse()
            is_json = reply.getheader("Content-Type") == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read()

    def post(self, token, method, /, **keys):
        __tracebackhide__ = True
        status, body = self.request("POST", f"/api/{method}", json.dumps(keys), token)
        if status != 200:
            error = RpcError(body["error"])
            error.status = status
            raise error
        return body

    def client(self, token):
        """A harness.Client on rpc_listen that has shown this token."""
        client = Client(self.connect(self.rpc_port))
        client.call("auth", token=token)
        return client

    def worker(self, token, **hello):
        """A harness.FakeWorker on rpc_listen."""
        return FakeWorker(self.client(token).sock, **dict(kinds=[]) | hello)
