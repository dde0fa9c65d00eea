"""`spare/`: a second copy of each file that the shards cannot rebuild."""

import shutil
from pathlib import Path

from lipdata.disk.files import PARTIAL_SUFFIX, delete, replacing, sha256
from lipdata.store import checksummed_json
from lipdata.store.checksummed_json import SPARE_FOLDER
from lipdata.store.edits import EDITS_FILE
from lipdata.store.metadata import METADATA_FILE, DatasetMetadata, read_metadata

_SPARE_INDEX = "index.parquet"


def outdated(folder: Path, metadata: DatasetMetadata) -> dict[Path, Path]:
    """The spares that differ from their originals, each with its original."""
    originals = {name: name for name in (EDITS_FILE, METADATA_FILE)}
    if metadata.index and metadata.version > 1:
        originals = {_SPARE_INDEX: metadata.index.name} | originals
    pairs = ((folder / SPARE_FOLDER / spare, folder / name) for spare, name in originals.items())
    return {
        spare: original
        for spare, original in pairs
        if original.exists() and not (spare.exists() and sha256(spare) == sha256(original))
    }


def refresh(folder: Path, metadata: DatasetMetadata) -> None:
    (folder / SPARE_FOLDER).mkdir(exist_ok=True)
    for spare, original in outdated(folder, metadata).items():
        _copy(original, spare)
    for leftover in (folder / SPARE_FOLDER).glob(f".*{PARTIAL_SUFFIX}"):
        delete(leftover)


def damaged_files(folder: Path) -> list[Path]:
    return list(filter(checksummed_json.is_damaged, (folder / METADATA_FILE, folder / EDITS_FILE)))


def restore(folder: Path) -> None:
    """Replace each damaged file by its spare. The index may have none that fits."""
    for path in damaged_files(folder):
        _copy(checksummed_json.intact_copy(path), path)
    if stored := read_metadata(folder).index:
        original, spare = folder / stored.name, folder / SPARE_FOLDER / _SPARE_INDEX
        is_intact = [path.exists() and sha256(path) == stored.sha256 for path in (original, spare)]
        if is_intact == [False, True]:
            _copy(spare, original)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch, source.open("rb") as old, scratch.open("wb") as new:
        shutil.copyfileobj(old, new)
