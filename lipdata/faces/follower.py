"""Following one face from frame to frame, and handing it between two landmarkers.

dlib's trees are fast but see a face in anything, so a frame counts only while its thumbnail is
like its neighbour's. Where that fails, or the head turns, the fallback takes over: its confidence
says that there is a face, and the surroundings say that there was no cut.
"""

from collections.abc import Iterator

import numpy as np

from lipdata.arrays import Floats, Mask
from lipdata.faces.changes import Footage
from lipdata.faces.fitting import Fit, Fitter, fits_of
from lipdata.faces.geometry import FRONTAL_YAW, eye_distance, poses
from lipdata.faces.track import ABOVE_MOUTH, Sighting, correlation, likeness, likenesses
from lipdata.settings import MAX_GAP
from lipdata.video import Picture

# Likeness on GRID: neighbouring frames 0.95 or more, different people 0.86 or less.
_STEADY = 0.92
_SAME_FACE = 0.87
_SAME_ABOVE_MOUTH = 0.95
_FAMILIAR = 0.75
"""Likeness to the last detected frame. It catches a fade, in which neighbours stay alike."""

# Distances, in box sides.
_JUMP = 0.35
SAME_PLACE = 0.5

_AGREEMENT = 0.06
"""Mean distance between two landmarkers' points on one frontal face, in eye distances."""
_BLEND_FRAMES = 12
"""A hand-over is spread over this many frames, and the face is handed back no sooner."""


class Follower:
    """Follows a face in one direction of time, from a frame in which it was detected."""

    def __init__(self, first_choice: Fitter, leader: Fitter, frame: int, start: Sighting) -> None:
        self._first_choice = first_choice
        self._leader = leader
        self.frame, self._last = frame, start
        self._detected = start
        self._handed_over_at = frame
        self._offset: Floats | None = None
        """From the leader's shape to its predecessor's, in the face's own size and roll."""

    def follow(self, footage: Footage, frames: range) -> Iterator[tuple[int, Fit]]:
        """The frames in which the face is seen. It ends at a gap that cannot be filled."""
        batch = len(frames)
        while frames and abs(frames[0] - self.frame) <= MAX_GAP + 1:
            if self._leader.spec.knows_faces:
                batch = 1  # A network gains nothing from a batch, and each frame has its own box.
            ahead = [footage.pictures[frame] for frame in frames[:batch]]
            guesses = self._leader.fit(ahead, self._last.box)
            trusted = self._trusted(guesses)
            found = trusted or self._recover(footage, frames[0], guesses)
            for frame, fit in zip(frames, found, strict=False):
                self.frame, self._last = frame, fit.sighting
                yield frame, self._blended(fit)
            if trusted and self._leader is not self._first_choice:
                self._try_handing_back(footage.pictures[self.frame])
            frames = frames[max(1, len(found)) :]
            batch = max(1, 2 * len(trusted))  # Little work is wasted on a restless face.

    def _trusted(self, guesses: list[Fit]) -> list[Fit]:
        """The guesses, from the first, that pass the cheap checks."""
        if not guesses:
            return []
        sightings = [guess.sighting for guess in guesses]
        passed, drift = self._looks_steady(sightings), self._leader.spec.drift
        passed &= [self._last.box.offset(sighting.box) <= drift for sighting in sightings]
        turned = np.array([sighting.box.is_turned for sighting in sightings])
        if turned.any() and self._leader.fallback():
            passed &= ~turned
        return guesses if passed.all() else guesses[: passed.argmin()]

    def _looks_steady(self, sightings: list[Sighting]) -> Mask:
        thumbnails = np.array([seen.thumbnail for seen in [self._detected, self._last, *sightings]])
        steady, familiar = likenesses(thumbnails, np.s_[2:, 1:-1], np.s_[2:, 0])
        return (steady >= _STEADY) & (familiar >= _FAMILIAR)

    def _recover(self, footage: Footage, frame: int, guesses: list[Fit]) -> list[Fit]:
        """The face in a frame whose guess failed the checks, if it is there."""
        picture = footage.pictures[frame]
        fit = self._leader.settle(picture, self._last.box, guesses)
        if self._leader.spec.knows_faces:
            fit = self._recover_by_confidence(self._leader, footage, frame, fit)
            return [fit] if fit else []
        fit = self._recover_by_likeness(picture, fit)
        fallback = self._leader.fallback() if fit is None or fit.seems_turned else None
        surer = fallback and self._recover_by_confidence(
            fallback, footage, frame, fallback.settle(picture, self._last.box)
        )
        if fallback and surer and (fit is None or overrules(surer, fit)):
            before = footage.pictures.get(self.frame)
            same = before and fallback.settle(before, surer.sighting.box)
            self._hand_over(fallback, same.sighting if same else None)
            return [surer]
        return [fit] if fit else []

    def _recover_by_likeness(self, picture: Picture, fit: Fit | None) -> Fit | None:
        last = self._last
        if (
            fit
            and last.box.offset(fit.sighting.box) <= _JUMP
            and self._looks_steady([fit.sighting])
        ):
            return fit
        fit = self._leader.redetect(picture, last.box)
        if fit and last.box.offset(fit.sighting.box) <= _JUMP and _same_face(fit.sighting, last):
            self._detected = fit.sighting
            return fit
        return None

    def _recover_by_confidence(
        self, fitter: Fitter, footage: Footage, frame: int, settled: Fit | None
    ) -> Fit | None:
        last = self._last
        fit = settled or fitter.redetect(footage.pictures[frame], last.box)
        if fit is None:
            return None
        distance = last.box.offset(fit.sighting.box)
        if (distance <= _JUMP and _same_face(fit.sighting, last)) or (
            distance <= SAME_PLACE and footage.is_one_shot(self.frame, frame, last.box)
        ):
            self._detected = fit.sighting
            return fit
        return None

    def _try_handing_back(self, picture: Picture) -> None:
        if (self.frame - self._handed_over_at) % _BLEND_FRAMES:
            return
        if fit := agreeing(self._first_choice, picture, self._last):
            self._hand_over(self._first_choice, fit.sighting)
            self._last = self._detected = fit.sighting

    def _hand_over(self, leader: Fitter, same_frame: Sighting | None) -> None:
        """`same_frame` is the new leader's view of the last frame. Their difference fades out."""
        shown = self._shown(self._last.shape)
        self._leader, self._handed_over_at = leader, self.frame
        self._offset = None
        if same_frame:
            self._offset = (shown - same_frame.shape) / _size_and_roll(same_frame.shape)

    def _blended(self, fit: Fit) -> Fit:
        if abs(self.frame - self._handed_over_at) >= _BLEND_FRAMES:
            self._offset = None
        if self._offset is None:
            return fit
        return fits_of(self._shown(fit.sighting.shape)[None], [fit.patch])[0]

    def _shown(self, shape: Floats) -> Floats:
        if self._offset is None:
            return shape
        remaining = 1 - abs(self.frame - self._handed_over_at) / _BLEND_FRAMES
        return shape + remaining * self._offset * _size_and_roll(shape)


def overrules(second: Fit, first: Fit) -> bool:
    """The fallback's fit replaces one that seemed turned, unless both prove frontal."""
    return max(abs(fit.sighting.box.yaw) for fit in (first, second)) > FRONTAL_YAW


def agreeing(fitter: Fitter, picture: Picture, other: Sighting) -> Fit | None:
    """`fitter`'s view of a face that another landmarker found, if it is frontal and they agree."""
    fit = abs(other.box.yaw) < FRONTAL_YAW and fitter.settle(picture, other.box)
    if not fit:
        return None
    distance = np.abs(fit.sighting.shape - other.shape)[27:].mean() / eye_distance(other.shape)
    return fit if distance < _AGREEMENT else None


def _size_and_roll(shape: Floats) -> complex:
    return complex(poses(shape[None])[1][0])


def _same_face(first: Sighting, second: Sighting) -> bool:
    """A hand over the mouth does not make another person."""
    return bool(
        likeness(first.thumbnail, second.thumbnail) >= _SAME_FACE
        or correlation(first.thumbnail[ABOVE_MOUTH], second.thumbnail[ABOVE_MOUTH])
        >= _SAME_ABOVE_MOUTH
    )
