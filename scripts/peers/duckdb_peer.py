"""The nine `paper` fluents as hand-written DuckDB SQL: a batch peer for Liffey.

    python -m scripts.peers.duckdb_peer CITY_DIR OUT.csv [--threads N]

CITY_DIR comes from make_city.py, without --max-delay. The script trusts that layout (whole
seconds, numbered buses, one row a source and instant, no bad row) and holds the whole input in
memory. It prints one JSON line.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import duckdb

# An effect is (id, t, v): v numbers the value initiated, or is ended(), which sorts last and wins.
MACROS = """
CREATE MACRO ended() AS 8::TINYINT;
CREATE MACRO forever() AS 4000000000::UINTEGER;
CREATE MACRO band(low, high) AS (CASE WHEN low THEN 1 WHEN high THEN 3 ELSE 2 END)::TINYINT;
CREATE MACRO truth(x) AS (CASE WHEN x THEN 1 ELSE ended() END)::TINYINT;

-- Effects to maximal intervals (t0, t1]. Sorted lists take half the time of lag() over a window.
CREATE MACRO inertia(effects) AS TABLE
  WITH lists AS (SELECT id, list_sort(list(t::BIGINT * 16 + v)) AS keys
                 FROM query_table(effects) GROUP BY id),
  steps AS (SELECT id, unnest(keys) AS key, unnest([0::BIGINT] || keys) AS before FROM lists)
  SELECT id, (key & 15)::TINYINT AS v, (key >> 4)::UINTEGER AS t0,
    lead(t0, 1, forever()) OVER (PARTITION BY id ORDER BY key) AS t1
  FROM steps WHERE key & 15 <> before & 15 QUALIFY v <> ended() AND t0 < t1;

-- Signed weights (id, t0, t1, w) to the maximal intervals over which they add up to `needed`.
CREATE MACRO sweep(spans, needed) AS TABLE
  WITH edges AS (SELECT id, unnest([t0, t1]) AS t, unnest([w, -w]) AS w FROM query_table(spans)),
  sums AS (SELECT id, t, truth(sum(sum(w)) OVER (PARTITION BY id ORDER BY t) >= needed) AS v
           FROM edges GROUP BY id, t)
  FROM inertia(sums);

-- holdsAt as a hash join, which beats ASOF: an interval is listed under each slot that it meets.
CREATE MACRO slot(t) AS t >> 8;
CREATE MACRO slotted(spans) AS TABLE
  SELECT id, t0, t1, unnest(generate_series(slot(t0), slot(least(t1, getvariable('last')))))
    ::UINTEGER AS slot
  FROM query_table(spans);

-- `close` as a hash join: a site is listed under each grid cell that its circle can touch.
CREATE MACRO cell(degrees) AS floor(degrees * 2000)::BIGINT;
CREATE MACRO square(x, y) AS x * 1000000 + y;
CREATE MACRO reach(metres) AS degrees(metres / 6371008.8) * 1.001;
CREATE MACRO gridded(sites) AS TABLE
  SELECT id, lon, lat, cos(radians(lat)) AS coslat, square(x, y) AS square
  FROM query_table(sites),
    generate_series(cell(lon - reach(100) / cos(radians(lat))),
                    cell(lon + reach(100) / cos(radians(lat)))) xs(x),
    generate_series(cell(lat - reach(100)), cell(lat + reach(100))) ys(y);
-- A flat map: over 100 m it is within 2 mm of the great circle at Dublin's latitude.
CREATE MACRO squared(x) AS x * x;
CREATE MACRO close(lon, lat, site, metres) AS
  squared(lat - site.lat) + squared((lon - site.lon) * site.coslat)
    <= squared(degrees(metres / 6371008.8));

CREATE MACRO stamp(t) AS
  strftime(make_timestamp(nullif(t, forever()) * 1000000::BIGINT), '%Y-%m-%dT%H:%M:%SZ');
"""

LOAD = """
CREATE TABLE sensors AS SELECT row_number() OVER (ORDER BY sensor)::INT AS id, sensor AS name, *
  FROM read_csv(getvariable('city') || '/sensors.csv');
CREATE TABLE places AS SELECT dense_rank() OVER (ORDER BY place)::INT AS id, place AS name, *
  FROM read_csv(getvariable('city') || '/places.csv');
CREATE TABLE sensor_grid AS FROM gridded(sensors);
CREATE TABLE place_grid AS FROM gridded(places);

CREATE TABLE readings AS
  SELECT id, (time // 1000000)::UINTEGER AS t, flow,
    band(flow < 0.3 * max_flow, flow >= 0.7 * max_flow) AS flow_level,
    band(count < 0.3 * max_count, count >= 0.7 * max_count) AS count_level
  FROM read_csv(getvariable('city') || '/readings.csv', auto_detect = false, header = true,
    columns = {time: BIGINT, sensor: TEXT, flow: DOUBLE, count: DOUBLE})
  JOIN sensors USING (sensor);

CREATE TABLE buses AS
  SELECT bus, (time // 1000000)::UINTEGER AS t, congestion = 1 AS says, lon, lat,
    band(delay < -60, delay >= 360) AS punctuality
  FROM read_csv(getvariable('city') || '/buses.csv', auto_detect = false, header = false,
    columns = {time: BIGINT, line: TEXT, direction: TEXT, pattern: TEXT, frame: TEXT,
      journey: TEXT, operator: TEXT, congestion: TINYINT, lon: DOUBLE, lat: DOUBLE, delay: INT,
      block: TEXT, bus: INT, stop: TEXT, at_stop: TEXT});
SET VARIABLE last = (SELECT max(t) FROM buses);
"""

RULES = """
CREATE TABLE flow AS WITH e AS (SELECT id, t, flow_level AS v FROM readings) FROM inertia(e);
CREATE TABLE aggregate_count AS
  WITH e AS (SELECT id, t, count_level AS v FROM readings) FROM inertia(e);
CREATE TABLE flow_trend AS
  WITH pairs AS (SELECT id, t, flow, lead(t) OVER w - t AS gap, lead(flow) OVER w AS next
                 FROM readings WINDOW w AS (PARTITION BY id ORDER BY t)),
  e AS (SELECT id, t, band(next < 0.9 * flow, next > 1.1 * flow) AS v
        FROM pairs WHERE gap BETWEEN 180 AND 540)
  FROM inertia(e);

CREATE TABLE neighbours AS
  SELECT row_number() OVER ()::INT AS id, s.id AS a, g.id AS b, s.name || '|' || o.name AS name
  FROM sensors s JOIN sensor_grid g ON g.square = square(cell(s.lon), cell(s.lat)) AND s.id < g.id
  JOIN sensors o ON o.id = g.id WHERE close(s.lon, s.lat, g, 50);
CREATE TABLE sensor_flow_noise AS
  WITH opposed AS (
    SELECT n.id, greatest(a.t0, b.t0) AS t0, least(a.t1, b.t1) AS t1, 1 AS w
    FROM neighbours n JOIN flow_trend a ON a.id = n.a AND a.v <> 2
    JOIN flow_trend b ON b.id = n.b AND b.v = 4 - a.v AND a.t0 < b.t1 AND b.t0 < a.t1)
  FROM sweep(opposed, 1);
CREATE TABLE noisy_scats AS
  WITH s AS (SELECT unnest([a, b]) AS id, t0, t1, 1 AS w
             FROM sensor_flow_noise JOIN neighbours USING (id))
  FROM sweep(s, 1);
CREATE TABLE scats_reported_congestion AS
  WITH s AS (SELECT id, t0, t1, 1 AS w FROM flow WHERE v = 1
             UNION ALL SELECT id, t0, t1, 1 FROM aggregate_count WHERE v = 1
             UNION ALL SELECT id, t0, t1, -1 FROM noisy_scats)
  FROM sweep(s, 2);

CREATE TABLE jams AS FROM slotted(scats_reported_congestion);
CREATE TABLE noisy_bus AS
  WITH near AS (
    SELECT bus, t, says, g.id AS sensor
    FROM buses b JOIN sensor_grid g ON g.square = square(cell(b.lon), cell(b.lat))
    WHERE close(b.lon, b.lat, g, 100)),
  e AS (
    SELECT bus AS id, t, truth(says AND j.id IS NULL) AS v
    FROM near LEFT JOIN jams j ON j.id = sensor AND j.slot = slot(t) AND t0 < t AND t <= t1
    WHERE says OR j.id IS NULL)
  FROM inertia(e);

CREATE TABLE noise AS FROM slotted(noisy_bus);
CREATE TABLE bus_reported_congestion AS
  WITH near AS (
    SELECT bus, t, says, g.id AS place
    FROM buses b JOIN place_grid g ON g.square = square(cell(b.lon), cell(b.lat))
    WHERE close(b.lon, b.lat, g, 100)),
  e AS (
    SELECT place AS id, t, truth(says) AS v
    FROM near ANTI JOIN noise n ON n.id = bus AND n.slot = slot(t) AND t0 < t AND t <= t1)
  FROM inertia(e);

CREATE TABLE punctuality AS
  WITH e AS (SELECT bus AS id, t, punctuality AS v FROM buses) FROM inertia(e);
"""

LEVELS, TRUE = ["low", "average", "high"], ["true"]
FLUENTS = {  # name: (table of entity names, values in the order of their numbers)
    "flow": ("sensors", LEVELS),
    "aggregate_count": ("sensors", LEVELS),
    "flow_trend": ("sensors", ["decreasing", "steady", "increasing"]),
    "sensor_flow_noise": ("neighbours", TRUE),
    "noisy_scats": ("sensors", TRUE),
    "scats_reported_congestion": ("sensors", TRUE),
    "noisy_bus": (None, TRUE),
    "bus_reported_congestion": ("(SELECT DISTINCT id, name FROM places)", TRUE),
    "punctuality": (None, ["early", "punctual", "late"]),
}


def run(city: Path, out: Path, threads: int) -> dict[str, float]:
    began = time.perf_counter()
    db = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False})
    db.execute("SET enable_progress_bar = false")
    db.execute("SET VARIABLE city = ?", [str(city)])
    db.execute(MACROS + LOAD + RULES)
    rows = " UNION ALL ".join(
        f"""SELECT '{fluent}' AS fluent, {"name" if names else "id::TEXT"} AS entity,
              {values}[v] AS value, stamp(t0) AS start, stamp(t1) AS "end"
            FROM {fluent} {f"JOIN {names} USING (id)" if names else ""}"""
        for fluent, (names, values) in FLUENTS.items()
    )
    db.sql(rows).write_csv(str(out), header=True)
    [(events,)] = db.sql("SELECT (SELECT count(*) FROM buses) + count(*) FROM readings").fetchall()
    used = resource.getrusage(resource.RUSAGE_SELF)
    return {
        "events": events,
        "wall_s": round(time.perf_counter() - began, 2),
        "cpu_s": round(used.ru_utime + used.ru_stime, 2),
        "peak_mb": used.ru_maxrss // 1024,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("city", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    print(json.dumps(run(**vars(parser.parse_args()))))
