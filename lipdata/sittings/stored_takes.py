"""What a dataset's takes sound and look like, to check a new sitting against."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from lipdata.arrays import Floats
from lipdata.clip import OFFSET_COLUMN, Clip
from lipdata.errors import ClipError
from lipdata.settings import EXTERNAL, FPS
from lipdata.sittings.comparison import NO_EXAMPLES, Examples
from lipdata.sittings.take_features import (
    SOUND_RATE,
    SOUND_SLACK,
    mouth_pixels,
    sound_features,
    spoken_frames,
    stored_sound_features,
)
from lipdata.store.dataset import Dataset
from lipdata.store.samples import Record
from lipdata.store.source_files import SOURCE_COLUMNS, find_source, holds
from lipdata.video import Video, open_video
from lipdata.video.ranges import shifted, widened

_OF_EACH_WORD = 8
_OTHER_WORDS = 5
"""Words that the sitting lacks show how far apart different words are, even in a list of one."""


class StoredTakes:
    """A few takes of each word: the speaker's own earlier ones, and other people's."""

    def __init__(
        self, dataset: Path, speaker: str, words: set[str], sitting: Path | None = None
    ) -> None:
        """Clips of the video `sitting` are passed over, since they would confirm themselves."""
        self._data, self._sitting = Dataset(dataset, warn=False), sitting
        code = self._data.roster.code(speaker)
        self._earlier = defaultdict[str, list[int]](list)
        of_others: dict[tuple[str, str | None], int] = {}  # One take a person gives most voices.
        people, labels = self._data.column("speaker"), self._data.column("label")
        for position, (person, label) in enumerate(zip(people, labels, strict=True)):
            if person == code:
                self._earlier[label].append(position)
            elif label in words:
                of_others[label, person] = position
        self._others = defaultdict[str, list[int]](list)
        for (label, _), position in of_others.items():
            self._others[label].append(position)
        further = sorted(self._earlier.keys() - words)
        self.words = words | set(further[:_OTHER_WORDS])
        """Those that the examples may have."""

    def earlier_sounds(self) -> Examples:
        return self._sounds(self._earlier)

    def other_voices(self) -> Examples:
        return self._sounds(self._others)

    def earlier_mouths(self) -> Examples:
        crop = self._data.metadata.crop
        if crop.precropped or crop.landmarker == EXTERNAL:  # Our crops would not match them.
            return NO_EXAMPLES
        found = [(mouth_pixels(c, crop.margin), c.label) for c, _ in self._chosen(self._earlier)]
        return _examples(found)

    def _sounds(self, by_word: dict[str, list[int]]) -> Examples:
        """A clip whose sound is not stored is heard from its source video, if that is in place."""
        found, by_source = list[tuple[Floats, str]](), defaultdict[Path, list[Clip]](list)
        for clip, row in self._chosen(by_word):
            if clip.audio is not None:
                found.append(
                    (stored_sound_features(clip.audio, clip.word, clip.length), clip.label)
                )
            elif path := find_source(self._data.metadata, row):
                by_source[path].append(clip)
        for path, clips in by_source.items():
            with suppress(ClipError, ValueError), open_video(path) as video:
                for clip in sorted(clips, key=lambda clip: clip.first_frame):
                    if video.sound_tracks:
                        delay = round(FPS * float(clip.extra.get(OFFSET_COLUMN) or 0))
                        word = shifted(spoken_frames(video.frames_of(clip), clip.word), delay)
                        found.append((word_sound(video, word), clip.label))
        return _examples(found)

    def _chosen(self, by_word: dict[str, list[int]]) -> Iterator[tuple[Clip, Record]]:
        for word in sorted(self.words & by_word.keys()):
            clips = self._data.take(by_word[word])
            rows = clips.table(*SOURCE_COLUMNS).to_pylist()
            usable = [
                (n, row)
                for n, row in enumerate(rows)
                if not (self._sitting and holds(self._sitting, row))
            ]
            yield from ((clips[n], row) for n, row in usable[-_OF_EACH_WORD:])


def word_sound(video: Video, word: range) -> Floats:
    """The `sound_features` of these frames, from the loudest track."""
    tracks = (video.samples(widened(word, SOUND_SLACK), n, SOUND_RATE) for n in video.sound_tracks)
    return sound_features(max(chain(*tracks), key=lambda samples: samples.std()))


def _examples(found: list[tuple[Floats, str]]) -> Examples:
    return Examples([features for features, _ in found], [label for _, label in found])
