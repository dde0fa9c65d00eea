"""Which clips of several datasets a merged one holds: each take once, and none that was erased."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from lipdata.curate.merge import Input, Joined
from lipdata.store import index
from lipdata.store.samples import Record
from lipdata.store.spans import overlap_shares, span_of
from lipdata.store.tombstones import Tombstones, content_digest

logger = logging.getLogger(__name__)

_COLUMNS = ("id", "split", "crc32", *index.CONTENT_COLUMNS, *index.CORRECTABLE, *index.INDEX_ONLY)


@dataclass(slots=True)
class CopiedClip:
    source: Input
    position: int
    row: Record
    """Its names and its source's state, as the copy's index will have them."""
    audio_from: "CopiedClip | None" = None
    """The same pixels in another dataset, which alone has their sound."""
    cut_again_in: tuple[Input, ...] = ()
    """The datasets from which another cut of this take has been left out."""


@dataclass
class CopiedTakes:
    clips: dict[str, CopiedClip] = field(default_factory=dict)
    same_takes: dict[str, str] = field(default_factory=dict)
    """For each clip that is left out as a repeat, the id of the one that stays."""


def copied_takes(joined: Joined) -> CopiedTakes:
    """Of a take that several datasets hold, the first one's clip stays."""
    takes, erased, recut = CopiedTakes(), 0, 0
    for source in joined.inputs:
        earlier = defaultdict(list)
        for clip in takes.clips.values():
            earlier[clip.row["content"]].append(clip)
        is_erased, has_audio = _exclusion(joined, source), source.data.has_audio
        for position, stored in enumerate(source.data.table(*_COLUMNS).to_pylist()):
            clip = CopiedClip(source, position, row := source.adapted(stored))
            if is_erased(row):
                erased += 1
            elif kept := takes.clips.get(row["id"]) or _same_take(clip, earlier[row["content"]]):
                takes.same_takes[row["id"]] = kept.row["id"]
                recut += _span(row) != _span(kept.row)
                if has_audio[position] and row["crc32"] == kept.row["crc32"]:
                    kept.audio_from = kept.audio_from or clip
            else:
                takes.clips[row["id"]] = clip
    if erased:
        logger.warning("%d clips are left out, since another dataset has removed them.", erased)
    if recut:
        logger.warning(
            "%d clips are left out, since an earlier dataset has the same takes with other times.",
            recut,
        )
    return takes


def copied_rejections(joined: Joined) -> pa.Table:
    rows = []
    for source in joined.inputs:
        is_erased = _exclusion(joined, source)
        adapted = map(source.adapted, source.data.rejected_rows())
        rows += [row for row in adapted if not is_erased(row)]
    return index.table_of(rows)


def _span(row: Record) -> tuple[float, float]:
    return span_of(row["start"], row["end"])


def _same_take(clip: CopiedClip, same_video: list[CopiedClip]) -> CopiedClip | None:
    """The earlier clip with the same path or names whose span is the same, or nearly so."""
    row = clip.row
    alike = [
        other
        for other in same_video
        if other.row["source"] == row["source"]
        or all(other.row[name] == row[name] for name in ("label", "speaker"))
    ]
    if not alike:
        return None
    of_shorter, of_both = overlap_shares(_span(row), [_span(other.row) for other in alike])
    best = alike[number := int(np.argmax(of_both))]
    if _span(best.row) == _span(row):
        return best
    overlap = (of_shorter if best.row["label"] == row["label"] else of_both)[number]
    # One long span does not stand for all the takes that another dataset has cut from it.
    if overlap <= 0.5 or clip.source in best.cut_again_in:
        return None
    best.cut_again_in += (clip.source,)
    return best


def _exclusion(joined: Joined, source: Input) -> Callable[[Record], bool]:
    """Says whether another input has erased a row of `source`, or its speaker has withdrawn."""
    removed = {key: found for other in joined.inputs for key, found in other.edits.removed.items()}
    # What a dataset kept beside its own erased takes is another person's.
    withdrawn = Tombstones(
        {
            key: found
            for key, found in removed.items()
            if found.withdrawn and key not in source.edits.removed
        }
    )
    return lambda row: bool(
        row["id"] in removed
        or row["speaker"] in joined.withdrawn
        or (
            withdrawn.by_id
            and withdrawn.covering(content_digest(row["content"] or ""), row["start"], row["end"])
        )
    )
