"""A read-only server of one page and its data. No path in a request ever names a file."""

import hashlib
import ipaddress
import socket
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import urlsplit

from liffey.errors import UserError


class PageServer(ThreadingHTTPServer):
    """Serves `page` at /, and at /data.json what `data` returns. One thread calls it at a time.

    The data has a `Liffey-Silence` header if `silence` knows how many seconds ago the job was
    last alive. So unchanged data need not be sent again to say that.
    """

    def __init__(
        self,
        host: str,
        port: int,
        page: bytes,
        data: Callable[[], bytes],
        silence: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.host, self.page, self._data, self.silence = host, page, data, silence
        self._lock = threading.Lock()
        self._tagged = (b"", "")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError, TypeError) as error:
            why = getattr(error, "strerror", None) or error
            raise UserError(
                f"Cannot serve on {host}, port {port}: {why}. Give another --host or --port "
                "(0 takes any free one)."
            ) from None

    def server_bind(self) -> None:
        # HTTPServer's own asks DNS for the machine's name, which can take many seconds.
        TCPServer.server_bind(self)

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.server_address[1]}/"

    @property
    def private(self) -> bool:
        return ipaddress.ip_address(str(self.server_address[0])).is_loopback

    def expects(self, header: str) -> bool:
        """Whether a Host header is ours. Another site's name means DNS rebinding."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if name in ("localhost", self.host.lower()):
                return bool(name)
            return ipaddress.ip_address(name).is_loopback or not self.private
        except ValueError:
            return False

    def data(self) -> tuple[bytes, str]:
        with self._lock:
            if (data := self._data()) is not self._tagged[0]:
                self._tagged = data, f'"{hashlib.sha256(data).hexdigest()[:32]}"'
            return self._tagged

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30
    server_version, sys_version = "Liffey", ""

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self.server.expects(self.headers.get("Host", "")):
            self._send(HTTPStatus.FORBIDDEN, b"Use the address that `liffey serve` printed.")
        elif path == "/":
            self._send(HTTPStatus.OK, self.server.page, "text/html")
        elif path == "/data.json":
            self._send_data()
        else:
            self._send(HTTPStatus.NOT_FOUND, b"There is only / and /data.json.")

    def do_HEAD(self) -> None:
        self.do_GET()

    def _send_data(self) -> None:
        try:
            data, tag = self.server.data()
        except UserError as error:
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, str(error).encode(errors="replace"))
            return
        same = self.headers.get("If-None-Match") == tag
        self._send(
            HTTPStatus.NOT_MODIFIED if same else HTTPStatus.OK, data, "application/json", tag
        )

    def _send(self, status: int, body: bytes, kind: str = "text/plain", tag: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        if tag:
            self.send_header("ETag", tag)
            if (silence := self.server.silence()) is not None:
                self.send_header("Liffey-Silence", f"{silence:.1f}")
        self.end_headers()
        if self.command == "GET" and status != HTTPStatus.NOT_MODIFIED:
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A page asks every second or two, which is no news."""
