"""`segment` gives a take a word only from a log, or an order that is checked or vouched for."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import record
from sittings import film, pictures, sound_of

import lipdata
from lipdata.sittings.comparison import by_sound, doubted
from lipdata.sittings.log_alignment import align
from lipdata.sittings.prompt_log import Showing, read_log, write_log

SAID = ["ma", "wu", "wu", "yao", "ma", "yao", "wu", "ma", "yao"]
ONCE = ["yao", "ma", "wu"]


@pytest.fixture(scope="module")
def sitting(tmp_path_factory):
    return film(tmp_path_factory.mktemp("long") / "sitting.mp4", SAID)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return film(tmp_path_factory.mktemp("short") / "short.mp4", ONCE)


@pytest.fixture
def segment(cli, tmp_path):
    """Returns the manifest's rows, or the message if there is none."""

    def run(video, prompts, *options, status=0):
        manifest = tmp_path / "m.csv"
        if isinstance(prompts, list):
            (tmp_path / "prompts.txt").write_text("\n".join(prompts), encoding="utf-8")
            prompts = tmp_path / "prompts.txt"
        asked = "--prompts", prompts, "--speaker", "s1", "-o", manifest, "--overwrite"
        message = cli("segment", video, *asked, *options, status=status).stderr
        if status:
            assert (tmp_path / "m.review.html").exists()
            return message
        return list(csv.DictReader(manifest.read_text(encoding="utf-8-sig").splitlines()))

    return run


def labels(rows):
    return [row["label"] for row in rows if not row.get("dropped")]


def test_a_repeat_and_a_skip_that_spoil_one_take_are_noticed_and_can_be_named(
    segment, sitting, tmp_path
):
    asked = [*SAID[:2], "ma", *SAID[3:]]
    assert "take 3 (0:03" in segment(sitting, asked, status=1)
    assert not (tmp_path / "m.csv").exists()
    assert labels(segment(sitting, SAID)) == SAID
    rows = segment(sitting, asked, "--repeated", 2, "--skipped", 3)
    assert labels(rows) == [SAID[0], *SAID[2:]]
    assert [row["dropped"] for row in rows[:3]] == ["", "yes", ""]
    segment(sitting, asked, "--repeated", 5, "--skipped", 8, status=1)


def test_words_that_are_said_once_need_earlier_takes(
    segment, cli, prepare, sitting, short, tmp_path
):
    dataset, prompts = tmp_path / "dataset", tmp_path / "lists/s1.csv"
    assert "No other take of the same word" in segment(short, ONCE, status=1)
    segment(sitting, SAID)
    prepare(tmp_path / "m.csv", dataset)
    assert labels(segment(short, ONCE, "--dataset", dataset)) == ONCE
    for seed in range(20):
        options = "--speaker", "s1", "--takes", 4, "--seed", seed, "--overwrite"
        cli("coverage", dataset, *options, "--prompts", prompts)
        if [line.split(",")[1] for line in prompts.read_text("utf-8").splitlines()[1:]] == ONCE:
            break
    assert labels(segment(short, prompts)) == ONCE
    swapped = ["ma", "yao", "wu"]
    assert "from the lips alone" in segment(short, swapped, "--lips-only", status=1)
    assert labels(segment(short, ONCE, "--lips-only", "--dataset", dataset)) == ONCE
    segment(short, swapped, "--lips-only", "--dataset", dataset, status=1)
    segment(short, swapped, "--dataset", dataset, status=1)


def test_a_word_that_is_not_listed_is_left_out_by_name(cli, tmp_path):
    video = film(tmp_path / "v.mp4", [*SAID[:4], "mama", *SAID[5:]])
    (tmp_path / "words.txt").write_text("\n".join(SAID), encoding="utf-8")
    result = cli("segment", video, "--prompts", tmp_path / "words.txt", "--speaker", "s1")
    assert "so the manifest leaves them out" in result.stderr
    assert "take 5" in result.stderr
    assert (tmp_path / "v.takes.review.html").exists()
    rows = csv.DictReader((tmp_path / "v.takes.csv").read_text("utf-8-sig").splitlines())
    assert labels(rows) == SAID[:4] + SAID[5:]


def test_the_lips_alone_confirm_an_order_and_show_a_slip(segment, sitting):
    assert labels(segment(sitting, SAID, "--lips-only")) == SAID
    segment(sitting, [*SAID[:3], "ma", "yao", *SAID[5:]], "--lips-only", status=1)


def test_stored_sound_of_other_speakers_serves_a_newcomer(
    segment, prepare, sitting, short, tmp_path
):
    source = tmp_path / "gone.mp4"
    source.write_bytes(sitting.read_bytes())
    segment(source, SAID, "--speaker", "s2")
    prepare(
        tmp_path / "m.csv", dataset := tmp_path / "dataset", storage=lipdata.Storage(audio=True)
    )
    source.unlink()
    assert labels(segment(short, ONCE, "--dataset", dataset)) == ONCE
    segment(short, ["ma", "yao", "wu"], "--dataset", dataset, status=1)


def test_a_wrong_manifest_does_not_confirm_itself(segment, prepare, short, tmp_path):
    wrong = ONCE[::-1]
    assert labels(segment(short, wrong, "--in-order")) == wrong
    prepare(tmp_path / "m.csv", tmp_path / "dataset")
    segment(short, wrong, "--dataset", tmp_path / "dataset", status=1)


ASKED = ["ma", "wu", "yao"] * 5
PAUSES = [3, 31, 12, 0, 38, 20, 5, 27, 9, 35, 1, 16, 39, 7, 24]
"""Frames before each word."""


@pytest.fixture(scope="module")
def prompted(tmp_path_factory):
    """A video and its showings. Prompt 5 has no answer, 8 another word, and 10 is redone."""
    frames, sounds, showings = [], [], []
    for number, (word, pause) in enumerate(zip(ASKED, PAUSES, strict=True), 1):
        said = {5: None, 8: "mama"}.get(number, word)
        frames += [pictures(None)[:pause], pictures(said)]
        sounds += [sound_of(None)[: pause * len(sound_of(None)) // 40], sound_of(said)]
        shown = 100 + sum(map(len, frames[:-1])) / 25
        showings.append(Showing(word, shown, shown + 1.5, "redone" if number == 10 else "kept"))
    path = tmp_path_factory.mktemp("prompted") / "v.mp4"
    return record(path, np.concatenate(frames), sound=np.concatenate(sounds)), showings


def test_a_log_gives_the_words_and_the_sound_leaves_out_a_wrong_one(segment, prompted, tmp_path):
    video, showings = prompted
    write_log(log := tmp_path / "log.csv", "s1", showings)
    rows = segment(video, log)
    right = [one for number, one in enumerate(showings, 1) if number not in (5, 8, 10)]
    assert labels(rows) == [one.word for one in right]
    starts = [float(row["start"]) + 100 for row in rows]
    assert starts == pytest.approx([one.shown + 0.5 for one in right], abs=0.1)
    slower = [replace(one, shown=1.7 * one.shown, hidden=1.7 * one.hidden) for one in showings]
    write_log(log, "s1", slower)
    assert "this video's log" in segment(video, log, status=1)


def test_amid_other_talk_only_confirmed_takes_are_kept(segment, prompted, tmp_path):
    video, showings = prompted
    longer = replace(showings[6], hidden=showings[7].hidden)
    write_log(log := tmp_path / "log.csv", "s1", [*showings[:6], longer, *showings[8:]])
    right = [one.word for number, one in enumerate(showings, 1) if number not in (5, 7, 8, 10)]
    assert labels(segment(video, log, "--lips-only")) == right
    once = [replace(one, word=f"word{n}") for n, one in enumerate(read_log(log))]
    write_log(log, "s1", once)
    assert "other talk" in segment(video, log, "--lips-only", status=1)


def test_a_log_whose_words_were_not_said_is_refused(segment, prompted, tmp_path):
    video, showings = prompted
    mixed = [replace(one, word=word) for one, word in zip(showings, sorted(ASKED), strict=True)]
    write_log(log := tmp_path / "log.csv", "s1", mixed)
    assert "unlike their words" in segment(video, log, status=1)


def test_a_log_too_short_to_align_is_checked_like_a_list(segment, sitting, tmp_path):
    def log(words):
        showings = [Showing(word, 3 * n, 3 * n + 2, "kept") for n, word in enumerate(words)]
        write_log(tmp_path / "log.csv", "s1", showings)
        return tmp_path / "log.csv"

    assert labels(segment(sitting, log(SAID))) == SAID
    assert "too short to tell" in segment(sitting, log(SAID[::-1]), status=1)


def paced(count, chance):
    edges = np.cumsum(chance.uniform(2.1, 3.9, count + 1))
    return [Showing("ma", edges[n], edges[n + 1] - 0.4, "kept") for n in range(count)]


@given(st.integers(0, 2**16), st.floats(-500, 500), st.sets(st.integers(0, 59), max_size=8))
def test_a_log_is_aligned_whatever_goes_unanswered(seed, offset, unanswered):
    chance = np.random.default_rng(seed)
    showings, answered = paced(60, chance), [n for n in range(60) if n not in unanswered]
    starts = [showings[n].shown + offset + chance.uniform(0.5, 0.9) for n in answered]
    assert align(starts, showings) == ({n: take for take, n in enumerate(answered)}, False)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 10, 40])
def test_another_sittings_log_is_not_aligned(count):
    chance = np.random.default_rng(count)
    for _ in range(100):
        assert not align([one.shown for one in paced(count, chance)], paced(count, chance))


@given(st.permutations(list(range(5)) * 4), st.integers(0, 19), st.integers(0, 19))
def test_every_slip_that_changes_a_word_is_doubted(asked, repeated, skipped):
    said = [
        n
        for at, word in enumerate(asked)
        for n in [word] * (1 + (at == repeated) - (at == skipped))
    ]
    chance = np.random.default_rng(0)
    features = chance.normal(size=(5, 8, 9))[said] + 0.5 * chance.normal(size=(20, 8, 9))
    found = doubted(dict(enumerate(map(str, asked))), [by_sound(dict(enumerate(features)))])
    wrong = {take + 1 for take in range(20) if said[take] != asked[take]}
    assert bool(found) == bool(wrong)
    assert wrong <= {doubt.take for doubt in found} or len(found) > 8


@pytest.mark.parametrize(("words", "each"), [(2, 2), (3, 2), (2, 5), (10, 4)])
def test_takes_that_are_alike_only_by_chance_confirm_no_order(words, each):
    chance, asked = np.random.default_rng(0), list(map(str, range(words))) * each
    for _ in range(30):
        noise = by_sound(dict(enumerate(chance.normal(size=(len(asked), 8, 9)))))
        assert len(doubted(dict(enumerate(asked)), [noise])) > len(asked) / 2
