"""What a detector and a landmarker must do. `lipdata.faces.registry` lists them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from lipdata.arrays import Floats, Pixels
from lipdata.faces.geometry import Box
from lipdata.video import Picture

COMPANION_RATIO = 0.45
"""Beside a face, others are sought down to this part of its size."""


class Detections(NamedTuple):
    boxes: list[Box]
    """Best first."""
    certain: bool


class Detector(Protocol):
    def search(self, picture: Picture, quick: bool = False) -> Detections:
        """The largest upright faces and those of like size. `quick` gives up on small ones."""

    def everyone(self, picture: Picture) -> list[Box]:
        """All faces, however small."""

    def near(self, picture: Picture, box: Box) -> Box | None:
        """The face closest to where one is expected."""


class Landmarker(Protocol):
    def __call__(self, images: Sequence[Pixels], box: Box) -> Floats:
        """Complex (N, 68) landmarks for images that share one face box.

        The images are all (H, W), or (H, W, 3) where the registry asks for colour. The landmarks
        are in their pixels, and NaN in an image in which the model sees no face.
        """
