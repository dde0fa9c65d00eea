"""Which clips a person should see first, when a page cannot show them all."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.arrays import Floats
from lipdata.roi.flags import CHECKS, Check
from lipdata.store.columns import Numbers
from lipdata.store.index import tuples
from lipdata.store.reviews import ACCEPTED

_MOST_SEVERITY = 3
"""One extreme number should not outweigh all the others."""


class Ranking(NamedTuple):
    """Positions in the dataset."""

    worst_first: list[int]
    """Every clip, also those that were not asked for."""
    examples: list[int]
    """The worst clip of each word, speaker, split and flag, so that no filter comes up empty."""
    others: list[int]
    """Flagged clips, worst first, and then the speakers in turn, each with another word."""


def by_doubt(table: pa.Table) -> Numbers:
    """Positions, worst first. A clip that a reviewer has accepted ranks as a flawless one."""
    severity = np.square([_severity(check, measure(table, check)) for check in CHECKS]).sum(axis=0)
    flag_counts = pc.list_value_length(table["flags"]).to_numpy()
    is_open = pc.not_equal(table["review"], ACCEPTED).fill_null(True).to_numpy()
    return np.lexsort((-severity * is_open, -flag_counts * is_open))


def rank(table: pa.Table, among: Sequence[int]) -> Ranking:
    """`table` has the columns label, speaker, split, flags, review and quality."""
    order = by_doubt(table)
    worst_first = order.tolist()
    columns = ("label", "speaker", "split", "flags", "review")
    rows = tuples(table.select(columns).take(order), columns)
    seen: set[Hashable] = set()
    takes: Counter[Hashable] = Counter()
    words: Counter[Hashable] = Counter()
    examples, turns = [], {}
    wanted = set(among)
    for position, (label, speaker, split, flags, review) in zip(worst_first, rows, strict=True):
        if position not in wanted:
            continue
        take = takes[speaker, label] = takes[speaker, label] + 1
        words[speaker, take] += 1
        groups = [*enumerate((label, speaker, split)), *(flags or [None])]
        if seen.issuperset(groups):
            is_doubtful = flags and review != ACCEPTED
            turns[position] = (0, 0) if is_doubtful else (take, words[speaker, take])
        else:
            seen.update(groups)
            examples.append(position)
    return Ranking(worst_first, examples, sorted(turns, key=turns.__getitem__))


def measure(table: pa.Table, check: Check) -> Floats:
    """One quality number for every clip; NaN where it was not taken."""
    return pc.struct_field(table["quality"], check.measure).cast(pa.float64()).to_numpy()


def _severity(check: Check, values: Floats) -> Floats:
    """0 is ideal and 1 is at the limit. If the limit is 0, the value itself is used."""
    if check.least > 0:
        severity = check.least / np.maximum(values, check.least / _MOST_SEVERITY)
    else:
        severity = np.minimum(np.abs(values) / (check.most or 1), _MOST_SEVERITY)
    return np.nan_to_num(severity)
