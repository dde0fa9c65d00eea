"""A reviewer's decisions are stored at once, last, and can be undone."""

import pytest
from checks import contents, shards
from lab import all_text, assert_stock_readers_agree, facts, film, grow, stock

import lipdata
from lipdata import Selection, SplitOptions
from lipdata.curate.decisions import (
    VERSION_COLUMNS,
    ChangedMeanwhileError,
    Decision,
    Reviewer,
    version_of,
)


@pytest.fixture
def root(tmp_path):
    for word in ("ma", "wu"):
        for speaker in ("s1", "s2", "Ottoline"):
            film(tmp_path / f"videos/{word}/{speaker}_01.mp4", frames=20)
    return tmp_path / "videos"


@pytest.fixture
def out(root, tmp_path):
    grow(root, tmp_path / "out")
    lipdata.make_split(tmp_path / "out", SplitOptions((2, 1)))
    return tmp_path / "out"


def id_of(dataset, source):
    return next(key for key, (own,) in facts(dataset, "source").items() if own == source)


def test_a_clip_that_is_set_aside_is_seen_by_no_reader(out, root, tmp_path):
    before, clip, reviewer = contents(out), id_of(out, "ma/s1_01.mp4"), Reviewer(out)
    reviewer.decide(clip, Decision("set_aside"))
    assert clip not in facts(out)
    reviewer.settle()
    assert grow(root, out).stored == 0
    copy = lipdata.convert(out, tmp_path / "copy").path
    for dataset in (out, copy):
        assert {record["id"] for record in stock(dataset)} == facts(dataset).keys()
        assert (len(facts(dataset)), lipdata.verify(dataset)) == (5, [])
        assert [gap.speaker for gap in lipdata.coverage(dataset, takes=1).gaps] == ["s1"]
        Reviewer(dataset).undo(clip)
        Reviewer(dataset).settle()
        assert contents(dataset) == before
        assert_stock_readers_agree(dataset)


def test_corrections_and_a_moved_window_last_and_are_undone(out, root, tmp_path):
    before, clip, reviewer = contents(out), id_of(out, "ma/s1_01.mp4"), Reviewer(out)
    twin = {"landmarks_from": out, "execution": lipdata.Execution(workers=0)}
    lipdata.prepare_dataset(root, tmp_path / "twin", {"size": 112}, **twin)
    reviewer.decide(clip, Decision(label="WU", speaker="S02"))
    reviewer.decide(clip, Decision("accepted", span=(0.6, 0.68)))
    reviewer.settle()
    for shard in shards(out):
        shard.unlink()
    lipdata.repair(out)
    grow(root, out)
    lipdata.prepare_dataset(root, tmp_path / "twin", {"size": 112}, **twin)
    for dataset in (out, tmp_path / "twin"):
        assert facts(dataset, "label", "speaker", "first_frame")[clip] == ("wu", "s2", 14)
        assert_stock_readers_agree(dataset)
    reviewer.undo(clip)
    reviewer.undo(clip)
    reviewer.settle()
    assert contents(out) == before
    with pytest.raises(lipdata.LipdataError, match="no decision"):
        reviewer.undo(clip)


def test_a_decision_on_an_older_version_is_refused(out):
    row = lipdata.open(out).table("id", *VERSION_COLUMNS).to_pylist()[0]
    version = Reviewer(out).decide(row["id"], Decision("accepted"), version_of(row))
    with pytest.raises(ChangedMeanwhileError):
        Reviewer(out).decide(row["id"], Decision("set_aside"), version_of(row))
    assert Reviewer(out).undo(row["id"], version) == version_of(row)


def test_a_withdrawal_reaches_set_aside_clips_and_the_history(out, root):
    (root / "ma/Ottoline_01.mp4").rename(root / "ma/unnamed.mp4")
    grow(root, out)
    Reviewer(out).decide(id_of(out, "ma/unnamed.mp4"), Decision(speaker="s1"))
    Reviewer(out).decide(id_of(out, "wu/Ottoline_01.mp4"), Decision("set_aside"))
    lipdata.remove(out, Selection(speakers=["Ottoline"]))
    assert "Ottoline" not in all_text(out)
