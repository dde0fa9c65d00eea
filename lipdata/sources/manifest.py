"""A manifest: a table with a row for each clip. Paths are relative to the manifest's folder."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from lipdata.disk.filenames import printable
from lipdata.errors import ClipError, Reason, SourceError
from lipdata.sources.names import split_named, tidy
from lipdata.sources.records import Listing, Recording
from lipdata.tables.reading import Columns, Row, read_table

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
    "start": ("start time", "start s", "begin", "onset", "开始", "开始时间"),
    "end": ("end time", "end s", "stop", "结束", "结束时间"),
}
_COLUMNS = Columns(_SPELLINGS, required=("path", "label"))
_DURATION = re.compile(
    r"(duration|dur|length|时长)\s*([(（_](s|sec|seconds|秒)[)）]?)?", re.IGNORECASE
)
_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})? ?(?:s|sec|秒)?", re.IGNORECASE
)
_TIME_HEADING = re.compile(r"(start|end|开始|结束)", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"[a-z0-9_]{1,32}")
_UNKNOWN = ("n/a", "#n/a", "null", "unknown", "-", "?", "未知")


def list_manifest(path: Path, encoding: str | None = None) -> Listing:
    rows = read_table(path, _COLUMNS, encoding)
    if not rows:
        raise SourceError(f"{path} has no rows under its header. Add one for each clip.")
    used = {name for row in rows for name in row.cells}
    timing = _Timing.of(path, used)
    read: dict[int, Recording] = {}
    faults: dict[int, str] = {}
    for row in rows:
        try:
            read[row.number] = _recording(row, path.parent, timing)
        except ValueError as error:
            faults[row.number] = str(error)
    faults |= _clashes(read)
    read |= {number: bad_row(path.name, number, what) for number, what in faults.items()}
    recordings = [read[number] for number in sorted(read)]
    return Listing(path.parent, "a manifest", recordings, manifest=printable(path.name))


def _clashes(rows: dict[int, Recording]) -> dict[int, str]:
    """Rows that would give the same window as another row of their video."""
    alike: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for number, found in rows.items():
        alike[(found.source,) if None in found.slot else found.slot].append(number)
    faults: dict[int, str] = {}
    for first, *others in alike.values():
        faults |= dict.fromkeys(others, f"it names the same clip as row {first}")
        if any(
            (rows[n].label, rows[n].slot) != (rows[first].label, rows[first].slot) for n in others
        ):
            what = f"rows {first} and {others[0]} name one video, and no start and end part them"
            faults |= dict.fromkeys([first, *others], what)
    return faults


def bad_row(table: str, number: int, what: str) -> Recording:
    problem = ClipError(
        Reason.BAD_ROW, f"Row {number} cannot be used: {what}. Correct or delete it."
    )
    return Recording("", f"{printable(table)}, row {number}", None, problem=problem)


class _Timing(NamedTuple):
    """The columns that time the clips, where the table has them."""

    start: str | None
    end: str | None
    duration: str | None

    @classmethod
    def of(cls, path: Path, names: set[str]) -> "_Timing":
        unread = sorted(name for name in names - _SPELLINGS.keys() if _TIME_HEADING.match(name))
        if len(unread) > 1 and not names & {"start", "end"}:  # such as start_ms and end_ms
            raise SourceError(
                f"{path} has the columns {' and '.join(unread)}. If they time the clips, give them "
                "in seconds and call them start and end. If not, rename them."
            )
        start = "start" if "start" in names else None
        end = "end" if "end" in names else None
        duration = next(filter(_DURATION.fullmatch, sorted(names)), None)
        offset = next((name for name in names if name.lower() == "offset"), None)
        if start:
            end = end or offset
        elif duration:  # speech toolkits call the start `offset`
            start = offset
        return cls(start, end, duration if start and not end else None)

    def take_span(self, cells: dict[str, str]) -> tuple[float | None, float | None]:
        texts = [_known(cells.pop(name, "")) if name else None for name in self]
        start, end, duration = (seconds(text) if text else None for text in texts)
        if duration is not None:
            end = round((start or 0) + duration, 6)
        if self.start and (self.end or self.duration) and (start is None) != (end is None):
            raise ValueError("it gives only one of start and end")
        if end is not None and end <= (start or 0):
            raise ValueError(f"its end, {texts[1] or end}, is not after its start")
        return start, end


def _recording(row: Row, root: Path, timing: _Timing) -> Recording:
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
    speaker, split = (_known(cells.pop(name, "")) for name in ("speaker", "split"))
    start, end = timing.take_span(cells)
    recording = Recording(
        str(video), relative_source(video, root), label, speaker, None, start, end, cells or None
    )
    if split:
        recording.split = split_named(split) or split.lower()
        if not _SPLIT_NAME.fullmatch(recording.split):
            raise ValueError(f"its split {split!r} is not train, val, test or a short plain name")
    if not os.path.exists(video):
        recording.problem = ClipError(
            Reason.MISSING,
            f"Row {row.number} names it, but {printable(str(video))} does not exist. "
            "Paths start at the manifest's folder.",
        )
    return recording


def _known(cell: str) -> str | None:
    is_unknown = cell.lower() in _UNKNOWN or cell in ("", "nan", "NaN")  # Nan is a name
    return None if is_unknown else tidy(cell)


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
