"""What every executor runs: one chunk to shards and receipts."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from lipdata.clip import Clip, Crop
from lipdata.disk.checksums import read_checksum
from lipdata.disk.filenames import printable
from lipdata.errors import BackendError, ClipError, DatasetError
from lipdata.prepare.chunk import Chunk, Item, Progress, VideoJob, WorkerConfig
from lipdata.prepare.stored_landmarks import stored_landmarks
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.sources import Recording
from lipdata.sources.lrw import word_duration
from lipdata.store.metadata import WORK_FOLDER
from lipdata.store.receipts import ShardBuilder
from lipdata.store.samples import Origin, Record, Sample, clip_id
from lipdata.video import Video, open_video

_cropper = lru_cache(maxsize=1)(Cropper)


def run_chunk(chunk: Chunk) -> None:
    config = chunk.config
    for folder in (config.dataset / WORK_FOLDER, config.root):
        if not folder.is_dir():
            raise DatasetError(
                f"A worker cannot see {folder}. Use storage that every node reaches."
            )
    class_numbers = config.metadata.class_numbers()
    work = [(number, item) for number, job in enumerate(chunk.jobs) for item in job.items]
    done = 0
    with ExitStack() as open_source:
        source: _Source | None = None
        while done < len(work):
            saved = work[done][0]
            with ShardBuilder(
                config.dataset, config.metadata, chunk.shard_stem(done), chunk.clips_per_shard
            ) as shard:
                while done < len(work) and not shard.is_full:
                    number, item = work[done]
                    chunk.report(Progress(saved, number, done))
                    if source is None or source.job is not chunk.jobs[number]:
                        open_source.close()
                        source = _Source(chunk.jobs[number], config, class_numbers, open_source)
                    source.add(item, shard)
                    done += 1
                shard.finish().save(config.dataset)


class _Source:
    """One video. It is hashed and opened at most once, and only if some clip needs that."""

    def __init__(
        self, job: VideoJob, config: WorkerConfig, class_numbers: dict[str, int], cleanup: ExitStack
    ) -> None:
        self.job = job
        self._config = config
        self._class_numbers = class_numbers
        self._cleanup = cleanup
        self._path = Path(job.items[0].recording.path)
        self._state = {"manifest": config.manifest, "size": job.size, "modified": job.modified}
        self._content = job.content

    def add(self, item: Item, shard: ShardBuilder) -> None:
        """Account for one input: it is stored, or rejected."""
        recording = item.recording
        kept = self._state | ({} if item.order is None else {"order": item.order})
        try:
            if problem := recording.problem or self.job.verdict:
                raise problem
            content = self._content = self._content or read_checksum(self._path)
            own_id = item.id or self._id(recording, content)
            clip = self._clip(
                recording, own_id, self._crop(item, self._earlier(recording, content))
            )
            sample = Sample.of(clip, Origin(self._config.folder, content))
        except (BackendError, DatasetError):
            raise
        except Exception as error:  # noqa: BLE001 (one bad clip never stops a run)
            shard.receipt.rows.append(self._rejection(item, ClipError.of(error)) | kept)
        else:
            shard.add(
                sample.with_fields(declared=recording.split), kept | {"replaces": item.replaces}
            )

    def _id(self, recording: Recording, content: str) -> str:
        return clip_id(Origin(self._config.folder_key, content), *recording.slot)

    def _earlier(self, recording: Recording, content: str) -> Clip | None:
        dataset = self._config.landmarks_from
        return stored_landmarks(dataset).get(content, recording) if dataset else None

    @cached_property
    def _video(self) -> Video:
        conventions = self._config.conventions
        video = open_video(self._path, conventions.image_fps, conventions.first_image)
        return self._cleanup.enter_context(video)

    def _crop(self, item: Item, earlier: Crop | None) -> Crop:
        config, recording = self._config, item.recording
        cropper = _cropper(config.metadata.crop)
        if earlier:
            return cropper.recrop(self._video, earlier)
        duration = word_duration(self._path) if config.conventions.word_durations else None
        timing = (
            Timing(*item.span) if item.span else Timing(recording.start, recording.end, duration)
        )
        crop = cropper.crop(self._video, timing, config.conventions.lrw_box)
        return replace(crop, word_duration=duration)

    def _clip(self, recording: Recording, own_id: str, crop: Crop) -> Clip:
        label = recording.label or ""
        return Clip(
            **crop.crop_fields(),
            id=own_id,
            label=label,
            class_number=self._class_numbers[label],
            speaker=recording.speaker,
            source=recording.source,
            split=recording.split,
            start=recording.start,
            end=recording.end,
            extra=recording.extra or {},
        )

    def _rejection(self, item: Item, error: ClipError) -> Record:
        """A take that could not be cut anew keeps its clip, so the rejection needs another id."""
        recording = item.recording
        own_id = item.id or self._id(recording, self._content or "")
        names = ("source", "start", "end", "label", "speaker", "split", "extra")
        return {name: getattr(recording, name) for name in names} | {
            "id": self._id(recording, own_id) if item.replaces else own_id,
            "folder": self._config.folder,
            "content": self._content,
            "reason": str(error.reason),
            "detail": printable(error.detail),
        }
