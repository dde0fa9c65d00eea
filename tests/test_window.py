"""The word is in the window."""

import numpy as np
import pytest
from recordings import face, record, stranger, voice

import lipdata


def middle_of(crop):
    return crop.times[14] * 25 + 0.5


@pytest.mark.parametrize("middle", [20, 45, 78])
@pytest.mark.parametrize(
    ("sound", "by"), [("voice", "sound"), ("hiss", "lips"), ("silence", "lips"), (None, "lips")]
)
def test_the_window_is_centred_on_the_speech(middle, sound, by, cropper, tmp_path):
    sounds = {
        "voice": voice(100, (middle - 8, middle + 8)),
        "hiss": voice(100, hiss=0.05),
        "silence": voice(100, hiss=0),
    }
    crop = cropper(
        record(tmp_path / "a.mp4", face(frames=100, middle=middle), sound=sounds.get(sound))
    )
    assert crop.centred_by == by
    assert abs(middle_of(crop) - middle) <= (1 if by == "sound" else 3)
    assert 12 <= crop.word[1] - crop.word[0] <= 26
    assert crop.flags == ()


def test_a_noise_without_lip_motion_is_not_the_word(cropper, tmp_path):
    crop = cropper(
        record(tmp_path / "a.mp4", face(frames=100, middle=75), sound=voice(100, (10, 22)))
    )
    assert abs(middle_of(crop) - 75) <= 3


def test_a_click_is_not_the_word(cropper, tmp_path):
    sound = voice(100, (62, 78)) * 0.05
    sound[6500:6600] = 0.9 * np.sin(np.arange(100))
    crop = cropper(record(tmp_path / "a.mp4", face(frames=100, middle=70), sound=sound))
    assert (crop.centred_by, round(middle_of(crop) / 2)) == ("sound", 35)


def test_speech_at_the_very_start_needs_no_padding(cropper, tmp_path):
    crop = cropper(record(tmp_path / "a.mp4", face(frames=60, middle=9), sound=voice(60, (1, 17))))
    assert (crop.first_frame, crop.length) == (0, 29)


@pytest.mark.parametrize(("frames", "first"), [(29, 0), (31, 1), (32, 1)])
def test_a_take_that_nearly_fits_is_centred_unheard(frames, first, cropper, tmp_path, monkeypatch):
    monkeypatch.delattr("lipdata.video.sound.Sound.samples")
    crop = cropper(record(tmp_path / "a.mp4", face(frames=frames), sound=voice(frames, (0, 8))))
    assert (crop.first_frame, crop.centred_by) == (first, "middle")


def test_a_short_take_is_padded_and_keeps_its_length(cropper, tmp_path):
    crop = cropper(record(tmp_path / "a.mp4", face(frames=20)))
    assert (len(crop.frames), len(crop.landmarks), crop.length, crop.flags) == (29, 29, 20, ())
    assert (crop.frames[20:] == crop.frames[19]).all()


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_takes_are_stored_and_flagged(frames, cropper, tmp_path):
    crop = cropper(record(tmp_path / "a.mp4", face(frames=frames)))
    assert crop.length == frames
    assert "short" in crop.flags


def test_speech_longer_than_the_window_is_flagged_unless_all_is_kept(cropper, tmp_path):
    frames = np.concatenate([face(None, frames=15), *[face(frames=18)] * 3, face(None, frames=15)])
    path = record(tmp_path / "a.mp4", frames, sound=voice(84, (15, 69)))
    assert "long_speech" in cropper(path).flags
    whole = lipdata.Cropper(lipdata.CropSettings(frames=None))(path)
    assert len(whole.frames) == 84
    assert "long_speech" not in whole.flags


def test_a_second_utterance_is_flagged(cropper, tmp_path):
    frames = np.concatenate([face(frames=50, middle=25)] * 2)
    assert (
        "other_speech"
        in cropper(record(tmp_path / "a.mp4", frames, sound=voice(100, (17, 33), (67, 82)))).flags
    )


def test_a_long_silent_take_is_searched_in_parts(cropper, tmp_path, monkeypatch):
    monkeypatch.setattr("lipdata.roi.word_search._WATCHED_AT_ONCE", 240)
    crop = cropper(record(tmp_path / "a.mp4", face(frames=400, middle=243, side=160)))
    assert abs(middle_of(crop) - 243) <= 3


def test_a_short_span_is_the_word_among_its_neighbours(cropper, tmp_path):
    crop = cropper(record(tmp_path / "a.mp4", face(frames=100, middle=45)), 1.6, 2.0)
    assert (crop.first_frame, crop.length, crop.word, crop.centred_by) == (
        30,
        29,
        (10, 20),
        "given",
    )


def test_a_short_span_takes_no_context_from_another_shot(cropper, tmp_path):
    frames = np.concatenate([stranger(), face(frames=20), stranger()])
    crop = cropper(record(tmp_path / "a.mp4", frames), 29 / 25, 49 / 25)
    assert (crop.first_frame, crop.length) == (29, 20)


def test_a_long_span_is_searched_for_speech(cropper, tmp_path):
    frames = np.concatenate([face(frames=100, middle=20), face(frames=100, middle=78)])
    path = record(tmp_path / "a.mp4", frames, sound=voice(200, (10, 30), (170, 186)))
    assert abs(middle_of(cropper(path, 4.0, 8.0)) - 178) <= 1


def test_a_span_beyond_the_video_is_rejected(cropper, tmp_path):
    with pytest.raises(lipdata.ClipError, match=r"ends at 1\.16 s"):
        cropper(record(tmp_path / "a.mp4", face()), 400, 900)
