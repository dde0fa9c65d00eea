"""On GRID recordings, where they are at hand."""

from itertools import pairwise

import av
import numpy as np
import pytest
from recordings import record

import lipdata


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
