"""The dataset's splits, and what `validate` finds in the one in use, cut down to fit a page."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from lipdata.splits.overview import Overview, describe_splits
from lipdata.store.dataset import Dataset
from lipdata.validation.findings import Finding, NotChecked, Validation
from lipdata.validation.run import validate

MAX_OF_A_KIND = 40
_MOST_PAIRS, _MOST_QUICK_PAIRS = 3000, 300
"""How many possible copies are compared for the split in use, and for each other split."""
_MOST_OTHERS, _MOST_OTHER_CLIPS = 8, 32_000
"""At most this many other splits get the quick checks, with this many clips between them."""
_SIDE_BY_SIDE = 4
_PICTURED_KINDS = ("duplicate", "suspected_copy", "conflicting_labels", "overlap")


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
    """The split in use, which the findings and checks are about."""
    overviews: list[Overview]
    kinds: list[Kind]
    checked: list[str]
    not_checked: list[NotChecked]
    others: dict[str, Validation]
    """The quick checks of other splits, by name."""

    @property
    def leaks(self) -> int:
        return sum(kind.found for kind in self.kinds if kind.is_leak)

    @property
    def cited(self) -> list[int]:
        return [clip for kind in self.kinds for shown in kind.shown for clip in shown.pictured]


def review_splits(data: Dataset, chosen: set[int]) -> SplitReview:
    """Only the clips at the `chosen` positions are pictured."""
    if not data:
        return SplitReview(None, [], [], [], [], {})
    validation = validate(data, most_pairs=_MOST_PAIRS)
    by_kind: defaultdict[tuple[str, bool], list[Finding]] = defaultdict(list)
    for finding in validation.findings:
        by_kind[finding.kind, finding.is_leak].append(finding)
    pictures = _Pictures(data, chosen)
    kinds = [Kind(*kind, len(found), pictures.show(found)) for kind, found in by_kind.items()]
    overviews = describe_splits(data)
    names = [overview.name for overview in overviews if overview.name != data.split_name]
    others = {
        name: validate(data, split_name=name, quick=True, most_pairs=_MOST_QUICK_PAIRS)
        for name in names[: min(_MOST_OTHERS, _MOST_OTHER_CLIPS // len(data))]
    }
    return SplitReview(
        data.split_name, overviews, kinds, validation.checked, validation.not_checked, others
    )


class _Pictures:
    def __init__(self, data: Dataset, chosen: set[int]) -> None:
        ids = data.column("id")
        self._positions = {ids[position]: position for position in chosen}
        self._sides, self._labels = data.column("split"), data.column("label")

    def show(self, findings: list[Finding]) -> list[Shown]:
        """As many findings as a page holds, beginning with those that have pictures."""
        shown = (Shown(finding, self._pictured(finding)) for finding in findings)
        return sorted(shown, key=lambda one: not one.pictured)[:MAX_OF_A_KIND]

    def _pictured(self, finding: Finding) -> list[int]:
        """Of many copies, those that differ in side or label come first, as they show the fault."""
        if finding.kind not in _PICTURED_KINDS:
            return []
        clips = [self._positions[clip] for clip in finding.clips if clip in self._positions]
        distinct = {(self._sides[clip], self._labels[clip]): clip for clip in clips}
        return list(dict.fromkeys([*distinct.values(), *clips]))[:_SIDE_BY_SIDE]
