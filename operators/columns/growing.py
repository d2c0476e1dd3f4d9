"""Rows that grow at their end, without being copied each time."""

import numpy as np

from operators.columns.rows import Array, Column, Ints, Rows, Text

_FEW_ROWS = 4096


class Room:
    """Spare room behind the columns that `extended` last gave. Nothing before that is changed."""

    def __init__(self) -> None:
        self._buffers: dict[int, tuple[Array, Array]] = {}
        """Each column that was given, by its id, with the array that it is the start of."""

    def kept(self, rows: Rows, mask: Array) -> Rows:
        """Return what `Rows.filter` would, with room for as many rows as there were."""
        self._buffers, index = {}, mask.nonzero()[0]
        return rows.take(index, self._with_room if len(index) >= _FEW_ROWS else None)

    def _with_room(self, old: Array, index: Ints) -> Array:
        buffer = np.empty(len(old) + len(old) // 8, old.dtype)
        part = old.take(index, out=buffer[: len(index)], mode="clip")
        self._buffers[id(part)] = part, buffer
        return part

    def extended(self, rows: Rows, more: Rows) -> Rows:
        """Return what `Rows.concat` would."""
        before, self._buffers = self._buffers, {}
        size, total = len(rows), len(rows) + len(more)
        if size < _FEW_ROWS or total > 2 * size:
            return Rows.concat([rows, more])

        def joined(old: Array, new: Array) -> Array:
            buffer = before.pop(id(old), (None, None))[1]
            if buffer is None or len(buffer) < total or new.dtype != old.dtype:
                buffer = np.empty(total + total // 2, np.result_type(old, new))
                buffer[:size] = old
            buffer[size:total] = new
            whole = buffer[:total]
            self._buffers[id(whole)] = whole, buffer
            return whole

        texts: dict[tuple[int, int], Text] = {}
        columns: dict[str, Column] = {}
        for name, old in rows.columns.items():
            if not isinstance(old, Text):
                columns[name] = joined(old, more[name])
                continue
            if (same := (id(old), id(more[name]))) not in texts:
                own, new = Text.unify([old, more[name]])
                texts[same] = Text(joined(own.codes, new.codes), own.names)
            columns[name] = texts[same]
        return type(rows)(columns)
