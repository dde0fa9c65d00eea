"""The whole network."""

import torch
from torch import Tensor, nn

from lipmodels.nets.config import TRUNK_FEATURES, ModelConfig, ModelError
from lipmodels.nets.layers import temporal_mean
from lipmodels.nets.stem import Stem
from lipmodels.nets.temporal import TransformerLayer, tcn_blocks


def real_frames(lengths: Tensor, frames: int) -> Tensor:
    """(B, T), true where a frame is not padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


class LipReader(nn.Module):
    def __init__(self, config: ModelConfig, trunk: nn.Sequential, num_classes: int) -> None:
        super().__init__()
        features = TRUNK_FEATURES[config.trunk]
        self.reads_boundaries = config.word_boundaries
        self.stem = Stem(config)
        self.trunk = trunk
        self.feature_norm = (
            nn.BatchNorm1d(features, affine=False) if config.feature_norm else nn.Identity()
        )
        self.transformer = (
            TransformerLayer(features, config.transformer_heads, config.transformer_dropout)
            if config.transformer
            else None
        )
        self.tcn = tcn_blocks(config, features + config.word_boundaries)
        self.classifier = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(config.clip_features, num_classes)
        )
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.momentum = config.norm_momentum
            if isinstance(layer, nn.BatchNorm2d):  # the stem's and the trunk's
                layer.eps = config.norm_eps

    def forward(
        self, clips: Tensor, lengths: Tensor | None = None, boundaries: Tensor | None = None
    ) -> Tensor:
        """Logits for (B, 1, T, H, W). With `lengths`, padding after a clip does not change them.

        `boundaries` is (B, T), 1 on the word's frames. It needs `word_boundaries`.
        """
        batch, _, frames = clips.shape[:3]
        real = None if lengths is None else real_frames(lengths, frames)
        clips = clips[:, 0] if real is None else clips[:, 0] * real[:, :, None, None]
        steps = self.feature_norm(self.trunk(self.stem(clips))).unflatten(0, (batch, frames))
        if self.transformer is not None:
            steps = self.transformer(steps, real)
        steps = steps.transpose(1, 2)
        if self.reads_boundaries:
            if boundaries is None:
                raise ModelError("This model needs `boundaries`: (B, T), 1 on the word's frames.")
            steps = torch.cat([steps, boundaries[:, None].to(steps.dtype)], dim=1)
        for block in self.tcn:
            steps = block(steps, real)
        return self.classifier(temporal_mean(steps, real))


def call(
    network: nn.Module, clips: Tensor, lengths: Tensor | None, boundaries: Tensor | None
) -> Tensor:
    """A user's network takes no boundaries, so they are passed only where there are some."""
    return network(clips, lengths) if boundaries is None else network(clips, lengths, boundaries)
