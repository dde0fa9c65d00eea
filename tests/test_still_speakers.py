"""Different takes by someone who sits still are never called one clip."""

import shutil
from pathlib import Path

import numpy as np
from copies import ALTERATIONS, take_without_sway, write_copy, write_still_takes

import lipdata
from lipdata.synthetic import write_video


def pairs(dataset, kind):
    findings = lipdata.validate(dataset).findings
    return sorted(sorted(finding.sources) for finding in findings if finding.kind == kind)


def test_takes_without_sway_are_at_most_suspected(prepare, tmp_path):
    videos, dataset = tmp_path / "videos", tmp_path / "my data"
    for take in range(12):
        write_video(videos / f"yao/s1_{take}.mp4", take_without_sway("yao", take))
    prepare(videos, dataset)
    result = lipdata.validate(dataset)
    assert {finding.kind for finding in result.findings} == {"suspected_copy"}
    assert not result.leaks
    assert not any(
        word in f.remedy.lower() for f in result.findings for word in ("remove", "erase")
    )

    suspected = pairs(dataset, "suspected_copy")
    assert len(set(np.ravel(suspected))) == 2 * len(suspected)
    lipdata.make_split(dataset, lipdata.SplitOptions(ratios=(1, 1), by="clip"))
    side = {clip.source: clip.split for clip in lipdata.open(dataset)}
    assert set(side.values()) == {"train", "test"}
    assert all(side[one] == side[other] for one, other in suspected)


def test_the_same_frames_in_another_file_are_a_copy_without_sway(prepare, tmp_path):
    original = write_video(tmp_path / "videos/ma/a.mp4", take_without_sway("ma", 0))
    empty_box = b"\0\0\0\x08free"
    original.with_stem("b").write_bytes(original.read_bytes() + empty_box)
    prepare(tmp_path / "videos", tmp_path / "my data")
    [finding] = lipdata.validate(tmp_path / "my data").findings
    assert (finding.kind, sorted(finding.sources)) == ("duplicate", ["ma/a.mp4", "ma/b.mp4"])
    assert f"lipdata remove {lipdata.errors.quoted(tmp_path / 'my data')} " in finding.remedy


def test_real_takes_on_a_motionless_head_are_told_from_their_copies(real_data, prepare, tmp_path):
    moving, still = tmp_path / "moving", tmp_path / "still"
    (moving / "four").mkdir(parents=True)
    for video in sorted(real_data.glob("digits/four/*.mp4"))[:16]:
        shutil.copyfile(video, moving / "four" / video.name)
    prepare(moving, tmp_path / "tracked")
    write_still_takes(lipdata.open(tmp_path / "tracked"), moving, still)
    planted = dict(zip(sorted(still.glob("*/*")), ("shrunk", "darkened", "delayed"), strict=False))
    for video, name in planted.items():
        write_copy(video, video.with_stem(f"{video.stem}~"), ALTERATIONS[name])
    prepare(still, tmp_path / "dataset")
    expected = [[f"four/{video.name}", f"four/{video.stem}~.mp4"] for video in planted]
    assert pairs(tmp_path / "dataset", "duplicate") == expected


def test_mouth_crops_of_a_still_speaker_are_told_from_their_copies(real_data, prepare, tmp_path):
    videos = tmp_path / "videos"
    for take in real_data.glob("avletters/[GQU]/s0[45]/*.mp4"):
        (copy := videos / Path(*take.parts[-3:])).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(take, copy)
    write_copy(videos / "U/s04/take1.mp4", videos / "U/s04/x.mp4", ALTERATIONS["enlarged"])
    settings = lipdata.CropSettings(precropped=True)
    prepare(
        videos, tmp_path / "dataset", settings, reading=lipdata.SourceOptions(layout="word/speaker")
    )
    assert pairs(tmp_path / "dataset", "duplicate") == [["U/s04/take1.mp4", "U/s04/x.mp4"]]
    # Aligned one way round, two takes of G agree as closely as a copy would.
    backwards = lipdata.open(tmp_path / "dataset")[::-1]
    assert pairs(backwards, "duplicate") == [["U/s04/take1.mp4", "U/s04/x.mp4"]]
