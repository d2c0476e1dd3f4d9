"""`liffey check`: how every input will be read, and whether they fit together."""

import re
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bytewax.inputs import FixedPartitionedSource

from flows.dublin.application import CityApplication
from flows.dublin.city.tables import BUSES, PLACES, READINGS, SENSORS
from flows.dublin.onboarding.survey import Survey
from flows.dublin.plausibility import Plausibility
from flows.dublin.plausibility.times import between
from flows.dublin.settings import load_settings
from liffey.clock.inputs import Files
from liffey.errors import UserError
from liffey.formats.schema import Block
from liffey.formats.tables import TableSettings, list_files, source_names
from liffey.runtime.failures import without_panics
from liffey.sources import StreamSettings

PATIENCE = 5.0
"""Seconds for which a live source's first rows are waited for."""

_Lines = list[tuple[str, str]]


@without_panics()
def check(application: CityApplication, config: Path, overrides: Sequence[str] = ()) -> str:
    """Read all of every file, and the first rows of a live source, but run no rule."""
    settings = load_settings(config, overrides=overrides)
    job = application.configured(settings)
    tables, review = job.city.tables, job.plausibility
    sections: dict[str, _Lines] = {}
    arrivals: dict[bool, str] = {}
    for schema in BUSES, READINGS, SENSORS, PLACES:
        name, survey = schema.name, Survey(schema)
        if (section := getattr(settings, name)) is None:
            continue
        source = job.inputs.get(name)
        blocks: Iterable[Block]
        if isinstance(source, FixedPartitionedSource):
            lines, blocks = _live(section, source)
        else:
            lines, blocks = [_files(section)], source.read(None) if source else [tables[name]]
        for block in blocks:
            survey.add(block)
            if source:
                review.see(name, block)
        if isinstance(source, Files):
            arrivals = survey.arrivals | arrivals
        if blocks:
            lines += survey.lines()
        sections[name] = lines + _extent(name, review)
    if len(arrivals) > 1:
        raise UserError(
            f"{arrivals[True]} has an arrival column and {arrivals[False]} has none. Give every "
            'file one, or ignore it with rename = { arrival = "" }.'
        )
    live = not all(isinstance(source, Files) for source in job.inputs.values())
    timing = f"window {settings.window:g} s, step {settings.step:g} s"
    kind = "history: every row counts, in any order"
    if live or True in arrivals or settings.speed:
        kind = f"{'live' if live else 'a replay'}, with {timing}"
    run = [("run", kind), ("rules", settings.rules), ("fluents", ", ".join(job.reported))]
    parts = [_table(f"[{name}]", lines) for name, lines in sections.items()]
    found = [finding.message for finding in review.findings(whole=not live)]
    notes = [f"Note: {printable(note)}" for note in found]
    ending = [*review.cannot_show(), *(notes or ["No conflict found."])]
    return "\n\n".join([*parts, _table(str(config), run), "\n".join(ending)])


def printable(text: str) -> str:
    """Keep what a file says from moving a terminal's cursor, or ending a comment."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", "?", text)


def _table(title: str, lines: _Lines) -> str:
    rows = (
        textwrap.fill(
            printable(text),
            100,
            initial_indent=f"  {topic:<13} ",
            subsequent_indent=" " * 16,
            break_on_hyphens=False,
        )
        for topic, text in lines
    )
    return "\n".join([title, *rows])


def _files(section: TableSettings) -> tuple[str, str]:
    names = source_names(list_files(section))
    return "files", names[0] if len(names) == 1 else f"{len(names):,}, {names[0]} to {names[-1]}"


def _extent(name: str, review: Plausibility) -> _Lines:
    seen, centres = review.streams.get(name), review.overlap.centres(review.streams.get("buses"))
    lines = [("times", between(seen.span))] if seen and seen.span else []
    if name == "readings" and review.period:
        lines.append(("period", f"a sensor's readings are {review.period:g} s apart"))
    if name in centres:
        lines.append(("around", "lon {:.3f}, lat {:.3f}".format(*centres[name])))
    return lines


def _live(
    section: StreamSettings, source: FixedPartitionedSource[Block, Any]
) -> tuple[_Lines, list[Block]]:
    if section.stdin or section.source:
        what = section.source or "standard input"
        return [("live", f"{what}; not read here, since what is read may be gone for the run")], []
    what = f"following {section.path}"
    if section.kafka:
        what = f"the Kafka topic {section.kafka.topic}"
    elif section.url:
        url = urlsplit(section.url)
        what = f"{url.scheme}://{url.netloc}{url.path}, asked every {section.interval:g} s"
    blocks = _first_blocks(source)
    outcome = "what follows is of its first rows" if blocks else f"no rows came in {PATIENCE:g} s"
    return [("live", f"{what}; {outcome}")], blocks


def _first_blocks(source: FixedPartitionedSource[Block, Any]) -> list[Block]:
    """Wait in a thread, since even listing a source's partitions may take long."""
    blocks: list[Block] = []
    errors: list[Exception] = []
    deadline = time.monotonic() + PATIENCE

    def batches(stack: ExitStack) -> Iterator[list[Block]]:
        parts = [source.build_part("check", name, None) for name in source.list_parts()]
        for part in parts:
            stack.callback(part.close)
        while parts and time.monotonic() < deadline:
            for part in list(parts):
                with suppress(StopIteration):
                    yield list(part.next_batch())
                    continue
                parts.remove(part)
            time.sleep(0.02)

    def read() -> None:
        try:
            with ExitStack() as stack:
                blocks.extend(next(filter(None, batches(stack)), []))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    thread.join(PATIENCE + 1)
    if errors:
        raise errors[0]
    return list(blocks)
