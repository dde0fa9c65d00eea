"""Writing tables that open right in a spreadsheet, and in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from lipdata.disk.files import replacing
from lipdata.disk.locations import local
from lipdata.errors import LipdataError

Cell = str | int | float | None
MAX_XLSX_ROWS = 2**20
FORMULA_START = r"'*\s*[=+\-@＝＋－＠]"
"""Apostrophes count, so that text which already starts with one also reads back as it was."""
_FORMULA = re.compile(FORMULA_START)
_QUOTED_FORMULA = re.compile(f"'{FORMULA_START}")


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]], overwrite: bool = False
) -> None:
    """An Excel workbook if `path` ends in `.xlsx`, and otherwise CSV. None is an empty cell."""
    check_output(path, overwrite)
    write = _write_xlsx if path.suffix.lower() == ".xlsx" else _write_csv
    with replacing(path) as scratch:
        write(scratch, chain([header], rows))


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse to write over a file unasked, and make the folder that is to hold it."""
    if local(path).is_dir():
        raise LipdataError(f"{path} is a folder. Name a file.")
    if path.exists() and not overwrite:
        raise LipdataError(f"{path} exists. Name a new file, or add --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)


def unquoted(cell: str) -> str:
    """A CSV cell without the apostrophe that kept a spreadsheet from running it as a formula."""
    return cell[1:] if _QUOTED_FORMULA.match(cell) else cell


def _quoted(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    # Without the byte-order mark, Excel reads the system's legacy encoding.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(map(_quoted, row) for row in rows)


def _write_xlsx(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    import openpyxl  # It is slow to import, and seldom needed.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.freeze_panes = "A2"
    for number, row in enumerate(rows, 1):
        if number > MAX_XLSX_ROWS:
            raise LipdataError(f"Excel holds at most {MAX_XLSX_ROWS:,} rows. Name a .csv file.")
        for column, value in enumerate(row, 1):
            if isinstance(value, str):
                text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", value)
                sheet.cell(number, column, text).data_type = "s"  # "=1+1" must stay text.
            else:
                sheet.cell(number, column, value)
    workbook.save(path)
