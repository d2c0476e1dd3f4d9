"""Asking a server for a document again and again, politely and within limits."""

import hashlib
import io
import time
from collections.abc import Mapping
from email.message import Message

from urllib3 import BaseHTTPResponse

from liffey.errors import UserError
from liffey.formats.limits import MAX_DOCUMENT, MB
from liffey.services import http
from liffey.services.environment import hide
from liffey.services.outage import Outage
from liffey.sources.documents import gunzipped

_LONGEST_WAIT = 300


class Endpoint:
    """One URL. `due` is when it should next be asked, on the monotonic clock."""

    def __init__(
        self, url: str, headers: Mapping[str, str], interval: float, timeout: float
    ) -> None:
        self._address = http.Address(url, headers)
        self.name = self._address.name
        self.due = 0.0
        self.proven = False
        """Whether it has given a usable document. Until then, a bad answer is a bad setting."""
        self.charset: str | None = None
        """The encoding that the server named for the latest document."""
        self._interval, self._timeout = interval, timeout
        self._waits = http.Waits(interval, _LONGEST_WAIT)
        self._outage = Outage(self.name)
        self._conditions: dict[str, str] = {}
        self._digest = b""

    @property
    def failing(self) -> bool:
        return self._outage.failures > 0

    def fetch(self) -> bytes | None:
        """Return the document if it is new. Follow that with `accept` or `refuse`."""
        began = time.monotonic()
        self.due = began + self._interval
        usual = {"Accept-Encoding": "gzip", **self._conditions}
        try:
            with self._address.request("GET", usual, timeout=self._timeout) as response:
                if http.is_passing(response.status):
                    self._back_off(f"HTTP {response.status}", response)
                    return None
                data = b"" if response.status == 304 else self._document(response, began)
        except http.FAILURES as error:
            self._back_off(http.cause(error))
        except UserError as error:
            self.refuse(error)
        else:
            if data and (digest := hashlib.sha256(data).digest()) != self._digest:
                self._digest = digest
                return data
            self._outage.ended()
        return None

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

    def _back_off(self, cause: str, response: BaseHTTPResponse | None = None) -> None:
        if not self.failing:
            self._waits.reset()
        self._outage.failed(cause)
        self.due = time.monotonic() + self._waits.after_failure(response)

    def _document(self, response: BaseHTTPResponse, began: float) -> bytes:
        if response.status in (401, 403):  # Gateways also answer so while a quota is spent.
            raise UserError(
                f"{self.name} refused the request (HTTP {response.status}). Check the API key, "
                "and the headers setting that carries it."
            )
        if response.status // 100 != 2:
            raise UserError(f"{self.name} answered HTTP {response.status}. Check the URL.")
        data, headers = self._body(response, began), response.headers
        # Not urllib3's decoder, which refuses a plain body that a gateway has left so labelled.
        if "gzip" in headers.get("Content-Encoding", "").lower():
            data = gunzipped(data, self.name)
        kind = Message()
        kind["Content-Type"] = headers.get("Content-Type", "")
        self.charset = kind.get_content_charset()
        pairs = (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"))
        self._conditions = {ask: value for ask, told in pairs if (value := headers.get(told))}
        return data

    def _body(self, response: BaseHTTPResponse, began: float) -> bytes:
        body = io.BytesIO()
        while body.tell() + (response.length_remaining or 0) <= MAX_DOCUMENT:
            if not body.write(response.read1(1 << 16, decode_content=False)):
                return body.getvalue()
            if time.monotonic() > began + self._timeout:
                raise TimeoutError(f"no whole answer within {self._timeout:g} s")
        raise UserError(
            f"{self.name} sends over {MAX_DOCUMENT // MB} MB, the limit for one answer. "
            "Ask it for a smaller area."
        )
