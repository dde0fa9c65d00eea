"""Keeping the source's own split free of the leaks that correcting speakers would cause.

That split belongs to the source, so it is never changed. If it kept speakers apart until two of
them were joined, a split named `corrected` takes its place. That one goes on following the source,
except that each person has one side.
"""

import logging
from collections import defaultdict

import numpy as np
import pyarrow as pa

from lipdata.errors import listing
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips, Coded
from lipdata.splits.grouping import majority_parts, part_range, straddling
from lipdata.store import split_files
from lipdata.store.columns import Numbers
from lipdata.store.metadata import shard_path
from lipdata.store.shards import intact_samples
from lipdata.store.split_files import CORRECTED, DECLARED, Provenance

logger = logging.getLogger(__name__)


def keeps_speakers_apart(speakers: Numbers, parts: Numbers) -> bool:
    """Whether most speakers are known, and none is on two sides."""
    are_known = 2 * np.count_nonzero(speakers == NONE) <= len(speakers)
    return bool(are_known) and not len(straddling(speakers, parts))


def speakers_before_corrections(clips: Clips) -> Numbers:
    """Each clip's speaker as its shard has it. Shards are rewritten after the splits."""
    if not len(stale := np.flatnonzero(clips.read("stale").to_numpy())):
        return clips.person
    data, names = clips.datasets[0], clips.read("speaker").to_pylist()
    rows: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row, shard, clip in zip(
        stale.tolist(), clips.values("shard", stale), clips.values("id", stale), strict=True
    ):
        rows[shard][clip] = row
    for shard, wanted in rows.items():
        for sample, _ in intact_samples(shard_path(data.path, data.metadata, shard)):
            if sample.record["id"] in wanted:
                names[wanted[sample.record["id"]]] = sample.record["speaker"]
    return Coded.of(pa.array(names, pa.string())).codes


def replace_declared(clips: Clips) -> None:
    """Write the corrected split and make it current. `clips` are open under the declared one."""
    folder, split = clips.datasets[0].path, Assignment.in_use(clips)
    split.provenance = Provenance(CORRECTED)
    names = clips.speaker.among(straddling(clips.person, split.parts))
    moved = follow_source(clips, split)
    name = split_files.unused_name(CORRECTED, split_files.stored_names(folder))
    split_files.write_split(folder, name, split.provenance, split.table(clips))
    split_files.make_current(folder, name)
    logger.warning(
        "The source's own split, `%s`, now has %s on several sides. The current split is now `%s`, "
        "in which %d clips have moved to their speaker's side. Earlier scores are void.",
        *(DECLARED, listing(names), name, moved),
    )


def follow_source(clips: Clips, split: Assignment) -> int:
    """Give a corrected split the source's sides, with one for each person.

    A person whom the source divides stays where they were. Returns how many clips changed sides.
    """
    declared, people = Assignment.in_use(clips), clips.person
    renumbered = [declared.sides.index(s) if s in declared.sides else NONE for s in split.sides]
    before, parts = np.array([*renumbered, NONE])[split.parts], declared.parts
    divided = straddling(people, parts)
    low, high = (bound[divided] for bound in part_range(people, before, before))
    parts[divided] = np.where((low == high) & (high != NONE), high, parts[divided])
    split.parts, split.sides = majority_parts(people, parts), declared.sides
    split.absent = split.absent[:0]
    return int(np.count_nonzero((before != NONE) & (split.parts != before)))
