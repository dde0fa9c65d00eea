"""A word keeps its class number through renames in several folders, and in a twin."""

import shutil

import pytest
from lab import assert_stock_readers_agree, facts, film, film_all, grow

import lipdata


@pytest.fixture
def labs(tmp_path):
    """Three folders of one dataset, `out`, each with its own speaker."""
    roots = [tmp_path / name for name in ("a", "b", "c")]
    for root in roots:
        film_all(root, "{word}/{speaker}_0{take}.mp4", ("ma", "wu", "yao"), [f"{root.name}1"], 1)
        grow(root, tmp_path / "out")
    return roots


@pytest.mark.parametrize("all_at_once", [False, True])
def test_words_renamed_in_several_folders_keep_their_numbers(all_at_once, labs, tmp_path):
    def rename(root):
        for old, new in (("ma", "horse"), ("wu", "five")):
            (root / old).rename(root / new)

    out = tmp_path / "out"
    before = facts(out, "class_number")
    for root in labs if all_at_once else ():
        rename(root)
    for root in labs:
        if not all_at_once:
            rename(root)
        assert grow(root, out, yes=True).stored == 0
        assert_stock_readers_agree(out)
    assert lipdata.open(out).labels == ["horse", "five", "yao"]
    assert (facts(out, "class_number"), lipdata.verify(out)) == (before, [])


def test_a_word_that_arrives_during_a_rename_keeps_its_number(labs, tmp_path):
    for root in labs:
        (root / "ma").rename(root / "horse")
    film(labs[0] / "zoo/a1_01.mp4")
    for root in labs:
        grow(root, tmp_path / "out", yes=True)
    assert lipdata.open(tmp_path / "out").labels == ["horse", "wu", "yao", "ma", "zoo"]


def test_a_word_that_joins_another_leaves_its_number_unused(labs, tmp_path):
    for root in labs:
        (root / "ma" / f"{root.name}1_01.mp4").rename(root / "wu" / f"{root.name}1_02.mp4")
        grow(root, tmp_path / "out", yes=True)
    assert set(facts(tmp_path / "out", "label", "class_number").values()) == {("wu", 1), ("yao", 2)}


def test_a_twin_ends_with_its_originals_numbers(tmp_path):
    root = film_all(tmp_path / "videos", "{word}/{speaker}_0{take}.mp4", speakers=["s1"], count=1)
    out, twin = tmp_path / "out", tmp_path / "twin"

    def grow_twin():
        options = {"execution": lipdata.Execution(workers=0), "landmarks_from": out, "yes": True}
        lipdata.prepare_dataset(root, twin, {"size": 112}, **options)
        assert_stock_readers_agree(twin)
        return lipdata.open(twin).labels

    grow(root, out)
    grow_twin()
    film(root / "zoo/s1_01.mp4")
    (root / "ma").rename(root / "horse")
    assert grow_twin() == ["horse", "wu", "zoo"]
    backup = shutil.copytree(twin / "shards", tmp_path / "backup")
    film(root / "bee/s1_01.mp4")
    grow(root, out, yes=True)
    assert grow_twin() == lipdata.open(out).labels == ["horse", "wu", "bee", "zoo"]
    shutil.rmtree(twin / "shards")
    backup.rename(twin / "shards")
    lipdata.repair(twin)
    assert_stock_readers_agree(twin)
    (root / "wu").rename(root / "five")
    film(root / "five/s1_02.mp4")
    grow(root, out, yes=True)
    assert grow_twin() == lipdata.open(out).labels
    assert facts(twin, "class_number") == facts(out, "class_number")
