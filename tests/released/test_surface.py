"""The public surface, in full. A released line of surface.txt may only grow by optional parts.

`python -m tests.released.test_surface` writes the file again.
"""

import argparse
import inspect
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pydantic import BaseModel

from flows.cli import _parser
from liffey.runtime.settings import _model_in

LIST = Path(__file__).with_name("surface.txt")
MODULES = ["liffey", "operators", *(f"flows.{name}_flow" for name in ("dublin", "fleet", "soccer"))]


def arguments(function):
    bare = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare))


def keys(model, prefix):
    for name, field in model.model_fields.items():
        yield f"{prefix}.{name}"
        if inner := _model_in(field.annotation):
            yield from keys(inner, inner.__name__)


def names(module, prefix):
    for name in module.__all__:
        found, path = getattr(module, name), f"{prefix}.{name}"
        if isinstance(found, ModuleType):
            yield from names(found, path)
        elif isinstance(found, type) and issubclass(found, BaseModel):
            yield from keys(found, path)
        else:
            yield path + (arguments(found) if inspect.isroutine(found) else "")


def commands():
    (subparsers,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, parser in subparsers.choices.items():
        for action in parser._actions[1:]:
            yield f"liffey {name} {' '.join(action.option_strings) or action.metavar}"


def surface():
    lines = [line for name in MODULES for line in names(import_module(name), name)]
    return [*dict.fromkeys(lines), *commands()]


def test_the_public_surface_is_the_listed_one():
    assert surface() == LIST.read_text().splitlines()


if __name__ == "__main__":
    LIST.write_text("\n".join(surface()) + "\n")
