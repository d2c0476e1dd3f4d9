"""A digest of what a value means, the same in every process and folder.

Data counts by its content. A user's function counts by its code, with the defaults, closure and
globals that the code reads. An installed package's function counts by its name alone. Comments,
docstrings, line numbers and folders do not count.

An object with a `__fingerprint__()` method counts as what that returns.
"""

import copyreg
import dis
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, partial
from hashlib import blake2b
from itertools import islice, takewhile
from pathlib import PurePath
from random import Random
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from operators.columns.rows import Text
from operators.graph.nodes import Node, Step

_LIBRARY = {"operators", "spatial", "liffey"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_BOOKKEEPING = {"_abc_impl", "_field_defaults", "__annotations__", "__doc__", "__module__"}
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_ABSENT = object()
_METHODS = (FunctionType, staticmethod, classmethod, property, cached_property)


def digest(*parts: object) -> str:
    """Return a digest of plain values: text, numbers, bytes, and tuples and lists of them."""
    return blake2b(repr(parts).encode(errors="backslashreplace"), digest_size=10).hexdigest()


def fingerprint_of(
    value: object, refer: Callable[[Node], str], aliases: Mapping[str, str] | None = None
) -> str:
    """`refer` says what a node stands for, and `aliases` what some generated names do."""
    return digest(_Reader(refer, aliases or {})._form(value))


class _Reader:
    def __init__(self, refer: Callable[[Node], str], aliases: Mapping[str, str]) -> None:
        self._refer, self._aliases = refer, aliases
        self._done: dict[object, tuple[object, str]] = {}

    def _form(self, value: Any) -> object:
        if type(value) is str:
            return self._aliases.get(value, value)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Enum):
            return type(value).__name__, value.name, self._form(value.value)
        if isinstance(value, str):
            return str(value)
        if value is None or isinstance(value, bool | bytes | complex):
            return value
        if isinstance(value, int | float):
            return int(value) if value % 1 == 0 else float(value)
        if isinstance(value, Node):
            return "node", self._refer(value)
        key = (id(value.__func__), id(value.__self__)) if type(value) is MethodType else id(value)
        if key not in self._done:
            # The value is held so that its id is not used again. It may contain itself.
            self._done[key] = value, "itself"
            self._done[key] = value, digest(self._content(value))
        return self._done[key][1]

    def _content(self, value: Any) -> object:
        if isinstance(value, type):
            return self._class(value)
        if hasattr(type(value), "__fingerprint__"):
            return type(value).__name__, self._form(value.__fingerprint__())
        match value:
            case np.ndarray() if value.dtype.kind in "OUT":
                items = value.tolist()
                return self._form(items) if value.dtype.kind == "O" else items
            case np.ndarray():
                return value.dtype.str, value.shape, blake2b(value.tobytes()).digest()
            case Text():
                return value.tolist()
            case list() | tuple():
                return self._own_class(value), [self._form(item) for item in value]
            case set() | frozenset():
                return self._unordered(value)
            case dict():
                return self._own_class(value), self._unordered(value.items())
            case PurePath():
                return value.name
            case ModuleType():
                return value.__name__ if _installed(value.__name__) else "module"
            case FunctionType():
                return self._function(value)
            case MethodType():
                return self._function(value.__func__, value.__self__)
            case partial():
                return self._form((value.func, value.args, value.keywords))
            case staticmethod() | classmethod():
                return self._form(value.__func__)
            case property():
                return self._form(value.fget)
            case cached_property():
                return self._form(value.func)
            case BuiltinFunctionType():
                # As in `LIMITS.get`.
                owner = value.__self__
                return value.__name__, None if isinstance(owner, Random) else self._form(owner)
        if type(value).__module__.startswith("polars.") and hasattr(value, "to_init_repr"):
            return self._form(value.to_list() if hasattr(value, "to_list") else value.to_dict())
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            return self._form(value.__wrapped__)
        return self._class(type(value)), self._form(_attributes(value))

    def _unordered(self, items: Iterable[object]) -> list[str]:
        return sorted(repr(self._form(item)) for item in items)

    def _own_class(self, value: object) -> object:
        return None if _installed(type(value).__module__) else self._form(type(value))

    def _class(self, kind: type) -> object:
        found: list[object] = [kind.__name__]
        for base in kind.__mro__:
            if not _installed(base.__module__):
                members = {
                    name: member
                    for name, member in vars(base).items()
                    if name not in _BOOKKEEPING and _written(name, member)
                }
                found.append(self._form(members))
        return found

    def _function(self, function: Any, owner: object = None) -> object:
        """`owner` is the `self` of a method."""
        if not isinstance(function, FunctionType):
            return self._form((function, owner))
        code, home, given = function.__code__, function.__globals__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                given[name] = cell.cell_contents
        module = home.get("__name__", "")
        # A package that has rules in it is the user's, even once it is installed.
        if _installed(module, home.get("__file__")) and not _writes_rules(module, home):
            return function.__name__, self._form([*given.values(), owner])
        if owner is not None:
            given[code.co_varnames[0] if code.co_argcount else ""] = owner
        codes, read = list(_codes(code)), {}
        for is_global, (name, *attributes) in _paths(codes):
            scope = home if is_global else given
            if name in scope and name not in ("__file__", "__name__"):
                read[name, *attributes] = _followed(scope[name], attributes)
        defaults = function.__defaults__, function.__kwdefaults__
        return [_instructions(each) for each in codes], self._form((defaults, read))


def _paths(codes: Iterable[CodeType]) -> Iterator[tuple[bool, list[str]]]:
    """Yield each variable that code reads, as in `limits.late`, and whether it is a global."""
    for code in codes:
        steps = _steps(code)
        for index, step in enumerate(steps):
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if is_global or step.opname.startswith(("LOAD_DEREF", "LOAD_FAST")):
                after = takewhile(lambda s: s.opname in _ATTRIBUTE, islice(steps, index + 1, None))
                yield is_global, [step.argval, *(each.argval for each in after)]


def _followed(value: Any, attributes: Iterable[str]) -> object:
    """Return the part of a user's module or object that is read, so that the rest may change."""
    for name in attributes:
        home = value if isinstance(value, type) else type(value)
        if _installed(value.__name__ if isinstance(value, ModuleType) else home.__module__):
            break
        found = inspect.getattr_static(value, name, _ABSENT)
        if isinstance(found, property | cached_property):
            return MethodType(getattr(found, "fget", None) or found.func, value)  # type: ignore[union-attr]
        if found is _ABSENT or (value := getattr(value, name, _ABSENT)) is _ABSENT:
            break
    return value


def _written(name: str, member: object) -> bool:
    """Say whether a class's author wrote this member, rather than a decorator or a metaclass."""
    if isinstance(member, FunctionType):
        return member.__code__.co_filename != "<string>" and not _installed(member.__module__)
    return isinstance(member, _METHODS) or not name.startswith(("__", "model_"))


def _attributes(value: Any) -> object:
    kind = type(value)
    if fields := getattr(kind, "__pydantic_fields__", None):
        # What a model inherits from the library says how to run, and is checked as settings.
        bases = [base for base in kind.__mro__ if base.__module__.startswith("liffey.")]
        inherited = {name for base in bases for name in getattr(base, "__pydantic_fields__", ())}
        own = {name: getattr(value, name) for name in fields if name not in inherited}
        return {n: v for n, v in own.items() if not type(v).__module__.startswith("liffey.")}
    ours = kind.__module__.partition(".")[0] in _LIBRARY
    if hasattr(value, "__dict__") and (ours or not _installed(kind.__module__)):
        skipped = _LEFT_OUT.get(kind.__name__, ()) if ours else ()
        # The private attributes of our steps and terms are worked out from the others.
        public = ours and (isinstance(value, Step) or hasattr(value, "parts"))
        return {
            name: item
            for name, item in vars(value).items()
            if not isinstance(getattr(kind, name, None), cached_property)
            and name not in skipped
            and not (public and name.startswith("_"))
        }
    try:
        reduce = copyreg.dispatch_table.get(kind)
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        # A lock, a connection or an open file has no content to compare.
        return None
    if isinstance(reduced, str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:5]]


_LEFT_OUT = {
    "PerEvent": ("rule", "parameters"),
    "Member": ("definition",),
    "ByValue": ("among",),
    "Speculate": ("name",),
    "Sites": ("_candidates", "_narrowing", "_rim", "_limit"),
    "Points": ("low", "high"),
    "Shapes": ("low", "high"),
}
"""The attributes of our classes that are only for messages, or for speed."""


@cache
def _installed(module: str | None, file: str | None = None) -> bool:
    """Say whether a module is a library's. The flows' rules are not, wherever they are."""
    package = (module or "").partition(".")[0]
    if package in _LIBRARY or package in sys.builtin_module_names:
        return True
    file = file or getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return package != "flows" and file.startswith(_INSTALLED)


def _writes_rules(module: str, home: Mapping[str, Any]) -> bool:
    used = (
        v.__name__ if isinstance(v, ModuleType) else getattr(v, "__module__", "")
        for v in home.values()
    )
    packages = {str(name).partition(".")[0] for name in used}
    return module.partition(".")[0] not in _LIBRARY and bool(packages & _LIBRARY)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@cache
def _steps(code: CodeType) -> list[dis.Instruction]:
    return [s for s in dis.get_instructions(code) if s.opname not in ("NOP", "EXTENDED_ARG")]


def _instructions(code: CodeType) -> object:
    """Return what code does, with constants by value, since a docstring shifts their numbers."""
    steps = _steps(code)
    offsets = np.array([step.offset for step in steps])
    found: list[object] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    for step in steps:
        argument: object = step.arg
        if step.opcode in dis.hasconst:
            constant = code.co_consts[step.arg or 0]
            argument = None if isinstance(constant, CodeType) else constant
            argument = sorted(map(repr, constant)) if type(constant) is frozenset else argument
        elif step.opcode in dis.hasname:
            argument = step.argval
        elif step.opcode in dis.hasjrel:
            argument = int(offsets.searchsorted(step.argval))
        found += [step.opname, argument]
    return found
