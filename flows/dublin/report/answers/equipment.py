"""The work list: one row for each sensor or bus that was found at fault."""

import polars as pl

from flows.dublin.report.answers.landmarks import Landmarks
from flows.dublin.report.answers.sentences import Words, evidence_of, fault_words
from flows.dublin.report.stored.findings import Findings
from liffey.report.spans import END, START
from operators.columns.rows import OPEN

FLUENTS = {"sensor": ("faulty_sensor", "noisy_scats"), "bus": ("faulty_bus", "noisy_bus")}
"""For each kind of source: the fluent that names its faults, and that of rules which name none."""
_TOTALS = {
    **dict.fromkeys(("kind", "id", "value"), pl.String),
    **dict.fromkeys(("length", "spells", "first", "start", "end"), pl.Int64),
}


def judges(fluents: dict[str, object]) -> dict[str, str]:
    """Return the fluent by which a run judged each kind of source, if it did."""
    return {
        kind: name for kind, names in FLUENTS.items() for name in names[::-1] if name in fluents
    }


class Faults:
    """Totals for each source and fault, with the `start` and `end` of its latest spell."""

    def __init__(self, fluents: dict[str, object], until: int) -> None:
        self._kinds, self._until = {name: kind for kind, name in judges(fluents).items()}, until
        self._totals = pl.DataFrame(schema=_TOTALS)

    def add(self, intervals: pl.DataFrame) -> None:
        spells = intervals.filter(pl.col("fluent").is_in(list(self._kinds)))
        if len(spells):
            new = spells.select(
                kind=pl.col("fluent").replace(self._kinds),
                id="entity",
                value=pl.when(value="true").then("fluent").otherwise("value"),
                length=END.clip(None, self._until) - START,
                spells=pl.lit(1, pl.Int64),
                first=START,
                start=START,
                end=END,
            )
            self._totals = (
                pl.concat([self._totals, new])
                .group_by("kind", "id", "value")
                .agg(
                    pl.col("length", "spells").sum(), pl.col("first").min(), START.max(), END.max()
                )
            )

    def worst(self) -> pl.DataFrame:
        """Return each source's ongoing fault, or else its longest, with the totals of them all."""
        ongoing = END == OPEN
        ranked = self._totals.sort(ongoing, "length", "value", descending=[True, True, False])
        sources = ranked.group_by("kind", "id").agg(
            pl.col("value", "start", "end").first(),
            pl.col("length", "spells").sum(),
            pl.col("first").min(),
            others=pl.col("value").slice(1),
        )
        sources = sources.with_columns(ongoing=ongoing, end=END.clip(None, self._until))
        order = ["ongoing", "length", "kind", "id"]
        return sources.sort(order, descending=[True, True, True, False])


def work_list(
    faults: pl.DataFrame, read: pl.DataFrame, findings: Findings, marks: Landmarks
) -> pl.DataFrame:
    """Add to `Faults.worst` where each source is, and its fault and evidence in words."""
    words, is_sensor = Words(findings.city["timezone"]), pl.col("kind") == "sensor"
    sensors = findings.sensors.with_columns(kind=pl.lit("sensor")).rename({"sensor": "id"})
    table = faults.join(sensors, on=["kind", "id"], how="left", maintain_order="left").join(
        read.drop("id").with_columns(kind=pl.lit("sensor")).rename({"sensor": "id"}),
        on=["kind", "id"],
        how="left",
        maintain_order="left",
    )
    x, y = marks.plane.metres(table["lon"].to_numpy(), table["lat"].to_numpy())
    near = marks.beside(x + 1j * y, 1000)
    rows = table.iter_rows(named=True)
    return table.with_columns(
        name=pl.coalesce(
            "name",
            "Near " + pl.lit(pl.Series(near, dtype=pl.String)),
            pl.when(is_sensor).then("Sensor " + pl.col("id")).otherwise("Bus " + pl.col("id")),
        ),
        fault=pl.Series([fault_words(value) for value in table["value"]], dtype=pl.String),
        other_faults=pl.Series(
            ["; ".join(map(fault_words, others)) or None for others in table["others"].to_list()],
            dtype=pl.String,
        ),
        status=pl.when("ongoing").then(pl.lit("ongoing")).otherwise(pl.lit("cleared")),
        evidence=pl.Series([evidence_of(row, words) for row in rows], dtype=pl.String),
    )
