"""Optimisers, and the moving average of the weights."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lipmodels.nets.model import LipReader
from lipmodels.recipes import Recipe
from lipmodels.training.muon import Muon

FRONT_END = ("stem", "trunk", "backbone")
_RMS_DECAY, _RMS_MOMENTUM, _RMS_EPS = 0.9, 0.9, 1e-3


class TensorFlowRMSProp(torch.optim.Optimizer):
    """RMSProp as in TensorFlow. Unlike torch's, its mean square starts at one, its eps is inside
    the root, and the learning rate is inside the momentum. The EfficientNet paper's rate of 0.18
    relies on all three."""

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": 0, "foreach": True})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight] = {
                        "square": torch.ones_like(weight),
                        "momentum": torch.zeros_like(weight),
                    }
            squares = [self.state[weight]["square"] for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            gradients = torch._foreach_add(
                [weight.grad for weight in weights], weights, alpha=group["weight_decay"]
            )
            torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - _RMS_DECAY)
            roots = torch._foreach_sqrt(torch._foreach_add(squares, _RMS_EPS))
            torch._foreach_mul_(momenta, _RMS_MOMENTUM)
            torch._foreach_addcdiv_(momenta, gradients, roots, group["lr"])
            torch._foreach_sub_(weights, momenta)


def front_end(model: nn.Module) -> nn.ModuleList:
    """The layers that turn frames into features. A user's network may have none by these names."""
    return nn.ModuleList(layer for name, layer in model.named_children() if name in FRONT_END)


def optimiser_for(
    model: nn.Module, recipe: Recipe, precision: torch.dtype, sound_head: nn.Module | None = None
) -> torch.optim.Optimizer:
    """The recipe's optimiser. Norms, gains and biases do not decay, and the back ends of our models
    learn at `back_end_rate` times the rate."""
    at_full_rate = set((front_end(model) if isinstance(model, LipReader) else model).parameters())
    weights = [*model.parameters(), *(sound_head.parameters() if sound_head else ())]
    hidden = _hidden_weights(model) if recipe.optimiser == "muon" else set()
    kinds = {
        weight: (weight.squeeze().ndim > 1, weight in at_full_rate, weight in hidden)
        for weight in weights
        if weight.requires_grad
    }
    # A checkpoint knows each weight's state by its place in these groups.
    groups: list[dict[str, Any]] = [
        {
            "params": [own for own in kinds if kinds[own] == (decays, in_front, orthogonal)],
            "weight_decay": recipe.weight_decay if decays else 0,
            "rate_share": 1.0 if in_front else recipe.back_end_rate,
            "orthogonal": orthogonal,
        }
        for decays, in_front, orthogonal in sorted(set(kinds.values()), reverse=True)
    ]
    if recipe.optimiser == "muon":
        return Muon(groups, recipe.learning_rate, precision)
    if recipe.optimiser == "rmsprop":
        return TensorFlowRMSProp(groups, recipe.learning_rate)
    adam = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
    return adam(groups, recipe.learning_rate, fused=True)


def _hidden_weights(model: nn.Module) -> set[nn.Parameter]:
    """Those of the convolutions, and of the front end's linear layers."""
    convolutions = nn.Conv1d | nn.Conv2d | nn.Conv3d
    layers = [layer for layer in model.modules() if isinstance(layer, convolutions)]
    return {
        weight
        for layer in (*layers, front_end(model))
        for weight in layer.parameters()
        if weight.squeeze().ndim > 1
    }


class WeightAverage:
    """An exponential moving average of a model's weights and batch norm statistics."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.model = copy.deepcopy(model).requires_grad_(False)
        self._decay = decay
        self._averages, self._sources = _floats(self.model), _floats(model)

    def update(self, step: int) -> None:
        """The decay ramps up, since otherwise a short run's average would stay near the random
        start."""
        decay = min(self._decay, (1 + step) / (10 + step))
        get_ema_multi_avg_fn(decay)(self._averages, self._sources, step)


def _floats(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
