"""Finding the fluent and the entity that a person means."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from liffey.errors import UserError
from liffey.explain.run.record import Record
from liffey.explain.run.replay import Replay
from liffey.explain.words import wording
from liffey.results import spelling
from liffey.runtime.application import Application
from operators.columns.rows import SEPARATOR, shown
from operators.graph.nodes import Key, Node, unknown, walk
from operators.groups import Spread
from operators.rules.fluent_node import Fluent

_SUGGESTED = 3


def find_fluent(job: Application, text: str) -> tuple[Node, tuple[str, ...] | None]:
    """Return a rule that the run worked out, reported or not, and the value after any `=`."""
    nodes = walk(job.outputs.values())
    # Events keep their rule's name as they are filtered and moved, so the first is the rule's.
    known = {n.name: n for n in reversed(nodes) if n.role is None and n.inputs}
    known |= {table.node.name: table.node for table in job.tables.values()}
    known |= {n.name: n for n in nodes if isinstance(n, Fluent) and n.role is None}
    known |= job.reported
    name, _, value = (text, "", "") if text in known else text.partition("=")
    if name not in known:
        if name in job.absent or any(fluent.name == name for fluent in job.fluents):
            raise UserError(
                f"FLUENT: this run's inputs and settings gave no {name}. "
                f"It reported {', '.join(job.reported)}."
            )
        if not known:
            raise UserError("This run reported no fluents, so there is none to explain.")
        reported = [*job.reported, *(table.node.name for table in job.tables.values())]
        close = get_close_matches(name.lower(), known, n=1)
        raise UserError(f"FLUENT: there is {unknown('fluent', name, close or reported)}")
    values = getattr(known[name], "values", ())
    if value and values is not None and value not in values:
        raise UserError(f"FLUENT: {name} has {unknown('value', value, values)}")
    return known[name], (value,) if value else None


def find_entity(record: Record, replay: Replay, key: Key, text: str) -> str:
    """Return the entity with this id, or else with this name. Only a miss costs a whole replay."""
    job = record.job
    names = job.names.get(key[0], {}) if len(key) == 1 else {}
    known = {*names, *(e for node in replay.nodes for e in _listed(node, key))}
    alike = [name for name, node in job.reported.items() if node.key == key]
    if text not in map(shown, known):
        reported = record.entities(alike)
        # A pair is shown with a bar between its names, which may have bars of their own.
        plain = (e for e in reported if len(key) > 1 and e.count("|") == len(key) - 1)
        known.update(reported if len(key) == 1 else (e.replace("|", SEPARATOR) for e in plain))
    aliases = job.aliases.get(key[0], {}) if len(key) == 1 else {}
    called = spelling.called(text, {**{e: [name] for e, name in names.items()}, **aliases})
    if text not in map(shown, known) and not called:
        # A place in the run's tables is known, even if no row was ever about it.
        if len(key) == 1 and alike and job.locate(alike[0], text):
            return text
        while replay.advance():
            pass
        known.update(e for node in replay.nodes if node.key == key for e in replay.entities(node))
    found = [entity for entity in sorted(known) if shown(entity) == text] or called
    if len(found) > 1 and found is called:
        raise UserError(
            f"ENTITY: {len(found)} {wording.kind(key, True)} are called {text!r}. "
            f"Give one of {', '.join(found[:10])}."
        )
    if found:
        return found[0]
    labels = {shown(e): repr(shown(e)) for e in sorted(known)}
    labels |= {name: f"{name!r} ({entity})" for entity, name in names.items()}
    close = [labels[each] for each in _closest(text, labels)]
    some = ", ".join(list(labels.values())[:_SUGGESTED])
    hint = (
        f"Did you mean {wording.listed(close, 'or')}?"
        if close
        else some and f"It has such as {some}."
    )
    raise UserError(f"ENTITY: this run has no {wording.kind(key)} {text!r}. {hint}".strip())


def _listed(node: object, key: Key) -> list[str]:
    """Return the entities with this key that a fixed relation has."""
    if not (isinstance(node, Fluent) and isinstance(node.step, Spread)):
        return []
    targets = node.step.target.names.tolist() if node.key == key else []
    return [*targets, *(node.step.names.tolist() if node.inputs[0].key == key else ())]


def _closest(text: str, known: Iterable[str]) -> list[str]:
    folded, text = {name.casefold(): name for name in known}, text.casefold()
    turned = [name for name in folded if sorted(name.split("|")) == sorted(text.split("|"))]
    within = sorted((name for name in folded if len(text) > 2 and text in name), key=len)
    alike = sorted(get_close_matches(text, folded, n=50))
    alike.sort(key=lambda name: -SequenceMatcher(None, name, text).ratio())
    found = turned or within or alike
    return [folded[name] for name in found[:_SUGGESTED]]
