"""What became of a source's inputs."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.clip import Rejection
from lipdata.errors import Reason
from lipdata.prepare.changes import Change, Kind
from lipdata.prepare.comparison import CROPPED_BEFORE, TO_CROP, Comparison, Status
from lipdata.prepare.readings import Reading, readings_of
from lipdata.sources import Recording
from lipdata.store import index
from lipdata.store.columns import Numbers
from lipdata.store.samples import Record
from lipdata.store.summary import count_flagged, tally
from lipdata.store.transaction import Transaction

_WITHDRAWN = (
    "Its speaker has withdrawn, so nothing of it is stored. If they have agreed again, run "
    "`lipdata speakers DATASET --admit NAME`. For another person of that name, add "
    "--speaker-prefix."
)
_REPORTED = (
    "id",
    "folder",
    "shard",
    "content",
    "size",
    "modified",
    "flags",
    "audible",
    *index.REJECTION,
)


@dataclass(frozen=True)
class AudioOutcome:
    clips: int
    """Those with sound, in the whole dataset."""
    added: int
    """Clips that were stored already, and that have gained their sound."""
    failed: list[str]
    """The sources of those whose sound could not be read. The next run tries them again."""
    is_available: bool
    """This run left out sound that training could use."""


@dataclass(frozen=True)
class Outcome:
    """Every input is one of: stored, unchanged, rejected, removed."""

    inputs: int
    stored: int
    """Cropped by this run."""
    unchanged: int
    """Cropped by an earlier run. `changes` says if one has moved or has another word or speaker."""
    rejected: int
    removed: int
    """Taken out with `remove`, or dropped by their manifest, and so not taken in."""
    changes: list[Change]
    """What changed for the clips that were stored already."""
    retakes: list[str]
    """Ids of earlier clips, still stored, in whose place this run stored a new take."""
    copies: list[str]
    """Sources that this run stored, whose content the dataset also holds under another name."""
    flagged: int
    """The number of flagged clips among those that this run stored."""
    flags: dict[str, int]
    reasons: dict[str, int]
    rejections: list[Rejection]
    clips: int
    """The number in the whole dataset."""
    audio: AudioOutcome

    @property
    def is_barren(self) -> bool:
        """There were inputs, and the dataset holds no clip from any."""
        return self.rejected > 0 and not self.stored and not self.unchanged

    @property
    def looks_precropped(self) -> bool:
        return 2 * self.reasons.get(Reason.NO_FACE, 0) > self.inputs


@dataclass(frozen=True)
class Preview:
    """What `prepare` would do."""

    inputs: int
    to_crop: int
    unchanged: int
    to_gain_audio: int
    """Those of the unchanged clips whose sound would be stored, if their source has any."""
    rejected: int
    """Only the rejections that show without opening a video."""
    removed: int
    readings: list[Reading]
    changes: list[Change]
    """Those to stored clips, and then the new takes."""
    rejections: list[Rejection]
    questions: list[str]
    """What it would ask first."""


def preview_of(comparison: Comparison, questions: list[str]) -> Preview:
    recordings, everything = comparison.source.listing.recordings, comparison.having(*Status)
    waiting = [recordings[n] for n in comparison.having(*TO_CROP)]
    doomed = [
        _rejection(found, found.problem.reason, found.problem.detail)
        for found in waiting
        if found.problem
    ]
    rejections = _standing_rejections(comparison, everything) + doomed
    new = (recordings[n] for n in comparison.having(Status.NEW) if not recordings[n].problem)
    return Preview(
        inputs=len(recordings) + len(comparison.lost),
        to_crop=len(waiting) - len(doomed),
        unchanged=len(comparison.having(*CROPPED_BEFORE)),
        to_gain_audio=len(comparison.having(Status.AWAITS_AUDIO)),
        rejected=len(rejections),
        removed=len(comparison.having(Status.REMOVED)),
        readings=readings_of(recordings),
        changes=comparison.changes + list(map(_new_take, new)),
        rejections=rejections,
        questions=questions,
    )


def outcome_of(comparison: Comparison, share: Numbers, after: Transaction) -> Outcome:
    statuses, inputs = comparison.statuses[share], comparison.source.inputs
    cropped = share[np.isin(statuses, TO_CROP)]
    slots = index.columns_of([inputs.recordings[n] for n in cropped], index.SLOT[1:])
    rows = after.where("source", slots["source"].unique().to_pylist(), _REPORTED)
    rows = rows.filter(pc.field("folder") == comparison.folder)
    rows = rows.filter(index.matching(rows, slots))
    refused, clips = rows.filter(~index.IS_STORED), rows.filter(index.IS_STORED)
    clips = clips.filter(pc.invert(index.matching(clips, refused.select(slots.column_names))))
    slots = slots.append_column("size", pa.array(inputs.sizes[cropped]))
    is_new = index.matching(
        clips, slots.append_column("modified", pa.array(inputs.modified[cropped]))
    )
    new = clips.filter(is_new)
    rejections = index.rejections(refused) + _standing_rejections(comparison, share)
    return Outcome(
        inputs=len(share) + len(comparison.lost),
        stored=len(new),
        unchanged=int(np.count_nonzero(np.isin(statuses, CROPPED_BEFORE))),
        rejected=len(rejections),
        removed=int(np.count_nonzero(statuses == Status.REMOVED)),
        changes=comparison.changes,
        retakes=clips.filter(pc.invert(is_new))["id"].to_pylist(),
        copies=_copies(new, after),
        flagged=count_flagged(new),
        flags=tally(pc.list_flatten(new["flags"])),
        reasons=dict(Counter(rejection.reason for rejection in rejections).most_common()),
        rejections=sorted(rejections, key=lambda rejection: rejection.source),
        clips=sum(len(part.filter(index.IS_IN_USE)) for part in after.batches(["shard", "review"])),
        audio=_audio_outcome(comparison, share, new, after),
    )


def _audio_outcome(
    comparison: Comparison, share: Numbers, new: pa.Table, after: Transaction
) -> AudioOutcome:
    due = share[comparison.statuses[share] == Status.AWAITS_AUDIO]
    before = [comparison.rows[n] for n in due.tolist()]
    columns = ("id", "source", "audible", "audio_bytes")
    rows = after.where("id", (row["id"] for row in before), columns)
    were_silent = index.is_in("id", (row["id"] for row in before if not row["audio_bytes"]))
    parts = after.batches(["shard", "review", "audio_bytes"]) if after.metadata.audio else ()
    is_stored = after.metadata.folders[comparison.folder].audio
    return AudioOutcome(
        clips=sum(len(part.filter(index.IS_IN_USE & index.HAS_AUDIO)) for part in parts),
        added=len(rows.filter(were_silent & index.HAS_AUDIO)),
        failed=sorted(rows.filter(index.awaits_audio(rows))["source"].to_pylist()),
        is_available=not is_stored and bool(pc.any(new["audible"]).as_py()),
    )


def _standing_rejections(comparison: Comparison, share: Numbers) -> list[Rejection]:
    """The rejections that need no worker. A withdrawn person's are reported but never stored."""
    statuses, recordings = comparison.statuses[share], comparison.source.listing.recordings
    rows: list[Record] = [comparison.rows[n] for n in share[statuses == Status.REJECTED].tolist()]
    return [
        *(
            Rejection(**{name: row[name] for name in index.REJECTION})
            for row in rows + comparison.lost
        ),
        *(
            _rejection(recordings[n], Reason.WITHDRAWN, _WITHDRAWN)
            for n in share[statuses == Status.WITHDRAWN]
        ),
    ]


def _rejection(found: Recording, reason: Reason, detail: str) -> Rejection:
    return Rejection(
        found.source, reason.value, detail, found.label, found.speaker, found.start, found.end
    )


def _new_take(found: Recording) -> Change:
    return Change(
        Kind.NEW, found.source, new=f"{found.label} by {found.speaker or 'an unknown speaker'}"
    )


def _copies(new: pa.Table, after: Transaction) -> list[str]:
    same = after.where(
        "content", new["content"].unique().to_pylist(), ["shard", *index.CONTENT_COLUMNS]
    )
    counts = same.group_by(list(index.CONTENT_COLUMNS)).aggregate([("shard", "count")])
    repeated = counts.filter(pc.field("shard_count") > 1).select(index.CONTENT_COLUMNS)
    return sorted(new.filter(index.matching(new, repeated))["source"].to_pylist())
