"""Augmentation in time."""

import torch
from torch import Tensor

from lipmodels.loading import Batch, frame_counts, without_frames
from lipmodels.nets.model import real_frames
from lipmodels.training.draws import factors, signed, up_to

_MOST_DELETED_FRAMES = 4


class Retiming:
    """Plays each clip at another speed about its middle, and a little early or late.

    A clip that fills the batch keeps its length, as a window of running speech would.
    """

    def __init__(self, frames: Tensor, lengths: Tensor | None, speed: float, shift: int) -> None:
        room, counts = frames.shape[1], frame_counts(frames, lengths)[:, None]
        rates = factors(frames, speed)[:, None]
        new_counts = torch.where(counts == room, room, (counts / rates).round().clamp(1, room))
        from_middle = torch.arange(room, device=frames.device) - (new_counts - 1) / 2
        times = from_middle * rates + (counts - 1) / 2 + shift * signed(frames)[:, None]
        times = times.clamp(min=0).clamp(max=counts - 1)
        starts = room * torch.arange(len(frames), device=frames.device)[:, None]
        self._before = (starts + times.floor().long()).flatten()
        self._after = (starts + times.ceil().long()).flatten()
        self._between = times.frac().view(-1, 1)
        self.lengths = None if lengths is None else new_counts[:, 0].long()

    def __call__(self, values: Tensor) -> Tensor:
        """Anything with an entry for each frame, (B, T, ...), is interpolated alike."""
        rows = values.reshape(len(self._between), -1)
        before, after = (rows.index_select(0, at) for at in (self._before, self._after))
        return before.lerp_(after, self._between).view(values.shape)


def vary_length(batch: Batch) -> Batch:
    """Trim both ends at random, keeping the word, and then delete up to four frames."""
    lengths = frame_counts(batch.frames, batch.lengths)
    first = up_to(batch.words[:, 0].clamp(min=0).clamp(max=lengths - 1))
    stop = lengths - up_to((lengths - batch.words[:, 1].clamp(min=first + 1)).clamp(min=0))
    length = batch.frames.shape[1]
    remaining = real_frames(stop, length) & ~real_frames(first, length)
    count = up_to(torch.full_like(lengths, _MOST_DELETED_FRAMES))
    lots = torch.rand(remaining.shape, device=remaining.device)
    return without_frames(batch, remaining, count, lots)


def mask_time(pictures: Tensor, lengths: Tensor, most: int) -> Tensor:
    """Replace a stretch of up to `most` frames, and half the clip, with the clip's mean frame."""
    length = pictures.shape[1]
    span = up_to((lengths // 2).clamp(max=most))
    first = up_to(lengths - span)
    masked = real_frames(first + span, length) & ~real_frames(first, length)
    weights = real_frames(lengths, length) / lengths[:, None]
    mean = (pictures * weights[:, :, None, None]).sum(dim=1, keepdim=True)
    return torch.where(masked[:, :, None, None], mean, pictures)
