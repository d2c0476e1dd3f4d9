import shlex

import pytest
from playwright.sync_api import expect

from flows.cli import main
from tests.flows.cities import run
from tests.flows.dublin.report.town import (
    LIAR,
    MARKUP,
    PLACES,
    at,
    buses,
    run_town,
    write_town,
)


def legend(page, minute):
    page.locator("#slider").fill(str(at(minute)))
    entries = "[...document.querySelectorAll('#legend li')]"
    found = page.evaluate(
        f"{entries}.map((li) => [li.dataset.state, li.querySelector('b').innerText])"
    )
    return {state: int(count) for state, count in found if count != "0"}


def find(page, name):
    page.locator("#find").fill(name)
    page.keyboard.press("Enter")
    return page.locator("#timeline")


def test_the_slider_changes_the_map(show, town):
    page = show(town)
    jams = page.locator("#map .congested")
    assert (legend(page, 10), jams.count()) == ({"clear": 3, "unheard": 1}, 0)
    assert (legend(page, 20), jams.count()) == ({"congested": 1, "clear": 2, "unheard": 1}, 1)
    assert legend(page, 53) == {"clear": 3, "unheard": 1, "doubted": 1}
    assert (legend(page, 71), jams.count()) == ({"clear": 2, "unheard": 2}, 0)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#clock")).to_have_text("08:12")
    page.get_by_label("Play").press("Enter")
    expect(page.locator("#clock")).not_to_have_text("08:12")
    page.get_by_label("Pause").press("Enter")


def test_a_click_opens_the_timeline_and_names_stay_text(show, town, capsys):
    page = show(town)
    title = page.locator("#timeline-title")
    page.locator("#faults").get_by_role("button", name=LIAR).click()
    expect(title).to_have_text(f"Bus {LIAR}")
    expect(page.locator("#timeline")).to_contain_text("At fault")
    page.locator("#timeline").get_by_text("Square").click()
    expect(page.locator("#timeline .noise i")).to_have_attribute("title", "07:51:00\u201307:55:00")
    expect(find(page, "line <i>2").locator(".track i.early")).to_have_count(1)
    legend(page, 30)
    page.locator("#map .congested").click()
    expect(title).to_have_text(f"{MARKUP}place bridge")
    expect(page.locator("#map .chosen-name")).to_have_text(MARKUP)
    page.locator("#timeline summary").press("Enter")
    expect(page.locator("#timeline tr", has_text="07:23:00\u201307:40:00")).to_have_count(2)
    expect(page.locator("#timeline summary")).to_be_focused()
    assert page.locator("body img").count() == 0
    assert page.title() == "Monday 1 July 2013 · Liffey"

    find(page, "liar")
    command = shlex.split(page.locator("#explain").inner_text())
    assert command[:5] == ["liffey", "explain", str(town), "noisy_bus", LIAR]
    assert main(command[1:]) == 0


@pytest.mark.slow
def test_the_page_fits_a_phone_and_fetches_tiles_only_when_asked(show, town):
    page = show(town)
    page.set_viewport_size({"width": 340, "height": 700})
    page.locator(".episode").click()
    expect(page.locator("#timeline-title")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.set_viewport_size({"width": 1100, "height": 700})
    assert "Redistribution and use" in page.locator("footer pre").text_content()
    assert page.trouble == []
    with page.expect_response("https://tile.openstreetmap.org/**"):
        page.get_by_label("Online map").check()
    page.goto("about:blank")
    page.trouble[:] = [line for line in page.trouble if "//tile.openstreetmap.org/" not in line]


def without_flags():
    return [{k: v for k, v in row.items() if k != "congestion"} for row in buses()]


@pytest.mark.parametrize(
    ("choices", "reason"),
    [
        ({"reports": without_flags(), "sensors": None}, "no congestion flag"),
        ({"places": PLACES[3:], "sensors": None}, "None of the 200 bus reports lay within 100 m"),
        ({"places": PLACES[1:2], "sensors": None}, "the rules found it in none"),
        ({"fluents": ["punctuality"]}, "Congestion was not asked for"),
    ],
)
def test_an_empty_result_says_why(show, tmp_path, choices, reason):
    expect(show(run_town(tmp_path, **choices)).locator("#episodes")).to_contain_text(reason)


def test_a_run_of_no_rows_says_so(show, tmp_path):
    config = write_town(tmp_path, sensors=None, places=None)
    (tmp_path / "buses.csv").write_text("time,bus,lon,lat\n")
    expect(show(run(config, tmp_path / "out")).locator("#notices")).to_contain_text("had no rows")


@pytest.mark.slow
def test_a_grid_and_a_users_own_fluent_are_shown(show, tmp_path):
    (tmp_path / "crawling.py").write_text(
        "from operators import col, inertia, initiated_at\n"
        "def rules(dublin):\n"
        "    return inertia('very_late', initiated_at(dublin.buses, col('delay') > 500))\n"
    )
    page = show(run_town(tmp_path, sensors=None, places=None, own_rules="crawling:rules"))
    expect(page.locator(".episode", has_text="27 min")).to_contain_text("° N, 6.2")
    expect(find(page, "bus a").locator(".lane", has_text="Very late").locator("i")).to_have_count(1)
