"""The server of the `record` and `review` pages, and the pages' two languages."""

import errno
import http.client
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import flask
import psutil
import pytest

import lipdata
from lipdata.errors import LipdataError, Reason
from lipdata.pages.phrases import LANGUAGES, read_phrases
from lipdata.pages.server import PageError, PageServer, send_source
from lipdata.roi.flags import CHECKS

PACKAGE = Path(lipdata.__file__).parent


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    video = tmp_path_factory.mktemp("served") / "你好.html"
    video.write_bytes(bytes(range(100)))
    routes = flask.Blueprint("test", __name__)
    routes.add_url_rule("/", "page", lambda: "page")
    routes.add_url_rule("/video", "video", lambda: send_source(video))
    routes.add_url_rule("/upload", "upload", lambda: [len(flask.request.data)], methods=["POST"])

    @routes.get("/fail/<kind>")
    def fail(kind):
        raise {
            "refusal": PageError("stale", word="你好"),
            "disk": OSError(errno.ENOSPC, "No space"),
            "input": LipdataError("Mend it."),
        }[kind]

    with PageServer(routes, max_upload=1000) as running:
        yield running


def call(server, path, body=None, **headers):
    """A path without a leading slash is under the token."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    whole = path if path.startswith("/") else urlsplit(server.address).path + path
    connection.request("GET" if body is None else "POST", whole, body, headers)
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def test_it_listens_on_loopback_alone(server):
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == server.port] == ["127.0.0.1"]


def test_it_answers_only_its_own_page(server):
    assert call(server, "")[:2] == (200, b"page")
    assert call(server, "", Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
    for path in ("/", "/video", "/guess/video", "/%E4%BD%A0/"):
        assert call(server, path)[0] == 403
    assert call(server, "", Host=f"other.test:{server.port}")[0] == 403
    for origin in ("http://other.test", "null", f"http://127.0.0.1:{server.port + 1}"):
        assert call(server, "upload", b"x", Origin=origin)[0] == 403


def test_uploads_are_limited(server):
    assert json.loads(call(server, "upload", bytes(900))[1]) == [900]
    assert call(server, "upload", b"", **{"Content-Length": "1001"})[0] == 413


def test_a_player_can_seek_and_a_users_file_is_never_a_page(server):
    status, body, headers = call(server, "video", Range="bytes=10-12")
    assert (status, body) == (206, bytes([10, 11, 12]))
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Cache-Control"] == "no-store"
    assert call(server, "video/../../etc/passwd")[0] == 404


@pytest.mark.parametrize(
    ("kind", "phrase", "values"),
    [
        ("refusal", "stale", {"word": "你好"}),
        ("disk", "error.full_disk", {}),
        ("input", "error.failed", {"detail": "Mend it."}),
    ],
)
def test_a_failure_names_a_phrase(server, kind, phrase, values):
    status, body, _ = call(server, f"fail/{kind}")
    assert status >= 400
    assert json.loads(body) == {"phrase": phrase, "values": values}


def test_a_port_in_use_is_named(server):
    with pytest.raises(LipdataError, match=f"Port {server.port} cannot be used"):
        PageServer(flask.Blueprint("second", __name__), server.port)


def test_every_flag_and_reason_is_explained():
    explained = {name for name in read_phrases() if name.startswith(("flag.", "reason."))}
    flags = {f"flag.{check.flag}" for check in CHECKS}
    assert explained == flags | {f"reason.{reason}" for reason in Reason}


@pytest.mark.parametrize("file", sorted(PACKAGE.rglob("phrases.toml")), ids=lambda f: f.parent.name)
def test_a_page_has_each_of_its_phrases_in_both_languages(file):
    phrases = read_phrases(file)
    for name, texts in phrases.items():
        assert tuple(texts) == LANGUAGES, name
        assert re.search(r"[\u4e00-\u9fff]", texts["zh"]), name
        english, chinese = (set(re.findall(r"\{\w+\}", text)) for text in texts.values())
        assert english == chinese, name
    for source in (*file.parent.glob("*.js"), *file.parent.glob("*.html")):
        text = source.read_text(encoding="utf-8")
        used = re.findall(r'(?:\bsay\(|ApiError\(|data-say[-a-z]*=)"([\w.]+)"', text)
        assert set(used) <= set(phrases), source
