"""Shards to batches. Pixels stay uint8 until they reach the training device."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lipdata.store.dataset import Dataset

Positions = NDArray[np.integer[Any]]
_READERS = 2
_BATCHES_AHEAD = 4


class Batch(NamedTuple):
    frames: Tensor
    """uint8 (B, T, H, W); shorter clips are followed by zeros."""
    lengths: Tensor | None
    """None when every clip fills T."""
    classes: Tensor

    def to(self, device: torch.device) -> "Batch":
        frames, classes = (
            part.to(device, non_blocking=True) for part in (self.frames, self.classes)
        )
        return Batch(frames, None if self.lengths is None else self.lengths.to(device), classes)


class Loader:
    """Reads ahead on threads: a clip is one read and one checksum, and both release the GIL."""

    def __init__(self, data: Dataset, labels: Sequence[str], device: torch.device) -> None:
        self._data = data
        self._device = device
        numbers = {label: number for number, label in enumerate(labels)}
        self._classes = torch.tensor([numbers[label] for label in data.column("label")])
        self._lengths = np.array(data.column("length"))

    def __len__(self) -> int:
        return len(self._data)

    def in_order(self, batch_size: int) -> list[Positions]:
        return [
            np.arange(start, min(start + batch_size, len(self)))
            for start in range(0, len(self), batch_size)
        ]

    def shuffled(self, batch_size: int, seed: int, epoch: int) -> list[Positions]:
        """Every clip once, in batches of near-equal size: a last batch of one breaks batch norm."""
        order = np.random.default_rng([seed, epoch]).permutation(len(self))
        return np.array_split(order, max(1, min(-(-len(self) // batch_size), len(self) // 2)))

    def load(self, batches: Iterable[Positions]) -> Iterator[Batch]:
        with ThreadPoolExecutor(_READERS) as pool:
            pending: deque[Future[Batch]] = deque()
            for positions in batches:
                pending.append(pool.submit(self._read, positions))
                if len(pending) > _BATCHES_AHEAD:
                    yield pending.popleft().result().to(self._device)
            while pending:
                yield pending.popleft().result().to(self._device)

    def _read(self, positions: Positions) -> Batch:
        lengths, side = self._lengths[positions], self._data.crop.side
        shape = len(positions), int(lengths.max()), side, side
        frames = torch.empty(shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        for clip, position, length in zip(frames.numpy(), positions, lengths, strict=True):
            clip[:length] = self._data.frames(position)[:length]
            clip[length:] = 0
        ragged = lengths.min() < lengths.max()
        return Batch(
            frames, torch.from_numpy(lengths) if ragged else None, self._classes[positions]
        )
