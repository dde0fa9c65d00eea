"""A `prepare` command, with what it leaves open taken from the dataset."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from lipdata.errors import DatasetError, quoted
from lipdata.prepare.comparison import Comparison
from lipdata.prepare.edited_files import forget_dates_of_edited
from lipdata.prepare.options import Storage
from lipdata.prepare.source import LOCATING_COLUMNS, Source, SourceReader
from lipdata.prepare.twins import check_reusable, follow_class_numbers, follow_original
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.sources import SourceOptions
from lipdata.store import index
from lipdata.store.index_file import Index, read_snapshot
from lipdata.store.metadata import DatasetMetadata, SourceFolder, is_dataset, read_metadata
from lipdata.store.transaction import Transaction
from lipdata.store.words import Word
from lipdata.store.writer import check_can_create
from lipdata.vocabulary import read_vocabulary, resolve

logger = logging.getLogger(__name__)


@dataclass
class Request:
    dataset: Path
    source: Source
    vocabulary: list[Word]
    crop: CropSettings
    is_precropping_stated: bool
    storage: Storage
    original: Path | None
    """The dataset whose landmarks are reused."""
    folders_seen: int
    _original_labels: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        source: Path,
        dataset: Path,
        crop: CropSettings | Mapping[str, Any] | None,
        reading: SourceOptions | None,
        storage: Storage | None,
        vocabulary: str | Path | None,
        landmarks_from: str | Path | None,
    ) -> "Request":
        """List the source. This takes no lock and writes nothing."""
        reading, storage = reading or SourceOptions(), storage or Storage()
        check_can_create(dataset)
        own = read_metadata(dataset) if is_dataset(dataset) else None
        original = Path(landmarks_from).absolute() if landmarks_from else _remembered_original(own)
        model, rows = _model(dataset, own is not None, original)
        words = read_vocabulary(vocabulary, reading.encoding) if vocabulary else model.vocabulary
        found = SourceReader(model, rows, words).read(source, reading)
        if words:  # A misspelt word must not leave an empty dataset behind.
            resolve((model.spellings.get(name, name) for name in found.listing.labels()), words)
        stated = asdict(crop) if isinstance(crop, CropSettings) else dict(crop or {})
        stated |= {"precropped": True} if found.listing.precropped else {}
        usual = own.crop if own and own.shards else model.crop if original else CropSettings()
        settings = replace(usual, **stated)
        if original:
            check_reusable(original, model.crop, settings)
        if settings.landmarker == EXTERNAL and not found.listing.conventions.mouth_crops:
            raise DatasetError(
                f"{dataset} holds crops that another tool made, which ours would not match. "
                "Prepare a new dataset."
            )
        for line in (found.listing.describe(), *found.listing.notes):
            logger.info(line)
        is_stated = "precropped" in stated
        return cls(
            dataset, found, words, settings, is_stated, storage, original, len(model.folders)
        )

    @property
    def new_metadata(self) -> DatasetMetadata:
        return self.storage.applied_to(DatasetMetadata(self.crop))

    def compare(self, transaction: Transaction) -> Comparison:
        self._agree_on_settings(transaction)
        if self.original:
            self._original_labels = follow_original(transaction, self.original)
        folder = self._folder(transaction)
        forget_dates_of_edited(transaction, self.source, folder)
        return Comparison(transaction, self.source, folder, self.vocabulary)

    def apply(self, transaction: Transaction, comparison: Comparison) -> None:
        comparison.apply()
        if self.original:
            follow_class_numbers(transaction, self._original_labels, self.source.listing.labels())

    def _folder(self, transaction: Transaction) -> int:
        folders, source = transaction.metadata.folders, self.source
        # Another task of the same job may have added it since the source was read.
        since = range(self.folders_seen, len(folders))
        added = next((number for number in since if folders[number].is_at(source.place)), None)
        number = added if source.folder is None else source.folder
        if number is None:
            if self.crop.precropped and not self.is_precropping_stated:
                raise DatasetError(
                    f"{self.dataset} holds videos that were mouth crops already. If those in "
                    f"{source.place} are too, add --precropped. If they show whole faces, "
                    "prepare a new dataset."
                )
            number = len(folders)
            key = 1 + max((other.key for other in folders), default=-1)
            folders.append(SourceFolder("", key, audio=transaction.metadata.audio))
        folder = folders[number]
        if self.storage.audio is not None:
            self._choose_audio(transaction.metadata, folder, self.storage.audio)
        folder.path, folder.path_digest = source.place, None
        folder.corpus = source.listing.corpus or folder.corpus
        folder.readings[source.key] = source.remembered
        return number

    def _choose_audio(self, metadata: DatasetMetadata, folder: SourceFolder, audio: bool) -> None:
        """Each source folder has its own choice, since its volunteers gave their own consent."""
        if folder.audio and not audio and folder.readings and metadata.shards:
            logger.warning(
                "No more sound is stored from this source, but what is stored stays. For a copy "
                "without any, run `lipdata convert %s COPY --no-audio`.",
                quoted(self.dataset),
            )
        folder.audio = audio
        metadata.audio |= audio

    def _agree_on_settings(self, transaction: Transaction) -> None:
        stored = transaction.metadata
        asked = self.storage.applied_to(replace(stored, crop=self.crop))
        if asked == stored:
            return
        if not stored.shards and not transaction.is_shared:  # A first try may have found no faces.
            stored.crop, stored.format, stored.compressed = (
                asked.crop,
                asked.format,
                asked.compressed,
            )
            transaction.replace_rows(index.table_of([]))
        elif changed := stored.crop.differences(self.crop):
            raise DatasetError(
                f"{self.dataset} has other crop settings: {changed}. Leave those options out, or "
                "prepare a new dataset; "
                f"for another size or margin, add --landmarks-from {quoted(self.dataset)}."
            )
        else:
            held = f"{'compressed' if stored.compressed else 'plain'} {stored.format}"
            raise DatasetError(
                f"{self.dataset} holds {held} shards. Leave out --format and --compress, "
                "or change it with `lipdata convert`."
            )


def _remembered_original(own: DatasetMetadata | None) -> Path | None:
    if not (own and own.twin_of):
        return None
    if is_dataset(Path(own.twin_of)):
        return Path(own.twin_of)
    logger.warning(
        "This dataset follows %s, which is not there. New speakers get no side until "
        "--landmarks-from names its new place, or `lipdata split` deals them here.",
        own.twin_of,
    )
    return None


def _model(dataset: Path, has_own: bool, original: Path | None) -> tuple[DatasetMetadata, Index]:
    """The dataset that knows the source folders best, with the original's crop and vocabulary."""
    ours = read_snapshot(dataset, LOCATING_COLUMNS) if has_own else None
    if original is None:
        return ours or (blank := DatasetMetadata(CropSettings()), Index(dataset, blank))
    theirs, their_rows = read_snapshot(original, LOCATING_COLUMNS)
    if ours is None or len(ours[0].folders) < len(theirs.folders):
        return theirs, their_rows
    vocabulary = theirs.vocabulary or ours[0].vocabulary
    return replace(ours[0], crop=theirs.crop, vocabulary=vocabulary), ours[1]
