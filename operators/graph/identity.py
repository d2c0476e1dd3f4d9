"""Who a rule is, and what it means. State is stored by the first and checked by the second.

A named rule's identity is its name. A part that an operator made on the way has its rule's name,
its role, and the start of its fingerprint. Neither depends on which other rules there are.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from operators.graph.fingerprint import digest, fingerprint_of
from operators.graph.nodes import Exchange, Map, Node, RuleError, Source, walk
from operators.graph.roles import Role

Manifest = dict[str, dict[str, Any]]
"""For each named rule: its `fingerprint`, the digest of what is `written` in the rule itself
without the named rules that it reads, and whether it is `built_in`."""

_fingerprints: WeakKeyDictionary[Node, str] = WeakKeyDictionary()
_steps: WeakKeyDictionary[Node, tuple[str, list[Node]]] = WeakKeyDictionary()
_originals: WeakKeyDictionary[Node, tuple[Node, str]] = WeakKeyDictionary()
_plugged_in: WeakSet[Node] = WeakSet()
_WRITTEN = (None, Role.AS_SET, Role.CHANGED, Role.OTHERWISE)
"""The roles of nodes that hold what a named rule says. Others are views that its readers take."""


class ChangedRules(RuleError):
    """The stored state is that of other rules."""


def identity(node: Node) -> str:
    if node.role is None:
        return node.name
    return f"{node.rule}/{node.role.name.lower()}/{fingerprint(node)[:8]}"


def fingerprint(node: Node) -> str:
    """Return a digest of a node's kind, constants, functions and inputs, but not of its name.

    It is taken once, so a function that changes its own closure while it runs is still itself.
    """
    if node not in _fingerprints:
        original, how = _originals.get(node, (None, ""))
        found = _meaning(node, _as_input) if original is None else fingerprint(original)
        _fingerprints[node] = digest(found, how) if how else found
    return _fingerprints[node]


def derived(node: Node, original: Node, how: str = "") -> None:
    """Give a node that the engine made the fingerprint of the one that it stands in for."""
    _originals[node] = original, how
    if original in _plugged_in:
        _plugged_in.add(node)


def _as_input(node: Node) -> str:
    """A step that is `transparent` only completes its first input, so its readers ignore it."""
    while getattr(node.step, "transparent", False):
        node = node.inputs[0]
    return fingerprint(node)


def _meaning(node: Node, refer: Callable[[Node], str]) -> str:
    """Return a digest of a node in which `refer` stands for each node that it reads."""
    step, inputs = node.step, node.inputs
    if isinstance(step, Source):
        # One more declared column changes nothing for the rules that do not read it.
        return digest(type(step).__name__, getattr(step, "stream", ""), node.key)
    if node.role is Role.KNOWN:
        # It hears of entities wherever any rule does, so its events grow with the other rules.
        inputs = tuple(each for each in inputs if not _is_events(each))
    if node not in _steps:
        _steps[node] = _constants(node)
    own, mentioned = _steps[node]
    return digest(own, node.key, [refer(each) for each in (*inputs, *mentioned)])


def _constants(node: Node) -> tuple[str, list[Node]]:
    """Return a digest of a step, and the fluents whose columns it reads, which it has by number."""
    if isinstance(node.step, Exchange):
        return "exchange", []
    own = {each.name for each in _held(node)} | node.step.reads
    read = {name: (fluent, of) for name, fluent, of in holdings(node) if name in own}
    aliases = {name: f"holds {n} {of}" for n, (name, (_, of)) in enumerate(read.items())}

    def place(each: Node) -> str:
        return str(node.inputs.index(each)) if each in node.inputs else ""

    return fingerprint_of(node.step, place, aliases), [fluent for fluent, _ in read.values()]


def _held(node: Node) -> list[Any]:
    found = [getattr(node.step, "holding", None), *getattr(node.step, "holdings", {}).values()]
    return [each for each in found if hasattr(each, "node")]


def holdings(node: Node) -> Iterator[tuple[str, Node, tuple[str, ...]]]:
    """Yield the columns that say whether a fluent holds, and that a node may read or make.

    Their names may be numbered, so they count as the fluent and the entity that they are about.
    """
    while True:
        yield from ((each.name, each.node, each.of) for each in _held(node))
        events = [each for each in node.inputs if _is_events(each)]
        for each in events[1:]:
            yield from holdings(each)
        if not events or not (node.step.reads or node.step.passes):
            return
        node = events[0]


def _is_events(node: Node) -> bool:
    return hasattr(node, "kinds")


def plug_in(rules: Iterable[Node], given: Iterable[Node]) -> None:
    """Record that a user wrote these rules, on top of the `given` ones of a built-in flow."""
    _plugged_in.update(set(walk(rules)) - set(walk(given)))


def is_plugged_in(node: Node) -> bool:
    return node in _plugged_in


def manifest(outputs: Mapping[str, Node], built_in: bool = False) -> Manifest:
    """Describe the named rules. With `built_in`, all are ours but those that were plugged in."""
    nodes = walk(outputs.values())
    ours = {node for node in nodes if built_in and node not in _plugged_in}
    written: dict[Node, str] = {}

    def refer(node: Node) -> str:
        if node in ours:
            # An upgrade may build what it offers in another way.
            return node.rule if not _is_events(node) else ", ".join(node.key)
        return node.name if node.role in _WRITTEN else written.get(node, node.rule)

    named: dict[str, list[Node]] = {}
    for node in nodes:
        written[node] = fingerprint(node) if node in ours else _meaning(node, refer)
        if node.role in _WRITTEN:
            named.setdefault(node.rule if node.role else node.name, []).append(node)
    for name, node in outputs.items():
        if node.role not in (None, Role.CUTS):
            named.setdefault(name, []).append(node)
    return {
        name: {
            "fingerprint": sorted({fingerprint(node) for node in alike}),
            "written": sorted({written[node] for node in alike if node not in ours}),
            "built_in": all(node in ours for node in alike),
        }
        for name, alike in named.items()
    }


def changed_by_user(old: Manifest, new: Manifest) -> list[str]:
    """Say which of a user's own rules were changed or removed. To add one is no change."""
    found = []
    for name, rule in old.items():
        if rule["built_in"]:
            continue
        if name not in new:
            found.append(f"the rule {name} is gone")
        elif not set(rule["written"]) <= set(new[name]["written"]):
            found.append(f"the rule {name} has changed")
    return sorted(found, key=lambda text: text.endswith("gone"))


def affected(old: Manifest, new: Manifest) -> list[str]:
    """Return the rules that are new or mean something else, if only because their inputs do."""
    return [
        name
        for name, rule in new.items()
        if not set(rule["fingerprint"]) <= set(old.get(name, {}).get("fingerprint", ()))
    ]


def check_names(nodes: Collection[Node]) -> None:
    # A map may present a fluent under the fluent's own name.
    fluents = Counter(n.name for n in nodes if not (_is_events(n) or isinstance(n.step, Map)))
    for name, count in fluents.items():
        if count > 1:
            raise RuleError(f"{name}: two different fluents have this name. Rename one.")
