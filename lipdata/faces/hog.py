"""dlib's HOG face detector, run on as few pixels as will do."""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from lipdata.disk.cached_bytes import cached_bytes
from lipdata.errors import BackendError
from lipdata.faces.geometry import Box
from lipdata.faces.interfaces import COMPANION_RATIO, Detections
from lipdata.video import Picture, Region

_SMALLEST_FACE = 72
"""Side in pixels of the smallest box that the detector reports."""
_COARSEST_SIDE = 160
_NEARLY_SQUARE, _MIDDLE = 1.25, 0.65
"""The longer side of such a picture, and the side of its middle, in shorter sides."""
_QUICK_SIDE = 320
_GREATEST_ENLARGEMENT = 2
_MOST_PIXELS = 3840 * 2160
_CONFIDENT = 0.35
"""Real frontal faces score 1 to 2; textures that fool the detector score near 0."""
_UNMISTAKABLE = 1.15
"""On GRID, a face that is upside down scores up to 0.94."""
_ROOM_FOR_COMPANION = 0.6
_HEAD_BEYOND_BOX = 0.1
"""In box sides. Cheeks, forehead and chin hide whatever is this near to a face's box."""
_NEAR, _WHOLE_HEAD = 0.95, 1.3
"""In box sides from a face's centre."""
_QUARTER = 8
"""Pixels across a quarter of the smallest face, in the copy in which detail is measured."""
_LEAST_DETAIL, _EDGE = 0.025, 0.05
"""Change in log brightness between that copy's pixels: the mean that a quarter must reach, and
the most that one pixel counts. Faces on the news and in GRID reach 0.04."""
_AROUND_DETAIL = 0.7
"""How far the search reaches from a place with detail, in sides of the smallest face."""
_YAW_OF_VIEW = {1: -30, 2: 30}
"""Two of the detector's five filters are for turned faces, which the trees can mistake."""


class HogDetector:
    def __init__(self) -> None:
        try:
            self._hog = _load()
        except (ImportError, AttributeError, RuntimeError) as error:
            raise BackendError(
                f"dlib cannot be loaded ({error}). Run: pip install --force-reinstall dlib-bin"
            ) from error

    def search(self, picture: Picture, quick: bool = False) -> Detections:
        if box := self._centred_face(picture):
            return Detections([box, *self._companions(picture, box, math.inf)], certain=True)
        doubtful: list[tuple[float, Box]] = []
        for shrink in _coarse_to_fine(picture, quick):
            found = self._survey(picture, picture.region(shrink))
            if found and self._is_upside_down(picture, shrink, *found[0]):
                return Detections([], certain=True)
            if boxes := _confident(found):
                return Detections(boxes + self._companions(picture, boxes[0], shrink), True)
            doubtful += found
        best = [max(doubtful, key=lambda scored: scored[0])[1]] if doubtful else []
        return Detections(best, certain=False)

    def everyone(self, picture: Picture) -> list[Box]:
        *_, finest = _coarse_to_fine(picture, quick=False)
        return _confident(self._survey(picture, picture.region(finest)))

    def near(self, picture: Picture, box: Box) -> Box | None:
        region = box.surroundings(picture, _NEAR)
        region = region._replace(shrink=box.side / (1.3 * _SMALLEST_FACE))
        return min(
            (found for _, found in self._detect(picture, region)), key=box.offset, default=None
        )

    def _centred_face(self, picture: Picture) -> Box | None:
        """A nearly square video was usually cut around one face, so its middle is tried first."""
        short_side, long_side = sorted((picture.width, picture.height))
        if long_side > _NEARLY_SQUARE * short_side:
            return None
        side = math.ceil(_MIDDLE * short_side)
        left, top = (picture.width - side) // 2, (picture.height - side) // 2
        found = self._detect(picture, Region(left, top, side, side, short_side / _COARSEST_SIDE))
        return next((box for score, box in found if score >= _UNMISTAKABLE), None)

    def _is_upside_down(self, picture: Picture, shrink: float, score: float, box: Box) -> bool:
        """Hair above eyes can pass for a face, but scores less than the real one does."""
        if score >= _UNMISTAKABLE:
            return False
        head = box.upside_down(picture).surroundings(picture, _WHOLE_HEAD)
        turned = self._survey(picture.upside_down(), head._replace(shrink=shrink))
        return bool(turned) and turned[0][0] > score + _CONFIDENT

    def _companions(self, picture: Picture, box: Box, searched: float) -> list[Box]:
        shrink = max(1, box.side * COMPANION_RATIO / _SMALLEST_FACE)
        if shrink >= searched:
            return []
        room = max(box.side * _ROOM_FOR_COMPANION, _SMALLEST_FACE * shrink)
        room += box.side * _HEAD_BEYOND_BOX
        margins = (margin._replace(shrink=shrink) for margin in _margins(picture, box, room))
        regions = [part for margin in margins if (part := _detailed_part(picture, margin))]
        if sum(r.width * r.height for r in regions) >= picture.width * picture.height:
            regions = [picture.region(shrink)]
        return [other for region in regions for other in _confident(self._survey(picture, region))]

    def _survey(self, picture: Picture, region: Region) -> list[tuple[float, Box]]:
        """Faces in part of the frame, best first.

        A face that is a little too small still fires the smallest window, and that box misleads
        the landmarker. So such a find gets a closer look.
        """
        found, shrink = [], region.shrink
        for score, box in self._detect(picture, region):
            if box.side < 1.1 * _SMALLEST_FACE * shrink:
                closer = box.surroundings(picture, reach=0.6)._replace(shrink=shrink / 1.45)
                found += self._detect(picture, closer)[:1] or [(0.0, box)]
            else:
                found.append((score, box))
        return sorted(found, key=lambda scored: scored[0], reverse=True)

    def _detect(self, picture: Picture, region: Region) -> list[tuple[float, Box]]:
        found = []
        for rectangle, score, view in zip(
            *self._hog.run(picture.cut(region).pixels, 0, 0.0), strict=True
        ):
            x, y = rectangle.left() + rectangle.right(), rectangle.top() + rectangle.bottom()
            centre, side = (
                region.to_frame(complex(x, y) / 2),
                (rectangle.width() - 1) * region.shrink,
            )
            found.append((score, Box(centre, side, yaw=_YAW_OF_VIEW.get(view, 0))))
        return found


def _load() -> Any:
    """dlib takes a quarter of a second to unpack its detector, so the unpacked one is kept."""
    import dlib

    state = cached_bytes(
        "hog", dlib.__version__, lambda: dlib.get_frontal_face_detector().__getstate__()[0]
    )
    detector = dlib.fhog_object_detector.__new__(dlib.fhog_object_detector)
    detector.__setstate__((state,))
    return detector


def _confident(found: list[tuple[float, Box]]) -> list[Box]:
    return [box for score, box in found if score >= _CONFIDENT]


def _margins(picture: Picture, box: Box, least: float) -> list[Region]:
    """The parts of the frame left of, right of, above and below `box` that are at least so deep."""
    width, height = picture.width, picture.height
    left, right, top, bottom = (
        min(max(0, round(middle + reach)), limit)
        for middle, limit in ((box.centre.real, width), (box.centre.imag, height))
        for reach in (-box.side / 2, box.side / 2)
    )
    margins = (
        Region(0, 0, left, height),
        Region(right, 0, width - right, height),
        Region(0, 0, width, top),
        Region(0, bottom, width, height - bottom),
    )
    return [margin for margin in margins if min(margin.width, margin.height) >= least]


def _detailed_part(picture: Picture, region: Region) -> Region | None:
    """The part of `region` that could hold a face. A plain wall, or an edge across it, cannot.

    A face has detail in each of its quarters, which is far cheaper to see than the face is.
    """
    shrink = region.shrink * _SMALLEST_FACE / (2 * _QUARTER)
    light = np.log(picture.cut(region._replace(shrink=shrink)).pixels + np.float32(16))
    steps = np.abs(np.diff(light, axis=0))[:, 1:] + np.abs(np.diff(light, axis=1))[1:]
    detailed = cv2.blur(np.minimum(steps, _EDGE), (_QUARTER, _QUARTER)) > _LEAST_DETAIL
    columns = detailed[_QUARTER:] & detailed[:-_QUARTER]
    y, x = np.nonzero(columns[:, _QUARTER:] & columns[:, :-_QUARTER])
    if not len(x):
        return None
    reach = _AROUND_DETAIL * _SMALLEST_FACE * region.shrink
    (left, right), (top, bottom) = (
        (
            max(0, round((along.min() + _QUARTER / 2) * shrink - reach)),
            min(limit, round((along.max() + _QUARTER / 2) * shrink + reach)),
        )
        for along, limit in ((x, region.width), (y, region.height))
    )
    return Region(region.left + left, region.top + top, right - left, bottom - top, region.shrink)


def _coarse_to_fine(picture: Picture, quick: bool) -> Iterator[float]:
    """Shrink factors that double the picture's size each time."""
    short_side = min(picture.width, picture.height)
    enlarged = 1 / _GREATEST_ENLARGEMENT if short_side < 720 else 1
    finest = max(enlarged, (picture.width * picture.height / _MOST_PIXELS) ** 0.5)
    if quick:
        finest = max(finest, short_side / _QUICK_SIDE)
    shrink = short_side / _COARSEST_SIDE
    while shrink > 1.2 * finest:
        yield shrink
        shrink /= 2
    yield finest
