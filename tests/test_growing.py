"""A dataset that is prepared again and again, from sources that change, move and multiply."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from checks import contents, flip, shards
from recordings import face, record

import lipdata
from lipdata import Selection, SourceOptions
from lipdata.errors import DatasetError, SharedSpeakersError, SourceError


def manifest(path, *rows, header="path,label,speaker"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header, *rows]), encoding="utf-8")
    return path


def names(dataset):
    return sorted((clip.source, clip.label, clip.speaker) for clip in lipdata.open(dataset))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_corrected_manifest_is_followed_unless_relabel_overrules_it(videos, out, prepare):
    prepare(manifest(videos / "m.csv", "ma/s1_01.mp4,wu,", "ma/s2_01.mp4,wu,bo"), out)
    lipdata.relabel(out, Selection(speakers=["bo"]), label="yao")
    ids = set(lipdata.open(out).column("id"))
    corrected = manifest(videos / "m.csv", "ma/s1_01.mp4,ma,an", "ma/s2_01.mp4,ma,bo")
    outcome = prepare(corrected, out, yes=True)
    assert (outcome.stored, outcome.unchanged, outcome.retakes) == (0, 2, [])
    assert names(out) == [("ma/s1_01.mp4", "ma", "an"), ("ma/s2_01.mp4", "yao", "bo")]
    assert set(lipdata.open(out).column("id")) == ids
    assert lipdata.verify(out) == []
    assert prepare(corrected, out).unchanged == 2


def test_a_moved_manifest_stores_nothing_twice(videos, out, prepare):
    prepare(manifest(videos / "m.csv", "ma/s1_01.mp4,ma,an"), out)
    rows = "../ma/s1_01.mp4,ma,an", "../wu/s1_01.mp4,wu,an"
    outcome = prepare(manifest(videos / "lists/m.csv", *rows), out)
    assert (outcome.stored, outcome.unchanged, outcome.clips) == (1, 1, 2)


def test_each_manifest_of_a_folder_keeps_its_own_prefix(videos, out, prepare):
    first = manifest(videos / "a.csv", "ma/s1_01.mp4,ma,s1")
    prepare(first, out)
    second = manifest(videos / "b.csv", "ma/s2_01.mp4,ma,s1")
    prepare(second, out, reading=SourceOptions(speaker_prefix="b-"))
    assert [prepare(source, out).stored for source in (first, second)] == [0, 0]
    assert sorted(lipdata.open(out).column("speaker")) == ["b-s1", "s1"]


def test_a_reused_name_is_asked_about_whenever_it_appears(videos, out, prepare, tmp_path):
    prepare(manifest(videos / "m.csv", "ma/s1_01.mp4,ma,s1"), out)
    other = tmp_path / "other"
    record(other / "ma/s9_1.mp4", face())
    prepare(other, out)
    record(other / "ma/S1_1.mp4", face(take=1))
    with pytest.raises(SharedSpeakersError, match="s1"):
        prepare(other, out)
    prepare(other, out, same_speakers=True)
    assert sorted(lipdata.open(out).column("speaker")) == ["s1", "s1", "s9"]
    assert prepare(other, out).unchanged == 2


def test_another_card_in_the_same_reader_is_a_second_folder(out, prepare, tmp_path):
    def fill(take):
        for name in ("ma/s1_1", "ma/s2_1", "wu/s1_1", "wu/s2_1"):
            record(tmp_path / f"card/{name}.mp4", face(name[:2], speaker=int(name[4]), take=take))
        return tmp_path / "card"

    prepare(fill(0), out)
    with pytest.raises(SharedSpeakersError):
        prepare(fill(1), out)


def test_retakes_and_copies_are_pointed_out(videos, dataset, prepare):
    old = next(clip.id for clip in lipdata.open(dataset) if clip.source == "ma/s1_01.mp4")
    record(videos / "ma/s1_01.mp4", face(take=7))
    shutil.copy(videos / "wu/s1_01.mp4", videos / "wu/s1_09.mp4")
    outcome = prepare(videos, dataset)
    assert (outcome.retakes, outcome.copies) == ([old], ["wu/s1_09.mp4"])


def test_spellings_of_one_word_are_one_class(videos, out, prepare, caplog):
    for folder, source in {
        "Tai Yang": "ma/s1_01",
        "taiyang": "ma/s2_01",
        "ＴＡＩ_ＹＡＮＧ": "wu/s1_01",
    }.items():
        (videos / "new" / folder).mkdir(parents=True)
        shutil.copy(videos / f"{source}.mp4", videos / "new" / folder)
    prepare(videos / "new", out)
    assert lipdata.open(out).labels == ["Tai Yang"]
    assert "'taiyang' as 'Tai Yang'" in caplog.text
    lipdata.relabel(out, Selection(speakers=["s1"]), label="TAIYANG")
    assert lipdata.open(out).labels == ["Tai Yang"]


def test_a_vocabulary_is_applied_before_any_work_and_remembered(videos, out, prepare):
    with pytest.raises(SourceError, match="'ma' is unknown"):
        prepare(videos, out, vocabulary="databox20")
    assert not out.exists()
    (videos / "ma").rename(videos / "01_taiyang")
    shutil.move(videos / "wu", videos.parent)
    prepare(videos, out, vocabulary="databox20")
    shutil.move(videos.parent / "wu", videos / "Gong-Zuo")
    prepare(videos, out)
    data = lipdata.open(out)
    assert len(data.labels) == 20
    assert {(clip.label, clip.class_number) for clip in data} == {("太阳", 0), ("工作", 1)}


def test_mouth_crops_are_not_assumed_of_a_second_folder(videos, out, prepare, tmp_path):
    record(tmp_path / "crops/ma/a.mp4", face()[:, 140:204, 80:176])
    prepare(tmp_path / "crops", out, {"precropped": True})
    assert prepare(tmp_path / "crops", out).unchanged == 1
    with pytest.raises(DatasetError, match="--precropped"):
        prepare(videos, out)
    prepare(tmp_path / "crops", tmp_path / "again", {"size": 112}, landmarks_from=out)
    prepare(tmp_path / "crops", tmp_path / "direct", {"size": 112, "precropped": True})
    assert contents(tmp_path / "again")[0][0][-3] == contents(tmp_path / "direct")[0][0][-3]


@pytest.mark.parametrize(
    ("selection", "comes_back"), [({"speakers": ["an"]}, 0), ({"labels": ["ma"]}, 1)]
)
def test_only_a_bad_cut_may_be_cut_again(selection, comes_back, videos, out, prepare):
    header = "path,label,speaker,start,end"
    prepare(manifest(videos / "m.csv", "ma/s1_01.mp4,ma,an,0.2,0.9", header=header), out)
    lipdata.remove(out, Selection(**selection))
    assert prepare(videos / "m.csv", out).removed == 1
    recut = manifest(videos / "m.csv", "ma/s1_01.mp4,ma,an,0.25,0.9", header=header)
    assert prepare(recut, out).stored == comes_back


def test_removal_reaches_files_that_were_absent_but_not_other_empty_ones(videos, out, prepare):
    (videos / "empty.mp4").touch()
    rows = "late.mp4,ma,an", "empty.mp4,ma,an", "ma/s2_01.mp4,ma,bo"
    prepare(manifest(videos / "m.csv", *rows), out)
    lipdata.remove(out, Selection(speakers=["an"]))
    shutil.copy(videos / "ma/s1_01.mp4", videos / "late.mp4")
    (videos / "void.mp4").touch()
    outcome = prepare(manifest(videos / "m.csv", *rows, "void.mp4,ma,bo"), out)
    assert (outcome.stored, outcome.removed, outcome.reasons) == (0, 2, {"empty": 1})


def test_removal_takes_a_list_and_the_report(dataset, cli, tmp_path):
    lipdata.write_report(dataset, dataset / "shown.html")
    (dataset / "notes.html").write_text("not ours")
    first, *others = lipdata.open(dataset).column("id")
    listed = manifest(tmp_path / "bad.csv", f"{first};a", header="Marked\nID;source")
    cli("remove", dataset, "--list", listed, "--yes")
    assert lipdata.open(dataset).column("id") == others
    assert [path.name for path in dataset.glob("*.html")] == ["notes.html"]


@pytest.mark.parametrize("name", ["dataset.json", "edits.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: flip(path, 60)])
def test_the_small_files_are_checked_and_restored(name, damage, videos, dataset, prepare):
    lipdata.remove(dataset, Selection(speakers=["s1"]))
    before = contents(dataset)
    damage(dataset / name)
    assert [(found.kind, found.file) for found in lipdata.verify(dataset)] == [
        ("damaged_file", name)
    ]
    with pytest.raises(DatasetError, match="--repair"):
        prepare(videos, dataset)
    lipdata.repair(dataset)
    assert prepare(videos, dataset).stored == 0
    assert contents(dataset) == before


def test_a_shard_restored_after_a_repair_is_taken_in(dataset, tmp_path):
    before, shard = contents(dataset), shards(dataset)[0]
    shard.rename(tmp_path / "backup")
    lipdata.repair(dataset)
    (tmp_path / "backup").rename(shard)
    assert [found.kind for found in lipdata.verify(dataset)] == ["stray_shard"]
    with pytest.raises(DatasetError, match="does not list"):
        lipdata.relabel(dataset, Selection(speakers=["s1"]), speaker="s2")
    lipdata.repair(dataset)
    assert contents(dataset) == before


def test_corrections_survive_merging_repairing_and_another_size(videos, out, prepare, tmp_path):
    other, a, b = tmp_path / "other", tmp_path / "a", tmp_path / "b"
    record(other / "ma/s9_1.mp4", face())
    for dataset, sources in {a: [other], b: [videos, other]}.items():
        for source in sources:
            prepare(source, dataset)
    lipdata.relabel(b, Selection(clips=["ma/s1_01.mp4"]), label="wu", speaker="s7")
    merged = lipdata.merge([a, b], out, same_speakers=True)
    expected = names(out)
    assert len(merged) == 13
    assert ("ma/s1_01.mp4", "wu", "s7") in expected
    assert [prepare(source, out).unchanged for source in (videos, other)] == [12, 1]
    for source in (videos, other):
        prepare(source, tmp_path / "large", {"size": 112}, landmarks_from=out)
    assert names(tmp_path / "large") == expected
    landmarks = [
        np.stack([clip.landmarks for clip in lipdata.open(d)]) for d in (out, tmp_path / "large")
    ]
    assert np.array_equal(*landmarks)
    shards(out)[0].unlink()
    lipdata.repair(out)
    for source in (videos, other):
        prepare(source, out)
    assert names(out) == expected


def test_a_late_vocabulary_renames_classes_and_keeps_their_numbers(videos, out, prepare, tmp_path):
    (videos / "wu").rename(videos / "taiyang")
    prepare(videos, out)
    plain = lipdata.convert(out, tmp_path / "plain").path
    record(tmp_path / "new/太阳/s9_1.mp4", face())
    for dataset in (out, tmp_path / "new-only"):
        prepare(tmp_path / "new", dataset, vocabulary="databox20")
    merged = lipdata.merge([plain, tmp_path / "new-only"], tmp_path / "merged").path
    for dataset in (out, merged):
        lipdata.repair(dataset)
        assert [prepare(source, dataset).stored for source in (videos, tmp_path / "new")] == [0, 0]
        data = lipdata.open(dataset)
        assert {(clip.label, clip.class_number) for clip in data} == {("ma", 0), ("太阳", 1)}
        assert "taiyang" not in data.labels


def test_new_times_replace_a_take_and_keep_its_corrections(videos, out, prepare):
    def timed(name, *rows):
        lines = (f"ma/s1_01.mp4,{row}" for row in rows)
        return prepare(manifest(videos / name, *lines, header="path,label,start,end,speaker"), out)

    timed("a.csv", "ma,0.1,0.5,an", "ma,0.6,1,an")
    lipdata.relabel(out, Selection(speakers=["an"]), speaker="bo")
    timed("a.csv", "wu,0.14,0.54,an")
    kept = sorted((clip.start, clip.label, clip.speaker) for clip in lipdata.open(out))
    assert kept == [(0.14, "wu", "bo"), (0.6, "ma", "bo")]
    assert lipdata.verify(out) == []
    timed("b.csv", "wu,0.1,0.5,bo")
    plan = lipdata.coverage(out, takes=5)
    assert plan.planned - plan.missing == 2


def test_withdrawing_takes_copies_and_other_spellings(videos, out, prepare):
    shutil.copy(videos / "ma/s1_01.mp4", videos / "ma/IMG_0001.mp4")
    record(videos / "ma/S01_1.mp4", face())
    prepare(videos, out)
    page = lipdata.write_report(out, out / "pages/s1.html").path
    assert lipdata.remove(out, Selection(speakers=["s1"])).clips == 6
    assert not Path(page).exists()
    assert prepare(videos, out).stored == 0


def test_removing_a_copy_does_not_ban_the_original(videos, out, prepare, tmp_path):
    shutil.copy(videos / "ma/s1_01.mp4", videos / "ma/s1_09.mp4")
    prepare(videos, out)
    lipdata.remove(out, Selection(clips=["ma/s1_09.mp4"]))
    for shard in shards(out):
        shard.unlink()
    lipdata.repair(out)
    assert prepare(videos, out).clips == 12
    other = tmp_path / "other"
    record(other / "ma/s9_1.mp4", face())
    shutil.copy(videos / "ma/s2_01.mp4", other / "ma/s9_2.mp4")
    prepare(other, tmp_path / "b")
    lipdata.remove(tmp_path / "b", Selection(clips=["ma/s9_2.mp4"]))
    assert len(lipdata.merge([out, tmp_path / "b"], tmp_path / "merged")) == 13


def test_growth_changes_no_export_of_a_frozen_split(videos, dataset, prepare, tmp_path):
    lipdata.make_split(dataset, freeze=True)
    lipdata.export_split(dataset, tmp_path / "before.csv")
    for speaker in (1, 2, 3):
        record(videos / f"ma/s{speaker}_9.mp4", face(speaker=speaker, take=9))
    prepare(videos, dataset)
    lipdata.export_split(dataset, tmp_path / "after.csv")
    assert (tmp_path / "after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()
    assert lipdata.export_npz(dataset, tmp_path / "npz") == 12


def test_freezing_never_swaps_the_declared_split_for_a_new_one(videos, out, prepare):
    rows = "ma/s1_01.mp4,ma,train", "ma/s2_01.mp4,ma,test"
    prepare(manifest(videos / "m.csv", *rows, header="path,label,split"), out)
    with pytest.raises(DatasetError, match="source's own"):
        lipdata.make_split(out, freeze=True)
