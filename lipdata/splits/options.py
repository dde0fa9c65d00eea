"""What a user may ask of a split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from lipdata.errors import OptionError
from lipdata.store.split_files import MAX_FOLDS, Provenance, Scheme, Way

DEFAULT_RATIOS = (8, 1, 1)


@dataclass(frozen=True)
class SplitOptions:
    """How to divide the clips. What is left out keeps its stored value, or else its default."""

    ratios: Sequence[float] | None = None
    """The shares of train and test, or of train, val and test. The default is 8:1:1."""
    folds: int | None = None
    leave_one_out: bool = False
    by: Way | None = None
    """`speaker`, the default; `clip`; or `span`, which may divide a recording."""
    seed: int | None = None
    balance: str | None = None
    """A column of the roster, such as `sex`, of which each side gets its share."""

    def __post_init__(self) -> None:
        if (self.ratios is not None) + (self.folds is not None) + self.leave_one_out > 1:
            raise OptionError("Give only one of --ratios, --folds and --leave-one-speaker-out.")
        ratios = DEFAULT_RATIOS if self.ratios is None else self.ratios
        if len(ratios) not in (2, 3) or not all(1e-6 <= ratio <= 1e9 for ratio in ratios):
            raise OptionError("--ratios takes two or three positive numbers, as 8:2 or 8:1:1.")
        if self.folds is not None and not 2 <= self.folds <= MAX_FOLDS:
            raise OptionError(f"--folds takes a number from 2 to {MAX_FOLDS}.")
        if self.by not in (None, *get_args(Way)):
            raise OptionError(f"--by takes one of {', '.join(get_args(Way))}, not {self.by!r}.")
        if self.leave_one_out and self.by not in (None, "speaker"):
            raise OptionError("--leave-one-speaker-out is always by speaker. Leave out --by.")
        if self.leave_one_out and self.balance:
            raise OptionError("A fold of one speaker cannot be balanced. Leave out --balance.")
        if self.leave_one_out and self.seed is not None:
            raise OptionError("--leave-one-speaker-out leaves nothing to chance. Leave out --seed.")
        if self.seed is not None and self.seed < 0:
            raise OptionError("--seed cannot be negative.")

    @property
    def scheme(self) -> Scheme | None:
        if self.leave_one_out:
            return "leave_one_out"
        return "ratios" if self.ratios else "folds" if self.folds else None

    def applied_to(self, stored: Provenance) -> Provenance:
        seed = stored.seed if self.seed is None else self.seed
        balance = self.balance.strip().casefold() if self.balance else stored.balance
        asked = replace(stored, by=self.by or stored.by, seed=seed, balance=balance)
        if self.scheme is None or self.scheme == stored.scheme == "leave_one_out":
            return asked
        ratios = tuple(self.ratios or ())
        if len(ratios) == len(stored.ratios) and _in_proportion(ratios, stored.ratios):
            ratios = stored.ratios
        return replace(asked, scheme=self.scheme, ratios=ratios, folds=self.folds or 0)


def _in_proportion(ratios: Sequence[float], others: Sequence[float]) -> bool:
    pairs = zip(ratios, others, strict=True)
    return all(math.isclose(one / sum(ratios), other / sum(others)) for one, other in pairs)
