"""`liffey init`: a city's settings, written from what its files show."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flows.dublin.city.tables import BUSES, PLACES, READINGS, SENSORS
from flows.dublin.onboarding.check import printable
from flows.dublin.onboarding.learning import Learnt
from flows.dublin.onboarding.recognise import SITES, Piece, recognise
from liffey.errors import UserError
from liffey.formats.fields.reshape import JOINER
from liffey.formats.tables import TableSettings, list_files, read_blocks, read_table
from liffey.runtime.failures import without_panics
from liffey.storage.partial import writing

_SCHEMAS = {schema.name: schema for schema in (BUSES, READINGS, SENSORS, PLACES)}
_SHOWN = 5
_HEADING = "# Written by `liffey init`. Paths are relative to this file."


@dataclass
class _Draft:
    pieces: list[Piece]
    tables: dict[str, list[Piece]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


@without_panics()
def init(files: Sequence[str], target: Path, force: bool = False) -> str:
    """Write `target`, and return what to tell the user."""
    if os.path.lexists(target) and not force:
        raise UserError(f"{target} exists. Move it, or replace it with --force.")
    paths = [p for p in list_files(TableSettings(path=tuple(files))) if p.suffix != ".toml"]
    draft = _sort(recognise(paths))
    if not draft.tables.keys() & {"buses", "readings"}:
        raise UserError(_nothing_to_run(draft, target))
    sections = {
        name: _section(name, draft, paths, files) for name in _SCHEMAS if name in draft.tables
    }
    learnt, problem = Learnt(sections), None
    try:
        learnt.learn()
    except UserError as error:
        problem = error
        learnt.ask_about(error)
    with writing(target):
        target.write_text(_toml(learnt, target.parent), "utf-8")
    listed = [f"  {name:<9} {_names(draft.tables[name])}" for name in sections]
    said = [printable(line) for line in (*listed, *_left_out(draft), *learnt.said)]
    if problem:
        raise UserError("\n".join([str(problem), f"Wrote {target}, which cannot run yet:", *said]))
    after = f"Next: `liffey run {target}`. `liffey check {target}` shows how each file is read."
    return "\n".join([f"Wrote {target}:", *said, after])


def _sort(pieces: list[Piece]) -> _Draft:
    draft = _Draft(pieces, left_out=list(dict.fromkeys(p.problem for p in pieces if not p.table)))
    tables = draft.tables
    for piece in pieces:
        if piece.table:
            tables.setdefault(piece.table, []).append(piece)
    for piece in tables.pop(SITES, []):
        tables.setdefault(_role(piece, tables.get("readings", [])), []).append(piece)
    for name, found in tables.items():
        # A section has one way of reading, which all of its files must share.
        ways = Counter(map(_way, found))
        tables[name] = [piece for piece in found if _way(piece) == ways.most_common(1)[0][0]]
        if others := [piece for piece in found if _way(piece) != _way(tables[name][0])]:
            draft.left_out.append(
                f"{_names(others)}: {name} too, but not in the form of {_names(tables[name])}. "
                "Run them apart."
            )
    if placed := [piece for piece in tables.get("readings", []) if piece.placed]:
        tables.setdefault("sensors", placed)
    if sites := [piece for piece in tables.get("sensors", []) if piece.by_site]:
        tables.setdefault("places", sites)
    return draft


def _way(piece: Piece) -> tuple[object, ...]:
    return piece.settings.format, piece.settings.columns, piece.settings.sheet


def _role(sites: Piece, readings: list[Piece]) -> str:
    """A list is the sensors if the readings name what it lists."""
    if not readings:
        return "places"
    with suppress(UserError, StopIteration):
        dated = readings[0].settings.model_copy(update={"day_first": True})
        read = next(read_blocks(dated, READINGS)).rows["sensor"].unique()
        names = {part.lstrip("0") for name in read for part in (name, name.rpartition(JOINER)[0])}
        listed = read_table(sites.settings, SENSORS).rows["sensor"].str.strip_chars_start("0")
        if names.isdisjoint(listed) and not re.search("(?i)sensor|detector", sites.path.name):
            return "places"
    return "sensors"


def _section(name: str, draft: _Draft, paths: list[Path], given: Sequence[str]) -> dict[str, Any]:
    pieces = draft.tables[name]
    empty = set(paths) - {piece.path for piece in draft.pieces}
    empty -= {path for path in empty if path.stat().st_size > 1024 or path.suffix == ".txt"}
    own = {piece.path for piece in pieces}
    section: dict[str, Any] = {"path": _shortest(own, empty, given)}
    first = pieces[0].settings
    section |= first.model_dump(include={"columns", "sheet"}, exclude_none=True)
    taken = {member for piece in pieces for member in piece.settings.members or ()}
    zips = [piece for piece in draft.pieces if piece.path in own and piece.settings.members]
    if any(piece not in pieces for piece in zips):
        section["members"] = sorted(taken)
    static = [p for p in draft.tables.get("places", []) if p.settings.format == "gtfs"]
    if name == "buses" and static:
        section["gtfs"] = static[0].path
    return section


def _shortest(own: set[Path], empty: set[Path], given: Sequence[str]) -> list[Path]:
    """Name the files as the user did, or by a pattern, where that takes in no other table's."""
    left, named = set(own), []
    patterns = [Path(entry) for entry in given if Path(entry) not in own | empty]
    for folder, count in sorted(Counter(path.parent for path in own).items()):
        if count <= 3:
            continue
        names = [path.name for path in own if path.parent == folder]
        start = _common_start(names)
        end = _common_start([name[len(start) :][::-1] for name in names])[::-1]
        patterns.append(folder / f"{start}*{end}")
    for pattern in patterns:
        with suppress(UserError):
            files = set(list_files(TableSettings(path=pattern)))
            if files & left and files <= own | empty:
                named.append(pattern)
                left -= files
    return [*named, *sorted(left)]


def _common_start(names: list[str]) -> str:
    return os.path.commonprefix(names).rstrip("0123456789")  # noqa: RUF071 - of names, not paths


def _toml(learnt: Learnt, folder: Path) -> str:
    import tomlkit

    document = tomlkit.parse("\n".join([_HEADING, *learnt.lines, ""]))
    for name, section in learnt.sections.items():
        paths = [_relative(path, folder) for path in section["path"]]
        if "gtfs" in section:
            section["gtfs"] = _relative(section["gtfs"], folder)
        table = tomlkit.table()
        for setting, value in (section | {"path": paths[0] if len(paths) == 1 else paths}).items():
            table[setting] = tomlkit.inline_table() if isinstance(value, dict) else value
            if isinstance(value, dict):
                table[setting].update(value)
        for line in learnt.questions.get(name, ()):
            table.add(tomlkit.comment(printable(line)))
        if "columns" in section:
            table["columns"].comment("a guess from the values, since there is no header")
        document[name] = table
    return tomlkit.dumps(document)


def _relative(path: Path, folder: Path) -> str:
    if not path.is_absolute() and folder.absolute() == Path.cwd():
        text = path.as_posix()
    else:
        path, folder = path.absolute(), folder.absolute()
        text = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    if re.search("[\ud800-\udfff]", text):
        raise UserError(f"{printable(text)}: the name is not UTF-8. Rename the file.")
    return f"./{text}" if text.startswith(("~", "-")) else text


def _names(pieces: list[Piece]) -> str:
    first = pieces[0].settings
    name = "/".join([pieces[0].path.name, *(first.members or ())]) or "."
    name += f", sheet {first.sheet}" if first.sheet else ""
    return name + (f" and {len(pieces) - 1:,} more" if len(pieces) > 1 else "")


def _left_out(draft: _Draft) -> Iterator[str]:
    yield from (f"Left out {problem}" for problem in draft.left_out[:_SHOWN])
    if len(draft.left_out) > _SHOWN:
        yield f"Left out {len(draft.left_out) - _SHOWN:,} more."


def _nothing_to_run(draft: _Draft, target: Path) -> str:
    lines = [printable(problem) for problem in draft.left_out[:_SHOWN]]
    if lines:
        lines.append(
            f"No file was recognised as buses or readings. Write {target} yourself: a line "
            '[buses] or [readings], then path = "FILE" and the setting above.'
        )
    elif draft.tables:
        found = _names(next(iter(draft.tables.values())))
        lines.append(f"{found}: these are positions with no times. Add bus reports or readings.")
    return "\n".join(lines) or "The files are empty. Give bus reports or sensor readings."
