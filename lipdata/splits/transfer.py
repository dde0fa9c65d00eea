"""Taking splits along when clips are copied into another dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.store import index, split_files
from lipdata.store.dataset import Dataset, read_snapshot
from lipdata.store.split_files import DECLARED, SCHEMA, Provenance, SplitFile

_ORIGIN = ("source", *index.CONTENT_COLUMNS)
_Piece = tuple[Provenance, pa.Table]


def carry_over(sources: Sequence[Dataset], output: Path) -> None:
    """Give `output` the splits of the datasets that its clips came from.

    The caller holds its `Writer` and has committed the clips. The split that the sources are
    open under becomes its current one. Splits it has already are kept.
    """
    held = read_snapshot(output, lean=True)[1].read(["id", "shard", "split", *_ORIGIN])
    held = held.filter(index.IS_STORED)
    renames = [_renames(data, held) for data in sources]
    splits, joined = _gathered(sources)
    in_use = {data.split_name for data in sources} - {None}
    current = next(iter(in_use), None) or DECLARED
    if len(in_use) > 1 or current.partition(".")[0] not in (DECLARED, *joined):
        current = _unused("merged", splits)
        splits[current] = _sides_in_use(sources)
    existing = split_files.stored_names(output)
    for name, (provenance, table) in splits.items():
        if name not in existing:
            split_files.write_split(output, name, provenance, _renamed(table, renames))
    declared = _renamed(_sides([data.using(DECLARED) for data in sources]), renames)
    hidden = index.matching(declared, held.select(["id"]))
    in_shards = held.select(["id", "split"]).rename_columns(["id", "part"])
    if len(hidden := declared.filter(pc.and_not(hidden, index.matching(declared, in_shards)))):
        split_files.write_split(output, DECLARED, Provenance(DECLARED), hidden)
    if current != DECLARED and current.partition(".")[0] not in existing:
        split_files.make_current(output, current)


def _gathered(sources: Sequence[Dataset]) -> tuple[dict[str, _Piece], set[str]]:
    """Every made or imported split, and the names that still mean what they did in each source."""
    pieces: defaultdict[str, list[_Piece]] = defaultdict(list)
    for data in sources:
        for name in split_files.stored_names(data.path):
            if name != DECLARED:
                file = SplitFile(data.path, name)
                pieces[name].append((file.provenance, file.table))
    splits = {name: _joined(found) for name, found in pieces.items() if _can_join(found)}
    joined = set(splits)
    for name in sorted(pieces.keys() - joined):
        for piece in pieces[name]:
            splits[_unused(name, splits)] = piece
    return splits, joined


def _can_join(pieces: list[_Piece]) -> bool:
    first, *others = (replace(provenance, seed=0) for provenance, _ in pieces)
    fixed = first.frozen or first.scheme == "leave_one_out"
    return all(other == first and not fixed for other in others)


def _joined(pieces: list[_Piece]) -> _Piece:
    tables, groups = [], 0
    for _, table in pieces:
        shifted = pc.add(table["group"], pa.scalar(groups, pa.int32()))
        tables.append(table.set_column(SCHEMA.get_field_index("group"), "group", shifted))
        groups += (pc.max(table["group"]).as_py() or 0) + 1
    return pieces[0][0], pa.concat_tables(tables)


def _unused(name: str, splits: dict[str, _Piece]) -> str:
    numbered = (f"{name[:60]}-{number}" for number in count(2))
    return name if name not in splits else next(free for free in numbered if free not in splits)


def _sides(sources: Sequence[Dataset]) -> pa.Table:
    table = pa.concat_tables(data.table("id", "split") for data in sources)
    return pa.table([*table.columns, pa.nulls(len(table), pa.int32())], SCHEMA.names)


def _sides_in_use(sources: Sequence[Dataset]) -> _Piece:
    """Each clip where its own dataset has it. One source split by clip makes the whole so."""
    ways = {file.provenance.by for data in sources if (file := data.split_choice.file)}
    by = next((way for way in ("span", "clip") if way in ways), "speaker")
    return Provenance("imported", by), _sides(sources)


def _renames(data: Dataset, held: pa.Table) -> pa.Table:
    """New ids, for clips that were prepared again from a folder which now has another number."""
    own = data.table("id", *_ORIGIN)
    own = own.filter(pc.invert(pc.is_in(own["id"], held["id"])))
    positions = pc.index_in(index.lines(own.select(_ORIGIN)), index.lines(held.select(_ORIGIN)))
    return pa.table({"old": own["id"], "new": held["id"].take(positions)})


def _renamed(table: pa.Table, renames: list[pa.Table]) -> pa.Table:
    """With the output's ids, each once."""
    old, new = pa.concat_tables(renames).columns
    ids = pc.coalesce(new.take(pc.index_in(table["id"], old)), table["id"])
    is_first = pc.index_in(ids, ids).to_numpy() == np.arange(len(ids))
    return table.set_column(0, "id", ids).filter(is_first)
