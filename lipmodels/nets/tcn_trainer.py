"""The networks of the field's TCN trainer: recognising one by its tensors, and renaming those.

That trainer is mpc001/Lipreading_using_Temporal_Convolutional_Networks.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from lipmodels.nets.config import (
    AUTO,
    DENSE_DILATIONS,
    MULTISCALE_KERNELS,
    TCN_KINDS,
    TRUNK_FEATURES,
)

STEM = "frontend3D.0.weight"
CLASSIFIER = "tcn.tcn_output.weight"
_STEM_PRELU = "frontend3D.2.weight"
_SHUFFLENET_ENDING = "trunk.1.0.weight"
_SHUFFLENETS = {192: "shufflenet-0.5", 464: "shufflenet-1.0"}
"""The trunk's name, by the number of channels in its last stage."""
_FIRST_CONVOLUTIONS = {
    "centred": "tcn.tcn_trunk.network.0.net.0.weight",
    "multiscale": "tcn.mb_ms_tcn.network.0.cbcr0_0.conv.weight",
    "dense": "tcn.tcn_trunk.features.transition0.conv.weight",
}
_DENSE_SHORTCUT = "tcn.tcn_trunk.features.denseblock1.denselayer1.downsample.weight"
_ALIAS = re.compile(r"tcn\.tcn_trunk\.network\.\d+\.(conv|batchnorm|relu)[12]\.")
"""The plain TCN lists these layers twice. Its own loader ends up with those under `net`."""
_DENSE_BLOCK = 1 + len(DENSE_DILATIONS)
_DENSE = r"tcn\.tcn_trunk\.features\."

_RESNET_BLOCK = {
    "conv1": "branch.0.0",
    "bn1": "branch.0.1",
    "relu1": "branch.0.2",
    "conv2": "branch.1.0",
    "bn2": "branch.1.1",
    "relu2": "activation",
    "downsample.0": "shortcut.0",
    "downsample.1": "shortcut.1",
}
_SHUFFLENET_UNIT = {
    **{f"banch1.{place}": f"side.{place // 2}.{place % 2}" for place in range(4)},
    **{
        f"banch2.{old}": f"branch.{new // 2}.{new % 2}"
        for new, old in enumerate((0, 1, 3, 4, 5, 6))
    },
}
_TCN_BLOCK = {
    **{f"net.{old}": f"units.{new // 3}.{new % 3}" for new, old in enumerate((0, 1, 3, 5, 6, 8))},
    **{
        f"cbcr{unit}_{scale}.{layer}": f"units.{unit}.0.{scale}.{place}"
        for unit in range(2)
        for scale in range(len(MULTISCALE_KERNELS))
        for place, layer in enumerate(("conv", "batchnorm", "non_lin"))
    },
    "downsample": "shortcut",
    "relu": "activation",
    "relu_final": "activation",
}
_DENSE_LAYER = {
    **{
        f"cbcr{stage}_{scale}.net.{old}": f"{branches}.{scale}.{new}"
        for stage, branches in enumerate(("first", "second"))
        for scale in range(len(MULTISCALE_KERNELS))
        for new, old in enumerate((0, 1, 3))
    },
    **{
        f"cbcr0_se_{scale}.fc.{place}": f"gates.{scale}.{place}"
        for scale in range(len(MULTISCALE_KERNELS))
        for place in (0, 2)
    },
    "downsample": "shortcut",
    "relu_final": "activation",
}
_TRANSITION = {"conv": 0, "norm": 1, "prelu": 2}

_LAYERS: dict[str, Callable[..., str]] = {
    r"frontend3D\.(\d)": lambda place: f"stem.layers.{place}",
    r"trunk\.layer(\d)\.(\d)\.(.+)": lambda stage, block, layer: (
        f"trunk.{2 * (int(stage) - 1) + int(block)}.{_RESNET_BLOCK.get(layer)}"
    ),
    r"trunk\.0\.(\d+)\.(.+)": lambda unit, layer: f"trunk.{unit}.{_SHUFFLENET_UNIT.get(layer)}",
    r"trunk\.1\.(\d)": lambda place: f"trunk.16.{place}",
    r"tcn\.\w+\.network\.(\d)\.(.+)": lambda block, layer: f"tcn.{block}.{_TCN_BLOCK.get(layer)}",
    _DENSE + r"transition(\d)\.(.+)": lambda block, layer: (
        f"tcn.{_DENSE_BLOCK * int(block)}.{_TRANSITION.get(layer)}"
    ),
    _DENSE + r"denseblock(\d)\.denselayer(\d)\.(.+)": lambda block, place, layer: (
        f"tcn.{_DENSE_BLOCK * (int(block) - 1) + int(place)}.{_DENSE_LAYER.get(layer)}"
    ),
    _DENSE + "norm5": lambda: "tcn.16.0",
    r"tcn\.tcn_output": lambda: "classifier.1",
}


def recognise(tensors: Mapping[str, Tensor], plain_activation: str) -> tuple[str, dict[str, Any]]:
    """The nearest of our models, and its settings. Raises `LookupError` if there is none.

    ReLU and SiLU leave no tensors, so `plain_activation` says which a network without PReLU has.
    """
    activation = "prelu" if _STEM_PRELU in tensors else plain_activation
    tcn = [kind for kind, name in _FIRST_CONVOLUTIONS.items() if name in tensors].pop()
    first = tensors[_FIRST_CONVOLUTIONS[tcn]]
    if STEM not in tensors:  # The audio models have none.
        raise KeyError(STEM)
    is_shufflenet = _SHUFFLENET_ENDING in tensors
    trunk = _SHUFFLENETS[tensors[_SHUFFLENET_ENDING].shape[1]] if is_shufflenet else "resnet18"
    settings = {
        "tcn": tcn,
        "tcn_width": len(first) * (len(MULTISCALE_KERNELS) if tcn == "multiscale" else 1),
        "tcn_dropout": 0.2,
        "activation": "relu" if is_shufflenet else activation,
        "stem_activation": activation if is_shufflenet else AUTO,
        "tcn_activation": AUTO if activation == TCN_KINDS[tcn] else activation,
        "word_boundaries": first.shape[1] == TRUNK_FEATURES[trunk] + 1,
    }
    if tcn == "dense":
        settings["tcn_growth"] = len(tensors[_DENSE_SHORTCUT])
    if is_shufflenet or tcn == "centred":
        return trunk, settings
    dense = "resnet18-dctcn" + ("-boundary" if settings["word_boundaries"] else "")
    return dense if tcn == "dense" else "resnet18-mstcn", settings


def our_names(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    """Our name for each tensor. An unknown tensor gets a name that none of our networks has."""
    return {name: _renamed(name) for name in tensors if not _ALIAS.match(name)}


def _renamed(name: str) -> str:
    layer, _, tensor = name.rpartition(".")
    for pattern, rename in _LAYERS.items():
        if match := re.fullmatch(pattern, layer):
            return f"{rename(*match.groups())}.{tensor}"
    return f"unknown.{name}"
