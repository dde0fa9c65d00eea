"""The network that a run starts with."""

import torch
from torch import Tensor, nn

from lipmodels.nets.cost import sample_logits
from lipmodels.nets.custom import Builder
from lipmodels.runs import Run
from lipmodels.setting_types import ModelError
from lipmodels.training.pretrained import Pretrained


def starting_network(run: Run, builder: Builder, pretrained: Pretrained | None) -> nn.Module:
    torch.manual_seed(run.recipe.seed)
    network = _built(run, builder, len(run.labels))
    if pretrained:
        pretrained.load_into(network, run, _by_class(run, builder, network))
    return network


def _built(run: Run, builder: Builder, classes: int) -> nn.Module:
    """Build the network. A user's is tried on one clip, which also initialises its lazy layers."""
    network = builder(classes)
    if run.config:
        return network
    size, frames = run.clip_shape
    call = f"{run.model}, called with clips (1, 1, {frames}, {size}, {size}) and lengths None,"
    try:
        with torch.no_grad():
            logits = sample_logits(network.eval(), size, frames)
    except (TypeError, RuntimeError) as error:
        raise ModelError(f"{call} failed: {error}") from error
    if not isinstance(logits, Tensor) or logits.shape != (1, classes):
        found = tuple(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise ModelError(f"{call} must return logits (1, {classes}), not {found}.")
    return network.train()


def _by_class(run: Run, builder: Builder, network: nn.Module) -> set[str]:
    """The classifier's tensors. In a user's network, they are those that grow with the classes."""
    own = network.state_dict()
    if run.config:
        return {name for name in own if name.startswith("classifier.")}
    wider = _built(run, builder, len(run.labels) + 1).state_dict()
    return {name for name in own if name in wider and own[name].shape != wider[name].shape}
