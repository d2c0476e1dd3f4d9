"""Matching a file's headers to a schema's columns."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from liffey.errors import UserError
from liffey.formats.schema import Column, Schema
from liffey.formats.settings import TableSettings

# Columns that are in no schema, but from which a schema's columns are made.
SERVICE_DATES = (
    "service_date",
    "start_date",
    "operating_day",
    "operating_date",
    "service_day",
    "opd_date",
)
DATE = Column("date", "text", synonyms=(*SERVICE_DATES, "qt_interval_count"))
WKT = Column(
    "wkt",
    "text",
    synonyms=(
        "geometry",
        "geom",
        "the_geom",
        "wkt_geom",
        "geometry_wkt",
        "point",
        "shape",
        "position",
        "coordinates",
        "location",
    ),
)
STATUS = Column("stop_status", "text", synonyms=("current_status",))
GROUP = Column(
    "group",
    "id",
    synonyms=("junction", "junction_id", "intersection", "intersection_id", "bezeichnung"),
)
FILE = "{file}"
"""In the `id` setting, stands for the file's name."""
SITE = Column(
    "site",
    "id",
    synonyms=("site_id", "site_no", "site_number", "scats_number", "nb_scats_site", "scats_site"),
)
DETECTOR = Column(
    "detector",
    "id",
    synonyms=("nb_detector", "detector_no", "detector_number", "detector_id", "vr_internal_loc"),
)
QUARTERS = tuple(f"v{quarter:02}" for quarter in range(96))
_SCATS_WIDE = ("site", "date", "detector", *QUARTERS)


@dataclass(frozen=True)
class Field:
    """Where a column is in a file, and what its header says about the values."""

    index: int
    header: str
    scale: float = 1.0
    owner: tuple[tuple[str, str], ...] = ()
    """In a file with columns for each entity, the ids of the one whose column this is."""
    doubt: str = ""

    @property
    def is_utc(self) -> bool:
        return key(self.header).endswith(("utc", "gmt"))

    @property
    def ends_period(self) -> bool:
        return key(self.header) in ("endtime", "intervalend", "periodend")

    @property
    def starts_period(self) -> bool:
        return bool(re.search("start|begin|^from|from$", key(self.header)))


Fields = dict[str, Field]
_NESTED, _LAST = 100_000, 10**9


class MissingColumns(UserError):
    """A file's headers lack some of the columns that a table needs."""

    def __init__(self, message: str, lacking: Sequence[str]) -> None:
        super().__init__(message)
        self.lacking = lacking


@lru_cache(maxsize=4096)
def key(header: str) -> str:
    """Return what is left of a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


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
        self._wide, self._scales = settings.wide, _scales(schema, settings)
        if settings.wide and settings.wide not in (numbers := _numbers(schema)):
            raise UserError(f"wide in [{schema.name}] must be one of: {', '.join(numbers)}.")
        self._takes_quarters = {"sensor", "count"} <= names
        self._columns = [*schema.columns, *(part for part in parts if part.name not in names)]
        self._lenient = {column.name for column in schema.columns if column.lenient}
        self._renamed = {key(old): new for old, new in settings.rename.items()}
        known = [column.name for column in self._columns]
        for old, new in settings.rename.items():
            if new and new not in known:
                raise UserError(
                    f"rename in [{schema.name}] turns {old} into {new}, which is not a column. "
                    f'Write it as {{ TheirHeader = "ours" }}, with one of: {", ".join(known)}.'
                )
        self._spellings: dict[str, list[tuple[Column, int, float]]] = {}
        for column in self._columns:
            units = (("utc", 1.0), ("gmt", 1.0), ("local", 1.0)) if column.kind == "time" else ()
            for rank, name in enumerate((column.name, *column.synonyms)):
                for extra, (unit, scale) in enumerate((("", 1.0), *units, *column.units)):
                    spelling = self._spellings.setdefault(key(name + unit), [])
                    # Any row has an id, so every other header for the column is likelier.
                    order = _LAST if name == "id" and not schema.static else 1000 * rank + extra
                    spelling.append((column, order, scale))

    def layout(self, width: int) -> tuple[str, ...] | None:
        """Return the column names of the well-known file with no header that has this width."""
        wide = _SCATS_WIDE if self._takes_quarters and width == len(_SCATS_WIDE) else None
        return self.schema.layouts.get(width, wide)

    def match(self, headers: Sequence[str], where: str) -> Fields:
        """Find the best header for each column that has one."""
        offers: dict[str, list[tuple[int, Field]]] = {}
        for index, header in enumerate(headers):
            for name, rank, field in self._offers(index, header, where):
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
            for name in self.schema.entity, "site", "detector":
                fields.pop(name, None)
            keys = [key(header) for header in headers]
            for name, part in self.id_parts.items():
                if part != FILE and key(part) in keys:
                    fields[name] = Field(keys.index(key(part)), part)
        group = fields.pop(GROUP.name, None)
        fields = self._combine(fields)
        if (self._wide or self.lacking(fields)) and (
            owned := self._owned(headers, fields, group, where)
        ):
            held = {name.partition(" of ")[0] for name in owned}
            fields = {name: field for name, field in fields.items() if name not in held} | owned
            fields |= {GROUP.name: group} if group and self.schema.entity not in fields else {}
        return fields

    def _offers(self, index: int, header: str, where: str) -> list[tuple[str, int, Field]]:
        whole, header = key(header), header.strip()
        if whole in self._renamed:
            name = self._renamed[whole]
            scale = self._scales.get(name) or self._unit_in(header, name)
            return [(name, -1, Field(index, header, scale))] if name else []
        if self._takes_quarters and whole in QUARTERS:
            return [(whole, 0, Field(index, header))]
        bare = key(re.split(r"[(\[]", header)[0])
        # The ends of a nested name, as in vehicle.position.latitude. Any object may have an id.
        path = header.split(".")
        ends = [key("".join(path[at:])) for at in range(max(1, len(path) - 3), len(path))]
        spellings = (whole, bare, *(end for end in ends if end != "id"))
        spelling = next((each for each in spellings if each in self._spellings), None)
        offers = []
        for column, rank, scale in self._spellings.get(spelling or "", ()):
            doubt = ""
            if spelling == bare != whole and column.units and column.name not in self._scales:
                doubt = (
                    f"the unit of {header} is not known. If it is {column.units[0][0]}, set "
                    f'units = {{ {column.name} = "{column.units[0][0]}" }} in '
                    f"[{self.schema.name}]; if not, name its unit there."
                )
                if not column.any_unit:
                    raise UserError(f"{where}: {doubt}")
            field = Field(index, header, self._scales.get(column.name, scale), doubt=doubt)
            offers.append((column.name, rank + _NESTED * len(path) * (spelling != whole), field))
        return offers

    def _unit_in(self, header: str, name: str) -> float:
        """Return the factor for the unit in brackets of a header that is renamed, if it has one."""
        unit = key("".join(re.split(r"[(\[]", header)[1:]))
        units = (unit for c in self.schema.columns if c.name == name for unit in c.units)
        return next((scale for each, scale in units if key(each) == unit), 1.0)

    def _owned(
        self, headers: Sequence[str], fields: Fields, group: Field | None, where: str
    ) -> Fields:
        """Return the columns that each belong to one entity, if the file has such columns."""
        entity, numbers = self.schema.entity, _numbers(self.schema)
        used = {field.index for field in (*fields.values(), group) if field}
        owned: Fields = {}
        for index, header in enumerate(map(str.strip, headers)):
            if index in used or not header or key(header) in self._renamed:
                continue
            found: tuple[str, Mapping[str, str]] | None
            found = (self._wide, {entity: header}) if self._wide else None
            if found := found or (self.schema.wide and self.schema.wide(header)):
                for name, _, field in self._offers(index, found[0], where):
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
        chosen = sensor is not None and self._renamed.get(key(sensor.header)) == "sensor"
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
        for part in self.id_parts.values():
            if part != FILE and key(part) not in present:
                raise UserError(
                    f"{where}: id in [{self.schema.name}] names {part}, "
                    f"but the columns are: {shown}."
                )
        if lacking := self.lacking(fields):
            wide = ""
            if self.schema.one_of and self.schema.entity in lacking and len(headers) > 2:
                wide = (
                    f" One row for each {self.schema.entity} and time is needed. If each "
                    f"{self.schema.entity} has a column instead, say what those hold, as in "
                    f'wide = "{self.schema.one_of[-1]}".'
                )
            raise MissingColumns(
                f"{where}: no column for {', '.join(lacking)} among: {shown}. If it has another "
                f'name, set rename = {{ TheirHeader = "{lacking[0].split()[0]}" }} '
                f"in [{self.schema.name}].{wide}",
                lacking,
            )
        return fields


def _numbers(schema: Schema) -> list[str]:
    return [column.name for column in schema.columns if column.kind == "number"]


def _scales(schema: Schema, settings: TableSettings) -> dict[str, float]:
    """Return the factor that undoes each unit of the `units` setting."""
    known = {column.name: dict(column.units) for column in schema.columns if column.units}
    scales = {}
    for name, unit in settings.units.items():
        if name not in known:
            raise UserError(
                f"units in [{schema.name}] names {name}. "
                f"The columns that have a unit are: {', '.join(known) or 'none'}."
            )
        factors = {key(each): factor for each, factor in known[name].items()}
        if key(unit) not in factors:
            # The first spelling of each unit.
            first = {factor: each for each, factor in reversed(known[name].items())}
            choices = [each for each in known[name] if each in first.values()]
            raise UserError(
                f'units in [{schema.name}]: "{unit}" is not a unit of {name}. '
                f"Use one of: {', '.join(choices)}."
            )
        scales[name] = factors[key(unit)]
    return scales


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
