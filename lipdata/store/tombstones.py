"""What is kept of a removed take: enough to keep it out, and nothing of whose it was."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class Tombstone(NamedTuple):
    content: str | None
    """A digest of the source's checksum. If None, only the clip's id is kept out."""
    start: float | None
    end: float | None
    withdrawn: bool
    """It was removed for its speaker, so it stays out however it is cut, and out of a merge."""
    size: int | None = None
    """Of the source in bytes, so that files of other sizes need no hashing."""
    path: str | None = None
    """A digest of where the source was, to recognise a manifest's row once the file is gone."""

    def covers(self, start: float | None, end: float | None) -> bool:
        is_span = (self.start, self.end) != (None, None)
        if is_span and not self.withdrawn:  # A bad cut may be made again, better.
            return (start, end) == (self.start, self.end)
        return max(start or 0, self.start or 0) < min(end or math.inf, self.end or math.inf)


class Tombstones:
    """Finds the tombstone of an input, under whatever name it comes back."""

    def __init__(self, by_id: Mapping[str, Tombstone]) -> None:
        self.by_id = by_id
        self._sizes = {tombstone.size for tombstone in by_id.values()}
        self._by_digest: defaultdict[str | None, list[Tombstone]] = defaultdict(list)
        for tombstone in by_id.values():
            self._by_digest[tombstone.content].append(tombstone)
            self._by_digest[tombstone.path].append(tombstone)

    def may_cover(self, size: int) -> bool:
        return size in self._sizes or None in self._sizes

    def covering(self, digest: str, start: float | None, end: float | None) -> Tombstone | None:
        """`digest` comes from `content_digest` or `path_digest`."""
        found = self._by_digest.get(digest, ())
        return next((tombstone for tombstone in found if tombstone.covers(start, end)), None)


def content_digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:20]


def path_digest(folder_key: int, source: str) -> str:
    return content_digest(f"{folder_key}/{source}")
