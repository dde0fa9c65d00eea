"""Landmarks, and following the right face."""

import subprocess
import sys

import cv2
import dlib
import numpy as np
import pytest
from heads import MOUTH, turned
from recordings import correlation, face, placed, record, save_images, scaled, stranger, voice

import lipdata
from lipdata.disk import cached_bytes
from lipdata.faces.downloads import find
from lipdata.faces.geometry import Box
from lipdata.faces.landmarkers import load_detector, load_landmarker
from lipdata.faces.model_files import DLIB_TREES, FAN_WEIGHTS
from lipdata.faces.tracker import Tracker
from lipdata.roi.alignment import place_on_mouth
from lipdata.video import Picture, open_video


@pytest.fixture(scope="module")
def trees_alone():
    """A cropper without the mesh, which would hide the trees' own faults."""
    cropper = lipdata.Cropper()
    fitter = cropper._tracker._fitter
    fitter.spec = fitter.spec._replace(fallback=None)
    return cropper


def rejection(cropper, path):
    with pytest.raises(lipdata.ClipError) as caught:
        cropper(path)
    return caught.value.reason


@pytest.mark.parametrize(
    ("left", "top", "side", "part"),
    [(64, 60, 124, np.s_[:]), (50, 50, 150, np.s_[:]), (-16, -15, 124, np.s_[:, 75:175, 80:175])],
    ids=["snug box", "loose box", "beyond every edge"],
)
def test_kernel_agrees_with_dlibs_predictor(left, top, side, part):
    predictor = dlib.shape_predictor(str(find(DLIB_TREES)))
    rectangle = dlib.rectangle(left, top, left + side, top + side)
    frames = np.array(face())[part].copy()
    expected = np.array(
        [[complex(p.x, p.y) for p in predictor(f, rectangle).parts()] for f in frames]
    )
    found = load_landmarker("dlib")(frames, Box(complex(left, top) + side * (0.5 + 0.5j), side))
    # dlib rounds to whole pixels, which alone makes a mean distance of 0.38.
    assert np.median(np.abs(found - expected).mean(axis=1)) < 0.6


def test_the_kernel_gives_a_frame_the_same_points_alone_as_in_a_batch():
    frames = np.concatenate([face()[:12], stranger()[12:20]])
    landmarker, box = load_landmarker("dlib"), Box(126 + 122j, 124)
    alone = np.concatenate([landmarker(frame[None], box) for frame in frames])
    assert np.array_equal(landmarker(frames, box), alone)


def test_a_later_process_runs_the_kernel_without_numba():
    load_landmarker("dlib")
    code = (
        "import sys; sys.modules['numba'] = None; "
        "from lipdata.faces.landmarkers import load_landmarker; load_landmarker('dlib')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_cached_code_is_made_again_if_it_is_damaged_or_outdated(tmp_path, monkeypatch):
    monkeypatch.setattr(cached_bytes, "cached_path", tmp_path.joinpath)
    assert cached_bytes.cached_bytes("code", "1", lambda: b"first") == b"first"
    assert cached_bytes.cached_bytes("code", "1", lambda: b"second") == b"first"
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(b"first", b"fir5t"))
    assert cached_bytes.cached_bytes("code", "1", lambda: b"third") == b"third"
    assert cached_bytes.cached_bytes("code", "2", lambda: b"fourth") == b"fourth"


NEUTRAL = {
    33: (-0.4, -20.5),
    36: (-36.8, -63.4),
    39: (-16.5, -62.9),
    42: (16.2, -63.3),
    45: (37.4, -64.2),
    48: (-22.1, -0.6),
    54: (22.9, -0.8),
}
"""The manual's table, typed again so that a change in the code shows."""


@pytest.mark.parametrize(("size", "landmarker"), [(88, "dlib"), (112, "dlib"), (88, "mesh")])
def test_the_face_lands_on_the_neutral_points(size, landmarker, tmp_path):
    tilt = cv2.getRotationMatrix2D((128, 128), 14, 1.1)
    source = cv2.warpAffine(face(None)[0], tilt, (256, 256))
    cropper = lipdata.Cropper(lipdata.CropSettings(size, landmarker=landmarker))
    crop = cropper(record(tmp_path / "a.mp4", [source] * 5))
    points = crop.landmarks[2]
    assert points[48:].mean(axis=0) == pytest.approx(tilt @ [*MOUTH, 1], abs=4)

    neutral = np.float32(list(NEUTRAL.values())) * size / 88
    matrix, _ = cv2.estimateAffinePartial2D(
        neutral, points[list(NEUTRAL)], ransacReprojThreshold=99
    )
    matrix = cv2.invertAffineTransform(matrix)
    matrix[:, 2] += (size - 1) / 2 - matrix @ [*points[48:].mean(axis=0), 1]
    expected = cv2.warpAffine(source, matrix, (size, size))
    assert correlation(crop.frames[2], expected) > 0.995
    assert correlation(crop.frames[2, 1:], expected[:-1]) < 0.99  # One pixel off would fail.


def test_a_margin_only_adds_context(cropper, tmp_path):
    path = record(tmp_path / "a.mp4", face())
    wide = lipdata.Cropper(lipdata.CropSettings(margin=4))(path).frames
    assert wide.shape == (29, 96, 96)
    assert np.abs(wide[:, 4:-4, 4:-4].astype(int) - cropper(path).frames).max() <= 2


@pytest.mark.parametrize("side", [560, 1024], ids=["filtered", "halved"])
def test_fine_detail_does_not_alias(side, cropper, tmp_path):
    plain = scaled(face(frames=3), side, side) // 2 + 60
    striped = plain + np.uint8(60) * (np.arange(side, dtype=np.uint8) % 2) - 30
    crop = cropper(save_images(tmp_path / "plain", plain))
    with open_video(save_images(tmp_path / "striped", striped)) as video:
        assert np.std(cropper.recrop(video, crop).frames.astype(int) - crop.frames) < 6


@pytest.mark.parametrize("points", [np.s_[:], np.s_[48:]], ids=["whole face", "lips"])
def test_trembling_landmarks_give_a_steady_crop(points, cropper, tmp_path):
    still = cropper(record(tmp_path / "a.mp4", face(frames=1))).landmarks[0] @ np.array([1, 1j])
    shapes = np.tile(still, (29, 1))
    shapes[::2, points] += 0.8
    centres = np.array([placement.centre for placement in place_on_mouth(shapes)])
    assert np.abs(np.diff(centres)).mean() < 0.3


@pytest.mark.parametrize(("side", "width", "height"), [(170, 1920, 1080), (100, 320, 240)])
def test_small_faces_are_found(side, width, height, cropper, tmp_path):
    frames = placed(face(side=side), width, height, width // 2, height // 3)
    mouth = cropper(record(tmp_path / "a.mp4", frames)).landmarks[:, 48:].mean(axis=(0, 1))
    assert mouth == pytest.approx([width // 2 + side * 0.5, height // 3 + side * 0.62], abs=6)


def test_a_shaking_camera_is_followed(cropper, tmp_path):
    lefts = np.rint(100 + 70 * np.sin(np.arange(29) / 4) + 6 * (np.arange(29) % 2)).astype(int)
    frames = np.concatenate(
        [placed(f[None], 480, 256, left, 0) for f, left in zip(face(), lefts, strict=True)]
    )
    crop = cropper(record(tmp_path / "shaky.mp4", frames))
    assert not crop.filled.any()
    assert correlation(crop.frames, cropper(record(tmp_path / "still.mp4", face())).frames) > 0.96


@pytest.mark.parametrize("speaker_side", [256, 170, 120])
@pytest.mark.parametrize("has_sound", [False, True])
def test_of_two_faces_the_one_that_speaks_is_followed(speaker_side, has_sound, cropper, tmp_path):
    frames = placed(face(None, frames=60, side=320), 640, 360, 0, 0)
    placed(face(frames=60, middle=40, side=speaker_side), 640, 360, 360, 50, frames)
    crop = cropper(
        record(tmp_path / "a.mp4", frames, sound=voice(60, (32, 48)) if has_sound else None)
    )
    assert crop.landmarks[..., 0].min() > 360
    assert "several_faces" in crop.flags
    assert abs(crop.first_frame + 14 - 40) <= 3


@pytest.mark.parametrize(
    ("width", "height", "left", "top"), [(560, 256, 330, 30), (256, 480, 30, 280)]
)
@pytest.mark.parametrize("light", [1, 0.3])
def test_a_smaller_face_beside_the_speaker_is_counted(
    width, height, left, top, light, cropper, tmp_path
):
    frames = placed(face(frames=12), width, height, 0, 0)
    placed(face(None, frames=12, side=180) * light, width, height, left, top, frames)
    assert cropper(record(tmp_path / "a.mp4", frames)).quality["faces"] == 2


def test_a_face_that_is_found_again_in_the_same_shot_is_one_track(trees_alone, tmp_path):
    """It moves too far while it is out of focus for the trees to know it again."""
    frames = np.concatenate([placed(f[None], 440, 256, 6 * n, 0) for n, f in enumerate(face())])
    for frame, sigma in zip(frames[8:], (2, 5, 9, 14, 18, 14, 9, 5, 2), strict=False):
        frame[:] = cv2.GaussianBlur(frame, (0, 0), sigma)
    assert trees_alone(record(tmp_path / "a.mp4", frames)).length == 29


@pytest.mark.parametrize("at", [3, 14, 26])
@pytest.mark.parametrize("after", ["another person", "another place"])
def test_a_cut_in_the_window_is_rejected(after, at, cropper, tmp_path):
    first = placed(face(), 480, 256, 0, 0)
    second = (
        placed(stranger(), 480, 256, 0, 0)
        if after == "another person"
        else placed(face(), 480, 256, 90, 0)
    )
    assert (
        rejection(cropper, record(tmp_path / "a.mp4", np.concatenate([first[:at], second[at:]])))
        == "cut"
    )


def test_another_person_for_a_moment_is_not_bridged(cropper, tmp_path):
    frames = np.concatenate([face()[:12], stranger()[12:15], face()[15:]])
    assert rejection(cropper, record(tmp_path / "a.mp4", frames)) == "cut"


@pytest.mark.parametrize("mixed_frames", [4, 12])
def test_a_dissolve_to_another_person_is_a_cut(mixed_frames, cropper, tmp_path):
    share = np.clip(0.5 + (np.arange(29) - 14.5) / (mixed_frames + 1), 0, 1)[:, None, None]
    frames = (face() * (1 - share) + turned(stranger()[14], 35) * share).astype(np.uint8)
    assert rejection(cropper, record(tmp_path / "a.mp4", frames)) == "cut"


def test_a_screen_that_cuts_behind_the_speaker_does_no_harm(cropper, tmp_path):
    frames = face().copy()
    frames[:14, :150, :70], frames[14:, :150, :70] = 250, 10
    assert cropper(record(tmp_path / "a.mp4", frames)).flags == ()


def jump_cut(at, size=1):
    """The same person, who from this frame on leans and looks a little aside."""
    frames = face().copy()
    lean = cv2.getRotationMatrix2D((128, 256), 4 * size, 1)
    for frame in frames[at:]:
        frame[:] = cv2.warpAffine(
            turned(frame, 14 * size), lean, (256, 256), borderMode=cv2.BORDER_REFLECT
        )
    return frames


@pytest.mark.parametrize("size", [1, 0.5])
def test_a_jump_cut_within_one_person_is_a_cut(size, cropper, tmp_path):
    assert rejection(cropper, record(tmp_path / "a.mp4", jump_cut(14, size))) == "cut"


def test_a_word_beside_a_jump_cut_is_stored_without_its_neighbours(cropper, tmp_path):
    crop = cropper(record(tmp_path / "a.mp4", jump_cut(at=22)), 0.32, 0.8)
    assert (crop.first_frame, crop.length) == (8, 12)


def test_a_camera_that_stalls_and_catches_up_is_frozen_and_no_cut(cropper, tmp_path):
    frames = jump_cut(at=18)
    frames[9:18] = frames[9]
    assert "frozen" in cropper(record(tmp_path / "a.mp4", frames)).flags


def test_a_face_without_its_mouth_is_rejected(cropper, tmp_path):
    assert rejection(cropper, record(tmp_path / "a.mp4", face(frames=8)[:, :148])) == "no_mouth"


def test_a_cut_outside_the_window_does_no_harm(cropper, tmp_path):
    frames = np.concatenate([stranger(None), face(frames=60, middle=35)])
    crop = cropper(record(tmp_path / "a.mp4", frames))
    assert abs(crop.first_frame + 14 - 64) <= 3
    assert not crop.filled.any()


@pytest.mark.parametrize("lost", [range(3), range(12, 17), range(27, 29)])
def test_a_short_gap_is_filled_and_recorded(lost, cropper, tmp_path):
    frames = face().copy()
    frames[lost] = 0
    crop = cropper(record(tmp_path / "gap.mp4", frames))
    assert np.flatnonzero(crop.filled).tolist() == list(lost)
    assert "filled_frames" in crop.flags
    clean = cropper(record(tmp_path / "clean.mp4", face()))
    assert np.abs(crop.landmarks - clean.landmarks)[:, 27:48].max() < 3


def test_a_long_gap_and_no_face_have_their_own_reasons(cropper, tmp_path):
    frames = face().copy()
    frames[10:18] = 0
    assert rejection(cropper, record(tmp_path / "gap.mp4", frames)) == "face_lost"
    wall = np.random.default_rng(0).integers(0, 255, (1, 256, 256), np.uint8).repeat(29, axis=0)
    assert rejection(cropper, record(tmp_path / "wall.mp4", wall)) == "no_face"


def test_a_face_that_fades_away_is_not_followed_into_nothing(trees_alone, tmp_path):
    share = np.linspace(1.1, -0.5, 80).clip(0, 1)[:, None, None]
    still = face()[0]
    frames = (still * share + still[::-1] * (1 - share)).astype(np.uint8)
    with open_video(record(tmp_path / "a.mp4", frames)) as video:
        [track] = trees_alone._tracker.tracks(video, range(80))
    assert 20 < max(track.sightings) < 50  # Nothing of the face is left at frame 55.


@pytest.fixture
def random_fan_weights(tmp_path, monkeypatch):
    import torch
    from face_alignment.models import FAN

    torch.manual_seed(0)
    path = tmp_path / "hub/checkpoints" / FAN_WEIGHTS.name
    path.parent.mkdir(parents=True)
    torch.save(FAN(4).state_dict(), path)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    return path


def test_batched_fan_agrees_with_face_alignment(random_fan_weights, monkeypatch):
    import face_alignment
    import torch

    monkeypatch.setenv("LIPDATA_MODELS", str(random_fan_weights.parent))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    theirs = face_alignment.FaceAlignment(
        face_alignment.LandmarksType.TWO_D,
        device=device,
        flip_input=False,
        face_detector="folder",
        compile=False,
    )
    frames = np.stack([face()[3], stranger()[14], face("wu")[14].T])
    frames = (frames[..., None] * [1, 0.8, 0.5]).astype(np.uint8)
    expected = [theirs.get_landmarks_from_image(f, [(60, 50, 190, 180)])[0] for f in frames]
    found = load_landmarker("fan")(frames, Box(125 + 115j, 130))
    assert (found == np.array(expected) @ [1, 1j]).mean() > 0.95  # near ties may round either way
    assert (found[0] != found[2]).any()


def test_fan_runs_behind_the_tracker(random_fan_weights, tmp_path):
    """Random weights find no real landmarks, so only the plumbing is shown."""
    with open_video(record(tmp_path / "a.mp4", face(frames=1))) as video:
        track, *_ = Tracker("fan").tracks(video, range(1))
    assert np.isfinite(track.shapes(range(1))).all()


def test_fan_is_shown_the_colours(random_fan_weights, tmp_path, monkeypatch):
    from lipdata.faces.fan import FanLandmarker

    shown, trees = [], load_landmarker("dlib")

    def watch(_, images, box):
        images = np.stack(images)
        shown.append(images.mean(axis=(0, 1, 2)))
        return trees(np.ascontiguousarray(images[..., 0]), box)

    monkeypatch.setattr(FanLandmarker, "__call__", watch)
    reddish = (face(frames=2)[..., None] * [0.5, 0.8, 1]).astype(np.uint8)  # OpenCV writes BGR.
    lipdata.Cropper(lipdata.CropSettings(landmarker="fan"))(save_images(tmp_path / "a", reddish))
    assert shown[-1] / shown[-1][0] == pytest.approx([1, 0.8, 0.5], abs=0.02)


def test_damaged_fan_weights_are_named(random_fan_weights):
    random_fan_weights.write_bytes(b"not weights")
    with pytest.raises(lipdata.LipdataError, match="does not hold FAN's weights"):
        load_landmarker("fan")


@pytest.mark.parametrize("side", range(130, 260, 10))
def test_a_face_of_any_size_gets_the_same_landmarks(side, trees_alone, tmp_path):
    """Sizes just under a search level's smallest window once gave oversized, wrong fits."""
    crop = trees_alone(
        record(tmp_path / "a.mp4", placed(face(side=side, frames=5), 360, 288, 40, 10))
    )
    whole = trees_alone(record(tmp_path / "b.mp4", face(frames=5)))
    assert np.abs((crop.landmarks - [40, 10]) * 256 / side - whole.landmarks)[:, 17:].mean() < 2


@pytest.mark.parametrize("side", [230, 234])
def test_a_face_too_small_for_a_search_level_gets_a_box_that_fits(side):
    frame = placed(face(side=side, frames=1), 360, 288, 40, 10)[0]
    box, *_ = load_detector("dlib").search(Picture(frame, 0, 360, 288)).boxes
    assert box.side / side == pytest.approx(0.46, abs=0.05)


def test_a_head_that_moves_before_a_busy_wall_is_one_track(trees_alone, tmp_path):
    y, x = np.mgrid[:256, :256]
    head = np.hypot((x - 128) / 66, (y - 110) / 105) < 1
    wall = np.random.default_rng(0).integers(0, 255, (32, 50), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = np.stack([wall] * 29)
    for frame, picture, left in zip(frames, face(), range(0, 29 * 5, 5), strict=True):
        np.copyto(frame[:, left : left + 256], picture, where=head)
    assert trees_alone(record(tmp_path / "a.mp4", frames)).flags == ()


def test_a_rolling_head_stays_level(cropper, tmp_path):
    turns = (cv2.getRotationMatrix2D((128, 128), 15 * np.sin(n / 4), 1) for n in range(29))
    frames = np.stack(
        [cv2.warpAffine(f, turn, (256, 256)) for f, turn in zip(face(), turns, strict=True)]
    )
    level = cropper(record(tmp_path / "level.mp4", face()))
    assert correlation(cropper(record(tmp_path / "a.mp4", frames)).frames, level.frames) > 0.95


@pytest.mark.parametrize("margin", [0, 32])
def test_stored_landmarks_give_the_same_pixels_anywhere_in_a_large_frame(margin, tmp_path):
    frames = np.pad(np.array(face(frames=8)), ((0, 0), (100, 44), (350, 34)), mode="edge")
    cropper = lipdata.Cropper(lipdata.CropSettings(margin=margin))
    crop = cropper(path := record(tmp_path / "a.mp4", frames))
    with open_video(path) as video:
        assert np.array_equal(cropper.recrop(video, crop).frames, crop.frames)
