"""Lists as people keep them: a table with a named column, or one entry on each line."""

import re
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.tables.reading import Columns, Row, checked, is_text_table, read_table, read_text

MAX_BYTES = 2**24
MAX_ROWS = 20_000
_SEPARATOR = re.compile("[,\t;|，]")
_TITLE_LINES = 4


def read_column(path: Path, columns: Columns, encoding: str | None = None) -> list[Row]:
    """The rows, each of which has a cell in the one required column."""
    [name] = columns.required
    if not path.is_file():
        raise SourceError(f"There is no file {path}. Name a list of {name}s.")
    if path.stat().st_size > MAX_BYTES:
        raise SourceError(f"{path} holds over {MAX_BYTES // 2**20} MiB. Is it a list of {name}s?")
    if is_text_table(path) and not _SEPARATOR.search(text := read_text(path, encoding)):
        rows = checked(path, _lines(path, text, columns), columns)
    else:
        rows = read_table(path, columns, encoding)
    if not 0 < len(rows) <= MAX_ROWS:
        raise SourceError(f"{path} lists {len(rows)} {name}s. It must list 1 to {MAX_ROWS:,}.")
    for row in rows:
        if row.problem or name not in row.cells:
            problem = row.problem or f"its {name} is empty"
            raise SourceError(f"{path}, {row.place}: {problem}. Correct or delete it.")
    return rows


def _lines(path: Path, text: str, columns: Columns) -> list[Row]:
    """Read one entry a line. `word` is a heading on the first line, and a word far below it."""
    [name] = columns.required
    lines = (line.strip().strip('"') for line in text.splitlines())
    rows = [Row(number, {name: line}) for number, line in enumerate(lines, 1) if line]
    for position, row in enumerate(rows[:_TITLE_LINES]):
        if columns.header([row.cells[name]]) == [name]:
            if position:
                raise SourceError(
                    f"{path}, row {row.number} may be a header or a {name}. "
                    f"Make the first line the header `{name}`, with no title above it."
                )
            return rows[1:]
    return rows
