"""From a raw video to a word, through the same pixels as `prepare`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

from lipdata.errors import ClipError
from lipdata.prepare.cropper import Cropper
from lipdata.progress import progress_bar
from lipmodels.devices import choose_device
from lipmodels.evaluation import logits_for
from lipmodels.runs import Run


@dataclass(frozen=True)
class Prediction:
    source: str
    """As it was given."""
    label: str | None
    probability: float | None
    flags: tuple[str, ...] = ()
    error: str | None = None
    """Why there is no label."""

    def __str__(self) -> str:
        if self.error:
            return f"{self.source}: {self.error}"
        doubts = f"  (flagged: {', '.join(self.flags)})" if self.flags else ""
        return f"{self.source}: {self.label}  {self.probability:.1%}{doubts}"


class Predictor:
    """Crop settings, normalisation and labels all come from the run."""

    def __init__(self, run: str | Path, device: str | None = None) -> None:
        self._run = Run.read(Path(run))
        self._device = choose_device(device)
        self._model = self._run.trained_model(Path(run), self._device)
        self._cropper = Cropper(self._run.crop)

    def __call__(self, video: str | Path) -> Prediction:
        """Raises `ClipError` for a video that `prepare` would reject."""
        crop = self._cropper(video)
        frames = torch.from_numpy(crop.frames[None, : crop.length]).to(self._device)
        probability, best = logits_for(self._model, self._run, frames, None)[0].softmax(0).max(0)
        return Prediction(str(video), self._run.labels[int(best)], probability.item(), crop.flags)

    def each(self, videos: Iterable[str | Path]) -> list[Prediction]:
        """One for each video. A bad one gets an `error` and does not stop the rest."""
        videos, predictions = list(videos), []
        with progress_bar(len(videos), "Predicting", "video", transient=True) as bar:
            for video in videos:
                try:
                    predictions.append(self(video))
                except (ClipError, OSError) as error:
                    predictions.append(Prediction(str(video), None, None, error=str(error)))
                bar.update()
        return predictions
