"""The guide and the pages on words and sittings run as written."""

from collections import Counter
from pathlib import Path

import pytest
from manual import page, run_examples
from sittings import film

import lipdata
from lipdata.sittings.prompts import read_prompts
from lipdata.tables.writing import write_table
from lipdata.vocabulary.visemes import FINALS, INITIALS, SHAPES

ACTED = {"妈": "ma", "五": "wu", "飞机": "yao"}
"""The synthetic face's stand-in for each word."""


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs a page's examples, and does what it asks of people in between."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        if arguments[0] == "segment" and not (video := Path(arguments[1])).exists():
            words = read_prompts(video.with_suffix(".csv")).words
            film(video, [ACTED.get(word.label, word.label) for word in words], speaker=81)
        if "marked-clips.csv" in arguments:
            bad = [[clip.id] for clip in lipdata.open("databox") if clip.speaker == "s81"]
            write_table(Path("marked-clips.csv"), ["id"], bad[:2])
        quickly = {"train": ["--epochs", 1], "prepare": ["--workers", 0]}
        cli(*arguments, *quickly.get(arguments[0], []))

    def run(name):
        run_examples(name, command)
        return page(name)

    return run


def test_the_guide(follow, cli, shared_videos):
    from lipmodels.runs import Run

    cli("vocab", "add", "words.csv", "妈", "五")
    cli("prepare", shared_videos, "databox", "--vocab", "words.csv", "--workers", 0)
    cli("split", "databox")
    cli("train", "databox", "runs/first", "--model", "shufflenet-0.5-cbam", "--epochs", 1)
    follow("guide.md")
    said = Counter(clip.label for clip in lipdata.open("databox") if clip.speaker == "s81")
    assert said == dict.fromkeys(ACTED, 10)
    assert list(Run.read(Path("runs/second")).labels) == list(ACTED)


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
