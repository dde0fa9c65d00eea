"""The search for copies, which takes long enough to need a thread of its own."""

import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipdata.dedup.duplicates import find_duplicates
from lipdata.splits.clips import Clips
from lipdata.splits.grouping import connected, members
from lipdata.store.dataset import Dataset

_FIRST_PAIRS = 1000
_PATIENCE = 1
"""Seconds for which a request waits, before it tells the page to ask again."""


class Copies(NamedTuple):
    others: dict[str, dict[str, bool]]
    """For each id, the clips like it, and whether each is surely a copy. Groups stay together."""
    obstacle: str | None
    """Why some clips were not searched."""
    goes_on: bool


class CopySearch:
    """It starts when its result is first asked for, and runs once.

    In a large dataset the likeliest pairs give a first result, which the whole search replaces.
    """

    def __init__(self, dataset: Path) -> None:
        self._dataset = dataset
        self._unstarted = threading.Lock()
        self._has_answer = threading.Event()
        self._found: Copies | None = None
        self._error: Exception | None = None

    def result(self) -> Copies | None:
        """None until there is a first result."""
        if self._unstarted.acquire(blocking=False):
            # An executor's thread would keep Ctrl+C waiting until the search ends.
            threading.Thread(target=self._run, daemon=True).start()
        self._has_answer.wait(_PATIENCE)
        if self._error:
            raise self._error
        return self._found

    def known(self, clip_id: str) -> dict[str, bool]:
        """The clips like this one, if a search has found any."""
        return self._found.others.get(clip_id, {}) if self._found else {}

    def _run(self) -> None:
        try:
            data = Dataset(self._dataset, warn=False)
            for most_pairs in (_FIRST_PAIRS, None) if len(data) > _FIRST_PAIRS else (None,):
                self._found = _search(data, most_pairs)
                self._has_answer.set()
        except Exception as error:  # noqa: BLE001 (the request that asks for the result raises it)
            self._error = error
            self._has_answer.set()


def _search(data: Dataset, most_pairs: int | None) -> Copies:
    if not data:
        return Copies({}, None, goes_on=False)
    found, ids = find_duplicates(Clips(data), most_pairs=most_pairs), data.column("id")
    takes = connected(len(ids), found.same)
    pairs = np.concatenate([found.same, found.suspected])
    others = {
        ids[row]: {ids[other]: bool(takes[other] == takes[row]) for other in rows if other != row}
        for rows in members(connected(len(ids), pairs), np.unique(pairs))
        for row in rows
    }
    return Copies(others, found.obstacle, goes_on=most_pairs is not None)
