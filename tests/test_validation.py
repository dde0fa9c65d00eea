"""`validate` finds what was planted, and nothing else."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest
from checks import all_bytes
from copies import ALTERATIONS, REFRAMINGS, Alteration, write_copy
from crops import add, takes

import lipdata
from lipdata import Selection
from lipdata.dedup import duplicates
from lipdata.synthetic import talking_face, write_video
from lipdata.validation import run
from lipdata.validation.faces import cluster

CLEAN = takes(["s1", "s2"], split="train") + takes(["s3"], split="test")


def found(dataset, **options):
    findings = lipdata.validate(dataset, **options).findings
    return [(finding.kind, finding.is_leak, sorted(finding.sources)) for finding in findings]


def copied_stems(dataset):
    sets = (sources for kind, _, sources in found(dataset) if kind == "duplicate")
    return sorted(sorted(Path(source).stem for source in sources) for sources in sets)


def extra(**columns):
    return {"path": "extra.npz", "label": "ma", "speaker": "s3", "split": "test", **columns}


def test_a_clean_split_passes_and_nothing_is_written(cli, tmp_path):
    dataset = add(tmp_path / "lab", CLEAN)
    before, result = all_bytes(dataset), cli("validate", dataset, "--json")
    assert result["findings"] == []
    assert [skipped["check"] for skipped in result["not_checked"]] == ["faces"]
    assert (result["split_name"], result["official"]) == ("declared", False)
    assert all_bytes(dataset) == before


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        *(("s1", spelling, True) for spelling in ("s1", "S01", "s_1", "Speaker 1")),
        ("Li Ming", "liming", True),
        ("张三", "zhangsan", True),
        *(
            ("s1", "s10", False),
            ("s1_1", "s11", False),
            ("s1", "p1", False),
            ("张三", "张四", False),
        ),
    ],
)
def test_a_speaker_on_two_sides(cli, tmp_path, one, other, is_same):
    rows = takes([one], count=1, split="train") + takes([other], ["yao"], 1, split="unseen")
    result = cli("validate", add(tmp_path / "lab", rows), "--json", status=int(is_same))
    leaks = [finding for finding in result["findings"] if finding["is_leak"]]
    assert [(f["kind"], len(f["sources"])) for f in leaks] == [("shared_speaker", 3)] * is_same
    assert all({one, other} & set(f["speakers"]) for f in leaks)


@pytest.mark.parametrize("side", [24, 48])
@pytest.mark.parametrize("quick", [False, True])
def test_a_clip_on_two_sides_and_under_two_labels(tmp_path, side, quick):
    dataset = add(tmp_path / "lab", [*CLEAN, extra(like="wu-s1-0.npz", side=side)])
    pair = ["extra.npz", "wu-s1-0.npz"]
    assert found(dataset, quick=quick) == [
        ("duplicate", True, pair),
        ("conflicting_labels", False, pair),
    ]


def test_a_copy_on_the_same_side_is_no_leak(tmp_path):
    dataset = add(tmp_path / "lab", [*CLEAN, extra(like="ma-s3-0.npz")])
    assert found(dataset) == [("duplicate", False, ["extra.npz", "ma-s3-0.npz"])]


@pytest.mark.parametrize(("start", "kind"), [(0.6, "overlap"), (1.4, "shared_recording")])
def test_spans_of_one_recording(tmp_path, start, kind):
    first = extra(frames=50, start=0.3, end=0.7, speaker="s1", split="train")
    dataset = add(tmp_path / "lab", [*CLEAN, first, extra(start=start, end=start + 0.4)])
    assert found(dataset) == [(kind, kind == "overlap", ["extra.npz"] * 2)]


def test_missing_and_rare_classes_and_unassigned_clips(cli, tmp_path):
    rows = [*CLEAN, extra(label="yao", split="train", speaker="s1"), *takes(["s4"], ["ma"], 1)]
    findings = cli("validate", add(tmp_path / "lab", rows), "--json")["findings"]
    assert {f["kind"]: (f["labels"], f["sides"], f["sources"]) for f in findings} == {
        "missing_class": (["yao"], ["test"], []),
        "imbalance": (["yao"], [], []),
        "unassigned": (["ma"], [], ["ma-s4-0.npz"]),
    }


def test_a_class_that_crowds_one_side(tmp_path):
    rows = takes(["s1"], "abcd", 12, split="train") + takes(["s2"], "bcd", 1, split="test")
    rows += takes(["s2"], "a", 20, split="test")
    findings = lipdata.validate(add(tmp_path / "lab", rows)).findings
    assert [(f.kind, f.labels) for f in findings] == [("imbalance", ["a"])] * 2


@pytest.mark.parametrize(
    ("rows", "kinds"),
    [
        (takes(["s4"], ["yao"], 3), ["confounded_speaker"]),
        (takes(["s1"], ["yao"], 3), ["confounded_speaker"]),
        (takes(["s1", "s2"], ["yao"], side=32), ["confounded_camera"]),
        (takes(["s4"], side=32), []),
    ],
)
def test_a_label_that_something_else_gives_away(tmp_path, rows, kinds):
    dataset = add(tmp_path / "lab", takes(["s1", "s2", "s3"]) + rows)
    assert found(dataset) == [(kind, False, sorted(row["path"] for row in rows)) for kind in kinds]


def test_against_another_dataset(cli, tmp_path):
    dataset, rows = add(tmp_path / "lab", CLEAN), takes(["p1"])
    other = add(tmp_path / "other", [*rows, extra(speaker="p1", like=rows[0]["path"])])
    assert cli("validate", dataset, "--against", other, "--json")["findings"] == []
    add(
        other,
        [
            extra(path="x.npz", speaker="S03"),
            extra(path="y.npz", speaker="p1", like="ma-s1-0.npz", side=48),
        ],
    )
    findings = cli("validate", dataset, "--against", other, "--json", status=1)["findings"]
    assert [(f["kind"], f["speakers"]) for f in findings] == [
        ("shared_speaker", ["S03", "s3"]),
        ("duplicate", ["p1", "s1"]),
    ]


def test_what_cannot_be_checked_is_said_and_fails_nothing(cli, prepare, tmp_path):
    for number, side in enumerate(("train", "test"), 1):
        write_video(
            tmp_path / f"lrw/MA/{side}/MA_0000{number}.mp4", talking_face("ma", take=number)
        )
    prepare(tmp_path / "lrw", tmp_path / "dataset")
    result = cli("validate", tmp_path / "dataset", "--json")
    assert result["official"]
    assert "speakers" in {skipped["check"] for skipped in result["not_checked"]} - {
        *result["checked"]
    }
    assert "Not checked: speakers" in cli("validate", tmp_path / "dataset").stdout


def test_a_search_that_was_cut_short_is_not_passed(tmp_path, monkeypatch):
    dataset = add(tmp_path / "lab", [*CLEAN, extra(like="ma-s1-0.npz", side=48)])
    assert (
        "1 similar pairs were not" in lipdata.validate(dataset, most_pairs=0).not_checked[0].reason
    )
    monkeypatch.setattr(duplicates, "MOST_FALSE_LEADS", 0)
    monkeypatch.setattr(run, "QUICK_CLIPS", 5)
    for quick in (False, True):
        result = lipdata.validate(dataset, quick=quick)
        assert result.not_checked[0].check.startswith("altered copies")
        assert not any(check.startswith("altered") for check in result.checked)


def test_a_lost_shard_leaves_the_other_checks_standing(tmp_path):
    dataset = add(tmp_path / "lab", [*CLEAN, extra(like="ma-s1-0.npz", side=48, speaker="s1")])
    next(dataset.glob("shards/test-*")).unlink()
    result = lipdata.validate(dataset)
    assert [finding.kind for finding in result.findings] == ["shared_speaker"]
    assert "could not be read" in result.not_checked[0].reason


def test_still_clips_are_not_taken_for_copies(tmp_path):
    dataset = add(tmp_path / "lab", takes(["s1", "s2"], frames=1))
    assert found(dataset) == []
    assert "8 clips are still" in lipdata.validate(dataset).not_checked[1].reason


def test_copies_are_found_among_more_clips_than_one_cell_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("lipdata.dedup.candidates._CELL", 8)
    rows = takes(["s1"], count=20)
    copies = [{**row, "path": f"c{row['path']}", "like": row["path"], "side": 48} for row in rows]
    assert len(copied_stems(add(tmp_path / "lab", rows + copies))) == 40


def test_altered_videos(videos, prepare, tmp_path):
    originals = sorted(videos.glob("*/*.mp4"))
    for original, (name, how) in zip(originals, ALTERATIONS.items(), strict=False):
        write_copy(original, original.with_stem(f"{original.stem}~{name}"), how)
    prepare(videos, tmp_path / "dataset")
    expected = sorted(
        [p.stem, f"{p.stem}~{name}"] for p, name in zip(originals, ALTERATIONS, strict=False)
    )
    assert copied_stems(tmp_path / "dataset") == expected
    data = lipdata.open(tmp_path / "dataset")
    (data.path / data.metadata.index.name).unlink()
    lipdata.repair(data.path)
    assert copied_stems(data) == expected


def test_mirrored_and_reframed_videos(videos, prepare, tmp_path):
    planted = dict(zip(sorted(videos.glob("*/*.mp4"))[::3], REFRAMINGS, strict=True))
    for original, name in planted.items():
        write_copy(original, original.with_stem(f"{original.stem}~{name}"), REFRAMINGS[name])
    prepare(videos, tmp_path / "dataset")
    expected = sorted([path.stem, f"{path.stem}~{name}"] for path, name in planted.items())
    assert copied_stems(tmp_path / "dataset") == expected


def test_neighbouring_words_that_were_framed_differently_overlap(real_data, prepare, tmp_path):
    """The first two are cut from one broadcast. The others are two takes with a similar nod."""
    names = "w96/19210.mp4", "w50/10052.mp4", "w34/06807.mp4", "w34/06953.mp4"
    rows = (
        f"{name},{name[:3]},{side}" for name, side in zip(names, ("train", "test") * 2, strict=True)
    )
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(real_data / "news" / name, tmp_path / name)
    (tmp_path / "clips.csv").write_text("\n".join(["path,label,split", *rows]))
    prepare(tmp_path / "clips.csv", tmp_path / "dataset")
    leaks = [finding for finding in found(tmp_path / "dataset") if finding[1]]
    assert leaks == [("overlap", True, sorted(names[:2]))]


def test_copies_are_found_across_crop_sizes(shared_videos, prepare, tmp_path):
    original = shared_videos / "ma/s1_01.mp4"
    write_copy(original, tmp_path / "copy/ma/x.mp4", Alteration(shift=2))
    prepare(tmp_path / "copy", tmp_path / "large", lipdata.CropSettings(112, margin=8, frames=None))
    prepare(shared_videos, tmp_path / "small")
    assert found(tmp_path / "small", against=tmp_path / "large") == [
        ("duplicate", True, ["ma/s1_01.mp4", "ma/x.mp4"])
    ]


def test_one_mans_takes_are_told_from_their_copies(real_data, prepare, tmp_path):
    originals = sorted(real_data.glob("digits/one/*.mp4"))
    (tmp_path / "videos/one").mkdir(parents=True)
    for original in originals:
        shutil.copyfile(original, tmp_path / "videos/one" / original.name)
    planted = dict(zip(originals[5::8], ALTERATIONS, strict=True))
    for original, name in planted.items():
        write_copy(original, tmp_path / f"videos/one/{original.stem}~.mp4", ALTERATIONS[name])
    prepare(tmp_path / "videos", tmp_path / "dataset")
    assert copied_stems(tmp_path / "dataset") == [[p.stem, f"{p.stem}~"] for p in planted]


def test_neighbouring_words_of_a_copied_sentence_are_not_one_clip(real_data, prepare, tmp_path):
    original = min(real_data.glob("grid/video/s2/*"))
    for speaker, how in (("s1", Alteration()), ("s2", Alteration(scale=0.75, lift=20))):
        write_copy(original, tmp_path / f"grid/video/{speaker}/{original.stem}.mp4", how)
    shutil.copyfile(
        real_data / f"grid/align/s2/{original.stem}.align", tmp_path / f"grid/{original.stem}.align"
    )
    prepare(tmp_path / "grid", tmp_path / "dataset")
    findings = lipdata.validate(tmp_path / "dataset").findings
    assert [(f.kind, len(f.clips), len(f.labels)) for f in findings] == [("duplicate", 2, 1)] * 6


@pytest.fixture
def recognition_model(monkeypatch):
    package = importlib.util.find_spec("face_recognition_models")
    if package is None:
        pytest.skip("no face-recognition model; install face_recognition_models")
    return lambda: monkeypatch.setenv("LIPDATA_MODELS", str(Path(package.origin).parent / "models"))


def test_one_face_under_two_names_or_none(cli, shared_videos, prepare, recognition_model, tmp_path):
    videos, dataset = tmp_path / "videos", tmp_path / "dataset"
    (videos / "ma").mkdir(parents=True)
    for name in ("s1_01.mp4", "s2_01.mp4"):  # every synthetic speaker is the same portrait
        shutil.copy(shared_videos / "ma" / name, videos / "ma")
    prepare(videos, dataset)
    cli("split", dataset, "--ratios", "1:1")
    recognition_model()
    before = all_bytes(dataset)
    result = cli("validate", dataset, "--faces", "--json", status=1)
    assert [(f["kind"], f["speakers"]) for f in result["findings"]] == [("same_face", ["s1", "s2"])]
    assert all_bytes(dataset) == before
    lipdata.relabel(dataset, Selection(labels=["ma"]), speaker="")
    assert found(dataset, faces=True) == [("same_face", True, ["ma/s1_01.mp4", "ma/s2_01.mp4"])]
    shutil.rmtree(videos)
    assert "moved" in cli("validate", dataset, "--faces", "--json")["not_checked"][-1]["reason"]


def test_faces_give_speaker_groups(cli, real_data, prepare, recognition_model, tmp_path):
    people = ("s1", "s2", "s31")
    (tmp_path / "videos/word").mkdir(parents=True)
    for person in people:
        for number, video in enumerate(sorted(real_data.glob(f"grid/video/{person}/*"))[:2]):
            shutil.copyfile(video, tmp_path / f"videos/word/{number}{person}.mpg")
    dataset, table = tmp_path / "dataset", tmp_path / "groups.csv"
    prepare(tmp_path / "videos", dataset)
    cli("split", dataset, status=1)
    recognition_model()
    cli("validate", dataset, "--faces", "--groups", table)
    cli("split", dataset, "--groups", table)
    placed = {(clip.source[6:], clip.split) for clip in lipdata.open(dataset)}
    assert len(placed) == len({side for _, side in placed}) == 3


def test_without_the_model_faces_are_not_checked(cli, tmp_path, monkeypatch):
    dataset = add(tmp_path / "lab", CLEAN)
    monkeypatch.setenv("LIPDATA_MODELS", str(tmp_path))
    [skipped] = cli("validate", dataset, "--faces", "--json")["not_checked"]
    assert "dlib_face_recognition_resnet_model_v1.dat" in skipped["reason"]
    cli("validate", dataset, "--faces", "--groups", tmp_path / "groups.csv", status=1)
    assert not (tmp_path / "groups.csv").exists()


def test_a_look_alike_does_not_join_two_people():
    assert len(set(cluster(np.array([[0.0], [0.05], [0.4], [0.8], [0.85]])))) == 2
