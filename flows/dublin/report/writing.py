"""The page and the episodes of a finished run, from its folder alone."""

from pathlib import Path
from typing import Any

import polars as pl

from flows.dublin.report import episodes
from flows.dublin.report.contents import COUNTS, contents, page
from flows.dublin.report.dropped import Dropped
from flows.dublin.report.findings import Findings
from flows.dublin.report.recording import FINISHED, PAGE, load
from liffey.errors import UserError
from liffey.report.document import json_text
from liffey.report.recent import NO_INTERVALS, Recent, intervals_in
from liffey.results.formats import damaged, microseconds
from liffey.results.reading import read
from liffey.results.totals import Summary
from liffey.storage.names import DETAILS, INTERVALS, SUMMARY
from liffey.storage.partial import write_whole
from operators.columns.rows import NEVER

MOST_INTERVALS = 1_000_000
_NEEDED = {"first_time", "last_time", *COUNTS}


def rewrite(folder: Path) -> Path:
    write(folder, *finished_run(folder))
    return folder / PAGE


def finished_run(folder: Path) -> tuple[dict[str, Any], Summary]:
    summary = read(folder).summary
    if summary.get("application") != "flows.dublin_flow" and not (folder / FINISHED).exists():
        raise UserError(
            f"{folder} has the results of {summary.get('application')}, and only a city has a "
            "page. Open them with liffey.read, or give the folder of a `liffey run`."
        )
    if not (isinstance(summary.get("files"), list) and summary.keys() >= _NEEDED):
        raise damaged(folder / SUMMARY, ValueError())
    for name in summary["files"]:
        if name.endswith(INTERVALS) and not (folder / name).exists():
            raise UserError(f"{folder / name} is missing. Restore the file, or run again.")
    return load(folder / FINISHED), summary


def write(folder: Path, city: dict[str, Any], summary: Summary) -> list[str]:
    """Write the files, and return their names."""
    data, found, whole = gather(folder, city, summary)
    files = {PAGE: page(json_text(data))}
    if "congestion" in city["fluents"]:
        files |= episodes.files(found, whole)
    for name, content in files.items():
        write_whole(folder / name, content)
    return list(files)


def gather(
    folder: Path, city: dict[str, Any], summary: Summary
) -> tuple[dict[str, Any], pl.DataFrame, Findings]:
    """Return the page's contents, all the episodes, and what those were made of."""
    recent, needed, starts = Recent(MOST_INTERVALS), [NO_INTERVALS], []
    for name in (INTERVALS, DETAILS + INTERVALS):
        for intervals in intervals_in(folder / name) if name in summary["files"] else ():
            recent.add(intervals)
            starts += intervals["start"].bottom_k(1).to_list()
            needed.append(intervals.filter(pl.col("fluent").is_in(episodes.NEEDED)))
    span = pl.DataFrame(
        {"time": [summary["first_time"], summary["last_time"]]}, {"time": pl.String}
    )
    first, until = span.select(microseconds(pl.col("time")).fill_null(0)).to_series()
    latest = Findings(city, recent.intervals(), recent.since, until)
    whole = Findings(city, pl.concat(needed), NEVER, until)
    found, dropped = episodes.episodes(whole, latest), Dropped(folder)
    dropped.update()
    # Rules may date an interval back to before the first row.
    return contents(latest, min([first, *starts]), found, dropped, summary), found, whole
