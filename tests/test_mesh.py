"""The neural landmarker: taking over from the trees, working alone, and being absent."""

import shutil

import cv2
import numpy as np
import pytest
from heads import behind_a_hand, turning
from recordings import face, placed, record, stranger

import lipdata
from lipdata.faces import downloads, geometry, tflite
from lipdata.faces.geometry import MOUTH, eye_distance, yaws
from lipdata.faces.landmarkers import load_landmarker
from lipdata.faces.model_files import BLAZEFACE, DLIB_TREES, FACE_MESH
from lipdata.roi.alignment import place_on_mouth
from lipdata.roi.window import Timing
from lipdata.video import open_video

THERE_AND_BACK = np.interp(range(75), (8, 28, 36, 52), (0, -48, -48, 0))


def shapes(crop):
    return crop.landmarks[: crop.length] @ np.array([1, 1j])


def whole(landmarker):
    return lipdata.Cropper(lipdata.CropSettings(frames=None, landmarker=landmarker))


@pytest.fixture(scope="module")
def mesh():
    return whole("mesh")


@pytest.fixture(scope="module")
def turn(tmp_path_factory):
    """A still head that turns away and back, and its crop with the default landmarker."""
    frames = turning([face(None)[0]] * 75, THERE_AND_BACK)
    path = record(tmp_path_factory.mktemp("turn") / "a.mp4", frames)
    return path, whole("dlib")(path)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Makes these files the only models of an offline machine."""

    def install(*files):
        (tmp_path / "models").mkdir(exist_ok=True)
        for file in files:
            shutil.copy(sources[file], tmp_path / "models")
        monkeypatch.setenv("LIPDATA_MODELS", str(tmp_path / "models"))

    sources = {file: downloads.find(file) for file in (DLIB_TREES, FACE_MESH, BLAZEFACE)}
    return install


def test_the_mesh_gives_dlibs_points_on_a_frontal_face(cropper, mesh, tmp_path):
    path = record(tmp_path / "a.mp4", face(frames=10))
    trees, found = shapes(cropper(path)), shapes(mesh(path))
    errors = (found - trees) / eye_distance(trees)[:, None]
    assert np.abs(errors[:, MOUTH].mean(axis=1)).mean() < 0.03
    assert np.abs(errors[:, 17:]).mean(axis=0).max() < 0.1


def test_yaw_follows_the_head(turn):
    _, crop = turn
    assert np.corrcoef(yaws(shapes(crop)), THERE_AND_BACK)[0, 1] > 0.95
    assert "head_turn" in crop.flags
    assert (crop.quality["damaged_frames"], crop.filled.any()) == (0, False)


@pytest.mark.parametrize("degrees", [-60, -30, 0, 10, 45])
def test_a_rigid_head_gives_its_yaw_and_its_scale_at_any_roll(degrees):
    head = np.zeros((68, 3))
    head[list(geometry._RIGID_HEAD)] = list(geometry._RIGID_HEAD.values())
    head[[48, 54]] = (-21, 0, 9.6), (21, 0, 9.6)
    pose, yaw = 2 - 1j, np.radians(degrees)
    frontal, shown = (head @ [np.cos(a), 1j, -np.sin(a)] * pose + 100 for a in (0, yaw))
    assert yaws(shown) == pytest.approx(degrees, abs=0.01)
    assert np.divide(*geometry.fit_neutral(np.array([shown, frontal]))) == pytest.approx(
        1, abs=0.03
    )


def test_the_crop_keeps_its_scale_and_stays_level_as_the_head_turns(turn):
    turns = np.array([placement.turn for placement in place_on_mouth(shapes(turn[1]))])
    assert np.abs(turns / turns[0]) == pytest.approx(1, abs=0.06)
    assert np.degrees(np.angle(turns / turns[0])) == pytest.approx(0, abs=4)


def test_a_hand_over_makes_no_jump(turn, monkeypatch):
    """The mesh is made to err by 3 pixels, which a plain switch would show in one step."""
    from lipdata.faces.mesh import MeshLandmarker

    path, honest = turn
    fit = MeshLandmarker.__call__
    monkeypatch.setattr(MeshLandmarker, "__call__", lambda *arguments: fit(*arguments) + 3j)
    error = (shapes(whole("dlib")(path)) - shapes(honest))[:, MOUTH].mean(axis=1).imag
    assert error.max() > 2.5
    assert np.abs(error[[0, -1]]).max() < 0.7  # The trees hold the face at both ends.
    assert np.abs(np.diff(error)).max() < 1.5


def test_stored_landmarks_give_a_turning_heads_pixels_again(turn):
    path, crop = turn
    with open_video(path) as video:
        assert np.array_equal(whole("dlib").recrop(video, crop).frames, crop.frames)


@pytest.mark.parametrize("landmarker", ["dlib", "mesh"])
def test_a_passing_hand_is_neither_a_cut_nor_damage(landmarker, tmp_path):
    crop = whole(landmarker)(record(tmp_path / "a.mp4", behind_a_hand(face())))
    assert crop.flags == ()


@pytest.mark.parametrize("before", ["frontal", "turned"])
def test_the_mesh_does_not_cross_a_cut(before, mesh, cropper, tmp_path):
    first = face()[:8] if before == "frontal" else turning(face()[:8], [-45] * 8)
    path = record(tmp_path / "a.mp4", np.concatenate([first, stranger()[8:16]]))
    for chosen in (cropper, mesh):
        with pytest.raises(lipdata.ClipError, match="cuts"):
            chosen(path)


def test_the_mesh_finds_a_small_face_and_none_that_is_upside_down(mesh, tmp_path):
    frames = placed(face(side=170, frames=3), 1920, 1080, 900, 500)
    mouth = shapes(mesh(record(tmp_path / "a.mp4", frames)))[:, MOUTH].mean()
    assert mouth == pytest.approx(985 + 605j, abs=6)
    with pytest.raises(lipdata.ClipError, match="No face"):
        mesh(record(tmp_path / "b.mp4", face(frames=3)[:, ::-1, ::-1]))


def test_the_mesh_alone_needs_no_model_of_dlibs(installed, cli, videos, tmp_path):
    installed(FACE_MESH, BLAZEFACE)
    shutil.rmtree(videos / "wu")
    cli("fetch", "--landmarker", "mesh")
    cli("prepare", videos, tmp_path / "out", "--landmarker", "mesh", "--workers", 0, "--strict")
    assert len(lipdata.open(tmp_path / "out")) == 6


@pytest.mark.parametrize("on_lrw", [False, True])
def test_without_the_mesh_only_clips_that_need_it_wait(on_lrw, installed, tmp_path):
    roll = cv2.getRotationMatrix2D((128, 128), 50, 1)
    leaning = np.stack([cv2.warpAffine(frame, roll, (256, 256)) for frame in face(frames=8)])
    takes = {
        "leaning": leaning,
        "cut": np.concatenate([face()[:8], stranger()[8:16]]),
        "plain": face(),
    }

    def crop(name):
        with open_video(record(tmp_path / f"{name}.mp4", takes[name])) as video:
            return lipdata.Cropper().crop(video, Timing(), on_lrw and name != "cut")

    installed(DLIB_TREES)
    assert crop("plain").flags == ()
    with pytest.raises(lipdata.ClipError, match=r"lipdata fetch.*face_landmark\.tflite") as caught:
        crop("leaning")
    assert caught.value.reason == "needs_model"
    with pytest.raises(lipdata.ClipError, match="cuts"):
        crop("cut")
    installed(FACE_MESH, BLAZEFACE)
    assert "fixed_box" not in crop("leaning").flags


def test_fetch_warns_of_a_missing_mesh_and_refuses_a_wrong_one(installed, cli, tmp_path):
    installed(DLIB_TREES)
    assert FACE_MESH.url in cli("fetch").stderr
    cli("fetch", "--landmarker", "mesh", status=1)
    installed(FACE_MESH, BLAZEFACE)
    (tmp_path / "models" / FACE_MESH.name).write_bytes(b"half a download")
    assert "SHA-256" in cli("fetch", status=1).stderr


def test_litert_and_opencv_give_the_same_points_and_print_nothing(monkeypatch, capfd):
    pytest.importorskip("ai_edge_litert")
    box = geometry.Box(126 + 122j, 124)
    on_litert = load_landmarker("mesh")(face()[:2], box)
    monkeypatch.setattr(tflite, "find_spec", lambda _: None)
    assert np.abs(load_landmarker("mesh")(face()[:2], box) - on_litert).max() < 0.01
    assert capfd.readouterr().err == ""
