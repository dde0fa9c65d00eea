"""Checkpoints in the form of the field's TCN trainer, with made-up weights."""

import numpy as np
import torch
from torch.nn import functional

CLIP = np.random.RandomState(1).randint(0, 256, (29, 88, 88)).astype(np.uint8)


def drawn(random, name, shape):
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    if len(shape) > 1:
        values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
    elif name.endswith(("weight", "running_var")):
        values = random.uniform(0.5, 1.5, shape)
    else:
        values = 0.1 * random.standard_normal(shape)
    return torch.from_numpy(values).float()


class OlderResNet:
    """ResNet-18 and a narrow MS-TCN with PReLU, in plain functions. It draws each tensor as it
    needs it, so one call gives both a checkpoint and that checkpoint's logits."""

    def __init__(self):
        self.tensors, self._random = {}, np.random.RandomState(0)

    def __call__(self, frames, classes):
        maps = ((frames / 255 - 0.421) / 0.165)[None, None]
        weight = self._new("frontend3D.0.weight", 64, 1, 5, 7, 7)
        maps = self._norm(
            "frontend3D.1", functional.conv3d(maps, weight, None, (1, 2, 2), (2, 3, 3))
        )
        maps = functional.max_pool2d(self._prelu("frontend3D.2", maps)[0].transpose(0, 1), 3, 2, 1)
        for stage, width in enumerate((64, 128, 256, 512), 1):
            for block in range(2):
                maps = self._basic_block(f"trunk.layer{stage}.{block}", maps, width)
        steps = maps.mean(dim=(2, 3)).T[None]
        for block in range(4):
            steps = self._tcn_block(f"tcn.mb_ms_tcn.network.{block}", steps, 2**block)
        weight = self._new("tcn.tcn_output.weight", classes, 12)
        return functional.linear(
            steps.mean(dim=2), weight, self._new("tcn.tcn_output.bias", classes)
        )

    def _basic_block(self, name, maps, width):
        def convolved(convolution, norm, inputs, kernel):
            weight = self._new(
                f"{name}.{convolution}.weight", width, inputs.shape[1], kernel, kernel
            )
            outputs = functional.conv2d(inputs, weight, None, width // inputs.shape[1], kernel // 2)
            return self._norm(f"{name}.{norm}", outputs)

        hidden = self._prelu(f"{name}.relu1", convolved("conv1", "bn1", maps, 3))
        if maps.shape[1] != width:
            maps = convolved("downsample.0", "downsample.1", maps, 1)
        return self._prelu(f"{name}.relu2", convolved("conv2", "bn2", hidden, 3) + maps)

    def _tcn_block(self, name, steps, dilation):
        def convolved(layer, inputs, width, kernel):
            weight = self._new(f"{layer}.weight", width, inputs.shape[1], kernel)
            bias = self._new(f"{layer}.bias", width)
            return functional.conv1d(inputs, weight, bias, 1, "same", dilation)

        def branch(layer, inputs, kernel):
            outputs = self._norm(
                f"{layer}.batchnorm", convolved(f"{layer}.conv", inputs, 4, kernel)
            )
            return self._prelu(f"{layer}.non_lin", outputs)

        hidden = steps
        for unit in range(2):
            branches = [branch(f"{name}.cbcr{unit}_{n}", hidden, 3 + 2 * n) for n in range(3)]
            hidden = torch.cat(branches, dim=1)
        shortcut = convolved(f"{name}.downsample", steps, 12, 1)
        return self._prelu(f"{name}.relu_final", hidden + shortcut)

    def _new(self, name, *shape):
        return self.tensors.setdefault(name, drawn(self._random, name, shape))

    def _norm(self, name, maps):
        parts = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(
            maps, *(self._new(f"{name}.{p}", maps.shape[1]) for p in parts)
        )

    def _prelu(self, name, maps):
        return functional.prelu(maps, self._new(f"{name}.weight", maps.shape[1]))
