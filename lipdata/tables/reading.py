"""Tables as people save them: CSV, TSV, XLSX or JSON Lines, with the header wherever it stands."""

import csv
import io
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from lipdata.disk.filenames import is_video
from lipdata.errors import SourceError
from lipdata.tables.garbling import (
    disguised_hanzi,
    garbled_word,
    has_intact_characters,
    has_lost_characters,
    non_ascii_words,
)
from lipdata.tables.rival_encodings import rival_reading
from lipdata.tables.workbooks import cell_text, check_size, read_sheets
from lipdata.tables.writing import unquoted

logger = logging.getLogger(__name__)

_WORKBOOKS = (".xlsx", ".xlsm")
_JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".txt", ".table", *_WORKBOOKS, *_JSON_LINES)
_ADVICE = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers", ".et"), "Save it as .xlsx"),
    ".eaf": "In ELAN, export it as tab-delimited text or as a Praat TextGrid",
}
_SAVE_AS_UTF8 = "Save it as CSV UTF-8 or .xlsx."
_RESAVE = (
    f"{_SAVE_AS_UTF8} Or name its encoding to `lipdata prepare`, as in "
    "--encoding cp1252 (Western), big5, shift_jis or gb18030."
)
_RESTORE = (
    "A spreadsheet writes '?' for characters that its encoding lacks, and no --encoding brings "
    "them back. Restore the table, and save it as CSV UTF-8 or .xlsx."
)
_DELIMITERS = ",\t;|，"
_ROWS_ABOVE_HEADER = 50


class Row(NamedTuple):
    number: int
    """The row's number, as a spreadsheet or an editor shows it."""
    cells: dict[str, str]
    """The cells by their column's name. Empty ones are left out."""
    problem: str | None = None
    sheet: str | None = None
    """The sheet's name, in a workbook that has several."""

    @property
    def place(self) -> str:
        return f"row {self.number}" + (f" of the sheet {self.sheet!r}" if self.sheet else "")


class Columns:
    """The columns that a table is about, and what people call each."""

    worded = frozenset({"label", "speaker", "aliases", "pinyin"})
    """In these columns, as in the required ones, a lost character changes a word or a person."""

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

    def is_header(self, header: list[str]) -> bool:
        return self.required <= set(header)


class NoHeaderError(SourceError):
    def __init__(self, table: str, columns: Columns) -> None:
        wanted = " and ".join(sorted(columns.required))
        super().__init__(f"{table} has no header row with the columns {wanted}. Add one.")


@lru_cache(maxsize=2**10)
def _plain(heading: str) -> str:
    """`Start time (s)` becomes `starttime`. Another unit stays, so that it is never misread."""
    plain = heading.casefold()
    for unit in ("(s)", "(sec)", "(seconds)", "（秒）", "(秒)"):
        plain = plain.removesuffix(unit)
    return "".join(filter(str.isalnum, plain))


def is_text_table(path: Path) -> bool:
    return path.suffix.lower() not in (*_WORKBOOKS, *_JSON_LINES)


def check_format(path: Path) -> None:
    if advice := _ADVICE.get(path.suffix.lower()):
        raise SourceError(f"{path} is in a format that lipdata does not read. {advice}.")


def read_text(path: Path, encoding: str | None = None) -> str:
    """UTF-8 or UTF-16 text, or else text in `encoding`, which defaults to Chinese Excel's."""
    check_format(path)
    check_size(path, path.stat().st_size)
    # The library weighs only the first four bytes for "mess", so valid UTF-8 is read as UTF-8.
    allowed = ["utf_8", "utf_16", encoding or "gb18030"]
    best = charset_normalizer.from_path(
        path, steps=1, chunk_size=4, threshold=10, cp_isolation=allowed
    ).best()
    if best is None:
        raise SourceError(f"{path} is not UTF-8, UTF-16 or {encoding or 'GB18030'}. {_RESAVE}")
    text = str(best).lstrip("\ufeff")
    if not encoding and best.encoding == "gb18030":
        _check_is_chinese(path, non_ascii_words(text))
    if best.encoding == "utf_8" and not best.bom and (word := disguised_hanzi(text)):
        with suppress(UnicodeError):
            if encoding:  # The user has said how to read it.
                return path.read_bytes().decode(encoding)
        raise SourceError(f"{path} holds {word!r}, which may be garbled hanzi. {_RESAVE}")
    return text


def _check_is_chinese(path: Path, words: list[str]) -> None:
    if word := garbled_word(words):
        raise SourceError(f"{path} is not UTF-8, and as GB18030 it holds {word!r}. {_RESAVE}")
    rival = rival_reading(words)
    if rival and not os.path.exists(path.parent / rival.word):  # A folder's name confirms it.
        raise SourceError(
            f"{path} is not UTF-8, and its encoding is unclear: it holds {rival.word!r} if it is "
            f"gb18030, and {rival.reading!r} if it is {rival.encoding}. {_SAVE_AS_UTF8} Or name "
            f"its encoding to `lipdata prepare`: --encoding gb18030 or --encoding {rival.encoding}."
        )


def read_table(path: Path, columns: Columns, encoding: str | None = None) -> list[Row]:
    """The rows under the header. A workbook gives those of every sheet that has a header."""
    if path.suffix.lower() in _JSON_LINES:
        lines = enumerate(read_text(path, encoding).split("\n"), 1)
        rows = [_json_row(number, line, columns) for number, line in lines if line.strip()]
    elif path.suffix.lower() in _WORKBOOKS:
        rows = _workbook_rows(path, columns)
    else:
        rows = _text_rows(path, read_text(path, encoding), columns)
    return checked(path, rows, columns)


def checked(path: Path, rows: list[Row], columns: Columns) -> list[Row]:
    """Refuse a table whose names were lost in saving. Beside intact hanzi, `??` is one bad row."""
    names = sorted(columns.required | columns.worded)
    lost = {
        position: text
        for position, row in enumerate(rows)
        for name in names
        if has_lost_characters(text := row.cells.get(name, ""))
        and (text != "?" or name in columns.required)  # Elsewhere it means unknown.
    }
    cells = (row.cells.get(name, "") for row in rows for name in names)
    if lost and not any(map(has_intact_characters, cells)):
        position, text = next(iter(lost.items()))
        raise SourceError(f"{path}, {rows[position].place}, holds {text!r}. {_RESTORE}")
    for position, text in lost.items():
        rows[position] = rows[position]._replace(problem=f"{text!r} is missing characters")
    return rows


def _text_rows(path: Path, text: str, columns: Columns) -> list[Row]:
    """The text is split at each delimiter in turn. The one that gives a header is right."""
    for delimiter in _DELIMITERS:
        lines = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = _under_header(path, (list(map(unquoted, cells)) for cells in lines), columns)
        except csv.Error as error:
            raise SourceError(
                f"{path} is not a valid table ({error}). Look for an unclosed quote."
            ) from error
        if rows is not None:
            return rows
    if "??" in text.lstrip().partition("\n")[0]:
        raise SourceError(f"{path} has '??' in its header. {_RESTORE}")
    raise NoHeaderError(str(path), columns)


def _workbook_rows(path: Path, columns: Columns) -> list[Row]:
    sheets = read_sheets(path)
    found = []
    for name, sheet in sheets.items():
        first_rows = list(islice(sheet, _ROWS_ABOVE_HEADER))
        top = [cell for cells in first_rows for cell in cells if cell]
        rows = _under_header(
            path, chain(first_rows, sheet), columns, name if len(sheets) > 1 else None
        )
        if rows is not None:
            found.append(rows)
        elif "path" in columns.required and any(map(is_video, top)):
            raise NoHeaderError(f"The sheet {name!r} of {path} lists videos but", columns)
        elif top and len(sheets) > 1:
            logger.info("The sheet %r of %s has no such header, and is not read.", name, path)
    if not found:
        raise NoHeaderError(str(path), columns)
    return list(chain.from_iterable(found))


def _under_header(
    path: Path, grid: Iterator[list[str]], columns: Columns, sheet: str | None = None
) -> list[Row] | None:
    numbered = enumerate(grid, 1)
    headers = (columns.header(cells) for _, cells in islice(numbered, _ROWS_ABOVE_HEADER))
    if (header := next(filter(columns.is_header, headers), None)) is None:
        return None
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise SourceError(f"{path} has two columns called {repeated[0]!r}. Rename one.")
    rows = []
    for number, cells in numbered:
        pairs = zip(header, map(str.strip, cells), strict=False)
        row = Row(number, {name: cell for name, cell in pairs if name and cell}, None, sheet)
        if any(cell.strip() for cell in cells[len(header) :]):
            problem = "it has more cells than the header; quote any cell with a comma"
            rows.append(row._replace(problem=problem))
        elif any("\n" in row.cells.get(name, "") for name in columns.required):
            raise SourceError(
                f"{path}, {row.place}: a cell runs over several lines. Close its quote."
            )
        elif row.cells and columns.header(cells) != header:  # Joined tables repeat the header.
            rows.append(row)
    return rows


def _json_row(number: int, line: str, columns: Columns) -> Row:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        return Row(number, {}, "it is not a JSON object")
    texts = (cell_text(value).strip() for value in record.values())
    return Row(
        number,
        {name: text for name, text in zip(columns.header(record), texts, strict=True) if text},
    )
