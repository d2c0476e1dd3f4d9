"""Asking a server for a document again and again, politely and within limits."""

import hashlib
import io
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from liffey.errors import UserError
from liffey.formats.limits import MAX_DOCUMENT, MB
from liffey.services.environment import expand, hide
from liffey.services.outage import Outage

_LONGEST_BACK_OFF = 300
_LONGEST_RETRY_AFTER = 3600


class Endpoint:
    """One URL. `due` is when it should next be asked, on the monotonic clock."""

    def __init__(
        self, url: str, headers: Mapping[str, str], interval: float, timeout: float
    ) -> None:
        self.name = url.partition("?")[0]
        self.due = 0.0
        self.proven = False
        """Whether it has given a usable document. Until then, a bad answer is a bad setting."""
        self._interval, self._timeout = interval, timeout
        self._url = expand(url, self.name, in_url=True)
        if not re.fullmatch(r"https?://[!-~]+", self._url):
            raise UserError(f"{self.name} must be an http:// or https:// address, with no spaces.")
        self._headers = {name: expand(value, self.name) for name, value in headers.items()}
        for name, value in self._headers.items():
            if not (value.isascii() and value.isprintable()):
                raise UserError(f"{self.name}: the header {name} must be one line of ASCII.")
        self._opener = build_opener(_Redirects(self._headers))
        self._outage = Outage(self.name)
        self._conditions: dict[str, str] = {}
        self._digest = b""

    @property
    def failing(self) -> bool:
        return self._outage.failures > 0

    def fetch(self) -> bytes | None:
        """Return the document if it is new. Follow that with `accept` or `refuse`."""
        self.due = time.monotonic() + self._interval
        try:
            data = self._get()
        except HTTPError as error:
            with error:
                self._answered(error.code, error.headers.get("Retry-After"))
            return None
        except (OSError, HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            self._back_off(hide(str(cause) or type(cause).__name__))
            return None
        except UserError as error:
            self.refuse(error)
            return None
        digest = hashlib.sha256(data).digest()
        if digest == self._digest or not data:
            self._outage.ended()
            return None
        self._digest = digest
        return data

    def accept(self) -> None:
        self.proven = True
        self._outage.ended()

    def refuse(self, error: UserError) -> None:
        """Deal with an unusable answer. Servers send such things during an outage."""
        message = hide(str(error))
        if not self.proven:
            raise UserError(message) from None
        self._conditions, self._digest = {}, b""
        self._back_off(message.removeprefix(self.name).lstrip(":, "))

    def _answered(self, status: int, retry_after: str | None) -> None:
        if status == 304:
            self._outage.ended()
        elif status in (401, 403):
            # Gateways also answer so when a quota is spent, which time mends.
            self.refuse(
                UserError(
                    f"{self.name} refused the request (HTTP {status}). Check the API key, and the "
                    "headers setting that carries it."
                )
            )
        elif status in (408, 425, 429) or status >= 500:
            self._back_off(f"HTTP {status}", _retry_seconds(retry_after))
        else:
            self.refuse(UserError(f"{self.name} answered HTTP {status}. Check the URL."))

    def _back_off(self, cause: str, at_least: float = 0) -> None:
        self._outage.failed(cause)
        doubled = self._interval * 2 ** min(self._outage.failures - 1, 30)
        wait = max(min(doubled, _LONGEST_BACK_OFF), self._interval, at_least)
        self.due = time.monotonic() + wait

    def _get(self) -> bytes:
        deadline = time.monotonic() + self._timeout
        usual = {"User-Agent": "liffey", "Accept-Encoding": "gzip", **self._conditions}
        request = Request(self._url, headers=usual)
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        body = io.BytesIO()
        with self._opener.open(request, timeout=self._timeout) as response:
            while (response.length or 0) <= MAX_DOCUMENT and (chunk := response.read1(1 << 16)):
                if body.write(chunk) and body.tell() > MAX_DOCUMENT:
                    break
                if time.monotonic() > deadline:
                    raise TimeoutError(f"no whole answer within {self._timeout:g} s")
            if body.tell() + (response.length or 0) > MAX_DOCUMENT:
                raise UserError(
                    f"{self.name} sends over {MAX_DOCUMENT // MB} MB, the limit for one answer. "
                    "Ask it for a smaller area."
                )
            if response.length:
                raise ConnectionError("the answer was cut short")
            pairs = (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"))
            self._conditions = {ask: v for ask, told in pairs if (v := response.headers[told])}
        return body.getvalue()


class _Redirects(HTTPRedirectHandler):
    """Sends the user's headers on only to the server that they were meant for."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = headers

    def redirect_request(self, req: Request, *args: Any, **kwargs: Any) -> Request | None:
        request = super().redirect_request(req, *args, **kwargs)
        if request is None or request.type not in ("https", req.type):
            return None
        same_server = urlsplit(request.full_url).netloc == urlsplit(req.full_url).netloc
        for name, value in self._headers.items():
            if same_server and name.capitalize() in req.unredirected_hdrs:
                request.add_unredirected_header(name, value)
        return request


def _retry_seconds(header: str | None) -> float:
    """Read Retry-After, which is a number of seconds or a date."""
    try:
        seconds = float(header or 0)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header or "").timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0
    return min(seconds, _LONGEST_RETRY_AFTER) if math.isfinite(seconds) else 0
