"""A stored clip as its camera saw it.

A crop follows the mouth, with a jitter that differs between a clip and its copy. Undoing that
brings back the source frames, which a copy shares, and with them the movement of the head.
"""

from functools import cache, cached_property

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.clip import Clip
from lipdata.dedup.fingerprint import middle, shrinker, smoothed
from lipdata.faces.geometry import NEUTRAL_FACE, NEUTRAL_SIDE
from lipdata.roi.alignment import place_on_mouth

VIEW_SIDE = 20
_VIEW_CENTRE = (VIEW_SIDE - 1) / 2
_VIEW_STEP = 4
"""One pixel of a view covers this many pixels of an 88-pixel crop."""
_KEPT_SIDE = 44
_MOST_FRAMES = 128
_NOSE_AND_EYES = slice(27, 48)
_ROWS, _COLUMNS = np.indices((VIEW_SIDE, VIEW_SIDE), np.float32).reshape(2, -1)
_GRID = np.stack([_COLUMNS, _ROWS, np.ones_like(_ROWS)])
_UNMOVED = np.eye(2, 3, dtype=np.float32)
_EVERYWHERE = np.ones((VIEW_SIDE, VIEW_SIDE), np.uint8)
_ECC_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4, 1e-3


class Footage:
    """The middle frames of a clip, and where each was cut from its source.

    Most pairs are told apart by `changes` and `head`, so the pictures are shrunk only on demand.
    If `mirrored`, it is the clip as a mirror would show it.
    """

    def __init__(self, clip: Clip, margin: int, mirrored: bool = False) -> None:
        self.clip, self._mirrored = clip, mirrored
        kept = middle(clip.length, _MOST_FRAMES)
        self.first, self._frames = kept.start, _reduced(clip.frames[kept])
        self._margin = margin * self._frames.shape[1] / clip.frames.shape[1]
        self._shapes = clip.landmarks[kept].view(np.complex64)[..., 0].astype(complex)
        self.is_tracked = not np.isnan(self._shapes.sum())
        rough = smoothed(self._shrunk(blur=1.5, step=4).reshape(len(self), -1), 1)
        self.changes = rough[1:] - rough[:-1]
        """(T - 1, pixels): a rough picture of what changes from each frame to the next."""
        self.energies = np.einsum("tp,tp->t", self.changes, self.changes)

    def __len__(self) -> int:
        return len(self._frames)

    def _shrunk(self, blur: float, step: int) -> Floats:
        down = _blurring_shrinker(self._frames.shape[1], self._margin, blur, step)
        across = np.ascontiguousarray(down.T[::-1] if self._mirrored else down.T)
        return down @ self._frames.astype(np.float32) @ across

    @cached_property
    def _pictures(self) -> Floats:
        """The frames stacked into one tall picture, so that one call samples them all."""
        return self._shrunk(blur=0.55, step=1).reshape(-1, _KEPT_SIDE)

    @cached_property
    def _placements(self) -> tuple[Floats, Floats]:
        """Each crop's centre, and the step in the source that one of its pixels makes."""
        if not self.is_tracked:
            return np.zeros(len(self), complex), np.ones(len(self), complex)
        return self._oriented(*np.array(place_on_mouth(self._shapes)).T)

    @cached_property
    def _head(self) -> tuple[Floats, Floats]:
        eyes = (self._shapes[:, 45] - self._shapes[:, 36]) / (NEUTRAL_FACE[45] - NEUTRAL_FACE[36])
        return self._oriented(self._shapes[:, _NOSE_AND_EYES].mean(axis=1), eyes)

    def _oriented(self, points: Floats, steps: Floats) -> tuple[Floats, Floats]:
        if not self._mirrored:
            return points, steps
        return self.clip.camera.width - 1 - points.conj(), steps.conj()

    def has_frame_size_of(self, other: "Footage") -> bool:
        """If not, one source may have been cropped, and places in the two cannot be compared."""
        return self.clip.camera[:2] == other.clip.camera[:2]

    def head(self, frames: slice) -> tuple[Floats, complex]:
        """The path of the nose and eyes, and one pixel of an 88-pixel crop, in source pixels.

        Speech moves the other landmarks, so they would agree between takes of one word.
        """
        path, steps = (values[frames] for values in self._head)
        return smoothed(path, 1), complex(steps.sum()) / len(steps)

    def view(self, frames: slice, warp: Floats = _UNMOVED) -> Floats:
        """(T, VIEW_SIDE, VIEW_SIDE): one fixed region of the source, around the mouth."""
        centres, steps = (values[frames] for values in self._placements)
        count, last = len(steps), _KEPT_SIDE - 1
        scale = _KEPT_SIDE / NEUTRAL_SIDE / steps
        # Each row is one frame's affine map from the view to its picture, as complex numbers.
        axes = warp[0] + 1j * warp[1] - (0, 0, _VIEW_CENTRE * (1 + 1j))
        maps = (_VIEW_STEP * steps.sum() / count * scale)[:, None] * axes
        maps[:, 2] += (centres.sum() / count - centres) * scale + last / 2 * (1 + 1j)
        x, y = (np.array([maps.real, maps.imag], np.float32) @ _GRID).clip(0, last)
        y += _KEPT_SIDE * np.arange(frames.start, frames.stop, dtype=np.float32)[:, None]
        return cv2.remap(self._pictures, x, y, cv2.INTER_LINEAR).reshape(-1, VIEW_SIDE, VIEW_SIDE)

    def view_like(self, frames: slice, other_view: Floats) -> tuple[Floats, float]:
        """The view that lines up best with another clip's, and how many crop pixels it moved."""
        view = self.view(frames)
        means = other_view.mean(axis=0), view.mean(axis=0)
        try:
            _, warp = cv2.findTransformECC(
                *means, _UNMOVED.copy(), cv2.MOTION_AFFINE, _ECC_STOP, _EVERYWHERE, 1
            )
        except cv2.error:  # OpenCV raises if the two pictures are nothing alike.
            return view, np.inf
        moved = (warp - _UNMOVED) @ [_VIEW_CENTRE, _VIEW_CENTRE, 1]
        return self.view(frames, warp), _VIEW_STEP * float(np.hypot(*moved))


def _reduced(frames: Pixels) -> Pixels:
    """Shrink by a whole factor while they are still bytes, which is the quickest way."""
    count, side, _ = frames.shape
    small = side // max(1, side // _KEPT_SIDE)
    tall = cv2.resize(
        frames.reshape(-1, side), (small, count * small), interpolation=cv2.INTER_AREA
    )
    return tall.reshape(count, small, small)


@cache
def _blurring_shrinker(side: int, margin: float, blur: float, step: int) -> Floats:
    """It shrinks a crop to `_KEPT_SIDE` pixels, blurs those, and keeps every `step`th."""
    return smoothed(shrinker(side, margin, _KEPT_SIDE), blur)[step // 2 :: step].copy()
