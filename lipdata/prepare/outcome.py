"""What became of a source's inputs."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.clip import Rejection
from lipdata.errors import Reason
from lipdata.sources import Recording
from lipdata.store import index
from lipdata.store.summary import count_flagged, tally


@dataclass(frozen=True)
class Outcome:
    """Every input is one of: stored, unchanged, rejected, removed."""

    inputs: int
    stored: int
    """By this run."""
    unchanged: int
    """Stored by an earlier run."""
    rejected: int
    removed: int
    """Taken out with `remove`, and so not taken in again."""
    retakes: list[str]
    """Ids of earlier clips, still stored, in whose place this run stored a new take."""
    copies: list[str]
    """Sources that this run stored, whose content the dataset also holds under another name."""
    flagged: int
    """Of those stored by this run."""
    flags: dict[str, int]
    reasons: dict[str, int]
    rejections: list[Rejection]
    clips: int
    """In the whole dataset."""

    @property
    def is_barren(self) -> bool:
        """There were inputs, and the dataset holds no clip from any."""
        return self.rejected > 0 and not self.stored and not self.unchanged

    @property
    def looks_precropped(self) -> bool:
        return 2 * self.reasons.get(Reason.NO_FACE, 0) > self.inputs


def outcome_of(
    recordings: list[Recording], folder: int, before: pa.Table, after: pa.Table
) -> Outcome:
    slots = index.columns_of(recordings, index.SLOT[1:])
    columns = after.select(["id", "folder", "shard", "content", "flags", *index.REJECTION])
    rows = columns.filter(pc.field("folder") == folder)
    rows = rows.filter(index.matching(rows, slots))
    clips = rows.filter(index.IS_STORED)
    # A clip that was made again for a new label is as new as any.
    identity = ["id", "label", "speaker"]
    is_old = index.matching(
        clips, before.select([*identity, "shard"]).filter(index.IS_STORED).select(identity)
    )
    new, kept = clips.filter(pc.invert(is_old)), clips.filter(is_old)
    rejections = index.rejections(rows)
    # A retake that was rejected, or stored now, leaves its earlier clip out of the count.
    settled = pa.concat_tables([new, rows.filter(~index.IS_STORED)]).select(slots.column_names)
    old = pc.and_not(
        index.matching(slots, clips.select(slots.column_names)), index.matching(slots, settled)
    )
    unchanged = pc.sum(old).as_py() or 0
    return Outcome(
        inputs=len(slots),
        stored=len(new),
        unchanged=unchanged,
        rejected=len(rejections),
        removed=len(slots) - len(new) - unchanged - len(rejections),
        retakes=kept.filter(index.matching(kept, new.select(slots.column_names)))["id"].to_pylist(),
        copies=_copies(new, columns),
        flagged=count_flagged(new),
        flags=tally(pc.list_flatten(new["flags"])),
        reasons=dict(Counter(rejection.reason for rejection in rejections).most_common()),
        rejections=rejections,
        clips=len(after) - after["shard"].null_count,
    )


def _copies(new: pa.Table, everything: pa.Table) -> list[str]:
    same = everything.filter(index.IS_STORED & pc.field("content").isin(new["content"].unique()))
    counts = same.group_by(list(index.CONTENT_COLUMNS)).aggregate([("id", "count")])
    repeated = counts.filter(pc.field("id_count") > 1).select(index.CONTENT_COLUMNS)
    return sorted(new.filter(index.matching(new, repeated))["source"].to_pylist())
