import importlib.util
import json

import pytest

from liffey.errors import UserError
from tests.liffey import rig
from tests.liffey.formats.feeds.samples import NOW, as_protobuf, update, vehicle
from tests.liffey.rig import tapped, times, until

ROWS = rig.fleet()
QUICK = {"fetch.wait.max.ms": 10, "reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 50}


def spread(rows):
    return [(int(row["bus"][1]) % 3, json.dumps(row)) for row in rows]


def topic(cluster, **more):
    return {"brokers": cluster.address, "topic": "buses", "config": QUICK, **more}


def section(cluster, name, topic):
    return f'\n[{name}.kafka]\nbrokers = "{cluster.address}"\ntopic = "{topic}"\n'


def test_a_message_is_json_or_a_csv_row_and_a_bad_one_is_listed(cluster):
    cluster.create("buses", 1)
    values = [json.dumps(ROWS[0]), b"\xff", None, json.dumps(ROWS[1:3]), rig.lines(ROWS[3:5])]
    values += [json.dumps(ROWS[5] | {"time": "03/04/2013 10:00"}), json.dumps(ROWS[6])]
    cluster.produce("buses", [(0, value) for value in values])
    with tapped(kafka=topic(cluster, stop_at_end=True), columns=list(ROWS[0])) as tap:
        assert tap.rest() == times([*ROWS[:5], ROWS[6]])
    assert [line for line, _, _ in tap.rejected] == [2, 7]


def test_trip_updates_are_remembered_across_a_restart(cluster):
    cluster.create("buses", 1)
    cluster.produce("buses", [(0, as_protobuf(update((1, 120)))), (0, as_protobuf(vehicle()))])
    with tapped(kafka=topic(cluster, stop_at_end=True)) as tap:
        assert tap.rest() == [NOW]
    cluster.produce("buses", [(0, as_protobuf(vehicle(time=NOW + 30), vehicle("8")))])
    with tapped(tap.part.snapshot(), kafka=topic(cluster, stop_at_end=True)) as tap:
        assert (tap.rest(), tap.rows[0]["delay"]) == ([NOW, NOW + 30], 120)


def test_latest_skips_the_past_but_not_what_came_while_stopped(cluster):
    cluster.create("buses", 1)
    cluster.produce("buses", [(0, json.dumps(ROWS[0]))])
    with tapped(kafka=topic(cluster, start="latest", stop_at_end=True)) as tap:
        assert tap.rest() == []
    cluster.produce("buses", [(0, json.dumps(ROWS[1]))])
    with tapped(tap.part.snapshot(), kafka=topic(cluster, start="latest")) as tap:
        assert tap.times(1) == times(ROWS[1:2])


def test_reading_goes_on_after_an_outage(cluster, told):
    cluster.create("buses", 1)
    cluster.produce("buses", [(0, json.dumps(ROWS[0]))])
    with tapped(kafka=topic(cluster)) as tap:
        tap.times(1)
        until(lambda: not tap.part.reading)
        cluster.set("down")
        until(lambda: "Trying again" in told())
        cluster.set("up")
        cluster.produce("buses", [(0, json.dumps(ROWS[1]))])
        assert tap.times(2) == times(ROWS[:2])
    assert "is back" in told()


def test_wrong_settings_are_named(cluster, monkeypatch):
    def refusal(**settings):
        with pytest.raises(UserError) as error, tapped(**settings):
            pass
        return str(error.value)

    monkeypatch.setenv("ACKS", "hunter22")
    message = refusal(kafka=topic(cluster, config={"security": {"protocol": "${ACKS}"}}))
    assert "Mend kafka.config" in message
    assert "hunter22" not in message
    cluster.set("down")
    assert "Check kafka.brokers" in refusal(kafka=topic(cluster), timeout=0.2)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "liffey[kafka]" in refusal(kafka=topic(cluster))


@pytest.mark.slow
def test_a_killed_live_run_and_a_fast_replay_give_the_same(tmp_path, cluster, right):
    cluster.create("buses", 3)
    cluster.create("found", 2)
    sink = '[[sinks]]\nsend = "updates"' + section(cluster, "sinks", "found")
    config = rig.city(tmp_path, sink + section(cluster, "buses", "buses"))
    cluster.produce("buses", spread(ROWS[:60]))
    with rig.started(config):
        rig.published(tmp_path, ROWS[59])
        rig.snapshot_taken(tmp_path)
        cluster.set("down")
        until(lambda: "Trying again" in (tmp_path / "log").read_text())
        cluster.set("up")
        cluster.produce("buses", spread(ROWS[60:120]))
        rig.published(tmp_path, ROWS[80])
    cluster.produce("buses", spread(ROWS[120:]))

    replay = rig.city(tmp_path, section(cluster, "buses", "buses") + "stop_at_end = true", "r.toml")
    assert rig.run(replay, out="replay") == 0
    assert rig.results(tmp_path / "replay") == right

    cluster.produce("buses", spread(row | {"time": row["time"] + 60} for row in ROWS[-4:]))
    with rig.started(config, "--workers", "2") as process:
        until(lambda: rig.in_order(rig.objects(tmp_path / "out/updates.jsonl")) == right[1])
        process.terminate()
        process.wait(60)
    messages = cluster.consume("found", 2)
    once = [json.loads(value) for value in {m.key(): m.value() for m in messages}.values()]
    assert rig.in_order({k: v for k, v in m.items() if k != "key"} for m in once) == right[1]
    assert len({(json.loads(m.value())["entity"], m.partition()) for m in messages}) == 4
