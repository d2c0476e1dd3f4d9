"""A finished run's results as data frames."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from liffey.errors import UserError
from liffey.results.formats import unescaped
from liffey.results.published import utc
from liffey.storage.names import SUMMARY

_NEWEST = {"format": 1, "updates_format": 1}
_TIMES = ("query", "start", "end")
_UPDATES = ("query", "op", "fluent", "entity", "value", "start", "end")
_NUMBERS = {
    **dict.fromkeys(("probability", "lon", "lat", "minutes", "congested_minutes"), pl.Float64),
    **dict.fromkeys(("rank", "intervals"), pl.Int64),
}


@dataclass(frozen=True)
class Results:
    """One results folder. Each table is read when it is asked for, as a Polars frame."""

    folder: Path
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {', '.join(self._tables())}>"

    @property
    def intervals(self) -> pl.DataFrame:
        return self.table("intervals")

    @property
    def episodes(self) -> pl.DataFrame:
        local = pl.col("start_local", "end_local")
        return self.table("episodes").with_columns(local.str.to_datetime("%Y-%m-%d %H:%M:%S"))

    @property
    def probabilities(self) -> pl.DataFrame:
        return self.table("probabilities")

    @property
    def passes(self) -> pl.DataFrame:
        return self.table("passes")

    @property
    def rejected(self) -> pl.DataFrame:
        return self.table("rejected").cast({"line": pl.Int64})

    @property
    def updates(self) -> pl.DataFrame:
        return self.table("updates")

    def table(self, name: str) -> pl.DataFrame:
        """Return a table by its file's name, less the extension. Names stay text, even `007`."""
        tables = self._tables()
        if name not in tables:
            raise UserError(f"{self.folder} has no {name}. It has {', '.join(tables)}.")
        path = tables[name]
        try:
            with path.open("rb") as file:
                if path.suffix == ".csv":
                    text = pl.read_csv(file, infer_schema=False)
                    return self._typed(text.with_columns(unescaped(cs.string())))
                schema = dict.fromkeys(_UPDATES, pl.String)
                empty = not path.stat().st_size
                return self._typed(
                    pl.DataFrame(schema=schema) if empty else pl.read_ndjson(file, schema=schema)
                )
        except (OSError, pl.exceptions.PolarsError) as error:
            raise damaged(path, error) from None

    def _tables(self) -> dict[str, Path]:
        paths = sorted(path for path in self.folder.iterdir() if path.suffix in (".csv", ".jsonl"))
        return {path.stem: path for path in paths}

    def _typed(self, text: pl.DataFrame) -> pl.DataFrame:
        times = [pl.col(name) for name in _TIMES if name in text]
        # An application with a clock of its own reports numbers, in the summary as in its tables.
        match self.summary.get("first_time"):
            case int():
                times = [time.cast(pl.Int64) for time in times]
            case float():
                times = [time.cast(pl.Float64) for time in times]
            case _:
                times = [utc(microseconds(time)) for time in times]
        numbers = [pl.col(name).cast(kind) for name, kind in _NUMBERS.items() if name in text]
        return text.with_columns(*times, *numbers)


def read(folder: Path | str) -> Results:
    """Open the results that a finished run left in a folder."""
    folder = Path(folder)
    path = folder / SUMMARY
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the one that a run had as --out.")
    if not path.exists():
        raise UserError(
            f"{folder} has no summary.json, so no run has finished there. "
            "Give the folder that a run had as --out, or wait for the run to end."
        )
    return Results(folder, versioned(path, _NEWEST))


def versioned(path: Path, newest: dict[str, int]) -> dict[str, Any]:
    """Return a JSON file's object, unless a later release wrote it."""
    try:
        found: dict[str, Any] = json.loads(path.read_bytes())
        versions = {"format": found["format"], **found}
        later = [key for key, version in newest.items() if versions.get(key, version) > version]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from None
    for key in later:
        raise UserError(
            f"{path} has {key} {found[key]}, and this Liffey reads up to {newest[key]}. "
            "Upgrade Liffey."
        )
    return found


def microseconds(text: pl.Expr) -> pl.Expr:
    """Read a time as results have it. Apart, its two parts parse three times as fast."""
    whole = text.str.head(19).str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="us", cache=False)
    fraction = text.str.slice(19).str.strip_suffix("Z").cast(pl.Float64, strict=False)
    return whole.cast(pl.Int64) + (fraction.fill_null(0) * 1e6).round().cast(pl.Int64)


def damaged(path: Path, error: Exception) -> UserError:
    why = error.strerror if isinstance(error, OSError) else "it is not as Liffey wrote it"
    return UserError(f"{path}: cannot read: {why}. Restore the file, or run again.")
