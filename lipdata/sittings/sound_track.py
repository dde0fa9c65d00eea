"""Which of a sitting's sound tracks holds the speaker's voice, and how late it is."""

import logging
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.roi.audio_features import Heard, listen
from lipdata.roi.synchrony import IN_STEP, MAX_OFFSET, Sync, best_sync, scores
from lipdata.settings import FPS
from lipdata.sittings.lip_activity import Watched
from lipdata.video import Video
from lipdata.video.ranges import shifted, widened

logger = logging.getLogger(__name__)

_COMPARED_AT_ONCE = 6 * FPS
"""Short parts are scored apart, so that a slammed door spoils only one."""
_LEAST_SCORE, _LEAST_RATIO = 0.25, 1.25
"""An offset needs this score, and this many times the score without one. A helper who reads out
every prompt fits the lips at an offset too, but the speaker's own voice still fits without it."""


class Voice(NamedTuple):
    """The speaker's sound, moved to lie under the lips."""

    heard: Heard
    video: Video
    sync: Sync
    source: int
    """Which of the track's sources it is."""

    def samples(self, frames: range, rate: int) -> Floats:
        sources = self.video.samples(shifted(frames, self.sync.shift), self.sync.track, rate)
        # Where the channels are one source, it stands for each of them.
        return sources[self.source % len(sources)]


def speakers_voice(video: Video, watched: Watched) -> Voice | None:
    """None if there is no sound track."""
    if not video.sound_tracks:
        return None
    whole = range(video.length)
    around = widened(whole, MAX_OFFSET)
    sources = [
        (number, source, heard)
        for number in video.sound_tracks
        for source, heard in enumerate(listen(video, around, number))
    ]
    tracks = [heard for *_, heard in sources]
    totals, weights = np.zeros((len(tracks), 2 * MAX_OFFSET + 1)), 1e-9
    for start in whole[::_COMPARED_AT_ONCE]:
        part = slice(start, start + _COMPARED_AT_ONCE)
        if weight := watched.motion[part].sum():
            lips = watched.signals[part]
            rows = range(start, start + len(lips) + 2 * MAX_OFFSET)
            totals += [weight * scores(lips, heard.part(rows)) for heard in tracks]
            weights += weight
    best, in_step = best_sync(totals / weights), best_sync(totals / weights, IN_STEP)
    sync = best if best.score >= max(_LEAST_SCORE, _LEAST_RATIO * in_step.score) else in_step
    if sync.shift:
        logger.warning(
            "The sound is %.2f s %s than the lips. The takes have the times of the lips.",
            abs(sync.shift) / FPS,
            "later" if sync.shift > 0 else "earlier",
        )
    number, source, heard = sources[sync.track]
    heard = heard.part(shifted(whole, MAX_OFFSET + sync.shift))
    return Voice(heard, video, sync._replace(track=number), source)
