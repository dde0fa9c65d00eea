"""What a model costs: parameters, multiply-accumulates and time."""

import time
from dataclasses import dataclass
from statistics import median

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.custom import Builder
from lipmodels.nets.model import LipReader, call
from lipmodels.nets.registry import build

FRAMES = 29
"""The length of the clip for which the papers give costs."""


@dataclass(frozen=True)
class Cost:
    parameters: int
    macs: int
    """Multiply-accumulates for one clip, in convolutions, linear layers and attention."""


def cost(config: ModelConfig, num_classes: int, size: int, frames: int = FRAMES) -> Cost:
    """Count exactly, from shapes alone, without making weights or drawing random numbers."""
    with torch.device("meta"):
        return network_cost(build(config, num_classes).eval(), size, frames)


def network_cost(network: nn.Module, size: int, frames: int) -> Cost:
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        sample_logits(network, size, frames)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Cost(parameters, counter.get_total_flops() // 2)


def sample_logits(network: nn.Module, size: int, frames: int) -> Tensor:
    """The network's logits for one made-up clip."""
    clip = torch.linspace(-1, 1, frames * size * size).view(1, 1, frames, size, size)
    return call(network, clip, None, torch.ones(1, frames) if type(network) is LipReader else None)


def latency(
    make: Builder, num_classes: int, size: int, frames: int = FRAMES, repeats: int = 7
) -> float:
    """Median seconds for one clip, in torch on one core of this machine."""
    with torch.random.fork_rng(devices=[]):
        model = make(num_classes).eval()
    threads, seconds = torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            for _ in range(1 + repeats):
                started = time.thread_time()  # This leaves out other programs' work.
                sample_logits(model, size, frames)
                seconds.append(time.thread_time() - started)
    finally:
        torch.set_num_threads(threads)
    return median(seconds[1:])
