"""From a raw video to a word, through the same pixels as `prepare`."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lipdata.arrays import Pixels
from lipdata.disk.filenames import content_files
from lipdata.errors import ClipError, LipdataError, Reason
from lipdata.progress import progress_bar
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.sources.lrw import word_duration
from lipdata.sources.tree import walk
from lipdata.video import Video, open_video
from lipmodels.boundaries import Span, masks, word_span
from lipmodels.deployment import open_engine

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Guess:
    label: str
    caption: str
    """The label as it is shown: hanzi with their pinyin."""
    probability: float

    def __str__(self) -> str:
        return f"{self.caption} {self.probability:.1%}"


@dataclass(frozen=True)
class Prediction:
    source: str
    """As it was given."""
    label: str | None
    probability: float | None
    top: tuple[Guess, ...] = ()
    """The likeliest words, `label` first."""
    flags: tuple[str, ...] = ()
    error: str | None = None
    """Why there is no label."""

    def __str__(self) -> str:
        doubts = f"  (flagged: {', '.join(self.flags)})" if self.flags else ""
        return f"{self.source}: {self.error or ', '.join(map(str, self.top))}{doubts}"


class Predictor:
    """Reads words with a run's folder, or with an exported file, which needs no torch.

    Crop settings, normalisation and labels all come from that. Make one and keep it.
    """

    def __init__(
        self,
        run: str | Path,
        device: str | None = None,
        *,
        top_k: int = 3,
        model: str | None = None,
    ) -> None:
        """`model` names the code of a user's own network."""
        if top_k < 1:
            raise LipdataError(f"top_k must be 1 or more, not {top_k}.")
        self._run = run
        self._top_k = top_k
        self._engine = open_engine(Path(run), device, model)
        self.card = self._engine.card
        crop = self.card.crop
        self._warns_of_video = crop.landmarker == EXTERNAL
        if crop.landmarker == EXTERNAL:
            crop = replace(crop, landmarker=CropSettings().landmarker)
        self._cropper, self._without_margin = Cropper(crop), Cropper(replace(crop, margin=0))
        if crop.precropped:
            logger.warning("%s learnt from ready-made mouth crops, and reads only such.", run)

    def __call__(
        self, video: str | Path, start: float | None = None, end: float | None = None
    ) -> Prediction:
        """The word in a video, or between two times in it, in seconds.

        Raises `ClipError` for a video that `prepare` would reject.
        """
        duration = word_duration(Path(video)) if self.card.word_boundaries and end is None else None
        with open_video(Path(video)) as opened:
            crop = self._cropper_for(opened).crop(opened, Timing(start, end, duration))
        top = self.rank(crop.frames[: crop.length], word_span(crop.length, crop.word, duration))
        return Prediction(str(video), top[0].label, top[0].probability, top, crop.flags)

    def _cropper_for(self, video: Video) -> Cropper:
        if video.shows_mouth_only:  # resizing a crop to add a margin would enlarge the mouth
            is_bare = video.camera.width == self.card.crop.size and not self.card.crop.precropped
            return self._without_margin if is_bare else self._cropper
        if self._warns_of_video:
            self._warns_of_video = False
            logger.warning(
                "%s learnt from crops that another tool made, but videos go through lipdata's "
                "cropper, which follows the TCN trainer's geometry. If that tool's differs, crop "
                "with it and name the .npz files.",
                self._run,
            )
        return self._cropper

    def rank(self, frames: Pixels, word: Span | None = None) -> tuple[Guess, ...]:
        """The likeliest words for one clip's uint8 crops (T, H, W), with or without the margin.

        A model with word boundaries also needs `word`: its first frame and the one after its last.
        """
        crop, labels = self.card.crop, self.card.labels
        side, margin = crop.side, (crop.margin, crop.margin)
        if frames.shape[1:] == (crop.size, crop.size):
            frames = np.pad(frames, [(0, 0), margin, margin])
        if frames.dtype != np.uint8 or frames.shape[1:] != (side, side) or not len(frames):
            raise LipdataError(
                f"{self._run} reads uint8 (T, {side}, {side}), not {frames.dtype} {frames.shape}."
            )
        inputs = [frames[None]]
        if self.card.word_boundaries:
            if word is None:
                raise ClipError(
                    Reason.BAD_SPAN,
                    "The model reads word boundaries, and the word's place is unknown. If it is "
                    "centred, write `Duration: 0.43 seconds` in a .txt file of the same name.",
                )
            inputs.append(masks(np.array([word]), len(frames)))
        logits = self._engine.logits(*inputs)[0].astype(float)
        if not np.isfinite(logits).all():
            raise LipdataError(f"The weights of {self._run} are damaged. Restore or retrain it.")
        chances = np.exp(logits - np.logaddexp.reduce(logits))
        ranked = sorted(zip(labels, chances.tolist(), strict=True), key=lambda pair: -pair[1])
        return tuple(
            Guess(label, self.card.captions.get(label, label), chance)
            for label, chance in ranked[: self._top_k]
        )

    def each(self, videos: str | Path | Iterable[str | Path]) -> list[Prediction]:
        """One for each video, and for each in a folder. A bad one gets an `error`."""
        videos = [videos] if isinstance(videos, str | Path) else videos
        found, predictions = [path for given in videos for path in _videos_in(given)], []
        with progress_bar(len(found), "Predicting", "video", transient=True) as bar:
            for video in found:
                try:
                    _check_not_empty(Path(video))
                    predictions.append(self(video))
                except Exception as error:
                    if isinstance(error, LipdataError) and not isinstance(error, ClipError):
                        raise  # the model or the installation is at fault, not this video
                    detail = ClipError.of(error).detail
                    predictions.append(Prediction(video, None, None, error=detail))
                bar.update()
        return predictions


def _videos_in(given: str | Path) -> list[str]:
    """What is under a folder, in order. A file, or a folder of frames, is itself a video."""
    found = []
    if Path(given).is_dir():
        tree = walk(Path(given))
        found = [entry.path for entry in tree.takes or tree.arrays]
        found += [unreadable.path for unreadable in tree.closed]
    return sorted(found) or [str(given)]


def _check_not_empty(path: Path) -> None:
    if not content_files(path):
        raise ClipError(Reason.EMPTY, "The folder holds no videos or numbered images.")
