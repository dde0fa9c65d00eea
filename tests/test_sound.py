"""Sound places the window only where the lips agree with it."""

import numpy as np
import pytest
from recordings import RATE, face, record, spoken, stranger, voice

import lipdata
from lipdata.faces.tracker import Tracker

FRAMES, MIDDLE = 100, 50
OWN = spoken(FRAMES, "mama", MIDDLE)


def helper(middle):
    return 4 * spoken(FRAMES, "mama", middle, pitch=130)


def rustle(start):
    noise = voice(FRAMES, hiss=0.0002)
    noise[start * RATE // 25 :][: RATE // 4] *= 30
    return noise


@pytest.fixture
def cropped(cropper, tmp_path):
    def crop(sound, frames=None):
        frames = face(frames=FRAMES, middle=MIDDLE, side=176) if frames is None else frames
        return cropper(record(tmp_path / "a.mkv", frames, sound=sound))

    return crop


def error(crop):
    return abs(crop.first_frame + crop.length / 2 - MIDDLE)


@pytest.mark.parametrize("late", [0, 2, 8, 12, 22, 33, -10])
def test_the_offset_is_measured_and_undone(late, cropped):
    crop = cropped(spoken(FRAMES, "mama", MIDDLE + late))
    assert error(crop) <= 3
    assert crop.quality["sound_offset"] == pytest.approx(late / 25, abs=0.05)
    assert crop.flags == (("out_of_sync",) if abs(late) > 5 else ())


@pytest.mark.parametrize("late", [12, 22])
def test_a_late_voice_needs_no_syllables(late, cropped):
    crop = cropped(voice(FRAMES, (MIDDLE + late - 8, MIDDLE + late + 8)))
    assert error(crop) <= 3
    assert crop.flags in [("out_of_sync",), ("sound_mismatch",)]


@pytest.mark.parametrize(
    "sound",
    [
        pytest.param([helper(20), OWN], id="a prompt on the first track"),
        pytest.param([voice(FRAMES, hiss=0), OWN], id="an empty first track"),
        pytest.param(np.stack([helper(20), OWN]), id="a prompt on the left"),
        pytest.param(np.stack([spoken(FRAMES, "mama", MIDDLE + 12), OWN]), id="the left late"),
        pytest.param(np.stack([OWN, -OWN]), id="opposite phase"),
        pytest.param(OWN + helper(15), id="a helper well before"),
        pytest.param(OWN + helper(29), id="a helper just before"),
        pytest.param(OWN + helper(71), id="a helper just after"),
    ],
)
def test_the_speakers_own_voice_is_found(sound, cropped):
    crop = cropped(sound)
    assert error(crop) <= 3
    assert (crop.centred_by, crop.flags) == ("sound", ())
    assert abs(crop.quality["sound_offset"]) <= 0.08


@pytest.mark.parametrize("sound", [rustle(20), rustle(34), spoken(FRAMES, "ma", 8)])
def test_a_sound_that_goes_with_no_lips_is_flagged(sound, cropped):
    crop = cropped(sound)
    assert error(crop) <= 3
    assert (crop.centred_by, crop.flags) == ("lips", ("sound_mismatch",))
    assert "sound_offset" not in crop.quality


def test_a_voice_over_still_lips_is_flagged(cropped):
    assert "sound_mismatch" in cropped(OWN, face(None, frames=FRAMES, side=176)).flags


def test_a_helper_may_speak_before_the_face_is_in_view(cropped):
    frames = face(frames=FRAMES, middle=MIDDLE, side=176).copy()
    frames[:22] = 90
    assert error(cropped(OWN + helper(12), frames)) <= 3


def test_a_word_said_out_of_view_is_not_replaced_by_other_motion(cropped):
    frames = face(frames=FRAMES, middle=80, side=176).copy()
    frames[:40] = 90
    with pytest.raises(lipdata.ClipError, match="No face"):
        cropped(spoken(FRAMES, "mama", 15), frames)


def test_half_an_utterance_before_a_cut_is_not_the_word(cropped):
    words = (MIDDLE - 27, MIDDLE - 9, MIDDLE + 9, MIDDLE + 27)
    first, second = (who(frames=18, middle=9, side=176) for who in (face, stranger))
    frames = np.concatenate([*[first[:1]] * 14, first, first, second, second, *[second[-1:]] * 14])
    with pytest.raises(lipdata.ClipError) as caught:
        cropped(sum(spoken(FRAMES, "mama", middle) for middle in words), frames)
    assert caught.value.reason == "cut"


@pytest.mark.parametrize(("late", "most"), [(0, 29), (12, 300)])
def test_a_long_take_is_tracked_only_near_its_voice(late, most, cropper, tmp_path, monkeypatch):
    still = face(None, frames=2, side=176)[:1]
    frames = np.concatenate([face(frames=FRAMES, middle=MIDDLE, side=176), *[still] * 500])
    path = record(tmp_path / "a.mp4", frames, sound=spoken(600, "mama", MIDDLE + late))
    tracked, tracks = [], Tracker.tracks

    def counting(tracker, video, frames, everyone=False):
        tracked.extend([] if everyone else frames)
        return tracks(tracker, video, frames, everyone)

    monkeypatch.setattr(Tracker, "tracks", counting)
    assert error(cropper(path)) <= 3
    assert 29 <= len(tracked) <= most


def test_running_speech_is_not_called_out_of_step(real_data):
    """With no pause to go by, some offset always fits one second of speech."""
    cropper = lipdata.Cropper(lipdata.CropSettings(frames=20))
    crops = map(cropper, sorted(real_data.glob("news/*/*.mp4"))[7::100])
    assert sum(not {"out_of_sync", "sound_mismatch"}.isdisjoint(c.flags) for c in crops) <= 2


def test_real_sentences_are_in_step(cropper, real_data):
    for path in sorted(real_data.glob("grid/video/*/*.mpg"))[::4]:
        crop = cropper(path)
        assert abs(crop.quality["sound_offset"]) <= 0.08
        assert crop.centred_by == "sound"
