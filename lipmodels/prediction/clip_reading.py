"""From one clip's crops to its likeliest words, and the reasons to doubt them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.clip import Crop
from lipdata.errors import ClipError, LipdataError, Reason
from lipdata.settings import FPS
from lipmodels.boundaries import Span, masks, word_span
from lipmodels.calibration.mouth_motion import peak_motion
from lipmodels.crops import with_margin, without_margin, word_frames
from lipmodels.deployment.card import Engine
from lipmodels.prediction.answers import Doubt, Guess, Utterance

_USUAL_WINDOW = 29
"""Frames. It stands in for the window of a model that reads whole clips."""
_VOICE_SHARE = 0.8
"""A word's voice fills no more than this part of a window. Its lips start sooner and stop later."""


class ClipReader:
    def __init__(self, engine: Engine, name: str | Path, top_k: int) -> None:
        self._engine, self._card, self._name, self._top_k = engine, engine.card, name, top_k

    @property
    def window(self) -> int:
        """The frames in which this model expects one word."""
        return self._card.crop.frames or max(_USUAL_WINDOW, self._longest_word)

    @property
    def _longest_word(self) -> int:
        return self._card.calibration.longest_word if self._card.calibration else 0

    def read_crop(self, crop: Crop, duration: float | None = None) -> Utterance:
        """`duration` is the word's, in seconds, where a corpus states it."""
        read = self.read(crop.frames[: crop.length], word_span(crop.length, crop.word, duration))
        times = crop.times[0], crop.times[crop.length - 1] + 1 / FPS
        start, end = (max(0.0, round(float(time), 3)) for time in times)
        return doubted(
            replace(read, start=start, end=end, flags=crop.flags), self._doubts_from_cropping(crop)
        )

    def read(self, frames: Pixels, word: Span | None) -> Utterance:
        logits, features = self._engine.outputs(*self._inputs(frames, word))
        if not np.isfinite(logits).all():
            raise LipdataError(f"The weights of {self._name} are damaged. Restore or retrain it.")
        scores = logits[0].astype(float)
        chances = np.exp(scores - np.logaddexp.reduce(scores))
        labels, captions = self._card.labels, self._card.captions
        order = np.argsort(-chances, kind="stable")[: self._top_k]
        top = tuple(
            Guess(labels[at], captions.get(labels[at], labels[at]), float(chances[at]))
            for at in order
        )
        read = Utterance(label=top[0].label, probability=top[0].probability, top=top)
        return doubted(read, self._doubts(frames, features, chances))

    def _inputs(self, frames: Pixels, word: Span | None) -> tuple[Pixels, Floats | None]:
        crop = self._card.crop
        side = crop.side
        if frames.shape[1:] == (crop.size, crop.size):
            frames = with_margin(frames, crop)
        if frames.dtype != np.uint8 or frames.shape[1:] != (side, side) or not len(frames):
            raise LipdataError(
                f"{self._name} reads uint8 (T, {side}, {side}), not {frames.dtype} {frames.shape}."
            )
        if not self._card.word_boundaries:
            return frames[None], None
        if word is None:
            raise ClipError(
                Reason.BAD_SPAN,
                "The model reads word boundaries, and the word's place is unknown. If it is "
                "centred, write `Duration: 0.43 seconds` in a .txt file of the same name.",
            )
        return frames[None], masks(np.array([word]), len(frames))

    def _doubts(self, frames: Pixels, features: Floats | None, chances: Floats) -> Iterator[Doubt]:
        if (calibration := self._card.calibration) is None or features is None:
            yield Doubt.UNCALIBRATED
            return
        if peak_motion(without_margin(frames, self._card.crop.size)) <= calibration.least_motion:
            yield Doubt.STILL_MOUTH
        [distance] = calibration.distance(features, chances[None].argmax(axis=1))
        if calibration.greatest_distance is None:
            yield Doubt.UNCALIBRATED
        elif not distance < calibration.greatest_distance:
            yield Doubt.UNFAMILIAR
        if chances.max() < (1 + 1 / len(chances)) / 2:  # Half way from a guess to certainty.
            yield Doubt.LOW_PROBABILITY

    def _doubts_from_cropping(self, crop: Crop) -> Iterator[Doubt]:
        """The doubts that arose in cropping, which saw the face and the rest of the video."""
        if "no_lip_motion" in crop.flags:
            yield Doubt.STILL_MOUTH
        spoken = word_frames(crop.word, crop.quality) if self._card.crop.frames else crop.length
        room = self.window * (_VOICE_SHARE if crop.centred_by == "sound" else 1)
        if spoken > max(room, self._longest_word) or "other_speech" in crop.flags:
            yield Doubt.SEVERAL_WORDS


def doubted(utterance: Utterance, more: Iterable[Doubt]) -> Utterance:
    """The same with these doubts too. It is confident if it has none."""
    raised = {*utterance.doubts, *more}
    doubts = tuple(doubt for doubt in Doubt if doubt in raised)
    return replace(utterance, doubts=doubts, confident=not doubts)
