"""The named models: the papers' as they describe them, and our compact one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from lipmodels.nets.compact import compact_trunk
from lipmodels.nets.config import COMPACT, ModelConfig
from lipmodels.nets.inverted import efficientnet_v2, mobilenet_v2
from lipmodels.nets.model import LipReader
from lipmodels.nets.resnet import resnet_18
from lipmodels.nets.shufflenet import shufflenet_v2
from lipmodels.setting_types import require_known

_TRUNKS: dict[str, Callable[[ModelConfig], nn.Sequential]] = {
    COMPACT: compact_trunk,
    "effnetv2-t": partial(
        efficientnet_v2, widths=(8, 16, 32, 56, 64, 112), depths=(1, 2, 2, 3, 5, 8)
    ),
    "effnetv2-m": partial(
        efficientnet_v2, widths=(16, 32, 48, 96, 112, 192), depths=(2, 3, 3, 4, 6, 9)
    ),
    "effnetv2-l": partial(
        efficientnet_v2, widths=(16, 32, 56, 104, 120, 208), depths=(2, 3, 3, 4, 6, 10)
    ),
    "shufflenet-0.5": partial(shufflenet_v2, widths=(48, 96, 192)),
    "shufflenet-1.0": partial(shufflenet_v2, widths=(116, 232, 464)),
    "mobilenetv2": partial(
        mobilenet_v2, widths=(16, 24, 32, 64, 96, 160, 320), depths=(1, 2, 3, 4, 3, 3, 1)
    ),
    "resnet18": resnet_18,
}


class Benchmark(NamedTuple):
    """What a model was measured on."""

    name: str
    classes: int
    size: int


LRW = Benchmark("LRW", 500, 88)
AVLETTERS = Benchmark("AVLetters", 26, 88)
DATABOX = Benchmark("Databox", 20, 112)

# Koumparoulis and Potamianos, "Accurate and Resource-Efficient Lipreading with EfficientNetV2
# and Transformers".
_EFFICIENT = ModelConfig(
    trunk="effnetv2-t",
    stem_kernel=(3, 5),
    stem_pool=False,
    norm_eps=1e-3,
    transformer=True,
    tcn="centred",
    tcn_width=463,
    tcn_dropout=0.2,
    dropout=0.3,
)
# "Chinese Lip-Reading Research Based on ShuffleNet and CBAM".
_MANDARIN = ModelConfig(
    trunk="shufflenet-0.5",
    stem_kernel=(5, 7),
    stem_pool=True,
    tcn="causal",
    tcn_width=256,
    tcn_dropout=0.5,
)
_RESNET = _MANDARIN.changed(trunk="resnet18", stem_channels=64)
# Ma et al. (2021), "Lip-reading with Densely Connected Temporal Convolutional Networks".
_DENSE = _RESNET.changed(activation="silu", tcn="dense", tcn_width=512, tcn_dropout=0.2)

_COMPACT = ModelConfig(
    trunk=COMPACT,
    stem_kernel=(3, 5),
    stem_pool=False,
    stem_channels=16,
    frame_positions=True,
    tcn="residual",
    tcn_width=128,
    tcn_dropout=0.0,
    max_pooling=True,
    dropout=0.1,
)

_BY_BENCHMARK = {
    AVLETTERS: {COMPACT: _COMPACT},
    LRW: {
        "effnetv2-t": _EFFICIENT,
        "effnetv2-m": _EFFICIENT.changed(trunk="effnetv2-m"),
        "effnetv2-l": _EFFICIENT.changed(trunk="effnetv2-l"),
        # The first paper's baseline, from Martinez et al. (2020).
        "resnet18-mstcn": _RESNET.changed(
            activation="prelu", tcn="multiscale", tcn_width=768, tcn_dropout=0.2
        ),
        "shufflenet-0.5-lrw": _EFFICIENT.changed(
            trunk="shufflenet-0.5", norm_eps=1e-5, transformer=False, tcn_width=256
        ),
        "resnet18-dctcn": _DENSE,
        "resnet18-dctcn-boundary": _DENSE.changed(word_boundaries=True),
    },
    DATABOX: {
        "shufflenet-1.0": _MANDARIN.changed(trunk="shufflenet-1.0"),
        "shufflenet-0.5": _MANDARIN,
        "shufflenet-0.5-cbam": _MANDARIN.changed(cbam=True),
        "mobilenetv2": _MANDARIN.changed(trunk="mobilenetv2", stem_channels=32),
        "resnet18": _RESNET,
    },
}
MODELS = {name: config for models in _BY_BENCHMARK.values() for name, config in models.items()}
BENCHMARKS = {name: benchmark for benchmark, models in _BY_BENCHMARK.items() for name in models}


def model_config(name: str, /, **changes: Any) -> ModelConfig:
    """A named model, or with `changes` a variant: `model_config("effnetv2-t", stem_pool=True)`."""
    require_known(name, MODELS, "model")
    return MODELS[name].changed(**changes)


def build(config: ModelConfig, num_classes: int) -> LipReader:
    return LipReader(config, _TRUNKS[config.trunk](config), num_classes)


def create(name: str, num_classes: int, **changes: Any) -> LipReader:
    """A fresh network: (B, 1, T, H, W) to logits. `changes` are fields of `ModelConfig`."""
    return build(model_config(name, **changes), num_classes)
