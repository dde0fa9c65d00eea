"""A table as console text, as cells for a spreadsheet, and as LaTeX."""

import unicodedata
from collections.abc import Iterator, Sequence

from lipdata.tables.writing import Cell
from lipmodels.comparison.rows import Spread
from lipmodels.comparison.tables import Column, Table

_DECIMALS = 6
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After \\, these two would be read as its arguments.
        "*": "{*}",
        "±": r"$\pm$",
        "\n": " ",
        "\r": " ",
    }
)


def as_text(table: Table) -> str:
    padded = map(_padded, table.columns)
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))


def _padded(column: Column) -> list[str]:
    texts = [column.name, *column.texts()]
    widths = [sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text) for text in texts]
    gaps = [" " * (max(widths) - width) for width in widths]
    pairs = zip(texts, gaps, strict=True)
    return [text + gap if column.is_text else gap + text for text, gap in pairs]


def as_cells(table: Table) -> tuple[list[str], list[tuple[Cell, ...]]]:
    """A header and rows of plain numbers: each accuracy's deviation gets a column of its own."""
    names, columns = zip(*(part for one in table.columns for part in _parts(one)), strict=True)
    return list(names), list(zip(*columns, strict=True))


def _parts(column: Column) -> Iterator[tuple[str, list[Cell]]]:
    values = column.values
    yield column.name, [_percent(v.mean) if isinstance(v, Spread) else _plain(v) for v in values]
    if any(isinstance(value, Spread) for value in values):
        deviations = [_percent(v.deviation) if isinstance(v, Spread) else None for v in values]
        yield f"{column.name} SD", deviations


def _percent(share: float | None) -> Cell:
    return None if share is None else _plain(100 * share)


def _plain(value: Cell) -> Cell:
    return round(value, _DECIMALS) if isinstance(value, float) else value


def as_latex(table: Table, notes: Sequence[str]) -> str:
    """A `table` float that shrinks to the line if it is wider."""

    def line(cells: Sequence[str]) -> str:
        return "    " + " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    caption = " ".join([f"{table.title}.", *notes]).translate(_LATEX)
    alignment = "".join("l" if column.is_text else "r" for column in table.columns)
    lines = [
        r"% Needs \usepackage{booktabs, graphicx}",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{caption}}}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{{alignment}}}",
        r"    \toprule",
        line([column.name for column in table.columns]),
        r"    \midrule",
        *map(line, table.lines()),
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
