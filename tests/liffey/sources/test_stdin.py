import gc
import gzip
import json
import tracemalloc

import pytest

from liffey.errors import UserError
from tests.liffey import rig
from tests.liffey.formats.feeds import samples
from tests.liffey.rig import HEADER, lines, tapped, times

ROWS = rig.fleet()


@pytest.fixture
def give(tmp_path, monkeypatch):
    """Reads some bytes as standard input."""

    def give(data, state=None):
        (tmp_path / "in").write_bytes(data.encode() if isinstance(data, str) else data)
        with (tmp_path / "in").open() as file:
            monkeypatch.setattr("sys.stdin", file)
            with tapped(state, path="-") as tap:
                tap.rest()
        return tap

    return give


def test_text_that_was_read_is_freed_without_the_garbage_collector(give):
    wide = HEADER.replace("\n", ",note\n") + lines(row | {"note": "x" * 50_000} for row in ROWS)
    give(HEADER + lines(ROWS))
    gc.disable()
    tracemalloc.start()
    try:
        assert len(give(wide).rows) == len(ROWS)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < len(wide) / 10


@pytest.mark.parametrize(
    "text",
    [
        HEADER + lines(ROWS).rstrip(),
        "\ufeff" + (HEADER + lines(ROWS)).replace("\n", "\r\n"),
        "Buses\n\n" + (HEADER + lines(ROWS)).replace(",", ";").replace(".", ","),
        "\n".join(map(json.dumps, ROWS)),
    ],
    ids=["unended", "windows", "titled", "json"],
)
def test_every_spelling_gives_the_same_rows(give, text):
    tap = give(text)
    assert (tap.rest(), tap.rejected, tap.rows[-1]["lon"]) == (times(ROWS), [], -6.25)


@pytest.mark.parametrize(
    "again",
    [HEADER + lines(ROWS), HEADER + lines(ROWS[9:]), lines(ROWS[9:])],
    ids=["from the start", "the rest", "the rest with no header"],
)
def test_a_resumed_run_takes_only_what_is_new(give, again):
    state = give(HEADER + lines(ROWS[:9])).part.snapshot()
    assert give(again, state).rest() == times(ROWS[9:])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(HEADER.encode()), "zcat"),
        (samples.as_protobuf(samples.vehicle()), "one row to a line"),
        (samples.as_siri(), "one row to a line"),
        (json.dumps(ROWS), "one row to a line"),
        (HEADER.encode("utf-16"), "UTF-16"),
        ("x" * 3_000_000, "limit of 1 MB"),
    ],
    ids=["gzip", "protobuf", "xml", "json", "utf-16", "endless"],
)
def test_what_is_not_lines_is_refused(give, data, message):
    with pytest.raises(UserError, match=message):
        give(data)
