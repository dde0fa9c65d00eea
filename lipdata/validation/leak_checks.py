"""The checks for something that is on two sides: a speaker, a clip, or frames of a recording."""

from collections.abc import Iterator

import numpy as np

from lipdata.dedup.duplicates import Duplicates
from lipdata.errors import listing
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import NO_PAIRS, Pairs, Spans, connected, members, people, straddling
from lipdata.store.columns import Numbers
from lipdata.validation.findings import Finding, Sides


def is_speaker_dependent(clips: Clips, split: Assignment) -> bool:
    shared = straddling(people(clips, split.groups), split.parts)
    return split.provenance.by != "speaker" or bool(len(shared))


def renaming(sides: Sides) -> str:
    return sides.command("relabel", "--speaker NAME --to-speaker NEW")


def shared_speakers(sides: Sides, speakers: Numbers) -> Iterator[Finding]:
    for rows in members(speakers, straddling(speakers, sides.side.codes)):
        names = sides.clips.speaker.among(rows)
        who = f"Speaker {names[0]}" if names else "One speaker group"
        remedy = sides.remedy
        if names[1:]:
            who += f" (also called {listing(names[1:])})"
            remedy += (
                " If these are different people, give each a row of their own in "
                f"{sides.command('speakers', '--import FILE')}, or rename one with "
                f"{renaming(sides)}."
            )
        yield sides.finding("shared_speaker", True, f"{who} is {sides.place(rows)}.", remedy, rows)


def shared_faces(sides: Sides, who: Numbers, may_share: bool) -> Iterator[Finding]:
    """One face under several names, or without a name on several sides."""
    clips = sides.clips
    for rows in members(who, np.flatnonzero(who != NONE)):
        persons, names = set(clips.person[rows].tolist()), clips.speaker.among(rows)
        is_leak = len(sides.side.among(rows)) > 1 and not may_share
        if len(persons - {NONE}) > 1:
            message = f"{listing(names)} look like one person"
            remedy = f"If they are, give them one name with {renaming(sides)}, and split again."
        elif NONE in persons and is_leak:
            message = f"One face, which some clips do not name, is in {len(rows)} clips"
            remedy = (
                f"Write the people to a table with {sides.command('validate', '--groups FILE')}, "
                f"then run {sides.command('split', '--groups FILE --name NAME')}."
            )
        else:
            continue
        message += f", {sides.place(rows)}." if is_leak else "."
        yield sides.finding("same_face", is_leak, message, remedy, rows)


def accepted_speakers(sides: Sides, speakers: Numbers) -> Finding:
    """The warning for a split that was made without regard to speakers."""
    names = sides.clips.speaker.among(straddling(speakers, sides.side.codes))
    shared = f" More than one side has clips of {listing(names)}." if names else ""
    return Finding(
        "speaker_dependent",
        False,
        f"The split does not separate speakers, so scores on it are speaker-dependent.{shared}",
        "Say so wherever you report them, or make another split by speaker.",
        speakers=names,
    )


def copies(sides: Sides, duplicates: Duplicates) -> Iterator[Finding]:
    clips, remove = sides.clips, sides.command("remove", "--clip SOURCE_OR_ID")
    for rows in _clusters(len(clips), duplicates.same):
        sources = listing(clips.titles(rows))
        if len(sides.side.among(rows)) > 1:
            message = f"One clip is {sides.place(rows)}: {sources}."
            remedy = f"{sides.remedy} You can instead erase the extra copies with {remove}."
            yield sides.finding("duplicate", True, message, remedy, rows)
        else:
            remedy = f"Erase the extra copies with {remove}, or the clip counts more than once."
            yield sides.finding("duplicate", False, f"These are one clip: {sources}.", remedy, rows)
        if len(labels := clips.label.among(rows)) > 1:
            message = f"One clip has the labels {listing(labels)}: {sources}."
            remedy = f"Watch it, then erase the copy that has the wrong label with {remove}."
            yield sides.finding("conflicting_labels", False, message, remedy, rows)


def suspected_copies(sides: Sides, duplicates: Duplicates) -> Iterator[Finding]:
    """These may be different takes, so they are no leak and the remedy erases nothing."""
    for rows in np.sort(duplicates.suspected):
        place = f" They are {sides.place(rows)}." if sides.side.among(rows)[1:] else ""
        message = (
            f"{listing(sides.clips.titles(rows))} are very alike, "
            f"but their frames do not show that one is a copy of the other.{place}"
        )
        remedy = (
            "Watch and listen to both videos. Two takes by a still speaker can look this alike."
        )
        yield sides.finding("suspected_copy", False, message, remedy, rows)


def overlaps(sides: Sides, duplicates: Duplicates) -> Iterator[Finding]:
    """Clips that are not copies of each other, yet are cut from one recording."""
    clips, codes = sides.clips, sides.side.codes
    spans = Spans(clips)
    found = [spans.overlaps(codes == side) for side in range(len(sides.side.names))]
    pairs = np.concatenate([NO_PAIRS, duplicates.partial, *found])
    one, other = codes[pairs].T
    copy_of = connected(len(clips), duplicates.same)
    distinct = copy_of[pairs[:, 0]] != copy_of[pairs[:, 1]]
    pairs = pairs[(one != other) & (np.minimum(one, other) != NONE) & distinct]
    for rows in _clusters(len(clips), pairs):
        sources = listing(sorted(set(clips.values("source", rows))))
        message = f"Clips {sides.place(rows)} overlap in {sources}."
        yield sides.finding("overlap", True, message, sides.remedy, rows)

    reported = clips.recording[np.append(pairs, straddling(copy_of, codes))]
    rows = straddling(clips.recording, codes)
    if len(rows := rows[~np.isin(clips.recording[rows], reported)]):
        sources = listing(sorted(set(clips.values("source", rows))))
        message = (
            f"Clips {sides.place(rows)} are cut from the same recordings, so they share a face, "
            f"light and camera, though no frames: {sources}."
        )
        yield sides.finding("shared_recording", False, message, sides.remedy, rows)


def _clusters(count: int, pairs: Pairs) -> Iterator[Numbers]:
    return members(connected(count, pairs), np.unique(pairs))
