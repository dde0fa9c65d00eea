"""Runs of bytes from a shard, on a disk or at a URL."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from io import FileIO

import numpy as np

from lipdata.arrays import Pixels
from lipdata.disk.urls import RemoteError, Url
from lipdata.store.metadata import METADATA_FILE
from lipdata.store.samples import DamagedSampleError
from lipdata.store.shards import Extent

logger = logging.getLogger(__name__)

_CUT_SHORT = "the shard is cut short"
_RETRY_PAUSES_SECONDS = (0.1, 1.0)
_WHOLE_SHARDS_KEPT = 16


def read_extents(shard: str | Url, extents: Sequence[Extent]) -> list[Pixels]:
    if isinstance(shard, Url):
        return _from_url(shard, extents)
    with FileIO(shard) as file:
        return [_from_file(file, extent) for extent in extents]


def _from_file(file: FileIO, extent: Extent) -> Pixels:
    stored = np.empty(extent.bytes, np.uint8)
    file.seek(extent.offset)
    if file.readinto(stored.data) != extent.bytes:
        raise DamagedSampleError(_CUT_SHORT)
    return stored


def _from_url(shard: Url, extents: Sequence[Extent]) -> list[Pixels]:
    """One request reads them all, since the parts of a clip lie together."""
    start, stop = min(extents).offset, sum(max(extents))
    span = _with_retries(shard, start, stop)
    if len(span) != stop - start:
        raise DamagedSampleError(_CUT_SHORT)
    return [np.array(span[offset - start :][:size]) for offset, size in extents]


def _with_retries(shard: Url, start: int, stop: int) -> Pixels:
    """One dropped connection must not end a long run."""
    for pause in _RETRY_PAUSES_SECONDS:
        with suppress(RemoteError):
            return _range(shard, start, stop)
        time.sleep(pause)
    return _range(shard, start, stop)


def _range(shard: Url, start: int, stop: int) -> Pixels:
    with _lock(os.getpid()):
        if not _serves_ranges(Url(shard.root)):
            return _whole(shard)[start:stop]
    return np.frombuffer(shard.read_bytes(start, stop), np.uint8)


@cache
def _lock(_process: int) -> threading.Lock:
    """One for each process, since a fork may copy a lock that is held."""
    return threading.Lock()


@cache
def _serves_ranges(dataset: Url) -> bool:
    if len((dataset / METADATA_FILE).read_bytes(0, 1)) == 1:
        return True
    logger.warning(
        "The server of %s sends only whole files, so each shard is downloaded whole. "
        "To train on more than %d shards, add --copy-to FOLDER.",
        *(dataset, _WHOLE_SHARDS_KEPT),
    )
    return False


@lru_cache(maxsize=_WHOLE_SHARDS_KEPT)
def _whole(shard: Url) -> Pixels:
    """Mapped from a file without a name, so that not even a kill leaves it behind."""
    with tempfile.TemporaryFile() as file:
        if not file.write(shard.read_bytes()):
            raise DamagedSampleError(_CUT_SHORT)
        file.flush()
        return np.memmap(file, np.uint8, "r")
