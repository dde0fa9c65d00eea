"""What a model costs: parameters, multiply-accumulates and time."""

import time
from dataclasses import dataclass
from statistics import median

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.registry import build

FRAMES = 29
"""Of the clip that the papers count."""


@dataclass(frozen=True)
class Cost:
    parameters: int
    macs: int
    """Multiply-accumulates for one clip, in convolutions, linear layers and attention."""


def cost(config: ModelConfig, num_classes: int, size: int, frames: int = FRAMES) -> Cost:
    """Exact, and from shapes alone: no weight is made and no random number is drawn."""
    with torch.device("meta"):
        model = build(config, num_classes).eval()
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            model(torch.empty(1, 1, frames, size, size))
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return Cost(parameters, counter.get_total_flops() // 2)


def latency(
    config: ModelConfig, num_classes: int, size: int, frames: int = FRAMES, repeats: int = 7
) -> float:
    """Median seconds for one clip, in torch on one core of this machine."""
    with torch.random.fork_rng(devices=[]):
        model, clip = build(config, num_classes).eval(), torch.randn(1, 1, frames, size, size)
    threads, seconds = torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            for _ in range(1 + repeats):
                started = time.thread_time()  # other programs' work is left out
                model(clip)
                seconds.append(time.thread_time() - started)
    finally:
        torch.set_num_threads(threads)
    return median(seconds[1:])
