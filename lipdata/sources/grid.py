"""GRID: a video for each sentence, and an `.align` file that times its words."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lipdata.errors import Reason
from lipdata.sources.records import Listing, Recording
from lipdata.sources.tree import Entry, Tree

_UNITS_PER_SECOND = 25_000
_PAUSES = ("sil", "sp")
_SPEAKER = re.compile(r"s\d+(?![^_.])", re.IGNORECASE)
_LINE = re.compile(r"(\d+)\s+(\d+)\s+(\S+)")


def is_grid(tree: Tree) -> bool:
    timed = {entry.stem for entry in tree.alignments}
    return bool(timed) and any(entry.stem in timed for entry in tree.takes)


def list_grid(tree: Tree) -> Listing:
    # Speakers say the same sentences at their own pace, so a timing belongs to one of them.
    alignments = {(_speaker(entry), entry.stem): entry for entry in tree.alignments}
    recordings: list[Recording] = []
    for video in tree.drain():
        timing = alignments.get((_speaker(video), video.stem)) or alignments.get((None, video.stem))
        if timing is None:
            recordings.append(video.unlabelled(f"It has no {video.stem}.align. Add that file."))
        else:
            recordings += _words(video, timing)
    return Listing(tree.root, "GRID, one clip for each word", recordings)


def _speaker(entry: Entry) -> str | None:
    found = (_SPEAKER.match(folder) for folder in entry.folders)
    return next((match[0] for match in found if match), None)


def _words(video: Entry, timing: Entry) -> Iterator[Recording]:
    try:
        text = Path(timing.path).read_text("utf-8-sig", "replace")
    except OSError as error:
        yield video.unlabelled(
            f"{timing.source} cannot be read ({error.strerror}).", Reason.INACCESSIBLE
        )
        return
    lines = [_LINE.fullmatch(line.strip()) for line in text.splitlines() if line.strip()]
    words = [line for line in lines if line and line[3] not in _PAUSES]
    if None in lines or not words:
        yield video.unlabelled(f"{timing.source} is not lines of `start end word`. Correct it.")
        return
    for start, end, word in (line.groups() for line in words):
        recording = video.recording(word, _speaker(video))
        yield replace(
            recording, start=int(start) / _UNITS_PER_SECOND, end=int(end) / _UNITS_PER_SECOND
        )
