"""What every executor runs: one chunk to shards and receipts."""

from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path

from lipdata.clip import Clip, Crop
from lipdata.errors import BackendError, ClipError, DatasetError, Reason
from lipdata.filenames import content_files, printable
from lipdata.files import sha256
from lipdata.prepare.chunk import Chunk, Item, Job, Orders, Progress
from lipdata.prepare.cropper import Cropper
from lipdata.prepare.earlier import earlier_crops
from lipdata.roi.window import Timing
from lipdata.sources import Recording
from lipdata.sources.lrw import word_duration
from lipdata.store.description import WORK_FOLDER
from lipdata.store.receipts import ShardBuilder
from lipdata.store.samples import Origin, Record, Sample, clip_id, footprint
from lipdata.video import Video, open_video

_cropper = lru_cache(maxsize=1)(Cropper)


def run_chunk(chunk: Chunk) -> None:
    orders = chunk.orders
    for folder in (orders.dataset / WORK_FOLDER, orders.root):
        if not folder.is_dir():
            raise DatasetError(
                f"A worker cannot see {folder}. Use storage that every node reaches."
            )
    class_numbers = orders.description.class_numbers()
    work = [(number, item) for number, job in enumerate(chunk.jobs) for item in job.items]
    done = 0
    with ExitStack() as open_source:
        source: _Source | None = None
        while done < len(work):
            saved = work[done][0]
            with ShardBuilder(orders.dataset, orders.description, chunk.shard_stem(done)) as shard:
                while done < len(work) and not shard.is_full:
                    number, item = work[done]
                    chunk.report(Progress(saved, number, done))
                    if source is None or source.job is not chunk.jobs[number]:
                        open_source.close()
                        source = _Source(chunk.jobs[number], orders, class_numbers, open_source)
                    source.add(item, shard)
                    done += 1
                shard.finish().save(orders.dataset)


class _Source:
    """One video. It is hashed and opened at most once, and only if some clip needs that."""

    def __init__(
        self, job: Job, orders: Orders, class_numbers: dict[str, int], cleanup: ExitStack
    ) -> None:
        self.job = job
        self._orders = orders
        self._class_numbers = class_numbers
        self._cleanup = cleanup
        self._path = Path(job.items[0].recording.path)
        self._state = {"manifest": orders.manifest, "size": job.size, "modified": job.modified}
        self._content: str | None = None

    def add(self, item: Item, shard: ShardBuilder) -> None:
        """Account for one input: stored, known already, removed earlier, or rejected."""
        recording = item.recording
        try:
            if problem := recording.problem or self.job.verdict:
                raise problem
            content = self._content = self._content or _hash(self._path)
            if item.stored and content in item.stored:
                shard.receipt.touched.append({"id": item.stored[content], **self._state})
                return
            if footprint(content, recording.start, recording.end) in self._orders.removed:
                return
            sample = self._sample(recording, Origin(self._orders.folder, content))
        except (BackendError, DatasetError):
            raise
        except Exception as error:  # noqa: BLE001 (one bad clip never stops a run)
            shard.receipt.rows.append(self._rejection(recording, _explained(error)))
        else:
            shard.add(sample, self._state)

    @cached_property
    def _video(self) -> Video:
        conventions = self._orders.conventions
        video = open_video(self._path, conventions.image_fps, conventions.first_image)
        return self._cleanup.enter_context(video)

    def _crop(self, recording: Recording, content: str) -> Crop:
        orders = self._orders
        cropper = _cropper(orders.description.crop)
        if orders.landmarks_from:
            mark = footprint(content, recording.start, recording.end)
            if earlier := earlier_crops(orders.landmarks_from).get(mark):
                return cropper.recrop(self._video, earlier)
        duration = word_duration(self._path) if orders.conventions.word_durations else None
        timing = Timing(recording.start, recording.end, duration)
        return cropper.crop(self._video, timing, orders.conventions.lrw_box)

    def _sample(self, recording: Recording, origin: Origin) -> Sample:
        label = recording.label or ""
        clip = Clip(
            **self._crop(recording, origin.content).crop_fields(),
            id=clip_id(origin, *recording.slot),
            label=label,
            class_number=self._class_numbers[label],
            speaker=recording.speaker,
            source=recording.source,
            split=recording.split,
            start=recording.start,
            end=recording.end,
            extra=recording.extra or {},
        )
        return Sample.of(clip, origin)

    def _rejection(self, recording: Recording, error: ClipError) -> Record:
        names = ("source", "start", "end", "label", "speaker", "split", "extra")
        row = {name: getattr(recording, name) for name in names} | self._state
        origin = Origin(self._orders.folder, self._content or "")
        return row | {
            "id": clip_id(origin, *recording.slot),
            "folder": origin.folder,
            "content": self._content,
            "reason": str(error.reason),
            "detail": printable(error.detail),
        }


def _hash(path: Path) -> str:
    if not (path.is_file() or path.is_dir()):  # reading a named pipe would never end
        raise FileNotFoundError(path)
    return sha256(*content_files(path))


def _explained(error: Exception) -> ClipError:
    if isinstance(error, ClipError):
        return error
    if isinstance(error, FileNotFoundError):
        return ClipError(Reason.MISSING, "There is no such file. Check the path, or the link.")
    if isinstance(error, OSError):
        cause = error.strerror or error
        return ClipError(
            Reason.INACCESSIBLE, f"It cannot be read ({cause}). Mend that and run again."
        )
    return ClipError(Reason.CRASHED, f"It met a fault in lipdata ({error!r}). Please report it.")
