"""On GRID recordings, where they are at hand."""

from itertools import pairwise

import av
import numpy as np
import pytest
from recordings import record

import lipdata
from lipdata.video import open_video


def grey(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


def test_clean_sentences_pass_and_damaged_ones_are_caught(real_data, prepare, tmp_path):
    whole = lipdata.CropSettings(frames=None)
    clean = prepare(real_data / "grid/video", tmp_path / "clean", whole)
    assert clean.rejected == 0
    assert clean.flagged <= 0.02 * clean.stored
    damaged = prepare(real_data / "damaged", tmp_path / "damaged", whole)
    assert damaged.rejected + damaged.flagged == damaged.inputs == 6


def test_no_track_passes_from_one_speaker_to_another(real_data, cropper, tmp_path):
    people = [
        grey(min(folder.iterdir())) for folder in sorted((real_data / "grid/video").iterdir())
    ]
    for first, second in pairwise(people):
        with pytest.raises(lipdata.ClipError) as caught:
            cropper(record(tmp_path / "a.mp4", np.concatenate([first[20:35], second[35:49]])))
        assert caught.value.reason == "cut"


@pytest.mark.parametrize(("name", "start"), [("turning", 2), ("turning", 5), ("two-faces", 14)])
def test_turns_and_hands_are_neither_cuts_nor_damage(name, start, real_data, cropper):
    crop = cropper(real_data / f"moving/{name}.mp4", start, start + 1)
    assert (crop.length, crop.quality["damaged_frames"], crop.quality["filled_frames"]) == (
        29,
        0,
        0,
    )


def test_a_turned_head_is_not_taken_for_a_frontal_one(real_data, cropper):
    assert 33 < cropper(real_data / "moving/turning.mp4", 2, 3).quality["head_turn"] < 55


def test_the_mesh_puts_the_mouth_where_dlib_does(real_data, cropper):
    mesh, distances = lipdata.Cropper(lipdata.CropSettings(landmarker="mesh")), []
    for path in sorted(real_data.glob("news/*/*"))[1::110]:
        trees, found = cropper(path).landmarks, mesh(path).landmarks
        eyes = np.linalg.norm(trees[:, 45] - trees[:, 36], axis=1)
        distances.append(np.linalg.norm((found - trees)[:, 48:].mean(axis=1), axis=1) / eyes)
    assert np.mean(distances) < 0.02


def test_nobody_is_cropped_upside_down(real_data, cropper, tmp_path):
    for path in sorted(real_data.glob("grid/video/*/*"))[::3]:
        with open_video(path) as video:
            frames = [picture.luma[::-1, ::-1].copy() for picture in video.pictures(range(20, 49))]
        with pytest.raises(lipdata.ClipError, match="No face"):
            cropper(record(tmp_path / "turned.mp4", frames))


def test_short_windows_of_different_takes_are_no_copies(real_data, prepare, tmp_path):
    prepare(real_data / "lrw-layout", tmp_path / "short", {"frames": 9})
    assert "duplicate" not in {
        found.kind for found in lipdata.validate(tmp_path / "short").findings
    }
