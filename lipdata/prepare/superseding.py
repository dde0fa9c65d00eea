"""Dropping a clip once its source has timed the same take anew."""

import logging
import math
from collections import defaultdict

import pyarrow.compute as pc

from lipdata.sources import Listing
from lipdata.store import index
from lipdata.store.split_files import frozen_ids
from lipdata.store.writer import Transaction

logger = logging.getLogger(__name__)

_Span = tuple[float, float]


def drop_superseded(transaction: Transaction, listing: Listing, folder: int) -> None:
    """Those that the source no longer lists, where it lists a stored clip of the same frames.

    A row that was merely deleted loses nothing, and neither does a frozen split.
    """
    manifest = pc.field("manifest")
    timed = manifest == listing.manifest if listing.manifest else pc.field("start").is_valid()
    rows = transaction.table.select(["id", "shard", "manifest", "content", *index.SLOT])
    clips = rows.filter(index.IS_STORED & (pc.field("folder") == folder))
    if not len(candidates := clips.filter(timed & (manifest.is_valid() == bool(listing.manifest)))):
        return
    listed = index.columns_of(listing.recordings, index.SLOT[1:])
    unlisted = candidates.filter(pc.invert(index.matching(candidates, listed)))
    current = clips.filter(index.is_in("content", unlisted["content"].unique().to_pylist()))
    columns = ("id", "source", *index.CONTENT_COLUMNS)
    successors: defaultdict[tuple[str, str], list[tuple[str, _Span]]] = defaultdict(list)
    for own, source, content, start, end in index.tuples(
        current.filter(index.matching(current, listed)), columns
    ):
        successors[source, content].append((own, (start or 0, end or math.inf)))
    frozen, dropped = frozen_ids(transaction.folder) if len(unlisted) else set(), []
    for old, source, content, start, end in index.tuples(unlisted, columns):
        span = start or 0, end or math.inf
        heirs = [new for new, other in successors[source, content] if _is_one_take(span, other)]
        if heirs and old not in frozen:
            dropped.append(old)
            transaction.edits.hand_down(old, heirs)
    if dropped:
        transaction.table = transaction.table.filter(~index.is_in("id", dropped))
        logger.info("%d clips were replaced, since the source now times them anew.", len(dropped))


def _is_one_take(one: _Span, other: _Span) -> bool:
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return 2 * shared > min(one[1] - one[0], other[1] - other[0])
