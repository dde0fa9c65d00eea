"""`--faces`: which clips show one person, whatever their names say."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.errors import BackendError, ClipError
from lipdata.faces.identity import Recogniser
from lipdata.progress import progress_bar
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import Spans, connected, members
from lipdata.store.columns import Numbers
from lipdata.store.source_files import SOURCE_COLUMNS, find_source
from lipdata.video import open_video

MOST_FACES = 50_000
_PER_NAME = 8
"""This many takes of each named speaker are sampled on each side. All unnamed takes are used."""
_ONE_PERSON = 0.49
"""Two sets of embeddings show one person if their root mean square distance is below this."""
_UNTRACKED = "have no tracked face"
_ELSEWHERE = "have a source that was moved or changed (run `lipdata prepare` on its new folder)"


class Faces(NamedTuple):
    who: Numbers
    """A code for each clip's person; `NONE` if it was not looked at."""
    obstacle: str | None


def recognise(clips: Clips, sides: Numbers) -> Faces:
    who = np.full(len(clips), NONE)
    takes = _sampled_takes(clips, sides)
    if len(takes) > MOST_FACES:
        return Faces(who, f"there are {len(takes):,} takes, and the limit is {MOST_FACES:,}")
    try:
        recogniser = Recogniser()
    except BackendError as error:
        return Faces(who, str(error).rstrip("."))
    seen, embeddings, missed = [], [], Counter[str]()
    recordings = clips.recording[[rows[0] for rows in takes]]
    with progress_bar(len(takes), "Comparing faces", "take") as bar:
        for recording in members(recordings, np.arange(len(takes))):
            group = [takes[number] for number in recording]
            found = _embeddings(recogniser, clips, [rows[len(rows) // 2] for rows in group])
            for rows, embedding in zip(group, found, strict=True):
                if isinstance(embedding, str):
                    missed[embedding] += len(rows)
                else:
                    seen.append(rows)
                    embeddings.append(embedding)
            bar.update(len(group))
    for rows, person in zip(seen, cluster(np.array(embeddings)) if seen else [], strict=True):
        who[rows] = person
    return Faces(who, "; ".join(f"{count} clips {why}" for why, count in missed.items()) or None)


def _sampled_takes(clips: Clips, sides: Numbers) -> list[Numbers]:
    """A take is one speaker's run of overlapping clips, which one frame can stand for."""
    runs = connected(len(clips), Spans(clips).overlaps())
    takes = np.unique(np.stack([runs, clips.person], axis=1), axis=0, return_inverse=True)[1]
    kept, counts = [], Counter[tuple[int, int]]()
    for rows in members(takes, np.arange(len(clips))):
        person = clips.person[rows[0]]
        places = [(person, side) for side in set(sides[rows].tolist())]
        if person == NONE or any(counts[place] < _PER_NAME for place in places):
            counts.update(places)
            kept.append(rows)
    return kept


def _embeddings(recogniser: Recogniser, clips: Clips, rows: list[int]) -> list[Floats | str]:
    """For clips of one recording: each one's face, or why there is none."""
    located = [clips.locate(row) for row in rows]
    found: list[Floats | str] = [_UNTRACKED] * len(rows)
    moments = []
    for number, clip in enumerate(data[position] for data, position in located):
        tracked = np.flatnonzero(~clip.filled[: clip.length])
        if len(tracked) and not np.isnan(clip.landmarks).any():
            frame = tracked[len(tracked) // 2]
            moments.append((clip, frame, number))
            found[number] = _ELSEWHERE
    moments.sort(key=lambda moment: moment[0].first_frame + moment[1])
    source = {name: clips.column(name)[int(rows[0])].as_py() for name in SOURCE_COLUMNS}
    with suppress(ClipError, OSError):
        if moments and (path := find_source(located[0][0].metadata, source)):
            with open_video(path) as video:
                for clip, frame, number in moments:
                    [picture] = video.pictures(
                        [min(video.frames_of(clip)[frame], video.length - 1)]
                    )
                    found[number] = recogniser.embed(picture, clip.landmarks[frame])
    return found


def cluster(embeddings: Floats) -> Numbers:
    """Join the nearest sets, by their average distance, so that look-alikes do not form a chain."""
    count = len(embeddings)
    sizes, means, squares = np.ones(count), embeddings.copy(), (embeddings**2).sum(axis=1)
    is_open, joins, chain = np.ones(count, bool), [], list[int]()
    while is_open.any():
        chain = chain or [int(is_open.argmax())]
        last = chain[-1]
        distances = np.where(is_open, squares + squares[last] - 2 * means @ means[last], np.inf)
        distances[last] = np.inf
        nearest = int(distances.argmin())
        if distances[nearest] > _ONE_PERSON**2:
            is_open[chain.pop()] = False
        elif nearest not in chain:
            chain.append(nearest)
        else:
            pair, chain = chain[-2:], chain[:-2]
            for values in (means, squares):
                values[pair[0]] = np.average(values[pair], axis=0, weights=sizes[pair])
            sizes[pair[0]], is_open[pair[1]] = sizes[pair].sum(), False
            joins.append(pair)
    return connected(count, np.array(joins, np.int64).reshape(-1, 2))
