"""Sound as a teacher: in training, a model also predicts what each frame sounds like.

A label says one thing about a clip, and its sound says something about every frame.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipdata.clip import AUDIO_RATE, AUDIO_SAMPLES_PER_FRAME
from lipmodels.loading import frame_counts
from lipmodels.nets.model import LipReader, real_frames

_WINDOW, _FFT, _BANDS, _CEPSTRA = 400, 512, 24, 8
_WINDOWS = 2
SOUND_FEATURES = _WINDOWS * _CEPSTRA
_LOWEST_HERTZ, _HIGHEST_HERTZ = 60, 7600
_NOISE_FLOOR = 1e-5
"""Of the clip's loudest band. The lips say nothing about what is quieter."""


class Taught(nn.Module):
    """A network with a second head, which the run does not keep."""

    def __init__(self, network: LipReader) -> None:
        super().__init__()
        self.network = network
        self.sound_head = nn.Linear(network.step_features, SOUND_FEATURES)

    def forward(
        self, clips: Tensor, lengths: Tensor | None = None, boundaries: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The logits, and each frame's sound."""
        steps, real = self.network.steps(clips, lengths, boundaries)
        return self.network.classify(steps, real), self.sound_head(steps.mT)


def sound_features(audio: Tensor, lengths: Tensor | None) -> Tensor:
    """int16 (B, T, samples) to mel cepstra (B, T, `SOUND_FEATURES`); NaN for a silent clip.

    Each clip's mean spectrum is taken away, and with it most of the voice and the microphone.
    """
    taper, filters, cosines = _transforms(audio.device)
    windows = audio.float().unfold(2, _WINDOW, AUDIO_SAMPLES_PER_FRAME - _WINDOW) * taper
    bands = torch.view_as_real(torch.fft.rfft(windows, _FFT)).square().sum(dim=-1) @ filters
    counts = frame_counts(audio, lengths)[:, None, None, None]
    real = real_frames(counts.flatten(), audio.shape[1])[:, :, None, None]
    loudest = (bands * real).amax(dim=(1, 2, 3), keepdim=True)
    cepstra = (bands + _NOISE_FLOOR * loudest + 1).log() @ cosines * real
    cepstra = (cepstra - cepstra.sum(dim=(1, 2), keepdim=True) / (_WINDOWS * counts)) * real
    variance = cepstra.square().sum(dim=(1, 2, 3), keepdim=True) / (SOUND_FEATURES * counts)
    return torch.where(loudest > 0, cepstra / variance.sqrt().clamp(min=0.1), torch.nan).flatten(2)


def sound_losses(predicted: Tensor, heard: Tensor, lengths: Tensor | None) -> Tensor:
    """Each clip's mean squared error, which is 0 where it has no sound."""
    counts = frame_counts(heard, lengths)
    counted = real_frames(counts, heard.shape[1]) & heard[:, :, 0].isfinite()
    errors = functional.mse_loss(predicted.float(), heard.nan_to_num(), reduction="none")
    return (errors.mean(dim=2) * counted).sum(dim=1) / counts


@cache
def _transforms(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The window, the triangular mel filters, and the cosines that turn bands into cepstra."""
    mels = (torch.fft.rfftfreq(_FFT, 1 / AUDIO_RATE) / 700).log1p()
    edges = torch.linspace(
        math.log1p(_LOWEST_HERTZ / 700), math.log1p(_HIGHEST_HERTZ / 700), _BANDS + 2
    )
    filters = (1 - (mels[:, None] - edges[1:-1]).abs() / (edges[1] - edges[0])).clamp(min=0)
    orders = torch.arange(_CEPSTRA)
    cosines = torch.cos(math.pi / _BANDS * (torch.arange(_BANDS)[:, None] + 0.5) * orders)
    # Loudness varies most, but the spectrum's shape says more about the mouth's.
    cosines *= (1 + orders).sqrt() / math.sqrt(_BANDS)
    return torch.hann_window(_WINDOW).to(device), filters.to(device), cosines.to(device)
