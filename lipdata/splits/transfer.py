"""Taking splits along when clips are copied into another dataset."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import Clips
from lipdata.splits.declared import keeps_speakers_apart, replace_declared
from lipdata.splits.grouping import straddling
from lipdata.store import index, split_files
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import DECLARED, SCHEMA, Provenance, Way, unused_name

_Piece = tuple[Provenance, pa.Table]


def carry_over(sources: Sequence[Dataset], output: Path, same_takes: Mapping[str, str]) -> None:
    """Give `output` the splits of the datasets that its clips came from.

    The caller holds its `Writer` and has committed the clips. The split that the sources are
    open under becomes its current one. `same_takes` has the output's id for each repeated take.
    """
    splits, joined = _gathered(sources)
    in_use = {data.split_name for data in sources} - {None}
    current = next(iter(in_use), None) or DECLARED
    if len(in_use) > 1 or current.partition(".")[0] not in (DECLARED, *joined):
        current = unused_name("merged", splits)
        splits[current] = _sides_in_use(sources)
    for name, (provenance, table) in splits.items():
        split_files.write_split(output, name, provenance, _renamed(table, same_takes))
    if current != DECLARED:
        split_files.make_current(output, current)
    elif in_use and sources[1:]:
        _correct_joined_sources(sources, output)


def _correct_joined_sources(sources: Sequence[Dataset], output: Path) -> None:
    """Sources that each keep their speakers apart may still put one speaker on different sides."""
    merged = Clips(Dataset(output, DECLARED, warn=False))
    split = Assignment.in_use(merged)
    if len(straddling(merged.person, split.parts)) and all(
        keeps_speakers_apart(clips.person, Assignment.in_use(clips).parts)
        for clips in map(Clips, sources)
    ):
        replace_declared(merged)


def _gathered(sources: Sequence[Dataset]) -> tuple[dict[str, _Piece], set[str]]:
    """Every made or imported split, and the names that still mean what they did in each source."""
    pieces: defaultdict[str, list[_Piece]] = defaultdict(list)
    for data in sources:
        for file in split_files.stored_splits(data.path):
            pieces[file.name].append((file.provenance, file.table))
    splits = {name: _joined(found) for name, found in pieces.items() if _can_join(found)}
    joined = set(splits)
    for name in sorted(pieces.keys() - joined):
        for piece in pieces[name]:
            splits[unused_name(name, splits)] = piece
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


def _sides_in_use(sources: Sequence[Dataset]) -> _Piece:
    """Each clip keeps the side that it has. If any source is split by clip, so is the result."""
    ways = {file.provenance.by for data in sources if (file := data.split_choice.file)}
    by: Way = "span" if "span" in ways else "clip" if "clip" in ways else "speaker"
    table = pa.concat_tables(data.table("id", "split") for data in sources)
    groups = pa.nulls(len(table), pa.int32())
    return Provenance("imported", by), pa.table([*table.columns, groups], SCHEMA.names)


def _renamed(table: pa.Table, same_takes: Mapping[str, str]) -> pa.Table:
    """With the output's ids, each once."""
    old, new = (pa.array(list(ids), pa.string()) for ids in (same_takes, same_takes.values()))
    ids = pc.coalesce(new.take(pc.index_in(table["id"], old)), table["id"])
    return index.first_of_each_id(table.set_column(0, "id", ids))
