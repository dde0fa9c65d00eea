"""`compare`: from run folders to a comparison, and from that to files."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lipdata.disk.files import replacing
from lipdata.errors import LipdataError
from lipdata.pages.writing import check_page, write_page
from lipdata.tables.writing import check_output, write_table
from lipmodels.comparison import formats, plots
from lipmodels.comparison.caveats import caveats, summarised
from lipmodels.comparison.entries import DEFAULT_SPLIT, Entry, group, read_entries
from lipmodels.comparison.pairs import Pair, paired_tests
from lipmodels.comparison.rows import ResultRow, make_rows
from lipmodels.comparison.tables import Table, tables

logger = logging.getLogger(__name__)

_TEMPLATE = Path(__file__).with_name("comparison.html")
_TABLE_SUFFIXES = (".csv", ".xlsx", ".tex")
_REMEDIES = {
    "words": "`lipdata evaluate RUN DATASET` measures it.",
    "dropped-frames": "`lipdata evaluate RUN DATASET --drop-frames 0-4` measures it.",
    "pairs": "Score two rows on the same clips with `lipdata evaluate RUN DATASET`.",
}


@dataclass(frozen=True)
class Comparison:
    split: str | None
    """The side on which the accuracies were measured, or None if no run has been evaluated."""
    rows: list[ResultRow]
    caveats: list[list[str]]
    """The caveats of each row."""
    pairs: list[Pair]

    @property
    def method(self) -> str:
        parts = {
            f"Accuracy is on {self.split} clips.": self.split,
            "± is the standard deviation over runs.": any(row.runs[1:] for row in self.rows),
            "The 95% interval is over speakers.": any(row.speaker_interval for row in self.rows),
            "Latency is for one clip on one CPU core.": any(row.latency for row in self.rows),
        }
        return " ".join(part for part, applies in parts.items() if applies)

    @property
    def notes(self) -> list[str]:
        tested = map(str, self.pairs) if len(self.rows) == 2 else ()
        return list(filter(None, [self.method, *tested, *summarised(self.caveats)]))

    def table(self, name: str = "models") -> Table:
        if name not in (known := tables(self.rows, self.pairs)):
            remedy = _REMEDIES.get(name, "")
            raise LipdataError(
                f"These runs have no table of {name}, only of {', '.join(known)}. {remedy} "
                "For scores on validation clips, add --split val."
            )
        return known[name]

    def text(self, table: str = "models") -> str:
        return "\n".join([formats.as_text(self.table(table)), "", *self.notes])


def compare(
    runs: Iterable[str | Path],
    outputs: Iterable[str | Path] = (),
    *,
    table: str = "models",
    split: str | None = None,
    latency: bool = True,
    overwrite: bool = False,
) -> Comparison:
    """Compare runs, or folders of runs, by what `train` and `evaluate` stored in them.

    Each of `outputs` is a page (.html), or `table` as .csv, .xlsx or .tex.
    """
    paths = [Path(output) for output in _listed(outputs)]
    for path in paths:
        _check(path, overwrite)
    entries = read_entries(_listed(runs), split)
    groups, repeats = group(entries)
    for repeat in repeats:
        logger.warning("%s repeats another run and its seed, so it is left out.", repeat.folder)
    if waiting := [entry.folder for entry in entries if not entry.evaluation]:
        logger.warning(
            "%d of the runs have no %s score. `lipdata evaluate RUN DATASET` gives one, if the "
            "dataset has such a side.",
            *(len(waiting), split or DEFAULT_SPLIT),
        )
    side = (split or DEFAULT_SPLIT) if len(waiting) < len(entries) else None
    comparison = Comparison(side, make_rows(groups, latency), caveats(groups), paired_tests(groups))
    chosen = comparison.table(table)
    for path in paths:
        if path.suffix.lower() == ".html":
            _write_page(path, comparison, groups)
        else:
            _write_table(path, comparison, chosen)
        logger.info("Wrote %s", path)
    return comparison


def _listed(paths: Iterable[str | Path]) -> Iterable[str | Path]:
    return [paths] if isinstance(paths, str | Path) else paths


def _check(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() == ".html":
        check_page(path)
    elif path.suffix.lower() in _TABLE_SUFFIXES:
        check_output(path, overwrite)
    else:
        raise LipdataError(f"{path} must end in .html, {', '.join(_TABLE_SUFFIXES)}.")


def _write_table(path: Path, comparison: Comparison, table: Table) -> None:
    if path.suffix.lower() == ".tex":
        with replacing(path) as scratch:
            scratch.write_text(formats.as_latex(table, comparison.notes), encoding="utf-8")
        return
    header, lines = formats.as_cells(table)
    if table.is_by_model:
        header.append("Notes")
        pairs = zip(lines, comparison.caveats, strict=True)
        lines = [(*line, ". ".join(notes)) for line, notes in pairs]
    write_table(path, header, lines, overwrite=True)


def _write_page(path: Path, comparison: Comparison, groups: Sequence[list[Entry]]) -> None:
    rows = comparison.rows
    write_page(
        path,
        _TEMPLATE,
        title="Comparison",
        rows=rows,
        groups=groups,
        method=comparison.method,
        caveats=summarised(comparison.caveats),
        tables=tables(rows, comparison.pairs),
        costs=list(filter(None, plots.against_cost(rows))),
        curves=list(filter(None, plots.curves(groups))),
        dropped=plots.dropped_frames(rows),
    )
