"""From a raw video to a word, through the same pixels as `prepare`."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipdata.arrays import Pixels
from lipdata.disk.filenames import content_files
from lipdata.errors import ClipError, LipdataError, Reason
from lipdata.progress import progress_bar
from lipdata.roi.cropper import Cropper
from lipdata.sources.tree import walk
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

    def __init__(self, run: str | Path, device: str | None = None, *, top_k: int = 3) -> None:
        if top_k < 1:
            raise LipdataError(f"top_k must be 1 or more, not {top_k}.")
        self._run = run
        self._top_k = top_k
        self._engine = open_engine(Path(run), device)
        self.card = self._engine.card
        self._cropper = Cropper(self.card.crop)
        if self.card.crop.precropped:
            logger.warning("%s learnt from ready-made mouth crops, and reads only such.", run)

    def __call__(self, video: str | Path) -> Prediction:
        """Raises `ClipError` for a video that `prepare` would reject."""
        crop = self._cropper(video)
        top = self.rank(crop.frames[: crop.length])
        return Prediction(str(video), top[0].label, top[0].probability, top, crop.flags)

    def rank(self, frames: Pixels) -> tuple[Guess, ...]:
        """The likeliest words for one clip's uint8 crops (T, H, W), as a dataset stores them."""
        side, labels = self.card.crop.side, self.card.labels
        if frames.dtype != np.uint8 or frames.shape[1:] != (side, side) or not len(frames):
            raise LipdataError(
                f"{self._run} reads uint8 (T, {side}, {side}), not {frames.dtype} {frames.shape}."
            )
        logits = self._engine.logits(frames[None])[0].astype(float)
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
