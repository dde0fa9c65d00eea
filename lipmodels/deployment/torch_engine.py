"""A run's model, computed by torch."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from lipdata.arrays import Floats, Pixels
from lipdata.errors import LipdataError
from lipdata.settings import MAX_MARGIN, SIZES
from lipmodels.calibration.files import read_calibration
from lipmodels.deployment.card import Card
from lipmodels.devices import choose_device
from lipmodels.features import ClassifierInput
from lipmodels.inputs import logits_for
from lipmodels.nets.folding import fold_for_inference
from lipmodels.runs import Run


class CropReader(nn.Module):
    """A run's network behind its centre crop and normalisation: uint8 (B, T, H, W) to logits.

    If the run is calibrated, the softmax of those is too.
    """

    def __init__(self, folder: Path, device: torch.device, model: str | None = None) -> None:
        super().__init__()
        self._run = run = Run.read(folder)
        self.card = Card(
            *(run.model, run.labels, run.captions, run.crop, asdict(run.normalisation)),
            word_boundaries=run.word_boundaries,
            terms=run.terms,
            calibration=read_calibration(folder),
        )
        self.labels = run.labels
        """The words, in the order of the logits."""
        self.is_ours = run.config is not None
        self.network = run.trained_model(folder, device, model)
        self.eval()

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, boundaries: Tensor | None = None
    ) -> Tensor:
        """`lengths` (B,) leaves padding out. `boundaries` (B, T) is 1 on the word's frames."""
        run = self._run
        self._require_crops(frames)
        boundaries = boundaries if run.word_boundaries else None
        logits = logits_for(self.network, run.normalisation, run.crop, frames, lengths, boundaries)
        return logits / self.card.calibration.temperature if self.card.calibration else logits

    def _require_crops(self, frames: Tensor) -> None:
        crop, side = self._run.crop, frames.shape[-1]
        # A crop of the other size shows the same region, so its centre would be a close-up.
        has_margin = side - crop.size in range(0, 2 * MAX_MARGIN + 1, 2) and side not in SIZES
        fits = frames.shape[2:] == (side, side) and (side in (crop.size, crop.side) or has_margin)
        if frames.dtype != torch.uint8 or not fits:
            raise LipdataError(
                f"This model reads uint8 (B, T, {crop.size}, {crop.size}), with or without a "
                f"margin, not {frames.dtype} {tuple(frames.shape)}."
            )


class FeatureReader(nn.Module):
    """Gives a reader's logits, and then the features that its calibration reads, if it has one."""

    def __init__(self, reader: CropReader) -> None:
        super().__init__()
        self.reader, self.card = reader, reader.card
        self._classifier_input = ClassifierInput(reader.network, len(reader.labels))
        self.eval()

    def forward(self, frames: Tensor, boundaries: Tensor | None = None) -> tuple[Tensor, ...]:
        logits = self.reader(frames, None, boundaries)
        features = self._classifier_input.take(logits)
        if (calibration := self.card.calibration) is None:
            return (logits,)
        if calibration.reads_logits:
            return logits, logits * calibration.temperature
        if features is None:
            raise LipdataError(
                f"The code of {self.card.model} has changed since the run was calibrated. Run "
                "`lipdata calibrate RUN DATASET` again."
            )
        return logits, features


def load(run: str | Path, model: str | None = None, device: str = "cpu") -> CropReader:
    """A run as a module in evaluation mode. `model` names the code of a user's own network."""
    return CropReader(Path(run), choose_device(device), model)


class TorchEngine:
    def __init__(self, folder: Path, device: str | None = None, model: str | None = None) -> None:
        self._device = choose_device(device)
        reader = CropReader(folder, self._device, model)
        if reader.is_ours:  # Folding knows only our own layers.
            fold_for_inference(reader)
        self._reader, self.card = FeatureReader(reader), reader.card

    @torch.inference_mode()
    def outputs(
        self, frames: Pixels, boundaries: Floats | None = None
    ) -> tuple[Floats, Floats | None]:
        clips, words = (
            None if part is None else torch.tensor(part, device=self._device)
            for part in (frames, boundaries)
        )
        logits, *features = (output.cpu().numpy() for output in self._reader(clips, words))
        return logits, features[0] if features else None
