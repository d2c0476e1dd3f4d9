"""The page and the analyst's files, from a run's folder alone."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from flows.dublin.report.answers import tables
from flows.dublin.report.answers.answers import Answers, Gathered
from flows.dublin.report.answers.dropped import Dropped
from flows.dublin.report.answers.punctuality import Lines
from flows.dublin.report.contents import Shown, contents, drawn, page
from flows.dublin.report.stored.details import HEARD, ON_LINE, READ
from flows.dublin.report.stored.findings import Findings
from flows.dublin.report.stored.folder import Run
from flows.dublin.report.stored.names import PAGE
from liffey.report.document import json_text
from liffey.report.recent import NO_INTERVALS
from liffey.runtime.process import give_back_memory
from liffey.storage.names import REJECTED
from liffey.storage.partial import write_whole
from operators.columns.rows import NEVER

MOST_INTERVALS = 400_000
"""The page holds so many of the findings, and so many again of all the other fluents."""
_BATCH = 60_000
_UNJUDGED = "no place had a sensor or a bus in service that could tell a queue from free flow"


def write(run: Run) -> list[str]:
    """Write the files, and return their names. The summary learns if no place could be judged."""
    data, answers = gather(run)
    heard = data["fluents"].get(HEARD)
    if heard and not len(answers.episodes) and set(heard["values"]) <= {READ}:
        run.results.summary.get("blind", {}).setdefault("congestion", _UNJUDGED)
    files = {PAGE: page(json_text(data)), **tables.files(answers)}
    for name, content in files.items():
        write_whole(run.results.folder / name, content)
    return list(files)


def answers_of(run: Run) -> Answers:
    with ThreadPoolExecutor(1) as beside:
        speeds = beside.submit(run.survey)
        return _gathered(run, run.intervals()).answers(speeds.result())


def gather(run: Run) -> tuple[dict[str, Any], Answers]:
    """Return the page's contents, and the answers in full."""
    # Arrays and frames release the GIL, so a second core can take the legs, and what needs them.
    with ThreadPoolExecutor(1) as beside:
        speeds = beside.submit(run.survey)
        shown, dropped = Shown(MOST_INTERVALS), Dropped(run.static)
        lines = Lines(Findings(run.city, run.details(ON_LINE), NEVER, run.span[1]))
        gathered = _gathered(run, _showing(run.intervals(), shown), lines)
        answers = beside.submit(lambda: gathered.answers(speeds.result()))
        of_intervals = drawn(run, shown, lines, run.span[1])
        for rows in run.pieces(REJECTED):
            dropped.add(rows)
    give_back_memory()
    return contents(run, of_intervals, answers.result(), dropped), answers.result()


def _showing(pieces: Iterable[pl.DataFrame], shown: Shown) -> Iterator[pl.DataFrame]:
    for piece in pieces:
        shown.add(piece)
        yield piece


def _batches(pieces: Iterable[pl.DataFrame], fluents: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield some fluents' intervals, many at a time: a total costs much, however few it adds."""
    batch = NO_INTERVALS
    for piece in pieces:
        batch = pl.concat([batch, piece.filter(piece["fluent"].is_in(fluents))])
        if len(batch) >= _BATCH:
            yield batch
            batch = NO_INTERVALS
    yield batch


def _gathered(run: Run, pieces: Iterable[pl.DataFrame], *others: Lines) -> Gathered:
    gathered = Gathered(run, run.span[1])
    totals: list[Gathered | Lines] = [gathered, *others]
    for batch in _batches(pieces, [name for each in totals for name in each.reads]):
        for each in totals:
            each.add(batch)
    for earlier in run.baseline:
        gathered.add_baseline(earlier.intervals(), earlier.span[1])
    return gathered
