"""`is_in(*values)` may be given a set, and a job must still resume in another process."""

from operators import col, inertia, initiated_at, source
from operators.graph.identity import fingerprint


def mark(*values):
    reports = source("reports", per="bus", line=str)
    return fingerprint(inertia("chosen", initiated_at(reports, col("line").is_in(*values))))


def test_the_values_count_and_their_order_does_not():
    assert mark("46A", "15", "7") == mark("7", "46A", "15") != mark("7", "46A", "16")


def test_the_text_by_which_format_1_named_steps_is_as_written():
    line = col("line")
    assert str(line.is_in("b", "a")) == str((line == "b") | (line == "a"))
