"""Matching a file's headers to a schema's columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from liffey.errors import UserError
from liffey.formats.layouts.spellings import (
    DATE,
    DETECTOR,
    FILE,
    GROUP,
    QUARTERS,
    SITE,
    STATUS,
    WKT,
    Field,
    Spellings,
    key,
)
from liffey.formats.schema import Schema
from liffey.formats.settings import TableSettings

_SCATS_WIDE = ("site", "date", "detector", *QUARTERS)

Fields = dict[str, Field]


class MissingColumns(UserError):
    """A file's headers lack some of the columns that a table needs."""

    def __init__(self, message: str, lacking: Sequence[str]) -> None:
        super().__init__(message)
        self.lacking = lacking


class Headers:
    """The headers that one table answers to."""

    def __init__(self, schema: Schema, settings: TableSettings) -> None:
        self.schema, self._rename = schema, settings.rename
        self._swapped = settings.swap_lon_lat
        names = {column.name for column in schema.columns}
        parts = [DATE] if any(column.kind == "time" for column in schema.columns) else []
        parts += [SITE, DETECTOR] if "sensor" in names else []
        parts += [WKT] if {"lon", "lat"} <= names else []
        parts += [STATUS] if "at_stop" in names else []
        parts += [GROUP] if schema.wide else []
        self.id_parts = {f"id {at}": header for at, header in enumerate(settings.id)}
        """The fields that the `id` setting asks for, with their headers."""
        self._wide = settings.wide
        if settings.wide and settings.wide not in (numbers := _numbers(schema)):
            raise UserError(f"wide in [{schema.name}] must be one of: {', '.join(numbers)}.")
        columns = [*schema.columns, *(part for part in parts if part.name not in names)]
        self._lenient = {column.name for column in schema.columns if column.lenient}
        self._spellings = Spellings(columns, schema, settings)

    def layout(self, width: int) -> tuple[str, ...] | None:
        """Return the column names of the well-known file with no header that has this width."""
        wide = _SCATS_WIDE if self._spellings.takes_quarters and width == len(_SCATS_WIDE) else None
        return self.schema.layouts.get(width, wide)

    def match(self, headers: Sequence[str], where: str) -> Fields:
        """Find the best header for each column that has one."""
        offers: dict[str, list[tuple[int, Field]]] = {}
        for index, header in enumerate(headers):
            for name, rank, field in self._spellings.offers(index, header, where):
                offers.setdefault(name, []).append((rank, field))
        fields: Fields = {}
        for name, found in offers.items():
            found.sort(key=lambda offer: offer[0])
            if len(found) > 1 and found[0][0] == found[1][0]:
                if name in (WKT.name, STATUS.name, GROUP.name) or name in self._lenient:
                    continue
                raise UserError(
                    f"{where}: both {found[0][1].header} and {found[1][1].header} could be {name}. "
                    f"Remove one, or choose with rename or columns in [{self.schema.name}]."
                )
            fields[name] = found[0][1]
        if self._swapped and "lon" in fields and "lat" in fields:
            fields["lon"], fields["lat"] = fields["lat"], fields["lon"]
        if self.id_parts:
            keys = [key(header) for header in headers]
            for name, part in self.id_parts.items():
                if part != FILE and key(part) in keys:
                    fields[name] = Field(keys.index(key(part)), part)
                elif part in fields:
                    fields[name] = fields[part]
            for name in self.schema.entity, "site", "detector":
                fields.pop(name, None)
        group = fields.pop(GROUP.name, None)
        fields = self._combine(fields)
        if (self._wide or self.lacking(fields)) and (
            owned := self._owned(headers, fields, group, where)
        ):
            held = {name.partition(" of ")[0] for name in owned}
            fields = {name: field for name, field in fields.items() if name not in held} | owned
            fields |= {GROUP.name: group} if group and self.schema.entity not in fields else {}
        return fields

    def with_units(self, headers: Sequence[str], below: Sequence[str]) -> list[str] | None:
        """Return the headers with their units in brackets, if the row below them gives those."""
        known = {c.name: {key(unit) for unit, _ in c.units} for c in self.schema.columns}
        cells, named = [cell.strip(" ()[]") for cell in below], list(headers)
        fields = self.match(headers, "")
        for name, field in fields.items():
            cell = cells[field.index] if field.index < len(cells) else ""
            renamed = key(field.header) in self._spellings.renamed
            if key(cell) in known.get(name.partition(" of ")[0], ()) and not renamed:
                named[field.index] = f"{field.header} ({cell})"
        plain = not any(cell[:1].isdigit() and key(cell) != "01" for cell in cells)
        return named if plain and named != list(headers) else None

    def _owned(
        self, headers: Sequence[str], fields: Fields, group: Field | None, where: str
    ) -> Fields:
        """Return the columns that each belong to one entity, if the file has such columns."""
        entity, numbers = self.schema.entity, _numbers(self.schema)
        used = {field.index for field in (*fields.values(), group) if field}
        owned: Fields = {}
        for index, header in enumerate(map(str.strip, headers)):
            if index in used or not header or key(header) in self._spellings.renamed:
                continue
            found: tuple[str, Mapping[str, str]] | None
            found = (self._wide, {entity: header}) if self._wide else None
            if found := found or (self.schema.wide and self.schema.wide(header)):
                for name, _, field in self._spellings.offers(index, found[0], where):
                    if name in numbers:
                        field = replace(field, header=header, owner=tuple(found[1].items()))
                        if owned.setdefault(f"{name} of {found[1][entity]}", field) is not field:
                            raise UserError(
                                f"{where}: {found[1][entity]} has two columns for {name}."
                            )
        return owned if self._wide or len({field.owner for field in owned.values()}) > 1 else {}

    def _combine(self, fields: Fields) -> Fields:
        """Keep the columns that others are made from only where they are needed for that."""
        site, detector, sensor = (fields.get(name) for name in ("site", "detector", "sensor"))
        chosen = sensor is not None and self._spellings.renamed.get(key(sensor.header)) == "sensor"
        drop: set[str] = set()
        if site and detector and not chosen and sensor in (None, site, detector):
            drop.add("sensor")
        else:
            drop.update(("site", "detector"))
        if "date" in fields and all(quarter in fields for quarter in QUARTERS):
            drop.update(("time", "count", "flow", "occupancy"))
        else:
            drop.update(QUARTERS)
            if fields.get("date") == fields.get("time"):
                drop.add("date")
        if {"lon", "lat"} & fields.keys():
            drop.add("wkt")
        elif fields.get("wkt") == fields.get("name"):
            drop.add("name")
        if "at_stop" in fields:
            drop.add("stop_status")
        own = {column.name for column in self.schema.columns} & {"site", "detector", "date"}
        return {name: field for name, field in fields.items() if name not in drop - own}

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Return the needed columns that cannot be had from these."""
        have = set(names)
        if owned := {name.partition(" of ")[0] for name in have if " of " in name}:
            have |= {self.schema.entity, *owned}
        have |= {"lon", "lat"} if "wkt" in have else set()
        have |= {self.schema.entity} if any(name.startswith("id ") for name in have) else set()
        have |= {"sensor"} if "detector" in have else set()
        have |= {"time", "count"} if QUARTERS[0] in have else set()
        lacking = [c.name for c in self.schema.columns if c.needed and c.name not in have]
        if self.schema.one_of and not have.intersection(self.schema.one_of):
            lacking.append(" or ".join(self.schema.one_of))
        return lacking

    def require(self, headers: Sequence[str], where: str) -> Fields:
        """Match the headers, or say which column is missing and how to name it."""
        fields = self.match(headers, where)
        shown = ", ".join([header.strip()[:40] for header in headers if header.strip()][:25])
        present = {key(header) for header in headers}
        for old, new in self._rename.items():
            if new and new not in fields and key(old) not in present:
                raise UserError(
                    f"{where}: rename in [{self.schema.name}] names {old}, "
                    f"but the columns are: {shown}."
                )
        for name, part in self.id_parts.items():
            if part != FILE and name not in fields:
                raise UserError(
                    f"{where}: id in [{self.schema.name}] names {part}, "
                    f"but the columns are: {shown}."
                )
        if lacking := self.lacking(fields):
            more = ""
            if self.schema.one_of and self.schema.entity in lacking and len(headers) > 2:
                more = (
                    f" One row for each {self.schema.entity} and time is needed. If each "
                    f"{self.schema.entity} has a column instead, say what those hold, as in "
                    f'wide = "{self.schema.one_of[-1]}".'
                )
            if "lon" in lacking and "lat" in lacking:
                more += ' If one column has positions as WKT, rename it to "wkt".'
            raise MissingColumns(
                f"{where}: no column for {', '.join(lacking)} among: {shown}. If it has another "
                f'name, set rename = {{ TheirHeader = "{lacking[0].split()[0]}" }} '
                f"in [{self.schema.name}].{more}",
                lacking,
            )
        return fields


def _numbers(schema: Schema) -> list[str]:
    return [column.name for column in schema.columns if column.kind == "number"]


def describe(fields: Fields, headers: Sequence[str]) -> dict[str, str]:
    """Say which header became which column, and which were left."""
    used = {field.index for field in fields.values()}
    taken = [
        (name if field.header == name else f"{name} = {field.header}")
        + (f" (times {field.scale:g})" if field.scale != 1 else "")
        for name, field in fields.items()
        if name not in QUARTERS and not name.startswith("id ")
    ]
    notes = {"columns": ", ".join(taken[:24]) + (", ..." if len(taken) > 24 else "")}
    for name, field in fields.items():
        if field.doubt:
            notes[f"doubt unit of {name.partition(' of ')[0]}"] = f"T{field.doubt[1:]}"
    if left := [h.strip() for index, h in enumerate(headers) if index not in used and h.strip()]:
        notes["ignored"] = ", ".join(left[:40]) + (", ..." if len(left) > 40 else "")
    return notes
