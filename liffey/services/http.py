"""One HTTP request, with urllib3's redirects, and when to try again. Import it only when needed."""

import http.client
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import BaseHTTPResponse, Retry

from liffey.errors import UserError
from liffey.services.environment import expand, hide

FAILURES = (urllib3.exceptions.HTTPError, OSError, ValueError)
_ONCE = Retry(10, connect=0, read=0, other=0, raise_on_redirect=False, retry_after_max=0)
_PATIENT = Retry(None, status_forcelist={408, 425, 429, *range(500, 600)}, retry_after_max=3600)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # Below that it logs URLs, secrets included.


class Address:
    """A URL and the headers that go with it, either of which may name secrets."""

    def __init__(self, url: str, headers: Mapping[str, str], name: str | None = None) -> None:
        self.name = name or url.partition("?")[0]
        self._url = expand(url, self.name, in_url=True)
        if not re.fullmatch(r"https?://[!-~]+", self._url):
            raise UserError(f"{self.name} must be an http:// or https:// address, with no spaces.")
        self._headers = {name: expand(value, self.name) for name, value in headers.items()}
        for header, value in self._headers.items():
            if not (value.isascii() and value.isprintable()):
                raise UserError(f"{self.name}: the header {header} must be one line of ASCII.")
        self._once = _ONCE.new(remove_headers_on_redirect=headers, respect_retry_after_header=False)

    def request(self, method: str, usual: Mapping[str, str], **options: Any) -> BaseHTTPResponse:
        """Ask once, and leave the body unread. Another server never gets the user's headers."""
        headers = urllib3.HTTPHeaderDict({"User-Agent": "liffey", **usual})
        headers.update(self._headers)
        options |= {"headers": headers, "retries": self._once, "preload_content": False}
        return self._hop(self._url, None, method, self._url, **options)

    def _hop(self, last: str, sent: Any, method: str, url: str, **options: Any) -> BaseHTTPResponse:
        """Add what urllib3 leaves out: the environment's proxy, and no way back from HTTPS."""
        old, new = urlsplit(last), urlsplit(url)
        if new.scheme not in ("https", old.scheme):
            raise UserError(f"{self.name} redirects from {old.scheme} to {new.scheme}. Check it.")
        if new.netloc == old.netloc and new.scheme != old.scheme:
            options["headers"] = sent  # To urllib3, the same host on HTTPS is another server.
        pools: Any = urllib3.PoolManager()
        if (proxy := getproxies().get(new.scheme)) and not proxy_bypass(new.netloc):
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
            signed = urllib3.make_headers(proxy_basic_auth=login)
            pools = urllib3.ProxyManager(proxy, proxy_headers=signed)
        pools.pool_classes_by_scheme = _POOLS
        send, pools.urlopen = pools.urlopen, partial(self._hop, url, options["headers"])
        response: BaseHTTPResponse = send(method, url, **options)
        return response


class Waits:
    """Waits that double from `first` to `longest`, or follow `Retry-After` up to an hour."""

    def __init__(self, first: float, longest: float) -> None:
        self._retry = _PATIENT.new(backoff_factor=first, backoff_max=longest)

    def reset(self) -> None:
        self._retry = self._retry.new(history=())

    def after_failure(self, response: BaseHTTPResponse | None = None) -> float:
        self._retry = self._retry.new(history=self._retry.history[-40:]).increment()
        wait = max(self._retry.backoff_factor, self._retry.get_backoff_time())
        with suppress(urllib3.exceptions.InvalidHeader):
            wait = max(wait, (response and self._retry.get_retry_after(response)) or 0)
        return wait


def is_passing(status: int) -> bool:
    """Say whether a status means that the same request may succeed later."""
    return _PATIENT.is_retry("GET", status)


def cause(error: BaseException) -> str:
    """Return the first cause, since urllib3's own messages quote the URL."""
    return cause(error.__cause__) if error.__cause__ else hide(str(error) or type(error).__name__)


class _Response(http.client.HTTPResponse):
    """Python passes over `100 Continue`, but takes `103 Early Hints` for the answer itself."""

    def begin(self) -> None:
        for _ in range(20):
            super().begin()
            if self.status // 100 != 1:
                return
            self.headers = None  # type: ignore[assignment]
        raise http.client.HTTPException("too many interim answers")


def _pool(kind: Any) -> type:
    connection = type("Connection", (kind.ConnectionCls,), {"response_class": _Response})
    return type("Pool", (kind,), {"ConnectionCls": connection})


_POOLS = {"http": _pool(urllib3.HTTPConnectionPool), "https": _pool(urllib3.HTTPSConnectionPool)}
