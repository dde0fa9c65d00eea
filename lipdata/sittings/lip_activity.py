"""One pass over a sitting's pictures, keeping little of each.

Every second frame is tracked and stands for the next one too. Lip motion compares frames that lie
two apart anyway, so this halves the work and loses little.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from lipdata.arrays import Floats, Mask, Pixels
from lipdata.faces.geometry import Box, warp
from lipdata.faces.track import Sighting, Track
from lipdata.faces.tracker import Tracker
from lipdata.progress import progress_bar
from lipdata.roi.speech import lip_motion
from lipdata.roi.synchrony import SIGNALS, lip_signals
from lipdata.settings import FPS
from lipdata.video import Picture, Video

STEP = 2
_PORTRAIT_SIDE = 96
_PORTRAIT_SPAN = 1.1
"""In box sides."""
_MEASURED_AT_ONCE = 30 * FPS
_CONTEXT = 5 * STEP
"""Frames on each side that measuring one frame reads."""
_LARGER = 1.25
"""Another face takes over when it is this much larger."""
_GLANCE_ROWS = 64
_CUT_RATIO, _LEAST_CUT = 2.5, 2.5
"""A cut changes the picture this many times more than the steps beside it do, and by this many
grey levels. A key frame of a compressed video changes it by fewer."""


@dataclass
class Watched:
    """What the largest face did, for each frame of the video."""

    motion: Floats
    """Of the lips; 0 where there is no face."""
    face: Floats
    """A number that changes whenever the tracker starts on a face; -1 where there is none."""
    cut: Mask
    """Whether the frame is the first of a shot."""
    signals: Floats
    """What `synchrony` compares with the sound."""
    portraits: dict[int, Pixels] = field(default_factory=dict)
    """The face in each tracked frame, as JPEG."""

    def film(self, frames: range) -> Pixels:
        """The portraits at 25 fps; black where there is no face."""
        black = np.zeros((_PORTRAIT_SIDE, _PORTRAIT_SIDE), np.uint8)
        stored = (self.portraits.get(frame - frame % STEP) for frame in frames)
        decoded = (
            jpeg if jpeg is None else cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE) for jpeg in stored
        )
        return np.stack([black if pixels is None else pixels for pixels in decoded])


class _Hurried(Video):
    """Every `STEP`th frame of another video."""

    def __init__(self, video: Video) -> None:
        super().__init__()
        self._video = video
        self.stretches = [_steps(stretch) for stretch in video.stretches]
        self.length = (video.length - 1) // STEP + 1

    def keep_colour(self) -> None:
        self._video.keep_colour()

    def _picture_at(self, time: float) -> Picture:
        return next(self._video.pictures([round(time * FPS) * STEP]))


def _steps(frames: range) -> range:
    """Those of these frames that are tracked, as frames of `_Hurried`."""
    return range(-(-frames.start // STEP), -(-frames.stop // STEP))


def watch(video: Video, frames: range, tracker: Tracker, portraits: bool = False) -> Watched:
    length = video.length
    watched = Watched(
        np.zeros(length), np.full(length, -1), np.zeros(length, bool), np.zeros((length, SIGNALS))
    )
    change, last_glance = np.zeros(length), None
    unmeasured, face, settled = Track(), -1, 0
    speaker = (found for part in video.pictured(frames) for found in _speaker(video, part, tracker))
    for frame, picture, sighting, is_new in speaker:
        glance = _glance(picture)
        if is_new:
            _measure(unmeasured, change, settled, watched)
            unmeasured, face, watched.cut[frame] = Track(), face + 1, True
        elif last_glance is not None and last_glance.shape == glance.shape:
            change[frame] = cv2.norm(glance, last_glance, cv2.NORM_L1) / glance.size
        last_glance = glance
        unmeasured.sightings |= dict.fromkeys(range(frame, min(frame + STEP, length)), sighting)
        watched.face[frame : frame + STEP] = face
        if portraits:
            watched.portraits[frame] = _portrait(picture, sighting.box)
        if len(unmeasured.sightings) >= _MEASURED_AT_ONCE:
            _measure(unmeasured, change, settled, watched)
            unmeasured = Track(dict(list(unmeasured.sightings.items())[-2 * _CONTEXT :]))
            settled = frame - _CONTEXT + STEP
    _measure(unmeasured, change, settled, watched)
    return watched


def _speaker(
    video: Video, frames: range, tracker: Tracker
) -> Iterator[tuple[int, Picture, Sighting, bool]]:
    """The largest face in each tracked frame that has one, and whether its track is new."""
    steps = _steps(frames)
    followed = None
    with progress_bar(STEP * len(steps), "Watching", "frame", transient=True) as bar:
        for pictures, tracks in tracker.blocks(_Hurried(video), steps):
            for step, picture in pictures.items():
                sizes = {
                    track: track.sightings[step].box.side * (_LARGER if track is followed else 1)
                    for track in tracks
                    if step in track.sightings
                }
                if sizes:
                    before, followed = followed, max(sizes, key=sizes.__getitem__)
                    yield STEP * step, picture, followed.sightings[step], followed is not before
            for track in tracks:
                last = max(track.sightings)
                track.sightings = {last: track.sightings[last]}
            bar.update(STEP * len(pictures))


def _measure(track: Track, change: Floats, settled: int, watched: Watched) -> None:
    """Fill in the cuts and the motion from frame `settled` on. A cut is not motion."""
    if not track.sightings:
        return
    start, stop = min(track.sightings), max(track.sightings) + 1
    first = max(start, settled)
    watched.cut[first + 1 : stop] = _stands_out(change[start:stop])[first + 1 - start :]
    edges = [start, *(start + 1 + np.flatnonzero(watched.cut[start + 1 : stop])).tolist(), stop]
    motion, signals = np.zeros(stop - start), np.zeros((stop - start, SIGNALS))
    for shot in map(range, edges, edges[1:]):
        motion[shot.start - start : shot.stop - start] = lip_motion(track, shot)
        if seen := track.seen_in(shot):
            signals[np.subtract(seen, start)] = lip_signals(track.thumbnails(shot))
    watched.motion[first:stop] = motion[first - start :]
    watched.signals[first:stop] = signals[first - start :]


def _stands_out(change: Floats) -> Mask:
    padded = np.pad(change, 2 * STEP)
    beside = np.max([padded[STEP * shift :][: len(change)] for shift in (0, 1, 3, 4)], axis=0)
    return change > np.maximum(_CUT_RATIO * beside, _LEAST_CUT)


def _glance(picture: Picture) -> Pixels:
    stride = max(1, len(picture.luma) // _GLANCE_ROWS)
    sparse = picture.luma[::stride, ::stride].copy()
    return sparse if picture.levels is None else picture.levels(sparse)


def _portrait(picture: Picture, box: Box) -> Pixels:
    shrink = box.side * _PORTRAIT_SPAN / _PORTRAIT_SIDE
    region = box.surroundings(picture, reach=_PORTRAIT_SPAN / 2)._replace(shrink=shrink)
    pixels = warp(picture.cut(region).pixels, region.to_patch(box.centre), 1, _PORTRAIT_SIDE)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
