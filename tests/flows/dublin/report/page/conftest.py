"""A real browser. Every test also fails on a console error or a foreign request."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def tab(browser):
    tab = browser.new_page(viewport={"width": 1100, "height": 700}, reduced_motion="reduce")
    tab.trouble, tab.home = [], ""

    def route(request):
        if request.request.url.startswith(tab.home):
            request.continue_()
        else:
            tab.trouble.append(request.request.url)
            request.fulfill(status=204)

    tab.route("**", route)
    tab.on("pageerror", lambda error: tab.trouble.append(error.stack))
    tab.on("console", lambda line: tab.trouble.append(line.text))
    return tab


@pytest.fixture
def show(tab):
    def show(where, address=""):
        tab.goto("about:blank")
        tab.home = where if isinstance(where, str) else (where / "report.html").as_uri()
        tab.goto(tab.home + address)
        return tab

    tab.trouble.clear()
    yield show
    assert tab.trouble == []
