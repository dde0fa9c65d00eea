"""A reviewer's decisions on single clips. Each is stored at once, and can be undone."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lipdata.clip import Crop
from lipdata.curate.corrections import speaker_code, spelling_of
from lipdata.curate.finishing import finish
from lipdata.curate.recutting import RECUT_COLUMNS, Recutter
from lipdata.errors import DatasetError
from lipdata.splits.update import update_splits
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.index_file import read_snapshot
from lipdata.store.reviews import SET_ASIDE, VERDICTS, Review
from lipdata.store.rewriting import outdated_shards
from lipdata.store.samples import Record
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer

VERSION_COLUMNS = ("label", "speaker", "review", "crc32")
_COLUMNS = tuple(dict.fromkeys([*RECUT_COLUMNS, *VERSION_COLUMNS, "shard"]))
_NAMES = ("label", "speaker")
_JOB = "review"
"""Reviewers share the right to write, so one waits for another's commit and is not refused."""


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


class ClipGoneError(DatasetError):
    def __init__(self, clip_id: str) -> None:
        super().__init__(f"The dataset no longer has the clip {clip_id}.")


class NoDecisionError(DatasetError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source} has no decision to undo.")


def version_of(row: Record) -> str:
    """A digest of a row's `VERSION_COLUMNS`. A decision names the version that the reviewer saw."""
    values = [row[name] for name in VERSION_COLUMNS]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


class Reviewer:
    """Changes one dataset, from any thread. lipdata's readers see a decision at once.

    `settle` writes the decisions into the shards, which is slower, so call it after several.
    """

    def __init__(self, dataset: str | Path, sources: Sequence[Path] = ()) -> None:
        """`sources` are folders to look in for the videos, if those have moved."""
        self._folder = Path(dataset)
        self._recutter = Recutter(self._folder, sources)
        self._deciding, self._writing = threading.Lock(), threading.Lock()

    def decide(self, clip_id: str, decision: Decision, version: str | None = None) -> str:
        """Returns the clip's new version. It refuses if the clip is no longer at `version`."""
        if decision.verdict not in (None, *VERDICTS):
            raise DatasetError(f"A verdict is {' or '.join(VERDICTS)}, not {decision.verdict!r}.")
        with self._changing(clip_id, version) as (transaction, row, review):
            review.history.append(before := _replaced(transaction, row, review, decision))
            review.verdict = decision.verdict or review.verdict
            if decision.span is not None:
                review.span = list(decision.span)
                self._recutter.replace(transaction, row, review)
            if decision.label is not None:
                label = spelling_of(decision.label, transaction.metadata)
                before["added_class"] = label not in transaction.metadata.labels
                transaction.correct("label", [clip_id], label)
            if decision.speaker is not None:
                speaker = speaker_code(decision.speaker, transaction)
                transaction.correct("speaker", [clip_id], speaker)
        return version_of(row)

    def undo(self, clip_id: str, version: str | None = None) -> str:
        """Take back the clip's last decision, and nothing else. Returns its new version."""
        with self._changing(clip_id, version) as (transaction, row, review):
            if not review.history:
                raise NoDecisionError(row["source"])
            before = review.history.pop()
            if "verdict" in before["decided"]:
                review.verdict = before["verdict"]
            if "span" in before["decided"]:
                review.span = before["span"]
                self._recutter.replace(transaction, row, review)
            for name in (name for name in _NAMES if name in before["decided"]):
                _restore(transaction, clip_id, name, before)
            if before.get("added_class"):
                _drop_class(transaction, row["label"])
        return version_of(row)

    def preview(self, data: Dataset, position: int, span: tuple[float, float]) -> Crop:
        """What that span would give. It stores nothing, and raises `ClipError` for a bad one."""
        [row] = data.take([position]).table(*RECUT_COLUMNS).to_pylist()
        return self._recutter.crop(data.metadata, row, span)

    def settle(self) -> None:
        """It stops early if another thread wants to decide, so call it again after that."""
        writer = _YieldingWriter(self._folder, self._deciding.locked)
        with self._writing, suppress(_GaveWayError), writer:
            finish(writer)

    def is_settled(self) -> bool:
        return not any(outdated_shards(Transaction(self._folder, *read_snapshot(self._folder))))

    @contextmanager
    def _changing(
        self, clip_id: str, version: str | None
    ) -> Iterator[tuple[Transaction, Record, Review]]:
        """The row is brought up to date when the block ends."""
        with self._deciding, self._writing, Writer(self._folder, job=_JOB) as writer:
            with writer.transaction() as transaction:
                row = _row(transaction, clip_id)
                if version not in (None, version_of(row)):
                    raise ChangedMeanwhileError(row["source"])
                speaker, was_aside = row["speaker"], row["review"] == SET_ASIDE
                yield transaction, row, transaction.edits.reviews.setdefault(clip_id, Review())
                transaction.apply_edits()
                transaction.metadata.decided_at = round(time.time(), 3)
                row.update(_row(transaction, clip_id))
            # The clip may not be on its speaker's side, and a leak cannot wait for `settle`.
            if was_aside or row["speaker"] != speaker:
                with writer.transaction() as transaction:
                    update_splits(transaction)


class _GaveWayError(Exception):
    pass


class _YieldingWriter(Writer):
    def __init__(self, folder: Path, is_wanted: Callable[[], bool]) -> None:
        super().__init__(folder, job=_JOB)
        self._is_wanted = is_wanted

    def give_way(self) -> None:
        if self._is_wanted():
            raise _GaveWayError


def _row(transaction: Transaction, clip_id: str) -> Record:
    rows = transaction.where("id", [clip_id], _COLUMNS).filter(index.IS_STORED).to_pylist()
    if not rows:
        raise ClipGoneError(clip_id)
    return rows[0]


def _replaced(
    transaction: Transaction, row: Record, review: Review, decision: Decision
) -> dict[str, Any]:
    """An entry of the history, which is all that an undo needs."""
    return {name: row[name] for name in _NAMES} | {
        "verdict": review.verdict,
        "span": review.span,
        "corrected": [name for name in _NAMES if row["id"] in transaction.corrections(name)],
        "decided": [name for name, value in vars(decision).items() if value is not None],
        "time": round(time.time(), 3),
    }


def _restore(transaction: Transaction, clip_id: str, name: str, before: dict[str, Any]) -> None:
    if name == "label":
        transaction.correct(name, [clip_id], spelling_of(before[name], transaction.metadata))
    else:
        transaction.correct(name, [clip_id], speaker_code(before[name] or "", transaction))
    if name not in before["corrected"]:
        transaction.follow_source(name, clip_id)


def _drop_class(transaction: Transaction, label: str) -> None:
    """Only the last class can go, since the others keep their numbers."""
    labels = transaction.metadata.labels
    if labels[-1] == label and label not in transaction.distinct("label"):
        labels.pop()
