"""`prepare`, and running it again."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from checks import all_bytes, contents, shards
from recordings import face, record

import lipdata
from lipdata.roi.cropper import Cropper

INLINE = ("--workers", 0)


@pytest.fixture
def no_cropping(monkeypatch):
    """Call it to make any later tracking a failure."""
    return lambda: monkeypatch.delattr(Cropper, "crop")


def test_clips_and_summary(cli, videos, cropper, tmp_path):
    before = all_bytes(videos)
    result = cli("prepare", videos, tmp_path / "out")
    assert "12 inputs, 2 words, 3 speakers" in result.stderr
    assert "Stored    12" in result.stdout
    data = lipdata.open(tmp_path / "out")
    clip = next(clip for clip in data if clip.source == "wu/s2_01.mp4")
    assert (clip.label, clip.class_number, clip.speaker, clip.flags) == ("wu", 1, "s2", ())
    assert (clip.frames.shape, clip.frames.dtype, clip.landmarks.shape) == (
        (29, 88, 88),
        np.uint8,
        (29, 68, 2),
    )
    assert clip.times == pytest.approx(np.arange(29) / 25)
    assert np.array_equal(clip.frames, cropper(videos / clip.source).frames)
    assert cli("info", tmp_path / "out", "--json")["speakers"] == {"s1": 4, "s2": 4, "s3": 4}
    assert all_bytes(videos) == before


def test_bad_files_are_accounted_for(cli, videos, tmp_path):
    (videos / "ma/empty.mp4").touch()
    (videos / "ma/text.mov").write_text("not a video")
    (videos / "ma/cut.mp4").write_bytes((videos / "ma/s1_01.mp4").read_bytes()[:3000])
    (videos / "ma/link.mp4").symlink_to("nowhere.mp4")
    record(videos / "wu/wall.mp4", face() * 0)
    outcome = cli("prepare", videos, tmp_path / "out", *INLINE, "--json")
    assert (outcome["stored"], outcome["reasons"]) == (
        12,
        {"unreadable": 2, "empty": 1, "missing": 1, "no_face": 1},
    )
    assert "wu/wall.mp4 [no_face]" in cli("info", tmp_path / "out", "--rejected").stdout
    cli("prepare", videos, tmp_path / "out", *INLINE, "--strict", status=1)
    assert len(lipdata.open(tmp_path / "out").rejected) == 5


def test_nothing_to_store_is_exit_1(cli, tmp_path):
    (tmp_path / "in/sun").mkdir(parents=True)
    assert ".mp4" in cli("prepare", tmp_path / "in", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()
    (tmp_path / "in/sun/a.mp4").touch()
    assert "empty" in cli("prepare", tmp_path / "in", tmp_path / "out", *INLINE, status=1).stderr


def test_a_missing_or_wrong_model_is_not_a_missing_face(cli, videos, tmp_path, monkeypatch):
    monkeypatch.setenv("LIPDATA_MODELS", str(tmp_path))
    assert (
        "shape_predictor_68_face_landmarks.dat.bz2"
        in cli("prepare", videos, tmp_path / "out", status=1).stderr
    )
    (tmp_path / "shape_predictor_68_face_landmarks.dat").write_text("half a download")
    assert "SHA-256" in cli("prepare", videos, tmp_path / "out", status=1).stderr
    assert lipdata.open(tmp_path / "out").rejected == []


@pytest.mark.parametrize("library", ["dlib", "llvmlite", "av"])
def test_a_broken_library_is_not_a_missing_face(library, videos, tmp_path):
    (tmp_path / f"{library}.py").write_text("raise ImportError('no such symbol')")
    command = [sys.executable, "-m", "lipcli", "prepare", videos, tmp_path / "out"]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "no such symbol" in result.stderr
    assert "Traceback" not in result.stderr
    assert lipdata.open(tmp_path / "out").rejected == []


def test_a_folder_that_is_not_a_dataset_is_left_alone(cli, videos):
    before = all_bytes(videos)
    assert "not a dataset" in cli("prepare", videos, videos, status=1).stderr
    assert all_bytes(videos) == before


def test_nothing_new_changes_nothing(prepare, videos, dataset, no_cropping):
    prepare(videos, dataset)  # notes the folder's new place
    before = all_bytes(dataset)
    no_cropping()
    assert prepare(videos, dataset).unchanged == 12
    assert all_bytes(dataset) == before


def test_a_moved_and_touched_folder_is_not_redone(prepare, videos, dataset, no_cropping):
    before = contents(dataset)
    for video in videos.rglob("*.mp4"):
        os.utime(video, (1e9, 1e9))
    no_cropping()
    assert prepare(videos.rename(videos.with_name("moved")), dataset).unchanged == 12
    assert contents(dataset) == before


def test_growing_keeps_shards_numbers_and_vanished_sources(prepare, videos, dataset):
    old_shards = {shard: shard.read_bytes() for shard in shards(dataset)}
    reader = lipdata.open(dataset)
    record(videos / "aaa/s9_01.mp4", face("yao"))
    record(videos / "ma/s1_01.mp4", face("ma", take=7))
    (videos / "wu/s1_01.mp4").unlink()
    outcome = prepare(videos, dataset)
    assert (outcome.stored, outcome.unchanged, outcome.clips) == (2, 10, 14)
    assert lipdata.open(dataset).labels == ["ma", "wu", "aaa"]
    assert all(shard.read_bytes() == data for shard, data in old_shards.items())
    assert len(list(reader)) == 12


def test_two_steps_give_the_dataset_of_one(prepare, videos, shared_dataset, tmp_path):
    (videos / "wu").rename(tmp_path / "wu")
    prepare(videos, tmp_path / "out")
    (tmp_path / "wu").rename(videos / "wu")
    prepare(videos, tmp_path / "out")
    assert contents(tmp_path / "out") == contents(shared_dataset)
    assert lipdata.open(tmp_path / "out").fingerprint == lipdata.open(shared_dataset).fingerprint


def test_only_passing_rejections_and_changed_files_are_retried(
    prepare, videos, tmp_path, monkeypatch
):
    (videos / "ma/empty.mp4").touch()
    record(videos / "ma/wall.mp4", face() * 0)
    with monkeypatch.context() as patch:
        patch.setattr(Cropper, "_cut", lambda *_: 1 / 0)
        assert prepare(videos, tmp_path / "out").reasons == {
            "crashed": 12,
            "empty": 1,
            "no_face": 1,
        }
    record(videos / "ma/empty.mp4", face())
    outcome = prepare(videos, tmp_path / "out")
    assert (outcome.stored, outcome.reasons) == (13, {"no_face": 1})
    monkeypatch.delattr(Cropper, "crop")
    assert prepare(videos, tmp_path / "out").reasons == {"no_face": 1}


def test_a_second_folder_asks_about_its_speakers(cli, dataset, tmp_path):
    for name, take in (("b", 8), ("c", 9)):
        record(tmp_path / name / "ma/s1_01.mp4", face("ma", take=take))
    assert "same people" in cli("prepare", tmp_path / "b", dataset, status=1).stderr
    cli("prepare", tmp_path / "b", dataset, "--speaker-prefix", "b-", *INLINE)
    cli("prepare", tmp_path / "c", dataset, "--same-speakers", *INLINE)
    record(tmp_path / "b/wu/s1_01.mp4", face("wu", take=8))
    cli("prepare", (tmp_path / "b").rename(tmp_path / "moved"), dataset, *INLINE)
    assert cli("info", dataset, "--json")["speakers"] == {"b-s1": 2, "s1": 5, "s2": 4, "s3": 4}


def test_identical_copies_are_both_kept(prepare, videos, dataset):
    shutil.copy(videos / "ma/s1_01.mp4", videos / "ma/s1_09.mp4")
    assert prepare(videos, dataset).clips == len(set(lipdata.open(dataset).column("id"))) == 13


def test_other_settings_are_refused_with_the_difference(cli, videos, dataset):
    message = cli("prepare", videos, dataset, "--size", 112, "--frames", "all", status=1).stderr
    assert "size is 88, not 112; frames is 29, not all" in message
    assert "lipdata convert" in cli("prepare", videos, dataset, "--compress", status=1).stderr


def test_another_size_reuses_landmarks_and_edits(
    cli, prepare, videos, dataset, tmp_path, no_cropping
):
    prepare(videos, tmp_path / "tracked", lipdata.CropSettings(112, 4))
    for folder in (dataset, tmp_path / "tracked"):
        lipdata.remove(folder, lipdata.Selection(speakers=["s3"]))
        lipdata.relabel(folder, lipdata.Selection(clips=["ma/s1_01.mp4"]), label="wu")
    no_cropping()
    cli(
        "prepare",
        videos,
        tmp_path / "reused",
        "--size",
        112,
        "--margin",
        4,
        "--landmarks-from",
        dataset,
        *INLINE,
    )
    reused, tracked = (lipdata.open(tmp_path / name) for name in ("reused", "tracked"))
    assert reused[0].frames.shape == (29, 120, 120)
    assert reused.fingerprint == tracked.fingerprint


def test_colleagues_can_read_what_is_written(prepare, videos, tmp_path):
    before = os.umask(0o002)
    try:
        prepare(videos, tmp_path / "out")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o666 for path in (tmp_path / "out").rglob("*")} == {0o664}


def test_preparing_and_reading_need_no_torch(videos, tmp_path):
    script = (
        "import sys, lipdata\n"
        "lipdata.prepare_dataset(*sys.argv[1:])\n"
        "lipdata.Cropper, lipdata.open(sys.argv[2])[0]\n"
        "assert 'torch' not in sys.modules"
    )
    (tmp_path / "unguarded.py").write_text(script)  # with no `if __name__ == "__main__"`
    subprocess.run(
        [sys.executable, tmp_path / "unguarded.py", videos, tmp_path / "out"], check=True
    )
