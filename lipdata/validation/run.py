"""`validate`: every check that can be made on a split, and an account of those that cannot."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipdata.dedup.duplicates import Duplicates, find_duplicates, identical
from lipdata.errors import DatasetError, OptionError, quoted
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips, Coded
from lipdata.splits.exchange import write_groups
from lipdata.splits.grouping import NO_PAIRS, people, straddling
from lipdata.store.columns import Numbers
from lipdata.store.dataset import Dataset
from lipdata.tables.writing import check_output
from lipdata.validation import distribution_checks, leak_checks
from lipdata.validation.findings import Finding, NotChecked, Sides, Validation

logger = logging.getLogger(__name__)

QUICK_CLIPS = 50_000
"""In a larger dataset, the quick checks do not search for altered copies."""


def validate(
    data: Dataset | str | Path,
    *,
    split_name: str | None = None,
    quick: bool = False,
    against: Dataset | str | Path | None = None,
    faces: bool = False,
    groups: str | Path | None = None,
    overwrite: bool = False,
    most_pairs: int | None = None,
) -> Validation:
    """Check a split for leaks and flaws. It changes nothing in the dataset.

    `quick` looks for copies only where they would leak. `against` is another dataset, with which
    this one should share nothing. `faces` also compares the people in the source videos, and
    `groups` is a table to write them to, for `make_split`. `most_pairs` bounds the time spent
    on comparing the frames of possible copies.
    """
    data = _opened(data)
    data = data.using(split_name) if split_name else data
    if overwrite and not groups:
        raise OptionError("--overwrite applies only with --groups.")
    if groups:
        check_output(Path(groups), overwrite)
    clips = Clips(data)
    split = Assignment.in_use(clips)
    own = Sides(clips, Coded(split.parts, split.names), split.remedy(data.path))
    both = None if against is None else _two_datasets(data, _opened(against))
    checks = _Checks(quick, most_pairs)
    checks.within(own, split)
    is_dependent = leak_checks.is_speaker_dependent(clips, split)
    if both:
        checks.between(both)
    if faces or groups:
        who = checks.faces(own, both, may_share=split.provenance.by != "speaker")
        is_dependent |= bool(len(straddling(who, split.parts)))
        if groups:
            checks.propose(Path(groups), clips, who)
    else:
        checks.note("faces", "add --faces to compare them")
    return Validation(
        split_name=data.split_name,
        leaks=any(finding.is_leak for finding in checks.findings),
        speaker_dependent=is_dependent,
        official=split.is_official(clips),
        findings=sorted(checks.findings, key=lambda finding: not finding.is_leak),
        checked=checks.checked,
        not_checked=checks.not_checked,
    )


class _Checks:
    def __init__(self, quick: bool, most_pairs: int | None) -> None:
        self._quick, self._most_pairs = quick, most_pairs
        self.findings: list[Finding] = []
        self.checked: list[str] = []
        self.not_checked: list[NotChecked] = []

    def note(self, check: str, obstacle: str | None = None) -> None:
        if obstacle:
            self.not_checked.append(NotChecked(check, obstacle))
        else:
            self.checked.append(check)

    def within(self, sides: Sides, split: Assignment) -> None:
        clips, has_split = sides.clips, (split.parts != NONE).any() or split.listed.any()
        no_split = f"the dataset has no split. Make one with {sides.command('split')}"
        speakers = people(clips, split.groups)
        if split.provenance.by == "speaker":
            self.findings += leak_checks.shared_speakers(sides, speakers)
        else:
            self.findings.append(leak_checks.accepted_speakers(sides, speakers))
        self.note("speakers", _unknown(speakers[split.parts != NONE]) if has_split else no_split)
        self._shared_frames(sides, " on two sides" if self._quick else "", across_only=self._quick)
        if has_split:
            self.findings += [
                *distribution_checks.coverage(sides, split),
                *distribution_checks.classes_by_side(sides),
            ]
        for check in ("overlaps", "sides"):
            self.note(check, None if has_split else no_split)
        self.findings += distribution_checks.class_sizes(clips)
        self.findings += distribution_checks.confounds(
            sides, clips.speaker, "confounded_speaker", "speaker"
        )
        cameras = distribution_checks.camera_formats(clips)
        self.findings += distribution_checks.confounds(
            sides, cameras, "confounded_camera", "camera format"
        )
        self.note("class sizes")
        self.note("confounded speakers", _unknown(clips.person))
        self.note("confounded cameras")

    def between(self, sides: Sides) -> None:
        clips = sides.clips
        renaming = leak_checks.renaming(sides)
        remedy = f"{sides.remedy} If they only share a name, rename one with {renaming}."
        self.findings += leak_checks.shared_speakers(replace(sides, remedy=remedy), clips.person)
        self.note("speakers in both datasets", _unknown(clips.person))
        self._shared_frames(sides, " in both datasets", across_only=True)
        self.note("overlaps in both datasets")

    def faces(self, own: Sides, both: Sides | None, may_share: bool) -> Numbers:
        """Returns who is in each of the dataset's own clips."""
        from lipdata.validation.faces import recognise  # It loads dlib and the video decoder.

        count, everyone = len(own.clips), (both or own).clips
        elsewhere = np.full(len(everyone) - count, len(own.side.names))
        who, obstacle = recognise(everyone, np.append(own.side.codes, elsewhere))
        self.findings += leak_checks.shared_faces(own, who[:count], may_share)
        if both:
            self.findings += [f for f in leak_checks.shared_faces(both, who, False) if f.is_leak]
        self.note("faces", obstacle)
        return who[:count]

    def propose(self, table: Path, clips: Clips, who: Numbers) -> None:
        if (who == NONE).all():
            raise DatasetError(f"No speaker groups can be proposed: {self.not_checked[-1].reason}.")
        groups = people(clips, who)
        write_groups(table, clips, groups)
        logger.info("Wrote %d people to %s.", len({*groups.tolist()} - {NONE}), table)

    def _shared_frames(self, sides: Sides, scope: str, across_only: bool) -> None:
        if self._quick and len(sides.clips) > QUICK_CLIPS:
            obstacle = f"the quick checks seek them among at most {QUICK_CLIPS:,} clips"
            duplicates = Duplicates(identical(sides.clips), NO_PAIRS, obstacle)
        else:
            across = sides.side.codes if across_only else None
            duplicates = find_duplicates(sides.clips, across, most_pairs=self._most_pairs)
        found = [
            *leak_checks.copies(sides, duplicates),
            *leak_checks.suspected_copies(sides, duplicates),
            *leak_checks.overlaps(sides, duplicates),
        ]
        self.findings += [finding for finding in found if finding.sides[1:] or not across_only]
        self.note(f"identical copies{scope}")
        self.note(f"altered copies{scope}", duplicates.obstacle)


def _two_datasets(data: Dataset, other: Dataset) -> Sides:
    side = Coded(np.repeat([0, 1], [len(data), len(other)]), ["this dataset", str(other.path)])
    commands = " or ".join(f"`lipdata remove {quoted(each.path)}`" for each in (data, other))
    remedy = f"Take them out of one of the two datasets with {commands}."
    return Sides(Clips(data, other), side, remedy)


def _opened(data: Dataset | str | Path) -> Dataset:
    data = data if isinstance(data, Dataset) else Dataset(data)
    if not len(data):
        raise DatasetError(
            f"{data.path} has no clips to check. "
            f"Add some with `lipdata prepare VIDEOS {quoted(data.path)}`."
        )
    return data


def _unknown(speakers: Numbers) -> str | None:
    count = np.count_nonzero(speakers == NONE)
    which = "any clip" if count == len(speakers) else f"{count} of the {len(speakers)} clips"
    return f"no speaker is named for {which}" if count else None
