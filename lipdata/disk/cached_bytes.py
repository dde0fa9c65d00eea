"""Results that are slow to compute, kept in the cache folder for later processes."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from lipdata.disk.cache import cached_path
from lipdata.disk.files import replacing

_DIGEST_BYTES = 32


def cached_bytes(name: str, depends_on: str, compute: Callable[[], bytes]) -> bytes:
    """What `compute` gives. It runs again if `depends_on` changes or the file is damaged."""
    path = cached_path(f"{name}-{hashlib.sha256(depends_on.encode()).hexdigest():.12}.bin")
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    content = compute()
    with suppress(OSError), replacing(path) as scratch:
        scratch.write_bytes(hashlib.sha256(content).digest() + content)
    return content
