"""Reading a results file a piece at a time, while it may still be growing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs

from liffey.formats.opening.text import count_byte
from liffey.results.formats import damaged, unescaped

_PIECE, _MARK = 2 << 20, 4096


class Tail:
    """Gives each whole record of a CSV or JSON Lines file once, as text. It may not exist yet.

    Without `columns`, a CSV file's header gives them.
    """

    def __init__(self, path: Path, columns: Sequence[str] = ()) -> None:
        self.path, self.schema = path, dict.fromkeys(columns, pl.String)
        self._csv = path.name.removesuffix(".partial").endswith(".csv")
        self._offset, self._mark, self._inode = 0, b"", 0

    @property
    def rewritten(self) -> bool:
        """Whether what was read is gone: a new run has begun, or a resumed one has gone back."""
        if not self._offset:
            return False
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset - len(self._mark))
                found = file.read(len(self._mark))
            return found != self._mark or self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the records that are new."""
        try:
            with self.path.open("rb") as file:
                self._inode, rest = self.path.stat().st_ino, b""
                file.seek(self._offset)
                while piece := file.read(_PIECE):
                    data = rest + piece
                    whole = self._whole(data)
                    data, rest = data[:whole], data[whole:]
                    if data:
                        frame = self._parsed(data)
                        self._offset, self._mark = self._offset + whole, data[-_MARK:]
                        yield frame
        except FileNotFoundError:
            return
        except (OSError, pl.exceptions.PolarsError) as error:
            raise damaged(self.path, error) from None

    def _whole(self, data: bytes) -> int:
        """Return the length of the whole records. In CSV, a quoted line break ends none."""
        end = data.rfind(b"\n") + 1
        quotes = count_byte(data[:end], '"') if self._csv and b'"' in data else 0
        while quotes % 2:
            earlier = data.rfind(b"\n", 0, end - 1) + 1
            quotes, end = quotes - data.count(b'"', earlier, end), earlier
        return end

    def _parsed(self, data: bytes) -> pl.DataFrame:
        if not self._csv:
            return pl.read_ndjson(data, schema=self.schema)
        if not self.schema:
            header = pl.read_csv(data, n_rows=0, infer_schema=False)
            self.schema = dict.fromkeys(header.columns, pl.String)
        frame = pl.read_csv(data, has_header=not self._offset, schema=self.schema)
        return frame.with_columns(unescaped(cs.string())) if b"'" in data else frame
