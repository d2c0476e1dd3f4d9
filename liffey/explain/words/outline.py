"""Reasons as a tree, of which only as much is worked out and shown as a person will read."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from liffey.explain.run.inputs import Citation

_LINES = 8
_DEEPEST = 12
_LEVELS = 4
_LONGEST_ROW = 240


@dataclass(eq=False)
class Reason:
    """A sentence, or else an input row. `because` gives the reasons for it, the best first."""

    text: str = ""
    because: Callable[[], Iterable["Reason"]] = tuple
    row: int | Citation | None = None
    about: str = ""
    """The entity that the sentence is `for`, which is left out where it goes without saying."""
    restates: str = ""
    """The fluent whose value the sentence gives, if that is all it does."""
    column: str = ""
    """The column of an event that the sentence accounts for."""
    aside: bool = False
    """Whether only the full answer has it."""
    shown: list["Reason"] = field(default_factory=list)

    def unargued(self) -> "Reason":
        return Reason(self.text, row=self.row, about=self.about)


class Outline:
    """Titled lists of reasons. None is argued twice."""

    def __init__(self) -> None:
        self._sections: list[tuple[str, list[Reason]]] = []
        self._argued: set[str] = set()
        self._levels: dict[str, int] = {}

    def add(
        self,
        title: str,
        reasons: Iterable[Reason],
        *,
        only_new: bool = False,
        levels: int = _LEVELS,
    ) -> None:
        """Follow the first reason down to a row, and the others as far as there is room.

        `levels` of them are left after `shorten`.
        """
        self._levels[title] = levels
        root, said = Reason(because=lambda: reasons), set[object]()
        self._open(root, said)
        old = self._argued | {reason.text for _, shown in self._sections for reason in shown}
        if only_new and all(reason.text in old for reason in root.shown):
            return
        self._descend(root.shown, said, _DEEPEST)
        waiting = deque(root.shown)
        while waiting and len(said) < _LINES:
            reason = waiting.popleft()
            self._open(reason, said)
            waiting.extend(reason.shown)
        if root.shown:
            self._sections.append((title, root.shown))

    def remark(self, sentence: str) -> None:
        self._sections.append((sentence, []))

    def shorten(self) -> bool:
        """Leave out the working, but keep its rows. Say whether there was any."""
        before = sum(len([*_flat(reasons)]) for _, reasons in self._sections)
        for title, reasons in self._sections:
            reasons[:] = _shortened(reasons, self._levels.get(title, 0), True)
        return sum(len([*_flat(reasons)]) for _, reasons in self._sections) < before

    def _descend(self, reasons: list[Reason], said: set[object], depth: int) -> bool:
        """Open reasons until one leads to a row, or to what has been argued. Say if one did."""
        for reason in reasons if depth else ():
            if reason.row is not None or reason.text in self._argued:
                return True
            self._open(reason, said)
            if self._descend(reason.shown, said, depth - 1) or len(said) > 2 * _LINES:
                return True
        return False

    def _open(self, reason: Reason, said: set[object]) -> None:
        because, reason.because = reason.because, tuple
        if reason.text in self._argued:
            return
        for each in because():
            if (name := (each.text, each.row, *(r.row for r in each.shown))) not in said:
                said.add(name)
                reason.shown.append(each)
        if reason.text and reason.shown:
            self._argued.add(reason.text)

    def origins(self) -> set[int]:
        shown = (reason for _, reasons in self._sections for _, _, reason in _flat(reasons))
        return {reason.row for reason in shown if isinstance(reason.row, int)}

    def lines(self, about: str, cited: Mapping[int, Citation]) -> Iterator[str]:
        for title, reasons in self._sections:
            yield from ("", f"{title}{':' if reasons else '.'}")
            for depth, known, reason in _flat(reasons, about):
                row = cited[reason.row] if isinstance(reason.row, int) else reason.row
                text = reason.text
                if known and reason.about == known:
                    whom = rf"(,(?! for {re.escape(known)} from))? for {re.escape(known)}"
                    text = re.sub(rf"{whom}(?=[ ,:;]|$)", "", text)
                yield "  " * depth + (f"> {_quoted(row)}" if row else f"- {text}.")


def _shortened(reasons: list[Reason], levels: int, with_values: bool) -> list[Reason]:
    """Keep so many levels. Of the values behind a sentence, keep only those behind a fluent."""
    kept: list[Reason] = []
    for reason in reasons:
        working = reason.aside or (reason.column and not with_values)
        if reason.row is not None or (levels and not working):
            kept.append(reason)
            reason.shown = _shortened(reason.shown, levels - 1, bool(reason.about))
        elif not any(each.row is not None for each in (*reasons, *kept)):
            kept += [each for _, _, each in _flat(reason.shown) if each.row is not None][:1]
    return kept


def _flat(
    reasons: list[Reason], about: str = "", depth: int = 0
) -> Iterator[tuple[int, str, Reason]]:
    for reason in reasons:
        yield depth, about, reason
        yield from _flat(reason.shown, reason.about or about, depth + 1)


def _quoted(row: Citation) -> str:
    text = row.text if len(row.text) <= _LONGEST_ROW else f"{row.text[:_LONGEST_ROW]}..."
    return f"{row.source}, line {row.line}: {text}"
