"""`prepare`, top to bottom: list, agree with the dataset, plan, run, commit, account."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from lipdata.errors import DatasetError
from lipdata.faces.downloads import fetch_models
from lipdata.prepare.chunk import Orders
from lipdata.prepare.executors import start_executor
from lipdata.prepare.options import Execution, Storage, crop_settings
from lipdata.prepare.outcome import Outcome, outcome_of
from lipdata.prepare.plan import Plan, cut_into_chunks, make_plan, share_of
from lipdata.prepare.source_folders import enrol, remembered_reading
from lipdata.prepare.supervisor import Supervisor
from lipdata.settings import CropSettings
from lipdata.sources import SourceOptions, list_source
from lipdata.store import index
from lipdata.store.description import Description, read_description
from lipdata.store.edits import Edits
from lipdata.store.rewriting import scrub
from lipdata.store.writer import Draft, Writer, check_can_create

logger = logging.getLogger(__name__)


def prepare_dataset(
    source: str | Path,
    dataset: str | Path,
    crop: CropSettings | None = None,
    *,
    reading: SourceOptions | None = None,
    storage: Storage | None = None,
    execution: Execution | None = None,
    same_speakers: bool = False,
    landmarks_from: str | Path | None = None,
) -> Outcome:
    """Crop the recordings in `source`, a folder or a manifest, into `dataset`.

    Run again, it adds only what is new. `crop` defaults to the dataset's own settings.
    `same_speakers` confirms that names which a second folder reuses are the same people.
    `landmarks_from` is a dataset of the same recordings, whose tracking is then reused.
    """
    source, dataset = Path(source).absolute(), Path(dataset).absolute()
    earlier = Path(landmarks_from).absolute() if landmarks_from else None
    reading, storage, execution = (
        reading or SourceOptions(),
        storage or Storage(),
        execution or Execution(),
    )
    check_can_create(dataset)
    crop = crop or crop_settings(dataset, earlier)
    if earlier:
        _check_reusable(earlier, crop)
    reading = remembered_reading(dataset, source, reading)
    listing = list_source(source, reading)
    crop = replace(crop, precropped=True) if listing.precropped else crop
    for line in (listing.describe(), *listing.notes):
        logger.info(line)

    job = f"{source} in {execution.num_tasks} tasks" if execution.num_tasks > 1 else None
    with Writer(dataset, storage.applied_to(Description(crop)), job) as writer:
        with writer.transaction(sweep=True) as draft:
            _agree_on_settings(draft, crop, storage)
            if earlier:
                draft.description.add_labels(read_description(earlier).labels)
                draft.edits.adopt(Edits.read(earlier))
            folder, listing = enrol(draft, source, listing, reading, same_speakers)
        share = share_of(listing.recordings, execution.task_index, execution.num_tasks)
        if job:
            logger.info(
                "Task %d of %d takes %d of them.",
                execution.task_index,
                execution.num_tasks,
                len(share),
            )
        plan = make_plan(share, folder, draft.table, draft.edits)
        orders = Orders(
            dataset,
            replace(draft.description, shards=[], folders=[]),
            listing.root,
            folder,
            listing.manifest,
            listing.conventions,
            frozenset(draft.edits.removed.values()),
            earlier,
        )
        _carry_out(plan, orders, execution, writer)
        scrub(writer)
        return outcome_of(share, folder, draft.table, writer.commit().table)


def _carry_out(plan: Plan, orders: Orders, execution: Execution, writer: Writer) -> None:
    if plan.renamed:
        logger.warning(
            "%d stored clips, such as %s, now have another label, speaker or split in the source. "
            "They keep the stored ones: "
            "change those with `lipdata relabel`, or prepare a new dataset.",
            len(plan.renamed),
            plan.renamed[0],
        )
    if not plan.jobs:
        return
    crop = orders.description.crop
    if not (crop.precropped or orders.conventions.mouth_crops):
        fetch_models(crop.landmarker)
    executor = start_executor(
        execution.executor, execution.workers, crop.landmarker, execution.ray_address
    )
    with closing(executor):
        chunks = cut_into_chunks(plan.jobs, orders, executor.slots)
        Supervisor(executor, execution.timeout, writer.commit_if_due).run(chunks)


def _agree_on_settings(draft: Draft, crop: CropSettings, storage: Storage) -> None:
    stored = draft.description
    asked = storage.applied_to(replace(stored, crop=crop))
    if asked == stored:
        return
    if not stored.shards and not draft.is_shared:  # as when a first try found no faces
        draft.description, draft.table = asked, index.table_of([])
    elif changed := stored.crop.differences(crop):
        raise DatasetError(
            f"{draft.folder} has other crop settings: {changed}. Leave those options out, or "
            "prepare a new dataset; "
            f"for another size or margin, add --landmarks-from {draft.folder}."
        )
    else:
        held = f"{'compressed' if stored.compressed else 'plain'} {stored.format}"
        raise DatasetError(
            f"{draft.folder} holds {held} shards. Leave out --format and --compress, "
            "or change it with `lipdata convert`."
        )


def _check_reusable(earlier: Path, crop: CropSettings) -> None:
    tracked = replace(read_description(earlier).crop, size=crop.size, margin=crop.margin)
    if changed := tracked.differences(crop):
        raise DatasetError(f"Only size and margin may differ from {earlier}, whose {changed}.")
