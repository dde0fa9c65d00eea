"""Cropping a stored take again from its source, with the window somewhere else."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lipdata.clip import Clip, Crop
from lipdata.errors import DatasetError
from lipdata.roi.audio import audio_of, sound_offset
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.store import index
from lipdata.store.metadata import DatasetMetadata, read_metadata
from lipdata.store.receipts import NO_SPLIT, ShardBuilder
from lipdata.store.reviews import Review
from lipdata.store.samples import Origin, Record, Sample
from lipdata.store.source_files import find_source
from lipdata.store.split_files import frozen_ids
from lipdata.store.transaction import Transaction
from lipdata.video import Video, open_video

_KEPT = (*index.CORRECTABLE, *index.INDEX_ONLY, "split")
RECUT_COLUMNS = (
    *_KEPT,
    *index.CONTENT_COLUMNS,
    "id",
    "word_duration",
    "camera",
    "quality",
    "audio_bytes",
)


class SourceGoneError(DatasetError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source} has moved or changed. Run `lipdata prepare` on its folder.")


class FrozenClipError(DatasetError):
    def __init__(self, source: str) -> None:
        super().__init__(f"A frozen split holds {source}, so its window cannot move.")


def open_source(metadata: DatasetMetadata, row: Record, folders: Sequence[Path]) -> Video:
    """The video of a row with the `RECUT_COLUMNS`, with its frames numbered as `prepare` did."""
    if (path := find_source(metadata, row, folders)) is None:
        raise SourceGoneError(row["source"])
    first_image = 1 if metadata.folders[row["folder"]].corpus == "lrw1000" else None
    return open_video(path, row["camera"]["fps"], first_image)


class Recutter:
    """A `span` is seconds of the source. None is the times that the source itself gave."""

    def __init__(self, dataset: Path, sources: Sequence[Path]) -> None:
        self._dataset, self._sources = dataset, sources
        self._cropper = Cropper(read_metadata(dataset).crop)
        self._cropping = threading.Lock()

    def crop(self, metadata: DatasetMetadata, row: Record, span: Sequence[float] | None) -> Crop:
        with self._open(metadata, row) as video:
            return self._crop(video, metadata, row, span)

    def replace(self, transaction: Transaction, row: Record, review: Review) -> None:
        """Cut the take at the review's span. It keeps its id, and gets a shard of its own."""
        metadata, audio, audible = transaction.metadata, None, None
        if (measured := (row["quality"] or {}).get("sound_offset")) is not None:
            review.sound_offset = round(measured, 4)
        with self._open(metadata, row) as video:
            crop = self._crop(video, metadata, row, review.span)
            if row["audio_bytes"] or metadata.folders[row["folder"]].audio:
                offset = sound_offset(crop, dict(row["extra"] or ()), review.sound_offset)
                audio = audio_of(video, crop, offset)
                audible = audio is not None
        names = "id", "label", "speaker", "source", "split", "start", "end"
        clip = Clip(**crop.crop_fields(), **{name: row[name] for name in names}, class_number=0)
        sample = Sample.of(clip, Origin(row["folder"], row["content"])).with_arrays(audio=audio)
        kept = {name: row[name] for name in _KEPT} | {"audible": audible, "replaces": True}
        stem = f"{row['split'] or NO_SPLIT}-{metadata.commit:04d}-0000000"
        with ShardBuilder(self._dataset, metadata, stem) as builder:
            builder.add_copy(sample, kept)
            transaction.add(builder.finish())

    def _open(self, metadata: DatasetMetadata, row: Record) -> Video:
        if row["id"] in frozen_ids(self._dataset):
            raise FrozenClipError(row["source"])
        return open_source(metadata, row, self._sources)

    def _crop(
        self, video: Video, metadata: DatasetMetadata, row: Record, span: Sequence[float] | None
    ) -> Crop:
        is_lrw = metadata.folders[row["folder"]].corpus == "lrw"
        timing = Timing(*span) if span else Timing(row["start"], row["end"], row["word_duration"])
        with self._cropping:
            crop = self._cropper.crop(video, timing, lrw_fallback=is_lrw)
        return replace(crop, word_duration=row["word_duration"])
