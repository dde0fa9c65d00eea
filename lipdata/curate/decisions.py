"""A reviewer's decisions on single clips. Each is stored at once, and can be undone."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lipdata.clip import Clip, Crop
from lipdata.curate.corrections import speaker_code, spelling_of
from lipdata.curate.finishing import finish
from lipdata.errors import DatasetError
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import DatasetMetadata, read_metadata
from lipdata.store.receipts import NO_SPLIT, ShardBuilder
from lipdata.store.reviews import VERDICTS, Review
from lipdata.store.samples import Origin, Record, Sample
from lipdata.store.source_files import SOURCE_COLUMNS, find_source
from lipdata.store.split_files import frozen_ids
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer
from lipdata.video import open_video

VERSION_COLUMNS = ("label", "speaker", "review", "crc32")
_ROW = (
    "id",
    "shard",
    "split",
    "start",
    "end",
    "review",
    "crc32",
    "content",
    "word_duration",
    "camera",
)
_NAMES = ("label", "speaker")


@dataclass(frozen=True)
class Decision:
    """What is left at None stays as it is."""

    verdict: str | None = None
    """`accepted` or `set_aside`."""
    label: str | None = None
    speaker: str | None = None
    """Empty for unknown."""
    span: tuple[float, float] | None = None
    """The seconds of the source that hold the word. The window is centred on them."""


class ChangedMeanwhileError(DatasetError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source} has been changed elsewhere. Look at it again, then decide.")


def version_of(row: Record) -> str:
    """Of a row with the `VERSION_COLUMNS`. A decision names the version that the reviewer saw."""
    values = [row[name] for name in VERSION_COLUMNS]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


class Reviewer:
    """Changes one dataset. `settle` writes the decisions into its splits and shards, which is
    slower, so call it after several. One thread at a time may use it."""

    def __init__(self, dataset: str | Path) -> None:
        self._folder = Path(dataset)
        self._cropper = Cropper(read_metadata(self._folder).crop)

    def decide(self, clip_id: str, decision: Decision, version: str | None = None) -> str:
        """Returns the clip's new version. It refuses if the clip is no longer at `version`."""
        if decision.verdict not in (None, *VERDICTS):
            raise DatasetError(f"A verdict is {' or '.join(VERDICTS)}, not {decision.verdict!r}.")
        with Writer(self._folder) as writer, writer.transaction() as transaction:
            row = _row(transaction, clip_id, version)
            review = transaction.edits.reviews.setdefault(clip_id, Review())
            review.history.append(_state(transaction, row, review))
            review.verdict = decision.verdict or review.verdict
            if decision.span is not None:
                review.span = list(decision.span)
                self._cut_anew(transaction, row, decision.span)
            if decision.label is not None:
                transaction.correct(
                    "label", [clip_id], spelling_of(decision.label, transaction.metadata)
                )
            if decision.speaker is not None:
                transaction.correct(
                    "speaker", [clip_id], speaker_code(decision.speaker, transaction)
                )
            transaction.apply_edits()
            return version_of(_row(transaction, clip_id))

    def undo(self, clip_id: str, version: str | None = None) -> str:
        """Take back the clip's last decision. Returns its new version."""
        with Writer(self._folder) as writer, writer.transaction() as transaction:
            row, review = (
                _row(transaction, clip_id, version),
                transaction.edits.reviews.get(clip_id),
            )
            if not (review and review.history):
                raise DatasetError(f"{row['source']} has no decision to undo.")
            before = review.history.pop()
            if before["span"] != review.span:
                self._cut_anew(transaction, row, before["span"])
            review.verdict, review.span = before["verdict"], before["span"]
            before["speaker"] = speaker_code(before["speaker"] or "", transaction)
            for name in _NAMES:
                transaction.correct(name, [clip_id], before[name])
                if name not in before["corrected"]:
                    transaction.follow_source(name, clip_id)
            return version_of(_row(transaction, clip_id))

    def preview(self, data: Dataset, position: int, span: tuple[float, float]) -> Crop:
        """What that span would give. It stores nothing, and raises `ClipError` for a bad one."""
        columns = dict.fromkeys([*SOURCE_COLUMNS, "start", "end", "word_duration", "camera"])
        [row] = data.take([position]).table(*columns).to_pylist()
        return self._crop(data.metadata, row, span)

    def settle(self) -> None:
        with Writer(self._folder) as writer:
            finish(writer)

    def _crop(self, metadata: DatasetMetadata, row: Record, span: Sequence[float] | None) -> Crop:
        if (path := find_source(metadata, row)) is None:
            raise DatasetError(
                f"{row['source']} has moved or changed. Run `lipdata prepare` on its folder."
            )
        corpus = metadata.folders[row["folder"]].corpus
        timing = Timing(*span) if span else Timing(row["start"], row["end"], row["word_duration"])
        with open_video(path, row["camera"]["fps"], 1 if corpus == "lrw1000" else None) as video:
            crop = self._cropper.crop(video, timing, lrw_fallback=corpus == "lrw")
        return replace(crop, word_duration=row["word_duration"])

    def _cut_anew(
        self, transaction: Transaction, row: Record, span: Sequence[float] | None
    ) -> None:
        if row["id"] in frozen_ids(self._folder):
            raise DatasetError(f"A frozen split holds {row['source']}, so its window cannot move.")
        metadata, crop = transaction.metadata, self._crop(transaction.metadata, row, span)
        names = "id", "label", "speaker", "source", "split", "start", "end"
        clip = Clip(**crop.crop_fields(), **{name: row[name] for name in names}, class_number=0)
        stem = f"{row['split'] or NO_SPLIT}-{metadata.commit:04d}-0000000"
        with ShardBuilder(self._folder, metadata, stem) as builder:
            kept = {
                name: row[name]
                for name in (*index.CORRECTABLE, *index.INDEX_ONLY, "split", "review")
            }
            builder.add_copy(
                Sample.of(clip, Origin(row["folder"], row["content"])), kept | {"replaces": True}
            )
            transaction.add(builder.finish())


def _row(transaction: Transaction, clip_id: str, version: str | None = None) -> Record:
    rows = transaction.where("id", [clip_id], (*_ROW, *index.CORRECTABLE, *index.INDEX_ONLY))
    if not len(rows := rows.filter(index.IS_STORED)):
        raise DatasetError(f"The dataset no longer has the clip {clip_id}.")
    [row] = rows.to_pylist()
    if version not in (None, version_of(row)):
        raise ChangedMeanwhileError(row["source"])
    return row


def _state(transaction: Transaction, row: Record, review: Review) -> dict[str, Any]:
    corrected = [name for name in _NAMES if row["id"] in transaction.corrections(name)]
    names = {name: row[name] for name in _NAMES}
    return names | {"corrected": corrected, "verdict": review.verdict, "span": review.span}
