"""What people and their tools call the columns of a manifest."""

from collections.abc import Iterable
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.sources.annotations import headerless_rows, is_pause, word_tiers
from lipdata.sources.evidence import Evidence
from lipdata.sources.times import ELAN_TIME
from lipdata.tables.reading import (
    Columns,
    NoHeaderError,
    Row,
    checked,
    is_text_table,
    read_table,
    read_text,
)

SPELLINGS = {
    "path": (
        *("file", "filename", "file path", "video", "video path"),
        *("路径", "文件", "文件名", "视频"),
    ),
    "label": ("word", "class", "标签", "词", "词语", "类别"),
    "speaker": ("speaker id", "subject", "说话人", "志愿者"),
    "split": ("set", "subset", "划分"),
    "start": (
        "start time",
        "start s",
        "begin",
        "begin time",
        "onset",
        "tmin",
        "xmin",
        "开始",
        "开始时间",
    ),
    "end": ("end time", "end s", "stop", "tmax", "xmax", "结束", "结束时间"),
}
_LAST_RESORTS = {
    **dict.fromkeys(("words", "text", "annotation"), "label"),
    "participant": "speaker",
    "tier": "tier",
}
"""These names count only if the table has no better name for the same column."""
_ANNOTATION = "annotation"
"""The column of labels that an annotation tool wrote, which may include pauses."""


class _ManifestColumns(Columns):
    worded = Columns.worded | {_ANNOTATION}

    def header(self, cells: Iterable[str]) -> list[str]:
        given = [cell.strip() for cell in cells]
        header = super().header(given)
        plain = [heading.lower() for heading in given]
        for heading, name in _LAST_RESORTS.items():
            if heading in plain and name not in header:
                header[plain.index(heading)] = name
        if "ymin" in plain:  # Then `xmin` and `xmax` are the corners of a box.
            header = [
                a if a.lower() in ("xmin", "xmax") else b
                for a, b in zip(given, header, strict=True)
            ]
        is_praats = "start" in header and plain[header.index("start")] in ("tmin", "xmin")
        if (is_praats or _is_elans(header)) and "label" in header and _ANNOTATION not in header:
            header[header.index("label")] = _ANNOTATION
        return header

    def is_header(self, header: list[str]) -> bool:
        is_labelled = "label" in header or _ANNOTATION in header
        is_timed = "start" in header and "end" in header
        return (is_labelled and ("path" in header or is_timed)) or _is_elans(header)


_COLUMNS = _ManifestColumns(SPELLINGS, required=("path", "label"))


def _is_elans(header: Iterable[str]) -> bool:
    return sum(ELAN_TIME.fullmatch(heading) is not None for heading in header) > 1


def read_rows(path: Path, encoding: str | None, evidence: Evidence) -> list[Row]:
    """A row for each clip, without the pauses and other tiers of an annotator's export."""
    try:
        rows = read_table(path, _COLUMNS, encoding)
    except NoHeaderError:
        rows = headerless_rows(read_text(path, encoding)) if is_text_table(path) else []
        if not checked(path, rows, _COLUMNS):
            raise
    names = list(dict.fromkeys(name for row in rows for name in row.cells))
    if "label" in names or not (_ANNOTATION in names or _is_elans(names)):
        return rows
    try:
        found = (
            _tier_rows(rows, evidence)
            if _ANNOTATION in names
            else _tier_columns(rows, names, evidence)
        )
    except ValueError as error:
        raise SourceError(f"{path}: {error}.") from error
    return checked(path, found, _COLUMNS)


def _tier_rows(rows: list[Row], evidence: Evidence) -> list[Row]:
    tiers: dict[str, set[str]] = {}
    for row in rows:
        tiers.setdefault(row.cells.get("tier", ""), set()).add(row.cells.get(_ANNOTATION, ""))
    speakers = word_tiers(tiers, evidence)
    return [
        found
        for row in rows
        if (tier := row.cells.get("tier", "")) in speakers or row.problem
        if (found := _labelled(row, _ANNOTATION, speakers.get(tier)))
    ]


def _tier_columns(rows: list[Row], names: list[str], evidence: Evidence) -> list[Row]:
    """Read the export that ELAN calls "separate column for each tier"."""
    own = (*SPELLINGS, "File Path")
    tiers = [name for name in names if name not in own and not ELAN_TIME.fullmatch(name)]
    texts = {name: {row.cells.get(name, "") for row in rows} for name in tiers}
    speakers = word_tiers(texts, evidence)
    return [
        found
        for row in rows
        for tier in speakers
        if (found := _labelled(row, tier, speakers[tier]))
    ]


def _labelled(row: Row, column: str, speaker: str | None) -> Row | None:
    cells = ({"speaker": speaker} if speaker else {}) | row.cells
    cells["label"] = cells.pop(column, "")
    return None if is_pause(cells["label"]) and not row.problem else row._replace(cells=cells)
