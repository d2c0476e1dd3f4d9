"""`close` and `inside`: where an event is, for any rule."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from numbers import Real
from typing import Any, overload

import numpy as np

from operators.columns.rows import OPEN, Rows
from operators.graph.nodes import Duration, Key, Node, RuleError, length
from operators.graph.roles import Role
from operators.rules.events import Events, Match, Relate, expect_events
from operators.rules.expressions import Condition, Kinds, Mask, col
from operators.rules.fluent_node import TRUE, Fluent, moved
from operators.rules.joins import Unshared, events_by
from operators.rules.unnamed import unnamed
from spatial import named, sphere
from spatial.tracking import Encounters, Nearness, Stays


class Matches(Events):
    """Each event, once for each thing that it is close to or inside."""

    _by_position: Callable[[str], Fluent]
    _pair: Key

    def fluent(self, name: str | None = None) -> Fluent:
        """`true` of an entity and a thing while their latest positions match."""
        name = name or unnamed("fluent", [self])
        return moved(
            name, self._pair, [TRUE], Unshared(), self._by_position(Role.POSITIONS.of(name))
        )


@overload
def close(sites: Any, /, *, metres: float, lon: str = ..., lat: str = ...) -> Condition: ...
@overload
def close(events: Events, to: Any, /, metres: float | None = ..., **options: Any) -> Matches: ...
@overload
def close(
    name: str, events: Events, to: Any, /, metres: float | None = ..., **options: Any
) -> Matches: ...
def close(
    *given: Any,
    metres: float | None = None,
    column: str | None = None,
    max_age: Duration | None = None,
    lon: str = "lon",
    lat: str = "lat",
    **unknown: Any,
) -> Condition | Matches:
    """Whether an event is at most so many `metres` from some fixed sites, or from other entities.

    `close(sites, metres=50)` is a condition. `close(name, events, sites, metres=50)` gives each
    event once for each close site, which is named in `column`. With other events in place of the
    sites, it is compared with each other entity's latest position, up to `max_age` old.
    """
    if metres is None and given and isinstance(given[-1], Real):
        *given, metres = given  # type: ignore[assignment]
    name, events, to = _arguments("close", given, unknown)
    if callable(to) and metres is None:
        find: Match = to
    elif not (isinstance(metres, Real) and 0 <= metres < np.inf):
        raise RuleError(f"{name}: say how close, as metres=100, not {metres!r}.")
    elif isinstance(to, Node):
        expect_events(name, to)
        if events is None or max_age is None:
            raise RuleError(
                f"{name}: for moving entities give both streams, and how long a position stands: "
                'close("name", events, others, metres=100, max_age=600).'
            )
        return _moving(name, events, to, metres, column or "other", max_age, (lon, lat))
    else:
        find = _indexed(name, partial(named.near, to, metres, column or "site"))
    relation = "close to" if metres is None else f"within {metres:g} m of"
    return _fixed(name, events, find, relation, column or "site", max_age, (lon, lat))


@overload
def inside(areas: Any, /, *, lon: str = ..., lat: str = ...) -> Condition: ...
@overload
def inside(events: Events, areas: Any, /, **options: Any) -> Matches: ...
@overload
def inside(name: str, events: Events, areas: Any, /, **options: Any) -> Matches: ...
def inside(
    *given: Any,
    column: str = "area",
    max_age: Duration | None = None,
    lon: str = "lon",
    lat: str = "lat",
    **unknown: Any,
) -> Condition | Matches:
    """Whether an event is in some polygons, or on an edge of one.

    `inside(areas)` is a condition. `inside(name, events, areas)` gives each event once for each
    area that it is in, which is named in `column`.
    """
    name, events, areas = _arguments("inside", given, unknown)
    if isinstance(areas, Node):
        raise RuleError(f"{name}: areas are fixed polygons. For moving entities, use close.")
    find = _indexed(name, partial(named.covering, areas, column))
    return _fixed(name, events, find, "inside", column, max_age, (lon, lat))


def _arguments(
    operator: str, given: Sequence[Any], unknown: dict[str, Any]
) -> tuple[str, Any, Any]:
    """Return the name, the events if there are any, and what they are compared with."""
    name = unknown.pop("name", None)
    distance = ", metres=100" * (operator == "close")
    if unknown or not 1 <= len(given) <= 3 or (len(given) > 1 and not isinstance(given[-2], Node)):
        raise RuleError(
            f"{operator}: {''.join(f'it has no option {key}. ' for key in unknown)}Write "
            f'{operator}("name", events, sites{distance}), or {operator}(sites{distance}) for a '
            "condition."
        )
    if len(given) == 1:
        return operator, None, given[0]
    name = (given[0] if len(given) == 3 else name) or unnamed(operator, given)
    expect_events(name, given[-2])
    return name, given[-2], given[-1]


def _indexed(name: str, make: Callable[[], Match]) -> Match:
    try:
        return make()
    except ValueError as error:
        raise RuleError(f"{name}: {error}") from None


def _check(name: str, kinds: Kinds, at: Sequence[str], *added: str) -> None:
    for column in at:
        if kinds.get(column) is not float:
            raise RuleError(
                f"{name}: the events have no number {column!r}. Declare {at[0]}=float and "
                f'{at[1]}=float, or say where the position is with lon="..." and lat="...".'
            )
    for column in {*added} & {*kinds, "entity"}:
        raise RuleError(
            f'{name}: the events already have a column {column!r}. Rename it, or give column="...".'
        )


def _fixed(
    name: str,
    events: Events | None,
    find: Match,
    relation: str,
    column: str,
    max_age: Duration | None,
    at: tuple[str, str],
) -> Condition | Matches:
    if events is None:
        if max_age is not None:
            raise RuleError(f"{name}: a condition is about one event, and so takes no max_age.")
        return Located(find, relation, at)
    _check(name, events.kinds, at, column)
    kinds = {**events.kinds, column: str}
    matches = Matches(name, events.key, kinds, Relate(column, find, at), [events])
    age = OPEN if max_age is None else length(name, max_age, "max_age")
    step = Stays(find, relation, age, at)
    matches._pair = (*events.key, column)
    matches._by_position = lambda part: Fluent(part, events.key, None, step, [events])
    return matches


def _moving(
    name: str,
    events: Events,
    others: Any,
    metres: float,
    column: str,
    max_age: Duration,
    at: tuple[str, str],
) -> Matches:
    _check(name, events.kinds, at, column, "distance")
    _check(name, others.kinds, at)
    if len(others.key) > 1:
        raise RuleError(
            f"{name}: {others.name} is per {', '.join(others.key)}. Choose one, with by."
        )
    sides = [events_by(each, ()) for each in (events, others)]
    how = events.key, others.key[0], float(metres), length(name, max_age, "max_age"), at
    kinds = {**events.kinds, column: str, "distance": float}
    found = Events(name, sides[0].key, kinds, Encounters(*how, column), sides).by(events.key)
    matches = Matches(found.label, found.key, found.kinds, found.step, found.inputs)
    matches._pair = (*events.key, column)
    matches._by_position = lambda part: Fluent(part, sides[0].key, None, Nearness(*how), sides)
    return matches


class Located(Condition):
    """That an event's position matches some site. With no position, its negation fails too."""

    def __init__(self, find: Match, relation: str, at: tuple[str, str]) -> None:
        self.match, self.relation, self.at, self.wanted = find, relation, at, True
        self.parts = [col(column) for column in at]

    def test(self, rows: Rows) -> Mask:
        lon, lat = (rows[column] for column in self.at)
        found = np.zeros(len(rows), bool)
        found[self.match(lon, lat)[0]] = True
        return found if self.wanted else ~found & sphere.on_earth(lon, lat)

    def __invert__(self) -> Condition:
        opposite = copy(self)
        opposite.wanted = not self.wanted
        return opposite

    def check(self, rule: str, kinds: Kinds) -> type:
        _check(rule, kinds, self.at)
        return float

    def __str__(self) -> str:
        names = self.match.names.names.tolist() if isinstance(self.match, named.NamedSites) else []
        what = "area" if self.relation == "inside" else "site"
        sites = f"the {what}" if names == ["0"] else " or ".join(names)
        if not 1 <= len(names) <= 3 or names[:2] == ["0", "1"]:
            sites = f"one of the {what}s"
        return f"the position is {'' if self.wanted else 'not '}{self.relation} {sites}"
