"""What a speaker's stored takes sound and look like, to check a new sitting against."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from lipdata.arrays import Floats
from lipdata.clip import Clip
from lipdata.errors import ClipError
from lipdata.faces.tracker import Tracker
from lipdata.sittings.lip_activity import watch
from lipdata.sittings.order_check import Examples
from lipdata.sittings.take_features import (
    SOUND_RATE,
    SOUND_SLACK,
    lip_features,
    movements,
    sound_features,
)
from lipdata.store.dataset import Dataset
from lipdata.store.source_files import SOURCE_COLUMNS, find_source, holds
from lipdata.video import Video, open_video
from lipdata.video.ranges import centred, widened

logger = logging.getLogger(__name__)

_OF_EACH_WORD = 5
_OTHER_WORDS = 5
"""Words that the sitting lacks show how far apart different words are, even in a list of one."""
_AROUND = 12
"""Frames on each side of a word, in which the lips come to rest."""


class EarlierTakes:
    """They are read from their source videos, since a dataset need hold no sound."""

    def __init__(
        self, dataset: Path, speaker: str, words: set[str], sitting: Path, usual_length: int
    ) -> None:
        """`usual_length` is in frames, and serves for a clip whose word was never timed."""
        data, self._usual_length = Dataset(dataset, warn=False), usual_length
        code, by_word = data.roster.code(speaker), defaultdict(list)
        theirs = data.take([n for n, name in enumerate(data.column("speaker")) if name == code])
        for position, row in enumerate(theirs.table("label", *SOURCE_COLUMNS).to_pylist()):
            # A manifest of this very video would only confirm itself.
            if not holds(sitting, row):
                by_word[row["label"]].append((position, row))
        self._clips: defaultdict[Path, list[Clip]] = defaultdict(list)
        for word in (*sorted(words), *sorted(by_word.keys() - words)[:_OTHER_WORDS]):
            for position, row in by_word[word][:_OF_EACH_WORD]:
                if path := find_source(data.metadata, row):
                    self._clips[path].append(theirs[position])
        if any(by_word.values()) and not self._clips:
            logger.warning("The videos of %s's earlier takes have moved or are gone.", speaker)

    def by_sound(self) -> Examples | None:
        def features(video: Video, word: range) -> Floats | None:
            if not video.sound_tracks:
                return None
            around = widened(word, SOUND_SLACK)
            tracks = (video.samples(around, n, SOUND_RATE) for n in video.sound_tracks)
            return sound_features(max(chain(*tracks), key=lambda samples: samples.std()))

        return self._examples(features)

    def by_lips(self, tracker: Tracker) -> Examples | None:
        def features(video: Video, word: range) -> Floats | None:
            watched = watch(video, widened(word, _AROUND), tracker)
            if watched.lips.keys().isdisjoint(word):
                return None
            return lip_features(watched, *movements(watched, [word]))

        return self._examples(features)

    def _examples(self, features: Callable[[Video, range], Floats | None]) -> Examples | None:
        rows = [
            (row, label)
            for video, word, label in self._words()
            if (row := features(video, word)) is not None
        ]
        return Examples(np.stack([r for r, _ in rows]), [w for _, w in rows]) if rows else None

    def _words(self) -> Iterator[tuple[Video, range, str]]:
        for path, clips in self._clips.items():
            with suppress(ClipError), open_video(path) as video:
                for clip in sorted(clips, key=lambda clip: clip.first_frame):
                    window = video.frames_of(clip)
                    middle = centred(window, self._usual_length, window)
                    yield (
                        video,
                        (window[slice(*clip.word)] if clip.word else None) or middle,
                        clip.label,
                    )
