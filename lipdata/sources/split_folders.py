"""A level of `train`, `val` and `test` folders, above or below the others."""

from collections.abc import Iterable
from typing import NamedTuple

from lipdata.sources.names import split_named
from lipdata.sources.tree import Entry, Folder


class Place(NamedTuple):
    names: tuple[str, ...]
    """Of the folders, without the split's."""
    split: str | None = None
    problem: str | None = None
    """Set for a folder that stands beside the splits and is none."""


def places(takes: Iterable[Entry]) -> dict[Folder, Place]:
    """For each folder that holds takes."""
    folders = dict.fromkeys(entry.parent for entry in takes)
    level = _split_level([folder.names for folder in folders])
    return {folder: _place(folder.names, level) for folder in folders}


def _place(names: tuple[str, ...], level: int | None) -> Place:
    if level is None or len(names) <= level:
        return Place(names)
    if split := split_named(names[level]):
        return Place(names[:level] + names[level + 1 :], split)
    problem = f"Its folder {names[level]!r} is not train, val or test. Move it into one."
    return Place((), None, problem)


def _split_level(paths: list[tuple[str, ...]]) -> int | None:
    """The depth at which most folders are splits. A word called `test` does not make one."""
    for level in range(3):
        names = {folders[level] for folders in paths if len(folders) > level}
        splits = [split for name in names if (split := split_named(name))]
        if level or any(len(folders) > 1 and split_named(folders[0]) for folders in paths):
            is_level = 2 * len(splits) > len(names)
        else:  # nothing else could be the word, unless the source is one word's folder
            is_level = len(splits) == len(names) > 1
        if is_level:
            return level
    return None
