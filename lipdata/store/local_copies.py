"""Copies of shards on a node's own disk, which all processes that read the dataset there share.

Only shards are copied. They never change, and the index still comes from the dataset, so a copy
cannot be out of date. The last reader deletes the copies, or after a kill the next one does.
"""

import getpass
import hashlib
import logging
import math
import os
import shutil
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lipdata.disk.files import delete, replacing, sha256
from lipdata.disk.locations import copy_file, local
from lipdata.errors import DatasetError, LipdataError
from lipdata.progress import progress_bar
from lipdata.store.lease import SUFFIX, Lease
from lipdata.store.metadata import DatasetMetadata, StoredFile, read_metadata, shard_path
from lipdata.store.remedies import repair_remedy

logger = logging.getLogger(__name__)

_STREAMS = 4
_SECONDS_BETWEEN_CHECKS = 60.0


@contextmanager
def copied_shards(
    dataset: Path, metadata: DatasetMetadata, names: Collection[str], scratch: str | Path
) -> Iterator[Path]:
    """Yield a folder under `scratch` that holds the named shards."""
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    root = local(scratch).absolute() / f"lipdata-copies-{user}"
    root.mkdir(parents=True, exist_ok=True)
    root.chmod(0o700)  # Scratch space is shared with other users.
    folder = root / hashlib.sha256(os.fsencode(str(dataset))).hexdigest()[:16]
    with ExitStack() as held:
        held.callback(_leave, root)
        with _turn(root):
            _delete_unused(root)
            folder.mkdir(exist_ok=True)
            held.enter_context(Lease(folder, "read", "any"))
        with _turn(folder):
            _copy_missing(dataset, metadata, names, folder)
        finished = threading.Event()
        held.callback(finished.set)
        threading.Thread(target=_follow, args=(dataset, folder, finished), daemon=True).start()
        yield folder


def _turn(folder: Path) -> Lease:
    return Lease(folder, "copy", patience=math.inf)


def _leave(root: Path) -> None:
    with suppress(FileNotFoundError), _turn(root):  # A cluster may clear its scratch space.
        _delete_unused(root)


def _delete_unused(root: Path) -> None:
    """Delete the copies that nobody reads, of any dataset. Killed jobs leave some."""
    for folder in filter(Path.is_dir, root.iterdir()):
        with Lease(folder, "read", "any") as own:
            is_in_use = own.others()
        if not is_in_use:
            shutil.rmtree(folder)


def _copy_missing(
    dataset: Path, metadata: DatasetMetadata, names: Collection[str], folder: Path
) -> None:
    for partial in folder.glob(".*"):
        delete(partial)
    missing = [s for s in metadata.shards if s.name in names and not (folder / s.name).exists()]
    if not missing:
        return
    needed, free = sum(shard.bytes for shard in missing), shutil.disk_usage(folder).free
    if needed > free:
        raise LipdataError(
            f"The shards take {needed / 1e9:.1f} GB, and {folder.parents[1]} has {free / 1e9:.1f} "
            "GB free. Name a folder on a larger disk, or leave out --copy-to."
        )
    logger.info("Copying %d shards, %.1f MB, to %s.", len(missing), needed / 1e6, folder)

    def copy(shard: StoredFile) -> None:
        source = shard_path(dataset, metadata, shard.name)
        # If a later commit has replaced the shard, its clips are read from their new one.
        with suppress(FileNotFoundError), replacing(folder / shard.name) as partial:
            copy_file(source, partial)
            if sha256(partial) != shard.sha256:
                raise DatasetError(
                    f"{source} does not match its checksum. {repair_remedy(dataset)}"
                )

    with (
        ThreadPoolExecutor(_STREAMS) as pool,
        progress_bar(len(missing), "Copying", "shard") as bar,
    ):
        for _ in pool.map(copy, missing):
            bar.update()


def _follow(dataset: Path, folder: Path, finished: threading.Event) -> None:
    """Delete each copy whose original is gone, since it may hold clips that were erased."""
    while not finished.wait(_SECONDS_BETWEEN_CHECKS):
        with suppress(LipdataError, OSError):
            copies = [path for path in folder.glob("[!.]*") if path.suffix != SUFFIX]
            listed = {shard.name for shard in read_metadata(dataset).shards}
            for path in copies:
                if path.name not in listed:
                    delete(path, missing_ok=True)
