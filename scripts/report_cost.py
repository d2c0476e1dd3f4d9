"""What the page costs: `python -m scripts.report_cost CITY.toml [--days 10] [--set KEY=VALUE]`.

Runs the city with and without its page, in turn, and opens the page in Chromium. Times are CPU
seconds, the least of the repeats. `--days` repeats the buses' reports on so many days running.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import polars as pl
from playwright.sync_api import sync_playwright

from flows.dublin.city.tables import BUSES
from flows.dublin.settings import load_settings
from liffey.formats.schema import LINE
from liffey.formats.tables import read_blocks
from scripts.measuring import cpu_cost

DAY = 86_400_000_000


def repeated(config: Path, days: int, folder: Path) -> str:
    """Write the reports once for each day, and return the setting that reads them."""
    settings = load_settings(config)
    if settings.buses is None:
        raise SystemExit("--days needs a city with [buses].")
    blocks = read_blocks(settings.buses, BUSES, settings.timezone)
    rows = pl.concat([block.rows.drop(LINE) for block in blocks])
    for day in range(days):
        rows.with_columns(pl.col("time") + day * DAY).write_csv(folder / f"buses-{day}.csv")
    return f"buses={{path={json.dumps(str(folder / 'buses-*.csv'))}}}"


def opening(page: Path) -> tuple[float, float]:
    """Return the seconds until the page is drawn: of the tab's process, and on the clock."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1440, "height": 900})
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable")
        tab.goto(page.as_uri())
        drawn = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        clock = tab.evaluate(f"{drawn}.then(() => performance.now())") / 1000
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "ProcessTime"), clock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        more = [repeated(given.config, given.days, Path(name))] if given.days > 1 else []
        run = ["run", str(given.config), f"--out={out}", *(f"--set={s}" for s in given.set + more)]
        pairs = [
            (cpu_cost(*run, "--set=report=false"), cpu_cost(*run)) for _ in range(given.repeats)
        ]
        bare, full = (min(costs) for costs in zip(*pairs, strict=True))
        print(f"without the page  {bare[0]:.2f} s, {bare[1]:.0f} MB")
        print(f"with the page     {full[0]:.2f} s, {full[1]:.0f} MB: {full[0] / bare[0] - 1:+.0%}")
        print("liffey report     {:.2f} s, {:.0f} MB".format(*cpu_cost("report", str(out))))
        print(f"report.html       {(out / 'report.html').stat().st_size / 1e6:.1f} MB")
        if not shutil.which("chromium"):
            print("drawn in          not measured: there is no chromium on the PATH")
            return
        drawn = min(opening(out / "report.html") for _ in range(given.repeats))
        print("drawn in          {:.2f} s ({:.2f} s on the clock)".format(*drawn))


if __name__ == "__main__":
    main()
