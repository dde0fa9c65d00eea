"""The checks for something that is on two sides: a speaker, a clip, or frames of a recording."""

from collections.abc import Iterator

import numpy as np

from lipdata.dedup.duplicates import Duplicates
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import NO_PAIRS, Pairs, Spans, connected, members, people, straddling
from lipdata.store.columns import Numbers
from lipdata.validation.findings import Finding, Sides, listing


def is_speaker_dependent(clips: Clips, split: Assignment) -> bool:
    shared = straddling(people(clips, split.groups), split.parts)
    return split.provenance.by != "speaker" or bool(len(shared))


def shared_speakers(sides: Sides, speakers: Numbers) -> Iterator[Finding]:
    for rows in members(speakers, straddling(speakers, sides.side.codes)):
        names = sides.clips.speaker.among(rows)
        who = f"Speaker {names[0]}" if names else "One speaker group"
        remedy = sides.remedy
        if names[1:]:
            who += f" (also called {listing(names[1:])})"
            remedy += " If these are different people, rename one with `lipdata relabel`."
        yield sides.finding("shared_speaker", True, f"{who} is {sides.place(rows)}.", remedy, rows)


def shared_faces(sides: Sides, who: Numbers, may_share: bool) -> Iterator[Finding]:
    """One face under several names, or without a name on several sides."""
    clips = sides.clips
    for rows in members(who, np.flatnonzero(who != NONE)):
        persons, names = set(clips.person[rows].tolist()), clips.speaker.among(rows)
        is_leak = len(sides.side.among(rows)) > 1 and not may_share
        if len(persons - {NONE}) > 1:
            message = f"{listing(names)} look like one person"
            remedy = "If they are, give them one name with `lipdata relabel`, and split again."
        elif NONE in persons and is_leak:
            message = f"One face, which some clips do not name, is in {len(rows)} clips"
            remedy = "Write the people to a table with --groups, and split with the same option."
        else:
            continue
        message += f", {sides.place(rows)}." if is_leak else "."
        yield sides.finding("same_face", is_leak, message, remedy, rows)


def accepted_speakers(sides: Sides, speakers: Numbers) -> Finding:
    """For a split that was asked to ignore speakers."""
    names = sides.clips.speaker.among(straddling(speakers, sides.side.codes))
    shared = f" On several sides: {listing(names)}." if names else ""
    return Finding(
        "speaker_dependent",
        False,
        f"The split does not separate speakers, so scores on it are speaker-dependent.{shared}",
        "Say so wherever you report them, or make another split by speaker.",
        speakers=names,
    )


def copies(sides: Sides, duplicates: Duplicates) -> Iterator[Finding]:
    clips = sides.clips
    for rows in _clusters(len(clips), duplicates.same):
        sources = listing(clips.titles(rows))
        if len(sides.side.among(rows)) > 1:
            message = f"One clip is {sides.place(rows)}: {sources}."
            remedy = f"Take the extra copies out with `lipdata remove --clip`. Or: {sides.remedy}"
            yield sides.finding("duplicate", True, message, remedy, rows)
        else:
            remedy = "Take the extra copies out with `lipdata remove --clip`, or they count double."
            yield sides.finding("duplicate", False, f"These are one clip: {sources}.", remedy, rows)
        if len(labels := clips.label.among(rows)) > 1:
            message = f"One clip has the labels {listing(labels)}: {sources}."
            remedy = "Watch it, then take out the wrong copy with `lipdata remove --clip`."
            yield sides.finding("conflicting_labels", False, message, remedy, rows)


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
