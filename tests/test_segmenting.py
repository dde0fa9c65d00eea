import csv
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import browsing
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import RATE, record
from sittings import BEAT, film, middles, pictures, sound_of

import lipdata
from lipdata.sittings.matching import match
from lipdata.sittings.segmenting import segment

EVENTS = ["cough", "ma", "wu", "helper", "yao", "mama"]
SAID = ["ma", "wu", "yao", "mama"]


@pytest.fixture(scope="module")
def sitting(tmp_path_factory):
    return film(tmp_path_factory.mktemp("card") / "sitting.mp4", EVENTS)


@pytest.fixture
def prompts(tmp_path):
    def write(words):
        (tmp_path / "prompts.txt").write_text("\n".join(words), encoding="utf-8")
        return "--prompts", tmp_path / "prompts.txt", "--speaker", "s1", "-o", tmp_path / "m.csv"

    return write


def centres(takes):
    return [(take["start"] + take["end"]) / 2 for take in takes]


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize(("options", "found_by"), [((), "sound"), (("--lips-only",), "lips")])
def test_a_cough_and_a_helper_are_not_takes(cli, sitting, options, found_by):
    takes = cli("segment", sitting, *options, "--json")
    assert centres(takes) == pytest.approx(middles(EVENTS), abs=0.2)
    assert {take["found_by"] for take in takes} == {found_by}
    assert list(sitting.parent.iterdir()) == [sitting]


@pytest.mark.parametrize("sound", ["none", "hiss", "radio"])
def test_lips_find_the_takes_when_the_voice_is_not_heard(cli, tmp_path, sound):
    heard = {"hiss": sound_of(None), "radio": np.roll(sound_of("ma"), len(sound_of("ma")) // 2)}
    frames = np.concatenate([pictures(word) for word in SAID[:3]])
    track = np.tile(heard[sound], 3) if sound in heard else None
    takes = cli("segment", record(tmp_path / "v.mp4", frames, sound=track), "--json")
    assert centres(takes) == pytest.approx(middles(SAID[:3]), abs=0.2)


def test_lips_that_move_without_the_voice_are_not_a_take(cli, tmp_path):
    events = ["ma", ("ma", "cough"), "wu", ("yao", None), "mama", "yao"]
    takes = cli("segment", film(tmp_path / "v.mp4", events), "--json")
    assert centres(takes) == pytest.approx(middles(events), abs=0.1)


def test_a_helper_may_read_out_every_prompt(cli, tmp_path):
    events = [event for word in SAID for event in ("helper", word)]
    takes = cli("segment", film(tmp_path / "v.mp4", events), "--json")
    assert centres(takes) == pytest.approx(middles(events), abs=0.1)
    assert takes[0]["found_by"] == "sound"


@pytest.mark.parametrize("options", [(), ("--lips-only",)])
def test_setting_up_the_camera_gives_no_takes(cli, tmp_path, options):
    still = pictures(None)
    shaken = [np.roll(still[n], round(14 * np.sin(n / 2)), (0, 1)) for n in range(BEAT)]
    leaving = [np.pad(still[n], ((0, 0), (5 * n, 0)))[:, : still.shape[2]] for n in range(BEAT)]
    frames = np.concatenate([still * 0 + 90, shaken, pictures("ma"), pictures("wu"), leaving])
    sound = np.concatenate([sound_of(e) for e in ("helper", "cough", "ma", "wu", "cough")])
    takes = cli("segment", record(tmp_path / "v.mp4", frames, sound=sound), *options, "--json")
    assert centres(takes) == pytest.approx(middles([None, None, "ma", "wu"]), abs=0.2)


def test_takes_are_found_across_the_parts_of_a_long_sitting(cli, tmp_path):
    events = SAID * 5
    takes = cli("segment", film(tmp_path / "v.mp4", events, sound=False), "--json")
    assert centres(takes) == pytest.approx(middles(events), abs=0.2)


def test_start_and_end_keep_the_videos_clock(cli, sitting):
    takes = cli("segment", sitting, "--start", "0:03.2", "--end", 8, "--json")
    assert centres(takes) == pytest.approx(middles(EVENTS)[1:3], abs=0.1)


@pytest.mark.parametrize("seconds", [0.5, 0.9, -0.4])
def test_takes_have_the_times_of_the_lips_when_the_sound_is_out_of_step(seconds, tmp_path, caplog):
    events = ["ma", "wu", None, "yao", "mama", None]
    video = film(tmp_path / "v.mp4", events, tracks=lambda s: np.roll(s, round(seconds * RATE)))
    (tmp_path / "words.txt").write_text("\n".join(SAID), encoding="utf-8")
    found = segment(video, tmp_path / "words.txt", "s1", in_order=True)
    delays = [float(row["sound_offset"]) for row in rows(found.manifest)]
    assert delays == pytest.approx([seconds] * 4, abs=0.16)
    assert centres(map(asdict, found.takes)) == pytest.approx(middles(events), abs=0.16)
    assert found.sound_offset == pytest.approx(seconds, abs=0.16)
    assert ("later" if seconds > 0 else "earlier") in caplog.text


def test_the_microphone_may_be_the_second_track_and_in_opposite_phase(cli, tmp_path):
    prompting = np.roll(np.tile(sound_of("helper"), 4), -len(sound_of(None)) * 2 // 5)
    video = film(tmp_path / "v.mkv", SAID, tracks=lambda s: [prompting, np.stack([s, -s])])
    takes = cli("segment", video, "--json")
    assert centres(takes) == pytest.approx(middles(SAID), abs=0.1)
    assert takes[0]["found_by"] == "sound"


@pytest.mark.parametrize("jump", [0, 3600])
def test_takes_have_a_players_times(jump, cli, tmp_path):
    """The picture starts 0.8 s after the sound, and its clock may jump before the last word."""
    frames = np.concatenate([pictures(word) for word in SAID[:3]])
    times = 0.8 + np.arange(len(frames)) / 25 + jump * (np.arange(len(frames)) >= 2 * BEAT)
    video = record(tmp_path / "v.mkv", frames, times=times, sound=sound_of(None))
    expected = 0.8 + np.add(middles(SAID[:3]), [0, 0, jump])
    assert centres(cli("segment", video, "--json")) == pytest.approx(expected, abs=0.2)


def test_the_manifest_gives_clips_centred_on_each_word(cli, sitting, prompts, prepare, tmp_path):
    cli("segment", sitting, *prompts(SAID), "--in-order")
    prepare(tmp_path / "m.csv", tmp_path / "dataset")
    clips = sorted(lipdata.open(tmp_path / "dataset"), key=lambda clip: clip.start)
    assert [(clip.label, clip.speaker) for clip in clips] == [(word, "s1") for word in SAID]
    assert [clip.times[14] for clip in clips] == pytest.approx(middles(EVENTS), abs=0.08)
    assert not Path(rows(tmp_path / "m.csv")[0]["path"]).is_absolute()
    assert "--overwrite" in cli("segment", sitting, *prompts(SAID), status=1).stderr


def test_a_missed_prompt_is_placed_and_no_label_is_written(cli, sitting, prompts, tmp_path):
    asked = prompts(["ma", "wu", "hi", "yao", "mama"])
    assert (
        "missed: prompt 3 (hi), before take 3" in cli("segment", sitting, *asked, status=1).stderr
    )
    draft = tmp_path / "m.draft.csv"
    assert [(row["label"], row["guess"]) for row in rows(draft)] == [("", word) for word in SAID]
    assert not (tmp_path / "m.csv").exists()
    cli("prepare", draft, tmp_path / "dataset", "--workers", 0, status=1)

    draft.write_text("corrected", encoding="utf-8")
    takes = cli("segment", sitting, *asked, "--json", status=1)
    assert [(take["label"], take["guess"]) for take in takes] == [(None, word) for word in SAID]
    assert draft.read_text(encoding="utf-8") == "corrected"


def test_the_review_page_plays_remembers_and_saves(cli, sitting, prompts, tmp_path):
    hostile = "=</script><img src=x>"
    cli("segment", sitting, *prompts(["ma", "hi", hostile, "太阳"]), "--in-order", "--review")
    cli("prepare", tmp_path / "m.csv", tmp_path / "dataset", "--workers", 0)
    saved, narrow = tmp_path / "downloads/m.csv", {"width": 360, "height": 640}
    with (
        browsing.chromium() as browser,
        browsing.opened(browser, tmp_path / "m.review.html", viewport=narrow) as page,
    ):
        assert page.locator("img.clip").count() == 4
        assert page.locator("#take-4 .word").inner_text() == "太阳 tài yáng"
        page.evaluate("""() => {
            const play = Audio.prototype.play;
            window.players = new Set();
            Audio.prototype.play = function () { players.add(this); return play.call(this); };
        }""")
        clicks = [(1, "listen"), (2, "listen"), (2, "drop"), (3, "later"), (4, "later")]
        for take, action in (*clicks, (4, "earlier")):
            page.locator(f"#take-{take} [data-do={action}]").click()
        assert page.evaluate("players.size") == 1
        browsing.reload(page)
        page.goto("about:blank")
        page.go_back()
        page.evaluate("storageReady")
        assert page.locator("#unanswered").inner_text().endswith(": 2 hi")
        button = page.locator("#save").bounding_box()
        assert button["x"] + button["width"] <= narrow["width"]
        with page.expect_download() as download:
            page.locator("#save").click()
        download.value.save_as(saved)
        for take, word in ((1, {"label": "hi"}), (4, {"value": "null"})):
            page.locator(f"#take-{take} [data-do=word]").click()
            page.locator("#misread").select_option(**word)
        with page.expect_download() as download:
            page.locator("#save").click()
        kept = [row["label"] for row in rows(download.value.path()) if not row["dropped"]]
        assert kept == ["hi", f"'{hostile}"]
        page.locator("#reset").click()
        assert page.locator("#unanswered").inner_text() == "Every prompt has a take."
    cli("prepare", saved, tmp_path / "dataset", "--workers", 0)
    clips = sorted(lipdata.open(tmp_path / "dataset"), key=lambda clip: clip.start)
    assert [clip.label for clip in clips] == ["ma", hostile, "太阳"]
    assert clips[1].times[14] == pytest.approx(middles(EVENTS)[2], abs=0.08)


def test_mistakes_are_explained(cli, sitting, prompts, tmp_path):
    listed = tmp_path / "list.csv"
    listed.write_text("word,speaker\nma,s2\n", encoding="utf-8")
    wall = record(tmp_path / "wall.mp4", pictures(None)[:10] * 0)
    silent = film(tmp_path / "silent.mp4", ["cough"])
    for arguments, expected in [
        ((tmp_path / "gone.mp4",), "no such file"),
        ((listed,), "cannot be opened"),
        ((wall,), "no face"),
        ((silent, *prompts(SAID)), "Nobody speaks"),
        ((sitting, *prompts(SAID), "--skipped", 5), "no prompt 5"),
        ((sitting, *prompts(SAID), "--skipped", 2, "--repeated", 2), "both"),
        ((sitting, *prompts(SAID), "--dataset", tmp_path), "not a dataset"),
        ((sitting, "--start", 99), "lasts 9.6 s"),
        ((sitting, *prompts(SAID)[:2]), "--speaker"),
        ((sitting, "--prompts", listed, "--speaker", "s1"), "s2's list"),
        ((sitting, "--prompts", listed, "-o", listed, "--overwrite"), "cannot be"),
        ((sitting, "--prompts", listed, "-o", sitting, "--overwrite"), "cannot be"),
    ]:
        assert expected in cli("segment", *arguments, status=1).stderr
    assert cli("segment", silent, "--json") == []


def apart(looks):
    return np.linalg.norm(looks[:, None] - looks, axis=2)


def steady(count):
    return [range(50 * take, 50 * take + 15) for take in range(count)]


@given(st.integers(1, 30), st.lists(st.sampled_from("abcde"), min_size=1, max_size=30))
def test_every_difference_in_number_is_accounted_for(count, labels):
    found = match(
        steady(count), apart(np.random.default_rng(count).normal(size=(count, 9))), labels
    )
    given_prompts = [prompt for prompt in found.prompts if prompt is not None]
    assert given_prompts == sorted(set(given_prompts))
    slips = Counter(d.kind for d in found.divergences for _ in range(d.count))
    assert count - slips["extra"] == len(labels) - slips["missed"] == len(given_prompts)
    assert all(1 <= d.earliest <= d.take <= d.latest <= count + 1 for d in found.divergences)


def test_slips_are_placed_by_likeness_though_the_pace_is_steady():
    chance = np.random.default_rng(0)
    words = np.concatenate([chance.permutation(20) for _ in range(10)])
    said = np.insert(np.delete(words, [90, 150, 151]), 30, 20)
    looks = chance.normal(size=(21, 100))[said] + chance.normal(size=(len(said), 100))
    found = match(steady(len(said)), apart(looks), list(map(str, words)))
    slips = [(d.kind, d.count, d.prompt) for d in found.divergences]
    assert slips == [("extra", 1, 31), ("missed", 1, 91), ("missed", 2, 151)]


def test_with_nothing_to_go_by_no_place_is_claimed():
    noise, labels = np.random.default_rng(0).normal(size=(100, 100)), list("abcdefghij" * 10)
    assert not match(steady(100), apart(noise), labels).divergences
    [found] = match(steady(99), apart(noise[:99]), labels).divergences
    assert (found.earliest, found.latest) == (1, 100)


def test_twenty_real_sentences_joined(cli, real_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from grid_sittings import joined, write

    frames, sound, truth = joined(sorted(real_data.glob("grid/video/*/*.mpg"))[::2][:20])
    video = write(tmp_path / "joined.mp4", frames, sound)
    assert centres(cli("segment", video, "--json")) == pytest.approx(truth, abs=0.3)
    by_lips = centres(cli("segment", video, "--lips-only", "--json"))
    assert len(by_lips) == 20
    assert (np.abs(np.subtract(by_lips, truth)) <= 0.3).sum() >= 18
