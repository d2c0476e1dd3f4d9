"""The table of positions that is read, and the table of passes that is written."""

import re
from collections.abc import Sequence

import polars as pl

from liffey.formats.schema import Column, Schema
from liffey.results.contents import Table
from operators import Events
from operators.columns.rows import SECOND

_SECONDS = (*((unit, 1.0) for unit in ("s", "sec", "secs", "seconds")), ("ms", 0.001))
_METRES = (
    *((unit, 1.0) for unit in ("m", "metres", "meters")),
    *(("cm", 0.01), ("mm", 0.001), ("yd", 0.9144), ("yards", 0.9144)),
)
_OBJECTS = ("object_id", "player", "player_id", "player_name", "tag", "tag_id", "id", "name")


def _coordinate(axis: str) -> Column:
    synonyms = (f"{axis}_pos", f"pos_{axis}", f"{axis}_position", f"position_{axis}")
    return Column(axis, "number", needed=True, synonyms=synonyms, low=-1e7, high=1e7, units=_METRES)


_UNIT = rf"(?P<unit>[_ ]\(?(?:{'|'.join(unit for unit, _ in _METRES)})\)?)?"
_PAIRS = (
    re.compile(rf"(?P<who>.+?)[_ .](?P<axis>[xy]){_UNIT}", re.IGNORECASE),
    re.compile(rf"(?P<axis>[xy])[_ .](?P<who>.+?){_UNIT}", re.IGNORECASE),
)
_TEAM = re.compile(r"home|away|team[_ ]?[a-z0-9](?=[_ .])", re.IGNORECASE)


def _own_column(header: str) -> tuple[str, dict[str, str]] | None:
    """Tell which coordinate a header such as `home_7_x` or `x_ball` holds, and whose."""
    for pattern in _PAIRS:
        if found := pattern.fullmatch(header.strip()[:200]):
            team = _TEAM.match(found["who"])
            owner = {"object": found["who"], "team": team[0].lower() if team else ""}
            return found["axis"] + (found["unit"] or ""), owner
    return None


POSITIONS = Schema(
    "positions",
    (
        Column(
            "time", "seconds", needed=True, synonyms=("timestamp", "seconds", "t"), units=_SECONDS
        ),
        Column("object", "id", needed=True, synonyms=_OBJECTS),
        Column("team", "id", synonyms=("team_id", "team_name")),
        _coordinate("x"),
        _coordinate("y"),
        Column("match", "id", synonyms=("match_id", "game", "game_id")),
        Column("period", "id", synonyms=("period_id", "half")),
        Column("arrival", "seconds", units=_SECONDS),
    ),
    wide=_own_column,
)


def seconds(micros: pl.Expr) -> pl.Expr:
    return (micros / SECOND).round(3)


def passes_table(passes: Events, per: Sequence[str]) -> Table:
    """Sinks get intervals of `pass`, with the passer as entity and the receiver as value."""
    columns = ("start", "end", "from", "to", "probability", *per)

    def shape(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sort("time", "entity", "start").with_columns(
            start=seconds(pl.col("start")),
            end=seconds(pl.col("time")),
            probability=pl.col("probability").round(4),
        )

    def send(rows: pl.DataFrame) -> pl.DataFrame:
        entity = pl.concat_str(*per, "from", separator="|")
        named = shape(rows).with_columns(fluent=pl.lit("pass"), entity=entity, value="to")
        return named.select("fluent", "entity", "value", "start", "end", "probability")

    return Table(passes, columns, shape, send)
