"""Make docs/report.png, the README's picture of the built-in city's page.

python -m scripts.report_picture
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from flows.cli import main

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "report.png"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out, sync_playwright() as playwright:
        if status := main(["run", "--out", out]):
            raise SystemExit(status)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        page.goto((Path(out) / "report.html").as_uri())
        bottom = page.evaluate("document.getElementById('chart').getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": 1280, "height": bottom + 6}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)  # type: ignore[arg-type]
