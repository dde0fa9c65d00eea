"""LRW: `WORD/{train,val,test}/WORD_00001.mp4`, and a `.txt` with the word's duration."""

import re
from pathlib import Path

from lipdata.sources.names import split_named
from lipdata.sources.records import Conventions, Listing, Recording
from lipdata.sources.tree import Entry, Tree

_DURATION = re.compile(rb"^Duration:\s*(\d+(?:\.\d+)?)", re.MULTILINE)


def is_lrw(tree: Tree) -> bool:
    def conforms(entry: Entry) -> bool:
        word, _, number = entry.stem.rpartition("_")
        return (
            entry.folders[:-1] == (word,)
            and number.isdigit()
            and (len(number) >= 5 or Path(entry.path).with_suffix(".txt").exists())
            and bool(split_named(entry.folders[1]))
        )

    sample = tree.takes[:: 1 + len(tree.takes) // 1000]
    return 2 * sum(map(conforms, sample)) > len(sample)


def list_lrw(tree: Tree) -> Listing:
    conventions = Conventions(word_durations=True, lrw_box=True)
    recordings = list(map(word_and_split, tree.drain()))
    return Listing(tree.root, "LRW", recordings, conventions, corpus="lrw")


def word_and_split(entry: Entry) -> Recording:
    if len(entry.folders) == 2 and (split := split_named(entry.folders[1])):
        return entry.recording(entry.folders[0], split=split)
    return entry.unlabelled("It is not in WORD/train, WORD/val or WORD/test. Move it there.")


def word_duration(video: Path) -> float | None:
    """The word's duration in seconds, from the `.txt` beside the video if there is one."""
    notes = video.with_suffix(".txt")
    match = _DURATION.search(notes.read_bytes()) if notes.is_file() else None
    return float(match[1]) if match else None
