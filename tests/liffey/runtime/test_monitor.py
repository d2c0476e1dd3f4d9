from types import SimpleNamespace

from liffey.results.published import utc
from liffey.results.totals import Totals
from liffey.runtime import monitor
from operators.engine.window import Tick


def test_a_live_run_that_goes_on_using_no_row_warns_each_minute(monkeypatch, caplog):
    wall = SimpleNamespace(now=0, monotonic=lambda: wall.now, time=lambda: 0)
    monkeypatch.setattr(monitor, "time", wall)
    watching = monitor.Monitor(None, utc)
    for wall.now in range(200):
        watching.sent(1)
        totals = Totals(used={"buses": min(wall.now, 70)}, late=max(wall.now - 70, 0))
        watching.answered(totals, SimpleNamespace(tick=Tick(query=0), shares=[], idle=[]))
        watching.log()
    assert caplog.text.count("No row has been used for 60 s: all 60 were late or rejected") == 2


def test_queries_that_go_together_share_their_time(monkeypatch):
    wall = SimpleNamespace(now=0, monotonic=lambda: wall.now, time=lambda: 0)
    monkeypatch.setattr(monitor, "time", wall)
    watching = monitor.Monitor(None, utc)
    watching.sent(4)
    wall.now = 2
    watching.answered(Totals(), SimpleNamespace(tick=Tick(query=0), shares=[], idle=[]))
    assert watching.values()["query_seconds"] == 0.5
