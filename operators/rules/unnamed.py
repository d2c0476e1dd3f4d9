"""A rule that is not reported needs no name."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

from operators.graph.nodes import Node, RuleError
from operators.graph.roles import Part, Role
from operators.rules.expressions import Holding, Term

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Nameable(Protocol[P, R]):
    @overload
    def __call__(self, name: str, /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...


def nameable(function: Callable[Concatenate[str, P], R]) -> Nameable[P, R]:
    """Let a function that takes a rule's name first be called without one."""
    first, second, *_ = inspect.signature(function).parameters.values()
    # Only Allen's relation is a text that follows the name.
    text_follows = second.name == "relation"

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> R:
        if first.kind is not first.POSITIONAL_ONLY and "name" in kwargs:
            args = (kwargs.pop("name"), *args)
        texts = 2 if text_follows and second.name not in kwargs else 1
        if sum(isinstance(each, str) for each in args[:texts]) < texts:
            args = args[1:] if args and args[0] is None else args
            args = (unnamed(function.__name__, [*args, *kwargs.values()]), *args)
        return function(*args, **kwargs)

    return call


def unnamed(operator: str, arguments: Iterable[object]) -> Part:
    """Return a name for a rule that has none, such as `lasting(warm)`."""
    for node in _nodes(arguments):
        return node.fresh_name(Role.UNNAMED.of(operator, node.name))
    raise RuleError(f"{operator}: it reads no event and no fluent. Give it at least one.")


def _nodes(arguments: Iterable[object]) -> Iterator[Node]:
    for each in arguments:
        if isinstance(each, Node):
            yield each
        elif isinstance(each, Term):
            yield from (holding.node for holding in each.find(Holding))
        elif isinstance(each, list | tuple):
            yield from _nodes(each)
        else:
            yield from _nodes(getattr(each, n) for n in ("events", "speaks") if hasattr(each, n))


def expect_named(rules: Iterable[Node]) -> None:
    """Refuse to report a rule that has only a description."""
    for rule in rules:
        name = rule.label
        while isinstance(name, Part) and name.role is not Role.UNNAMED:
            name = name.whole
        if isinstance(name, Part):
            raise RuleError(
                f'{rule.name}: a rule that is reported needs a name: {name.whole}("name", ...).'
            )
