"""Running a model over clips, on any number of ranks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lipdata.arrays import Floats
from lipdata.progress import progress_bar
from lipmodels.distributed import Ranks
from lipmodels.inputs import logits_for
from lipmodels.loading import Batch, Loader, Positions, frame_counts, without_frames
from lipmodels.nets.model import real_frames
from lipmodels.runs import Run

_MOST_CLIPS_AT_ONCE = 32


class Scores(NamedTuple):
    """An entry for each clip."""

    losses: Floats
    predicted: Positions
    in_top5: Floats
    chances: Floats
    """The probability of the predicted word."""
    classes: Positions
    probabilities: Floats
    """The shape is (clips, words), with no columns unless the probabilities were asked for."""

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def accuracy(self) -> float:
        return float((self.predicted == self.classes).mean())


def score(
    model: nn.Module,
    run: Run,
    loader: Loader,
    ranks: Ranks,
    dropped: int = 0,
    probabilities: bool = False,
    temperature: float = 1,
) -> Scores:
    """`dropped` frames are deleted from each clip. `temperature` calibrates the probabilities."""
    columns = len(run.labels) if probabilities else 0

    def measure(logits: Tensor, batch: Batch) -> Tensor:
        chances = (logits / temperature).softmax(1)
        best = chances.amax(1, keepdim=True)
        return torch.cat([_marks(logits, batch.classes), best, chances[:, :columns]], dim=1)

    results = for_each_clip(measure, 4 + columns, model, run, loader, ranks, dropped)
    losses, predicted, in_top5, best = results[:, :4].astype(float).T
    return Scores(losses, predicted.astype(np.int64), in_top5, best, loader.classes, results[:, 4:])


@torch.inference_mode()
def for_each_clip(
    measure: Callable[[Tensor, Batch], Tensor],
    width: int,
    model: nn.Module,
    run: Run,
    loader: Loader,
    ranks: Ranks,
    dropped: int = 0,
) -> Floats:
    """A row of `width` numbers for each clip, which `measure` makes of a batch and its logits.

    The model runs in full precision. Ranks take turns at batches that do not depend on their
    number, so neither does the result.
    """
    model.eval()
    size = min(run.recipe.batch_size, _MOST_CLIPS_AT_ONCE)
    batches = np.split(np.arange(len(loader)), range(size, len(loader), size))
    own = batches[ranks.rank :: ranks.size]
    results = torch.zeros(len(loader), width, device=ranks.device)
    with progress_bar(sum(map(len, own)), "Scoring", "clip", transient=True) as bar:
        for positions, whole in zip(own, loader.load(own), strict=True):
            batch = _shortened(whole, positions, dropped) if dropped else whole
            inputs = batch.frames, batch.lengths, batch.boundaries
            logits = logits_for(model, run.normalisation, run.crop, *inputs)
            results[positions[0] : positions[-1] + 1] = measure(logits, batch)
            bar.update(len(positions))
    return ranks.sum(results).numpy()


def _marks(logits: Tensor, classes: Tensor) -> Tensor:
    best = logits.topk(min(5, logits.shape[1])).indices
    losses = functional.cross_entropy(logits, classes, reduction="none")
    return torch.stack([losses, best[:, 0], (best == classes[:, None]).any(dim=1)], dim=1)


def _shortened(batch: Batch, positions: Positions, count: int) -> Batch:
    """Delete `count` frames. Every run loses the same ones, and a larger count includes them."""
    length = batch.frames.shape[1]
    lots = np.stack([np.random.default_rng(clip).random(length, np.float32) for clip in positions])
    real = real_frames(frame_counts(batch.frames, batch.lengths), length)
    return without_frames(batch, real, count, torch.from_numpy(lots).to(real.device))
