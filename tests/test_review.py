"""The review page, in Chromium, and what its server makes of sources and lists."""

import base64
import io
import json
import shutil
import threading
import time
import urllib.error
import urllib.request

import av
import cv2
import numpy as np
import pytest
from browsing import chromium, opened
from lab import assert_stock_readers_agree, facts, film, grow, table
from playwright.sync_api import expect

import lipdata
from lipdata.curate.decisions import Decision, Reviewer
from lipdata.pages.server import PageServer
from lipdata.review import copies, settling
from lipdata.review.excerpts import excerpt
from lipdata.review.server import ReviewServer
from lipdata.video import open_video

MARKUP = "<img src=x onerror=alert(1)>"
WORDS = {"sun": "太阳", "moon": "月亮"}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Six takes, all flagged for being tiny, and a copy of one under the other word."""
    root = tmp_path_factory.mktemp("review") / "videos"
    rows = []
    for name, word in WORDS.items():
        for number, speaker in enumerate(("s1", "s2", MARKUP), 1):
            film(root / f"{name}{number}.mp4", seed=f"{name}{number}", frames=20)
            rows.append(f"{name}{number}.mp4,{word},{speaker}")
    shutil.copy(root / "sun1.mp4", root / "twin.mp4")
    manifest = table(root / "list.csv", "path,label,speaker", *rows, "twin.mp4,月亮,s1")
    grow(manifest, root.with_name("dataset"))
    return root.with_name("dataset")


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "dataset")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def by_source(dataset, *names):
    return {source: rest for source, *rest in facts(dataset, "source", *names).values()}


def ids(dataset):
    return {source: key for key, (source,) in facts(dataset, "source").items()}


def press(page, key, then):
    """Waits until the clip from the file `then` is shown, and can be decided on."""
    before = page.evaluate("showings")
    page.keyboard.press(key)
    page.wait_for_function("before => showings > before && clip", arg=before)
    expect(page.locator("#where")).to_have_text(then)


def call(server, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(
        server.address + path, data, {"Content-Type": "application/json"}
    )
    try:
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
    except urllib.error.HTTPError as refusal:
        return json.load(refusal) | {"status": refusal.code}


def test_deciding_by_keyboard_and_undoing_after_a_reload(browser, out):
    before = by_source(out, "label", "speaker", "first_frame")
    chosen = lipdata.Selection(labels=["太阳"])
    with ReviewServer(out, selection=chosen) as server, opened(browser, server.address) as page:
        expect(page.locator("#progress")).to_have_text("Clip 1 of 3")
        expect(page.locator("#others .clip")).to_have_count(2)
        expect(page.locator("#video")).to_have_js_property("videoWidth", 24)
        press(page, "a", then="sun2.mp4")
        press(page, "x", then="sun3.mp4")
        expect(page.locator("#who")).to_have_text(MARKUP)
        for key, typed in (("w", "yueliang"), ("s", "S2")):
            page.keyboard.press(key)
            page.keyboard.type(typed)
            press(page, "Enter", then="sun3.mp4")
        expect(page.locator("#move")).to_be_enabled()
        for key in ("m", "Shift+ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#trial_crop .clip")).to_be_visible()
        press(page, "Enter", then="sun3.mp4")
        now = by_source(out, "label", "speaker", "first_frame")
        assert now["sun3.mp4"] == ["月亮", "s2", before["sun3.mp4"][2] + 6]
        assert "sun2.mp4" not in now

        page.reload()
        expect(page.locator("#progress")).to_have_text("Clip 1 of 1")
        for source in ["sun3.mp4"] * 3 + ["sun2.mp4", "sun1.mp4"]:
            press(page, "z", then=source)
        expect(page.locator("#undo")).to_be_disabled()
    assert by_source(out, "label", "speaker", "first_frame") == before
    assert_stock_readers_agree(out)


def test_two_tabs_in_chinese_and_restoring(browser, out):
    with ReviewServer(out) as server, opened(browser, server.address, locale="zh-CN") as page:
        other = page.context.new_page()
        other.goto(server.address)
        expect(other.locator("#flags")).to_contain_text("。")
        expect(page.locator("#progress")).to_have_text("第 1 条，共 7 条")
        source = other.inner_text("#where")
        page.keyboard.press("x")
        expect(page.locator("#message")).to_contain_text("已搁置")
        press(other, "a", then=source)
        expect(other.locator("#message")).to_contain_text("未保存")
        assert source not in by_source(out)

        page.locator("[name=list]").select_option("set_aside")
        expect(page.locator("#accept")).to_contain_text("恢复")
        press(page, "a", then=source)
        assert source in by_source(out)


def test_suspects_and_copies(browser, out, tmp_path):
    entries = [
        {"source": "sun2.mp4", "label": "太阳", "suggested": "月亮"},
        {
            "source": "renamed.mp4",
            "label": "月亮",
            "suggested": "太阳",
            "id": ids(out)["moon1.mp4"],
        },
    ]
    (tmp_path / "suspects.json").write_text(json.dumps(entries), encoding="utf-16")
    with (
        ReviewServer(out, suspects=tmp_path / "suspects.json") as server,
        opened(browser, server.address) as page,
    ):
        expect(page.locator("#suggested")).to_have_text("The word may be 月亮 yuè liàng.")
        press(page, "t", then="moon1.mp4")
        assert by_source(out, "label")["sun2.mp4"] == ["月亮"]
        page.locator("[name=list]").select_option("copies")
        expect(page.locator("#others .card").first).to_contain_text("a copy")
        shown = page.inner_text("#where")
        [partner] = {"sun1.mp4", "twin.mp4"} - {shown}
        press(page, "x", then=partner)
        page.reload()
        expect(page.locator("#empty")).to_contain_text("Nothing is left")


def test_a_source_that_is_gone_and_one_that_has_moved(browser, tmp_path):
    film(tmp_path / "videos/ma/s1_01.mp4")
    grow(tmp_path / "videos", out := tmp_path / "dataset")
    moved = (tmp_path / "videos").rename(tmp_path / "moved")
    with ReviewServer(out) as server, opened(browser, server.address) as page:
        expect(page.locator("#source_note")).to_contain_text("--source")
        expect(page.locator("#move")).to_be_disabled()
        press(page, "a", then="ma/s1_01.mp4")
    with ReviewServer(out, sources=[moved]) as server:
        [clip] = facts(out)
        assert call(server, f"clips/{clip}/excerpt")["shown"] == [0, 6]
        assert call(server, f"clips/{clip}/preview", {"span": [0.08, 0.24]})["window"] == [2, 6]


def test_shards_follow_in_a_pause_even_after_a_killed_review(out, monkeypatch):
    monkeypatch.setattr(settling, "PAUSE_SECONDS", 0.01)
    reviewer = Reviewer(out)
    reviewer.decide(ids(out)["sun1.mp4"], Decision(label="月亮"))
    assert not reviewer.is_settled()
    with ReviewServer(out):
        deadline = time.monotonic() + 60
        while not reviewer.is_settled():
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert_stock_readers_agree(out)


def test_a_large_search_gives_a_first_result_and_goes_on(original, monkeypatch):
    monkeypatch.setattr(copies, "_FIRST_PAIRS", 1)
    find, may_finish = copies.find_duplicates, threading.Event()

    def held_back(clips, most_pairs):
        assert most_pairs or may_finish.wait(60)
        return find(clips, most_pairs=most_pairs)

    monkeypatch.setattr(copies, "find_duplicates", held_back)
    search = copies.CopySearch(original)
    while (first := search.result()) is None:
        pass
    assert (len(first.others), first.goes_on) == (2, True)
    may_finish.set()
    while search.result().goes_on:
        time.sleep(0.01)
    assert search.result().others == first.others


def test_bad_requests_change_nothing(out):
    before, clip = lipdata.open(out).metadata.commit, ids(out)["sun1.mp4"]
    with ReviewServer(out) as server:
        seen = {"version": call(server, f"clips/{clip}")["version"]}
        for body in ({"verdict": "accepted"}, seen, seen | {"label": 7}, seen | {"span": [2, 1]}):
            assert call(server, f"clips/{clip}/decide", body)["status"] == 400
        late = seen | {"span": [50, 51]}
        assert call(server, f"clips/{clip}/decide", late)["phrase"] == "reason.bad_span"
        assert call(server, f"clips/{clip}/undo", seen)["phrase"] == "refusal.no_decision"
        assert call(server, "clips/unheard-of")["phrase"] == "refusal.clip_gone"
        assert lipdata.open(out).metadata.commit == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,label", "cannot be read"),
        ("{}", "not a list"),
        ('[{"source": "sun1.mp4"}]', "entry 1"),
        ('[{"source": "other.mp4", "label": "a", "suggested": "b"}]', "none of the clips"),
    ],
)
def test_a_bad_list_of_suspects_is_named(cli, original, tmp_path, text, message):
    path = table(tmp_path / "suspects.json", text)
    assert message in cli("review", original, "--suspects", path, status=1).stderr


def test_the_address_is_the_first_line(cli, original, monkeypatch):
    lists = []
    monkeypatch.setattr(PageServer, "wait", lambda server: lists.append(call(server, "lists/all")))
    assert cli("review", original, "--speaker", "s2", "--no-browser").stdout.startswith(
        "http://127"
    )
    assert [clip["speaker"] for clip in lists[0]["clips"]] == ["s2", "s2"]


def flash_and_beep(path, codecs, seconds=12, at=8):
    """Dark and silent, but for the one frame at second `at`."""
    frames = np.full((25 * seconds, 46, 62, 3), 20, np.uint8)
    frames[25 * at] = 230
    if not codecs:
        path.mkdir()
        for number, frame in enumerate(frames):
            cv2.imwrite(str(path / f"{number:03d}.png"), frame[1:, 1:])
        return
    sound = np.zeros((1, 32_000 * seconds), np.int16)
    sound[0, 32_000 * at :][:1280] = 3000 * np.sin(np.arange(1280) * 2 * np.pi * 6000 / 32_000)
    with av.open(path, "w") as container:
        pictures = container.add_stream(codecs[0], 25, width=62, height=46)
        voice = container.add_stream(codecs[1], 32_000, layout="mono")
        block = av.AudioFrame.from_ndarray(sound, "s16", "mono")
        block.sample_rate, block.pts = 32_000, 0
        container.mux([*voice.encode(block), *voice.encode()])
        for frame in frames:
            container.mux(pictures.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(pictures.encode())


@pytest.mark.parametrize(
    ("name", "codecs"),
    [("take.mpg", ("mpeg2video", "mp2")), ("take.avi", ("mpeg4", "pcm_s16le")), ("images", None)],
)
def test_an_excerpt_has_the_sources_frames_with_their_sound(tmp_path, name, codecs):
    flash_and_beep(tmp_path / name, codecs)
    with open_video(tmp_path / name) as video:
        flash = np.argmax([picture.luma.mean() for picture in video.pictures(range(video.length))])
        made = excerpt(video, range(190, 219))
    assert made.shown == (140, 269)
    encoded = base64.b64decode(made.uri.partition(",")[2])
    with av.open(io.BytesIO(encoded)) as container:
        greys = [frame.to_ndarray(format="gray").mean() for frame in container.decode(video=0)]
    assert (len(greys), 140 + np.argmax(greys)) == (129, flash)
    if not codecs:
        assert made.loudness is None
        return
    with av.open(io.BytesIO(encoded)) as container:
        peak, heard = max((abs(f.to_ndarray()).max(), f.time) for f in container.decode(audio=0))
    assert peak > 0.5
    assert heard == pytest.approx((flash - 140 + 0.5) / 25, abs=0.07)
