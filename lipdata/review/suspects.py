"""Reading a JSON list of clips whose words may be wrong."""

import json
import logging
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from lipdata.errors import LipdataError, listing
from lipdata.store.index import tuples

logger = logging.getLogger(__name__)

MAX_BYTES = 2**26
_KEYS = ("source", "label", "suggested")


class Suspect(NamedTuple):
    label: str
    """The word that the clip had when it came under suspicion."""
    suggested: str


def read_suspects(path: Path, clips: pa.Table) -> dict[str, Suspect]:
    """By id, in the file's order. An entry without an `id` is found by its source."""
    by_source: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for clip_id, source, label in tuples(clips, ("id", "source", "label")):
        by_source[source][clip_id] = label
    ids = set(clips["id"].to_pylist())
    suspects: dict[str, Suspect] = {}
    absent, unclear = [], []
    for entry in _entries(path):
        takes = by_source[entry["source"]]
        if entry.get("id"):
            found = [entry["id"]] if entry["id"] in ids else []
        else:
            found = [
                key for key, label in takes.items() if len(takes) == 1 or label == entry["label"]
            ]
        for clip_id in found:
            suspects.setdefault(clip_id, Suspect(entry["label"], entry["suggested"]))
        absent += [entry["source"]] * (not found)
        unclear += [entry["source"]] * (len(found) > 1)
    if absent and not suspects:
        raise LipdataError(f"The dataset has none of the clips in {path}, such as {absent[0]}.")
    if absent:
        logger.warning("Left out, since the dataset has no such clip: %s.", listing(absent))
    if unclear:
        logger.warning(
            "%s gives no id, so every take of the word is offered from %s.",
            *(path, listing(sorted(set(unclear)))),
        )
    return suspects


def _entries(path: Path) -> list[dict[str, Any]]:
    wanted = f"It should be a JSON list whose entries have {listing(_KEYS)}, all as text."
    if not path.is_file():
        raise LipdataError(f"There is no file {path}. {wanted}")
    if path.stat().st_size > MAX_BYTES:
        raise LipdataError(f"{path} is over {MAX_BYTES >> 20} MB. Keep its first entries.")
    try:
        entries = json.loads(path.read_bytes())
    except ValueError as error:
        raise LipdataError(f"{path} cannot be read ({error}). {wanted}") from error
    if not isinstance(entries, list):
        raise LipdataError(f"{path} is not a list. {wanted}")
    for number, entry in enumerate(entries, 1):
        fields = entry if isinstance(entry, dict) else {}
        values = [*map(fields.get, _KEYS), fields.get("id") or ""]
        if not all(isinstance(value, str) for value in values):
            raise LipdataError(f"{path}, entry {number}, cannot be used. {wanted}")
    return entries
