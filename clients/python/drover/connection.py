"""Where the supervisor is, and msgpack-RPC on a socket to it."""

import contextlib
import os
import select
import socket
from collections.abc import Iterator
from typing import Any

import msgpack  # type: ignore

from .errors import Error
from .values import Map

REQUEST, REPLY, NOTIFICATION = range(3)
MESSAGE_MAX = 4 << 20
NETWORK_TIMEOUT = 10  # seconds
# A peer that has vanished sends no reset, so the kernel has to notice the silence.
TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 5,
               "TCP_USER_TIMEOUT": NETWORK_TIMEOUT * 1000}


def default_directory() -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    own = "/var/lib/drover" if os.geteuid() == 0 else f"{state}/drover"
    return os.environ.get("DROVER_DIR") or own


class Connection:
    """The socket may be blocking or not.  `would_block` is what it raises in the second case."""

    def __init__(self, stream: socket.socket,
                 would_block: tuple[type[OSError], ...] = (BlockingIOError,)) -> None:
        self.socket = stream
        self.unsent = bytearray()
        self._would_block = would_block
        self._packer = msgpack.Packer(unicode_errors="surrogateescape")
        self._unpacker = msgpack.Unpacker()
        self._last_id = 0

    def send(self, *message: Any) -> None:
        """Queues a message for flush()."""
        packed = self._packer.pack(message)
        if len(packed) > MESSAGE_MAX:
            raise Error("too_large", "the request is over 4 MiB; keep large data elsewhere and "
                                     "pass its address")
        self.unsent += packed

    def request(self, method: str, keys: Map) -> int:
        self._last_id = (self._last_id + 1) % 2**32
        self.send(REQUEST, self._last_id, method, [keys])
        return self._last_id

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[:self.socket.send(self.unsent)]
        except self._would_block:
            pass

    def receive(self) -> list[Any]:
        """The messages that one read completes."""
        try:
            data = self.socket.recv(1 << 16)
        except self._would_block:
            return []
        if not data:
            raise ConnectionError("the supervisor closed the connection")
        try:
            self._unpacker.feed(data)
            messages = list(self._unpacker)
        except (ValueError, msgpack.UnpackException):
            messages = [None]
        if not all(isinstance(message, list) and len(message) >= 3 for message in messages):
            raise ConnectionError("the peer does not speak Drover's protocol")
        return messages

    def call(self, method: str, keys: Map) -> Any:
        """On a blocking socket: one request, and its result."""
        number = self.request(method, keys)
        self.flush()
        while True:
            for message in self.receive():
                if message[:2] == [REPLY, number]:
                    if error := message[2]:
                        raise Error(error["code"], error["message"])
                    return message[3]

    def is_stale(self) -> bool:
        """Between calls, anything to read is the end of the connection."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(0))


@contextlib.contextmanager
def closed_on_error(stream: socket.socket) -> Iterator[socket.socket]:
    try:
        yield stream
    except BaseException:
        stream.close()
        raise


class LocalAddress:
    def __init__(self, directory: str) -> None:
        self.directory = os.path.abspath(directory)
        self.environment = {"DROVER_DIR": self.directory}

    def connect(self) -> Connection:
        with closed_on_error(socket.socket(socket.AF_UNIX)) as stream:
            stream.settimeout(None)  # whatever default the application has set
            try:
                self._connect(stream)
            except OSError as error:
                raise OSError(error.errno, f"cannot reach a supervisor in {self.directory}: "
                              f"{error.strerror}; start one, or set DROVER_DIR") from None
            return Connection(stream)

    def _connect(self, stream: socket.socket) -> None:
        fd = os.open(self.directory, os.O_PATH)  # so that a path of any length will do
        try:
            stream.connect(f"/proc/self/fd/{fd}/drover.sock")
        finally:
            os.close(fd)


class RemoteAddress:
    def __init__(self, server: str, token: str, ca_file: str | None) -> None:
        from urllib.parse import urlsplit

        url = urlsplit(server.strip())
        if (url.scheme not in ("drover", "drovers") or not url.hostname or not url.port
                or "@" in url.netloc or url.path not in ("", "/") or url.query):
            raise ValueError("the server must be drover://HOST:PORT, or drovers://HOST:PORT for "
                             "TLS; check DROVER_SERVER")
        if not token.strip():
            raise ValueError(f"{server} needs a token; set DROVER_TOKEN to one that "
                             "`droverctl token create` printed")
        self.name = server
        self.environment: dict[str, str] = {}
        self._host, self._port, self._uses_tls = url.hostname, url.port, url.scheme == "drovers"
        self._token, self._ca_file = token.strip(), ca_file

    def connect(self) -> Connection:
        try:
            return self._connect()
        except UntrustedServer:
            raise
        except OSError as error:
            raise ConnectionError(f"cannot reach {self.name}: {error.strerror or error}; check "
                                  "that the port is that of rpc_listen, and that the address has "
                                  "drovers:// for TLS and drover:// otherwise") from None

    def _connect(self) -> Connection:
        stream = socket.create_connection((self._host, self._port), NETWORK_TIMEOUT)
        with closed_on_error(stream):
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in TCP_OPTIONS.items():
                stream.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            connection = self._secure(stream) if self._uses_tls else Connection(stream)
        with closed_on_error(connection.socket):
            connection.call("auth", {"token": self._token})
            connection.socket.settimeout(None)
            return connection

    def _secure(self, stream: socket.socket) -> Connection:
        import ssl  # slow to load, and most processes have no use for it

        try:
            context = ssl.create_default_context(cafile=self._ca_file)
        except OSError as error:
            raise Error("invalid", f"cannot read certificates from {self._ca_file}: "
                                   f"{error.strerror}; check DROVER_CA_FILE") from None
        try:
            return Connection(context.wrap_socket(stream, server_hostname=self._host),
                              (ssl.SSLWantReadError, ssl.SSLWantWriteError))
        except ssl.SSLCertVerificationError as error:
            raise UntrustedServer(f"the certificate of {self.name} is not trusted: "
                                  f"{error.verify_message}; check the host's name, or set "
                                  "DROVER_CA_FILE") from None


class UntrustedServer(ConnectionError):
    pass


Address = LocalAddress | RemoteAddress


def find_address(directory: str | None, server: str | None, token: str | None,
                 ca_file: str | None) -> Address:
    """Arguments come before the environment, and there a server comes before a directory."""
    if directory and server:
        raise ValueError("give a directory or a server, not both")
    server = None if directory else server or os.environ.get("DROVER_SERVER")
    if not server:
        return LocalAddress(directory or default_directory())
    return RemoteAddress(server, token or os.environ.get("DROVER_TOKEN") or "",
                         ca_file or os.environ.get("DROVER_CA_FILE") or None)
