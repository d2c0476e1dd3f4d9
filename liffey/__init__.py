"""Streaming event recognition. Later releases keep every name in `__all__` working.

It has the whole rule language, which `operators/public.py` lists, and the names below. Each is
imported when it is first used, so that `liffey --help` answers at once.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from liffey import namesakes as _namesakes

_HOMES = {
    "Application": "liffey.runtime.application",
    "UserError": "liffey.errors",
    "close": "spatial",
    "distance": "spatial",
    "inside": "spatial",
    "read": "liffey.results.reading",
    "recognise_stream": "liffey.runtime.operator",
}

if TYPE_CHECKING:
    from liffey.errors import UserError as UserError
    from liffey.results.reading import read as read
    from liffey.runtime.application import Application as Application
    from liffey.runtime.operator import recognise_stream as recognise_stream
    from operators.public import *  # noqa: F403
    from spatial import close as close
    from spatial import distance as distance
    from spatial import inside as inside
else:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        # `from liffey import explain` asks here before it imports the subpackage.
        if name.isidentifier() and find_spec(f"liffey.{name}"):
            return import_module(f"liffey.{name}")
        if name.startswith("_") or name not in __dir__():
            raise AttributeError(f"module 'liffey' has no attribute {name!r}")
        return getattr(import_module("operators"), name)

    def __dir__() -> list[str]:
        return sorted([*_HOMES, *dir(import_module("operators"))])


for _name in _namesakes.NAMES:
    _namesakes.add_ours(_name)
