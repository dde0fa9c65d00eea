"""Word boundaries: which frames of a clip hold its word. It needs no torch."""

import logging

import numpy as np

from lipdata.arrays import Floats
from lipdata.errors import DatasetError
from lipdata.settings import FPS
from lipdata.store.columns import Numbers
from lipdata.store.dataset import Dataset

logger = logging.getLogger(__name__)

Span = tuple[int, int]
"""The word's first frame, and the one after its last."""


def word_span(length: int, word: Span | None, duration: float | None) -> Span | None:
    """The word's frames. A stated duration is placed as the field's TCN trainer places it, since
    the published weights learnt that mask. It can be a frame wider than the clip's own `word`."""
    if duration is None:
        return word
    middle, reach = (length - 1) // 2, int(duration / 2 * FPS) + 1
    return max(0, middle - reach), min(length, middle + reach)


def word_spans(data: Dataset) -> Numbers:
    """Each clip's span, as (clips, 2). It is empty where the word's place is unknown."""
    facts = zip(*map(data.column, ("length", "word", "word_duration")), strict=True)
    return np.array([word_span(*clip) or (0, 0) for clip in facts], np.int64).reshape(-1, 2)


def masks(spans: Numbers, frames: int) -> Floats:
    """float32 (clips, frames): 1 on the word's frames, and 0 elsewhere."""
    places = np.arange(frames)
    return ((spans[:, :1] <= places) & (places < spans[:, 1:])).astype(np.float32)


def with_boundaries(data: Dataset) -> Dataset:
    """The clips that a model with word boundaries can read."""
    starts, stops = word_spans(data).T
    placed = data.take(np.flatnonzero(starts < stops))
    if len(placed) < len(data):
        example = data.column("source")[np.argmax(starts >= stops)]
        unplaced = f"{len(data) - len(placed)} clips of {data.path}, such as {example}"
        if not placed:
            raise DatasetError(
                f"The model reads word boundaries, which are unknown for all {unplaced}. Prepare "
                "them with each word's start and end, or with LRW's .txt files, or use a model "
                "without boundaries."
            )
        logger.warning("Word boundaries are unknown for %s, so they are left out.", unplaced)
    return placed
