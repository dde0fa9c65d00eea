"""MediaPipe's face mesh, reduced from its 468 vertices to the 68 landmarks."""

import math
from collections.abc import Sequence

import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.geometry import Box, warp_smoothly
from lipdata.faces.model_files import FACE_MESH
from lipdata.faces.tflite import Network

_SIDE = 192
_SPAN = 1.67
"""In box sides. The network expects the face upright, in a square 1.5 times its size."""
_DEPTH = 0.33
"""How far the middle of that square lies behind the features, on which a box is centred. Without
it the network fits a frontal face to a turned one."""
_LEAST_LOGIT = 2
"""Real faces score 7 to 28, even when strongly turned or behind a hand."""

# fmt: off
_VERTICES = np.array([
    127, 234, 132, 215, 138, 136, 149, 148, 152, 377, 378, 365, 367, 435, 361, 454, 356,  # jaw
    70, 63, 105, 66, 55, 285, 296, 334, 293, 300,  # brows
    168, 197, 5, 4, 75, 97, 2, 326, 305,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181,  # outer lips
    78, 82, 13, 312, 308, 317, 14, 87,  # inner lips
])
_OFFSETS = np.array([
    -14-16j, -13+25j, -21-114j, -17-34j, -26+21j, -12+12j, -53-1j, -72+8j, -5+28j,
    61+10j, 43+5j, 4+20j, 25+29j, 17-27j, 14-109j, 6+28j, 10-16j,
    2+20j, 30+0j, 58+8j, 61+22j, 17-39j, -19-43j, -61+18j, -58+5j, -30-1j, -3+23j,
    1+31j, 3-4j, 5-25j, 5+12j, -3+11j, 7-3j, 2+20j, -3-3j, 8+12j,
    25+21j, 30+13j, 19+19j, -5+16j, 3+15j, 13+20j, 8+16j, -18+20j, -31+13j, -28+21j, -14+21j,
    -1+16j,
    3+14j, -8+25j, 11+11j, 2+19j, -7+12j, 11+28j, -4+17j, 17-3j, -9+7j, -4+6j, 2+6j, -23-5j,
    14+22j, -13+13j, -1+16j, 12+14j, -16+23j, 6-2j, -2+2j, -10-3j,
]) / 1000
"""The mean step from each vertex to dlib's point on frontal faces, in eye distances."""
# fmt: on


class MeshLandmarker:
    def __init__(self) -> None:
        self._network = Network(FACE_MESH, ("conv2d_21", "conv2d_31"), black=0)

    def __call__(self, images: Sequence[Pixels], box: Box) -> Floats:
        return np.stack([self._shape(image, box) for image in images])

    def _shape(self, image: Pixels, box: Box) -> Floats:
        step = box.roll * box.side * _SPAN / _SIDE
        centre = box.centre - box.roll * box.side * _DEPTH * math.sin(math.radians(box.yaw))
        vertices, [logit] = self._network(warp_smoothly(image, centre, step, _SIDE))
        if logit < _LEAST_LOGIT:
            return np.full(68, complex(np.nan, np.nan))
        points = vertices.reshape(-1, 3)[_VERTICES] @ np.array([1, 1j, 0])
        points += _OFFSETS * (points[45] - points[36])
        return centre + step * (points - _SIDE * (0.5 + 0.5j))
