"""Which clips train a model and which watch its progress. A test split is never touched."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lipdata.errors import DatasetError
from lipdata.store.dataset import Dataset

_SHARE = 0.1
_MOST_SHARE = 0.5


class Parts(NamedTuple):
    train: Dataset
    validation: Dataset
    method: str
    """In words, for the user and for the run's record."""


def choose_parts(data: Dataset, seed: int) -> Parts:
    pool = data.split("train") if data.splits else data
    unassigned = data.column("split").count(None) if data.splits else 0
    left_out = f"; {unassigned} clips that have no split are left out" if unassigned else ""
    if "val" in data.splits:
        return Parts(pool, data.split("val"), f"the dataset's val split{left_out}")
    labels, speakers, recordings = (pool.column(name) for name in ("label", "speaker", "content"))
    reason = "speakers are not all known" if None in speakers else "there are too few speakers"
    dependent = f"since {reason}, so scores on it are speaker-dependent"
    for groups, method in (
        ([] if None in speakers else speakers, "held out by speaker"),
        (recordings, f"held out by recording {dependent}"),
        (list(zip(recordings, pool.column("start"), strict=True)), f"held out by clip {dependent}"),
    ):
        if held := _hold_out(groups, labels, seed):
            rest = [position for position in range(len(pool)) if position not in held]
            return Parts(pool.take(rest), pool.take(sorted(held)), method + left_out)
    raise DatasetError(
        f"{data.path} has too few different clips to hold any out: {len(pool)}. "
        "Training needs at least two of some word."
    )


def _hold_out(groups: Sequence[Hashable], labels: list[str], seed: int) -> set[int]:
    """Whole groups, until each word has its share, leaving every word something to train on."""
    members = defaultdict(list)
    for position, group in enumerate(groups):
        members[group].append(position)
    candidates = list(members.values())
    random.Random(seed).shuffle(candidates)
    totals, taken = Counter(labels), Counter[str]()
    held: set[int] = set()
    for positions in candidates:
        words = Counter(labels[position] for position in positions)
        wanted = sum(count for word, count in words.items() if taken[word] < _SHARE * totals[word])
        spare = all(taken[word] + count < totals[word] for word, count in words.items())
        if (
            spare
            and 2 * wanted > len(positions)
            and len(held) + len(positions) <= _MOST_SHARE * len(labels)
        ):
            held.update(positions)
            taken += words
    return held
