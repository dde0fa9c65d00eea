"""What the page shows of one clip: its crop, its facts, and the clips to compare it with."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from lipdata.arrays import Pixels
from lipdata.curate.decisions import version_of
from lipdata.errors import DatasetError
from lipdata.report.sprites import Sprite, sprite
from lipdata.review.snapshot import Snapshot
from lipdata.review.suspects import Suspect
from lipdata.store.index import tuples
from lipdata.store.reviews import ACCEPTED, SET_ASIDE
from lipdata.store.samples import Record
from lipdata.vocabulary import captions

_OWN_TAKES, _TAKES = 3, 6
_MOST_COPIES = 12
_FINE_QUALITY = 92
"""The clip in question is enlarged, and JPEG's blocks must not pass for its flaws."""


def fine_sprite(frames: Pixels) -> Sprite:
    return sprite(frames, quality=_FINE_QUALITY)


def describe(
    snapshot: Snapshot, clip_id: str, suspect: Suspect | None, copies: Mapping[str, bool]
) -> dict[str, Any]:
    """`copies` has the ids of the clips like it, and whether each is surely a copy."""
    position = snapshot.position(clip_id)
    row, review = snapshot.row(position), snapshot.reviews.get(clip_id)
    suggested = suspect.suggested if suspect and suspect.label == row["label"] else None
    alike = (
        _card(snapshot, found) | {"is_sure": is_sure}
        for other, is_sure in copies.items()
        if (found := snapshot.find(other)) is not None
    )
    return _card(snapshot, position, is_fine=True) | {
        "version": version_of(row),
        "decisions": len(review.history) if review else 0,
        "copies": list(islice(alike, _MOST_COPIES)),
        "takes": _takes(snapshot, row["label"], row, copies),
        "suggested": suggested,
        "suggested_takes": _takes(snapshot, suggested, row, copies) if suggested else [],
    }


def choices(snapshot: Snapshot) -> dict[str, Any]:
    """The words and speakers that a clip can be given."""
    data = snapshot.data
    vocabulary = data.metadata.vocabulary
    labels = dict.fromkeys([*data.labels, *(word.label for word in vocabulary)])
    return {
        "words": list(captions(labels, vocabulary).items()),
        "takes_new_words": not vocabulary,
        "speakers": [person.spellings for person in data.roster],
    }


def _card(snapshot: Snapshot, position: int, is_fine: bool = False) -> dict[str, Any]:
    try:
        frames = snapshot.data.frames(position)
    except DatasetError as error:
        return snapshot.row(position) | {"sprite": None, "fault": str(error)}
    return snapshot.row(position) | {"sprite": (fine_sprite if is_fine else sprite)(frames)}


def _takes(
    snapshot: Snapshot, label: str, clip: Record, copies: Mapping[str, bool]
) -> list[dict[str, Any]]:
    """Trusted takes of a word: a few by the clip's own speaker, then others' in turn."""
    positions = pc.indices_nonzero(pc.equal(snapshot.table["label"], label))
    rows = tuples(snapshot.table.take(positions), ("id", "speaker", "flags", "review"))
    candidates = sorted(
        (review != ACCEPTED, len(flags), position, speaker)
        for position, (key, speaker, flags, review) in zip(positions.to_pylist(), rows, strict=True)
        if review != SET_ASIDE and key != clip["id"] and key not in copies
    )
    seen: Counter[str | None] = Counter()
    turns = {}
    for _, _, position, speaker in candidates:
        seen[speaker] += 1
        is_own = speaker == clip["speaker"] and seen[speaker] <= _OWN_TAKES
        turns[position] = 0 if is_own else seen[speaker]
    return [_card(snapshot, found) for found in sorted(turns, key=turns.__getitem__)[:_TAKES]]
