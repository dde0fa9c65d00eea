"""Runs side by side, as the papers tabulate them. `docs/compare.md` is the guide."""

from lipmodels.comparison.run import Comparison, compare

__all__ = ["Comparison", "compare"]
