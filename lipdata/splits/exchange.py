"""Splits and speaker groups as tables, to publish and to take in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipdata.errors import DatasetError, LipdataError, SourceError, listing
from lipdata.sources.names import split_named, tidy
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import members, people
from lipdata.store.columns import Numbers
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import MAX_FOLDS, SIDES, Provenance
from lipdata.tables.reading import Columns, read_table
from lipdata.tables.writing import write_table

_CLIP = {"id": ("clip", "clip id", "source", "path", "file", "video", "文件", "路径")}
_SPLIT_COLUMNS = Columns(_CLIP | {"split": ("side", "set", "fold", "划分")}, ("id", "split"))
_GROUP_COLUMNS = Columns(_CLIP | {"group": ("speaker", "person", "说话人")}, ("id", "group"))
_FOLD = re.compile(r"(?:fold ?)?(\d{1,9})", re.IGNORECASE)


class MissingClipsError(DatasetError):
    def __init__(self, table: Path, names: list[str]) -> None:
        self.names = names
        super().__init__(
            f"{table} names {len(names)} clips that the dataset lacks. Prepare them, or delete "
            "their rows:" + "".join(f"\n  {name}" for name in names)
        )


def export_split(
    dataset: str | Path,
    table: str | Path,
    *,
    split_name: str | None = None,
    pseudonyms: bool = False,
    overwrite: bool = False,
) -> int:
    """Write each clip's id, label and side or fold, and no name or path. Returns the rows."""
    data = Dataset(dataset, split_name)
    if data.split_name is None:
        raise DatasetError(f"{data.path} has no split to export. Make one with `lipdata split`.")
    clips = Clips(data)
    split = Assignment.in_use(clips)
    columns = {
        "id": clips.column("id").to_pylist(),
        "label": clips.read("label").to_pylist(),
        "split": np.array([*split.names, None])[split.parts].tolist(),
    }
    if pseudonyms:
        columns["speaker"] = _pseudonyms(people(clips, split.groups), columns["id"])
    rows = sorted(zip(*columns.values(), strict=True))
    if split.provenance.frozen:  # Clips that came later are not part of it.
        rows = [row for row in rows if row[2]]
    write_table(Path(table), list(columns), rows, overwrite)
    return len(rows)


def _pseudonyms(speakers: Numbers, ids: list[str]) -> list[str | None]:
    """People are numbered in the order of the clips' ids, which says nothing about the names."""
    in_order = dict.fromkeys(speakers[np.argsort(ids)].tolist())
    in_order.pop(NONE, None)
    names = {speaker: f"P{number:03d}" for number, speaker in enumerate(in_order, 1)}
    return [names.get(speaker) for speaker in speakers.tolist()]


def write_groups(path: Path, clips: Clips, groups: Numbers) -> None:
    rows = (
        (clip_id, source, f"face{number}")
        for number, rows in enumerate(members(groups, np.flatnonzero(groups != NONE)), 1)
        for clip_id, source in zip(
            clips.values("id", rows), clips.values("source", rows), strict=True
        )
    )
    write_table(path, ("id", "source", "group"), rows, overwrite=True)


def read_split(path: Path, clips: Clips, provenance: Provenance) -> Assignment:
    """A clip with an empty cell, or that the table does not name, is left out."""
    cells = _cells(path, clips, _SPLIT_COLUMNS, "split")
    texts = {text for text in cells.values() if text}
    folds = {text: int(match[1]) for text in texts if (match := _FOLD.fullmatch(text))}
    if texts and texts == folds.keys():
        numbers = sorted(set(folds.values()))
        if not 2 <= len(numbers) <= MAX_FOLDS:
            raise SourceError(f"{path} has {len(numbers)} folds. It needs 2 to {MAX_FOLDS}.")
        parts = {text: numbers.index(number) for text, number in folds.items()}
        provenance = replace(provenance, folds=len(numbers))
    else:
        parts = {text: SIDES.index(side) for text in texts if (side := split_named(text))}
    if unknown := sorted(texts - parts.keys()) or ([] if texts else ["nothing"]):
        raise SourceError(
            f"{path} has {listing(unknown)} in its split column. "
            "Write train, val or test, or a fold's number in every row."
        )
    split = Assignment.blank(provenance, len(clips))
    split.parts[list(cells)] = [parts.get(text, NONE) for text in cells.values()]
    return split


def read_groups(path: Path, clips: Clips) -> Numbers:
    cells = _cells(path, clips, _GROUP_COLUMNS, "group")
    numbers = {name: number for number, name in enumerate(sorted({*cells.values()} - {""}))}
    groups = np.full(len(clips), NONE)
    groups[list(cells)] = [numbers.get(name, NONE) for name in cells.values()]
    return groups


def _cells(path: Path, clips: Clips, columns: Columns, column: str) -> dict[int, str]:
    """One column's text for each clip that the table names, by its id or its source."""
    named = defaultdict(list)
    for key in ("id", "source"):
        for row, name in enumerate(clips.column(key).to_pylist()):
            named[name].append(row)
    cells: dict[int, str] = {}
    missing = []
    for number, name, text in _entries(path, columns, column):
        rows = named.get(name) or named.get(name.lower(), [])
        missing += [] if rows else [name]
        for row in rows:
            if _plain(cells.setdefault(row, text)) != _plain(text):
                raise SourceError(
                    f"{path}, row {number}: {name} is listed as both {cells[row]!r} and {text!r}. "
                    "Keep one row; for clips cut from one video, give their ids."
                )
    if missing:
        raise MissingClipsError(path, list(dict.fromkeys(missing)))
    return cells


def _entries(path: Path, columns: Columns, column: str) -> Iterator[tuple[int, str, str]]:
    if not path.is_file():
        raise LipdataError(f"There is no file {path}.")
    for row in read_table(path, columns):
        if problem := row.problem or ("" if "id" in row.cells else "it names no clip"):
            raise SourceError(f"{path}, row {row.number}: {problem}. Correct or delete that row.")
        yield row.number, tidy(row.cells["id"]).replace("\\", "/"), row.cells.get(column, "")


def _plain(text: str) -> str:
    return split_named(text) or text
