"""Each fault raises its flag, and the clip is still stored."""

import cv2
import numpy as np
import pytest
from heads import turned
from recordings import face, placed, record

import lipdata


def each(change):
    return lambda frames: np.stack([change(frame) for frame in frames])


def frozen(frames):
    frames = frames.copy()
    frames[10:19] = frames[10]
    return frames


def covered(frames):
    frames = frames.copy()
    frames[13:15, 140:200, 90:170] = 0
    return frames


def trembling(frames):
    squeeze = [
        np.float32([[1 + 0.025 * sign, 0, -3.2 * sign], [0, 1 - 0.025 * sign, 3 * sign]])
        for sign in (-1, 1)
    ]
    return np.stack(
        [cv2.warpAffine(frame, squeeze[n % 2], (256, 256)) for n, frame in enumerate(frames)]
    )


def hand_on_mouth(frames):
    """Four closed fingers, as bright as the skin, lie aslant across the mouth."""
    frames = frames.copy()
    for frame in frames:
        for top in range(165, 229, 16):
            cv2.line(frame, (70, top), (165, top - 50), 120, 17, cv2.LINE_AA)
            cv2.line(frame, (70, top), (165, top - 50), 165, 11, cv2.LINE_AA)
    return frames


FAULTS = {
    "blur": each(lambda frame: cv2.GaussianBlur(frame, (0, 0), 3)),
    "dark": lambda frames: frames // 4,
    "overexposed": lambda frames: np.clip(frames * 1.7, 0, 255).astype(np.uint8),
    "low_contrast": lambda frames: frames // 10 + 150,
    "frozen": frozen,
    "damaged": covered,
    "no_lip_motion": lambda _: face(None),
    "mouth_outside": lambda frames: frames[:, :176],
    "small_mouth": lambda _: placed(face(side=100), 256, 256, 70, 70),
    "head_turn": each(lambda frame: turned(frame, -45)),
    "jitter": trembling,
    "mouth_covered": hand_on_mouth,
}


@pytest.mark.parametrize("flag", FAULTS)
def test_fault_is_flagged(flag, cropper, tmp_path):
    crop = cropper(record(tmp_path / "a.mp4", FAULTS[flag](face())))
    assert flag in crop.flags, crop.quality


def test_a_dark_face_in_good_light_raises_no_flag(cropper, tmp_path):
    y, x = np.mgrid[:256, :256]
    skin = np.clip((1.25 - np.hypot((x - 128) / 62, (y - 130) / 80)) * 4, 0, 1)
    crop = cropper(record(tmp_path / "a.mp4", (face() * (1 - 0.72 * skin)).astype(np.uint8)))
    assert crop.frames.mean() < 65
    assert crop.flags == ()


def test_bytes_damaged_in_the_window_are_flagged(cropper, tmp_path):
    path = record(tmp_path / "a.mpg", face(), codec="mpeg2video")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 300] = b"\xff" * 300
    path.write_bytes(data)
    assert "damaged" in cropper(path).flags


@pytest.mark.parametrize("smear", [(15, 1), (1, 15)])
def test_motion_blur_either_way_is_blur(smear, cropper, tmp_path):
    frames = each(lambda frame: cv2.blur(frame, smear))(face())
    assert "blur" in cropper(record(tmp_path / "a.mp4", frames)).flags


@pytest.mark.parametrize("side", [np.s_[..., 96:112], np.s_[..., 143:159]], ids=["left", "right"])
def test_one_side_of_the_mouth_blown_white_is_overexposed(side, cropper, tmp_path):
    frames = face(frames=12).copy()
    frames[:, 135:185][side] = 255
    crop = cropper(record(tmp_path / "a.mp4", frames))
    assert (crop.frames >= 250).mean() < 0.15
    assert "overexposed" in crop.flags


@pytest.mark.parametrize("precropped", [False, True])
def test_lips_that_burst_open_are_no_damage(precropped, tmp_path):
    frames = face("ma", middle=14)[[0] * 13 + [6, 9, 11, 11, 13, 15, 17, 19, 21] + [28] * 7]
    frames = frames[:, 130:190, 88:168] if precropped else frames
    cropper = lipdata.Cropper(lipdata.CropSettings(precropped=precropped))
    assert cropper(record(tmp_path / "a.mp4", frames)).quality["damaged_frames"] == 0


def test_one_smeared_frame_of_a_restless_face_is_damage(cropper, tmp_path):
    frames = np.stack([np.roll(frame, 4 * (n % 7), axis=1) for n, frame in enumerate(face())])
    frames[10, 135:] = frames[10, 135]
    assert {"damaged", "filled_frames"} & set(cropper(record(tmp_path / "a.mp4", frames)).flags)


def test_hunting_exposure_does_not_hide_the_lips(cropper, tmp_path):
    light = 0.85 + 0.2 * np.sin(np.arange(29))[:, None, None]
    assert cropper(record(tmp_path / "a.mp4", (face() * light).astype(np.uint8))).flags == ()
