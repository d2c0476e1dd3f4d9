"""A user's own fluents and noise rules, from the settings `own_rules` and `own_noise`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from types import FunctionType

from flows.dublin.city.city import City
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from liffey.errors import UserError
from liffey.services import plugins
from operators import Fluent, RuleError, all_of, holds_after, union_all
from operators.graph.identity import plug_in
from operators.graph.nodes import Node, unknown, walk
from operators.rules.algebra import from_origin
from operators.rules.events import Input

__all__ = ["Dublin"]

RuleSet = Callable[[City, Streams], Rules]


class Dublin:
    """What a user's function is given: the city's events, and its fluents as `dublin[name]`."""

    def __init__(
        self, city: City, streams: Streams, fluents: Callable[[], Iterable[Fluent]]
    ) -> None:
        self.buses, self.readings = streams.buses, streams.readings
        self.buses_by_sensor, self.buses_by_place = streams.by_sensor, streams.by_place
        self.neighbours, self.sensors_at_places = city.neighbours, city.sensors_at_places
        self._make = fluents

    @cached_property
    def _fluents(self) -> dict[str, Fluent]:
        return {fluent.name.removesuffix(_UNFILTERED): fluent for fluent in self._make()}

    def offered(self) -> list[Node]:
        """Return the rules that the function has been given."""
        events = [self.buses, self.readings, self.buses_by_sensor, self.buses_by_place]
        return [*events, *vars(self).get("_fluents", {}).values()]

    def __getitem__(self, name: str) -> Fluent:
        if name not in self._fluents:
            raise RuleError(f"These settings give {unknown('fluent', name, self._fluents)}")
        return self._fluents[name]


_UNFILTERED = " (of all sources)"


def extend(city: City, streams: Streams, rule_set: RuleSet) -> Rules:
    """Apply a rule set to the sources that the user's noise rules trust, and add their fluents."""
    settings, noise = city.settings, []
    if settings.own_noise:
        unfiltered = Dublin(city, streams, lambda: _set_apart(rule_set(city, streams)))
        noise = _call(settings.own_noise, unfiltered, city)
    trusted = _trusted(streams, noise)
    rules = rule_set(city, trusted)
    own = list(noise)
    if settings.own_rules:
        own += _call(
            settings.own_rules, Dublin(city, trusted, lambda: [*rules.fluents, *noise]), city
        )
    if not own:
        return rules
    named = {fluent.name: fluent for fluent in rules.fluents}
    for fluent in own:
        if named.setdefault(fluent.name, fluent) is not fluent:
            raise RuleError(f"{fluent.name}: there is already a fluent of this name. Rename yours.")
    reported = from_origin(list(named.values()), None)
    return replace(rules, fluents=[fluent for fluent in reported if isinstance(fluent, Fluent)])


def _set_apart(rules: Rules) -> Iterable[Fluent]:
    """Rename a second copy of the rules. A noise rule cannot read what it takes evidence from."""
    for node in walk(rules.fluents):
        if isinstance(node, Fluent):
            node.name += _UNFILTERED
    return rules.fluents


def _trusted(streams: Streams, noise: list[Fluent]) -> Streams:
    """Leave out a source's rows, from the one that makes it noisy to the one that clears it."""
    for fluent in noise:
        if fluent.key not in (("bus",), ("sensor",)):
            raise RuleError(
                f"{fluent.name}: noise is per bus or per sensor, but this is per "
                f"{', '.join(fluent.key)}. To report it only, give it in own_rules."
            )
    if buses := [~holds_after(fluent) for fluent in noise if fluent.key == ("bus",)]:
        streams = replace(
            streams,
            buses=streams.buses.where(all_of(buses)),
            by_sensor=streams.by_sensor.where(all_of(buses)),
            by_place=streams.by_place.where(all_of(buses)),
        )
    if sensors := [fluent for fluent in noise if fluent.key == ("sensor",)]:
        sound = all_of(~holds_after(fluent) for fluent in sensors)
        streams = replace(
            streams,
            readings=streams.readings.where(sound),
            by_sensor=streams.by_sensor.where(sound),
            distrusted=union_all("distrusted sensor", sensors),
        )
    return streams


def _call(name: str, dublin: Dublin, city: City) -> list[Fluent]:
    function = plugins.load(name, {}, (FunctionType,), city.settings.folder)
    with plugins.blamed(name):
        given = function(dublin)
    fluents = [given] if isinstance(given, Fluent) else given
    if not (isinstance(fluents, list | tuple) and all(isinstance(f, Fluent) for f in fluents)):
        raise UserError(f"{name} must return a fluent or a list of fluents, not {given!r}.")
    for step in (node.step for node in walk(fluents)):
        if isinstance(step, Input) and step.stream not in ("buses", "readings"):
            raise UserError(f"{name}: a city has no {step.stream}. Use its buses and readings.")
    plug_in(fluents, dublin.offered())
    return list(fluents)
