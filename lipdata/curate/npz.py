"""To and from the `.npz` layout of the field's TCN trainer: `LABEL/SPLIT/STEM.npz`."""

import json
import logging
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from lipdata.clip import Clip
from lipdata.disk.files import holds_files, replacing
from lipdata.disk.locations import local
from lipdata.errors import ClipError, DatasetError, SourceError, quoted
from lipdata.prepare.options import Execution, Storage
from lipdata.prepare.outcome import Outcome
from lipdata.prepare.run import prepare_dataset
from lipdata.progress import progress_bar
from lipdata.settings import EXTERNAL, FPS, MAX_MARGIN, SIZES, CropSettings
from lipdata.sources import SourceOptions
from lipdata.sources.npz import LABELS_FILE, WORDS_FILE, list_npz
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import is_dataset, read_metadata
from lipdata.video.stack import stack_shape

logger = logging.getLogger(__name__)

_TRAINER_SIDE = 96
_TRAINER_SPLITS = ("train", "val", "test")
_MARKER = ".lipdata-export"
_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^[. ]|[. ]$')
_LONGEST_NAME = 60


def export_npz(dataset: str | Path, output: str | Path, split_name: str | None = None) -> int:
    """Write each clip, its `.txt` annotation and `labels.txt`. Returns the number of clips."""
    data, output = Dataset(dataset, split_name), local(output)
    marker, digest = output / _MARKER, data.digest()
    if holds_files(output) and not (marker.is_file() and marker.read_text() == digest):
        raise DatasetError(
            f"{output} exists and is not an export of this dataset. Name a new folder."
        )
    if other := set(data.splits) - set(_TRAINER_SPLITS):
        raise DatasetError(
            f"The trainer reads only train, val and test, and {data.path} has {min(other)!r}."
        )
    if data.crop.side != _TRAINER_SIDE:
        logger.warning(
            "These crops are %d pixels; the trainer expects 96 (--size 88 --margin 4).",
            data.crop.side,
        )
    sided = [position for position, side in enumerate(data.column("split")) if side]
    if not sided:
        logger.warning("The dataset has no split, so all clips are written under train.")
    elif len(sided) < len(data):  # Under train, they could leak a test speaker.
        logger.warning(
            "%d clips have no side in the split, and are left out.", len(data) - len(sided)
        )
        data = data.take(sided)
    output.mkdir(parents=True, exist_ok=True)
    _write_text(marker, digest)
    folders = _label_folders(data.labels)
    paths = _paths(data, folders, output)
    missing = [position for position, path in enumerate(paths) if not path.exists()]
    with progress_bar(len(missing), "Exporting", "clip") as bar:
        for position, clip in zip(missing, data.take(missing), strict=True):
            paths[position].parent.mkdir(parents=True, exist_ok=True)
            _write_text(paths[position].with_suffix(".txt"), _annotation(clip))
            with replacing(paths[position]) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, data=clip.frames)
            bar.update()
    _write_text(output / LABELS_FILE, "".join(f"{folder}\n" for folder in folders.values()))
    words = {folder: label for label, folder in folders.items()}
    _write_text(output / WORDS_FILE, json.dumps(words, ensure_ascii=False, indent=1) + "\n")
    logger.info(
        "Give the TCN trainer all of these, or it drops the words that are not LRW's:\n"
        "  --data-dir %s --annonation-direc %s --label-path %s --num-classes %d",
        *map(quoted, (output, output, output / LABELS_FILE)),
        len(folders),
    )
    return len(data)


def _safe(name: str) -> str:
    """A label is any text. A folder name is not."""
    return _UNSAFE_IN_NAMES.sub(lambda match: f"%{ord(match[0]):02X}", name[:_LONGEST_NAME])


def _label_folders(labels: list[str]) -> dict[str, str]:
    counts = Counter(_safe(label).casefold() for label in labels)  # Some disks ignore case.
    return {
        label: _safe(label) + (f"-{number}" if counts[_safe(label).casefold()] > 1 else "")
        for number, label in enumerate(labels)
    }


def _paths(data: Dataset, folders: dict[str, str], output: Path) -> list[Path]:
    rows = data.table("id", "label", "split", "source").to_pylist()
    stems = [
        "/".join(
            [
                folders[row["label"]],
                row["split"] or "train",
                _safe(PurePosixPath(row["source"]).stem),
            ]
        )
        for row in rows
    ]
    counts = Counter(map(str.casefold, stems))
    return [
        output
        / (f"{stem}-{_safe(row['id'])}.npz" if counts[stem.casefold()] > 1 else f"{stem}.npz")
        for stem, row in zip(stems, rows, strict=True)
    ]


def _annotation(clip: Clip) -> str:
    """The trainer reads the fifth line."""
    seconds = np.format_float_positional(_duration(clip), min_digits=2)
    return (
        f"Disk reference: {clip.id}\nChannel: unknown\nProgram start: unknown\n"
        f"Clip start: {clip.times[0]:.2f} seconds\nDuration: {seconds} seconds\n"
    )


def _duration(clip: Clip) -> float:
    """The corpus's own, or else one that covers the word when the trainer takes it as centred."""
    count = len(clip.frames)
    if clip.word_duration is not None and clip.length == count:
        return clip.word_duration
    start, stop = clip.word or (0, count)
    is_centred = abs(start + stop - count) <= 1
    return (stop - start if is_centred else count - 2 * min(start, count - stop)) / FPS


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def import_npz(
    folder: str | Path,
    dataset: str | Path,
    storage: Storage | None = None,
    execution: Execution | None = None,
) -> Outcome:
    """Store the crops as they are. Their size and length give the dataset's crop settings."""
    shapes: dict[tuple[int, ...], str] = {}
    recordings = list_npz(Path(folder)).recordings
    with progress_bar(len(recordings), "Reading headers", "file") as bar:
        for recording in recordings:
            with suppress(ClipError, OSError):  # `prepare` rejects it with the reason.
                shapes.setdefault(stack_shape(Path(recording.path)), recording.source)
            bar.update()
    reading = SourceOptions(layout="npz")
    crop = _settings(shapes)
    if is_dataset(Path(dataset)) and (held := read_metadata(Path(dataset))).shards:
        crop = replace(crop, landmarker=held.crop.landmarker)  # Release 0.1 recorded dlib here.
    return prepare_dataset(
        folder, dataset, crop, reading=reading, storage=storage, execution=execution
    )


def _settings(shapes: dict[tuple[int, ...], str]) -> CropSettings:
    sizes = {shape[1:]: source for shape, source in shapes.items()} or {(_TRAINER_SIDE,) * 2: ""}
    described = [f"{source} is {width}x{height}" for (height, width), source in sizes.items()]
    (height, width), *others = sizes
    size = max((size for size in SIZES if size <= width), default=SIZES[0])
    margin, odd = divmod(width - size, 2)
    if others or height != width or odd or not 0 <= margin <= MAX_MARGIN:
        raise SourceError(
            f"{' but '.join(described[:2])}. Importing keeps every pixel, so all crops must have "
            "one size: 88 or 112 with an even margin, such as 96x96."
        )
    lengths = {shape[0] for shape in shapes}
    return CropSettings(size, margin, lengths.pop() if len(lengths) == 1 else None, EXTERNAL)
