"""A straight road from west to east, whose buses lose a known time in its jams.

A bus sets out each way every four minutes from 07:00 to 10:00, and reports every 20 s. Lines 7 and
15 take turns. A jam is (day, eastbound, from metres, to metres, first hour, last hour).
"""

from tests.flows.cities import run, write_city

MONDAY = 1_372_636_800  # 1 July 2013, 00:00 UTC
LENGTH, FREE, CRAWL = 4000, 10, 2
PER_DEGREE = 111_195 * 0.6018  # at 53° N
PLACES = [
    {"place": "west", "metres": 1200, "name": "O'CONNELL_ST @ West Rd"},
    {"place": "middle", "metres": 1500, "name": "Middle Quay"},
    {"place": "east", "metres": 1800, "name": "East Gate"},
    {"place": "far", "metres": 3000, "name": "Far Cross"},
]


def morning(day, eastbound=True):
    return day, eastbound, 1100, 1900, 8, 9


def lon(metres):
    return round(-6 + metres / PER_DEGREE, 6)


def journey(day, start, eastbound, jams):
    """Return the metres from the west at each second, and whether the bus crawls then."""
    track, here = [], 0
    while here < LENGTH:
        at, hour = here if eastbound else LENGTH - here, (start + len(track)) / 3600
        slow = any(
            (d, way) == (day, eastbound) and a <= at < b and first <= hour < last
            for d, way, a, b, first, last in jams
        )
        track.append((at, slow))
        here += CRAWL if slow else FREE
    return track


def write_road(folder, days, jams, **settings):
    """Return the settings' path, and the minutes that all buses lost."""
    reports, lost = [], 0
    for day in days:
        for n, start in enumerate(range(7 * 3600, 10 * 3600, 241)):
            for eastbound in (True, False):
                track = journey(day, start, eastbound, jams)
                lost += len(track) - LENGTH // FREE
                reports += [
                    {
                        "time": (MONDAY + 86400 * day + start + 20 * step) * 10**6,
                        **{"bus": f"{eastbound:d}-{n % 9}", "lon": lon(at), "lat": 53.0},
                        **{"line": ("7", "15")[n % 2], "pattern": f"{eastbound:d}-{n}"},
                        **{"congestion": int(slow), "delay": 400 * (n % 2) + 1},
                    }
                    for step, (at, slow) in enumerate(track[::20])
                ]
    places = [
        {"place": it["place"], "lon": lon(it["metres"]), "lat": 53.0, "name": it["name"]}
        for it in PLACES
    ]
    city = sorted(reports, key=lambda row: row["time"]), None, None, places
    return write_city(folder, city, **{"report": True, **settings}), lost / 60


def run_road(folder, days, jams, **settings):
    return run(write_road(folder, days, jams, **settings)[0], folder / "out")
