"""Renamed, moved and retimed recordings are the same takes."""

import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
from checks import all_bytes
from lab import assert_stock_readers_agree, facts, film, film_all, grow, move, table

import lipdata
from lipdata import Selection, SourceOptions, SplitOptions
from lipdata.errors import LargeChangeError, SharedSpeakersError
from lipdata.roi.cropper import Cropper

FIXTURES = Path(__file__).parent / "fixtures"
NESTED = "{word}/{speaker}/{take}.mp4"
OPTIONS = ("--precropped", "--frames", 4, "--workers", 0)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def root(tmp_path, out):
    """太阳/ and café/, three speakers, two takes; prepared into `out`, and split."""
    root = film_all(tmp_path / "videos", NESTED, ("太阳", "café"))
    grow(root, out)
    lipdata.make_split(out, SplitOptions((1, 1, 1)))
    return root


@pytest.fixture
def no_cropping(root, monkeypatch):
    monkeypatch.delattr(Cropper, "crop")


def rename_all(root, pattern, new_name):
    for path in sorted(root.glob(pattern)):
        path.rename(path.with_name(new_name(path.name)))


def swap(one, other):
    spare = one.rename(one.with_name("spare"))
    other.rename(one)
    spare.rename(other)


@pytest.mark.parametrize(
    "change",
    [
        lambda root: rename_all(root, "*/*/*.mp4", lambda name: f"take{name}"),
        lambda root: rename_all(root, "太阳", lambda name: f"01_{name}"),
        lambda root: rename_all(root, "太阳", lambda _: "taiyang"),
        lambda root: rename_all(root, "café", lambda name: unicodedata.normalize("NFD", name)),
        lambda root: rename_all(root, "*/s2", lambda _: "S02"),
        lambda root: swap(root / "太阳/s1/1.mp4", root / "太阳/s1/2.mp4"),
    ],
)
def test_renamed_files_are_the_same_takes(change, root, out, no_cropping):
    before = facts(out, "label", "class_number", "speaker", "split")
    change(root)
    outcome = grow(root, out)
    assert (outcome.stored, outcome.unchanged) == (0, 12)
    assert {found.kind for found in outcome.changes} == {"moved"}
    assert facts(out, "label", "class_number", "speaker", "split") == before
    assert all((root / clip.source).exists() for clip in lipdata.open(out))
    assert lipdata.open(out).labels == ["café", "太阳"]
    assert grow(root, out).changes == []
    assert_stock_readers_agree(out)


def test_new_files_of_a_renamed_word_are_that_word(root, out):
    move(root / "太阳", root / "01_太阳")
    grow(root, out)
    film(root / "01_太阳/s1/3.mp4")
    grow(root, out)
    assert Counter(lipdata.open(out).column("label")) == {"太阳": 7, "café": 6}


def test_renames_are_recognised_among_other_changes(root, out, no_cropping):
    move(root / "太阳", root / "01_太阳")
    move(root / "café/s1/1.mp4", root / "01_太阳/s2/3.mp4")
    rename_all(root, "*/s2", lambda _: "lisi")
    assert Counter(found.kind for found in grow(root, out, yes=True).changes) == {
        "speaker_renamed": 1,
        "moved": 9,
        "word": 1,
        "speaker": 1,
    }
    assert lipdata.open(out).labels == ["café", "太阳"]


def test_a_renamed_speaker_keeps_their_side_and_their_old_name(root, out, no_cropping):
    sides = facts(out, "split")
    for old, new in [("s2", "张三"), ("张三", "s2")]:
        rename_all(root, f"*/{old}", lambda _, new=new: new)
        grow(root, out)
        people = {found.speaker: found.aliases for found in lipdata.list_speakers(out)}
        assert people == {"s1": [], new: [old], "s3": []}
        assert facts(out, "split") == sides
        assert_stock_readers_agree(out)


def test_a_moved_and_renamed_folder_is_recognised(root, out, no_cropping, tmp_path):
    rename_all(root, "*/*/*.mp4", lambda name: f"take{name}")
    assert grow(move(root, tmp_path / "disk/moved"), out).unchanged == 12
    assert len(lipdata.open(out).metadata.folders) == 1


def test_a_misfiled_take_gets_its_word(root, out, no_cropping):
    before = facts(out, "source", "label")
    move(root / "太阳/s1/1.mp4", root / "café/s1/3.mp4")
    assert [found.kind for found in grow(root, out).changes] == ["word", "moved"]
    changed = dict(facts(out, "source", "label").items() - before.items())
    assert list(changed.values()) == [("café/s1/3.mp4", "café")]
    assert changed.keys() < before.keys()
    assert_stock_readers_agree(out)


def test_a_take_that_is_copied_to_its_word_and_deleted_later_is_one_clip(root, out):
    shutil.copy(root / "太阳/s1/1.mp4", root / "café/s1/3.mp4")
    assert grow(root, out).copies == ["café/s1/3.mp4"]
    (root / "太阳/s1/1.mp4").unlink()
    assert [found.kind for found in grow(root, out).changes] == ["superseded"]
    assert Counter(lipdata.open(out).column("label")) == {"太阳": 5, "café": 7}


def test_a_copy_under_a_takes_former_name_gets_an_id_of_its_own(root, out):
    new = move(root / "太阳/s1/1.mp4", root / "太阳/s1/9.mp4")
    grow(root, out)
    shutil.copy(new, root / "太阳/s1/1.mp4")
    assert (grow(root, out).stored, len(facts(out))) == (1, 13)
    assert grow(root, out).unchanged == 13


@pytest.mark.parametrize("reading", [None, SourceOptions(layout="word/speaker")])
def test_a_subfolder_is_read_as_its_parent_is(reading, root, out):
    before = facts(out, "source", "label", "speaker", "split")
    assert grow(root / "太阳", out, reading=reading).changes == []
    assert facts(out, "source", "label", "speaker", "split") == before
    film(root / "new/s1/1.mp4")
    assert grow(root / "new", out).inputs == 1
    assert ("new/s1/1.mp4", "new", "s1") in facts(out, "source", "label", "speaker").values()
    assert lipdata.remove(out, Selection(speakers=["s1"])).clips == 5


def test_the_parent_of_a_prepared_folder_mends_its_reading(out, tmp_path):
    root = film_all(tmp_path / "videos", NESTED)
    grow(root / "ma", out, reading=SourceOptions(layout="word"))
    ids = facts(out).keys()
    reading = SourceOptions(layout="word/speaker")
    with pytest.raises(LargeChangeError, match="no clip of the word s1"):
        grow(root, out, reading=reading)
    assert grow(root, out, reading=reading, yes=True).stored == 6
    assert ids < facts(out).keys()
    assert Counter(facts(out, "label", "speaker").values()) == {
        (word, speaker): 2 for word in ("ma", "wu") for speaker in ("s1", "s2", "s3")
    }


def sittings(folder, name, shift):
    rows = [
        f"{speaker}.mp4,{word},{speaker},{start + shift:.2f},{start + shift + 0.2:.2f}"
        for speaker in ("s1", "s2", "s3")
        for word, start in (("ma", 0.1), ("wu", 0.7))
    ]
    for speaker in ("s1", "s2", "s3"):
        if not (folder / f"{speaker}.mp4").exists():
            film(folder / f"{speaker}.mp4", frames=40)
    return table(folder / name, "path,label,speaker,start,end", *rows)


@pytest.mark.parametrize(("name", "shift"), [("m.csv", 0.02), ("m (1).csv", 0.02), ("m.csv", 0.25)])
def test_new_times_keep_ids_and_sides(name, shift, out, tmp_path):
    grow(sittings(tmp_path / "lab", "m.csv", 0), out)
    lipdata.make_split(out, SplitOptions((1, 1, 1)))
    before = facts(out, "label", "speaker", "split")
    outcome = grow(sittings(tmp_path / "lab", name, shift), out)
    assert (outcome.stored, {found.kind for found in outcome.changes}) == (6, {"retimed"})
    assert facts(out, "label", "speaker", "split") == before
    assert set(lipdata.open(out).column("start")) == {round(at + shift, 2) for at in (0.1, 0.7)}
    assert lipdata.verify(out) == []
    assert_stock_readers_agree(out)


def test_a_copy_of_a_manifest_may_correct_times_and_words_at_once(out, tmp_path):
    grow(sittings(tmp_path / "lab", "m.csv", 0), out)
    ids, copy = facts(out).keys(), sittings(tmp_path / "lab", "m (1).csv", 0.08)
    copy.write_text(copy.read_text().replace(",ma,", ",yao,"))
    grow(copy, out, yes=True)
    assert facts(out).keys() == ids


def test_a_word_that_relabel_has_emptied_is_not_revived_unasked(root, out):
    lipdata.relabel(out, Selection(labels=["café"]), label="tea")
    film(root / "café/s1/3.mp4")
    with pytest.raises(LargeChangeError, match="bring back the word café"):
        grow(root, out)


def test_a_twin_follows_its_originals_frozen_cuts_and_vanished_takes(out, tmp_path):
    def grow_both(shift, first=None):
        manifest = sittings(tmp_path / "lab", "m.csv", shift)
        manifest.write_text(manifest.read_text().replace("s1.mp4,ma", first or "s1.mp4,ma"))
        grow(manifest, out)
        if first:
            (tmp_path / "lab/s1.mp4").unlink()
            manifest.write_text(
                "\n".join(row for row in manifest.read_text().splitlines() if "s1" not in row)
            )
        inline = lipdata.Execution(workers=0)
        lipdata.prepare_dataset(manifest, twin, {"size": 112}, execution=inline, landmarks_from=out)
        assert facts(twin, "start", "label", "split") == facts(out, "start", "label", "split")

    twin = tmp_path / "twin"
    grow_both(0)
    lipdata.make_split(out, SplitOptions((1, 1, 1)), freeze=True)
    grow_both(0.04)
    grow_both(0, first="s1.mp4,wu")


def test_a_frozen_split_keeps_its_cuts(out, tmp_path):
    grow(sittings(tmp_path / "lab", "m.csv", 0), out)
    lipdata.make_split(out, SplitOptions((1, 1, 1)), freeze=True)
    before = facts(out, "start", "split")
    outcome = grow(sittings(tmp_path / "lab", "m.csv", 0.04), out)
    assert ({found.kind for found in outcome.changes}, facts(out, "start", "split")) == (
        {"frozen"},
        before,
    )


def test_times_that_cannot_be_cut_lose_nothing(out, tmp_path, monkeypatch):
    grow(sittings(tmp_path / "lab", "m.csv", 0), out)
    before = facts(out, "start")
    with monkeypatch.context() as patch:
        patch.setattr(Cropper, "crop", lambda *_: 1 / 0)
        outcome = grow(sittings(tmp_path / "lab", "m.csv", 0.04), out)
    assert (outcome.stored, outcome.rejected, facts(out, "start")) == (0, 6, before)
    assert grow(tmp_path / "lab/m.csv", out).stored == 6
    assert (facts(out).keys(), lipdata.open(out).rejected) == (before.keys(), [])


def test_a_manifests_sides_and_further_columns_are_followed(root, out):
    for side, note in (("train", "dim"), ("test", "fine")):
        grow(
            table(root / "m.csv", "path,label,split,note", f"太阳/s1/1.mp4,太阳,{side},{note}"), out
        )
        [clip] = (clip for clip in lipdata.open(out, "declared") if clip.extra)
        assert (clip.split, clip.extra) == (side, {"note": note})
    assert lipdata.verify(out) == []


def test_a_dropped_row_sets_its_clip_aside(out, tmp_path):
    def grow_with(first, second):
        rows = f"a.mp4,ma,0.1,0.3,{first}", f"a.mp4,wu,0.6,0.8,{second}"
        grow(table(tmp_path / "m.csv", "path,label,start,end,dropped", *rows), out)
        return sorted(lipdata.open(out).column("label")), len(lipdata.open(out).with_set_aside())

    film(tmp_path / "a.mp4", frames=30)
    assert grow_with("", "yes") == (["ma"], 1)
    assert grow_with("Yes", "") == (["wu"], 2)
    assert grow_with("no", "") == (["ma", "wu"], 2)
    assert_stock_readers_agree(out)


def test_a_shared_demo_file_does_not_make_two_labs_one(out, tmp_path):
    for lab, first in (("a", 1), ("b", 5)):
        film(tmp_path / lab / "ma/s1_00.mp4", "demo")
        for name in (f"ma/s1_0{first}", f"ma/s2_0{first}", f"wu/s2_0{first}"):
            film(tmp_path / lab / f"{name}.mp4")
    grow(tmp_path / "a", out)
    with pytest.raises(SharedSpeakersError, match="s1 and s2"):
        grow(tmp_path / "b", out)
    grow(tmp_path / "b", out, reading=SourceOptions(speaker_prefix="b-"))
    assert Counter(lipdata.open(out).column("speaker")) == {"s1": 2, "s2": 2, "b-s1": 1, "b-s2": 2}
    assert [grow(tmp_path / lab, out).changes for lab in "ab"] == [[], []]


@pytest.mark.parametrize(
    ("change", "concern"),
    [
        (lambda root: move(root / "café", root / "tea"), "no clip of the word café"),
        (lambda root: swap(root / "café", root / "太阳"), "no clip of the word café"),
        (lambda root: move(root / "café/s1", root / "café/s4"), "2 of the 4 clips of s1"),
        (
            lambda root: [swap(word / "s1", word / "s2") for word in root.iterdir()],
            "all clips of s1",
        ),
    ],
)
def test_a_large_change_asks_first(change, concern, cli, root, out, no_cropping):
    change(root)
    before = all_bytes(out)
    message = cli("prepare", root, out, *OPTIONS, status=1).stderr
    assert concern in message
    assert "--yes" in message
    assert all_bytes(out) == before
    assert "moved from" in cli("prepare", root, out, *OPTIONS, "--yes").stdout
    assert all(
        clip.source.startswith(f"{clip.label}/{clip.speaker}/") for clip in lipdata.open(out)
    )
    assert (len(lipdata.open(out).labels), lipdata.validate(out).leaks) == (2, False)
    assert_stock_readers_agree(out)


def test_a_dry_run_shows_everything_and_writes_nothing(cli, root, out, tmp_path):
    shown = cli("prepare", root, tmp_path / "new", *OPTIONS, "--dry-run").stdout
    assert "speaker s2: 4 inputs" in shown
    assert "太阳/s2/1.mp4: new, 太阳 by s2" in shown
    assert not (tmp_path / "new").exists()

    move(root / "太阳/s1/1.mp4", root / "café/s2/3.mp4")
    film(root / "café/s3/3.mp4")
    before = all_bytes(out), sorted(out.rglob("*"))
    preview = cli("prepare", root, out, *OPTIONS, "--dry-run", "--json")
    assert (all_bytes(out), sorted(out.rglob("*"))) == before
    assert [change["kind"] for change in preview["changes"]] == ["word", "speaker", "moved", "new"]
    assert (preview["to_crop"], preview["unchanged"], len(preview["questions"])) == (1, 12, 1)
    done = cli("prepare", root, out, *OPTIONS, "--yes", "--json")
    assert done["changes"] == preview["changes"][:3]


def test_a_rejection_follows_its_file_and_ends_with_it(root, out, monkeypatch):
    bad = root / "café/s1/bad.mp4"
    bad.write_text("not a video")
    grow(root, out)
    monkeypatch.delattr("lipdata.prepare.worker.open_video")
    bad = move(bad, root / "太阳/s1/worse.mp4")
    assert grow(root, out).reasons == {"unreadable": 1}
    assert [(found.source, found.label) for found in lipdata.open(out).rejected] == [
        ("太阳/s1/worse.mp4", "太阳")
    ]
    bad.unlink()
    grow(root, out)
    assert lipdata.open(out).rejected == []


def test_a_twin_keeps_the_originals_sides_and_accounts_for_every_take(root, out, tmp_path):
    def grow_twin(**options):
        inline = lipdata.Execution(workers=0)
        return lipdata.prepare_dataset(
            root, tmp_path / "twin", {"size": 112}, execution=inline, **options
        )

    gone = move(root / "café/s1/1.mp4", tmp_path / "away.mp4")
    outcome = grow_twin(landmarks_from=out)
    assert [(found.source, found.reason) for found in outcome.rejections] == [
        ("café/s1/1.mp4", "lost")
    ]
    move(gone, root / "café/s1/back.mp4")
    for speaker in range(4, 9):
        film_all(root, NESTED, ["café"], [f"s{speaker}"], count=1 + speaker % 3)
        if speaker % 2:
            grow_twin()
            assert not any(
                clip.split
                for clip in lipdata.open(tmp_path / "twin")
                if clip.speaker == f"s{speaker}"
            )
        else:
            grow(root, out)
    lipdata.relabel(out, Selection(speakers=["s4"]), speaker="s1")
    lipdata.remove(out, Selection(speakers=["s6"]))
    assert grow_twin().rejected == 0
    names = "source", "label", "class_number", "speaker", "split"
    assert facts(tmp_path / "twin", *names) == facts(out, *names)
    assert_stock_readers_agree(tmp_path / "twin")


@pytest.mark.parametrize("kind", ["webdataset", "hdf5", "webdataset-compressed", "hdf5-compressed"])
def test_a_version_1_dataset_goes_on_growing(kind, prepare, videos, out):
    shutil.copytree(FIXTURES / f"dataset-1-{kind}", out)
    names = "source", "label", "class_number", "speaker", "split"
    before = facts(out, *names)
    move(videos / "ma/s1_01.mp4", videos / "new/太阳/s1_01.mp4")
    prepare(videos / "new", out, same_speakers=True)
    after = facts(out, *names)
    assert before.items() < after.items()
    assert (lipdata.open(out).metadata.version, lipdata.verify(out)) == (2, [])
    if "compressed" not in kind:
        assert_stock_readers_agree(out)
