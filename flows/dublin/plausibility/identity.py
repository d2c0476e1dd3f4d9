"""Does each id stand for one thing? A bus reports again and again, from one place at a time,
and a sensor has one reading at a time."""

import re
from collections.abc import Iterator

import polars as pl

from flows.dublin.plausibility.evidence import Evidence
from flows.dublin.plausibility.finding import Finding, Remedy, advice, some
from liffey.formats.layouts.spellings import FILE
from liffey.formats.schema import LINE
from operators.columns.rows import SECOND
from spatial.sphere import distance

_ENOUGH = 10
_OUTER = re.compile(r"(?i)station|site|junction|intersection|controller|region|location|road|link")
_INNER = re.compile(r"(?i)lane|detector|loop|channel|dir|approach|arm|spur|carril|voie")
_VEHICLE = re.compile(r"(?i)veh(?!icle\W(?!vehicle))|bus|fleet|coach|unit|device|plate|wagen")
_OWNER = re.compile(r"(?i)agenc|operat|compan|carrier|depot|garage")


def _mend(table: str, remedies: list[Remedy], otherwise: str) -> str:
    return advice(table, remedies[0]).replace("set", "Set", 1) + "." if remedies else otherwise


def reports_once(seen: Evidence) -> bool:
    """Say whether hardly any bus or sensor has rows at two times."""
    again = seen.tracks.group_by("id").agg(pl.col("time").first() < pl.col("time").last())["time"]
    return bool(len(again)) and again.sum() <= len(again) // 10


def _readings_at_once(seen: Evidence) -> pl.DataFrame:
    """Count the different readings, `n`, and the `sources` of each sensor's times."""
    rows = seen.tracks
    values = [name for name in ("flow", "count", "occupancy", "speed") if name in rows]
    rows = rows if (rows["time"].diff() == 0).any() else rows.clear()
    different = pl.struct("time", *values).n_unique()
    return rows.group_by("id", "time").agg(n=different, sources=pl.col("source").n_unique())


def _shared(times: pl.DataFrame) -> pl.DataFrame:
    # Lanes are all empty at night, and then look like one row sent twice.
    counts = times.group_by("id").agg(several=(pl.col("n") > 1).sum(), of=pl.len())
    return counts.filter(pl.col("several") >= 2, pl.col("several") > 0.3 * pl.col("of"))


def all_shared(seen: Evidence) -> bool:
    """Say whether every sensor of the sample has several readings at a time."""
    return len(_shared(_readings_at_once(seen))) == seen.tracks["id"].n_unique() > 0


def of_readings(seen: Evidence) -> Iterator[Finding]:
    yield from _once(seen, "sensor", re.compile(f"{_OUTER.pattern}|det|loop|sensor|counter"))
    times = _readings_at_once(seen)
    shared = _shared(times)
    if len(shared):
        own = [header for name in ("site", "detector", "sensor") if (header := seen.header(name))]
        inner = [header for header in seen.ignored if _INNER.search(header)]
        outer = [header for header in seen.ignored if _OUTER.search(header) and header not in inner]
        ids = [[*own, each] for each in inner] + [[each, *own] for each in outer]
        ids += [[*outer[:2], *own, *inner]] if len(ids) > 1 else []
        apart = times.filter(pl.col("n") > 1, pl.col("sources") > 1)
        ids += [[FILE, *own]] if len(apart) and not ids else []
        remedies: list[Remedy] = [{"id": parts} for parts in ids[:8] if own]
        yield Finding(
            "several_readings_at_once",
            "readings",
            f"Some sensors have two or more different readings at each time "
            f"({some(shared['id'])}), so the rules cannot follow them. The rows may be "
            "lanes, or detectors whose numbers repeat at each station. "
            + _mend(
                "readings",
                remedies,
                "Name the columns that together tell them apart, "
                'as in id = ["station", "lane"] in [readings].',
            ),
            tuple(remedies),
            settled=bool(inner or outer),
        )


def _once(seen: Evidence, entity: str, likely: re.Pattern[str]) -> Iterator[Finding]:
    header = seen.header(entity)
    if not header or seen.tally.good < _ENOUGH or not seen.span:
        return
    remedies: list[Remedy] = [{"id": [each]} for each in seen.ignored if likely.search(each)]
    del remedies[4:]
    if reports_once(seen) and seen.span[1] - seen.span[0] > 120 * SECOND:
        yield Finding(
            "reports_once",
            seen.stream,
            f"Nearly every {entity} has only one row, so {header} may number the rows and not the "
            f"{'buses' if entity == 'bus' else 'sensors'}. "
            + _mend(
                seen.stream,
                remedies,
                f'Name the right column with id = ["TheirHeader"] in [{seen.stream}].',
            ),
            tuple(remedies),
            settled=True,
        )
    elif header.lower() == "id" and entity == "bus" and remedies:
        yield Finding(
            "id_may_be_a_row",
            seen.stream,
            f"The column {header} is taken for the bus, and {remedies[0]['id'][0]} is ignored. If "
            f"that one names the vehicle, {advice('buses', remedies[0])}. If not, "
            f"{advice('buses', {'id': [header]})}.",
            tuple(remedies),
        )


def _legs(rows: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Return each bus's pairs of consecutive reports, and whether no vehicle could make the leg."""
    rows = rows.sort("id", *by, "time", "source", LINE)
    before = rows.shift()
    seconds = (rows["time"] - before["time"]) / SECOND
    metres = pl.Series(distance(rows["lon"], rows["lat"], before["lon"], before["lat"]))
    same = (rows["id"] == before["id"]) & (seconds <= 180)
    for name in by:
        same &= rows[name].eq_missing(before[name])
    switch = rows["operator"] != before["operator"] if "operator" in rows else False
    legs = rows.select("id", jump=metres > 300 + 50 * seconds, switch=(metres > 200) & switch)
    return legs.filter(same).group_by("id").agg(pl.col("jump", "switch").sum(), legs=pl.len())


def _most(legs: pl.DataFrame, what: str = "jump") -> set[str]:
    return set(legs.filter(pl.col(what) >= 3, pl.col(what) > 0.3 * pl.col("legs"))["id"])


def of_buses(seen: Evidence) -> Iterator[Finding]:
    yield from _once(seen, "bus", _VEHICLE)
    rows = pl.concat([seen.moments, seen.tracks], how="diagonal_relaxed").unique(
        ["id", "source", LINE]
    )
    if not len(rows):
        return
    legs, own = _legs(rows), seen.header("bus")
    jumping = _most(legs)
    parts = [seen.header("operator"), *filter(_OWNER.search, seen.ignored)]
    settled = True
    if shared := _most(legs, "switch"):
        why, parts = "under two operators at once", parts[:1]
    elif jumping and (shared := jumping - _most(_legs(rows, "source"))):
        why, parts = "in different places at once, in different files", [*parts, FILE]
    elif shared := _two_tracks(rows, jumping) if len(jumping) < len(legs) / 4 else jumping:
        why, settled = "in different places at once", any(parts)
    else:
        return
    remedies: list[Remedy] = [{"id": [part, own]} for part in parts if part and own]
    # Files may differ in their headers, and our names for the columns suit them all.
    ours = "operator" if seen.header("operator") else FILE
    remedies += [{"id": [ours, "bus"]}] if remedies and (ours != FILE or FILE in parts) else []
    if own and not settled:
        remedies = [{"id": [each]} for each in seen.ignored if _VEHICLE.search(each)]
        remedies += [{"id": [own, trip]}] if (trip := seen.header("trip")) else []
    otherwise = 'Name a vehicle by several columns, as in id = ["operator", "bus"] in [buses].'
    yield Finding(
        "shared_id",
        "buses",
        f"Some buses report {why} ({some(shared)}). Several vehicles seem to share each of these "
        "ids, and are judged as one. "
        + _mend("buses", remedies, otherwise if own else "Check the feed's ids."),
        tuple(remedies),
        settled,
    )


def _two_tracks(rows: pl.DataFrame, jumping: set[str]) -> set[str]:
    """Return the buses whose reports make two moving tracks, as a faulty receiver's do not."""
    found = set()
    for bus in sorted(jumping)[:10]:
        own = rows.filter(id=bus).sort("time", "source", LINE).tail(40)
        tracks: list[list[tuple[int, float, float]]] = []
        most = 0
        for time, lon, lat in own.select("time", "lon", "lat").iter_rows():
            live = [track for track in tracks if time - track[-1][0] <= 180 * SECOND]
            away = [float(distance(lon, lat, *track[-1][1:])) for track in live]
            near = [
                t
                for t, m in zip(live, away, strict=True)
                if m < 100 + 30 * (time - t[-1][0]) / SECOND
            ]
            if near:
                near[0].append((time, lon, lat))
            else:
                tracks.append([(time, lon, lat)])
            most = max(most, len(live))
        moving = [t for t in tracks if len(t) > 2 and distance(*t[0][1:], *t[-1][1:]) > 100]
        if most == 2 and len(moving) > 1 and sum(map(len, moving)) > 0.8 * len(own):
            found.add(bus)
    return found
