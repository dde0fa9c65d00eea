"""The numbers measured on every clip. `lipdata.roi.flags` says which values are doubtful.

Nothing here judges a face by its own brightness, so dark skin or a beard alone raises no flag.
"""

from collections.abc import Sequence
from statistics import median  # On a few values it is many times quicker than NumPy's.

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels, runs
from lipdata.clip import Camera
from lipdata.faces.changes import Footage
from lipdata.faces.geometry import NEUTRAL_SIDE, eye_distance, warp, yaws
from lipdata.faces.track import FACE, likenesses
from lipdata.roi import speech
from lipdata.roi.alignment import Placement
from lipdata.roi.occlusion import mouth_symmetry
from lipdata.roi.shot import Shot
from lipdata.settings import CropSettings
from lipdata.video import Patch, Video
from lipdata.video.picture import resize

_GLIMPSE_SIDE = 24
_REPEATED, _STILL, _ABRUPT = 0.12, 0.8, 1.5
"""Mean change in grey level between frames. An encoder goes on refining a repeated frame."""
_GLITCH = 0.05
"""One minus the likeness of neighbouring thumbnails. Less is not worth a closer look."""
_ODD_FRAME = 4
"""An odd frame is this many times further from both its neighbours than they are apart."""
_WHITE = 250
_MOUTH_SIDES = np.s_[:, 28:60, 12:36], np.s_[:, 28:60, 52:76]
"""The corners of the mouth and the skin beside them. Teeth, which may be white, lie between."""
_CROP_GRID = (np.linspace(-0.45, 0.45, 10) + 1j * np.linspace(-0.45, 0.45, 10)[:, None]).ravel()


def measure_window(shot: Shot, length: int | None) -> dict[str, float]:
    window = shot.window
    measures: dict[str, float] = {
        "lip_motion": speech.lip_motion(shot.speaker, window.frames).max(),
        "contrast": shot.speaker.thumbnails(window.frames)[FACE].mean(axis=0).std(),
        "other_utterances": window.other_utterances,
        "unseen_nearby": window.unseen_nearby,
        "window_share": len(window.frames) / (length or len(window.frames)),
    }
    if window.word:
        measures["speech_outside"] = max(0, len(window.word) - len(window.frames))
    return measures | window.measures


def measure_face(shot: Shot, shapes: Floats) -> dict[str, float]:
    """From the landmarks, gaps filled."""
    eyes = eye_distance(shapes)
    rigid = shapes[:, 27:48] - shapes[:, 27:48].mean(axis=1, keepdims=True)
    tremor = np.abs(np.diff(rigid, n=2, axis=0)) / median(eyes.tolist())
    return {
        "faces": sum(track.meets(shot.speaker) for track in shot.tracks),
        "filled_frames": len(shapes) - len(shot.speaker.seen_in(shot.window.frames)),
        "jitter": 100 * tremor.mean() if tremor.size else 0,
        "head_turn": _high(np.abs(yaws(shapes))),
        "mouth_width": median(np.abs(shapes[:, 54] - shapes[:, 48]).tolist()),
    }


def measure_framing(placements: Sequence[Placement], camera: Camera) -> dict[str, float]:
    centres, turns = np.array(placements).T
    points = centres[:, None] + turns[:, None] * NEUTRAL_SIDE * _CROP_GRID
    x, y = points.real, points.imag
    outside = (x < 0) | (y < 0) | (x >= camera.width) | (y >= camera.height)
    return {"outside": outside.mean(axis=1).max()}


def measure_crops(frames: Pixels, shapes: Floats, settings: CropSettings) -> dict[str, float]:
    """From the crops at one size and without margin, so that settings do not matter."""
    inner = slice(settings.margin, settings.margin + settings.size)
    symmetry = mouth_symmetry(frames[:, inner, inner], yaws(shapes))
    sample = frames[:: max(1, len(frames) // 4), inner, inner]
    crops = np.array([resize(frame, NEUTRAL_SIDE, NEUTRAL_SIDE) for frame in sample], np.float32)
    white = crops >= _WHITE
    parts = [white, *(white[side] for side in _MOUTH_SIDES)]
    return {
        # Motion blurs in one direction only.
        "sharpness": min(_sharpness(crops), _sharpness(crops.swapaxes(1, 2))),
        "clipped": max(np.count_nonzero(part) / part.size for part in parts),
    } | ({} if symmetry is None else {"symmetry": symmetry})


def _sharpness(crops: Floats) -> float:
    """The part of the edge strength down the crops that blurring them would remove."""
    strip = np.hstack(list(crops))
    blurred = (cv2.blur(strip, (3, rows)) for rows in (1, 9))
    fine, coarse = (cv2.norm(pixels[1:], pixels[:-1]) for pixels in blurred)
    return 1 - (coarse + 1e-3) / (fine + 1e-3)


class SourceWatcher:
    """Measures the source frames as they pass on their way to being cropped."""

    def __init__(self, placements: Sequence[Placement]) -> None:
        self._view = placements[len(placements) // 2]
        self._glimpses: list[Pixels] = []
        self._decoder_errors: list[bool] = []
        self._highlights: list[float] = []

    def see(self, patch: Patch) -> None:
        """Look at one fixed place, so that a frame that repeats gives the very same glimpse."""
        step = abs(self._view.turn) * 1.5 * NEUTRAL_SIDE / _GLIMPSE_SIDE / patch.region.shrink
        centre = patch.region.to_patch(self._view.centre)
        if len(self._glimpses) % 16 == 0:
            self._highlights.append(_high(patch.pixels[::4, ::4].ravel(), 0.99))
        self._glimpses.append(warp(patch.pixels, centre, step, _GLIMPSE_SIDE))
        self._decoder_errors.append(patch.damaged)

    def measures(self, video: Video, shot: Shot) -> dict[str, float]:
        return {
            "highlights": max(self._highlights),
            "frozen_frames": self._frozen_frames(),
            "damaged_frames": max(sum(self._decoder_errors), _glitches(video, shot)),
        }

    def _frozen_frames(self) -> int:
        """A codec also repeats frames of a person who sits still, but no jump ends those."""
        change = np.abs(np.diff(np.array(self._glimpses, np.int16), axis=0)).mean(axis=(1, 2))
        return max(
            (len(run) for run in runs(change < _STILL) if _is_frozen(change, run)), default=0
        )


def _glitches(video: Video, shot: Shot) -> int:
    """Changes in the face that no motion makes: one odd frame, or a jump with no run-up."""
    seen = np.array(shot.speaker.seen_in(shot.window.frames))
    if len(seen) < 2:
        return 0
    thumbnails = shot.speaker.thumbnails(shot.window.frames)
    step, across = (1 - like for like in likenesses(thumbnails, np.s_[1:, :-1], np.s_[2:, :-2]))
    is_gap = np.diff(seen) > 1
    if step.max() <= _GLITCH and not is_gap.any():
        return 0
    odd = np.minimum(step[1:], step[:-1]) > np.maximum(_GLITCH, _ODD_FRAME * across)
    suspects = seen[:-1][is_gap | (step > max(_GLITCH, 4 * median(step.tolist())))].tolist()
    jumps = sum(
        Footage.of_window(video, shot.window.frames).is_damaged_after(
            frame, shot.speaker.sightings[frame].box
        )
        for frame in suspects
    )
    return max(jumps, int(odd.sum()))


def _is_frozen(change: Floats, run: range) -> bool:
    if median(change[run].tolist()) > _REPEATED:
        return False
    beside = [*change[max(0, run.start - 1) : run.start], *change[run.stop : run.stop + 1]]
    return not beside or max(beside) > _ABRUPT


def _high(values: Floats, share: float = 0.9) -> float:
    """A quantile, without `np.quantile`'s overhead."""
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
