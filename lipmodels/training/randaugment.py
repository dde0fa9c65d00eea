"""RandAugment (Cubuk et al., 2020) for batches of grey clips, without its colour operation.

A clip's operations are folded into one table of grey levels, one sharpness and one warp, so the
pixels are touched three times however many operations are drawn.
"""

import math

import torch
from torch import Tensor

_MOVES = ("rotate", "shear_x", "shear_y", "translate_x", "translate_y")
_TONES = ("autocontrast", "equalise", "posterise", "solarise", "brightness", "contrast")
OPERATIONS = (*_MOVES, *_TONES, "sharpness", "identity")
_FULL_MAGNITUDE = 30
_MOST_DEGREES, _MOST_SHEAR, _MOST_TRANSLATION, _MOST_FACTOR = 30, 0.3, 0.45, 0.9
_LEVELS = 256


class RandAugment:
    def __init__(self, frames: Tensor, operations: int, magnitude: int) -> None:
        shape, device = (operations, len(frames)), frames.device
        self._level = magnitude / _FULL_MAGNITUDE
        self._drawn = torch.randint(len(OPERATIONS), shape, device=device)
        self._signed = self._level * (2.0 * torch.randint(2, shape, device=device) - 1)
        self.sharpness = (1 + _MOST_FACTOR * self._amount("sharpness")).prod(dim=0)
        """For each clip: 0 is smoothed, 1 unchanged, and more is sharpened."""

    def _amount(self, operation: str) -> Tensor:
        """(operations, B): the signed level where that operation was drawn, and 0 elsewhere."""
        return self._signed * (self._drawn == OPERATIONS.index(operation))

    def placement(self) -> Tensor:
        """(B, 3, 3), in coordinates in which the crop spans -1 to 1."""
        turn, shear_x, shear_y, x, y = (self._amount(move).sum(dim=0) for move in _MOVES)
        angle, zero = math.radians(_MOST_DEGREES) * turn, torch.zeros_like(turn)
        rows = (
            (angle.cos(), _MOST_SHEAR * shear_x - angle.sin(), 2 * _MOST_TRANSLATION * x),
            (_MOST_SHEAR * shear_y + angle.sin(), angle.cos(), 2 * _MOST_TRANSLATION * y),
            (zero, zero, zero + 1),
        )
        return torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)

    def toned(self, frames: Tensor) -> Tensor:
        """uint8 to float grey levels. The first frame's histogram stands for the clip's."""
        table = torch.arange(_LEVELS, device=frames.device).float().expand(len(frames), -1)
        sample = frames[:, 0].flatten(1).long()
        for drawn, signed in zip(self._drawn, self._signed, strict=True):
            choices = self._tones(
                table, table.gather(1, sample), 1 + _MOST_FACTOR * signed[:, None]
            )
            for name, changed in zip(_TONES, choices, strict=True):
                table = torch.where(drawn[:, None] == OPERATIONS.index(name), changed, table)
            table = table.clamp(0, _LEVELS - 1).round()
        return table.gather(1, frames.flatten(1).long()).view(frames.shape)

    def _tones(self, table: Tensor, sample: Tensor, factor: Tensor) -> tuple[Tensor, ...]:
        """What each of `_TONES` would make of `table`, given a `sample` of the clip's pixels."""
        white = _LEVELS - 1
        darkest, brightest = sample.aminmax(dim=1, keepdim=True)
        mean = sample.mean(dim=1, keepdim=True)
        histogram = torch.zeros_like(table).scatter_add_(1, sample.long(), torch.ones_like(sample))
        poster_step = 2 ** round(4 * self._level)
        return (
            (table - darkest) * (white / (brightest - darkest).clamp(min=1)),
            histogram.cumsum(dim=1).gather(1, table.long()) * (white / sample.shape[1]),
            (table / poster_step).floor() * poster_step,
            torch.where(table > white * (1 - self._level), white - table, table),
            table * factor,
            mean + (table - mean) * factor,
        )
