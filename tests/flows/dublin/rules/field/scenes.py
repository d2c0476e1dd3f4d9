"""Small cities in which each junction, 2 km from the next, shows one thing. Times are minutes."""

import numpy as np

from tests.flows import cities

START = 1_359_000_000 // 86_400 * 86_400
DEGREES = 1 / 111_195


def stamp(minute):
    return round((START + 60 * minute) * 1e6)


class Scene:
    def __init__(self):
        self.buses, self.readings, self.sensors, self.places = [], [], [], {}
        self.rng = np.random.default_rng(0)

    def at(self, place, metres=0):
        lon = self.places.setdefault(place, 2000 * DEGREES * len(self.places))
        return {"lon": 1 + lon, "lat": 1 + metres * DEGREES}

    def sensor(self, place, name, values, maximum=168):
        """`values` has (count, occupancy[, speed]) for each period, or None if nothing is sent."""
        self.sensors.append({"sensor": name, **self.at(place), "max_count": maximum})
        self.readings += [
            {"time": stamp(6 * n), "sensor": name, "count": value[0], "occupancy": value[1]}
            | {"speed": value[2] if len(value) > 2 else None}
            for n, value in enumerate(values, 1)
            if value
        ]

    def traffic(self, periods, count=80, occupancy=20):
        """Healthy readings about a level."""
        return [
            (
                self.rng.poisson(count),
                occupancy and round(occupancy * self.rng.uniform(0.9, 1.1), 1),
            )
            for _ in range(periods)
        ]

    def bus(self, place, name, *spells, start=0, metres=-650):
        """Drive north through spells of (minutes, m/s, fields). Timetabled speed is 6 m/s."""
        now, delay = start, 30
        for minutes, speed, fields in spells:
            for _ in range(round(3 * minutes)):
                now, metres, delay = now + 1 / 3, metres + 20 * speed, delay + 20 - 20 * speed / 6
                row = {"time": stamp(now), "bus": name, **self.at(place, metres), "line": name}
                row |= {"pattern": "out", "delay": round(delay), "congestion": 0, "at_stop": 0}
                self.buses.append(row | (fields(row) if callable(fields) else fields))

    def run(self, folder, **settings):
        places = [{"place": place, **self.at(place)} for place in self.places]
        tables = [rows or None for rows in (self.buses, self.readings, self.sensors, places)]
        config = cities.write_city(folder, tables, **{"rules": "field", **settings})
        return Found(cities.run(config, folder / "out"))


class Found:
    def __init__(self, out):
        self.out, self.rows = out, cities.intervals(out)

    def spans(self, fluent, entity):
        """Return (value, start, end) in minutes."""
        return sorted(
            (
                (value, *(time and round(time / 6e7 - START / 60, 1) for time in (start, end)))
                for name, about, value, start, end in self.rows
                if (name, about) == (fluent, entity)
            ),
            key=lambda span: span[1],
        )

    def values(self, fluent, entity):
        return {span[0] for span in self.spans(fluent, entity)}

    def entities(self, fluent):
        return {row[1] for row in self.rows if row[0] == fluent}
