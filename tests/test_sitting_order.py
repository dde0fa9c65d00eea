"""`segment` gives a take a word only from a log, or an order that is checked or vouched for."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sittings import BEAT, film, middles

from lipdata.sittings.log_alignment import answers
from lipdata.sittings.order_check import Examples, doubts
from lipdata.sittings.prompt_log import Showing, write_log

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
    assert "With no other take of their words" in segment(short, ONCE, status=1)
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
    assert "With no sound" in segment(short, swapped, "--lips-only", status=1)
    assert labels(segment(short, ONCE, "--lips-only", "--dataset", dataset)) == ONCE
    segment(short, swapped, "--lips-only", "--dataset", dataset, status=1)
    assert "It is more like yao" in segment(short, swapped, "--dataset", dataset, status=1)


def test_a_wrong_manifest_does_not_confirm_itself(segment, prepare, short, tmp_path):
    wrong = ONCE[::-1]
    assert labels(segment(short, wrong, "--in-order")) == wrong
    prepare(tmp_path / "m.csv", tmp_path / "dataset")
    segment(short, wrong, "--dataset", tmp_path / "dataset", status=1)


def test_a_log_gives_the_words_with_no_guessing(segment, tmp_path):
    events = ["mama", None, "ma", "wu", "wu", None, None, None, "yao", None, None, "ma"]
    _, *times = (middle - 0.3 + 100 for middle in middles(events))
    unanswered = times[2] + BEAT / 25
    showings = [
        Showing("一", times[0], times[0] + 1.2, "kept"),
        Showing("二", times[1], times[1] + 1.2, "redone"),
        Showing("二", times[2], times[2] + 1.2, "kept"),
        Showing("三", unanswered, unanswered + 2.5, "kept"),
        Showing("四", times[3], times[3] + 2.5, "kept"),
        Showing("五", times[4], times[4] + 2.5, "kept"),
    ]
    write_log(log := tmp_path / "log.csv", "s1", showings)
    video = film(tmp_path / "v.mp4", events)
    rows = segment(video, log)
    assert labels(rows) == ["一", "二", "四", "五"]
    assert [float(row["start"]) + 100 for row in rows] == pytest.approx(
        [times[0], *times[2:]], abs=0.1
    )
    slower = [replace(one, shown=1.7 * one.shown, hidden=1.7 * one.hidden) for one in showings]
    write_log(log, "s1", slower)
    assert "this video's log" in segment(video, log, status=1)


@given(st.integers(0, 2**16), st.floats(-500, 500), st.sets(st.integers(0, 39), max_size=8))
def test_a_log_is_aligned_whatever_goes_unanswered(seed, offset, unanswered):
    chance = np.random.default_rng(seed)
    edges = np.cumsum(chance.uniform(2.1, 3.9, 41))
    showings = [Showing("ma", edges[n], edges[n + 1] - 0.4, "kept") for n in range(40)]
    answered = [n for n in range(40) if n not in unanswered]
    starts = edges[answered] + offset + chance.uniform(0.4, 1.0, len(answered))
    assert answers(starts.tolist(), showings) == {n: take for take, n in enumerate(answered)}


@given(st.permutations(list(range(5)) * 4), st.integers(0, 19), st.integers(0, 19))
def test_every_slip_that_changes_a_word_is_doubted(asked, repeated, skipped):
    said = [
        n
        for at, word in enumerate(asked)
        for n in [word] * (1 + (at == repeated) - (at == skipped))
    ]
    chance = np.random.default_rng(0)
    features = chance.normal(size=(5, 50))[said] + 0.5 * chance.normal(size=(20, 50))
    found = doubts(Examples(features, list(map(str, asked))), None, by_sound=True)
    assert bool(found) == (said != asked)
