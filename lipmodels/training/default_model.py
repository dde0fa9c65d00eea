"""The model that `train` takes when none is named."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lipmodels.nets.config import COMPACT
from lipmodels.recipes import load_recipe
from lipmodels.recipes.settings import TRAINING_AIDS

logger = logging.getLogger(__name__)

LARGE_MODEL = "effnetv2-t"
LARGE_DATASET = 30_000
"""Clips: about twice a full Databox, and a sixteenth of LRW."""
_COMPACT_SETTINGS = {*TRAINING_AIDS, "frame_positions", "max_pooling", "word_boundaries"}


def default_model(clips: int, recipe: str | Path, settings: Mapping[str, Any]) -> str:
    """A paper's recipe, or a setting of the layers, is meant for the papers' models."""
    as_large = load_recipe(recipe, LARGE_MODEL, settings)
    if as_large.crop_size or as_large.model_changes.keys() - _COMPACT_SETTINGS:
        model, reason = LARGE_MODEL, "which the recipe or its settings are meant for"
    elif clips < LARGE_DATASET:
        model, reason = COMPACT, f"since the dataset has under {LARGE_DATASET:,} clips"
    else:
        model, reason = LARGE_MODEL, f"since the dataset has {LARGE_DATASET:,} clips or more"
    logger.info("The model is %s, %s. --model chooses another.", model, reason)
    return model
