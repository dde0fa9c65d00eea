"""The `record` page in Chromium, whose camera and microphone play synthetic files.

A busy machine drops frames and lets the two files drift apart, so these tests take any verdict
that has a crop for a good one. `test_record.py` tests the verdicts.
"""

from dataclasses import replace

import browsing
import numpy as np
import pytest
from recordings import voice
from studio import FRAMES, MIDDLE, fake_devices, pictures

import lipdata
from lipdata.recording import record
from lipdata.recording.judging import Judge
from lipdata.sittings.prompt_log import read_log

HOSTILE = "<img src=x>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    there_and_back = np.concatenate([pictures(), pictures()[::-1]])
    word = (MIDDLE - 4, MIDDLE + 4), (2 * FRAMES - MIDDLE - 4, 2 * FRAMES - MIDDLE + 4)
    folder = tmp_path_factory.mktemp("devices")
    with browsing.chromium(*fake_devices(folder, there_and_back, voice(2 * FRAMES, *word))) as one:
        yield one


@pytest.fixture
def server(tmp_path, monkeypatch):
    verdict = Judge.verdict
    monkeypatch.setattr(Judge, "verdict", lambda *given: replace(verdict(*given), problems=[]))
    (tmp_path / "words.txt").write_text(f"太阳\n飞机\n{HOSTILE}", encoding="utf-8")
    with record(tmp_path / "data", tmp_path / "words.txt", 1, workers=0) as running:
        yield running


def shows(page, element, text):
    page.locator(element, has_text=text).first.wait_for(timeout=120_000)


def start_newcomer(page):
    page.fill("#code", "s1")
    page.check("#consent")
    page.click("#start")


def test_a_sitting_needs_no_hands_and_survives_mishaps(browser, server, tmp_path):
    with browsing.opened(browser, server.address, locale="zh-CN") as page:
        shows(page, "#setup", "志愿者编号")
        page.locator("#advice .good, #advice .warn").first.wait_for(timeout=120_000)
        start_newcomer(page)
        shows(page, "#progress", "已录 1 条，共 3 条")
        page.evaluate("""() => {
            const [track] = document.querySelector("video").srcObject.getVideoTracks();
            track.stop();
            track.dispatchEvent(new Event("ended"));
        }""")
        shows(page, "#notice", "已断开")
        assert page.locator(".card img.clip").first.evaluate("img => img.naturalHeight") == 29 * 88
        page.keyboard.press("r")
        shows(page, ".card", "已作废")
        page.keyboard.press("Space")
        shows(page, ".card", "已保留")
        page.reload()
        shows(page, "#notice", "s1 的录制中断了")
        page.click("#start")
        shows(page, "#notice", "已有 3 条存入数据集")
    assert sorted(lipdata.open(tmp_path / "data").column("label")) == [HOSTILE, "太阳", "飞机"]


def test_prompting_without_a_camera_and_a_server_that_stops(browser, server, tmp_path):
    def next_word():
        page.locator("#prompt:not(.resting) #word:not(:empty)").wait_for(state="detached")
        page.clock.run_for(100)
        while not page.locator("#prompt:not(.resting) #word:not(:empty)").count():
            page.clock.run_for(100)
        return page.inner_text("#word")

    with browsing.opened(browser, server.address, locale="en-GB") as page:
        page.check("#prompts-only")
        page.clock.install()
        page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
        start_newcomer(page)
        words = [next_word()]
        page.clock.run_for(3600)
        shows(page, "#progress", "1 of 3")
        page.keyboard.press("r")
        shows(page, "#progress", "0 of 3")
        assert next_word() == words[0]
        page.keyboard.press("s")
        shows(page, "#progress", "0 of 2")
        next_word()
        server.close()
        page.clock.run_for(3600)
        shows(page, "#notice", "The lipdata command has stopped")
    [path] = (tmp_path / "data-recordings/s1").glob("*.csv")
    log = [one for one in read_log(path) if one.outcome != "interrupted"]
    assert [(one.word, one.outcome) for one in log] == [(words[0], "redone"), (words[0], "skipped")]
    assert 1.6 < log[0].hidden - log[0].shown < 3.6


def test_a_take_ends_by_itself(browser, server):
    ending_of = """(levels) => {
        const detector = new VoiceDetector(), timer = new TakeTimer(detector);
        for (const [block, level] of levels.entries()) {
            detector.hear(level);
            const event = timer.hear(level);
            if (event && event !== "prompt") return [event, (block + 1) / 50];
        }
    }"""
    times = np.arange(500) / 50 + 0.01
    with browsing.opened(browser, server.address) as page:
        for case, sounds, ending, seconds in [
            ("a word", [(1.0, 1.4)], "spoken", 1.96),
            ("two syllables", [(1.0, 1.2), (1.5, 1.8)], "spoken", 2.36),
            ("a click first", [(0.6, 0.66), (2.0, 2.4)], "spoken", 2.96),
            ("talk before the prompt", [(0.2, 0.8)], "early", 0.32),
            ("nothing", [], "silent", 5.3),
        ]:
            levels = [-25 if any(a <= time < b for a, b in sounds) else -60 for time in times]
            found = page.evaluate(ending_of, levels)
            assert found == [ending, pytest.approx(seconds, abs=0.03)], case
