"""The public surface, in full. A released line of surface.txt may only grow by optional parts.

`python -m tests.released.test_surface` writes the file again, unless that would break a line.
To make a method public, first add a line with its name.
"""

import argparse
import inspect
import operator
import re
import string
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
from pydantic import BaseModel

from flows.cli import _parser
from liffey.results.reading import Results
from liffey.runtime.settings import _model_in
from operators.graph.nodes import Node

LIST = Path(__file__).with_name("surface.txt")
MODULES = ["liffey", "operators", *(f"flows.{name}_flow" for name in ("dublin", "fleet", "soccer"))]
LISTED = {line.partition("(")[0] for line in LIST.read_text().splitlines()}
PACKAGES = {"liffey", "operators", "spatial", "flows"}
OPERATORS = {
    name for name in dir(operator) if name.startswith("__") and callable(getattr(operator, name))
}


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
            yield from keys(inner, f"{prefix}.{name}")


def members(kind, path):
    """Yield a class, with its operators and those of its members that are listed."""
    ours = [each for each in kind.__mro__ if each.__module__.split(".")[0] in PACKAGES]
    made = ("__init__" in vars(kind) or hasattr(kind, "_fields")) and not issubclass(kind, Node)
    yield path + (arguments(kind) if made else "")
    fields = [name for each in ours for name in inspect.get_annotations(each)]
    for name in sorted({*fields, *(name for each in ours for name in vars(each))}):
        named = name in OPERATORS or name in getattr(kind, "_fields", ())
        if named or f"{path}.{name}" in LISTED:
            found = getattr(kind, name, None)
            yield f"{path}.{name}" + (arguments(found) if inspect.isroutine(found) else "")


def names(module, prefix):
    for name in module.__all__:
        found, path = getattr(module, name), f"{prefix}.{name}"
        if isinstance(found, ModuleType):
            yield from names(found, path)
        elif isinstance(found, type) and issubclass(found, BaseModel):
            yield from keys(found, path)
        elif isinstance(found, type):
            yield from members(found, path)
        else:
            yield path + (arguments(found) if inspect.isroutine(found) else "")


def commands():
    (subparsers,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, parser in subparsers.choices.items():
        for action in parser._actions[1:]:
            yield f"liffey {name} {' '.join(action.option_strings) or action.metavar}"


def surface():
    lines = [line for name in MODULES for line in names(import_module(name), name)]
    return [*dict.fromkeys(lines), *members(Results, "liffey.read.Results"), *commands()]


def parameters(line):
    """Return a line's parameters by name, each as its place, its kind and its default."""
    found, kind = {}, "any"
    text = line.partition("(")[2].removesuffix(")")
    for part in re.findall(r"(?:[^,(]|\([^)]*\))+", text):
        name, equals, default = part.strip().partition("=")
        if name == "/":
            found = {name: (place, "position", rest) for name, (place, _, rest) in found.items()}
        elif name.startswith("*"):
            found[name.rstrip(string.ascii_letters + "_")], kind = (None, "many", ""), "keyword"
        else:
            found[name] = (len(found) if kind == "any" else None, kind, default if equals else None)
    return found


def honours(new, old):
    """Say whether every call that fitted the old line fits the new one, with the same meaning."""
    now, before = parameters(new), parameters(old)
    for name, (place, kind, default) in before.items():
        if kind == "position":
            name = next((other for other in now if now[other][0] == place), None)
        if name not in now or place not in (None, now[name][0]):
            return False
        _, new_kind, new_default = now.pop(name)
        if new_kind not in (kind, "any") or default not in (None, new_default):
            return False
    return "(" not in old or all(default is not None for _, _, default in now.values())


def broken():
    now = {line.partition("(")[0]: line for line in surface()}
    return [
        line
        for line in LIST.read_text().splitlines()
        if (name := line.partition("(")[0]) not in now or not honours(now[name], line)
    ]


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("f(a, b=1, *, c=(1, 2))", True),
        ("f(a=0, b=1, d=2, *, c=(1, 2), **more)", True),
        ("f(a, d=2, b=1, *, c=(1, 2))", False),
        ("f(a, b=2, *, c=(1, 2))", False),
        ("f(a, /, b=1, *, c=(1, 2))", False),
        ("f(a, b=1, *, c=(1, 2), d)", False),
        ("f(a, b=1)", False),
    ],
)
def test_a_line_may_grow_only_by_optional_parts(new, kept):
    assert honours(new, "f(a, b=1, *, c=(1, 2))") == kept


def test_nothing_that_is_listed_is_broken():
    assert broken() == []


def test_the_public_surface_is_the_listed_one():
    assert surface() == LIST.read_text().splitlines()


if __name__ == "__main__":
    if lines := broken():
        raise SystemExit("\n".join(["Programs that use these would break:", *lines]))
    LIST.write_text("\n".join(surface()) + "\n")
