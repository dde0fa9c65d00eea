"""Tables as people save them: CSV, TSV, XLSX or JSON Lines, with the header wherever it stands."""

import csv
import io
import json
import logging
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import time, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from lipdata.errors import SourceError
from lipdata.tables.writing import unquoted

logger = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson")
MAX_BYTES = 2**30
_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
_DELIMITERS = ",\t;|，"
_ROWS_ABOVE_HEADER = 50


class Row(NamedTuple):
    number: int
    """As a spreadsheet or an editor shows it."""
    cells: dict[str, str]
    """By column; empty cells are left out."""
    problem: str | None = None


class Columns:
    """The columns that a table is about, and what people call each."""

    def __init__(self, spellings: Mapping[str, Iterable[str]], required: Iterable[str]) -> None:
        self._names = {
            _plain(text): name for name in spellings for text in (name, *spellings[name])
        }
        self.required = set(required)

    def header(self, cells: Iterable[str]) -> list[str]:
        """Give known columns their own names. Of two that could be one, the exact name wins."""
        header = [cell.strip() for cell in cells]
        taken = {_plain(cell) for cell in header}
        for position, cell in enumerate(header):
            name = self._names.get(_plain(cell))
            if name and (name == _plain(cell) or name not in taken):
                header[position] = name
                taken.add(name)
        return header


def _plain(heading: str) -> str:
    """`Start time (s)` becomes `starttime`. Another unit stays, so that it is never misread."""
    plain = heading.casefold()
    for unit in ("(s)", "(sec)", "(seconds)", "（秒）", "(秒)"):
        plain = plain.removesuffix(unit)
    return "".join(filter(str.isalnum, plain))


def read_text(path: Path, encoding: str | None = None) -> str:
    _check_size(path, path.stat().st_size)
    # No limit on "mess": paths and numbers look like noise to the detector.
    allowed = [encoding] if encoding else _ENCODINGS
    best = charset_normalizer.from_path(path, cp_isolation=allowed, threshold=10).best()
    if best is None:
        raise SourceError(f"{path} is not UTF-8, UTF-16 or GB18030 text. Save it as CSV UTF-8.")
    if best.encoding == "gb18030":  # Western Excel's bytes often pass for it
        logger.info("Read %s as GB18030. If its words look wrong, save it as CSV UTF-8.", path)
    return str(best).lstrip("\ufeff")


def read_table(path: Path, columns: Columns, encoding: str | None = None) -> list[Row]:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        lines = enumerate(read_text(path, encoding).split("\n"), 1)
        return [_json_row(number, line, columns) for number, line in lines if line.strip()]
    try:
        for grid in _sheets(path) if suffix == ".xlsx" else _readings(read_text(path, encoding)):
            numbered = enumerate(grid, 1)
            for _, cells in islice(numbered, _ROWS_ABOVE_HEADER):
                header = columns.header(cells)
                if columns.required <= set(header):
                    return list(_rows(path, header, numbered, columns))
    except csv.Error as error:
        raise SourceError(
            f"{path} is not a valid table ({error}). Look for an unclosed quote."
        ) from error
    wanted = " and ".join(sorted(columns.required))
    raise SourceError(f"{path} has no header row with the columns {wanted}. Add one.")


def _rows(
    path: Path, header: list[str], numbered: Iterator[tuple[int, list[str]]], columns: Columns
) -> Iterator[Row]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise SourceError(f"{path} has two columns called {repeated[0]!r}. Rename one.")
    for number, cells in numbered:
        values = {
            name: cell.strip()
            for name, cell in zip(header, cells, strict=False)
            if name and cell.strip()
        }
        if any(cell.strip() for cell in cells[len(header) :]):
            yield Row(
                number, values, "it has more cells than the header; quote any cell with a comma"
            )
        elif any("\n" in values.get(name, "") for name in columns.required):
            raise SourceError(
                f"{path}, row {number}: a cell runs over several lines. Close its quote."
            )
        elif values and columns.header(cells) != header:  # tables pasted together repeat it
            yield Row(number, values)


def _readings(text: str) -> Iterator[Iterator[list[str]]]:
    """The text split at each delimiter in turn. The right one is that which shows a header."""
    for delimiter in _DELIMITERS:
        lines = io.StringIO(text, newline=None)
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        yield (list(map(unquoted, cells)) for cells in rows)


def _sheets(path: Path) -> Iterator[Iterator[list[str]]]:
    import openpyxl  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        workbook = openpyxl.load_workbook(
            io.BytesIO(path.read_bytes()), read_only=True, data_only=True
        )
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise SourceError(
            f"{path} is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs declare a wrong size
        yield ([_text(value) for value in row] for row in sheet.iter_rows(values_only=True))


def _json_row(number: int, line: str, columns: Columns) -> Row:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        return Row(number, {}, "it is not a JSON object")
    texts = (_text(value).strip() for value in record.values())
    return Row(
        number,
        {name: text for name, text in zip(columns.header(record), texts, strict=True) if text},
    )


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise SourceError(
            f"{path} holds over {MAX_BYTES // 2**30} GiB. Split it into several files."
        )
