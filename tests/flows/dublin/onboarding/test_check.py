import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flows.dublin.onboarding import check as module
from liffey.errors import UserError
from tests.flows.dublin.small_city import buses, check, readings, write

UNTIDY = """\
Export
Zeit;VehicleID;Long;Lat;Colour
24/01/2013 06:00;\x1b[2J7;-6,26;53,34;red
24/01/2013 06:01;8;0;0;red
"""


def test_every_guess_is_shown(tmp_path):
    config = write(tmp_path, 'timezone = "Europe/Berlin"', buses=UNTIDY)
    said = " ".join(check(config, ["buses.rename.Zeit=time"]).split())
    for guess in (
        "semicolons",
        "header line 2",
        "time = Zeit, bus = VehicleID, lon = Long, lat = Lat",
        "ignored Colour",
        "decimal comma",
        "day first",
        "taken as Europe/Berlin",
        "1 usable, 1 unusable",
        "buses.csv, line 4: position 0,0",
        "2013-01-24 05:00:00",
        "history",
    ):
        assert guess in said
    assert "\x1b" not in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["buses.csv", "city.toml"]


def test_what_a_run_would_refuse_is_refused(tmp_path):
    arriving = "time,sensor,count,arrival\n1359007200,s1,5,1359007260\n"
    with pytest.raises(UserError, match="arrival column"):
        check(write(tmp_path, buses=buses(), readings=arriving))


@contextmanager
def served(body, release):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if body is None:
                release.wait()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/feed"
        finally:
            release.set()
            server.shutdown()


def test_a_url_is_asked_once_and_its_key_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("FEED_KEY", "sesame")
    with served(buses(), threading.Event()) as url:
        said = check(write(tmp_path, f'[buses]\nurl = "{url}?key=${{FEED_KEY}}"'))
    assert "60 usable" in said
    assert "sesame" not in said


def test_a_silent_source_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "PATIENCE", 0.1)
    with served(None, threading.Event()) as url:
        said = check(write(tmp_path, f'[buses]\nurl = "{url}"'))
    assert "no rows came" in " ".join(said.split())


def test_a_followed_file_shows_its_first_rows_and_standard_input_is_left_alone(tmp_path):
    config = write(tmp_path, '[buses]\npath = "-"', readings=readings())
    said = check(config, ["readings.follow=true"])
    assert "standard input; not read" in said
    assert "20 usable" in said
