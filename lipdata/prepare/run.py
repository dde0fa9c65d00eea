"""`prepare`, top to bottom: list, agree with the dataset, plan, run, commit, account."""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from lipdata import splits
from lipdata.errors import DatasetError
from lipdata.faces.landmarkers import fetch_models
from lipdata.prepare.chunk import WorkerConfig
from lipdata.prepare.enrolment import Source, enrol
from lipdata.prepare.executors import start_executor
from lipdata.prepare.options import Execution, Storage
from lipdata.prepare.outcome import Outcome, outcome_of
from lipdata.prepare.plan import WorkPlan, cut_into_chunks, make_plan, share_of
from lipdata.prepare.source_folders import remembered
from lipdata.prepare.superseding import drop_superseded
from lipdata.prepare.supervisor import Supervisor
from lipdata.settings import CropSettings
from lipdata.sources import Listing, SourceOptions
from lipdata.store import index
from lipdata.store.dataset import Dataset, read_snapshot
from lipdata.store.edits import Edits
from lipdata.store.metadata import DatasetMetadata, is_dataset, read_metadata
from lipdata.store.rewriting import scrub
from lipdata.store.split_files import DECLARED, stored_names
from lipdata.store.tombstones import Tombstones
from lipdata.store.writer import Transaction, Writer, check_can_create
from lipdata.vocabulary import read_vocabulary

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
    landmarks_from: str | Path | None = None,
) -> Outcome:
    """Crop the recordings in `source`, a folder or a manifest, into `dataset`.

    Run again, it adds only what is new. `crop` may name only some settings, as `{"size": 112}`;
    the rest, and the `vocabulary`, are then the dataset's own.
    `same_speakers` confirms that names which a second folder reuses are the same people.
    `landmarks_from` is a dataset of the same recordings, whose tracking is then reused.
    """
    source, dataset = Path(source).absolute(), Path(dataset).absolute()
    earlier = Path(landmarks_from).absolute() if landmarks_from else None
    storage, execution = storage or Storage(), execution or Execution()
    check_can_create(dataset)
    model = _model_for(dataset, earlier)
    stated = asdict(crop) if isinstance(crop, CropSettings) else dict(crop or {})
    found = Source.read(
        source,
        remembered(reading or SourceOptions(), model.folders, source),
        read_vocabulary(vocabulary) if vocabulary else model.vocabulary,
    )
    stated |= {"precropped": True} if found.listing.precropped else {}
    settings = replace(model.crop, **stated)
    if earlier:
        _check_reusable(earlier, settings)
    for line in (found.listing.describe(), *found.listing.notes):
        logger.info(line)

    job = f"{source} in {execution.num_tasks} tasks" if execution.num_tasks > 1 else None
    with Writer(dataset, storage.applied_to(DatasetMetadata(settings)), job) as writer:
        with writer.transaction(sweep=True) as transaction:
            _agree_on_settings(transaction, settings, storage)
            known = _take_after(earlier, transaction) if earlier else transaction.table
            known_folders = len(transaction.metadata.folders)
            folder, listing = enrol(transaction, found, known, same_speakers)
            if folder == known_folders and settings.precropped and "precropped" not in stated:
                raise DatasetError(
                    f"{dataset} holds videos that were mouth crops already. If those in {source} "
                    "are too, add --precropped. If they show whole faces, prepare a new dataset."
                )
        share = share_of(listing.recordings, execution.task_index, execution.num_tasks)
        if job:
            logger.info("Task %d takes %d of them.", execution.task_index, len(share))
        plan = make_plan(share, folder, transaction.table, transaction.edits)
        _carry_out(plan, _config(transaction, listing, folder, earlier), execution, writer)
        with writer.transaction() as latest:
            drop_superseded(latest, listing, folder)
        scrub(writer)
        if earlier:
            splits.carry_over([Dataset(earlier)], dataset)
        splits.follow(writer)
        if any(item.is_renamed for job in plan.jobs for item in job.items):
            splits.warn_of_joined_speakers(dataset)
        return outcome_of(share, folder, transaction.table, writer.commit().table)


def _model_for(dataset: Path, earlier: Path | None) -> DatasetMetadata:
    """The description that supplies whatever the user left open."""
    own = read_metadata(dataset) if is_dataset(dataset) else DatasetMetadata(CropSettings())
    if own.shards:
        return own
    return read_metadata(earlier) if earlier else replace(own, crop=CropSettings())


def _take_after(earlier: Path, transaction: Transaction) -> pa.Table:
    """Give the draft another dataset's words, folders and edits. Returns the rows of both."""
    theirs, their_index = read_snapshot(earlier)
    ours = transaction.metadata
    keys = [folder.key for folder in ours.folders]
    if keys != [folder.key for folder in theirs.folders[: len(keys)]]:
        raise DatasetError(
            f"{transaction.folder} has other sources than {earlier}. Name a new dataset."
        )
    ours.folders += theirs.folders[len(ours.folders) :]
    ours.add_labels(theirs.labels)
    transaction.edits.adopt(Edits.read(earlier))
    return pa.concat_tables([transaction.table, their_index.read()])


def _config(
    transaction: Transaction, listing: Listing, folder: int, earlier: Path | None
) -> WorkerConfig:
    return WorkerConfig(
        transaction.folder,
        replace(transaction.metadata, shards=[], folders=[]),
        listing.root,
        folder,
        transaction.metadata.folders[folder].key,
        listing.manifest,
        listing.conventions,
        Tombstones(transaction.edits.removed),
        earlier,
    )


def _carry_out(plan: WorkPlan, config: WorkerConfig, execution: Execution, writer: Writer) -> None:
    # A copy that was cut by another split keeps the source's own in a file.
    if plan.moved and DECLARED not in stored_names(config.dataset):
        logger.warning(
            "%d stored clips, such as %s, have another split in the source. They keep the stored "
            "one: prepare a new dataset to follow the source.",
            len(plan.moved),
            plan.moved[0],
        )
    if not plan.jobs:
        return
    crop = config.metadata.crop
    if not (crop.precropped or config.conventions.mouth_crops):
        fetch_models(crop.landmarker)
    executor = start_executor(
        execution.executor, execution.workers, crop.landmarker, execution.ray_address
    )
    with closing(executor):
        chunks = cut_into_chunks(plan.jobs, config, executor.slots)
        Supervisor(executor, execution.timeout, writer.commit_if_due).run(chunks)


def _agree_on_settings(transaction: Transaction, crop: CropSettings, storage: Storage) -> None:
    stored = transaction.metadata
    asked = storage.applied_to(replace(stored, crop=crop))
    if asked == stored:
        return
    if not stored.shards and not transaction.is_shared:  # as when a first try found no faces
        transaction.metadata, transaction.table = asked, index.table_of([])
    elif changed := stored.crop.differences(crop):
        raise DatasetError(
            f"{transaction.folder} has other crop settings: {changed}. Leave those options out, or "
            "prepare a new dataset; "
            f"for another size or margin, add --landmarks-from {transaction.folder}."
        )
    else:
        held = f"{'compressed' if stored.compressed else 'plain'} {stored.format}"
        raise DatasetError(
            f"{transaction.folder} holds {held} shards. Leave out --format and --compress, "
            "or change it with `lipdata convert`."
        )


def _check_reusable(earlier: Path, crop: CropSettings) -> None:
    tracked = replace(read_metadata(earlier).crop, size=crop.size, margin=crop.margin)
    if changed := tracked.differences(crop):
        raise DatasetError(f"Only size and margin may differ from {earlier}, whose {changed}.")
