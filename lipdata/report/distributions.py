"""A histogram of each quality number, with the limit that raises its flag."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.arrays import Floats, Mask
from lipdata.report.ranking import measure
from lipdata.roi.flags import CHECKS, Check

_BINS = 32
MEANINGS = {check.measure: check.meaning for check in CHECKS}


class Bar(NamedTuple):
    start: float
    clips: int
    flagged: int


@dataclass(frozen=True)
class Distribution:
    check: Check
    bars: list[Bar]
    """Empty if every clip has the same, acceptable value."""
    low: float
    high: float
    median: float
    limits: dict[float, float]
    """Where each limit is drawn, from 0 to 1."""
    flagged: int


def distributions(table: pa.Table) -> list[Distribution]:
    """Of the measures that were taken, those that flag the most clips first."""
    flags = table["flags"].combine_chunks()
    names, owners = pc.list_flatten(flags), pc.list_parent_indices(flags)
    found = []
    for check in CHECKS:
        values = measure(table, check)
        flagged = np.zeros(len(table), bool)
        flagged[owners.filter(pc.equal(names, check.flag)).to_numpy()] = True
        if (taken := np.isfinite(values)).any():
            found.append(_distribution(check, values[taken], flagged[taken]))
    return sorted(found, key=lambda distribution: -distribution.flagged)


def _distribution(check: Check, values: Floats, flagged: Mask) -> Distribution:
    limits = [limit for limit in (check.least, check.most) if np.isfinite(limit)]
    everything = np.append(values, limits)
    low, high = everything.min(), everything.max()
    if high - low < _BINS and (everything % 1 == 0).all():
        edges = np.arange(low - 0.5, high + 1)
        starts = edges + 0.5
        lines = [limit + (0.5 if limit == check.most else -0.5) for limit in limits]
    else:
        starts = edges = np.linspace(low, high, _BINS + 1)
        lines = limits
    clips, doubtful = (np.histogram(part, edges)[0].tolist() for part in (values, values[flagged]))
    bars = list(map(Bar, starts.tolist(), clips, doubtful))
    return Distribution(
        check,
        bars if np.ptp(values) or flagged.any() else [],
        low,
        high,
        float(np.median(values)),
        dict(zip(limits, (lines - edges[0]) / np.ptp(edges), strict=True)),
        int(flagged.sum()),
    )
