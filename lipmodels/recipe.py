"""How to train: the default recipe, which learns from scratch on a few hundred clips."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from lipdata.errors import LipdataError


@dataclass(frozen=True)
class Recipe:
    """AdamW with a linear warm-up and a cosine decay."""

    epochs: int = 30
    seed: int = 0
    batch_size: int = 16
    learning_rate: float = 1e-3
    back_end_rate: float = 1.0
    """The part of `learning_rate` that the layers after the trunk get."""
    warm_up: float = 0.15
    """The part of all steps over which the rate rises."""
    weight_decay: float = 0.01
    label_smoothing: float = 0.1
    gradient_clip: float = 5.0
    shift: int = 4
    """Each clip is moved by up to this many pixels, and half of them are mirrored."""
    normalisation: str = "dataset"
    """`dataset` or `motion`; see `inputs.Normalisation`."""
    model_changes: dict[str, Any] = field(default_factory=dict)
    """Fields of `ModelConfig` that differ from the paper's."""

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 2 or self.seed < 0:
            raise LipdataError(
                "A recipe needs 1 epoch or more, a batch of 2 or more, and a seed from 0."
            )

    def rate_at(self, step: int, steps: int) -> float:
        rising = max(1, round(self.warm_up * steps))
        if step < rising:
            return self.learning_rate * (step + 1) / rising
        return self.learning_rate * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


_FOR_MODEL = {
    # At the trunk's rate, the back end makes a clip's frames alike before the trunk has learnt
    # anything. Wider shifts, and the still face, also delay the start of learning.
    "effnetv2-t": Recipe(
        back_end_rate=0.3,
        shift=2,
        normalisation="motion",
        model_changes={"identity_start": True},
    ),
    # As published, this model starts from LRW weights, and from scratch its loss does not move.
    "shufflenet-0.5-cbam": Recipe(
        learning_rate=2e-3,
        normalisation="motion",
        model_changes={"tcn_dropout": 0.1, "dropout": 0.5, "feature_norm": True},
    ),
}


def default_recipe(model: str, **changes: Any) -> Recipe:
    return replace(_FOR_MODEL.get(model, Recipe()), **changes)
