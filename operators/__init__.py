"""Event Calculus operators for Bytewax. `public.py` lists them.

They are imported when one is first used, so that importing the package costs nothing.
"""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import extend_path
from typing import TYPE_CHECKING

# A user's own folder of this name, with no __init__.py, would otherwise be hidden.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from operators.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if name.isidentifier() and find_spec(f"operators.{name}"):
            return import_module(f"operators.{name}")
        if name.startswith("_") or name not in __dir__():
            raise AttributeError(f"module 'operators' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module("operators.public"), name))

    def __dir__() -> list[str]:
        return [name for name in dir(import_module("operators.public")) if name[0] != "_"]
