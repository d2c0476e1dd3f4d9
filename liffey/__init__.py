"""What stands between the operators and the world. `__all__` is what later releases keep working.

Each name is imported when it is first used, so that `liffey --help` answers at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from liffey.errors import UserError
    from liffey.results.reading import read
    from liffey.runtime.application import Application
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'liffey' has no attribute {name!r}")
        return getattr(import_module(f"liffey.{_HOMES[name]}"), name)


__all__ = ["Application", "UserError", "read"]

_HOMES = {"Application": "runtime.application", "UserError": "errors", "read": "results.reading"}


def __dir__() -> list[str]:
    return list(__all__)
