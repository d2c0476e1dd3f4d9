"""Bytes in any encoding, as chunks of whole UTF-8 lines that end in LF and know their numbers."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from liffey.errors import UserError
from liffey.formats.limits import MAX_LINE, MB
from liffey.formats.opening.files import HEAD, Source

BLOCK_BYTES = 12 * MB
_CACHE = 1 << 18
_BLOCK_LINES = 500_000
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Files that were appended to by two programs have both, which no one encoding can read.
codecs.register_error("liffey-cp1252", _as_windows)


def encoding_of(head: bytes, given: str | None) -> str:
    """Return the encoding that the start of a text shows, else `given`, else UTF-8."""
    start = head[:256]
    if not start.isascii() or b"\0" in start:
        from charset_normalizer import from_bytes

        found = from_bytes(start, cp_isolation=_ENCODINGS, enable_fallback=False).best()
        if found and (found.bom or not (given or found.encoding == "cp1252")):
            given = found.encoding
    return codecs.lookup(given or "utf-8").name.removesuffix("-sig")


def decode(data: bytes, given: str | None) -> str:
    """Return a document, or the start of one, as text."""
    encoding = encoding_of(data, given)
    errors = "liffey-cp1252" if encoding == "utf-8" else "replace"
    return data.decode(encoding, errors).removeprefix("\ufeff")


def _cached(data: bytes) -> Iterator[np.ndarray]:
    """Yield pieces that fit the cache, in which NumPy scans several times faster than `bytes`."""
    array = np.frombuffer(data, np.uint8)
    return (array[at : at + _CACHE] for at in range(0, len(data), _CACHE))


def count_byte(data: bytes, byte: str) -> int:
    return sum(int(np.count_nonzero(piece == ord(byte))) for piece in _cached(data))


def _plain_lines(data: bytes) -> int | None:
    """Count the lines in one pass, if they are ASCII and end in LF."""
    lines = 0
    for piece in _cached(data):
        lines += int(np.count_nonzero(piece == 10))
        if piece.max() > 127:
            return None
    return lines if data.endswith(b"\n") and b"\r" not in data else None


@dataclass(frozen=True)
class Chunk:
    """`count` whole lines, of which the first is line `first` of the source."""

    data: bytes
    first: int
    count: int

    def as_value(self) -> pl.Series:
        return pl.Series("text", [self.data], pl.Binary).cast(pl.String)

    def lines(self) -> pl.Series:
        lines: pl.Series = self.as_value().str.split("\n").item()
        return lines.alias("text").head(self.count)

    def text(self, lines: Sequence[int]) -> list[str]:
        ends = np.flatnonzero(np.frombuffer(b"\n" + self.data, np.uint8) == ord("\n"))
        at = [line - self.first for line in lines]
        return [self.data[ends[i] : ends[i + 1] - 1].decode() for i in at]

    def after(self, line: int) -> "Chunk":
        """Return the chunk without the lines up to `line`."""
        drop = min(line + 1 - self.first, self.count)
        if drop <= 0:
            return self
        return Chunk(self.data.split(b"\n", drop)[-1], self.first + drop, self.count - drop)


def make_chunk(data: bytes, first: int, source: str) -> Chunk:
    """Tidy whole lines that are UTF-8, or nearly so."""
    if (count := _plain_lines(data)) is None:
        if not data.isascii():
            data = data.decode("utf-8", "liffey-cp1252").replace("\ufeff", "").encode()
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if data and not data.endswith(b"\n"):
            data += b"\n"
        count = count_byte(data, "\n")
    start = 0
    while start + MAX_LINE < len(data):
        end = data.rfind(b"\n", start, start + MAX_LINE + 1)
        if end < 0:
            line = first + data.count(b"\n", 0, start)
            raise UserError(
                f"{source}, line {line}: the line is over the limit of {MAX_LINE // MB} MB. "
                "Check that the file is a table with one row to a line."
            )
        start = end + 1
    return Chunk(data, first, count)


def chunks(
    source: Source, encoding: str | None, cut: Callable[[bytes, int], int], size: int | None = None
) -> Iterator[Chunk]:
    """Yield the source in chunks. The first is small and the same whatever `size` is.

    `cut` may move the end of a chunk back from a line end, so as to keep a record whole.
    """
    rest, line = b"", 1
    for piece in _pieces(source, encoding, size or BLOCK_BYTES):
        # A CR at the very end may be half of a CRLF.
        end = piece.rfind(b"\n") + 1
        end = piece.rfind(b"\r", end, -1) + 1 or end
        if not end and len(rest) + len(piece) <= 2 * MAX_LINE:
            rest += piece
            continue
        whole = not rest and end == len(piece)
        data = piece if whole else b"".join((rest, memoryview(piece)[: end or None]))
        keep = cut(data, len(data)) if end else len(data)
        rest = data[keep:] + (piece[end:] if end else b"")
        if keep:
            chunk = make_chunk(data[:keep], line, source.name)
            line += chunk.count
            yield from _bounded(chunk, cut)
    if rest:
        yield make_chunk(rest, line, source.name)


def _bounded(chunk: Chunk, cut: Callable[[bytes, int], int]) -> Iterator[Chunk]:
    """Split a chunk of very short lines, which cost memory by their number."""
    half = 0
    if chunk.count > _BLOCK_LINES:
        half = cut(chunk.data, chunk.data.rfind(b"\n", 0, len(chunk.data) // 2) + 1)
    if not half:
        yield chunk
        return
    count = chunk.data.count(b"\n", 0, half)
    yield from _bounded(Chunk(chunk.data[:half], chunk.first, count), cut)
    yield from _bounded(Chunk(chunk.data[half:], chunk.first + count, chunk.count - count), cut)


def _pieces(source: Source, given: str | None, size: int) -> Iterator[bytes]:
    with source.open() as reader:
        piece = reader.read(HEAD)
        encoding = encoding_of(piece, given)
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            while piece:
                yield piece if encoding == "utf-8" else decoder.decode(piece).encode()
                piece = reader.read(reader.to_line_end(size))
            decoder.decode(b"", final=True)
        except UnicodeError:
            raise UserError(
                f"{source.name}: the text is not {encoding} throughout, or is cut short. "
                "Check the file and the table's encoding setting."
            ) from None


def describe_encoding(head: bytes, given: str | None) -> dict[str, str]:
    if (encoding := encoding_of(head, given)) != "utf-8":
        return {"encoding": encoding}
    if "\ufffd" in head.decode(errors="replace")[:-1]:
        return {"encoding": "not UTF-8, so taken as Windows-1252; set encoding if names look wrong"}
    return {}
