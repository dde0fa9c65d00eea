"""A reviewer's decisions are stored at once, last, and can be undone."""

import time
from concurrent.futures import ThreadPoolExecutor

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
from lipdata.store import rewriting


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


def test_an_undo_takes_back_only_its_own_decision(out):
    clip, reviewer = id_of(out, "ma/s1_01.mp4"), Reviewer(out)
    reviewer.decide(clip, Decision("accepted"))
    lipdata.relabel(out, Selection(clips=[clip]), label="wu")
    reviewer.decide(clip, Decision(label="a slip"))
    reviewer.undo(clip)
    reviewer.undo(clip)
    assert facts(out, "label")[clip] == ("wu",)
    assert lipdata.open(out).labels == ["ma", "wu"]


def test_a_clip_is_on_its_new_speakers_side_before_any_settling(out):
    sides = dict(facts(out, "split", "speaker").values())
    clip = id_of(out, f"ma/{sides['train']}_01.mp4")
    Reviewer(out).decide(clip, Decision(speaker=sides["test"]))
    assert facts(out, "split")[clip] == ("test",)
    Reviewer(out).undo(clip)
    assert facts(out, "split")[clip] == ("train",)


def test_decisions_survive_a_merge_and_keep_a_clip_out_of_an_export(out, tmp_path):
    aside, corrected, reviewer = (
        id_of(out, "ma/s1_01.mp4"),
        id_of(out, "ma/s2_01.mp4"),
        Reviewer(out),
    )
    reviewer.decide(aside, Decision("set_aside"))
    reviewer.decide(corrected, Decision("accepted", label="wu"))
    lipdata.export_npz(out, tmp_path / "npz")
    assert len(list((tmp_path / "npz").rglob("*.npz"))) == 5
    film(tmp_path / "more/ma/s9_01.mp4")
    grow(tmp_path / "more", tmp_path / "other")
    merged = lipdata.merge([out, tmp_path / "other"], tmp_path / "merged").path
    assert aside not in facts(merged)
    assert facts(merged, "label")[corrected] == ("wu",)
    for clip in (aside, corrected):
        Reviewer(merged).undo(clip)
    assert facts(merged, "label")[aside] == facts(merged, "label")[corrected] == ("ma",)


def test_settling_gives_way_to_a_decision(out, monkeypatch):
    first, second, reviewer = id_of(out, "ma/s1_01.mp4"), id_of(out, "wu/s2_01.mp4"), Reviewer(out)
    reviewer.decide(first, Decision("set_aside"))
    read, decisions = rewriting.intact_samples, []

    def interrupted(path):
        decisions.append(pool.submit(reviewer.decide, second, Decision(label="ma")))
        while not reviewer._deciding.locked():
            time.sleep(0.01)
        return read(path)

    with ThreadPoolExecutor() as pool, monkeypatch.context() as patch:
        patch.setattr(rewriting, "intact_samples", interrupted)
        reviewer.settle()
    assert decisions[0].result()
    assert not list(out.glob("shards/set_aside/*"))
    assert not reviewer.is_settled()
    reviewer.settle()
    assert reviewer.is_settled()
    assert lipdata.verify(out) == []
    assert {record["id"] for record in stock(out)} == facts(out).keys()


def test_opening_warns_only_of_decisions_that_were_never_settled(out, caplog, monkeypatch):
    reviewer = Reviewer(out)
    reviewer.decide(id_of(out, "ma/s1_01.mp4"), Decision(label="wu"))
    reviewer.decide(id_of(out, "ma/s2_01.mp4"), Decision(span=(0.5, 0.6)))
    assert (lipdata.open(out).problems, caplog.messages) == ([], [])
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: time.time_ns() / 1e9 + 3600)
        assert [problem.kind for problem in lipdata.open(out).problems] == ["stale_shard"]
    monkeypatch.setattr("lipdata.curate.removal.finish", lambda _writer: None)
    lipdata.remove(out, Selection(speakers=["Ottoline"]))
    assert [problem.kind for problem in lipdata.open(out).problems] == ["stale_shard"]
