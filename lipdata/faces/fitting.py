"""A landmarker and its detector, applied to pictures."""

from multiprocessing import parent_process
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.errors import BackendError
from lipdata.faces.downloads import fetch
from lipdata.faces.geometry import Box, boxes_around
from lipdata.faces.landmarkers import load_detector, load_landmarker
from lipdata.faces.registry import LANDMARKERS
from lipdata.faces.track import Sighting, thumbnails
from lipdata.video import Patch, Picture

_SETTLING_STEPS = 6
_SETTLED_SIDES, _SETTLED_DEGREES = 0.02, 2


class Fit(NamedTuple):
    sighting: Sighting
    patch: Patch
    seems_turned: bool
    """To the landmarker, or to the detector that led it there."""


def fits_of(shapes: Floats, patches: list[Patch]) -> list[Fit]:
    boxes = boxes_around(shapes)
    sightings = map(Sighting, shapes, boxes, thumbnails(patches, boxes))
    return [
        Fit(sighting, patch, sighting.box.is_turned)
        for sighting, patch in zip(sightings, patches, strict=True)
    ]


class Fitter:
    def __init__(self, name: str) -> None:
        self.spec = LANDMARKERS[name]
        self._landmarker = load_landmarker(name)
        self.detector = load_detector(name)
        self._fallback: Fitter | None = None
        self._fallback_error: BackendError | None = None

    def fallback(self) -> "Fitter | None":
        """It is loaded when first needed, which most frontal video never does."""
        if self.spec.fallback and not (self._fallback or self._fallback_error):
            try:
                # A worker does not wait for a download that its parent has tried already.
                fetch(LANDMARKERS[self.spec.fallback].files, download=not parent_process())
                self._fallback = Fitter(self.spec.fallback)
            except BackendError as error:
                self._fallback_error = error
        return self._fallback

    def fallback_error(self) -> BackendError | None:
        """Why the fallback cannot be loaded, if it cannot."""
        self.fallback()
        return self._fallback_error

    def fit(self, pictures: list[Picture], box: Box) -> list[Fit]:
        """The face near `box` in each picture, up to the first in which the model sees none."""
        region = box.surroundings(pictures[0], self.spec.reach)
        patches = [picture.cut(region) for picture in pictures]
        if self.spec.colour:
            images = [picture.cut_rgb(region) for picture in pictures]
        else:
            images = [patch.pixels for patch in patches]
        in_patch = box._replace(centre=region.to_patch(box.centre), side=box.side / region.shrink)
        shapes = region.to_frame(self._landmarker(images, in_patch))
        count = int(np.isfinite(shapes[:, 0]).cumprod().sum())
        return fits_of(shapes[:count], patches[:count]) if count else []

    def settle(self, picture: Picture, box: Box, tried: list[Fit] | None = None) -> Fit | None:
        """Fit again from the box around the last fit, until it stops moving.

        `tried` is what `fit` has already given for this picture and box, if it was asked.
        """
        began_turned = box.is_turned
        for step in range(_SETTLING_STEPS):
            fits = self.fit([picture], box) if step or tried is None else tried
            if not fits:
                return None
            fitted = fits[0].sighting.box
            if self._is_settled(box, fitted):
                break
            box = fitted
        return fits[0]._replace(seems_turned=True) if began_turned else fits[0]

    def _is_settled(self, given: Box, fitted: Box) -> bool:
        if not self.spec.knows_faces:
            return given.offset(fitted) <= self.spec.drift
        # The mesh leans towards the pose that it is given, so it must come to rest.
        is_turning = abs(fitted.yaw - given.yaw) > _SETTLED_DEGREES
        return given.offset(fitted) <= _SETTLED_SIDES and not is_turning

    def redetect(self, picture: Picture, box: Box) -> Fit | None:
        """The face that the detector finds nearest to `box`."""
        found = self.detector.near(picture, box)
        return found and self.settle(picture, found)
