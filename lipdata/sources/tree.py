"""Walking a source folder once, for every layout to read."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from lipdata.disk.filenames import image_series, is_litter, is_video, printable
from lipdata.errors import ClipError, Reason, SourceError
from lipdata.sources.names import tidy
from lipdata.sources.records import Recording

MAX_DEPTH = 16


class Folder:
    """What the files of one folder share."""

    def __init__(self, path: str, names: tuple[str, ...] = ()) -> None:
        self.path = os.path.join(path, "")
        self.names = names
        self.source = "".join(f"{name}/" for name in names)


class Entry(NamedTuple):
    """A file, or a folder of frames."""

    parent: Folder
    name_on_disk: str

    @property
    def path(self) -> str:
        return self.parent.path + self.name_on_disk

    @property
    def folders(self) -> tuple[str, ...]:
        """The names of the folders between the source folder and this entry."""
        return self.parent.names

    @property
    def name(self) -> str:
        return printable(self.name_on_disk)

    @property
    def source(self) -> str:
        return self.parent.source + printable(self.name_on_disk)

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    def recording(
        self, label: str, speaker: str | None = None, split: str | None = None
    ) -> Recording:
        # For any other name, `source` may not have the spelling that the disk has.
        location = self.parent.path if self.name_on_disk.isascii() else self.path
        return Recording(location, self.source, tidy(label), speaker and tidy(speaker), split)

    def unlabelled(self, detail: str, reason: Reason = Reason.NO_LABEL) -> Recording:
        return Recording(self.path, self.source, None, problem=ClipError(reason, detail))


@dataclass
class Tree:
    root: Path
    takes: list[Entry] = field(default_factory=list)
    alignments: list[Entry] = field(default_factory=list)
    """GRID's `.align` files."""
    textgrids: list[Entry] = field(default_factory=list)
    arrays: list[Entry] = field(default_factory=list)
    """`.npz` files."""
    closed: list[Recording] = field(default_factory=list)
    """Folders that could not be read, and links that could not be followed."""
    ignored: Counter[str] = field(default_factory=Counter)
    """How many other files there are, by extension."""

    def drain(self) -> Iterator[Entry]:
        """Yield the takes in order and forget each, so that a large tree is not held twice."""
        self.takes.reverse()
        while self.takes:
            yield self.takes.pop()


def walk(root: Path) -> Tree:
    tree = Tree(root)
    try:
        _visit(tree, Folder(str(root)), frozenset())
    except OSError as error:
        raise SourceError(f"{root}: {_unreadable(error)}") from error
    return tree


def _visit(tree: Tree, folder: Folder, above: frozenset[str]) -> list[str]:
    """Add a folder's entries to the tree. Returns the names of files that are not inputs."""
    real = os.path.realpath(folder.path)
    if real in above:  # It is a link back to a parent.
        return []
    if len(folder.names) > MAX_DEPTH:
        raise SourceError(
            f"{folder.path} is over {MAX_DEPTH} folders deep. Name the recordings' own folder."
        )
    with os.scandir(folder.path) as found:
        items = sorted((item for item in found if not is_litter(item.name)), key=attrgetter("name"))
    others = []
    for item in items:
        name = item.name
        try:
            if item.is_dir():
                _enter(tree, Entry(folder, name), above | {real})
            elif is_video(name):
                tree.takes.append(Entry(folder, name))
            elif name.endswith(".align"):
                tree.alignments.append(Entry(folder, name))
            elif name.endswith(".npz"):
                tree.arrays.append(Entry(folder, name))
            elif name[-9:].lower() == ".textgrid":
                tree.textgrids.append(Entry(folder, name))
            else:
                others.append(printable(name))
        except OSError as error:
            closed = Entry(folder, name).unlabelled(_unreadable(error), Reason.INACCESSIBLE)
            tree.closed.append(closed)
    if not folder.names:
        _ignore(tree, others)
    return others


def _enter(tree: Tree, entry: Entry, above: frozenset[str]) -> None:
    takes_before = len(tree.takes)
    others = _visit(tree, Folder(entry.path, (*entry.folders, entry.name)), above)
    series = image_series(others) if len(tree.takes) == takes_before else []
    if series and len(series[0]) > 1:
        tree.takes.append(entry)
    else:
        _ignore(tree, others)


def _ignore(tree: Tree, names: list[str]) -> None:
    tree.ignored.update(name[name.rfind(".") :].lower() if "." in name else "" for name in names)


def _unreadable(error: OSError) -> str:
    remedy = "Check its permissions" if isinstance(error, PermissionError) else "Mend or delete it"
    return f"It cannot be read ({error.strerror}). {remedy}."
