"""The registry as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.cost import FRAMES, cost, latency
from lipmodels.nets.registry import BENCHMARKS, MODELS, build, model_config


@dataclass(frozen=True)
class ModelSummary:
    name: str
    classes: int
    size: int
    frames: int
    parameters: int
    macs: int
    latency: float | None
    """Seconds for one clip on one core, if it was timed."""
    config: ModelConfig


def list_models(
    names: Sequence[str] = (),
    changes: dict[str, Any] | None = None,
    *,
    classes: int | None = None,
    size: int | None = None,
    frames: int = FRAMES,
    timed: bool = False,
) -> list[ModelSummary]:
    """The cost of the named models, or of all. `classes` and `size` default to each paper's."""
    configs = {name: model_config(name, **changes or {}) for name in names or MODELS}
    summaries = []
    for name, config in configs.items():
        task = classes or BENCHMARKS[name].classes, size or BENCHMARKS[name].size, frames
        counted = cost(config, *task)
        seconds = latency(partial(build, config), *task) if timed else None
        summaries.append(
            ModelSummary(name, *task, counted.parameters, counted.macs, seconds, config)
        )
    return summaries
