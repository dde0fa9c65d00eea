"""Using the faces to tell which of two folder levels names the speaker, where names cannot."""

from contextlib import suppress
from itertools import combinations
from pathlib import Path

from lipdata.arrays import Pixels
from lipdata.errors import LipdataError
from lipdata.faces.landmarkers import usable_landmarker
from lipdata.faces.track import likeness
from lipdata.faces.tracker import Tracker
from lipdata.sources.tree import Entry
from lipdata.video import open_video

_NAMES_SAMPLED = 4
_ONE_PERSON, _TWO_PEOPLE = 0.85, 0.75
"""Thresholds on the median likeness of faces. Between the two, the user is asked."""


def speaker_level(takes: dict[tuple[str, ...], Entry]) -> int | None:
    """The speakers' level, 0 or 1, or None if unclear. Give a take for each pair of folders."""
    outer, inner = (sorted({pair[level] for pair in takes})[:_NAMES_SAMPLED] for level in (0, 1))
    faces: dict[tuple[str, ...], Pixels] = {}
    with suppress(LipdataError):  # After any failure, the user is asked instead.
        # The mesh comes first, so that `--landmarker mesh` never touches dlib's model.
        tracker = Tracker(usable_landmarker(("mesh", "dlib")))
        for pair, entry in takes.items():
            if pair[0] in outer and pair[1] in inner:
                with suppress(LipdataError, OSError), open_video(Path(entry.path)) as video:
                    for track in tracker.tracks(video, range(1))[:1]:
                        faces[pair] = track.sightings[0].thumbnail
    medians = []
    for level in (0, 1):
        pairs = [(a, b) for a, b in combinations(faces, 2) if a[level] == b[level]]
        if len(pairs) < 2:
            return None
        medians.append(
            sorted(float(likeness(faces[a], faces[b])) for a, b in pairs)[len(pairs) // 2]
        )
    clear = max(medians) >= _ONE_PERSON and min(medians) <= _TWO_PEOPLE
    return medians.index(max(medians)) if clear else None
