"""A name that a dataset already has never takes in another person without a question."""

import re
import shlex
import shutil
from collections import Counter

import pytest
from lab import film_all, grow, table

import lipdata
from lipdata import SourceOptions
from lipdata.errors import LargeChangeError, SharedSpeakersError, SourceError

FLAT = "{word}/{speaker}_{take}.mp4"


def people(dataset):
    return Counter(lipdata.open(dataset).column("speaker"))


@pytest.mark.parametrize("is_kept", [True, False])
@pytest.mark.parametrize(
    ("first", "later"), [("kid", "kid_02"), ("kid_01", "kid_02"), ("john", "john_smith")]
)
def test_a_longer_name_is_a_question(first, later, is_kept, tmp_path):
    root, out = film_all(tmp_path / "lab", FLAT, speakers=[first], count=1), tmp_path / "out"
    grow(root, out)
    assert grow(root, out).unchanged == 2
    if not is_kept:
        shutil.rmtree(root)
    film_all(root, FLAT, words=["ma"], speakers=[later], count=1)
    with pytest.raises(SourceError, match="which part is the speaker") as question:
        grow(root, out)
    [apart] = shlex.split(re.findall("--pattern (.*)", str(question.value))[-1])
    grow(root, out, reading=SourceOptions(pattern=apart), yes=True)
    assert sorted(people(out).values()) == [1, 2]
    assert people(out)[later] == 1


def test_a_longer_name_beside_the_short_one_is_a_question_from_the_start(tmp_path):
    with pytest.raises(SourceError, match="which part is the speaker"):
        grow(
            film_all(tmp_path / "lab", FLAT, speakers=["kid", "kid_02"], count=1), tmp_path / "out"
        )


@pytest.mark.parametrize(("person", "numbered"), [("张三", ["ma"]), ("kid", ["ma", "wu"])])
def test_numbers_that_are_known_not_to_be_people_are_no_question(person, numbered, tmp_path):
    for number, word in enumerate([*numbered, "yao"], 1):
        film_all(tmp_path / "lab", FLAT, [word], [f"{person}_0{number}"], count=1)
        if number >= len(numbered):
            grow(tmp_path / "lab", tmp_path / "out")
    assert people(tmp_path / "out") == {person: len(numbered) + 1}


@pytest.fixture
def manifest(tmp_path):
    film_all(tmp_path, "{word}/{take}.mp4", ["ma"], ["s1"], count=4)
    return lambda name, *takes: table(
        tmp_path / name, "path,label,speaker", *(f"ma/{take}.mp4,ma,s1" for take in takes)
    )


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"same_speakers": True}, {"s1": 4}),
        ({"reading": SourceOptions(speaker_prefix="b-")}, {"s1": 2, "b-s1": 2}),
    ],
)
def test_two_manifests_in_one_folder_are_asked_about_once(answer, expected, manifest, tmp_path):
    out = tmp_path / "out"
    grow(manifest("a.csv", 1), out)
    with pytest.raises(SharedSpeakersError, match=r"b\.csv reuses the speaker names s1"):
        grow(manifest("b.csv", 2), out)
    grow(manifest("b.csv", 2), out, **answer)
    grow(manifest("a.csv", 1, 3), out)
    grow(manifest("b.csv", 2, 4), out)
    assert people(out) == expected


def test_a_later_version_of_a_manifest_is_not_asked_about(manifest, tmp_path):
    grow(manifest("v1.csv", 1, 2, 3), tmp_path / "out")
    grow(manifest("v2.csv", 3, 4), tmp_path / "out")
    assert people(tmp_path / "out") == {"s1": 4}


def test_a_renamed_manifest_does_not_silently_lose_its_prefix(manifest, tmp_path):
    out = tmp_path / "out"
    grow(manifest("a.csv", 1), out)
    grow(manifest("b.csv", 2, 3), out, reading=SourceOptions(speaker_prefix="b-"))
    with pytest.raises(LargeChangeError, match="all clips of b-s1"):
        grow(manifest("b-final.csv", 2, 3, 4), out)
