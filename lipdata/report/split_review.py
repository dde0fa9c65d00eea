"""The dataset's splits, and what `validate` finds in the one in use, cut down to fit a page."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from lipdata.splits.findings import Finding, NotChecked
from lipdata.splits.overview import Overview, describe_splits
from lipdata.splits.validation import validate
from lipdata.store.dataset import Dataset

MAX_OF_A_KIND = 40
_SIDE_BY_SIDE = 4
_PICTURED_KINDS = ("duplicate", "conflicting_labels", "overlap")


class Shown(NamedTuple):
    finding: Finding
    pictured: list[int]
    """Positions of the clips to play side by side."""


class Kind(NamedTuple):
    name: str
    is_leak: bool
    found: int
    shown: list[Shown]


@dataclass(frozen=True)
class SplitReview:
    name: str | None
    """Of the split that was checked."""
    overviews: list[Overview]
    kinds: list[Kind]
    checked: list[str]
    not_checked: list[NotChecked]

    @property
    def leaks(self) -> int:
        return sum(kind.found for kind in self.kinds if kind.is_leak)

    @property
    def cited(self) -> list[int]:
        return [clip for kind in self.kinds for shown in kind.shown for clip in shown.pictured]


def review_splits(data: Dataset) -> SplitReview:
    if not data:
        return SplitReview(None, [], [], [], [])
    validation = validate(data)
    by_kind: defaultdict[tuple[str, bool], list[Finding]] = defaultdict(list)
    for finding in validation.findings:
        by_kind[finding.kind, finding.is_leak].append(finding)
    pictures = _Pictures(data)
    kinds = [
        Kind(*kind, len(found), [Shown(one, pictures.of(one)) for one in found[:MAX_OF_A_KIND]])
        for kind, found in by_kind.items()
    ]
    return SplitReview(
        data.split_name, describe_splits(data), kinds, validation.checked, validation.not_checked
    )


class _Pictures:
    def __init__(self, data: Dataset) -> None:
        self._positions = {clip: position for position, clip in enumerate(data.column("id"))}
        self._sides, self._labels = data.column("split"), data.column("label")

    def of(self, finding: Finding) -> list[int]:
        """Of many copies, those that differ in side or label come first: they are the point."""
        if finding.kind not in _PICTURED_KINDS:
            return []
        clips = [self._positions[clip] for clip in finding.clips]
        distinct = {(self._sides[clip], self._labels[clip]): clip for clip in clips}
        return list(dict.fromkeys([*distinct.values(), *clips]))[:_SIDE_BY_SIDE]
