"""Landmarks on every frame, with the detector on almost none.

The detector finds a face on a key frame. From there the landmarker follows it both ways, a batch
of frames at a time. A landmarker sees a face in anything, so each frame's thumbnail is compared
with its neighbour's, and a frame that fails goes back to the detector. A face that looks
different or stands elsewhere starts a new track: no track crosses a cut or changes person.
"""

import math
from collections.abc import Iterator

import numpy as np

from lipdata.arrays import runs
from lipdata.faces.detector import Detector
from lipdata.faces.geometry import Box, boxes_around
from lipdata.faces.landmarkers import Landmarker
from lipdata.faces.track import ABOVE_MOUTH, Sighting, Track, correlation, likeness, thumbnail
from lipdata.roi.flags import MAX_GAP
from lipdata.video import Patch, Picture, Video

# Likeness on GRID: neighbouring frames 0.95 or more, different people 0.86 or less.
_STEADY = 0.92
_SAME_FACE = 0.87
_SAME_ABOVE_MOUTH = 0.95
_FAMILIAR = 0.75
"""Likeness to the last detected frame. It catches a fade, in which neighbours stay alike."""

# Distances, in box sides.
_DRIFT = 0.06
"""The landmarker is accurate while the face stays this near the box that it was given."""
_JUMP = 0.35
_SAME_PLACE = 0.5

_BLOCK_FRAMES = 32
_BLOCK_BYTES = 64 * 2**20
_PATCH_BYTES = 32 * 2**20
_KEY_FRAME_EVERY = 75
_RETRY_EVERY = 4
_MAX_FACES = 8
_SETTLING_STEPS = 6

_Block = dict[int, Picture]


class Tracker:
    def __init__(self, landmarker: Landmarker) -> None:
        self._landmarker = landmarker
        self._detector = Detector()

    def tracks(self, video: Video, frames: range, everyone: bool = False) -> list[Track]:
        """The faces in `frames`. `everyone` also seeks small faces beside a large one."""
        tracking = _Tracking(self._detector, self._landmarker, everyone, len(frames))
        for block in _blocks(video, frames):
            tracking.advance(block)
        return tracking.tracks

    def blocks(self, video: Video, frames: range) -> Iterator[tuple[_Block, list[Track]]]:
        """For a long video: a few pictures at a time, by frame, and the faces still in view.

        Ended tracks are forgotten and no patches are kept. The caller deletes old sightings.
        """
        tracking = _Tracking(self._detector, self._landmarker, False, frames=math.inf)
        for block in _blocks(video, frames):
            tracking.advance(block)
            tracking.tracks.clear()
            yield block, tracking.live


def _blocks(video: Video, frames: range) -> Iterator[_Block]:
    block: _Block = {}
    for frame, picture in zip(frames, video.pictures(frames), strict=True):
        block[frame] = picture
        full = len(block) == _BLOCK_FRAMES or (len(block) + 1) * picture.bytes_held > _BLOCK_BYTES
        if full or frame == frames[-1]:
            yield block
            block.clear()


class _Tracking:
    """One pass over a stretch of video."""

    def __init__(
        self,
        detector: Detector,
        landmarker: Landmarker,
        everyone: bool,
        frames: float,
    ) -> None:
        self.tracks: list[Track] = []
        self._detector = detector
        self._landmarker = landmarker
        self._everyone = everyone
        self._block: _Block = {}
        self.live: list[Track] = []
        self._detected: dict[Track, Sighting] = {}
        self._patch_room = _PATCH_BYTES
        # Where most patches would not fit, the window is decoded again anyway.
        self._largest_patch = 1.25 * _PATCH_BYTES / max(1, frames)
        self._next_key_frame = 0
        self._fruitless_searches = 0

    def advance(self, block: _Block) -> None:
        self._block = block
        frames = range(min(block), max(block) + 1)
        self.live = [t for t in self.live if frames.start - max(t.sightings) <= MAX_GAP + 1]
        self._detected = {track: self._detected[track] for track in self.live}
        for track in self.live:
            self._follow(track, max(track.sightings), frames)
        middle = frames[len(frames) // 2]
        if self._seen(middle) and middle >= self._next_key_frame:
            self._search(middle, frames)
        for run in runs(np.array([not self._seen(frame) for frame in frames])):
            faceless = frames[run.start : run.stop]
            patient = self._fruitless_searches < 2 * _RETRY_EVERY
            retries = [*faceless[::_RETRY_EVERY], faceless[-1]] if patient else []
            for frame in dict.fromkeys([faceless[len(faceless) // 2], *retries]):
                if not self._seen(frame):
                    self._search(frame, frames)

    def _seen(self, frame: int, near: Box | None = None) -> bool:
        boxes = (track.sightings[frame].box for track in self.live if frame in track.sightings)
        return any(near is None or box.offset(near) < _SAME_PLACE for box in boxes)

    def _search(self, frame: int, frames: range) -> None:
        """Start a track for each new face on this key frame."""
        picture = self._block[frame]
        misses = self._fruitless_searches
        boxes = self._detector.search(picture, quick=misses > 1 and misses % _RETRY_EVERY > 0)
        if self._everyone and boxes:
            boxes += self._detector.everyone(picture)
        self._fruitless_searches = 0 if boxes else misses + 1
        self._next_key_frame = frame + _KEY_FRAME_EVERY
        for box in boxes:
            if self._seen(frame, box) or sum(frame in t.sightings for t in self.live) >= _MAX_FACES:
                continue
            sighting, patch = self._settle(picture, box)
            if self._seen(frame, sighting.box):
                continue
            track = Track()
            self._detected[track] = sighting
            self._record(track, frame, sighting, patch)
            self._follow(track, frame, range(frame - 1, frames.start - 1, -1))
            self._detected[track] = sighting
            self._follow(track, frame, range(frame + 1, frames.stop))
            self.live.append(track)
            self.tracks.append(track)

    def _follow(self, track: Track, last_frame: int, frames: range) -> None:
        batch = len(frames)
        while frames and abs(frames[0] - last_frame) <= MAX_GAP + 1:
            last = track.sightings[last_frame]
            guesses = self._fit([self._block[frame] for frame in frames[:batch]], last.box)
            trusted = guesses[: self._count_trusted(track, last, [guess for guess, _ in guesses])]
            found = trusted or self._recover(track, last, self._block[frames[0]])
            for frame, (sighting, patch) in zip(frames, found, strict=False):
                if not self._seen(frame, sighting.box):
                    self._record(track, frame, sighting, patch)
                    last_frame = frame
            frames = frames[max(1, len(found)) :]
            batch = max(1, 2 * len(trusted))  # little work is wasted on a restless face

    def _count_trusted(self, track: Track, last: Sighting, guesses: list[Sighting]) -> int:
        """How many of the guesses, from the first, pass the cheap checks."""
        thumbnails = np.stack([sighting.thumbnail for sighting in [last, *guesses]])
        passed = likeness(thumbnails[1:], thumbnails[:-1]) >= _STEADY
        passed &= likeness(thumbnails[1:], self._detected[track].thumbnail) >= _FAMILIAR
        passed &= [last.box.offset(guess.box) <= _DRIFT for guess in guesses]
        return len(guesses) if passed.all() else int(passed.argmin())

    def _recover(
        self, track: Track, last: Sighting, picture: Picture
    ) -> list[tuple[Sighting, Patch]]:
        """The face in a frame that failed the checks, if it is there."""
        moved, patch = self._settle(picture, last.box)
        if (
            last.box.offset(moved.box) <= _JUMP
            and likeness(moved.thumbnail, last.thumbnail) >= _STEADY
            and likeness(moved.thumbnail, self._detected[track].thumbnail) >= _FAMILIAR
        ):
            return [(moved, patch)]
        box = self._detector.near(picture, last.box)
        if box is None:
            return []
        detected, patch = self._settle(picture, box)
        if last.box.offset(detected.box) > _JUMP or not _same_face(detected, last):
            return []
        self._detected[track] = detected
        return [(detected, patch)]

    def _settle(self, picture: Picture, box: Box) -> tuple[Sighting, Patch]:
        """Fit again from the box around the last fit, until it stops moving."""
        for _ in range(_SETTLING_STEPS):
            [(sighting, patch)] = self._fit([picture], box)
            if box.offset(sighting.box) <= _DRIFT / 3:
                break
            box = sighting.box
        return sighting, patch

    def _fit(self, pictures: list[Picture], box: Box) -> list[tuple[Sighting, Patch]]:
        region = box.surroundings(pictures[0])
        patches = [picture.cut(region) for picture in pictures]
        in_patch = Box(region.to_patch(box.centre), box.side / region.shrink)
        shapes = region.to_frame(self._landmarker(np.stack([p.pixels for p in patches]), in_patch))
        return [
            (Sighting(shape, fitted, thumbnail(patch, fitted)), patch)
            for shape, fitted, patch in zip(shapes, boxes_around(shapes), patches, strict=True)
        ]

    def _record(self, track: Track, frame: int, sighting: Sighting, patch: Patch) -> None:
        track.sightings[frame] = sighting
        if self._patch_room > 0 and patch.pixels.nbytes <= self._largest_patch:
            self._patch_room -= patch.pixels.nbytes
            track.patches[frame] = patch


def _same_face(first: Sighting, second: Sighting) -> bool:
    """A hand over the mouth does not make another person."""
    return bool(
        likeness(first.thumbnail, second.thumbnail) >= _SAME_FACE
        or correlation(first.thumbnail[ABOVE_MOUTH], second.thumbnail[ABOVE_MOUTH])
        >= _SAME_ABOVE_MOUTH
    )
