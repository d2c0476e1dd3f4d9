"""Score a TIDES stop_visits table against a case's truth, and print one line of JSON.

With truth_stops.csv, a visit is matched by service date, trip and stop id; where a trip calls
twice at a stop, the scheduled time tells which call is meant. So trip_stop_sequence may count from
1 (as TIDES has it) or follow the GTFS. If several rows claim one call, the worst counts. A trip's
first stop is left out, because arriving there is only the start of a layover; where both tables
give its departure, that is scored apart. `unmatched` rows are errors only if the truth is complete.

With only withheld_delay.csv.gz (or --delays), each visit's delay is compared with the agency's for
that bus nearest in time, if within 60 s. Coverage is then the share of the agency's reports that
have a visit of that bus within 120 s.

Errors are in seconds; a positive bias is later than the truth. Times without an offset are local.
"""

import argparse
import csv
import gzip
import io
import json
import math
import statistics
import tomllib
import zipfile
from bisect import bisect
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

Row = dict[str, Any]

COLUMNS = (
    "service_date", "trip_id_performed", "trip_stop_sequence", "stop_id", "vehicle_id",
    "schedule_arrival_time", "actual_arrival_time",
)  # fmt: skip


def read(path: Path, times: set[str], zone: ZoneInfo) -> list[Row]:
    """Read a CSV file, with the named columns as seconds since 1970, or None where empty."""
    with (gzip.open if path.suffix == ".gz" else open)(
        path, "rt", encoding="utf-8-sig", newline=""
    ) as file:
        rows: list[Row] = list(csv.DictReader(file))
    for row in rows:
        for name in row.keys() & times:
            moment = datetime.fromisoformat(row[name]) if row[name] else None
            row[name] = moment and moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    return rows


def first_sequences(case: Path) -> dict[str, float]:
    first: dict[str, float] = {}
    with zipfile.ZipFile(case / "gtfs.zip") as feed:
        for row in csv.DictReader(io.TextIOWrapper(feed.open("stop_times.txt"), "utf-8-sig")):
            first[row["trip_id"]] = min(
                int(row["stop_sequence"]), first.get(row["trip_id"], math.inf)
            )
    return first


def summary(found: int, wanted: int, errors: list[float]) -> Row:
    sizes = sorted(map(abs, errors))
    return {
        "wanted": wanted,
        "coverage": round(found / wanted, 3) if wanted else None,
        "median_s": round(statistics.median(sizes), 1) if sizes else None,
        "p90_s": round(sizes[math.ceil(0.9 * len(sizes)) - 1], 1) if sizes else None,
        "bias_s": round(statistics.median(errors), 1) if sizes else None,
    }


def against_stops(visits: list[Row], truth: list[Row], first: dict[str, float]) -> Row:
    calls = defaultdict(list)
    for call in truth:
        call["first"] = int(call["stop_sequence"]) == first[call["trip"]]
        calls[call["date"], call["trip"], call["stop"]].append(call)
    unmatched = 0
    for visit in visits:
        due = visit["schedule_arrival_time"]
        same = calls[visit["service_date"], visit["trip_id_performed"], visit["stop_id"]]
        # The truth may be partial, so the nearest call is not always the same one.
        same = [call for call in same if due is not None and abs(call["scheduled"] - due) <= 90]
        if not same:
            unmatched += 1
            continue
        call = min(same, key=lambda call: abs(call["scheduled"] - due))
        event = "departure" if call["first"] else "arrival"
        if visit.get(f"actual_{event}_time") and call[event]:
            call["error"] = max(
                visit[f"actual_{event}_time"] - call[event], call.get("error", 0), key=abs
            )

    def score(wanted: list[Row]) -> Row:
        errors = [call["error"] for call in wanted if "error" in call]
        return summary(len(errors), len(wanted), errors)

    result = {
        "against": "stops",
        **score([call for call in truth if not call["first"]]),
        "unmatched": unmatched,
    }
    origins = score([call for call in truth if call["first"] and call["departure"]])
    return result | ({"first_departure": origins} if origins["coverage"] else {})


def nearest(series: list[tuple[float, float]], time: float, within: float) -> float | None:
    """Return the value in sorted (time, value) pairs that is nearest to `time`, if near enough."""
    at = bisect(series, (time,))
    near = [
        (abs(t - time), value)
        for t, value in series[max(at - 1, 0) : at + 1]
        if abs(t - time) <= within
    ]
    return min(near)[1] if near else None


def against_delays(visits: list[Row], reports: list[Row]) -> Row:
    ours, theirs = defaultdict(list), defaultdict(list)
    for visit in visits:
        actual, due = visit["actual_arrival_time"], visit["schedule_arrival_time"]
        if actual and due and int(visit["trip_stop_sequence"]) > 1:
            ours[visit["vehicle_id"]].append((actual, actual - due))
    for report in reports:
        theirs[report["bus"]].append((report["time"], float(report["delay"])))
    for series in (*ours.values(), *theirs.values()):
        series.sort()
    pairs = [(delay, nearest(theirs[bus], time, 60)) for bus in ours for time, delay in ours[bus]]
    found = sum(nearest(ours[report["bus"]], report["time"], 120) is not None for report in reports)
    return {
        "against": "delays",
        **summary(found, len(reports), [a - b for a, b in pairs if b is not None]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("case", type=Path)
    parser.add_argument("stop_visits", type=Path)
    parser.add_argument(
        "--delays", action="store_true", help="use the delays even if there are true stops"
    )
    args = parser.parse_args()
    zone = ZoneInfo(tomllib.loads((args.case / "city.toml").read_text())["timezone"])
    visits = read(args.stop_visits, {*COLUMNS[-2:], "actual_departure_time"}, zone)
    if missing := [name for name in COLUMNS if visits and name not in visits[0]]:
        parser.error(f"{args.stop_visits} lacks {', '.join(missing)}")
    if (args.case / "truth_stops.csv").exists() and not args.delays:
        truth = read(args.case / "truth_stops.csv", {"scheduled", "arrival", "departure"}, zone)
        result = against_stops(visits, truth, first_sequences(args.case))
    else:
        result = against_delays(visits, read(args.case / "withheld_delay.csv.gz", {"time"}, zone))
    print(json.dumps({"case": args.case.resolve().name, **result}))


if __name__ == "__main__":
    main()
