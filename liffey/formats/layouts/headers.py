"""Matching a file's headers to a schema's columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from liffey.errors import UserError
from liffey.formats.schema import Column, Schema
from liffey.formats.settings import TableSettings

# Columns that are in no schema, but from which a schema's columns are made.
DATE = Column(
    "date", "text", synonyms=("service_date", "start_date", "operating_day", "qt_interval_count")
)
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

    @property
    def is_utc(self) -> bool:
        return key(self.header).endswith(("utc", "gmt"))

    @property
    def ends_period(self) -> bool:
        return key(self.header) in ("endtime", "intervalend", "periodend")


Fields = dict[str, Field]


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
        self._takes_quarters = {"sensor", "count"} <= names
        self._columns = [*schema.columns, *(part for part in parts if part.name not in names)]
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
                    spelling.append((column, 100 * rank + extra, scale))

    def layout(self, width: int) -> tuple[str, ...] | None:
        """Return the column names of the well-known file with no header that has this width."""
        wide = _SCATS_WIDE if self._takes_quarters and width == len(_SCATS_WIDE) else None
        return self.schema.layouts.get(width, wide)

    def match(self, headers: Sequence[str], where: str) -> Fields:
        """Find the best header for each column that has one."""
        offers: dict[str, list[tuple[int, Field]]] = {}
        for index, header in enumerate(headers):
            for name, rank, scale in self._offers(header, where):
                offers.setdefault(name, []).append((rank, Field(index, header.strip(), scale)))
        fields: Fields = {}
        for name, found in offers.items():
            found.sort(key=lambda offer: offer[0])
            if len(found) > 1 and found[0][0] == found[1][0]:
                raise UserError(
                    f"{where}: both {found[0][1].header} and {found[1][1].header} could be {name}. "
                    f"Remove one, or choose with rename or columns in [{self.schema.name}]."
                )
            fields[name] = found[0][1]
        if self._swapped and "lon" in fields and "lat" in fields:
            fields["lon"], fields["lat"] = fields["lat"], fields["lon"]
        return self._combine(fields)

    def _offers(self, header: str, where: str) -> list[tuple[str, int, float]]:
        whole = key(header)
        if whole in self._renamed:
            return [(self._renamed[whole], -1, 1.0)] if self._renamed[whole] else []
        if self._takes_quarters and whole in QUARTERS:
            return [(whole, 0, 1.0)]
        if whole in self._spellings:
            return [(column.name, rank, scale) for column, rank, scale in self._spellings[whole]]
        bare = key(re.split(r"[(\[]", header)[0])
        for column, _, _ in self._spellings.get(bare, ()):
            if column.units:
                raise UserError(
                    f"{where}: the unit of {header.strip()} is not known. If it is "
                    f"{column.units[0][0]}, set "
                    f'rename = {{ "{header.strip()}" = "{column.name}" }} '
                    f"in [{self.schema.name}]; if not, convert the values."
                )
        # The last part of a nested name, as in position.latitude. Any object may have an id.
        leaf = key(header.rpartition(".")[2])
        found = self._spellings.get(bare) or self._spellings.get(leaf if leaf != "id" else "", [])
        return [(c.name, 10_000 * (1 + header.count(".")) + rank, s) for c, rank, s in found]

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
        own = {column.name for column in self.schema.columns} & {"site", "detector", "date"}
        return {name: field for name, field in fields.items() if name not in drop - own}

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Return the needed columns that cannot be had from these."""
        have = set(names)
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
        if lacking := self.lacking(fields):
            raise MissingColumns(
                f"{where}: no column for {', '.join(lacking)} among: {shown}. If it has another "
                f'name, set rename = {{ TheirHeader = "{lacking[0].split()[0]}" }} '
                f"in [{self.schema.name}].",
                lacking,
            )
        return fields


def describe(fields: Fields, headers: Sequence[str]) -> dict[str, str]:
    """Say which header became which column, and which were left."""
    used = {field.index for field in fields.values()}
    taken = [
        (name if field.header == name else f"{name} = {field.header}")
        + (f" (times {field.scale:g})" if field.scale != 1 else "")
        for name, field in fields.items()
        if name not in QUARTERS
    ]
    notes = {"columns": ", ".join(taken)}
    if left := [h.strip() for index, h in enumerate(headers) if index not in used and h.strip()]:
        notes["ignored"] = ", ".join(left[:20]) + (", ..." if len(left) > 20 else "")
    return notes
