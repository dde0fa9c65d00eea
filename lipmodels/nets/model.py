"""The whole network."""

import torch
from torch import Tensor, nn

from lipmodels.nets.compact import MotionStem
from lipmodels.nets.config import COMPACT, TRUNK_FEATURES, ModelConfig
from lipmodels.nets.layers import temporal_max, temporal_mean
from lipmodels.nets.stem import Stem
from lipmodels.nets.temporal import FramePositions, TransformerLayer, tcn_blocks
from lipmodels.setting_types import ModelError


def real_frames(lengths: Tensor, frames: int) -> Tensor:
    """(B, T), true where a frame is not padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


class LipReader(nn.Module):
    def __init__(self, config: ModelConfig, trunk: nn.Sequential, num_classes: int) -> None:
        super().__init__()
        features = TRUNK_FEATURES[config.trunk]
        self.reads_boundaries = config.word_boundaries
        self.step_features = config.step_features
        self._pools = [temporal_mean, temporal_max] if config.max_pooling else [temporal_mean]
        self.stem = MotionStem(config) if config.trunk == COMPACT else Stem(config)
        self.trunk = trunk
        self.feature_norm = (
            nn.BatchNorm1d(features, affine=False) if config.feature_norm else nn.Identity()
        )
        self.positions = FramePositions(features) if config.frame_positions else None
        self.transformer = (
            TransformerLayer(features, config.transformer_heads, config.transformer_dropout)
            if config.transformer
            else None
        )
        self.tcn = tcn_blocks(config, features + config.word_boundaries)
        self.classifier = nn.Sequential(
            nn.Dropout(config.dropout),
            nn.Linear(len(self._pools) * config.step_features, num_classes),
        )
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.momentum = config.norm_momentum
            if isinstance(layer, nn.BatchNorm2d):  # Only the stem and the trunk have these.
                layer.eps = config.norm_eps

    def forward(
        self, clips: Tensor, lengths: Tensor | None = None, boundaries: Tensor | None = None
    ) -> Tensor:
        """Logits for (B, 1, T, H, W). With `lengths`, padding after a clip does not change them.

        `boundaries` is (B, T), 1 on the word's frames. It needs `word_boundaries`.
        """
        return self.classify(*self.steps(clips, lengths, boundaries))

    def steps(
        self, clips: Tensor, lengths: Tensor | None, boundaries: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """The TCN's output (B, channels, T), and which of its frames are not padding."""
        batch, _, frames = clips.shape[:3]
        real = None if lengths is None else real_frames(lengths, frames)
        features = self.feature_norm(self.trunk(self.stem(clips[:, 0], real)))
        steps = features.unflatten(0, (batch, frames))
        if self.positions is not None:
            steps = self.positions(steps, lengths)
        if self.transformer is not None:
            steps = self.transformer(steps, real)
        steps = steps.transpose(1, 2)
        if self.reads_boundaries:
            if boundaries is None:
                raise ModelError("This model needs `boundaries`: (B, T), 1 on the word's frames.")
            steps = torch.cat([steps, boundaries[:, None].to(steps.dtype)], dim=1)
        for block in self.tcn:
            steps = block(steps, real)
        return steps, real

    def classify(self, steps: Tensor, real: Tensor | None) -> Tensor:
        return self.classifier(torch.cat([pool(steps, real) for pool in self._pools], dim=1))


def call(
    network: nn.Module, clips: Tensor, lengths: Tensor | None, boundaries: Tensor | None
) -> Tensor:
    """Call any network. A user's takes no boundaries, so they are passed only if there are some."""
    return network(clips, lengths) if boundaries is None else network(clips, lengths, boundaries)
