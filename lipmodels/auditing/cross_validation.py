"""Each clip as it is read by a model that has not trained on it."""

import numpy as np
import torch
from torch import nn

from lipdata.arrays import Floats
from lipdata.progress import progress_bar
from lipdata.store.dataset import Dataset
from lipmodels.distributed import Ranks
from lipmodels.evaluation.scoring import for_each_clip
from lipmodels.inputs import Normalisation
from lipmodels.loading import Loader, Positions
from lipmodels.nets.config import COMPACT
from lipmodels.nets.registry import build, model_config
from lipmodels.recipes import load_recipe
from lipmodels.recipes.files import DEFAULT_RECIPE
from lipmodels.runs import Run
from lipmodels.training.job import Job
from lipmodels.training.learner import Learner
from lipmodels.training.sampling import Sampler

FOLDS = 3
_CLIPS_SEEN = 12_000
"""By each fold's model, over all epochs."""
_LEAST_EPOCHS, _MOST_EPOCHS = 4, 40


def held_out_logits(
    data: Dataset, labels: list[str], epochs: int | None, seed: int, job: Job, ranks: Ranks
) -> Floats:
    """(clips, words). Each word of each speaker is spread evenly over the folds."""
    training_clips = len(data) * (FOLDS - 1) // FOLDS
    epochs = epochs or max(_LEAST_EPOCHS, min(_MOST_EPOCHS, _CLIPS_SEEN // training_clips))
    recipe = load_recipe(DEFAULT_RECIPE, COMPACT, {"epochs": epochs, "seed": seed})
    config = model_config(COMPACT, **recipe.model_changes)
    normalisation = Normalisation.of(recipe.normalisation, data)
    run = Run(
        *(COMPACT, config, labels, data.crop, normalisation, recipe, data.fingerprint),
        validation="none",
        taught_by_sound=bool(data.has_audio.any()),
    )
    folds, logits = _folds(data, seed), np.empty((len(data), len(labels)), np.float32)
    for fold in range(FOLDS):
        torch.manual_seed(seed + fold)
        network = build(config, len(labels))
        training, held = (data.take(np.flatnonzero(own)) for own in (folds != fold, folds == fold))
        _train(network, run, training, job, ranks, f"Model {fold + 1} of {FOLDS}")
        loader = Loader(held, labels, ranks.device)
        logits[folds == fold] = for_each_clip(
            lambda found, _batch: found, len(labels), network, run, loader, ranks
        )
    return logits


def _folds(data: Dataset, seed: int) -> Positions:
    speakers = np.array([speaker or "" for speaker in data.column("speaker")])
    shuffled = np.random.default_rng(seed).random(len(data))
    return np.lexsort((shuffled, speakers, np.array(data.column("label")))).argsort() % FOLDS


def _train(network: nn.Module, run: Run, data: Dataset, job: Job, ranks: Ranks, title: str) -> None:
    recipe = run.recipe
    sampler = Sampler(len(data), recipe.batch_size, recipe.seed, ranks.rank, ranks.size)
    loader = Loader(data, run.labels, ranks.device, audio=run.taught_by_sound)
    learner = Learner(network, run, job, ranks)
    with progress_bar(recipe.epochs * sampler.steps, title, "step", transient=True) as bar:
        for epoch in range(recipe.epochs):
            for _ in learner.steps(loader, sampler, epoch * sampler.steps):
                bar.update()
    ranks.share_buffers(network)
