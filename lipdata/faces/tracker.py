"""Landmarks on every frame, with the detector on almost none.

The detector finds a face on a key frame, and a `Follower` takes it from there in each direction.
A face beyond a cut starts a new track: no track crosses a cut or changes person.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lipdata.arrays import runs
from lipdata.errors import BackendError
from lipdata.faces.changes import Footage
from lipdata.faces.fitting import Fit, Fitter
from lipdata.faces.follower import SAME_PLACE, Follower, agreeing, overrules
from lipdata.faces.geometry import Box
from lipdata.faces.registry import DEFAULT_LANDMARKER
from lipdata.faces.track import Track
from lipdata.settings import MAX_GAP
from lipdata.video import Picture, Video

_BLOCK_FRAMES = 32
_BLOCK_BYTES = 64 * 2**20
_PATCH_BYTES = 32 * 2**20
_KEY_FRAME_EVERY = 75
_RETRY_EVERY = 4
_MAX_FACES = 8
_UPRIGHT = 0.5
"""The cosine of the greatest roll. A face on its side is a file that lost its rotation tag."""

_Block = dict[int, Picture]
_Start = tuple[Fitter, Fit]


class Tracker:
    def __init__(self, landmarker: str = DEFAULT_LANDMARKER) -> None:
        self._fitter = Fitter(landmarker)

    def tracks(self, video: Video, frames: range, everyone: bool = False) -> list[Track]:
        """The faces in `frames`. `everyone` also seeks small faces beside a large one."""
        tracking = _Tracking(self._fitter, Footage(video, frames.start), everyone, len(frames))
        for block in self._blocks(video, frames):
            tracking.advance(block)
        return tracking.tracks

    def blocks(self, video: Video, frames: range) -> Iterator[tuple[_Block, list[Track]]]:
        """For a long video: a few pictures at a time, by frame, and the faces still in view.

        Ended tracks are forgotten and no patches are kept. The caller deletes old sightings.
        """
        tracking = _Tracking(self._fitter, Footage(video, frames.start), False, frames=math.inf)
        for block in self._blocks(video, frames):
            tracking.advance(block)
            tracking.tracks.clear()
            yield block, list(tracking.live)

    def fallback_error(self) -> BackendError | None:
        """Why faces that the landmarker loses get no second chance, if they do not."""
        return self._fitter.fallback_error()

    def _blocks(self, video: Video, frames: range) -> Iterator[_Block]:
        if self._fitter.spec.colour:
            video.keep_colour()
        block: _Block = {}
        for frame, picture in zip(frames, video.pictures(frames), strict=True):
            block[frame] = picture
            room = min(_BLOCK_FRAMES, _BLOCK_BYTES // picture.bytes_held)
            if len(block) >= room or frame == frames[-1]:
                yield block
                block.clear()


class _Tracking:
    """One pass over a stretch of video."""

    def __init__(self, fitter: Fitter, footage: Footage, everyone: bool, frames: float) -> None:
        self.tracks: list[Track] = []
        self.live: dict[Track, Follower] = {}
        self._fitter = fitter
        self._everyone = everyone
        self._footage = footage
        self._patch_room = _PATCH_BYTES
        # Where most patches would not fit, the window is decoded again anyway.
        self._largest_patch = 1.25 * _PATCH_BYTES / max(1, frames)
        self._next_key_frame = 0
        self._fruitless_searches = 0

    def advance(self, block: _Block) -> None:
        self._footage.pictures |= block
        frames = range(min(block), max(block) + 1)
        self.live = {t: f for t, f in self.live.items() if frames.start - f.frame <= MAX_GAP + 1}
        for track, follower in self.live.items():
            self._follow(track, follower, frames)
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
        self._footage.release(frames[-1])

    def _seen(self, frame: int, near: Box | None = None) -> bool:
        if not self.live:
            return False
        boxes = (track.sightings[frame].box for track in self.live if frame in track.sightings)
        return any(near is None or box.offset(near) < SAME_PLACE for box in boxes)

    def _search(self, frame: int, frames: range) -> None:
        """Start a track for each new face on this key frame."""
        misses = self._fruitless_searches
        self._next_key_frame = frame + _KEY_FRAME_EVERY
        for leader, fit in self._new_faces(frame, quick=misses > 1 and misses % _RETRY_EVERY > 0):
            in_view = sum(frame in track.sightings for track in self.live)
            if in_view >= _MAX_FACES or self._seen(frame, fit.sighting.box):
                continue
            track = Track()
            self._record(track, frame, fit)
            back, on = (Follower(self._fitter, leader, frame, fit.sighting) for _ in range(2))
            self._follow(track, back, range(frame - 1, frames.start - 1, -1))
            self._follow(track, on, range(frame + 1, frames.stop))
            self.live[track] = on
            self.tracks.append(track)
            self._join(track)
        self._fruitless_searches = 0 if self._seen(frame) else misses + 1

    def _new_faces(self, frame: int, quick: bool) -> Iterator[_Start]:
        """Each with the landmarker that suits it. The fallback looks where there is doubt."""
        picture, first_choice = self._footage.pictures[frame], self._fitter
        boxes, certain = first_choice.detector.search(picture, quick)
        if not certain and (fallback := first_choice.fallback()):
            yield from self._settled(
                fallback, frame, fallback.detector.search(picture, quick).boxes
            )
            if self._seen(frame):
                boxes = []
        yield from self._settled(first_choice, frame, boxes)
        if self._everyone and self._seen(frame):
            for fitter in filter(None, (first_choice, first_choice.fallback())):
                yield from self._settled(fitter, frame, fitter.detector.everyone(picture))

    def _settled(self, fitter: Fitter, frame: int, boxes: list[Box]) -> Iterator[_Start]:
        picture = self._footage.pictures[frame]
        for box in boxes:
            fit = None if self._seen(frame, box) else fitter.settle(picture, box)
            if fit and not (fitter.spec.knows_faces and fit.sighting.box.roll.real < _UPRIGHT):
                yield self._best_start(fitter, fit, picture)

    def _best_start(self, fitter: Fitter, fit: Fit, picture: Picture) -> _Start:
        """The first choice takes a frontal face, and its fallback a turned one."""
        if fitter is not self._fitter and (usual := agreeing(self._fitter, picture, fit.sighting)):
            return self._fitter, usual
        if fit.seems_turned and (fallback := fitter.fallback()):
            surer = fallback.settle(picture, fit.sighting.box)
            if surer and overrules(surer, fit):
                return fallback, surer
        return fitter, fit

    def _join(self, track: Track) -> None:
        """A face that was lost and found again within one shot is still the same face."""
        for other in list(self.live):
            if other is not track and not other.meets(track) and self._continues(track, other):
                older, newer = sorted((track, other), key=lambda part: min(part.sightings))
                older.sightings |= newer.sightings
                older.patches |= newer.patches
                followers = self.live[older], self.live.pop(newer)
                self.live[older] = max(followers, key=lambda follower: follower.frame)
                self.tracks = [kept for kept in self.tracks if kept is not newer]
                track = older

    def _continues(self, track: Track, other: Track) -> bool:
        seen = [
            (n, t)
            for n in sorted(self._footage.pictures)
            for t in (track, other)
            if n in t.sightings
        ]
        seams = [
            (before, after, first.sightings[before].box, second.sightings[after].box)
            for (before, first), (after, second) in pairwise(seen)
            if first is not second
        ]
        return bool(seams) and all(
            after - before <= MAX_GAP + 1
            and box.offset(next_box) < SAME_PLACE
            and self._footage.is_one_shot(before, after, box)
            for before, after, box, next_box in seams
        )

    def _follow(self, track: Track, follower: Follower, frames: range) -> None:
        for frame, fit in follower.follow(self._footage, frames):
            if not self._seen(frame, fit.sighting.box):
                self._record(track, frame, fit)

    def _record(self, track: Track, frame: int, fit: Fit) -> None:
        track.sightings[frame] = fit.sighting
        if self._patch_room > 0 and fit.patch.pixels.nbytes <= self._largest_patch:
            self._patch_room -= fit.patch.pixels.nbytes
            track.patches[frame] = fit.patch
