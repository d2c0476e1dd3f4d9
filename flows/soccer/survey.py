"""A look through whole files before they are used.

Other units, another origin or two matches on one clock would each give a few wrong passes and no
error. Here they are allowed for, or refused.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import polars as pl

from flows.soccer.settings import Part, Pitch, Settings
from flows.soccer.tables import POSITIONS
from flows.soccer.tracks import MAX_GAP
from liffey.errors import UserError
from liffey.formats.tables import TableSettings, list_files, read_blocks, source_names
from operators.columns.rows import SECOND

log = logging.getLogger("liffey")

_PARTS: tuple[Part, ...] = ("match", "period")
_LENGTH, _WIDTH = 105.0, 68.0
_TOUCHLINE = 5
"""Metres beyond a line within which people in play are found."""
_FEW = 0.02
"""The share of positions that may be astray without casting doubt on the rest."""
_SIDELINED = 0.1
"""The share that may be on or just beyond the lines. With more, these run through the play."""
_FURTHEST = 500
_ENOUGH = 10
_MOST_OBJECTS = 1000


@dataclass(frozen=True)
class _Found:
    ball: pl.DataFrame
    """The ball's rows, in time order within each match and period."""
    squares: pl.DataFrame
    """The `len` of rows in each square metre `x`, `y`."""
    objects: set[tuple[str, str | None]]
    """Names and teams."""
    per: tuple[Part, ...]


def surveyed(settings: Settings, files: TableSettings) -> Settings:
    """Return the settings with the `pitch` and `per` that the files show, unless they were set."""
    if (found := _look(settings, files)) is None:
        return settings
    where = ", ".join(source_names(list_files(files))[:3])
    _check_ball(found, settings, where)
    _check_teams(found, settings, where)
    shown = {"per": found.per} if "per" not in settings.model_fields_set else {}
    pitch = _pitch(found.squares, settings, where)
    return settings.model_copy(update={**shown, "pitch": pitch})


def _look(settings: Settings, files: TableSettings) -> _Found | None:
    balls, squares = [], []
    objects: set[tuple[str, str | None]] = set()
    columns: set[str] = set()
    for block in read_blocks(files, POSITIONS):
        rows = block.rows
        columns.update(rows.columns)
        team = pl.col("team") if "team" in rows else pl.lit(None, pl.String)
        objects.update(rows.select("object", team).unique().rows())
        if len(objects) > _MOST_OBJECTS:
            raise UserError(
                f"{block.source}: over {_MOST_OBJECTS:,} objects. `object` must name a player or "
                'the ball: set rename = { TheirHeader = "object" } in [positions], or give '
                "fewer matches at once."
            )
        own = [name for name, _ in objects if name.casefold() == settings.ball.casefold()]
        balls.append(rows.filter(pl.col("object").is_in(own)))
        squares.append(rows.group_by(pl.col("x", "y").round()).len())
    if not objects:
        return None
    per = tuple(part for part in _PARTS if part in columns)
    ball = pl.concat(balls, how="diagonal").sort(*per, "time", "x", "y")
    return _Found(ball, pl.concat(squares).group_by("x", "y").sum(), objects, per)


def _check_ball(found: _Found, settings: Settings, where: str) -> None:
    if found.ball.is_empty():
        log.warning(
            "%s: no object is called %r, so there is no pass. Name the ball with --set ball=NAME. "
            "The objects are %s.",
            *(where, settings.ball, _listed(name for name, _ in found.objects)),
        )
    moves = pl.col("time", "x", "y").diff().name.prefix("d")
    steps = found.ball.with_columns(moves.over(found.per) if found.per else moves)
    apart = steps.filter(pl.col("dtime") == 0, pl.col("dx") ** 2 + pl.col("dy") ** 2 > 1)
    if len(apart) > max(_ENOUGH, _FEW * len(steps)):
        raise UserError(
            f"{where}: the ball is in two places at {apart['time'][0] / SECOND:g} s and at "
            f"{len(apart) - 1:,} other times. If these are several matches or periods, run each "
            "alone, or add a `match` or `period` column. If times were rounded, keep the fractions."
        )
    gaps = steps["dtime"].filter(steps["dtime"] > 0)
    if len(gaps) > _ENOUGH and (least := gaps.sort()[len(gaps) // 2]) >= MAX_GAP:
        raise UserError(
            f"{where}: the ball is seen every {least / SECOND:g} s, and passes need more than one "
            "sample a second. `time` is in seconds: divide frame numbers by the frame rate, or "
            "head a column of milliseconds `time_ms`."
        )


def _check_teams(found: _Found, settings: Settings, where: str) -> None:
    people = [each for each in found.objects if each[0].casefold() != settings.ball.casefold()]
    if any(team for _, team in people) and (loose := [name for name, team in people if not team]):
        log.warning(
            "%s: rows of %s have no team, and count as everyone's team-mate. Fill it in, or leave "
            "out those who do not play.",
            *(where, _listed(loose)),
        )


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    return ", ".join(repr(name[:30]) for name in ordered[:30]) + " and more" * (len(ordered) > 30)


def _pitch(squares: pl.DataFrame, settings: Settings, where: str) -> Pitch:
    """Return the first usual placing of a pitch that holds the positions."""

    def holds(pitch: Pitch, margin: float = _TOUCHLINE, but: float = _FEW) -> bool:
        left, top, right, bottom = pitch
        inside = squares.filter(
            pl.col("x").is_between(left - margin, right + margin),
            pl.col("y").is_between(top - margin, bottom + margin),
        )
        return int(inside["len"].sum()) >= (1 - but) * int(squares["len"].sum())

    x, y = squares["x"].sort(), squares["y"].sort()
    extent = (x[0], y[0], x[-1], y[-1])
    seen = f"x runs from {x[0]:g} to {x[-1]:g} and y from {y[0]:g} to {y[-1]:g}"
    if "pitch" in settings.model_fields_set:
        if not holds(settings.pitch):
            log.warning("%s: %s, well outside `pitch`, where no pass counts.", where, seen)
        return settings.pitch
    if holds((-1, -1, 1, 1), 0) or not holds((0, 0, 0, 0), _FURTHEST):
        raise UserError(
            f"{where}: {seen}, which is not a pitch in metres. Convert them, or head the columns "
            "`x_cm` and `y_cm` or `x_mm` and `y_mm`. If they are metres, give the lines with "
            '--set "pitch=[least x, least y, greatest x, greatest y]".'
        )
    # The origin is a corner or the centre spot, and either axis may be the long one.
    origins = [(0.0, 0.0), (0.5, 0.5), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0), (0.5, 0.0), (0.0, 0.5)]
    for (long, wide), (a, b) in product([(_LENGTH, _WIDTH), (_WIDTH, _LENGTH)], origins):
        pitch = (0 - a * long, 0 - b * wide, (1 - a) * long, (1 - b) * wide)
        if holds(pitch) and holds(pitch, -1, _SIDELINED):
            return pitch
    log.warning(
        "%s: %s, which fits no pitch of 105 by 68 m, so the ball never counts as out. Give the "
        'lines with --set "pitch=[least x, least y, greatest x, greatest y]".',
        *(where, seen),
    )
    return extent[0] - 1, extent[1] - 1, extent[2] + 1, extent[3] + 1
