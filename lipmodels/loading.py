"""Shards to batches. Pixels stay uint8 until they reach the training device."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from lipdata.clip import AUDIO_SAMPLES_PER_FRAME
from lipdata.memory_limits import available_memory
from lipdata.store.dataset import Dataset
from lipmodels.boundaries import masks, word_spans
from lipmodels.read_ahead import Readers

Positions = NDArray[np.integer[Any]]
_UNKNOWN_WORD = -1
_BATCHES_AHEAD = 6
_CLIPS_AHEAD_WHEN_WAITING = 256
_SHARE_OF_MEMORY = 1 / 16
"""The share of free memory that one rank may fill by reading ahead. A node may have eight ranks."""


class Batch(NamedTuple):
    frames: Tensor
    """uint8 (B, T, H, W); shorter clips are followed by zeros."""
    lengths: Tensor | None
    """Each clip's number of frames, or None if every clip has all T."""
    classes: Tensor
    words: Tensor
    """(B, 2): the word's first frame, and the one after its last."""
    boundaries: Tensor | None = None
    """float (B, T), 1 on the word's frames. None unless the model reads them."""
    audio: Tensor | None = None
    """int16 (B, T, samples); zeros for a clip without sound. None unless the model learns it."""
    word_is_known: Tensor | None = None
    """(B,): false where `words` is only the middle half of the clip."""


_Reading = tuple[Batch, list[Future[None]]]
"""A batch, and the reads that are still filling in its frames."""


class Loader:
    """Reads ahead on threads: a clip is one read and one checksum, and both release the GIL.

    It holds four numbers for each clip and no Python object, and starts no process.
    """

    def __init__(
        self,
        data: Dataset,
        labels: Sequence[str],
        device: torch.device,
        boundaries: bool = False,
        audio: bool = False,
    ) -> None:
        self._data = data
        self._device = device
        self._reads_audio = audio
        table = data.table("label", "length", "word")
        classes = pc.index_in(table["label"], pa.array(labels)).fill_null(_UNKNOWN_WORD)
        self.classes = classes.to_numpy().astype(np.int64)
        self._lengths = table["length"].to_numpy().astype(np.int64)
        # Where the word's place is unknown, the middle half of the clip stands for it.
        self._words = np.stack([self._lengths // 4, self._lengths - self._lengths // 4], axis=1)
        self._placed = table["word"].is_valid().to_numpy()
        self._words[self._placed] = pc.list_flatten(table["word"]).to_numpy().reshape(-1, 2)
        self._spans = word_spans(data) if boundaries else None

    def __len__(self) -> int:
        return len(self._data)

    def load(self, batches: Iterable[Positions]) -> Iterator[Batch]:
        clip_bytes = self._lengths.max(initial=1) * self._data.crop.side**2
        fitting_clips = int(available_memory() * _SHARE_OF_MEMORY / clip_bytes)
        with Readers() as readers:
            pending: deque[Future[_Reading]] = deque()
            for positions in batches:
                pending.append(readers.batches.submit(self._read, positions, readers))
                wanted = max(
                    _BATCHES_AHEAD * len(positions), _CLIPS_AHEAD_WHEN_WAITING * readers.are_waiting
                )
                if len(pending) > max(1, min(wanted, fitting_clips) // len(positions)):
                    yield self._sent(*pending.popleft().result())
            while pending:
                yield self._sent(*pending.popleft().result())

    def _read(self, positions: Positions, readers: Readers) -> _Reading:
        lengths, side = self._lengths[positions], self._data.crop.side
        frames = self._empty((len(positions), int(lengths.max()), side, side), torch.uint8)
        pixels, audio = frames.numpy(), None
        if self._reads_audio:
            audio = self._empty((*frames.shape[:2], AUDIO_SAMPLES_PER_FRAME), torch.int16).zero_()

        def fill(clip: int) -> None:
            length = lengths[clip]
            pixels[clip, :length] = self._data.frames(positions[clip])[:length]
            pixels[clip, length:] = 0
            if audio is not None and (samples := self._data.audio(positions[clip])) is not None:
                audio.numpy()[clip, :length] = samples.reshape(-1, audio.shape[2])[:length]

        reads = readers.read_each(fill, range(len(positions)))
        batch = Batch(
            frames,
            self._tensor(lengths) if lengths.min() < lengths.max() else None,
            self._tensor(self.classes[positions]),
            self._tensor(self._words[positions]),
            None
            if self._spans is None
            else self._tensor(masks(self._spans[positions], frames.shape[1])),
            audio,
            self._tensor(self._placed[positions]),
        )
        return batch, reads

    def _empty(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """A new tensor, pinned if it is for a GPU, so that copying it does not hold up training."""
        return torch.empty(shape, dtype=dtype, pin_memory=self._device.type == "cuda")

    def _tensor(self, numbers: NDArray[Any]) -> Tensor:
        values = torch.from_numpy(numbers)
        return self._empty(values.shape, values.dtype).copy_(values)

    def _sent(self, batch: Batch, reads: list[Future[None]]) -> Batch:
        for read in reads:
            read.result()
        return Batch._make(
            None if part is None else part.to(self._device, non_blocking=True) for part in batch
        )


def frame_counts(frames: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return torch.full(frames.shape[:1], frames.shape[1], device=frames.device)
    return lengths


def without_frames(batch: Batch, candidates: Tensor, count: Tensor | int, lots: Tensor) -> Batch:
    """Delete `count` frames of each clip: those of its `candidates` (B, T) with the lowest `lots`.
    At least one frame stays. The remaining frames close up, with their boundaries and sound."""
    places = torch.where(candidates, lots, torch.inf).argsort(dim=1).argsort(dim=1)
    spare = (candidates.sum(dim=1) - 1).clamp(max=count)
    kept = candidates & (places >= spare[:, None])
    order = (~kept).to(torch.uint8).argsort(dim=1, stable=True)
    clips = torch.arange(len(order), device=order.device)[:, None]
    return batch._replace(
        frames=batch.frames[clips, order],
        lengths=kept.sum(dim=1),
        boundaries=None if batch.boundaries is None else (batch.boundaries * kept)[clips, order],
        audio=None if batch.audio is None else batch.audio[clips, order],
    )
