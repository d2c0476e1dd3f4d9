import numpy as np
import polars as pl

from scripts import real_roads


def span(column, start, end):
    return f"{column},start,end\na,2024-01-01T{start}:00Z,2024-01-01T{end}:00Z\n"


def test_the_tables_score_a_case_by_its_truth(tmp_path, capsys):
    """The road is jammed for two hours, and the truth knows only the first."""
    period = np.arange(1, 49)
    count = 100 + 7 * period % 11
    occupancy = count * np.where((period > 12) & (period <= 36), 0.3, 0.08)
    time = (1_704_067_200 + 300 * period) * 1_000_000
    readings = pl.DataFrame({"time": time, "sensor": "a", "count": count, "occupancy": occupancy})
    readings.write_csv(tmp_path / "readings.csv")
    for name, text in {
        "city.toml": 'period = 300\nreadings.path = "readings.csv"\nsensors.path = "sensors.csv"\n',
        "sensors.csv": "sensor,lon,lat\na,1,1\n",
        "scored.csv": span("place", "00:00", "04:00"),
        "truth.csv": span("place", "01:00", "02:00"),
        "healthy.csv": span("entity", "00:00", "04:00"),
        "faults.csv": "entity,start,end\n",
    }.items():
        (tmp_path / name).write_text(text)
    real_roads.main([str(tmp_path), "--only", "accuracy", "calibration"])
    printed = capsys.readouterr().out
    assert "| 0.50 | 1.00 | 0.67 | - | 0.0% | - |" in printed
    assert "| guessing the mean | 0.188 |" in printed
