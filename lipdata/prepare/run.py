"""`prepare`, top to bottom: read the source, compare it with the dataset, apply the changes."""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from lipdata.curate.finishing import finish
from lipdata.faces.landmarkers import fetch_models
from lipdata.prepare.chunk import VideoJob, WorkerConfig
from lipdata.prepare.comparison import Comparison
from lipdata.prepare.executors import start_executor
from lipdata.prepare.matching import COMPARED_COLUMNS
from lipdata.prepare.options import Execution, Storage
from lipdata.prepare.outcome import Outcome, Preview, outcome_of, preview_of
from lipdata.prepare.plan import cut_into_chunks, make_jobs, share_of, tasks_with_work
from lipdata.prepare.questions import open_questions
from lipdata.prepare.request import Request
from lipdata.prepare.supervisor import Supervisor
from lipdata.settings import CropSettings
from lipdata.sources import SourceOptions
from lipdata.store.index_file import Index, read_snapshot
from lipdata.store.metadata import PendingRun, is_dataset
from lipdata.store.receipts import saved_receipts
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer

logger = logging.getLogger(__name__)


def prepare_dataset(
    source: str | Path,
    dataset: str | Path,
    crop: CropSettings | Mapping[str, Any] | None = None,
    *,
    reading: SourceOptions | None = None,
    storage: Storage | None = None,
    execution: Execution | None = None,
    vocabulary: str | Path | None = None,
    same_speakers: bool = False,
    yes: bool = False,
    landmarks_from: str | Path | None = None,
) -> Outcome:
    """Crop the recordings in `source`, a folder or a manifest, into `dataset`.

    Run again, it follows what has changed. `crop` may name only some settings, as `{"size": 112}`;
    the rest, and the `vocabulary`, are then the dataset's own.
    `same_speakers` confirms that names which a second folder reuses are the same people.
    `yes` agrees to a change that would empty a word, or divide or lose a speaker.
    `landmarks_from` is a dataset of the same recordings, whose tracking is then reused.
    """
    source, dataset = Path(source).absolute(), Path(dataset).absolute()
    execution = execution or Execution()
    request = Request.read(source, dataset, crop, reading, storage, vocabulary, landmarks_from)
    task, tasks = execution.task_index, execution.num_tasks
    job = f"{source} in {tasks} tasks" if tasks > 1 else None
    with Writer(dataset, request.new_metadata, job) as writer:
        with writer.transaction(sweep=True) as transaction:
            comparison = request.compare(transaction)
            for question in open_questions(transaction, comparison, same_speakers, yes):
                raise question
            request.apply(transaction, comparison)
            waiting = tasks_with_work(comparison, tasks)
            _note_waiting(transaction, comparison, PendingRun(comparison.folder, tasks, waiting))
        share = share_of(comparison, task, tasks)
        if job:
            logger.info("Task %d takes %d of them.", task, len(share))
        config = _config(transaction, comparison, request)
        transaction.unload()
        _crop(make_jobs(comparison, share), config, execution, writer)
        with writer.transaction() as transaction:
            if run := transaction.metadata.pending.get(_run_key(comparison)):
                others = [number for number in run.waiting if number != task]
                _note_waiting(transaction, comparison, replace(run, waiting=others))
            outcome = outcome_of(comparison, share, transaction)
        transaction.unload()
        finish(writer, original=request.original)
    return outcome


def preview_changes(
    source: str | Path,
    dataset: str | Path,
    crop: CropSettings | Mapping[str, Any] | None = None,
    *,
    reading: SourceOptions | None = None,
    storage: Storage | None = None,
    vocabulary: str | Path | None = None,
    same_speakers: bool = False,
    yes: bool = False,
    landmarks_from: str | Path | None = None,
) -> Preview:
    """What `prepare_dataset` would do with the same arguments. It writes nothing."""
    source, dataset = Path(source).absolute(), Path(dataset).absolute()
    request = Request.read(source, dataset, crop, reading, storage, vocabulary, landmarks_from)
    if is_dataset(dataset):
        transaction = Transaction(dataset, *read_snapshot(dataset, COMPARED_COLUMNS))
    else:
        transaction = Transaction(dataset, new := request.new_metadata, Index(dataset, new))
    transaction.catch_up(receipt for _, receipt in saved_receipts(dataset))
    comparison = request.compare(transaction)
    return preview_of(
        comparison,
        [error.summary for error in open_questions(transaction, comparison, same_speakers, yes)],
    )


def _run_key(comparison: Comparison) -> str:
    return f"{comparison.folder}-{comparison.source.key}"


def _note_waiting(transaction: Transaction, comparison: Comparison, run: PendingRun) -> None:
    """The dataset counts as incomplete until every task has done its share."""
    if run.waiting:
        transaction.metadata.pending[_run_key(comparison)] = run
    else:
        transaction.metadata.pending.pop(_run_key(comparison), None)


def _config(transaction: Transaction, comparison: Comparison, request: Request) -> WorkerConfig:
    metadata, listing = transaction.metadata, comparison.source.listing
    return WorkerConfig(
        transaction.folder,
        replace(metadata, shards=[], folders=[], people=[]),
        listing.root,
        comparison.folder,
        metadata.folders[comparison.folder].key,
        listing.manifest,
        listing.conventions,
        request.original,
        metadata.folders[comparison.folder].audio,
    )


def _crop(jobs: list[VideoJob], config: WorkerConfig, execution: Execution, writer: Writer) -> None:
    if not jobs:
        return
    crop = config.metadata.crop
    is_cropping = not all(item.audio_only for job in jobs for item in job.items)
    if is_cropping and not (crop.precropped or config.conventions.mouth_crops):
        fetch_models(crop.landmarker)
    executor = start_executor(
        execution.executor, execution.workers, crop.landmarker, execution.ray_address
    )
    with closing(executor):
        chunks = cut_into_chunks(jobs, config, executor.slots)
        Supervisor(executor, execution.timeout, writer.commit_if_due).run(chunks)
