"""`liffey explain --brief`: a few sentences for an email, from the results alone."""

from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from flows.dublin.report.answers import sentences
from flows.dublin.report.answers.answers import Answers
from flows.dublin.report.answers.equipment import FLUENTS
from flows.dublin.report.answers.sentences import Words, length, paragraph, shortened
from flows.dublin.report.stored.details import BY_BUSES, HEARD, READ
from flows.dublin.report.stored.findings import Findings
from flows.dublin.report.stored.folder import Run, open_run
from flows.dublin.report.stored.names import FINISHED, LIVE
from flows.dublin.report.writing import answers_of
from liffey.errors import UserError, printable
from liffey.explain import explain
from liffey.explain.run.times import Dates
from liffey.report.recent import NO_INTERVALS
from liffey.report.spans import END, START
from liffey.results.reading import read
from liffey.results.spelling import called
from operators.columns.rows import NEVER, SECOND
from operators.graph.nodes import unknown

_AROUND = 600 * SECOND
_STATES = {
    "scats_reported_congestion": "showing a queue",
    "source_disagreement": "seen differently by the buses and the road sensors",
    "sensor_flow_noise": "contradicting each other",
    "flow": "counting {} traffic",
    "aggregate_count": "counting {} traffic",
    "flow_trend": "counting {} traffic",
    "unusual_flow": "counting unusually {} traffic for the time of day",
    "punctuality": "running {}",
    "line_punctuality": "running {}",
    "driving_style": "being driven in an {} way",
    "driving_quality": "giving a ride of {} quality",
    "learning": "too new for its normal traffic to be known",
    "bunching": "running in bunches",
    "headway_gap": "leaving a long gap between buses",
}
_VALUES = {"punctual": "on time", "non_punctual": "off its timetable"}


def brief(folder: Path, fluent: str, entity: str, time: str) -> str:
    if not any((folder / name).exists() for name in (FINISHED, LIVE)):
        # Another application has only its own words for its fluents.
        verdict = explain(folder, fluent, entity, time).partition("\n\n")[0]
        return shortened(verdict.replace("_", " "), sentences.MOST_WORDS)
    run, name = open_run(read(folder)), fluent.partition("=")[0]
    offered = [each for each in run.city["fluents"] if not each.startswith("report.")]
    if name not in offered:
        raise UserError(f"FLUENT: this run reported {unknown('fluent', name, offered)}")
    words, (first, last) = Words(run.city["timezone"]), run.span
    moment = Dates(ZoneInfo(run.city["timezone"])).asked(time, first, last)
    if moment > last:
        raise UserError(f"TIME {time!r} is after the run's input, which ends at {words.at(last)}.")
    key = run.city["fluents"][name]
    kin = [each for each, its in run.city["fluents"].items() if its == key]
    entity, spans = _about(run, kin, key, entity)
    now = spans.filter(moment > START, moment <= END)
    if name in ("congestion", BY_BUSES):
        text = _of_place(run, answers_of(run), entity, moment, now)
    else:
        text = _of_state(run, name, key, entity, moment, now.filter(fluent=name))
    return printable(text)


def _about(run: Run, fluents: list[str], key: list[str], text: str) -> tuple[str, pl.DataFrame]:
    """Return the entity with this id or name, and its intervals."""
    rows = {"place": run.city["places"], "sensor": run.city["sensors"]}.get("|".join(key), [])
    names = {row[0]: list(filter(None, row[3:])) for row in rows}
    if key == ["place"]:
        names |= run.city.get("aliases", {})
    found = [text] if text in names else called(text, names)
    if len(found) > 1:
        raise UserError(
            f"ENTITY: several are called {text!r}. Give one of {', '.join(found[:10])}."
        )
    entity = found[0] if found else text
    own = pl.col("fluent").is_in(fluents), pl.col("entity") == entity
    spans = pl.concat([NO_INTERVALS, *(piece.filter(own) for piece in run.intervals())])
    if not (found or len(spans)):
        raise UserError(f"ENTITY: this run's results have no {' and '.join(key)} {text!r}.")
    return entity, spans


def _of_place(run: Run, answers: Answers, place: str, moment: int, now: pl.DataFrame) -> str:
    episode = answers.episodes.filter(moment >= START, moment <= END, place=place)
    if len(episode):
        return answers.briefs(episode)[0]
    words = Words(run.city["timezone"])
    where = Findings(run.city, now, NEVER, moment).places.filter(place=place)
    name = shortened(where["name"][0] if len(where) else place)
    spell = where.with_columns(id="place", start=moment - _AROUND, end=moment + _AROUND)
    passed = answers.measured.speeds.passed(spell, run.city["radius"])
    buses = sentences.passed(passed.row(0, named=True)) if len(passed) else None
    heard = sorted(set(now.filter(fluent=HEARD)["value"]))
    judged = [{"sensors": "road sensors"}.get(side, side) for side in heard if side != READ]
    if judged:
        verdict = f"{name} was not congested at {words.at(moment)}, by its {' and '.join(judged)}."
    else:
        verdict = f"It is not known whether {name} was congested at {words.at(moment)}."
    return paragraph(
        verdict,
        "Its sensors were counting, but could not tell a queue from free flow."
        if heard and not judged
        else None,
        "Buses reported a hold-up, but the evidence as a whole did not bear it out."
        if len(now.filter(fluent=BY_BUSES))
        else None,
        buses and f"Within ten minutes of that, {buses}",
    )


def _of_state(
    run: Run, fluent: str, key: list[str], entity: str, moment: int, now: pl.DataFrame
) -> str:
    words, until = Words(run.city["timezone"]), run.span[1]
    who = f"{' and '.join(key).capitalize() if key != ['a', 'b'] else 'Sensors'} {entity}"
    whole = Findings(run.city, now, NEVER, until)
    if (
        key == ["sensor"]
        and (street := whole.sensors.filter(sensor=entity)["name"].drop_nulls()).len()
    ):
        who += f", at {street[0]},"
    elif key == ["place"] and len(named := whole.places.filter(place=entity)):
        who = named["name"][0]
    who, at_fault = shortened(who, 20), fluent in FLUENTS.get(key[0], ())
    state = "at fault" if at_fault else _STATES.get(fluent, fluent.replace("_", " "))
    if not len(now):
        if "{}" in state:
            return f"Nothing of that kind is recorded for {who.rstrip(',')} at {words.at(moment)}."
        return f"{who} was not found to be {state} at {words.at(moment)}."
    span = whole.of(fluent).sort("start", "value").row(-1, named=True)
    value = span["value"]
    if at_fault:
        value = fluent if value == "true" else value
        spell = {**span, "value": value, "ongoing": span["open"], "spells": 1}
        evidence = sentences.evidence_of(
            spell | dict.fromkeys(("count", "occupancy", "speed")), words
        )
        return paragraph(f"{who} was at fault: {sentences.fault_words(value)}.", evidence)
    plain = _VALUES.get(value, shortened(value.replace("_", " ")))
    own = fluent not in _STATES and value != "true"
    state = f"{state} ({plain})" if own else state.replace("{}", plain)
    start, end = span["start"], span["end"]
    return paragraph(
        f"{who} was {state} for {length((end - start) / SECOND)}, {words.between(start, end)}.",
        "That had not ended when the data did." if span["open"] else None,
    )
