"""Augmentation in time."""

import torch
from torch import Tensor

from lipmodels.loading import Batch, frame_counts, without_frames
from lipmodels.nets.layers import mean_frame, split_motion
from lipmodels.nets.model import real_frames
from lipmodels.training.draws import factors, signed, uniform, up_to

_MOST_DELETED_FRAMES = 4


class Retiming:
    """Plays each clip at another speed about its middle, and a little early or late.

    A clip that fills the batch keeps its length, as a window of running speech would.
    """

    def __init__(self, frames: Tensor, lengths: Tensor | None, speed: float, shift: int) -> None:
        longest, counts = frames.shape[1], frame_counts(frames, lengths)[:, None]
        rates = factors(frames, speed)[:, None]
        new_counts = torch.where(
            counts == longest, longest, (counts / rates).round().clamp(1, longest)
        )
        from_middle = torch.arange(longest, device=frames.device) - (new_counts - 1) / 2
        times = from_middle * rates + (counts - 1) / 2 + shift * signed(frames)[:, None]
        times = times.clamp(min=0).clamp(max=counts - 1)
        starts = longest * torch.arange(len(frames), device=frames.device)[:, None]
        self._before = (starts + times.floor().long()).flatten()
        self._after = (starts + times.ceil().long()).flatten()
        self._between = times.frac().view(-1, 1)
        self.lengths = None if lengths is None else new_counts[:, 0].long()

    def __call__(self, values: Tensor) -> Tensor:
        """Anything with an entry for each frame, (B, T, ...), is interpolated alike."""
        rows = values.reshape(len(self._between), -1)
        before, after = (rows.index_select(0, at) for at in (self._before, self._after))
        return before.lerp_(after, self._between).view(values.shape)


class Splice:
    """Gives each clip's ends the movement of the clip before it.

    The word is in the middle. What is said around it is easy to memorise, and misleads.
    """

    def __init__(self, frames: Tensor, lengths: Tensor | None, most: float, batch: Batch) -> None:
        """Where `batch` knows the word's place, only as many frames as surround it change."""
        longest, counts = frames.shape[1], frame_counts(frames, lengths)
        head, tail = ((uniform(frames) * most * counts).long() for _ in range(2))
        if batch.word_is_known is not None:
            before, after = batch.words[:, 0], frame_counts(*batch[:2]) - batch.words[:, 1]
            head = torch.where(batch.word_is_known, head.minimum(before), head)
            tail = torch.where(batch.word_is_known, tail.minimum(after), tail)
        ends = real_frames(head, longest) | ~real_frames(counts - tail, longest)
        self._real = real_frames(counts, longest)
        self._replaced = ends & self._real & self._real.roll(1, 0)

    def pictures(self, pictures: Tensor) -> Tensor:
        """Each clip keeps its own face, and its own amount of movement."""
        still, motion, variance = split_motion(pictures, self._real)
        spread = variance.sqrt().clamp(min=1)
        borrowed = torch.addcmul(still, motion.roll(1, 0), spread / spread.roll(1, 0))
        return torch.where(self._replaced[:, :, None, None], borrowed, pictures)

    def sound(self, sound: Tensor) -> Tensor:
        return torch.where(self._replaced[:, :, None], sound.roll(1, 0), sound)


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
    mean = mean_frame(pictures, real_frames(lengths, length))
    return torch.where(masked[:, :, None, None], mean, pictures)
