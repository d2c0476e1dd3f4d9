"""What one header may mean: which column, and in which unit."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from liffey.errors import UserError
from liffey.formats.schema import Column, Schema
from liffey.formats.settings import TableSettings

_NESTED, _LAST = 100_000, 10**9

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
        "geography",
        "georeference",
        "geolocation",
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


@lru_cache(maxsize=4096)
def key(header: str) -> str:
    """Return what is left of a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


@lru_cache(maxsize=32)
def _spellings(
    columns: tuple[Column, ...], static: bool
) -> Mapping[str, Sequence[tuple[Column, int, float]]]:
    """Return each spelling's columns, ranks and scales. They are thousands, so files share them."""
    found: dict[str, list[tuple[Column, int, float]]] = {}
    for column in columns:
        units = (("utc", 1.0), ("gmt", 1.0), ("local", 1.0)) if column.kind == "time" else ()
        for rank, name in enumerate((column.name, *column.synonyms)):
            for extra, (unit, scale) in enumerate((("", 1.0), *units, *column.units)):
                # Any row has an id, so every other header for the column is likelier.
                order = _LAST if name == "id" and not static else 1000 * rank + extra
                found.setdefault(key(name + unit), []).append((column, order, scale))
    return found


class Spellings:
    """The headers of a table's `columns`, and those that its settings rename."""

    def __init__(self, columns: Sequence[Column], schema: Schema, settings: TableSettings) -> None:
        self.schema, self._scales = schema, _scales(schema, settings)
        self.takes_quarters = {"sensor", "count"} <= {column.name for column in columns}
        self.renamed = {key(old): new for old, new in settings.rename.items()}
        known = [column.name for column in columns]
        for old, new in settings.rename.items():
            if new and new not in known:
                raise UserError(
                    f"rename in [{schema.name}] turns {old} into {new}, which is not a column. "
                    f'Write it as {{ TheirHeader = "ours" }}, with one of: {", ".join(known)}.'
                )
        self._spellings = _spellings(tuple(columns), schema.static)

    def offers(self, index: int, header: str, where: str) -> list[tuple[str, int, Field]]:
        """Return each column that the header may be, with a rank that is lower if likelier."""
        whole, header = key(header), header.strip()
        if whole in self.renamed:
            name = self.renamed[whole]
            scale = self._scales.get(name) or self._unit_in(header, name)
            return [(name, -1, Field(index, header, scale))] if name else []
        if self.takes_quarters and whole in QUARTERS:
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
