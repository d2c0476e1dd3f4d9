import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from flows.cli import main
from tests.flows.cities import run, table, write_city
from tests.flows.dublin.report.counts import ARMS, QUIET
from tests.flows.dublin.report.road import MONDAY
from tests.flows.dublin.report.town import PLACES, at, report, run_town

RECORDS = ("summary.json", "details/city.json")


def cells(rows):
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(it => it.innerText))")


def test_bottlenecks_come_first_and_lead_to_the_map(show, road):
    page = show(road)
    expect(page.locator("main section").first).to_have_id("bottlenecks")
    rows = table(road / "bottlenecks.csv")
    shown = cells(page.locator("#bottlenecks tbody tr"))
    assert [(it[1], int(it[2]), it[-1]) for it in shown] == [
        (row["name"], pytest.approx(float(row["bus_minutes_lost"]), abs=0.5), row["recurrence"])
        for row in rows
    ]
    page.get_by_role("button", name=rows[1]["name"]).click()
    expect(page.locator("#timeline-title")).to_contain_text("Far Cross")
    expect(page.locator("#day")).to_have_text("Wed 3 Jul")
    expect(page.locator("#map .badge", has_text="2")).to_be_in_viewport()


def test_a_lines_profile_is_a_picture_for_each_direction(show, road):
    page = show(road)
    page.locator("#line").select_option("15")
    east = page.get_by_role("img", name="Speed of line 15, eastbound")
    speeds = east.locator("title").all_text_contents()
    slow = {re.search(r"at (\d\d)", it)[1] for it in speeds if int(it.split()[0]) < 12}
    assert (slow, page.locator("#speeds svg").count()) == ({"08"}, 2)


def test_a_place_with_readings_has_data_and_an_empty_result_its_true_reason(show, counts):
    page = show(counts)
    expect(page.locator("#legend")).to_contain_text("12readings only0no data")
    for section in ("#bottlenecks", "#episodes"):
        expect(page.locator(section)).to_contain_text(
            "These inputs cannot show congestion, because"
        )
        expect(page.locator(section)).to_contain_text("data for 12 of 12 places")
    expect(page.locator("#punctuality")).to_contain_text("cannot show punctuality")
    assert "No congestion" not in page.locator("body").inner_text()


def test_doubts_about_the_input_stand_once_at_the_top(show, counts):
    page = show(counts)
    doubt = page.locator("#notices .doubt", has_text="[places]")
    expect(doubt).to_be_in_viewport()
    assert page.locator("body").inner_text().count(doubt.inner_text().split(". ", 1)[1]) == 1


def test_a_date_can_be_typed_and_the_range_stays_and_follows(show, counts):
    page = show(counts)
    page.get_by_label("Range").select_option(label="6 hours")
    page.get_by_label("Go to").fill("2013-07-02T15:30")
    expect(page.locator(".clock")).to_have_text("15:30Tue 2 Jul")
    expect(page.locator("#lanes .axis")).to_have_text("13:0014:0015:0016:0017:0018:00")
    page.locator("#faults").get_by_role("button", name="1-2").click()
    expect(page.get_by_label("Range")).to_have_value("21600")
    page.locator("#slider").fill(str(MONDAY + 4 * 3600))
    expect(page.locator("#lanes .axis")).to_have_text("01:0002:0003:0004:0005:0006:0007:00")


def test_a_typed_time_is_on_the_citys_clock(show, town):
    page = show(town)
    page.get_by_label("Go to").fill("2013-07-01T07:45")
    expect(page.locator("#slider")).to_have_value(str(at(45)))


def test_next_and_previous_visit_every_jam_and_unusual_flow(show, road, counts):
    page, visited = show(road, "#time=2013-07-01T00:00:00Z"), []
    episodes = table(road / "episodes.csv")
    for _ in episodes:
        page.evaluate("document.getElementById('next').click()")
        visited.append(page.locator("#story").inner_text())
    assert len(set(visited)) == len(episodes) > 9
    assert all("was congested" in story for story in visited)
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    page.get_by_role("button", name="Previous").click()
    expect(page.locator("#story")).to_have_text(visited[-2])

    page = show(counts, "#time=2013-07-05T07:00:00Z")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#timeline-title")).to_contain_text("Sensor 2-1")
    expect(page.locator("#story")).to_contain_text("Unusual flow: low")
    assert QUIET[0] < int(page.locator("#slider").input_value()) < QUIET[1]


def test_playing_skips_no_jam_however_short(show, tmp_path):
    minutes = [0, 1000, 1001, 1050, 1051, 6000]
    reports = [report(m, "a", PLACES[1], m in (1000, 1050)) for m in minutes]
    page = show(
        run_town(tmp_path, reports=reports, sensors=None), "#time=2013-07-01T22:10:00Z&range=0"
    )
    page.evaluate(
        """() => {
          window.seen = new Set();
          const look = () => document.querySelector("#map .congested") && seen.add(clock.value);
          new MutationObserver(look).observe(map, { childList: true, subtree: true });
        }"""
    )
    page.get_by_label("Play").click()
    page.wait_for_function("() => seen.size === 2")
    page.get_by_label("Pause").click()


@pytest.mark.parametrize(
    "query", ["O\u2019Connell", "oconnell", "o connell street", "O'CONNELL ST W of Burke Road", "1"]
)
def test_ordinary_spellings_of_any_arm_find_the_junction_by_its_one_name(show, counts, query):
    page = show(counts)
    page.locator("#find").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#timeline-title")).to_have_text(f"{ARMS['1-1']}place 1")


def test_junctions_are_found_first_and_the_rest_on_request(show, counts):
    page = show(counts)
    page.locator("#find").fill("Burke Road")
    kinds = page.locator("#found button > span.soft")
    expect(kinds).to_have_text(["place"] * 8)
    page.get_by_role("button", name="Show 17 more").click()
    expect(kinds).to_have_text(["place"] * 12 + ["sensor"] * 13)


def test_the_command_runs_as_it_is_pasted(show, town, tmp_path):
    page = show(shutil.copytree(town, tmp_path / "Zoë's 100% #1"))
    liffey = f'liffey() {{ {shlex.quote(sys.executable)} -m flows.cli "$@"; }}; '
    pasted = page.locator("#explain").inner_text()
    done = subprocess.run(["sh", "-c", liffey + pasted], capture_output=True, text=True, check=True)
    assert "congestion held for place bridge" in done.stdout


def test_equipment_agrees_with_its_file_on_the_map_and_in_the_lanes(show, counts):
    page = show(counts)
    (row,) = table(counts / "equipment.csv")
    (shown,) = cells(page.locator("#faults tbody tr"))
    assert shown[:3] + shown[4:6] + shown[7:] == [
        row[name] for name in ("id", "name", "fault", "status", "spells", "evidence")
    ]
    assert shown[3] == f"Tue 2 Jul {row['since_local'][11:16]}"
    page.locator("#faults").get_by_role("button", name="1-2").click()
    expect(page.locator("#legend")).to_contain_text("1sensor at fault")
    expect(page.locator("#story")).to_contain_text("At fault: silent, since Tue 2 Jul")
    page.locator("#lanes").get_by_role("button", name=ARMS["1-1"]).click()
    expect(page.locator(".lane", has_text="at fault")).to_have_count(1)


def test_a_sound_neighbour_is_not_said_to_be_discarded(show, tmp_path):
    flows = {"a": [2, 4, 8, 8], "b": [8, 4, 2, 2]}
    readings = [
        {"time": at(6 * n) * 10**6, "sensor": sensor, "flow": flow}
        for sensor, own in flows.items()
        for n, flow in enumerate(own)
    ]
    sensors = [{"sensor": sensor, "lon": -6, "lat": 53, "max_flow": 10} for sensor in flows]
    config = write_city(tmp_path, (None, readings, sensors, None), report=True)
    page = show(run(config, tmp_path / "out"), "#sensor=a")
    page.locator("#listing summary").click()
    assert {it[1] for it in cells(page.locator("#listing tr", has_text="Sensor b"))} == {
        "disagreed"
    }


def test_the_sentence_follows_the_time_and_the_address_holds_both(show, road, capsys):
    page = show(road, "#place=middle&range=0")
    page.locator(".track.jam i").last.click()
    expect(page.locator("#story")).to_contain_text("on Wednesday 3 July")
    page.locator(".track.jam i").first.click()
    expect(page.locator("#story")).to_contain_text("on Monday 1 July")
    story, command = (page.locator(it).inner_text() for it in ("#story", "#explain"))
    capsys.readouterr()
    assert main([*shlex.split(command)[1:], "--brief"]) == 0
    assert capsys.readouterr().out == f"{story}\n"

    page.get_by_role("link", name="Equipment").click()
    expect(page).to_have_url(re.compile(f"#place=middle&time={command.split()[-1]}&range=0$"))
    page.reload()
    expect(page.locator("#story")).to_have_text(story)
    expect(page.locator("#explain")).to_have_text(command)
    page.get_by_label("Go to").fill("2013-07-01T07:30")
    expect(page.locator("#story")).to_have_text("At Mon 1 Jul 07:30 it was not congested.")


@pytest.mark.parametrize("address", ["#place=<img src=x>&time=soon&range=-1", "#__proto__=1&bus=%"])
def test_a_wrong_address_still_opens_the_page(show, town, address):
    page = show(town, address)
    expect(page.locator("#clock")).to_have_text(re.compile(r"07:\d\d"))
    assert page.locator("body img").count() == 0


def test_the_worst_line_and_its_worst_hour_are_in_view(show, tmp_path):
    def late(line, minute):
        return 600 * (line == 14 and 60 <= minute < 120)

    reports = [
        report(m, f"b{line}", PLACES[1], False, str(line), late(line, m))
        for line in range(15)
        for m in range(0, 181 if line == 14 else 300, 5)
    ]
    page = show(run_town(tmp_path, reports=reports, sensors=None))
    worst = page.locator("#punctuality .hours tbody tr").first
    assert cells(worst)[0][:3] == ["14", "68%", "08:00"]
    expect(worst.locator(".worst")).to_have_text("100")


def test_calls_at_stops_and_gaps_between_buses_are_shown(show, town, tmp_path):
    out = shutil.copytree(town, tmp_path / "out")
    calls = [("Quay", "06:10", -61), ("Quay", "06:20", -60), ("Quay", "07:10", 359)]
    calls += [("Lane", "07:20", 360), ("Lane", "07:30", 900), ("Lane", "07:40", "")]
    (out / "stop_visits.csv").write_text(
        "line,stop_id,stop_name,stop_lon,stop_lat,schedule_arrival_time,schedule_departure_time,"
        "delay\n"
        + "".join(f"1,{s[0]},{s},-6,53,,2013-07-01T{due}:00Z,{d}\n" for s, due, d in calls)
    )
    with (out / "intervals.csv").open("a") as file:
        file.write("bunching,1|0,true,2013-07-01T06:10:00Z,2013-07-01T06:17:00Z\n")
    summary, city = (json.loads((out / name).read_text()) for name in RECORDS)
    summary["files"].append("stop_visits.csv")
    city["fluents"]["bunching"] = ["line", "direction"]
    for name, record in zip(RECORDS, (summary, city), strict=True):
        (out / name).write_text(json.dumps(record))
    assert main(["report", str(out)]) == 0

    page = show(out)
    assert cells(page.locator(".visits tbody tr")) == [
        ["1", "40%", "08:00", "50", "33"],
        ["Lane L", "0%", "100%", "0%", "2"],
        ["Quay Q", "67%", "0%", "33%", "3"],
    ]
    assert cells(page.locator(".headways tbody tr")) == [
        ["1, direction 0", "7 min, in 1 spell", "none"]
    ]
    page.locator(".headways button").click()
    expect(page.locator(".lane", has_text="Bunched").locator("i")).to_have_count(1)


def test_dropped_rows_are_counted_by_file_and_add_up(show, counts):
    page = show(counts)
    expect(page.locator("#data")).to_contain_text("0 late, 1 rejected. 1 more")
    expect(page.locator("#data")).to_contain_text("2 rows in all: 1 of those read, and 1 of the")
    assert sorted(page.locator("#data .file h3").all_inner_texts()) == [
        "places.csv, as a list of sensors or places: 1 row",
        "readings.csv: 1 row",
    ]
    assert len(table(counts / "rejected.csv")) == 2
