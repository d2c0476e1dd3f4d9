"""The served page, beside a job that is let through one query at a time."""

import os
import threading
import time

import pytest
from playwright.sync_api import expect

import liffey
from flows.cli import main
from flows.dublin.report import live
from flows.dublin.report.live import open_server
from flows.dublin.report.recording import Recorder
from flows.dublin.report.stored.names import HEARTBEAT, LIVE
from tests.flows.cities import run, table
from tests.flows.dublin.report.road import morning, write_road
from tests.flows.dublin.report.town import PLACES, at, contents, report, write_town


class Job:
    def __init__(self, folder, monkeypatch):
        self.folder, self.out, self.recorder = folder, folder / "out", None
        self._allowed, self._thread = threading.Semaphore(0), None
        queried = Recorder.queried

        def held(recorder, out):
            queried(recorder, out)
            self.recorder = recorder
            assert self._allowed.acquire(timeout=120)

        monkeypatch.setattr(Recorder, "queried", held)

    def start(self, reports, **settings):
        reports = [{"arrival": row["time"], **row} for row in reports]
        config = write_town(self.folder, reports, sensors=None, batch_rows=1, **settings)
        self._allowed = threading.Semaphore(0)
        self._thread = threading.Thread(target=run, args=[config, self.out])
        self._thread.start()

    def go_on(self, queries=1):
        self._allowed.release(queries)

    def finish(self):
        self.go_on(10_000)
        self._thread.join()


@pytest.fixture
def job(tmp_path, monkeypatch):
    job = Job(tmp_path, monkeypatch)
    job.out.mkdir()
    yield job
    job.finish()


@pytest.fixture
def page(show, job):
    with open_server(job.out, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield (page := show(server.url))
            page.goto("about:blank")
        finally:
            server.shutdown()


def steady(minutes=30):
    """A jam that goes on, beside a bus that is always late."""
    return [report(m, "a", PLACES[1], True, delay=600) for m in range(1, minutes)]


def test_the_page_follows_a_run_and_its_revisions(page, job):
    """The report that ends the jam at minute 3 arrives at minute 9."""
    expect(page.locator("h1")).to_have_text("Waiting for the first results")
    reports = [report(m, "a", PLACES[0], True) for m in (1, 2)]
    reports += [report(m, "b", PLACES[1], False, delay=600 * (m % 2)) for m in (6, 11)]
    job.start([*reports, {**report(3, "a", PLACES[0], False), "arrival": at(9) * 10**6}])
    job.go_on(2)
    expect(page.locator("#clock")).to_have_text("07:06")
    expect(page.locator(".episode")).to_contain_text("since 07:01")
    expect(page.locator("#map .congested")).to_have_count(1)
    job.go_on()
    expect(page.locator(".episode")).to_contain_text("07:01\u201307:03")
    expect(page.locator("#map .congested")).to_have_count(0)
    expect(page.locator("#status")).to_contain_text("Live")
    job.finish()
    expect(page.locator("#data")).to_contain_text("5 rows read: ")
    expect(page.locator("#bar")).to_be_hidden()
    assert not any((job.out / name).exists() for name in (LIVE, HEARTBEAT))


def test_a_job_with_no_change_is_alive_and_a_dead_one_is_a_warning_in_view(page, job):
    job.start(steady())
    job.go_on(4)
    expect(page.locator("#clock")).to_have_text("07:04")
    long_ago = (time.time() - 600,) * 2
    for path in job.out.rglob("*"):
        os.utime(path, long_ago)
    page.wait_for_timeout(2200)
    expect(page.locator("#bar")).to_contain_text("Live")

    job.recorder._heartbeat.stop()
    os.utime(job.out / HEARTBEAT, (time.time() - 5,) * 2)
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.get_by_role("alert")).to_contain_text("The job has stopped")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("#bar")).not_to_contain_text("Live")


def test_the_page_stays_where_it_is_put_until_back_to_now_or_the_next_run(page, job):
    job.start(steady(12))
    job.go_on(4)
    expect(page.locator("#clock")).to_have_text("07:04")
    page.locator("#slider").fill(str(at(2)))
    job.go_on(2)
    expect(page.locator("body")).to_have_attribute("data-until", str(at(6)))
    expect(page.locator("#clock")).to_have_text("07:02")
    page.get_by_role("button", name="Back to now").click()
    expect(page.locator("#clock")).to_have_text("07:06")
    page.locator("#slider").fill(str(at(2)))
    job.finish()
    expect(page.locator("#bar")).to_be_hidden()

    job.start([{**row, "time": row["time"] + 3600 * 10**6} for row in steady()])
    for minute in (2, 4):
        job.go_on(2)
        expect(page.locator("#clock")).to_have_text(f"08:0{minute}")


def test_an_update_keeps_the_selection_the_focus_the_scroll_and_what_did_not_change(page, job):
    job.start(steady())
    job.go_on(4)
    expect(page.locator("#clock")).to_have_text("07:04")
    page.add_style_tag(content=".hours { width: 3000px }")
    page.locator(".episode").focus()
    page.evaluate(
        """() => {
          document.querySelector(".grid-hours .scroll").scrollLeft = 200;
          getSelection().selectAllChildren(document.querySelector("#data li:nth-child(3)"));
          window.before = [...document.querySelectorAll("main .body *, #lanes .lane")];
          window.touched = [];
          const all = { subtree: true, childList: true, attributes: true, characterData: true };
          new MutationObserver((it) => touched.push(...it)).observe(faults, all);
        }"""
    )
    selected = page.evaluate("String(getSelection())")
    page.locator(".episode").hover()
    job.go_on(3)
    expect(page.locator(".episode")).to_contain_text("6 min")
    expect(page.locator(".episode")).to_be_focused()
    assert page.evaluate("String(getSelection())") == selected != ""
    assert page.evaluate("document.querySelector('.grid-hours .scroll').scrollLeft") == 200
    assert page.evaluate("[before.every((it) => it.isConnected), touched.length]") == [True, 0]


def test_a_bottleneck_appears_while_the_job_runs(page, job, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_RESTS", 1)
    write_road(tmp_path / "road", [0], [morning(0)])
    reports = [{**row, "time": int(row["time"])} for row in table(tmp_path / "road" / "buses.csv")]
    job.start(reports, window=900, step=900)
    job.go_on(3)
    expect(page.locator("#clock")).to_have_text("08:45")
    expect(page.locator("#bottlenecks")).to_contain_text("No stretch was found")
    job.go_on(7)
    expect(page.locator("#bottlenecks")).to_contain_text("eastbound")


@pytest.mark.parametrize("daily", [False, True])
def test_a_running_job_has_a_page_and_tables_for_what_is_known_so_far(page, show, job, daily):
    late = [{**row, "time": row["time"] + (16 * 60 + 55) * 60 * 10**6} for row in steady()]
    job.start(late, daily=daily)
    job.go_on(20)
    expect(page.locator("#clock")).to_have_text("00:15")
    expect(page.locator(".episode")).to_contain_text("19 min")
    assert liffey.read(job.out).episodes.select("place", "minutes", "end").rows() == [
        ("quay", 19, None)
    ]
    assert main(["report", str(job.out)]) == 0
    assert [row["congested_minutes"] for row in table(job.out / "bottlenecks.csv")] == ["19"]
    assert contents(job.out)["finished"] is False
    expect(show(job.out).locator("#notices")).to_contain_text("This run has not finished")
    job.finish()
    assert [row["minutes"] for row in table(job.out / "episodes.csv")] == ["28.0"]
