"""A run's model, computed by torch."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from lipdata.arrays import Floats, Pixels
from lipmodels.deployment.card import Card
from lipmodels.devices import choose_device
from lipmodels.inputs import logits_for
from lipmodels.nets.folding import fold_for_inference
from lipmodels.runs import Run


class CropReader(nn.Module):
    """A run's network behind its centre crop and normalisation: uint8 (B, T, H, W) to logits."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        super().__init__()
        self._run = run = Run.read(folder)
        self.card = Card(run.model, run.labels, run.captions, run.crop, asdict(run.normalisation))
        self.network = run.trained_model(folder, device)
        self.eval()

    def forward(self, frames: Tensor) -> Tensor:
        return logits_for(self.network, self._run.normalisation, self._run.crop, frames)


class TorchEngine:
    def __init__(self, folder: Path, device: str | None = None) -> None:
        self._device = choose_device(device)
        self._reader = CropReader(folder, self._device)
        self.card = self._reader.card
        fold_for_inference(self._reader)

    @torch.inference_mode()
    def logits(self, frames: Pixels) -> Floats:
        return self._reader(torch.tensor(frames, device=self._device)).cpu().numpy()
