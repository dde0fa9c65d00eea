"""A dataset for a training loop of your own."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from lipdata.errors import DatasetError
from lipdata.store.dataset import Dataset
from lipmodels.boundaries import masks, word_spans


class Item(TypedDict):
    frames: Tensor
    """uint8 (T, H, W) as stored, margin included. A short clip repeats its last frame."""
    length: int
    """The number of frames that are not padding."""
    label: int
    """The word's place in `ClipDataset.labels`."""
    boundaries: Tensor
    """float32 (T,), 1 on the word's frames. All 0 where the word's place is unknown."""


class ClipDataset(torch.utils.data.Dataset[Item]):
    """Items of one shape, which a plain `DataLoader` collates, with any number of workers.

    Classes are numbered as in the dataset, or as in `labels`, such as those of a loaded run.
    """

    def __init__(self, data: Dataset | str | Path, labels: Sequence[str] | None = None) -> None:
        self.data = data if isinstance(data, Dataset) else Dataset(data)
        self.labels = list(self.data.labels if labels is None else labels)
        numbers = {label: number for number, label in enumerate(self.labels)}
        words = self.data.column("label")
        if unknown := set(words) - set(numbers):
            raise DatasetError(
                f"{self.data.path} has clips of {min(unknown)!r}, which `labels` lacks. "
                "Leave those clips out with `take`."
            )
        # These are arrays, since each forked worker would end up with its own copy of a list.
        self._classes = np.array([numbers[word] for word in words])
        self._lengths = np.array(self.data.column("length"))
        self._spans = word_spans(self.data)
        self._frames = self.data.crop.frames or int(self._lengths.max(initial=0))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, position: int) -> Item:
        length = self._lengths.item(position)
        padded = np.minimum(np.arange(self._frames), length - 1)
        return Item(
            frames=torch.from_numpy(self.data.frames(position)[padded]),
            length=length,
            label=self._classes.item(position),
            boundaries=torch.from_numpy(masks(self._spans[[position]], self._frames)[0]),
        )
