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
