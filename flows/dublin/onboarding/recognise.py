"""Telling which of a city's tables each of the user's files is."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from flows.dublin.city.tables import BUSES, PLACES, READINGS, SENSORS
from liffey.errors import UserError
from liffey.formats.layouts.headers import MissingColumns
from liffey.formats.layouts.layout import WKT_START, NoHeader
from liffey.formats.layouts.raw import Raw
from liffey.formats.layouts.spellings import SITE, key
from liffey.formats.schema import Schema
from liffey.formats.tables import Converter, TableSettings
from liffey.formats.tables.feeds import feed
from liffey.formats.tables.preview import pieces, preview

DUBLIN_CUT = (
    *("time", "line", "pattern", "congestion", "lon", "lat", "delay", "bus", "stop", "at_stop"),
)
"""A cut of Dublin's export that is much passed around. Ten columns alone do not prove it."""

SITES = "sites"
"""A list of positions whose headers do not say whether they are sensors or places."""

_SITE_HEADERS = {key(name) for name in (SITE.name, *SITE.synonyms)}
_EITHER = {"id", "name", *_SITE_HEADERS}


@dataclass(frozen=True)
class Piece:
    """A file, member or sheet. `table` is None where it is not known, and `problem` says why."""

    settings: TableSettings
    table: str | None
    problem: str = ""
    by_site: bool = False
    """Whether its rows name a junction's site."""
    placed: bool = False
    """Whether it is readings that give their sensors' positions too."""

    @property
    def path(self) -> Path:
        return Path(str(self.settings.path))


def recognise(paths: Sequence[Path]) -> list[Piece]:
    """Return a piece for each table in the files. Those that look alike are looked at once."""
    feeds = {path.parent for path in paths if path.name == "stops.txt"}
    found = [Piece(TableSettings(path=folder, format="gtfs"), "places") for folder in sorted(feeds)]
    known: dict[Hashable, Piece | None] = {}
    for path in paths:
        if path.parent in feeds and path.suffix in (".txt", ".geojson"):
            continue
        try:
            for settings, likeness in pieces(path):
                if likeness not in known:
                    known[likeness] = _recognise(settings)
                if like := known[likeness]:
                    named = settings.model_copy(update={"columns": like.settings.columns})
                    found.append(replace(like, settings=named))
        except UserError as error:
            found.append(Piece(TableSettings(path=path), None, str(error)))
    return found


def _recognise(settings: TableSettings) -> Piece | None:
    if settings.format:
        return Piece(settings, feed(settings.format).TABLE)
    fits: dict[str, Raw] = {}
    errors: dict[str, UserError] = {}
    for schema in BUSES, READINGS, SENSORS, PLACES:
        try:
            if (raw := preview(settings, schema)) is None:
                return None
            if (
                "wkt" in raw.frame
                and not raw.frame["wkt"].cast(pl.String).str.contains(WKT_START).any()
            ):
                raise MissingColumns(
                    f"{Path(str(settings.path)).name}: no column for lon, lat. "
                    f"{raw.fields['wkt'].header} is not WKT.",
                    ["lon", "lat"],
                )
            fits[schema.name] = raw
        except UserError as error:
            errors[schema.name] = error
    if "buses" in fits and ("readings" not in fits or _header(fits["buses"], "bus") != "id"):
        return _checked(settings, fits["buses"])
    by_site = "places" in fits and _header(fits["places"], "place") in _SITE_HEADERS
    if "readings" in fits:
        return Piece(settings, "readings", by_site=by_site, placed="sensors" in fits)
    unread = errors["buses"]
    if isinstance(unread, NoHeader):
        cut = settings.model_copy(update={"columns": DUBLIN_CUT})
        return Piece(cut, "buses") if _is_cut(cut, unread) else Piece(settings, None, str(unread))
    timed = isinstance(unread, MissingColumns) and "time" not in unread.lacking
    if fits and not (timed and _repeats(fits)) and isinstance(unread, MissingColumns):
        return Piece(settings, _static(fits), by_site=by_site)
    return Piece(settings, None, str(min(errors.values(), key=_distance)))


def _header(raw: Raw, name: str) -> str:
    return key(raw.fields[name].header) if name in raw.fields else ""


def _distance(error: UserError) -> int:
    """Any other fault than a missing column means that the file was taken for that table."""
    return len(error.lacking) if isinstance(error, MissingColumns) else 0


def _checked(settings: TableSettings, raw: Raw) -> Piece:
    if raw.notes.get("header", "").startswith("none") and not _mostly_buses(settings, raw):
        return Piece(settings, None, f"{Path(str(settings.path)).name}: {_NOT_THE_EXPORT}")
    return Piece(settings, "buses")


_NOT_THE_EXPORT = (
    "there is no header, and its 15 columns are not those of Dublin's export. "
    'Name them with columns = ["time", ...].'
)


def _mostly_buses(settings: TableSettings, raw: Raw) -> bool:
    with suppress(UserError):
        block = Converter(BUSES, settings.model_copy(update={"day_first": True})).convert(raw, "")
        return len(block.rows) > len(block.rejected)
    return False


def _is_cut(settings: TableSettings, headless: NoHeader) -> bool:
    """Its flags and degrees are in their places, and only the bus column tells the rows apart."""
    if any(len(row) != len(DUBLIN_CUT) for row in headless.rows):
        return False
    raw = preview(settings, BUSES)
    if raw is None or not _mostly_buses(settings, raw):
        return False
    rows = raw.frame.select(
        pl.col("lon", "lat", "delay").cast(pl.Float64, strict=False), "time", "bus"
    )
    in_dublin = rows["lon"].is_between(-7, -5.5) & rows["lat"].is_between(52.5, 54)
    return in_dublin.sum() > 0.9 * len(rows) and rows.n_unique(["time", "bus"]) > 0.9 * len(rows)


def _repeats(fits: dict[str, Raw]) -> bool:
    """A list names each thing about once, and a stream again and again."""
    name, raw = next(iter(fits.items()))
    column = next(c for c in (name.removesuffix("s"), "site") if c in raw.frame)
    return "detector" not in raw.frame and raw.frame[column].n_unique() < 0.8 * len(raw.frame)


def _static(fits: dict[str, Raw]) -> str:
    def says(schema: Schema) -> bool:
        raw = fits.get(schema.name)
        return raw is not None and _header(raw, schema.columns[0].name) not in _EITHER

    if "sensors" not in fits:
        return "places"
    if fits["sensors"].fields.keys() & {"max_flow", "max_count"} or says(SENSORS):
        return "sensors"
    return "places" if says(PLACES) else SITES
