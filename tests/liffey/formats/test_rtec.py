from liffey.formats.rtec import Narrative
from liffey.formats.schema import Column, Schema


def test_a_name_past_the_limit_costs_its_row(tmp_path):
    columns = (
        Column("arrival", "seconds"),
        Column("time", "seconds", True),
        Column("bus", "id", True),
    )
    (tmp_path / "events").write_text(f"stop|1|1|b\nstop|2|2|{'x' * 257}\n")
    narrative = Narrative([tmp_path / "events"], {"stop": Schema("stop", columns)}, 1, None)
    (block,) = narrative.read("stop")
    assert block.rows["bus"].to_list() == ["b"]
    assert "over the limit of 256 characters" in block.rejected["reason"].item()
