"""Findings as a few plain sentences that can be pasted into an email. They name no rule."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from flows.dublin.report.answers.landmarks import compass, in_order
from flows.dublin.report.answers.usual import KINDS
from flows.dublin.rules.field.faults import FAULTS, Fault
from operators.columns.rows import SECOND

MOST_WORDS = 90
_LONGEST_NAME, _MOST_LINES = 14, 3
_EPOCH = datetime(1970, 1, 1, tzinfo=ZoneInfo("UTC"))
_FAULTS = {
    **FAULTS,
    "noisy_scats": Fault("not trusted", "Its readings did not fit those of its neighbours."),
    "noisy_bus": Fault("not trusted", "Its reports did not fit what other sources showed."),
}

Row = Mapping[str, Any]


class Words:
    """Times on a city's clock. They are given in microseconds."""

    def __init__(self, zone: str) -> None:
        self._zone = ZoneInfo(zone)

    def local(self, time: int) -> datetime:
        return (_EPOCH + timedelta(microseconds=time)).astimezone(self._zone)

    def at(self, time: int) -> str:
        local = self.local(time)
        return f"{local:%H:%M on %A} {local.day} {local:%B %Y}"

    def between(self, start: int, end: int) -> str:
        first = self.local(start)
        begun = f"{first:%H:%M}" if first.date() == self.local(end).date() else self.at(start)
        return f"from {begun} to {self.at(end)}"


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def length(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    if seconds < 6 * 3600:
        return count(round(seconds / 60), "minute")
    return (
        count(round(seconds / 3600), "hour")
        if seconds < 72 * 3600
        else f"{seconds / 86400:.0f} days"
    )


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def shortened(text: str, most: int = _LONGEST_NAME) -> str:
    words = text.split()
    return " ".join(words[:most]) + ("..." if words[most:] else "")


def paragraph(*sentences: str | None) -> str:
    """Join sentences, leaving out any that would take them past `MOST_WORDS`."""
    kept: list[str] = []
    for words in (sentence.split() for sentence in sentences if sentence):
        if len(kept) + len(words) <= MOST_WORDS:
            kept += words
    return " ".join(kept)


def episode_brief(episode: Row, words: Words) -> str:
    """`episode` has the columns of `Survey.passed`, and the worst of its sensors' readings."""
    name, minutes = shortened(episode["name"] or episode["place"]), episode["congested"] / SECOND
    start, end, sources = episode["start"], episode["end"], episode["sources"] or ""
    when = f"since {words.at(start)}" if episode["open"] else words.between(start, end)
    gaps = ", with short breaks" if episode["intervals"] > 1 else ""
    verb = "had been" if episode["open"] else "was"
    return paragraph(
        f"{name} {verb} congested for {length(minutes)}{gaps}, {when}.",
        passed(episode) or ("Buses reported it." if "buses" in sources else None),
        _sensed(episode) or ("Road sensors reported it." if "sensors" in sources else None),
        "It had not cleared when the data ended." if episode["open"] else None,
        _compared(episode),
    )


def passed(buses: Row) -> str | None:
    """Say how fast the buses went, from a row of `Survey.passed`."""
    if not buses["buses"]:
        return None
    lines = [shortened(line, 2) for line in in_order(buses["lines"])]
    more = [count(len(lines) - _MOST_LINES, "other")] if lines[_MOST_LINES:] else []
    on = f" on line{'s' * (len(lines) > 1)} {listed(lines[:_MOST_LINES] + more)}" if lines else ""
    speed, each = 3.6 * buses["metres"] / buses["seconds"], buses["lost"] / buses["buses"]
    text = f"{count(buses['buses'], 'bus', 'buses')}{on} passed it"
    text += f" heading {compass(buses['bearing'])} at {speed:.0f} km/h"
    if buses["unknown"]:
        return f"{text}."
    clear = 3.6 * buses["metres"] / max(buses["seconds"] - buses["lost"], 1)
    lost = f", and lost {length(each)}{' each' * (buses['buses'] > 1)}" if each >= 30 else ""
    return f"{text}, against {clear:.0f} km/h when it is clear{lost}."


def _sensed(episode: Row) -> str | None:
    if not episode["sensors"]:
        return None
    measured = _measured(episode, "the worst" if episode["sensors"] > 1 else "it")
    return (
        f"{count(episode['sensors'], 'road sensor')} saw it{f': {measured}' if measured else ''}."
    )


def _measured(read: Row, subject: str) -> str | None:
    facts = []
    if read["speed"] is not None:
        facts.append(f"measured {read['speed']:.0f} km/h")
    if read["occupancy"] is not None:
        facts.append(f"was covered {read['occupancy']:.0f}% of the time")
    if read["count"] is not None and len(facts) < 2:
        facts.append(f"counted {count(round(read['count']), 'vehicle')} a reading")
    return f"{subject} {listed(facts)}" if facts else None


def _compared(episode: Row) -> str:
    days = f"{episode['like_slow']} of {episode['like']} other {KINDS[episode['kind']]}s"
    return {
        "always slow": "It is slow there most of the day.",
        "usual at this time": f"That is usual: it happened at that time on {days}.",
        "worse than usual": f"That is worse than usual: it happened at that time on {days}.",
    }.get(episode["usual"], "There are too few similar days to say whether that is usual.")


def fault_words(value: str) -> str:
    return _FAULTS[value].words if value in _FAULTS else value.replace("_", " ")


def evidence_of(fault: Row, words: Words) -> str:
    """`fault` is a source's latest spell, with the means of what it read then."""
    start, end, measured = fault["start"], fault["end"], _measured(fault, "it")
    when = f"since {words.at(start)}" if fault["ongoing"] else words.between(start, end)
    lasted = "has lasted" if fault["ongoing"] else "lasted"
    return paragraph(
        _FAULTS[fault["value"]].evidence if fault["value"] in _FAULTS else None,
        f"{'The latest spell' if fault['spells'] > 1 else 'That'} {lasted} "
        f"{length((end - start) / SECOND)}, {when}.",
        measured and f"Over {count(fault['readings'], 'reading')} then, {measured}.",
    )
