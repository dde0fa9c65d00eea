"""The cells of an Excel workbook, as Excel shows them."""

import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import time, timedelta
from pathlib import Path
from typing import Any

from lipdata.errors import SourceError

MAX_BYTES = 2**30
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell [^>]*?ref=\"([A-Z]+\d+:[A-Z]+\d+)\"")
_LITERAL = re.compile(r'"[^"]*"|\[\$[^]]*]|\\.')
_DAMAGE = (zipfile.BadZipFile, KeyError, SyntaxError, ValueError)


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise SourceError(
            f"{path} holds over {MAX_BYTES // 2**30} GiB. Split it into several files."
        )


def read_sheets(path: Path) -> dict[str, Iterator[list[str]]]:
    """The rows of each sheet that is not hidden, by its name."""
    import openpyxl  # It is slow to import, and seldom needed.

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except _DAMAGE as error:
        raise SourceError(
            f"{path} is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error
    return {
        sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"
    }


def _rows(sheet: Any) -> Iterator[list[str]]:
    """A merged cell's value stands in each of its rows."""
    starting = _merges(sheet)
    spread: dict[int, tuple[int, str]] = {}
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_shown, row))
        spread = {column: merge for column, merge in spread.items() if merge[0] >= number}
        spread |= {
            at: (last, cells[at]) for at, last in starting.get(number, ()) if at < len(cells)
        }
        for column, (_, text) in spread.items() if any(cells) else ():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = text
        yield cells


def _merges(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """Map the first row of each merged range to its column and its last row.

    openpyxl lists them only for a workbook that it loads whole, at many times the memory.
    """
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as xml:
        ranges = _MERGED.findall(xml.read())
    merges = defaultdict(list)
    for column, first, _, last in (range_boundaries(text.decode()) for text in ranges):
        merges[first].append((column - 1, last))
    return merges


def _shown(cell: Any) -> str:
    """Excel takes a typed `1:05` for hours and minutes. It stays `1:05`, as in a CSV file."""
    value = cell.value
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    if isinstance(value, timedelta) and not value % timedelta(minutes=1):
        shows_seconds = "s" in _LITERAL.sub("", cell.number_format).lower()
        if not shows_seconds or value.days:  # From `24:00` on, Excel adds `:00` by itself.
            return "{}:{:02}".format(*divmod(value // timedelta(minutes=1), 60))
    return cell_text(cell.value)


def cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
