"""Filling gaps, smoothing, and the one warp from the source frame to the crop."""

from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats, Pixels, moving_mean
from lipdata.clip import Camera
from lipdata.faces.geometry import (
    MOUTH,
    NEUTRAL_BOX_CENTRE,
    NEUTRAL_BOX_SIDE,
    NEUTRAL_SIDE,
    Box,
    fit_neutral,
    poses,
    warp_reach,
    warp_smoothly,
)
from lipdata.settings import CropSettings
from lipdata.video import Patch

_SHAPE_SMOOTHING = 13
_POSITION_SMOOTHING = 5
_POSITION_NOISE, _TURN_NOISE = 0.01, 0.02
"""As parts of the landmarks' spread. The second allows for the jaw, which speech moves."""
_LRW_MOUTH = (126.5 + 162.5j, 256)
"""Centre of the field's fixed box (rows 115:211, columns 79:175), and LRW's frame size."""


class Placement(NamedTuple):
    """Where a crop lies in its source frame."""

    centre: complex
    turn: complex
    """One pixel to the right in an 88-pixel crop is this step in the frame."""

    def face_box(self) -> Box:
        return Box(self.centre + self.turn * NEUTRAL_BOX_CENTRE, abs(self.turn) * NEUTRAL_BOX_SIDE)


def fill_gaps(shapes: Floats) -> Floats:
    """Interpolate the frames that are NaN; the ends hold the nearest frame that is not."""
    seen = np.flatnonzero(~np.isnan(shapes[:, 0]))
    if len(seen) == len(shapes):
        return shapes
    frames = np.arange(len(shapes))
    return np.stack([np.interp(frames, seen, point[seen]) for point in shapes.T], axis=1)


def place_on_mouth(shapes: Floats) -> list[Placement]:
    """Align each frame's smoothed landmarks to the neutral face, centred on the mouth."""
    centroids, spreads = poses(shapes)
    turns = _steadied(spreads, _SHAPE_SMOOTHING, _TURN_NOISE * np.abs(spreads))[:, None]
    smoothed = moving_mean((shapes - centroids[:, None]) / turns, _SHAPE_SMOOTHING) * turns
    centres = _steadied(centroids, _POSITION_SMOOTHING, _POSITION_NOISE * np.abs(spreads))
    centres += smoothed[:, MOUTH].mean(axis=1)
    return list(map(Placement, centres.tolist(), fit_neutral(smoothed).tolist()))


def _steadied(values: Floats, frames: int, noise: Floats) -> Floats:
    """Smooth, but move no value by more than its noise: a shaking camera is still followed."""
    nudge = moving_mean(values, frames) - values
    return values + nudge * noise / np.maximum(np.abs(nudge), noise)


def place_on_lrw_box(camera: Camera) -> Placement:
    centre, side = _LRW_MOUTH
    stretched = complex(centre.real * camera.width, centre.imag * camera.height) / side
    return Placement(stretched, min(camera.width, camera.height) / side)


def place_on_whole_frame(camera: Camera) -> Placement:
    centre = complex(camera.width - 1, camera.height - 1) / 2
    return Placement(centre, max(camera.width, camera.height) / NEUTRAL_SIDE)


def holds_crop(patch: Patch, placement: Placement, settings: CropSettings, camera: Camera) -> bool:
    """Whether the patch has every pixel of the frame that `cut_mouth` reads."""
    left, top, width, height, shrink = patch.region
    reach = shrink * warp_reach(_step(patch, placement, settings), settings.side)
    x, y = placement.centre.real, placement.centre.imag
    return (
        left <= max(0, x - reach)
        and top <= max(0, y - reach)
        and left + width > min(camera.width - shrink, x + reach)
        and top + height > min(camera.height - shrink, y + reach)
    )


def cut_mouth(patch: Patch, placement: Placement, settings: CropSettings) -> Pixels:
    centre = patch.region.to_patch(placement.centre)
    return warp_smoothly(patch.pixels, centre, _step(patch, placement, settings), settings.side)


def _step(patch: Patch, placement: Placement, settings: CropSettings) -> complex:
    return placement.turn * NEUTRAL_SIDE / settings.size / patch.region.shrink
