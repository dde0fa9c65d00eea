"""Which of the dataset's takes each input is. A take is a span of some content, under any name."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from lipdata.arrays import Mask
from lipdata.prepare import unchanged
from lipdata.prepare.source import Source
from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.samples import Record
from lipdata.store.source_files import holds
from lipdata.store.spans import overlap_shares, span_of
from lipdata.store.transaction import Transaction

COMPARED_COLUMNS = (*unchanged.COLUMNS, "id", "content", "order", "crc32", "reason", "detail")
_SLOT = ("source", "start", "end")
_SAME_WORD_SECONDS = 1
"""A manifest may move a word this far, beyond any overlap, and it stays the same take."""


class Matching:
    """Pairs inputs with rows, one to one. Files are hashed only where a path does not settle it."""

    def __init__(self, transaction: Transaction, source: Source, folder: int) -> None:
        self._places = [Path(found.path) for found in transaction.metadata.folders]
        self._source, self._inputs, self._folder = source, source.inputs, folder
        self._recordings = source.listing.recordings
        self.pairs: dict[int, Record] = {}
        """The row of each input that is known, and is not simply unchanged."""
        self.is_stored, is_row_unchanged = unchanged.find_unchanged(transaction, source, folder)
        """The inputs that are unchanged, or are stored from another folder that still has them."""
        self.unlisted = {row["id"]: row for row in self._candidates(transaction, is_row_unchanged)}
        """By id, the rows without an input that may concern this source."""
        for is_take in (True, False):  # Clips are paired before rejections are.
            if rows := [row for row in self.unlisted.values() if index.is_take(row) == is_take]:
                self._pair_all(rows, may_retime=is_take)

    def is_gone(self, row: Record) -> bool:
        """Whether the row's file is no longer where it was."""
        return not holds(self._path(row), row)

    def _candidates(self, transaction: Transaction, is_unchanged: Mask) -> Iterator[Record]:
        if is_unchanged.all():
            return
        inputs, first = self._inputs, 0
        absent = [self._recordings[n].source for n in np.flatnonzero(~inputs.exists)]
        is_ours = pc.field("folder") == self._folder
        wanted = (
            pc.field("size").is_null()
            | index.is_in("size", np.unique(inputs.sizes[~self.is_stored]))
            | is_ours & index.is_in("size", np.unique(inputs.sizes))
            | is_ours & (~index.IS_STORED | index.is_in("source", absent))
        )
        for part in transaction.batches(COMPARED_COLUMNS):
            rows = part.filter(~is_unchanged[first:][: len(part)]).filter(wanted)
            yield from rows.append_column("awaits_audio", index.awaits_audio(rows)).to_pylist()
            first += len(part)

    def _pair_all(self, rows: list[Record], may_retime: bool) -> None:
        ours = [row for row in rows if row["folder"] == self._folder]
        self._pair(ours, self._open(), (*_SLOT, "size", "modified"))
        hashed = self._hash([row for row in rows if row["id"] in self.unlisted and row["content"]])
        for names in (("source",), ("label", "speaker"), ()):  # Copies pair by name first.
            self._pair(rows, hashed, (*index.CONTENT_COLUMNS, *names))
        if may_retime:
            self._pair_retimed(rows, hashed)
        # A row whose file has gone keeps its clip, and is not rejected as missing.
        self._pair(ours, [n for n in self._open() if not self._inputs.exists[n]], _SLOT)

    def _open(self) -> list[int]:
        return [n for n in np.flatnonzero(~self.is_stored).tolist() if n not in self.pairs]

    def _is_open(self, position: int) -> bool:
        return not (position in self.pairs or self.is_stored[position])

    def _hash(self, rows: list[Record]) -> list[int]:
        """Hash and return the unpaired inputs that have the size of a row they could match."""
        positions = self._open() if rows else []
        sources = {self._recordings[n].source for n in positions}
        sizes = {
            row["size"]
            for row in (rows if positions else ())
            if row["source"] in sources or self._may_have_other_path(row) or self.is_gone(row)
        }
        positions = [
            n
            for n in positions
            if self._inputs.sizes[n] and not self._recordings[n].problem
            if None in sizes or self._inputs.sizes.item(n) in sizes
        ]
        with progress_bar(len(positions), "Recognising", "file", transient=True) as bar:
            for position in positions:
                self._inputs.content(position)
                bar.update()
        return list(filter(self._inputs.content, positions))

    def _pair(self, rows: list[Record], positions: list[int], columns: Sequence[str]) -> None:
        """Pair those that agree in `columns`."""
        waiting = defaultdict(list)
        for row in rows:
            if row["id"] in self.unlisted:
                waiting[tuple(row[name] for name in columns)].append(row)
        for position in filter(self._is_open, positions if waiting else ()):
            alike = waiting.get(tuple(self._inputs.value(position, name) for name in columns), ())
            free = [row for row in alike if row["id"] in self.unlisted]
            source = self._recordings[position].source
            if not any(self._follow(row, position) for row in free):
                self.is_stored[position] = any(r["shard"] and r["source"] == source for r in free)

    def _pair_retimed(self, rows: list[Record], positions: list[int]) -> None:
        takes, inputs = defaultdict(list), defaultdict(list)
        fits: list[tuple[float, int, str]] = []
        for row in rows:
            if row["id"] in self.unlisted:
                takes[row["content"]].append(row)
        for position in filter(self._is_open, positions):
            inputs[self._inputs.content(position)].append(position)
        for content in takes.keys() & inputs.keys():
            fits += self._fits(takes[content], inputs[content])
        for _, position, clip_id in sorted(fits, reverse=True):
            if clip_id in self.unlisted and self._is_open(position):
                self._follow(self.unlisted[clip_id], position)

    def _fits(self, rows: list[Record], positions: list[int]) -> Iterator[tuple[float, int, str]]:
        """Scores the pairs of an input and a take, both of one video, that may be the same."""
        spans = np.array([span_of(row["start"], row["end"]) for row in rows])
        labels = np.array([row["label"] for row in rows], object)
        same_table = np.array([row["manifest"] == self._source.listing.manifest for row in rows])
        for position in positions:
            found = self._recordings[position]
            span, same_word = span_of(found.start, found.end), labels == found.label
            of_shorter, of_both = overlap_shares(span, spans)
            is_near = same_word & (abs(spans[:, 0] - span[0]) <= _SAME_WORD_SECONDS)
            is_same = (of_shorter > 0.5) & ((of_both > 1 / 3) | same_word | same_table)
            is_same |= is_near & (same_table | (of_shorter > 0))
            for number in np.flatnonzero(is_same).tolist():
                yield of_both[number] + 0.5 * same_word[number], position, rows[number]["id"]

    def _follow(self, row: Record, position: int) -> bool:
        """Pair the two, unless the row's own file is still there and the input is only a copy."""
        found = self._recordings[position]
        if is_own := (
            (row["folder"], row["source"]) == (self._folder, found.source)
            or self.is_gone(row)
            or os.path.realpath(self._path(row)) == os.path.realpath(found.path)
        ):
            self.pairs[position] = self.unlisted.pop(row["id"])
        return is_own

    def _may_have_other_path(self, row: Record) -> bool:
        """Whether this source may list another folder's file where it lies."""
        place = self._places[self._folder]
        is_inside = bool(self._source.listing.manifest) or place in self._path(row).parents
        return row["folder"] != self._folder and is_inside

    def _path(self, row: Record) -> Path:
        return self._places[row["folder"]] / row["source"]
