"""Finding the inputs that are stored exactly as they are listed, which is nearly all of them.

Both sides are reduced to 64-bit hashes, a batch at a time, so that millions need little memory.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.arrays import Mask
from lipdata.prepare.source import Source
from lipdata.store import index
from lipdata.store.columns import Numbers
from lipdata.store.transaction import Transaction

_LISTED = ("source", "start", "end", "label", "speaker", "declared", "manifest", "size", "modified")
COLUMNS = (*_LISTED, "extra", "folder", "shard", "retry", "audible", "audio_bytes")
_BATCH = 2**17


def find_unchanged(transaction: Transaction, source: Source, folder: int) -> tuple[Mask, Mask]:
    """Returns a mask of the unchanged inputs, and a mask of their rows in the index."""
    hashes, masks = [], []
    for part in transaction.batches(COLUMNS):
        is_clip = pc.and_not(part["shard"].is_valid(), part["retry"])
        if transaction.metadata.folders[folder].audio:
            is_clip = pc.and_not(is_clip, index.awaits_audio(part))
        masks.append(pc.and_(is_clip, pc.equal(part["folder"], folder)).to_numpy())
        clips = part.filter(masks[-1])
        has_extras = any(len(chunk.values) for chunk in clips["extra"].chunks)
        hashes.append(_hashes(clips, clips["extra"].to_pylist() if has_extras else ()))
    stored, is_row_unchanged = np.concatenate(hashes), np.concatenate(masks)
    if not len(stored):
        return np.zeros(len(source.inputs), bool), is_row_unchanged
    listed = np.concatenate(list(_listed_hashes(source)))
    is_row_unchanged[is_row_unchanged.copy()] = np.isin(stored, listed)
    return np.isin(listed, stored), is_row_unchanged


def _listed_hashes(source: Source) -> Iterator[Numbers]:
    inputs = source.inputs
    for first in range(0, len(inputs), _BATCH):
        part = slice(first, first + _BATCH)
        batch = inputs.recordings[part]
        table = index.columns_of(batch, ("source", "start", "end", "label", "speaker", "split"))
        manifest = pa.repeat(pa.scalar(source.listing.manifest, pa.string()), len(batch))
        states = pa.array(inputs.sizes[part]), pa.array(inputs.modified[part])
        extras = (found.extra.items() if found.extra else () for found in batch)
        yield _hashes(pa.table([*table.columns, manifest, *states], _LISTED), extras)


def _hashes(table: pa.Table, extras: Iterable[Iterable[tuple[str, str]] | None]) -> Numbers:
    lines = index.lines(table.select(_LISTED)).to_numpy()
    for number, extra in enumerate(extras):
        if extra:
            lines[number] += repr(sorted(extra))
    return np.fromiter(map(hash, lines), np.int64, len(lines))
