import csv
import shutil
from collections import Counter
from itertools import pairwise

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipdata.sittings.coverage import Coverage, Gap
from lipdata.sittings.prompts import read_prompts, write_prompts


@pytest.fixture(scope="module")
def patchy(shared_videos, prepare, tmp_path_factory):
    """Two takes of everything, but s1's second `ma` is rejected and s2's second `wu` is a copy."""
    folder = tmp_path_factory.mktemp("patchy")
    videos = shutil.copytree(shared_videos, folder / "videos")
    (videos / "ma/s1_02.mp4").write_bytes(b"")
    shutil.copy(videos / "wu/s2_01.mp4", videos / "wu/s2_02.mp4")
    shutil.copy(videos / "wu/s3_01.mp4", videos / "wu/IMG_0001.mp4")
    prepare(videos, folder / "dataset")
    return folder / "dataset"


def owed(plan):
    return [(gap["speaker"], gap["word"], gap["missing"], gap["rejected"]) for gap in plan["gaps"]]


def test_rejected_takes_and_copies_are_missing(cli, patchy):
    plan = cli("coverage", patchy, "--takes", 2, "--json")
    assert owed(plan) == [("s1", "ma", 1, 1), ("s2", "wu", 1, 0)]
    assert (plan["planned"], plan["missing"], plan["unknown_speaker"]) == (12, 2, 1)
    assert "s1: ma 1 (1 rejected)" in cli("coverage", patchy, "--takes", 2).stdout
    assert cli("coverage", patchy, "--takes", 1, "--json")["gaps"] == []


def test_a_plan_of_other_words_and_speakers(cli, patchy, tmp_path):
    words, people = tmp_path / "words.csv", tmp_path / "people.txt"
    words.write_text("word,optional\n妈,\n太阳,\n玩耍,yes", encoding="utf-8")
    people.write_text("S3\nnew\n", encoding="utf-8")
    for speakers in (people, "S3, new"):
        plan = cli("coverage", patchy, "--vocab", words, "--speakers", speakers, "--json")
        assert [gap[:3] for gap in owed(plan)] == [
            ("s3", "妈", 8),
            ("s3", "太阳", 10),
            ("new", "妈", 10),
            ("new", "太阳", 10),
        ]
        assert plan["outside_plan"] == 8
    plan = cli("coverage", patchy, "--speakers", 5, "--takes", 1, "--json")
    assert (plan["speakers_to_find"], plan["missing"]) == (2, 4)


def test_the_spreadsheet_keeps_text_as_text(cli, tmp_path):
    arguments = "coverage", "--vocab", "databox20", "--speakers", "007,=1+1", "-o"
    cli(*arguments, tmp_path / "left.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "left.xlsx").active
    assert [cell.value for cell in sheet[2]] == ["007", "太阳", "tài yáng", 0, 0, 10]
    assert (sheet["A22"].value, sheet["A22"].data_type, sheet.max_row) == ("=1+1", "s", 41)
    cli(*arguments, tmp_path / "left.xlsx", status=1)


def test_prompts_are_what_is_owed_in_a_seeded_order(cli, patchy, tmp_path):
    def prompts(*arguments):
        cli("coverage", *arguments, "--prompts", tmp_path / "p.csv", "--overwrite")
        lines = (tmp_path / "p.csv").read_text(encoding="utf-8-sig").splitlines()
        return [row["word"] for row in csv.DictReader(lines)]

    assert prompts(patchy, "--speaker", "s1", "--takes", 3) == ["ma", "wu", "ma"]
    fresh = "--vocab", "databox20", "--speaker"
    first = prompts(*fresh, "a")
    assert set(Counter(first).values()) == {10}
    assert len(first) == 200
    assert first == prompts(*fresh, "a") != prompts(*fresh, "b")
    assert first != prompts(*fresh, "a", "--seed", 1)
    cli("coverage", patchy, "--prompts", tmp_path / "q.csv", status=2)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=5), st.integers(0, 99))
def test_a_word_follows_itself_only_where_it_must(tmp_path_factory, counts, seed):
    gaps = [Gap("007", f"-w{number}", "", 0, 0, count) for number, count in enumerate(counts)]
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    write_prompts(Coverage([], ["007"], 8, 0, 0, 0, gaps, 0, 0), path, seed, overwrite=True)
    words, speaker, *_ = read_prompts(path)
    assert speaker == "007"
    assert Counter(word.label for word in words) == {gap.word: gap.missing for gap in gaps}
    repeats = sum(one == other for one, other in pairwise(words))
    assert repeats == max(0, 2 * max(counts) - sum(counts) - 1)
