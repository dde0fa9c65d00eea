"""A run's model, computed by torch."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from lipdata.arrays import Floats, Pixels
from lipdata.errors import LipdataError
from lipdata.settings import MAX_MARGIN, SIZES
from lipmodels.deployment.card import Card
from lipmodels.devices import choose_device
from lipmodels.inputs import logits_for
from lipmodels.nets.folding import fold_for_inference
from lipmodels.nets.model import LipReader
from lipmodels.runs import Run


class CropReader(nn.Module):
    """A run's network behind its centre crop and normalisation: uint8 (B, T, H, W) to logits."""

    def __init__(self, folder: Path, device: torch.device, model: str | None = None) -> None:
        super().__init__()
        self._run = run = Run.read(folder)
        self.card = Card(
            *(run.model, run.labels, run.captions, run.crop, asdict(run.normalisation)),
            word_boundaries=run.word_boundaries,
            terms=run.terms,
        )
        self.labels = run.labels
        """In the order of the logits."""
        self.network = run.trained_model(folder, device, model)
        self.eval()

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, boundaries: Tensor | None = None
    ) -> Tensor:
        """`lengths` (B,) leaves padding out. `boundaries` (B, T) is 1 on the word's frames."""
        run = self._run
        self._require_crops(frames)
        boundaries = boundaries if run.word_boundaries else None
        return logits_for(self.network, run.normalisation, run.crop, frames, lengths, boundaries)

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


def load(run: str | Path, model: str | None = None, device: str = "cpu") -> CropReader:
    """A run as a module in evaluation mode. `model` names the code of a user's own network."""
    return CropReader(Path(run), choose_device(device), model)


class TorchEngine:
    def __init__(self, folder: Path, device: str | None = None, model: str | None = None) -> None:
        self._device = choose_device(device)
        self._reader = CropReader(folder, self._device, model)
        self.card = self._reader.card
        if type(self._reader.network) is LipReader:  # folding knows only our own layers
            fold_for_inference(self._reader)

    @torch.inference_mode()
    def logits(self, frames: Pixels, boundaries: Floats | None = None) -> Floats:
        clips, words = (
            None if part is None else torch.tensor(part, device=self._device)
            for part in (frames, boundaries)
        )
        return self._reader(clips, None, words).cpu().numpy()
