"""A manifest: a table with a row for each clip. Paths are relative to the manifest's folder."""

import os
import re
from collections import defaultdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from lipdata.disk.filenames import printable
from lipdata.errors import ClipError, Reason, SourceError
from lipdata.sources.evidence import Evidence
from lipdata.sources.manifest_columns import SPELLINGS, read_rows
from lipdata.sources.names import split_named, tidy
from lipdata.sources.paths import Finder, relative_source
from lipdata.sources.questions import counted
from lipdata.sources.records import Listing, Recording
from lipdata.sources.speakers import name_speakers
from lipdata.sources.times import ELAN_TIME, TimeColumns, is_unknown, seconds, unused_times
from lipdata.tables.reading import Row

__all__ = ["bad_row", "list_manifest", "relative_source", "seconds"]

_SPLIT_NAME = re.compile(r"[a-z0-9_]{1,32}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BESIDE_VIDEOS = (".eaf", ".textgrid", ".wav")
"""An annotation tool may name one of these files in place of the video."""


def list_manifest(path: Path, encoding: str | None, evidence: Evidence) -> Listing:
    rows = read_rows(path, encoding, evidence)
    if not rows:
        raise SourceError(f"{path} has no rows under its header. Add one for each clip.")
    listing = Listing(path.parent, "a manifest", [], manifest=printable(path.name))
    finder = Finder()
    names_no_video = not any("path" in row.cells for row in rows)
    video = {"path": _video_of(path, finder).name} if names_no_video else {}
    sheets = {name: list(group) for name, group in groupby(rows, attrgetter("sheet"))}
    implied = _implied_by_sheets([name for name in sheets if name], evidence)
    for sheet, own_rows in sheets.items():
        used = {name for row in own_rows for name in row.cells}
        times = TimeColumns.of(path, used)
        shared = video | {
            name: cell for name, cell in implied.get(sheet, {}).items() if name not in used
        }
        listing.recordings += (_recording(path, row, shared, times, finder) for row in own_rows)
        _note_unused_times(own_rows, used, times, listing.notes)
    for position, what in _clashes(rows, listing.recordings).items():
        listing.recordings[position] = _bad_row(path.name, rows[position], what)
    if names_no_video:
        name_speakers(listing.recordings, evidence, may_ask=False)
    if len(sheets) > 1 and not implied and not listing.speakers():
        advice = f"If the {counted(sheets, 'sheet')} are speakers, give each a speaker column."
        listing.notes.append(advice)
    return listing


def _video_of(table: Path, finder: Finder) -> Path:
    if video := finder.video_beside(table):
        return video
    raise SourceError(
        f"{table} has no path column. Add one, or put the table beside its video and give "
        "both one name, as in sitting.mp4 and sitting.txt."
    )


def _implied_by_sheets(names: list[str], evidence: Evidence) -> dict[str | None, dict[str, str]]:
    """The split or speaker that each sheet's name gives to its rows, if the names are such."""
    for column, test in (("split", split_named), ("speaker", evidence.suggests_speaker)):
        if 2 * len(fitting := list(filter(test, names))) > len(names):
            return {name: {column: name} for name in fitting}
    return {}


def _note_unused_times(
    rows: list[Row], used: set[str], times: TimeColumns, notes: list[str]
) -> None:
    spare = {name for name in used - SPELLINGS.keys() - set(times) if not ELAN_TIME.fullmatch(name)}
    for name in unused_times(rows, spare):
        note = (
            f"The column {name!r} looks like a time, and is not used. "
            "Clips are timed by columns called start and end, in seconds."
        )
        notes += [note] * (note not in notes)


def _clashes(rows: list[Row], recordings: list[Recording]) -> dict[int, str]:
    """Find the rows that would give the same clip as another row, each with its fault."""
    alike: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for position, found in enumerate(recordings):
        alike[(found.source,) if None in found.slot else found.slot].append(position)
    faults: dict[int, str] = {}
    for first, *others in alike.values():
        faults |= dict.fromkeys(others, f"it names the same clip as {rows[first].place}")
        if len({(recordings[n].label, recordings[n].slot) for n in (first, *others)}) > 1:
            both = f"{rows[first].place} and {rows[others[0]].place}"
            what = f"{both} name one video, and have no start and end to tell them apart"
            faults |= dict.fromkeys([first, *others], what)
    return faults


def bad_row(table: str, number: int, what: str) -> Recording:
    return _bad_row(table, Row(number, {}), what)


def _bad_row(table: str, row: Row, what: str) -> Recording:
    detail = f"R{row.place[1:]} cannot be used: {what}. Correct or delete it."
    source = f"{printable(table)}, {row.place}"
    return Recording("", source, None, problem=ClipError(Reason.BAD_ROW, detail))


def _recording(
    table: Path, row: Row, shared: dict[str, str], times: TimeColumns, finder: Finder
) -> Recording:
    try:
        if row.problem:
            raise ValueError(row.problem)
        recording = _read(shared | row.cells, table.parent, times, finder)
    except ValueError as error:
        return _bad_row(table.name, row, str(error))
    if not os.path.exists(recording.path):
        recording.problem = ClipError(
            Reason.MISSING,
            f"R{row.place[1:]} names it, but {printable(recording.path)} does not exist. "
            "Paths start at the manifest's folder.",
        )
    return recording


def _read(cells: dict[str, str], root: Path, times: TimeColumns, finder: Finder) -> Recording:
    for name in ("path", "label"):
        if not cells.get(name):
            raise ValueError(f"its {name} is empty")
    for name in ("path", "label", "speaker"):
        if _CONTROL.search(cells.get(name, "")):
            raise ValueError(f"its {name}, {cells[name]!r}, holds a control character")
    video = finder.on_disk(root / cells.pop("path").strip('"').replace("\\", "/"))
    if video.suffix.lower() in _BESIDE_VIDEOS:
        video = finder.video_beside(video) or video
    label = tidy(cells.pop("label"))
    speaker, split = (_known(cells.pop(name, "")) for name in ("speaker", "split"))
    start, end = times.take_span(cells)
    if split and not _SPLIT_NAME.fullmatch(split := split_named(split) or split.lower()):
        raise ValueError(f"its split {split!r} is not train, val, test or a short plain name")
    extra = {name: cell for name, cell in cells.items() if not ELAN_TIME.fullmatch(name)}
    source = relative_source(video, root)
    return Recording(str(video), source, label, speaker, split, start, end, extra or None)


def _known(cell: str) -> str | None:
    return None if is_unknown(cell) else tidy(cell)
