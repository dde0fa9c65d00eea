"""The index columns that dataset format 1 lacks, worked out from what it has."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.errors import Reason
from lipdata.store import checksummed_json
from lipdata.store.edits import EDITS_FILE, Edits
from lipdata.store.split_files import DECLARED, SplitFile, split_path

Read = Callable[[str], pa.ChunkedArray]
_FACE_REASONS = (Reason.NO_FACE, Reason.FACE_LOST, Reason.CUT)


def declared(dataset: Path, read: Read) -> pa.ChunkedArray:
    """A copy whose shards were cut by a made split kept the source's sides in a file."""
    if not split_path(dataset, DECLARED).exists():
        return read("split")
    rows = SplitFile(dataset, DECLARED).rows_for(read("id"))
    return pc.if_else(rows["id"].is_valid(), rows["part"], read("split"))


def stale(dataset: Path, read: Read) -> pa.ChunkedArray:
    """Corrections were not written into the shards."""
    edits = Edits.read(checksummed_json.intact_copy(dataset / EDITS_FILE).parent)
    corrected = pa.array([*edits.labels, *edits.speakers], pa.string())
    return pc.and_(pc.is_in(read("id"), corrected), read("shard").is_valid())


def retry(_dataset: Path, read: Read) -> pa.ChunkedArray:
    """The tracker of 0.1 gave up on faces that turn or smile. On LRW they got the fixed box."""
    rejected = pc.is_in(read("reason"), pa.array(_FACE_REASONS, pa.string()))
    boxed = pc.greater(pc.struct_field(read("quality"), "fixed_box"), 0)
    return pc.or_(rejected, boxed.fill_null(False))


def picture_start(_dataset: Path, read: Read) -> pa.ChunkedArray:
    """Clips of release 0.1 count their times from the first picture."""
    return pa.chunked_array([pa.repeat(0.0, len(read("length")))])


COLUMNS = {column.__name__: column for column in (declared, stale, retry, picture_start)}
