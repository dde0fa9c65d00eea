"""The vector that a network's classifier reads, for any network that ends in a linear layer."""

import math

from torch import Tensor, nn


class ClassifierInput:
    """Notes what the last linear layer with an output for each word is given.

    Features wider than `greatest_width` count as absent.
    """

    def __init__(self, network: nn.Module, words: int, greatest_width: float = math.inf) -> None:
        linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
        heads = [layer for layer in linear if layer.out_features == words]
        width = heads[-1].weight.shape[1] if heads else 0
        self.width = width if width <= greatest_width else 0
        self._latest: Tensor | None = None
        if self.width:
            heads[-1].register_forward_pre_hook(self._note)

    def _note(self, _layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._latest = inputs[0] if inputs else None

    def take(self, logits: Tensor) -> Tensor | None:
        """The features behind the latest `logits`. None unless they are one vector a clip."""
        latest, self._latest = self._latest, None
        return (
            latest if latest is not None and latest.shape == (logits.shape[0], self.width) else None
        )
