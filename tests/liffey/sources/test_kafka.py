import gzip
import importlib.util
import json
from contextlib import closing
from ctypes import c_size_t

import pytest

from flows.dublin.city.tables import BUSES
from liffey.errors import UserError
from liffey.sources import StreamSettings, open_live
from tests.liffey import rig
from tests.liffey.formats.feeds.samples import NOW, as_protobuf, update, vehicle
from tests.liffey.rig import tapped, times, until
from tests.liffey.sources.sasl_broker import AUTHENTICATE, HANDSHAKE, sasl_broker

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


def filled(cluster, rows):
    cluster.create("buses", 1)
    cluster.produce("buses", [(0, json.dumps(row)) for row in rows])


def fail(cluster, request, *errors):
    """Answer the next requests of one kind with errors, all by their numbers in the protocol."""
    count = c_size_t(len(errors))
    cluster._call("mock_push_request_errors", None, cluster._mock, request, count, *errors)


def at_offset(state, offset):
    return state[0], (offset, *state[1][1:])


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_an_offset_that_is_refused_but_still_there_repeats_nothing(cluster, start):
    filled(cluster, [])
    with tapped(kafka=topic(cluster, start=start)) as tap:
        until(lambda: not tap.part.reading)
        cluster.produce("buses", [(0, json.dumps(row)) for row in ROWS[:3]])
        tap.times(3)
        fail(cluster, 1, 1)  # Fetch: OFFSET_OUT_OF_RANGE
        cluster.produce("buses", [(0, json.dumps(ROWS[3]))])
        assert tap.times(4) == times(ROWS[:4])


@pytest.mark.parametrize(("start", "expected"), [("earliest", ROWS[3:5]), ("latest", [])])
def test_a_log_that_was_cut_back_repeats_nothing(cluster, told, start, expected):
    filled(cluster, ROWS[:3])
    with tapped(kafka=topic(cluster, stop_at_end=True)) as tap:
        tap.rest()
    cluster.produce("buses", [(0, json.dumps(row)) for row in ROWS[3:5]])
    beyond = at_offset(tap.part.snapshot(), 99)
    with tapped(beyond, kafka=topic(cluster, start=start, stop_at_end=True)) as tap:
        assert tap.rest() == times(expected)
    assert "cut or made anew" in told()


def test_messages_that_were_deleted_unread_are_counted(cluster, told):
    filled(cluster, ROWS[:1])
    with tapped(kafka=topic(cluster, stop_at_end=True)) as tap:
        tap.rest()
    # The mock keeps about 5 MB of a partition.
    cluster.produce("buses", [(0, json.dumps(row) + " " * 900_000) for row in ROWS[1:9]])
    with tapped(tap.part.snapshot(), kafka=topic(cluster, start="latest", stop_at_end=True)) as tap:
        found = tap.rest()
    assert found == times(ROWS[9 - len(found) : 9])
    assert f"has deleted {8 - len(found)} messages" in told()


def test_the_state_of_format_1_resumes(cluster):
    filled(cluster, ROWS[:3])
    with tapped((1, (2, (3, b"", b""))), kafka=topic(cluster, stop_at_end=True)) as tap:
        assert tap.rest() == times(ROWS[2:3])


def test_a_partition_added_while_stopped_is_read_from_its_beginning(cluster):
    filled(cluster, ROWS[:3])
    source = open_live(
        StreamSettings(kafka=topic(cluster, start="latest", stop_at_end=True)), BUSES
    )
    source.resumed = True
    assert rig.Tap(source.build_part("buses", "buses[0]", None)).rest() == times(ROWS[:3])


def test_stop_at_end_stops_at_what_was_there_when_it_began(cluster):
    filled(cluster, [ROWS[0]] * 12_000)  # More than is read ahead.
    small = QUICK | {"queued.min.messages": 1, "max.partition.fetch.bytes": 1000}
    with tapped(kafka=topic(cluster, stop_at_end=True, config=small)) as tap:
        tap.times(1)
        cluster.produce("buses", [(0, json.dumps(ROWS[1]))] * 10)
        assert tap.rest() == times([ROWS[0]] * 12_000)


def test_an_account_with_no_group_rights_can_read(cluster, told):
    filled(cluster, ROWS[:3])
    fail(cluster, 10, *[30] * 20)  # FindCoordinator: GROUP_AUTHORIZATION_FAILED
    with tapped(kafka=topic(cluster)) as tap:
        assert tap.times(3) == times(ROWS[:3])
        until(lambda: "consumer group 'liffey'" in told())


def test_a_message_may_be_gzipped(cluster):
    cluster.create("buses", 1)
    values = [
        gzip.compress(each) for each in (as_protobuf(vehicle()), json.dumps(ROWS[0]).encode())
    ]
    cluster.produce("buses", [(0, value) for value in (*values, values[0][:-9])])
    with tapped(kafka=topic(cluster, stop_at_end=True)) as tap:
        assert tap.rest() == [NOW, ROWS[0]["time"]]
    assert ["cut short" in reason for _, reason, _ in tap.rejected] == [True]


@pytest.mark.parametrize(
    ("drop_at", "message"),
    [(HANDSHAKE, "no answer"), (AUTHENTICATE, "no answer"), (None, "Invalid password")],
)
def test_only_a_refused_login_is_taken_for_one(monkeypatch, drop_at, message):
    monkeypatch.setenv("WORD", "hunter22")
    login = {"mechanism": "PLAIN", "username": "me", "password": "${WORD}"}
    config = {"security.protocol": "SASL_PLAINTEXT", "sasl": login}
    with sasl_broker(drop_at) as address, pytest.raises(UserError, match=message):
        kafka = {"brokers": address, "topic": "buses", "config": config}
        open_live(StreamSettings(kafka=kafka, timeout=0.5), BUSES).list_parts()


def test_wrong_settings_are_named(cluster, monkeypatch):
    def refusal(**settings):
        with pytest.raises(UserError) as error, tapped(**settings):
            pass
        return str(error.value)

    monkeypatch.setenv("ACKS", "hunter22")
    message = refusal(kafka=topic(cluster, config={"security": {"protocol": "${ACKS}"}}))
    assert "Correct kafka.config" in message
    assert "hunter22" not in message
    cluster.set("down")
    assert "Check kafka.brokers" in refusal(kafka=topic(cluster), timeout=0.2)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "liffey[kafka]" in refusal(kafka=topic(cluster))


@pytest.mark.slow
def test_a_job_that_began_at_the_latest_reads_all_of_a_partition_added_while_stopped(
    tmp_path, cluster
):
    def config(cluster):
        return rig.city(tmp_path, section(cluster, "buses", "buses") + 'start = "latest"')

    def publishing():
        cluster.produce("buses", [(0, json.dumps(next(rows)))])
        return rig.objects(tmp_path / "out/updates.jsonl")

    rows = iter(rig.fleet(minutes=600, buses=1))
    cluster.create("buses", 1)
    with rig.started(config(cluster)):
        until(publishing)
        rig.snapshot_taken(tmp_path)
    # The mock cannot add a partition, so another cluster stands for the same one with two.
    with closing(type(cluster)()) as grown:
        grown.create("buses", 2)
        backlog = [next(rows) | {"bus": "new", "delay": 400} for _ in range(8)]
        grown.produce("buses", [(1, json.dumps(row)) for row in backlog])
        with rig.started(config(grown), "--workers", "2", "--set", "idle=0.5"):
            until(lambda: '"new"' in (tmp_path / "out/updates.jsonl").read_text())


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
