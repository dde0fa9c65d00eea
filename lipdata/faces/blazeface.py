"""MediaPipe's BlazeFace detector, which also finds turned and half-covered faces.

It sees 128 pixels a side and needs a face to fill a sixth of that, so small faces are sought in
overlapping tiles.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from lipdata.faces.geometry import Box
from lipdata.faces.interfaces import COMPANION_RATIO, Detections
from lipdata.faces.model_files import BLAZEFACE
from lipdata.faces.tflite import Network
from lipdata.video import Picture, Region

_SIDE = 128
_LEAST_LOGIT = 0
_FACES_ACROSS_TILE = 6
_SMALLEST_TILE = 160
_HALVINGS, _QUICK_HALVINGS = 3, 1
_TILE_STEP = 0.7
"""In tile sides. A face that the coarser tiles miss fits in the overlap."""
_SAME_FACE = 0.5
"""In box sides."""


def _cell_centres(cells: int, anchors: int) -> np.ndarray:
    axis = (np.arange(cells) + 0.5) * _SIDE / cells - 0.5
    return (axis + 1j * axis[:, None]).repeat(anchors)


_ANCHORS = np.concatenate([_cell_centres(16, 2), _cell_centres(8, 6)])


class BlazeFaceDetector:
    def __init__(self) -> None:
        self._network = Network(BLAZEFACE, ("regressors", "classificators"), black=-1)

    def search(self, picture: Picture, quick: bool = False) -> Detections:
        found: list[tuple[float, Box]] = []
        for side in _tile_sides(picture, _QUICK_HALVINGS if quick else _HALVINGS):
            found += self._survey(picture, side)
            if found and side <= _FACES_ACROSS_TILE * COMPANION_RATIO * found[0][1].side:
                break
        return Detections(self._upright(picture, found), certain=True)

    def everyone(self, picture: Picture) -> list[Box]:
        sides = _tile_sides(picture, _HALVINGS)
        return self._upright(picture, [f for side in sides for f in self._survey(picture, side)])

    def near(self, picture: Picture, box: Box) -> Box | None:
        found = _distinct(self._detect(picture, box.surroundings(picture)))
        return min((other for _, other in found), key=box.offset, default=None)

    def _upright(self, picture: Picture, found: list[tuple[float, Box]]) -> list[Box]:
        """A face that is upside down also fires the network, but less than when it is turned."""

        def score(view: Picture, box: Box) -> float:
            scored = self._detect(view, box.surroundings(view))
            return max((s for s, other in scored if box.offset(other) < _SAME_FACE), default=-1)

        turned = picture.upside_down()
        return [
            box
            for _, box in _distinct(found)
            if score(picture, box) > score(turned, box.upside_down(picture))
        ]

    def _survey(self, picture: Picture, side: int) -> list[tuple[float, Box]]:
        width, height = min(side, picture.width), min(side, picture.height)
        corners = product(_starts(picture.width, side), _starts(picture.height, side))
        tiles = (Region(left, top, width, height) for left, top in corners)
        return _distinct([found for tile in tiles for found in self._detect(picture, tile)])

    def _detect(self, picture: Picture, region: Region) -> list[tuple[float, Box]]:
        region = region._replace(shrink=max(region.width, region.height) / _SIDE)
        pixels = picture.cut(region).pixels
        top, left = ((_SIDE - length) // 2 for length in pixels.shape)
        square = np.zeros((_SIDE, _SIDE), np.uint8)
        square[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        regressors, logits = self._network(square)
        # Each anchor gives the box's centre, its size, the two eyes, and four more points.
        points = regressors.view(complex).reshape(len(_ANCHORS), -1)
        found = []
        for anchor in np.flatnonzero(logits > _LEAST_LOGIT):
            centre, size, eye, other_eye = points[anchor, :4].tolist()
            centre = region.to_frame(complex(centre + _ANCHORS[anchor]) - complex(left, top))
            roll = complex(np.exp(1j * np.angle(other_eye - eye)))
            found.append((logits[anchor], Box(centre, max(1, size.real * region.shrink), roll)))
        return found


def _distinct(found: list[tuple[float, Box]]) -> list[tuple[float, Box]]:
    """The best box of each face, best first."""
    kept: list[tuple[float, Box]] = []
    for score, box in sorted(found, key=lambda scored: scored[0], reverse=True):
        if all(better.offset(box) >= _SAME_FACE for _, better in kept):
            kept.append((score, box))
    return kept


def _tile_sides(picture: Picture, halvings: int) -> Iterator[int]:
    whole = max(picture.width, picture.height)
    yield whole
    for halving in range(1, halvings + 1):
        if whole >> halving >= _SMALLEST_TILE:
            yield whole >> halving


def _starts(length: int, side: int) -> list[int]:
    spare = max(0, length - side)
    return np.linspace(0, spare, 1 + math.ceil(spare / (side * _TILE_STEP)), dtype=int).tolist()
