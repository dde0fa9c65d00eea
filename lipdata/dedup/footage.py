"""A stored clip as its camera saw it.

A crop follows the mouth, with a jitter that differs between a clip and its copy. Undoing that
brings back the source frames, which a copy shares, and with them the movement of the head.
"""

from functools import cached_property

import cv2
import numpy as np

from lipdata.arrays import Floats
from lipdata.clip import Clip
from lipdata.dedup.fingerprint import middle, smoothed, thumbnails
from lipdata.faces.geometry import NEUTRAL_FACE, NEUTRAL_SIDE
from lipdata.roi.alignment import place_on_mouth

VIEW_SIDE = 20
_VIEW_CENTRE = (VIEW_SIDE - 1) / 2
_VIEW_STEP = 4
"""One pixel of a view covers this many pixels of an 88-pixel crop."""
_KEPT_SIDE = 44
_MOST_FRAMES = 128
_NOSE_AND_EYES = slice(27, 48)
_ANTIALIAS = smoothed(np.eye(_KEPT_SIDE, dtype=np.float32), 0.55)
_ROUGH = smoothed(np.eye(_KEPT_SIDE, dtype=np.float32), 1.5)[2::4]
"""This blurs a kept picture and takes every fourth pixel."""
_COLUMNS, _ROWS = np.meshgrid(*[np.arange(VIEW_SIDE)] * 2)
_UNMOVED = np.eye(2, 3, dtype=np.float32)
_EVERYWHERE = np.ones((VIEW_SIDE, VIEW_SIDE), np.uint8)
_ECC_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4, 1e-3


class Footage:
    """The middle frames of a clip, shrunk, and where each was cut from its source."""

    def __init__(self, clip: Clip, margin: int) -> None:
        self.clip = clip
        kept = middle(clip.length, _MOST_FRAMES)
        self.first = kept.start
        self._pictures = thumbnails(clip.frames[kept], margin, _KEPT_SIDE)
        self._shapes = clip.landmarks[kept] @ np.array([1, 1j])
        self.is_tracked = not np.isnan(self._shapes).any()
        rough = _ROUGH @ self._pictures @ _ROUGH.T
        self.changes = np.diff(smoothed(rough.reshape(len(rough), -1), 1), axis=0)
        """(T - 1, pixels): a rough picture of what changes from each frame to the next."""

    def __len__(self) -> int:
        return len(self._pictures)

    @cached_property
    def _placements(self) -> Floats:
        """(2, T): each crop's centre, and the step in the source that one of its pixels makes."""
        if not self.is_tracked:
            return np.tile([[0j], [1]], len(self))
        return np.array(place_on_mouth(self._shapes)).T

    @cached_property
    def _blurred(self) -> Floats:
        return (_ANTIALIAS @ self._pictures @ _ANTIALIAS.T).reshape(-1, _KEPT_SIDE)

    def has_frame_size_of(self, other: "Footage") -> bool:
        """If not, one source may have been cropped, and places in the two cannot be compared."""
        return self.clip.camera[:2] == other.clip.camera[:2]

    def head(self, frames: slice) -> tuple[Floats, complex]:
        """The path of the nose and eyes, and one pixel of an 88-pixel crop, in source pixels.

        Speech moves the other landmarks, so they would agree between takes of one word.
        """
        shapes = self._shapes[frames]
        pixel = (shapes[:, 45] - shapes[:, 36]).mean() / (NEUTRAL_FACE[45] - NEUTRAL_FACE[36])
        return smoothed(shapes[:, _NOSE_AND_EYES].mean(axis=1), 1), complex(pixel)

    def view(self, frames: slice, warp: Floats = _UNMOVED) -> Floats:
        """(T, VIEW_SIDE, VIEW_SIDE): one fixed region of the source, around the mouth."""
        across, down, origin = warp[0] + 1j * warp[1]
        grid = across * _COLUMNS + down * _ROWS + origin - _VIEW_CENTRE * (1 + 1j)
        centres, steps = self._placements[:, frames, None, None]
        scale = _KEPT_SIDE / NEUTRAL_SIDE / steps
        zoom, offset = _VIEW_STEP * steps.mean() * scale, (centres.mean() - centres) * scale
        points = grid.astype(np.complex64) * zoom.astype(np.complex64) + offset.astype(np.complex64)
        last = _KEPT_SIDE - 1
        x, y = (np.clip(part + last / 2, 0, last) for part in (points.real, points.imag))
        # The frames are stacked into one tall picture, so that one call samples them all.
        y += _KEPT_SIDE * np.arange(frames.start, frames.stop, dtype=np.float32)[:, None, None]
        maps = x.reshape(-1, VIEW_SIDE), y.reshape(-1, VIEW_SIDE)
        return cv2.remap(self._blurred, *maps, cv2.INTER_LINEAR).reshape(points.shape)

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
