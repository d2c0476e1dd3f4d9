"""A URL and its headers as settings, in which no secret may be written out."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator

from liffey.services.environment import refuse_written_secrets


def _web_address(url: str) -> str:
    if re.fullmatch(r"\$\{\w+\}", url):
        return url
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it must start with http:// or https:// and a host; a file is a path")
    if parts.username is not None:
        raise ValueError('give a login as headers = { Authorization = "Basic ${NAME}" }')
    if not re.fullmatch(r"[!-~]+", url):
        raise ValueError("write spaces and other such characters as %20")
    parts.port  # noqa: B018 - raises ValueError for a port that is not one
    refuse_written_secrets(dict(parse_qsl(parts.query)))
    return url


def _headers(headers: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in headers):
        raise ValueError("a name in headers may have only letters, digits and hyphens")
    refuse_written_secrets(headers)
    return headers


WebAddress = Annotated[str, AfterValidator(_web_address)]
Headers = Annotated[dict[str, str], AfterValidator(_headers)]
