"""Walking a source folder once, for every layout to read."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lipdata.disk.filenames import image_series, is_litter, is_video, printable
from lipdata.errors import ClipError, Reason, SourceError
from lipdata.sources.names import tidy
from lipdata.sources.records import Recording

MAX_DEPTH = 16


class Entry(NamedTuple):
    """A file, or a folder of frames."""

    path: str
    folders: tuple[str, ...]
    """Between the source folder and it."""
    name: str

    @property
    def source(self) -> str:
        return "/".join((*self.folders, self.name))

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    def recording(
        self, label: str, speaker: str | None = None, split: str | None = None
    ) -> Recording:
        return Recording(self.path, self.source, tidy(label), speaker and tidy(speaker), split)

    def unlabelled(self, detail: str, reason: Reason = Reason.NO_LABEL) -> Recording:
        return Recording(self.path, self.source, None, problem=ClipError(reason, detail))


@dataclass
class Tree:
    root: Path
    takes: list[Entry] = field(default_factory=list)
    alignments: list[Entry] = field(default_factory=list)
    """GRID's `.align` files."""
    arrays: list[Entry] = field(default_factory=list)
    """`.npz` files."""
    closed: list[Recording] = field(default_factory=list)
    """Folders that could not be read."""
    ignored: Counter[str] = field(default_factory=Counter)
    """How many other files there are, by extension."""


def walk(root: Path) -> Tree:
    tree = Tree(root)
    _visit(tree, str(root), (), frozenset())
    return tree


def _visit(tree: Tree, folder: str, parts: tuple[str, ...], above: frozenset[str]) -> None:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    if len(parts) > MAX_DEPTH:
        raise SourceError(
            f"{folder} is over {MAX_DEPTH} folders deep. Name the recordings' own folder."
        )
    try:
        with os.scandir(folder) as found:
            entries = sorted((e for e in found if not is_litter(e.name)), key=lambda e: e.name)
    except OSError as error:
        detail = f"The folder cannot be read ({error.strerror}). Check its permissions."
        if not parts:
            raise SourceError(f"{folder}: {detail}") from error
        tree.closed.append(
            Entry(folder, parts[:-1], parts[-1]).unlabelled(detail, Reason.INACCESSIBLE)
        )
        return
    takes_before = len(tree.takes)
    others = []
    for entry in entries:
        name = printable(entry.name)
        if entry.is_dir():
            _visit(tree, entry.path, (*parts, name), above | {real})
        elif is_video(name):
            tree.takes.append(Entry(entry.path, parts, name))
        elif name.endswith(".align"):
            tree.alignments.append(Entry(entry.path, parts, name))
        elif name.endswith(".npz"):
            tree.arrays.append(Entry(entry.path, parts, name))
        else:
            others.append(name)
    series = image_series(others) if parts and len(tree.takes) == takes_before else []
    if series and len(series[0]) > 1:
        tree.takes.append(Entry(folder, parts[:-1], parts[-1]))
    else:
        tree.ignored.update(os.path.splitext(name)[1].lower() for name in others)
