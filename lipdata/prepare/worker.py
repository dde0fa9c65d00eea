"""What every executor runs: one chunk to shards and receipts."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from lipdata.clip import Audio, Clip, Crop
from lipdata.disk.checksums import read_checksum
from lipdata.disk.filenames import printable
from lipdata.errors import BackendError, ClipError, DatasetError
from lipdata.prepare.chunk import Chunk, Item, Progress, VideoJob, WorkerConfig
from lipdata.prepare.stored_clips import stored_clips
from lipdata.roi.audio import audio_of, sound_offset
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.sources import Recording
from lipdata.sources.lrw import word_duration
from lipdata.store.metadata import WORK_FOLDER
from lipdata.store.receipts import ShardBuilder
from lipdata.store.samples import Origin, Record, Sample, clip_id
from lipdata.video import Video, open_video

_cropper = lru_cache(maxsize=1)(Cropper)
_AUDIO_TRIES = 4
"""Where sound is not stored, so many clips of a chunk are listened to, to tell the user of it."""


def run_chunk(chunk: Chunk) -> None:
    config = chunk.config
    for folder in (config.dataset / WORK_FOLDER, config.root):
        if not folder.is_dir():
            raise DatasetError(
                f"A worker cannot see {folder}. Use storage that every node reaches."
            )
    class_numbers = config.metadata.class_numbers()
    work = [(number, item) for number, job in enumerate(chunk.jobs) for item in job.items]
    done, tries = 0, iter(range(_AUDIO_TRIES))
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
                    if item.audio_only:
                        source.add_audio(item, shard)
                    else:
                        source.add(item, shard, tries)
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

    def add(self, item: Item, shard: ShardBuilder, tries: Iterator[int]) -> None:
        """Account for one input: it is stored, or rejected."""
        recording, kept = item.recording, self._index_values(item)
        try:
            if problem := recording.problem or self.job.verdict:
                raise problem
            content = self._content = self._content or read_checksum(self._path)
            own_id = item.id or self._id(recording, content)
            crop = self._crop(item, self._earlier(recording, content))
            clip = self._clip(recording, own_id, crop)
            if self._config.audio:
                clip = replace(clip, audio=self._audio(item, crop))
                kept["audible"] = clip.audio is not None
            elif self._video.sound_tracks and next(tries, None) is not None:
                kept["audible"] = audio_of(self._video, crop, 0) is not None or None
            sample = Sample.of(clip, Origin(self._config.folder, content))
        except (BackendError, DatasetError):
            raise
        except Exception as error:  # noqa: BLE001 (one bad clip never stops a run)
            shard.receipt.rows.append(self._rejection(item, ClipError.of(error)) | kept)
        else:
            shard.add(
                sample.with_fields(declared=recording.split), kept | {"replaces": item.replaces}
            )

    def add_audio(self, item: Item, shard: ShardBuilder) -> None:
        """Give a stored clip its sound. If the source cannot be read, the clip stays as it is."""
        config, recording, clip_id = self._config, item.recording, item.id or ""
        stored = stored_clips(config.dataset, config.run).sample(clip_id)
        try:
            if problem := recording.problem or self.job.verdict:
                raise problem
            audio = self._audio(item, stored.clip())
        except Exception:  # noqa: BLE001 (the outcome names it, and the next run tries again)
            return
        sample, heard = stored.with_arrays(audio=audio), {"audible": audio is not None}
        if sample.record == stored.record:
            shard.receipt.updates[clip_id] = heard
        else:
            sample = sample.with_fields(declared=recording.split, split=recording.split)
            shard.add(sample, self._index_values(item) | heard | {"replaces": True})

    def _audio(self, item: Item, crop: Crop) -> Audio | None:
        earlier = item.review.sound_offset if item.review else None
        return audio_of(self._video, crop, sound_offset(crop, item.recording.extra or {}, earlier))

    def _index_values(self, item: Item) -> Record:
        return self._state | ({} if item.order is None else {"order": item.order})

    def _id(self, recording: Recording, content: str) -> str:
        return clip_id(Origin(self._config.folder_key, content), *recording.slot)

    def _earlier(self, recording: Recording, content: str) -> Clip | None:
        if (dataset := self._config.landmarks_from) is None:
            return None
        return stored_clips(dataset, self._config.run).of_span(content, recording)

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
        span = item.review and item.review.span
        timing = Timing(*span) if span else Timing(recording.start, recording.end, duration)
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
