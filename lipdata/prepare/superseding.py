"""Finding clips that the source no longer lists, and whose take it lists as another clip."""

from collections import defaultdict
from collections.abc import Iterator

from lipdata.prepare.changes import Change, Kind
from lipdata.prepare.matching import Matching
from lipdata.prepare.source import Source
from lipdata.store import index
from lipdata.store.samples import Record
from lipdata.store.spans import overlap_shares, span_of
from lipdata.store.transaction import Transaction


def superseded(
    transaction: Transaction, source: Source, matching: Matching, unlisted: list[Record]
) -> Iterator[Change]:
    """The `unlisted` takes that a listed one covers: joined spans, and deleted copies."""
    slots = {row["id"]: source.listing.recordings[n].slot for n, row in matching.pairs.items()}
    contents, folders = ({row[name] for row in unlisted} for name in ("content", "folder"))
    alike = transaction.where("content", contents, ("id", "shard", "content", *index.SLOT))
    listed = defaultdict(list)
    for row in alike.filter(index.IS_STORED).to_pylist():
        if row["id"] in slots or (row["folder"] in folders and row["id"] not in matching.unlisted):
            path, start, end = slots.get(row["id"]) or (row["source"], row["start"], row["end"])
            listed[row["content"]].append((path, span_of(start, end)))
    for row in unlisted:
        others = listed[row["content"]]
        if not matching.is_gone(row):  # A copy that is still there stays a clip.
            others = [other for other in others if other[0] == row["source"]]
        own = span_of(row["start"], row["end"])
        of_shorter, of_both = overlap_shares(own, [span for _, span in others])
        is_same = (of_shorter if source.covers(row) else of_both) > 0.5
        if is_same.any():
            yield Change(Kind.SUPERSEDED, row["source"], row["id"], new=others[is_same.argmax()][0])
