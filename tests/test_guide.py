"""The guide and the pages on words and sittings run as written."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from manual import page, run_examples
from sittings import film
from studio import Page, good

import lipdata
from lipdata.sittings.prompts import read_prompts
from lipdata.vocabulary.visemes import FINALS, INITIALS, SHAPES

ACTED = {"你好": "ma", "谢谢": "wu", "飞机": "yao"}
"""The synthetic face's stand-in for each word."""


def act(server, no_browser):
    """Three volunteers say what they owe. Nobody reviews anything."""
    with server:
        for number in (1, 2, 3) if hasattr(server, "studio") else ():
            volunteer = Page(server.address)
            known = [one["code"] for one in volunteer.call("roster")["volunteers"]]
            volunteer.begin(f"s0{number}", is_new=f"s0{number}" not in known)
            while volunteer.word:
                take = volunteer.change("take", good(0, ACTED[volunteer.word], number))
                assert take["outcome"] == "kept", take


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs a page's examples, and does what it asks of people in between."""
    monkeypatch.chdir(tmp_path)
    for module in ("recording", "serving"):
        monkeypatch.setattr(f"lipcli.{module}.serve", act)

    def command(*arguments):
        if arguments[0] == "segment" and not (video := Path(arguments[1])).exists():
            words = read_prompts(video.with_suffix(".csv")).words
            film(video, [word.label for word in words], speaker=81)
        if arguments[0] == "predict":
            shutil.copytree("data-recordings/s01", arguments[2])
        quickly = {
            **{training: ["--epochs", 1] for training in ("train", "audit", "experiment")},
            "compare": ["--no-latency"],
            "prepare": ["--workers", 0],
            "record": ["--workers", 0, "--takes", 1],
        }
        cli(*arguments, *quickly.get(arguments[0], []))

    def run(name):
        run_examples(name, command)
        return page(name)

    return run


def test_the_guide_from_an_empty_folder(follow):
    from lipmodels.runs import Run

    follow("guide.md")
    assert Counter(lipdata.open("data").column("label")) == dict.fromkeys(ACTED, 3)
    assert lipdata.open("data").has_audio.all()
    tuned = Run.read(Path("runs/second"))
    assert (tuned.model, tuned.taught_by_sound, tuned.labels) == ("compact", True, list(ACTED))
    assert len(list(Path("runs/loso").glob("*/evaluations/*.json"))) == 3


def test_the_chinese_guide_has_the_same_commands():
    guides = page("guide.md"), page("guide.zh.md")
    english, chinese = (re.findall("^lipdata .*", text, re.MULTILINE) for text in guides)
    assert chinese == english


def test_the_page_on_sittings(follow, prepare, shared_videos):
    prepare(shared_videos, "dataset")
    follow("sittings.md")
    assert Counter(lipdata.open("dataset").column("speaker")) == {"s1": 8, "s2": 4, "s3": 4}


def test_the_page_on_vocabularies_and_its_tables(follow):
    page = follow("vocabulary.md")
    for group in INITIALS:
        place = ", ".join(f"{value:g}" for value in group.place)
        assert f"| {' '.join(group.sounds) or 'none'} | {group.looks} | {place} |" in page
    for group in FINALS:
        sounds = " ".join(group.sounds).replace("v", "ü")
        assert f"| {sounds} | {group.looks} | {' '.join(group.path)} |" in page
    for key, shape in SHAPES.items():
        assert f"| {key} | {shape.name} | {shape.opening:g} | {shape.rounding:g} |" in page
