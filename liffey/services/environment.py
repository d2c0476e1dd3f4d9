"""Secrets, which settings name as `${NAME}` and only the environment holds.

A setting keeps its `${NAME}` for good, so whatever prints or stores settings shows no secret.
"""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from liffey.errors import UserError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRETS = r"token|secret|password|passwd|pwd|authorization|cookie|key\.pem"
_SECRET_NAME = re.compile(rf"({_SECRETS}|key|auth|signature)$", re.IGNORECASE)
_OWN_SECRET_NAME = re.compile(rf"({_SECRETS}|(api|access|secret|private).?key)$", re.IGNORECASE)
"""Among a connector's own options, a plain `key` or `sort_key` is no secret."""
_SHORTEST_SECRET = 4

_expanded: dict[str, str] = {}


def expand(text: str, where: str, *, in_url: bool = False) -> str:
    """Return `text` with the value of each variable that it names."""

    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1], "").strip()
        if not found:
            raise UserError(f"{where}: set the environment variable {match[1]}, which it names.")
        _expanded[found] = match[0]
        return quote(found, safe="%") if in_url and match[0] != text else found

    return _VARIABLE.sub(value, text)


def expand_all(value: Any, where: str) -> Any:
    """Expand every text in a value, through lists and tables."""
    if isinstance(value, dict):
        return {name: expand_all(item, where) for name, item in value.items()}
    if isinstance(value, list):
        return [expand_all(item, where) for item in value]
    return expand(value, where) if isinstance(value, str) else value


def hide(message: str) -> str:
    """Return a library's `message` with `${NAME}` for each value that has been expanded."""
    for secret in sorted(_expanded, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            for spelling in (secret, quote(secret, safe="%"), repr(secret)[1:-1]):
                message = message.replace(spelling, _expanded[secret])
    return message


def refuse_written_secrets(options: Mapping[str, object], *, own: bool = False) -> None:
    """Raise ValueError if an option is named like a secret and holds the secret itself."""
    names = _OWN_SECRET_NAME if own else _SECRET_NAME
    for name, value in options.items():
        if isinstance(value, Mapping):
            refuse_written_secrets(value, own=own)
        elif names.search(name) and isinstance(value, str) and not _VARIABLE.search(value):
            raise ValueError(
                f"{name} looks like a secret, and settings are stored with the results. "
                'Put its value in an environment variable and write "${NAME}" here'
            )
