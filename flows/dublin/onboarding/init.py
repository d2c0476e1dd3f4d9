"""`liffey init`: a city's settings, written from what its files show."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flows.dublin.city.city import City
from flows.dublin.city.tables import BUSES, PLACES, READINGS, SENSORS
from flows.dublin.city.zones import city_if_swapped, zone_at
from flows.dublin.onboarding.check import printable
from flows.dublin.onboarding.recognise import SITES, Piece, recognise
from flows.dublin.onboarding.survey import Survey
from flows.dublin.plausibility.overlap import Overlap
from flows.dublin.settings import Settings
from liffey.errors import UserError
from liffey.formats.fields.reshape import JOINER
from liffey.formats.tables import TableSettings, list_files, read_blocks, read_table
from liffey.runtime.failures import without_panics
from liffey.storage.partial import writing

_SCHEMAS = {schema.name: schema for schema in (BUSES, READINGS, SENSORS, PLACES)}
_ENOUGH_ROWS = {"buses": 500_000, "readings": 3_000_000}
_SHOWN = 5
_HEADING = "# Written by `liffey init`. Paths are relative to this file."


@dataclass
class _Draft:
    pieces: list[Piece]
    tables: dict[str, list[Piece]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """The settings that go above the sections."""
    said: list[str] = field(default_factory=list)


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
    problem = None
    try:
        _learn(Settings.model_validate(sections), draft)
    except UserError as error:
        problem = error
    with writing(target):
        target.write_text(_toml(draft, sections, target.parent), "utf-8")
    listed = [f"  {name:<9} {_names(draft.tables[name])}" for name in sections]
    said = [printable(line) for line in (*listed, *_left_out(draft), *draft.said)]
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
    if first.format == "gtfs-rt" and static:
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


def _learn(settings: Settings, draft: _Draft) -> None:
    """Read the start of each stream, for the settings that its rows show."""
    overlap, surveys = _read(settings)
    learnt: dict[str, Any] = {}
    if period := overlap.period:
        learnt["period"] = period
        draft.lines.append(f"period = {period:g}  # seconds between one sensor's readings")
        draft.said.append(f"  period    {period:g} s, as the readings show")
    centre = next(iter(overlap.centres.values()), None)
    zone = zone_at(centre) if centre and not city_if_swapped(centre) else None
    zoneless = [name for name, survey in surveys.items() if "zone" in survey.notes]
    # SCATS keeps local time. Other times with no zone may well be UTC, so that is the user's call.
    if zone and all(surveys[name].notes.keys() & {"detectors", "quarters"} for name in zoneless):
        learnt["timezone"] = zone
        draft.lines.append(f'timezone = "{zone}"  # from the positions')
        draft.said.append(f"  timezone  {zone}, from the positions")
    elif zoneless:
        line = f'timezone = "{zone or "Europe/Dublin"}"'
        draft.lines.append(f"# {line}  # for times that name no zone; without it they are UTC")
        draft.said.append(
            f"Note: The times of the {' and '.join(zoneless)} name no zone, and are taken as UTC. "
            f"If they are local, set {line if zone else 'timezone'}."
        )
    settings = settings.model_copy(update=learnt)
    if zoneless and "timezone" in learnt:
        overlap, _ = _read(settings)
    whole = all(survey.tally.good < _ENOUGH_ROWS[name] for name, survey in surveys.items())
    overlap.settings = settings
    draft.said += [f"Note: {note}" for note in overlap.notes(whole)]
    for name, survey in surveys.items():
        if not survey.tally.good:
            why = [f", line {line}: {why}" for _, _, line, why in survey.tally.commonest(1)]
            raise UserError(f"{_names(draft.tables[name])}{''.join(why)}: no row is usable.")


def _read(settings: Settings) -> tuple[Overlap, dict[str, Survey]]:
    overlap, surveys = Overlap(settings, City(settings).tables), {}
    for name, enough in _ENOUGH_ROWS.items():
        if section := getattr(settings, name):
            surveys[name] = survey = Survey(_SCHEMAS[name])
            for block in read_blocks(section, _SCHEMAS[name], settings.timezone):
                survey.add(block)
                overlap.see(name, block)
                if survey.tally.good >= enough:
                    break
    return overlap, surveys


def _toml(draft: _Draft, sections: dict[str, dict[str, Any]], folder: Path) -> str:
    import tomlkit

    document = tomlkit.parse("\n".join([_HEADING, *draft.lines, ""]))
    for name, section in sections.items():
        paths = [_relative(path, folder) for path in section["path"]]
        if "gtfs" in section:
            section["gtfs"] = _relative(section["gtfs"], folder)
        table = tomlkit.table()
        table.update(section | {"path": paths[0] if len(paths) == 1 else paths})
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
