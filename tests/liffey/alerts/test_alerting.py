import json
import subprocess
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from liffey import Application, col, inertia, initiated_at, source, terminated_at
from liffey.alerts import AlertSettings, Subjects, alerting, webhook
from liffey.alerts.alerting import Alerting
from liffey.alerts.attaching import named
from liffey.results import Published
from operators.engine.window import Tick
from tests.liffey import rig
from tests.liffey.rig import objects, until

MINUTE = 60 * 10**6
TIME = pl.Datetime("us", "UTC")
SCHEMA = dict.fromkeys(("op", "fluent", "entity", "value"), pl.String) | {
    "start": TIME,
    "end": TIME,
}
SUBJECTS = Subjects({"congestion": {"p1": "Dún Laoghaire"}}, timezone="Europe/Paris")
LATE = '[[alerts]]\nfluent = "punctuality"\nvalues = "late"\nafter = 30\nclear_after = 60\n'


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.answer(alert)
        self.server.asked.append(self.headers)
        self.server.got += [alert] if status == 200 else []
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(webhook, "FIRST_WAIT", 0.005)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.asked, server.answer = [], [], lambda alert: 200
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def tick(minute, *spans, **feeds):
    rows = [
        ("put", "congestion", entity, "true", start * MINUTE, end and end * MINUTE)
        for entity, start, end in spans
    ]
    frame, now = pl.DataFrame(rows, SCHEMA, orient="row"), minute * MINUTE
    published = Published(frame.clear(), frame, False, Tick(now, now - 10 * MINUTE, now))
    return replace(published, **feeds)


def step(folder, *tables, saved=None):
    return Alerting(named([AlertSettings(**table) for table in tables]), SUBJECTS, folder, saved)


def lines(folder):
    return objects(folder / "alerts.jsonl")


def test_an_alert_names_the_place_in_a_sentence_and_is_both_written_and_sent(tmp_path, hook):
    logic = step(tmp_path, {"webhook": hook.url, "entities": ["Dún Laoghaire"]})
    logic.on_batch([tick(5, ("p1", 1, None), ("p2", 1, None)), tick(40, ("p1", 1, 28))])
    logic.on_eof()
    started, cleared = hook.got
    assert lines(tmp_path) == hook.got
    assert (started["id"], started["state"]) == (cleared["id"], "started")
    assert (cleared["start"], cleared["end"]) == ("1970-01-01T00:01:00Z", "1970-01-01T00:28:00Z")
    assert started["text"] == "Dún Laoghaire: congestion since 01:01."
    assert cleared["text"] == "Dún Laoghaire: congestion ended at 01:28, after 27 min."


def test_a_webhook_that_hangs_or_fails_holds_nothing_up_and_gets_all_in_order(tmp_path, hook, told):
    released, answers = threading.Event(), iter([503, 404, 500])
    hook.answer = lambda alert: released.wait() and next(answers, 200)
    logic = step(tmp_path, {"webhook": hook.url})
    logic.on_batch([tick(5, ("p1", 1, None)), tick(40, ("p1", 1, 28), ("p2", 30, None))])
    assert (len(lines(tmp_path)), hook.got) == (3, [])
    released.set()
    logic.on_eof()
    assert hook.got == lines(tmp_path)
    assert ("HTTP 503" in told(), "/hook" in told()) == (True, False)


def test_an_alert_that_is_always_refused_does_not_block_the_rest(tmp_path, hook, told):
    hook.answer = lambda alert: 422 if alert["entity"] == "p1" else 200
    logic = step(tmp_path, {"webhook": hook.url})
    logic.on_batch([tick(5, ("p1", 1, None), ("p2", 1, None))])
    logic.on_eof()
    assert [alert["entity"] for alert in hook.got] == ["p2"]
    assert "keeps refusing" in told()


def test_the_end_has_a_time_limit_and_a_restart_sends_the_rest(tmp_path, hook, told, monkeypatch):
    hook.answer, others = lambda alert: 503, set(threading.enumerate())
    logic = step(tmp_path, table := {"webhook": hook.url})
    logic.on_batch([tick(5, ("p1", 1, None))])
    with monkeypatch.context() as patch:
        patch.setattr(alerting, "LAST_CHANCE_SECONDS", 0.05)
        logic.on_eof()
    assert "has not taken 1 alerts" in told()
    for thread in set(threading.enumerate()) - others:
        if thread.name == "webhook":  # Its last try may still be on its way.
            thread.join()
    hook.answer = lambda alert: 200
    step(tmp_path, table, saved=logic.snapshot()).on_eof()
    assert hook.got == lines(tmp_path) != []


def test_an_alert_given_after_the_snapshot_keeps_its_id_though_the_feed_differs(tmp_path):
    logic = step(tmp_path, {})
    logic.on_batch([tick(1)])
    saved = logic.snapshot()
    logic.on_batch([tick(5, ("p1", 1, None))])
    rig.append(tmp_path / "alerts.jsonl", '{"id":"cut sho')
    again = step(tmp_path, {}, saved=saved)
    again.on_batch([tick(2), tick(9, ("p1", 4, None)), tick(40, ("p1", 4, 20))])
    started, cleared = lines(tmp_path)
    assert (cleared["id"], cleared["reason"]) == (started["id"], "ended")


def test_a_new_job_keeps_the_earlier_alerts_and_the_file_may_be_moved(tmp_path):
    step(tmp_path, {}).on_batch([tick(5, ("p1", 1, None))])
    logic = step(tmp_path, {})
    logic.on_batch([tick(5, ("p2", 1, None))])
    (tmp_path / "alerts.jsonl").rename(tmp_path / "moved")
    step(tmp_path, {}, saved=logic.snapshot()).on_batch([tick(40, ("p2", 1, 9))])
    found = [objects(tmp_path / name) for name in ("alerts.jsonl.1", "moved", "alerts.jsonl")]
    assert [[a["entity"] for a in each] for each in found] == [["p1"], ["p2"], ["p2"]]


def test_a_changed_table_clears_its_alerts_at_the_same_webhook(tmp_path, hook):
    logic = step(tmp_path, {"webhook": hook.url})
    logic.on_batch([tick(5, ("p1", 1, None))])
    logic.on_eof()
    again = step(tmp_path, {"webhook": hook.url, "values": ["jam"]}, saved=logic.snapshot())
    again.on_batch([tick(6)])
    again.on_eof()
    assert [alert["reason"] for alert in hook.got] == [None, "no longer watched"]


def test_a_silent_feed_is_one_alert_that_outlasts_a_restart(tmp_path, hook):
    tables = {"webhook": hook.url}, {"webhook": hook.url, "entities": ["none"]}
    logic = step(tmp_path, *tables)
    logic.on_batch([tick(5, ("p1", 1, None), heard=["buses"]), tick(6, silent=["buses"])])
    logic.on_eof()
    logic = step(tmp_path, *tables, saved=logic.snapshot())
    logic.on_batch([tick(20, ("p1", 1, 9), heard=["readings"]), tick(21, heard=["buses"])])
    logic.on_eof()
    assert [alert["text"].split(": ")[-1] for alert in hook.got[1:]] == [
        "The buses feed has been silent since 01:05. What it covers is unknown until it is back.",
        "nothing is coming from buses.",
        "The buses feed is back.",
    ]


def test_a_feed_that_never_spoke_is_alerted_by_the_wall_clock(tmp_path):
    step(tmp_path, {}).on_batch([tick(0, silent=["buses"], tick=Tick())])
    [alert] = lines(tmp_path)
    assert (alert["start"], alert["time"][:4]) == (None, time.strftime("%Y", time.gmtime()))


def spans(alerts):
    return sorted((a["id"], a["state"], a["entity"], a["start"], a["end"] or "") for a in alerts)


def test_a_history_and_a_replay_give_the_same_alerts_and_keep_no_secret(
    tmp_path, hook, monkeypatch
):
    monkeypatch.setenv("TOKEN", "s3cr3t")
    (tmp_path / "buses.csv").write_text(rig.HEADER + rig.lines(rig.fleet()))
    table = f'{LATE}webhook = "{hook.url}"\nheaders.Authorization = "Bearer ${{TOKEN}}"\n'
    config = rig.city(tmp_path, f'{table}[buses]\npath = "buses.csv"')
    assert rig.run(config, out="history") == rig.run(config, "--set", "speed=1e6") == 0
    assert spans(lines(tmp_path / "history")) == spans(lines(tmp_path / "out")) != []
    assert hook.got == lines(tmp_path / "history") + lines(tmp_path / "out")
    assert hook.asked[0]["Authorization"] == "Bearer s3cr3t"
    assert not any(b"s3cr3t" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "no fluent 'congestion'"),
        ('fluent = "punctuality"\nwebhook = "${UNSET}"', "environment variable UNSET"),
        ('webhook = "http://127.0.0.1/?token=hunter22"', "looks like a secret"),
        ("after = -1", "alerts.after"),
    ],
)
def test_a_wrong_table_is_refused_at_the_start(tmp_path, capsys, table, message):
    (tmp_path / "buses.csv").write_text(rig.HEADER + rig.lines(rig.fleet()))
    assert rig.run(rig.city(tmp_path, f'[[alerts]]\n{table}\n[buses]\npath = "buses.csv"')) == 2
    assert message in capsys.readouterr().err


_READINGS = source("readings", per="oven", heat=float)
OVENS = Application(
    [
        inertia(
            "hot",
            initiated_at(_READINGS.where(col("heat") > 200)),
            terminated_at(_READINGS.where(col("heat") <= 200)),
        )
    ],
    times="integers",
    alerts=[{"fluent": "hot", "after": 10}],
)


def test_any_application_has_alerts_in_its_own_times(tmp_path):
    (tmp_path / "readings.csv").write_text("time,oven,heat\n5,a,300\n50,a,20\n900,a,20\n")
    OVENS.main([str(tmp_path / "readings.csv"), "--out", str(tmp_path / "out")])
    found = [(alert["start"], alert["end"]) for alert in lines(tmp_path / "out")]
    assert found == [(5, None), (5, 50)]


@pytest.mark.slow
def test_a_killed_job_loses_no_alert_and_reports_its_silent_feed(tmp_path, hook):
    rows, out = rig.fleet(), tmp_path / "out"
    (tmp_path / "buses.csv").write_text(rig.HEADER + rig.lines(rows))
    assert rig.run(rig.city(tmp_path, f'{LATE}[buses]\npath = "buses.csv"'), out="right") == 0
    config = rig.city(tmp_path, f'idle = 1\n{LATE}webhook = "{hook.url}"\n[buses]\npath = "-"')
    hook.answer = lambda alert: 503
    with rig.started(config, "--workers", "2", stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write((rig.HEADER + rig.lines(rows[:120])).encode())
        until(lambda: any(alert["fluent"] == "silent_feed" for alert in lines(out)))
        time.sleep(1)
    hook.answer = lambda alert: 200
    with rig.started(config, stdin=subprocess.PIPE) as process:
        process.communicate((rig.HEADER + rig.lines(rows)).encode(), 60)
    assert hook.got == lines(out)
    feeds = [alert for alert in hook.got if alert["fluent"] == "silent_feed"]
    assert [alert["state"] for alert in feeds] == ["started", "cleared"]
    assert spans(a for a in hook.got if a not in feeds) == spans(lines(tmp_path / "right"))
