"""What was left out: columns that the rules need, and rows that could not be used."""

import re
from collections.abc import Iterator, Mapping

from flows.dublin.plausibility.evidence import Evidence
from flows.dublin.plausibility.finding import Finding, advice
from liffey.formats.schema import Block
from liffey.formats.settings import TableSettings

_NEEDED = {
    "buses": {
        "delay": r"^(?!.*headway).*(delay|deviat|adheren|late\b|punctual|versp|retard)",
        "trip": r"trip(?!.*(start|type|seq|head|stat|rel|route|dir|dist|date|time))",
    },
    "readings": {
        "occupancy": r"occ(?!ur)|ocupa|beleg|taux",
        "speed": r"^(?!.*(limit|max|min|free)).*(speed|spd|veloc|vitesse|geschw|mph|km.?h)",
    },
}
_SURELY_OCCUPANCY = re.compile(r"(?i)(?!.*(max|min|stat|qual|valid|flag|dev|err)).*occupanc")
_USES = {
    "delay": "punctuality needs",
    "trip": "the timetable needs",
    "occupancy": "tells a jam from an empty road",
    "speed": "tells a jam from an empty road",
}


def of_stream(seen: Evidence, section: TableSettings) -> Iterator[Finding]:
    name, tally = seen.stream, seen.tally
    for topic, note in seen.notes.items():
        if topic.startswith("doubt "):
            yield Finding(topic.removeprefix("doubt ").replace(" ", "_"), name, note)
    for column, pattern in _NEEDED[name].items():
        if seen.header(column) or column in seen.ranges or (column == "trip" and not section.gtfs):
            continue
        left = (h for h in seen.ignored if h not in section.rename and re.search(pattern, h, re.I))
        if header := next(left, None):
            remedy = {"rename": {header: column}}
            yield Finding(
                f"ignored_{column}",
                name,
                f"The {name} have no {column}, which {_USES[column]}, but the column {header} is "
                f'ignored. If it is the {column}, {advice(name, remedy)}. If not, rename it to "".',
                (remedy,),
                settled=bool(_SURELY_OCCUPANCY.match(header)) and column == "occupancy",
            )
    if tally.bad >= 5 and tally.bad > tally.good / 10 and not section.missing:
        ((count, source, line, reason),) = tally.commonest(1)
        yield Finding(
            "rows_rejected",
            name,
            f"{tally.bad:,} of the {tally.good + tally.bad:,} rows of [{name}] are unusable and "
            f"left out; {count:,} are like {source}, line {line}: {reason}.",
        )


def of_tables(tables: Mapping[str, Block]) -> Iterator[Finding]:
    said = set()
    for name, table in tables.items():
        if count := len(table.rejected):
            line, reason, _, source = table.rejected.row(0)
            # One file may serve as both tables.
            if (source, line, count) not in said:
                rows = f"{count:,} rows of [{name}] were" if count > 1 else f"1 row of [{name}] was"
                yield Finding(
                    "rows_left_out",
                    name,
                    f"{rows} left out ({source}, line {line}: {reason}). Nothing is known of a "
                    f"{name[:-1]} that has no other row.",
                )
            said.add((source, line, count))
        elif not len(table.rows):
            yield Finding("empty", name, f"[{name}] has no rows. Fill it, or remove it.")
