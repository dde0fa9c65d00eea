"""Which clips each rank takes at each step. It follows from the seed and the step alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipmodels.loading import Positions


class Pass(NamedTuple):
    """One forward and backward pass of one rank."""

    positions: Positions
    counted: int
    """Only the first so many clips count. The rest repeat others, so that all passes have one
    shape and no rank is ever idle."""
    weight: float
    """The weight of each counted clip's loss, so that the ranks' mean gradient is the batch's."""


@dataclass(frozen=True)
class Sampler:
    clips: int
    batch_size: int
    seed: int
    rank: int = 0
    ranks: int = 1
    accumulate: int = 1

    @property
    def steps(self) -> int:
        """The steps in an epoch. Batches are of near-equal size, so that none is a small
        remainder."""
        return -(-self.clips // self.batch_size)

    @property
    def pass_size(self) -> int:
        largest_batch = -(-self.clips // self.steps)
        return max(2, -(-largest_batch // (self.ranks * self.accumulate)))

    def epoch(self, number: int) -> list[list[Pass]]:
        """This rank's passes, step by step. The batches do not depend on the number of ranks."""
        order = np.random.default_rng([self.seed, number]).permutation(self.clips)
        return [self._passes(batch) for batch in np.array_split(order, self.steps)]

    def _passes(self, batch: Positions) -> list[Pass]:
        shares = self.ranks * self.accumulate
        return [
            Pass(
                np.resize(np.concatenate([own := batch[share::shares], batch]), self.pass_size),
                len(own),
                self.ranks / len(batch),
            )
            for share in range(self.rank, shares, self.ranks)
        ]
