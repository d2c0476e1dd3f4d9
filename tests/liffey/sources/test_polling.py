import gzip
import io
import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
import zipfile
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

import pytest

from liffey.errors import UserError
from liffey.sources.web import http
from liffey.sources.web.http import Endpoint
from tests.liffey import rig
from tests.liffey.formats.feeds.samples import (
    NOW,
    activity,
    as_protobuf,
    as_siri,
    update,
    vehicle,
)
from tests.liffey.rig import HEADER, lines, tapped, until

SECRET = "s3cr3t+k/ey"
KEYED = {"x-api-key": "${FEED_KEY}"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        answers = self.server.answers[self.path.partition("?")[0]]
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if callable(answer):
            answer(self)
            return
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that gives each path's answers in turn, and then the last for ever."""
    monkeypatch.setenv("FEED_KEY", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def serve(*answers, **others):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/"
        server.answers = {"/": list(answers), **{f"/{k}": v for k, v in others.items()}}
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def at(seconds):
    return as_protobuf(vehicle(time=NOW + seconds), vehicle("parked"), time=NOW + seconds)


def wait_after(endpoint):
    assert endpoint.fetch() is None
    return round(endpoint.due - time.monotonic(), -1)


def test_an_unchanged_feed_is_not_fetched_again(serve):
    stamp = formatdate(NOW, usegmt=True)
    server = serve((200, {"ETag": '"1"', "Last-Modified": stamp}, b"x"), (304, {}, b""))
    endpoint = Endpoint(server.url, {}, 30, 20)
    assert endpoint.fetch() == b"x"
    assert (wait_after(endpoint), endpoint.failing) == (30, False)
    headers = server.asked[1][1]
    assert (headers["If-None-Match"], headers["If-Modified-Since"]) == ('"1"', stamp)


def test_waits_double_up_to_a_limit_and_obey_the_server(serve, told):
    date = formatdate(time.time() + 1000, usegmt=True)
    refusals = [(429, {"Retry-After": wait}, b"") for wait in ("900", date, "1000000000", "soon")]
    endpoint = Endpoint(serve(*[(503, {}, b"")] * 5, *refusals, (304, {}, b"")).url, {}, 30, 20)
    waits = [wait_after(endpoint) for _ in range(10)]
    assert waits == [30, 60, 120, 240, 300, 900, 1000, 3600, 300, 30]
    assert (told().count("HTTP 503"), told().count("is back")) == (1, 1)


def silent(handler):
    time.sleep(2)


def dripping(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(200):
        handler.wfile.write(b"x")
        time.sleep(0.02)


@pytest.mark.parametrize("answer", [silent, dripping, (200, {"Content-Length": 9}, b"short")])
def test_a_slow_or_cut_answer_is_an_outage(serve, answer):
    endpoint = Endpoint(serve(answer).url, {}, 30, 0.1)
    assert (endpoint.fetch(), endpoint.failing) == (None, True)


def test_an_answer_over_the_limit_is_refused(serve, monkeypatch):
    monkeypatch.setattr(http, "MAX_DOCUMENT", 50)
    for answer in (b"x" * 51, lambda h: h.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 51)):
        with pytest.raises(UserError, match="the limit for one answer"):
            Endpoint(serve(answer).url, {}, 30, 20).fetch()


def test_the_key_follows_a_redirect_only_on_its_own_server(serve):
    other = serve(b"x")
    own = serve((302, {"Location": "/next"}, b""), next=[(302, {"Location": other.url}, b"")])
    assert Endpoint(own.url, KEYED, 30, 20).fetch() == b"x"
    assert [h["x-api-key"] for _, h in own.asked + other.asked] == [SECRET, SECRET, None]


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    key, cert = tmp_path / "key", tmp_path / "cert"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=own"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    return context


def test_a_redirect_may_go_to_https_with_the_key_but_never_back(serve, certificate):
    server = serve(safe=[b"x"])
    safe, accept = server.url.replace("http", "https"), server.get_request

    def either_scheme():
        client, address = accept()
        tls = client.recv(1, socket.MSG_PEEK) == b"\x16"
        return certificate.wrap_socket(client, server_side=True) if tls else client, address

    server.get_request = either_scheme
    server.answers["/"] = [(301, {"Location": safe + "safe"}, b"")]
    server.answers["/back"] = [(302, {"Location": server.url + "safe"}, b"")]
    assert Endpoint(server.url, KEYED, 30, 20).fetch() == b"x"
    assert server.asked[-1][1]["x-api-key"] == SECRET
    with pytest.raises(UserError, match="from https to http"):
        Endpoint(safe + "back", KEYED, 30, 20).fetch()
    assert server.asked[-1][0] == "/back"


def test_a_redirect_that_never_ends_is_a_bad_setting(serve):
    with pytest.raises(UserError, match="HTTP 302"):
        Endpoint(serve((302, {"Location": "/"}, b"")).url, {}, 30, 20).fetch()


def test_the_proxy_of_the_environment_is_chosen_for_each_hop(serve, monkeypatch):
    behind, proxy = serve(b"direct"), serve()
    direct = serve((302, {"Location": behind.url}, b""))
    proxy.answers[behind.url] = [b"proxied"]
    monkeypatch.setenv("http_proxy", f"me:p%40ss@127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("no_proxy", f"127.0.0.1:{direct.server_port}")
    assert Endpoint(direct.url, KEYED, 30, 20).fetch() == b"proxied"
    [(_, headers)] = proxy.asked
    assert (headers["Proxy-Authorization"], headers["x-api-key"]) == ("Basic bWU6cEBzcw==", None)


def test_no_log_shows_a_key_in_the_url(serve, caplog, told):
    caplog.set_level("DEBUG")
    answers = (302, {"Location": "/"}, b""), lambda h: h.wfile.write(b"HTTP/1.0 503 x\r\n?\r\n\r\n")
    server = serve(*answers, lambda handler: None)
    for _ in range(2):
        assert Endpoint(server.url + "?key=${FEED_KEY}", {}, 30, 20).fetch() is None
    assert "closed connection" in told()
    assert "s3cr3t" not in caplog.text + told()


def test_a_whole_url_may_be_a_secret(serve, monkeypatch):
    monkeypatch.setenv("FEED_URL", serve(at(0)).url + "?key=1")
    with tapped(url="${FEED_URL}") as tap:
        assert tap.times(2) == [NOW, NOW]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {}, b""), "Check the API key"),
        ((404, {}, b""), "Check the URL"),
        (b"<!DOCTYPE html><html>", "web page"),
        (as_protobuf(update((1, 5))), "Give it as updates_url"),
        (f"bad key,{SECRET}\n".encode(), "no column for"),
    ],
)
def test_a_bad_first_answer_is_a_bad_setting(serve, answer, message):
    with tapped(url=serve(answer).url, headers=KEYED) as tap, pytest.raises(UserError) as error:
        tap.times(1)
    assert message in str(error.value)
    assert SECRET not in str(error.value)


def test_later_bad_answers_are_an_outage_and_repeats_count_once(serve):
    zipped = (200, {"Content-Encoding": "gzip"}, gzip.compress(at(60)))
    bad = [(403, {}, b""), b"<html>Down</html>", at(30)[:-9], b""]
    with tapped(url=serve(at(0), at(0), *bad, at(30), zipped).url, interval=0.005) as tap:
        assert tap.times(4) == [NOW, NOW, NOW + 30, NOW + 60]


def test_siri_and_plain_tables_are_polled_too(serve):
    with tapped(url=serve(as_siri(activity())).url) as tap:
        assert tap.times(1) == [NOW]
    rows = rig.fleet()
    pages = [(HEADER + lines(rows[last:first:-1])).encode() for first, last in ((0, 6), (3, 9))]
    with tapped(url=serve(*pages).url, interval=0.005) as tap:
        assert tap.times(9) == rig.times(rows[1:10])


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("buses.csv", data)
    return packed.getvalue()


def first_bus(serve, headers, body, **settings):
    with tapped(url=serve((200, headers, body)).url, **settings) as tap:
        tap.times(1)
    return tap.rows[0]["bus"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
def test_a_packed_file_may_also_be_sent_gzipped(serve, pack):
    body = pack(f"{HEADER}{NOW},b,-6,53,0\n".encode())
    for sent in (gzip.compress(body), body):
        assert first_bus(serve, {"Content-Encoding": "gzip"}, sent) == "b"


@pytest.mark.parametrize(
    ("name", "label", "encoding"),
    [
        ("Łódź", "ISO-8859-2", "iso8859-2"),
        ("Київ", '"windows-1251"', "cp1251"),
        ("Dún", "utf-16be", "utf-16-be"),
        ("Dún", "ISO-8859-1", "latin-1"),
        ("Dún", "ISO-8859-1", "utf-8"),
        ("Dún", "no-such", "utf-8"),
    ],
)
def test_the_charset_of_an_answer_is_obeyed(serve, name, label, encoding):
    headers = {"Content-Type": f"text/plain; charset={label}"}
    row = {"time": NOW, "bus": name, "lon": -6, "lat": 53}
    siri = re.sub("(VehicleRef>)[^<]+", rf"\g<1>{name}", as_siri(activity()).decode(), count=1)
    for text in (f"{HEADER}{NOW},{name},-6,53,0\n", json.dumps([row], ensure_ascii=False), siri):
        assert first_bus(serve, headers, text.encode(encoding)) == name
    assert first_bus(serve, headers, as_protobuf(vehicle(name))) == name


def test_a_feeds_local_times_are_in_the_zone_of_its_section(serve):
    local = re.sub(rb"(T\d\d:\d\d:\d\d)[^<]*", rb"\1", as_siri(activity()))
    found = []
    for zone in ("UTC", "Asia/Tokyo"):
        with tapped(url=serve(local).url, timezone=zone) as tap:
            found += tap.times(1)
    assert found[0] - found[1] == 9 * 3600


def test_early_hints_are_passed_over(serve):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 102 Processing\r\n\r\n"
    answer = hints + b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx"
    assert Endpoint(serve(lambda h: h.wfile.write(answer)).url, {}, 30, 20).fetch() == b"x"


def test_frozen_timestamps_are_named_once_and_so_is_their_end(serve, told):
    pages = [f"{HEADER}{NOW + turn // 12},b,-6,53,{turn}\n".encode() for turn in range(13)]
    with tapped(url=serve(*pages).url, interval=0.001) as tap:
        tap.times(13)
    assert (told().count("are frozen"), told().count("move again")) == (1, 1)


def test_polling_goes_on_while_the_run_waits(serve):
    server = serve(*map(at, range(12)))
    with tapped(url=server.url, interval=0.001):
        until(lambda: len(server.asked) > 12)


@pytest.mark.parametrize(
    "line",
    ['headers = { x-api-key = "hunter22" }', 'updates_url = "http://127.0.0.1/?key=hunter22"'],
)
def test_a_key_written_in_the_settings_is_refused_unquoted(tmp_path, serve, capsys, line):
    assert rig.run(rig.city(tmp_path, f'[buses]\nurl = "{serve(b"").url}"\n{line}')) == 2
    message = capsys.readouterr().err
    assert "environment variable" in message
    assert "hunter22" not in message


def test_a_run_rides_out_an_outage_and_a_kill_and_keeps_no_key(tmp_path, serve, right):
    def snapshot(rows):
        trips = [{"trip_id": row["bus"]} for row in rows]
        pairs = list(zip(rows, trips, strict=True))
        return as_protobuf(
            *(vehicle(row["bus"], row["time"], trip=trip) for row, trip in pairs),
            *(update((1, row["delay"]), trip=trip) for row, trip in pairs),
            time=rows[-1]["time"],
        )

    rows = rig.fleet()
    rows.append(rows[-1] | {"time": rows[-1]["time"] + 60})
    feed = [snapshot(list(group)) for _, group in groupby(rows, lambda row: row["time"] // 30)]
    server = serve(*feed[:9], (503, {}, b""), (429, {}, b""), *feed[9:21])
    source = f'url = "{server.url}?key=${{FEED_KEY}}"\nheaders.x-api-key = "${{FEED_KEY}}"'
    config = rig.city(tmp_path, f"[buses]\n{source}\ninterval = 0.01")
    with rig.started(config):
        rig.published(tmp_path, rows[80])
        rig.snapshot_taken(tmp_path)
    server.answers["/"] = feed[20:]
    with rig.started(config, "--workers", "2") as process:
        until(lambda: rig.in_order(rig.objects(tmp_path / "out/updates.jsonl")) == right[1])
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    path, headers = server.asked[-1]
    assert (path, headers["x-api-key"]) == ("/?key=s3cr3t%2Bk%2Fey", SECRET)
    assert "HTTP 503" in (tmp_path / "log").read_text()
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"s3cr3t" in data for data in stored)
    assert "${FEED_KEY}" in json.dumps((tmp_path / "state/state.json").read_text())
