"""A manifest: a table with a row for each clip. Paths are relative to the manifest's folder."""

import os
import re
import unicodedata
from pathlib import Path

from lipdata.errors import ClipError, Reason, SourceError
from lipdata.filenames import printable
from lipdata.sources.names import split_named, tidy
from lipdata.sources.records import Listing, Recording
from lipdata.tables import Columns, Row, read_table

_SPELLINGS = {
    "path": (
        "file",
        "filename",
        "file path",
        "video",
        "video path",
        "路径",
        "文件",
        "文件名",
        "视频",
    ),
    "label": ("word", "class", "标签", "词", "词语", "类别"),
    "speaker": ("speaker id", "subject", "说话人", "志愿者"),
    "split": ("set", "subset", "划分"),
    "start": ("start time", "start s", "begin", "开始", "开始时间"),
    "end": ("end time", "end s", "stop", "结束", "结束时间"),
}
_COLUMNS = Columns(_SPELLINGS, required=("path", "label"))
_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})? ?(?:s|sec|秒)?", re.IGNORECASE
)
_TIME_HEADING = re.compile(r"(start|end|开始|结束)", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"[a-z0-9_]{1,32}")
_UNKNOWN = ("n/a", "#n/a", "nan", "null", "unknown", "-", "?", "未知")


def list_manifest(path: Path) -> Listing:
    rows = read_table(path, _COLUMNS)
    if not rows:
        raise SourceError(f"{path} has no rows under its header. Add one for each clip.")
    used = {name for row in rows for name in row.cells}
    _check_time_columns(path, used)
    recordings = []
    first_rows: dict[tuple[str, float | None, float | None], int] = {}
    for row in rows:
        try:
            recording = _recording(row, path.parent)
            if {"start", "end"} <= used and (recording.start is None) != (recording.end is None):
                raise ValueError("it gives only one of start and end")
            first = first_rows.setdefault(recording.slot, row.number)
            if first != row.number:
                raise ValueError(f"it names the same clip as row {first}")
        except ValueError as error:
            recording = bad_row(path.name, row.number, str(error))
        recordings.append(recording)
    return Listing(path.parent, "a manifest", recordings, manifest=printable(path.name))


def bad_row(table: str, number: int, what: str) -> Recording:
    problem = ClipError(
        Reason.BAD_ROW, f"Row {number} cannot be used: {what}. Correct or delete it."
    )
    return Recording("", f"{printable(table)}, row {number}", None, problem=problem)


def _check_time_columns(path: Path, names: set[str]) -> None:
    """Ignoring `start_ms` would give every row of a sitting the same crop."""
    unread = sorted(name for name in names - _SPELLINGS.keys() if _TIME_HEADING.match(name))
    if len(unread) > 1 and not names & {"start", "end"}:
        raise SourceError(
            f"{path} has the columns {' and '.join(unread)}. If they time the clips, give them in "
            "seconds and call them start and end. If not, begin their names with another word."
        )


def _recording(row: Row, root: Path) -> Recording:
    if row.problem:
        raise ValueError(row.problem)
    cells = dict(row.cells)
    for name in ("path", "label"):
        if name not in cells:
            raise ValueError(f"its {name} is empty")
    if "\0" in cells["path"]:
        raise ValueError("its path holds a NUL character")
    video = root / cells.pop("path").strip('"').replace("\\", "/")
    label = tidy(cells.pop("label"))
    speaker, split, start, end = (
        _known(cells.pop(name, "")) for name in ("speaker", "split", "start", "end")
    )
    recording = Recording(
        str(video), relative_source(video, root), label, speaker, extra=cells or None
    )
    if split:
        recording.split = split_named(split) or split.lower()
        if not _SPLIT_NAME.fullmatch(recording.split):
            raise ValueError(f"its split {split!r} is not train, val, test or a short plain name")
    recording.start = seconds(start) if start else None
    recording.end = seconds(end) if end else None
    if recording.end is not None and recording.end <= (recording.start or 0):
        raise ValueError(f"its end, {end}, is not after its start")
    if not os.path.exists(video):
        recording.problem = ClipError(
            Reason.MISSING,
            f"Row {row.number} names it, but {printable(str(video))} does not exist. "
            "Paths start at the manifest's folder.",
        )
    return recording


def _known(cell: str) -> str | None:
    return None if not cell or cell.lower() in _UNKNOWN else tidy(cell)


def relative_source(path: Path, root: Path) -> str:
    same_drive = path.absolute().drive == root.absolute().drive
    return printable(Path(os.path.relpath(path, root) if same_drive else path).as_posix())


def seconds(text: str) -> float:
    """Read `83.5`, `83,5`, `1:23.5` or `0:01:23.5`."""
    match = _TIME.fullmatch(unicodedata.normalize("NFKC", text).removeprefix("'"))
    if match is None:
        raise ValueError(f"{text!r} is not a time such as 83.5 or 1:23.5")
    hours, minutes, rest, exponent = match.groups()
    value = float(rest.replace(",", ".") + (exponent or ""))
    return round(3600 * int(hours or 0) + 60 * int(minutes or 0) + value, 6)
