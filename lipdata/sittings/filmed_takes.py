"""The takes that were found in a sitting's video, and the comparisons that they allow."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipdata.arrays import Floats
from lipdata.errors import ClipError
from lipdata.progress import progress_bar
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.sittings.comparison import NO_EXAMPLES, Comparison, by_lips, by_other_voices, by_sound
from lipdata.sittings.sound_track import Voice
from lipdata.sittings.stored_takes import StoredTakes
from lipdata.sittings.take_features import (
    LIP_STEPS,
    SOUND_RATE,
    SOUND_SLACK,
    mouth_pixels,
    sound_features,
)
from lipdata.video import Video
from lipdata.video.ranges import centred, widened


@dataclass
class FilmedTakes:
    video: Video
    spans: list[range]
    voice: Voice | None
    """None if the lips alone found the takes."""
    cropper: Cropper
    stored: StoredTakes | None

    def comparisons(self) -> Iterator[Comparison]:
        """The best comes first, and each is measured only when it is asked for."""
        if self.voice:
            yield self._by_sound
        if self._by_lips:
            yield self._by_lips
        if self._by_other_voices:
            yield self._by_other_voices

    def distances(self) -> Floats:
        """Between all takes. One that could not be measured is at the mean distance from all."""
        distances, best = np.ones((len(self.spans),) * 2), next(self.comparisons(), None)
        if best and best.within is not None:
            distances *= best.within.mean()
            distances[np.ix_(best.takes, best.takes)] = best.within
        return distances

    @cached_property
    def _sounds(self) -> dict[int, Floats]:
        assert self.voice
        spans = (widened(span, SOUND_SLACK) for span in self.spans)
        return dict(enumerate(sound_features(self.voice.samples(s, SOUND_RATE)) for s in spans))

    @cached_property
    def _by_sound(self) -> Comparison:
        return by_sound(self._sounds, self.stored.earlier_sounds() if self.stored else NO_EXAMPLES)

    @cached_property
    def _by_lips(self) -> Comparison | None:
        mouths = {}
        with progress_bar(len(self.spans), "Comparing lips", "take", transient=True) as bar:
            for take, span in enumerate(self.spans):
                middle = centred(span, min(len(span), LIP_STEPS - 1), span)
                timing = Timing(self.video.time_of(middle.start), self.video.time_of(middle.stop))
                with suppress(ClipError):  # The take is then not confirmed by its lips.
                    mouths[take] = mouth_pixels(self.cropper.crop(self.video, timing))
                bar.update()
        earlier = self.stored.earlier_mouths() if self.stored else NO_EXAMPLES
        return by_lips(mouths, earlier) if mouths else None

    @cached_property
    def _by_other_voices(self) -> Comparison | None:
        others = self.stored.other_voices() if self.voice and self.stored else NO_EXAMPLES
        return by_other_voices(self._sounds, others) if others.labels else None
