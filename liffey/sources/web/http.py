"""Asking a server for a document again and again, politely and within limits."""

import hashlib
import io
import logging
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import BaseHTTPResponse, Retry

from liffey.errors import UserError
from liffey.formats.limits import MAX_DOCUMENT, MB
from liffey.services.environment import expand, hide
from liffey.services.outage import Outage

_ONCE = Retry(10, connect=0, read=0, other=0, raise_on_redirect=False, retry_after_max=0)
_PATIENT = Retry(None, status_forcelist={408, 425, 429, *range(500, 600)}, retry_after_max=3600)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # Below that it logs URLs, secrets included.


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
        self._once = _ONCE.new(remove_headers_on_redirect=headers, respect_retry_after_header=False)
        self._retry = _PATIENT.new(backoff_factor=interval, backoff_max=300)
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
        headers = urllib3.HTTPHeaderDict({"User-Agent": "liffey", "Accept-Encoding": "gzip"})
        headers.update(self._conditions | self._headers)
        options = {"timeout": self._timeout, "retries": self._once, "preload_content": False}
        try:
            with self._hop(self._url, headers, "GET", self._url, **options) as response:
                if self._retry.is_retry("GET", response.status):
                    self._back_off(f"HTTP {response.status}", response)
                    return None
                data = b"" if response.status == 304 else self._read(response, began)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            self._back_off(_cause(error))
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
        self._retry = (self._retry if self.failing else self._retry.new(history=())).increment()
        self._outage.failed(cause)
        wait = max(self._interval, self._retry.get_backoff_time())
        with suppress(urllib3.exceptions.InvalidHeader):
            wait = max(wait, (response and self._retry.get_retry_after(response)) or 0)
        self.due = time.monotonic() + wait

    def _hop(self, last: str, sent: Any, method: str, url: str, **options: Any) -> Any:
        """Add what urllib3 leaves out: the environment's proxy, and no way back from HTTPS."""
        old, new = urlsplit(last), urlsplit(url)
        if new.scheme not in ("https", old.scheme):
            raise UserError(f"{self.name} redirects from {old.scheme} to {new.scheme}. Check it.")
        if new.netloc == old.netloc:  # To urllib3, the same host on HTTPS is another server.
            options["headers"] = sent
        pools: Any = urllib3.PoolManager()
        if (proxy := getproxies().get(new.scheme)) and not proxy_bypass(new.netloc):
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
            signed = urllib3.make_headers(proxy_basic_auth=login)
            pools = urllib3.ProxyManager(proxy, proxy_headers=signed)
        send, pools.urlopen = pools.urlopen, partial(self._hop, url, options["headers"])
        return send(method, url, **options)

    def _read(self, response: BaseHTTPResponse, began: float) -> bytes:
        if response.status in (401, 403):  # Gateways also answer so while a quota is spent.
            raise UserError(
                f"{self.name} refused the request (HTTP {response.status}). Check the API key, "
                "and the headers setting that carries it."
            )
        if response.status // 100 != 2:
            raise UserError(f"{self.name} answered HTTP {response.status}. Check the URL.")
        body = io.BytesIO()
        while body.tell() + (response.length_remaining or 0) <= MAX_DOCUMENT:
            if not body.write(response.read1(1 << 16, decode_content=False)):
                pairs = (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"))
                self._conditions = {a: v for a, told in pairs if (v := response.headers.get(told))}
                return body.getvalue()
            if time.monotonic() > began + self._timeout:
                raise TimeoutError(f"no whole answer within {self._timeout:g} s")
        raise UserError(
            f"{self.name} sends over {MAX_DOCUMENT // MB} MB, the limit for one answer. "
            "Ask it for a smaller area."
        )


def _cause(error: BaseException) -> str:
    """Return the first cause, since urllib3's own messages quote the URL."""
    return _cause(error.__cause__) if error.__cause__ else hide(str(error) or type(error).__name__)
