"""Finding, by their sound, the takes of a sitting in which another word was said."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lipdata.errors import ClipError
from lipdata.sittings.comparison import by_sound, doubted
from lipdata.sittings.stored_takes import StoredTakes, word_sound
from lipdata.video import open_video


class SpokenTake(NamedTuple):
    word: str
    path: Path
    frames: range
    """Where the word is said."""


def misread(takes: dict[int, SpokenTake], stored: StoredTakes) -> list[int]:
    """The numbers of the takes that are clearly unlike the other takes of their words."""
    sounds = {}
    for number, take in takes.items():
        with suppress(ClipError), open_video(take.path) as video:
            if video.sound_tracks:
                sounds[number] = word_sound(video, take.frames)
    if not sounds:
        return []
    supposed = {number: takes[number].word for number in sounds}
    found = doubted(supposed, [by_sound(sounds, stored.earlier_sounds())], stored.words)
    return [doubt.take - 1 for doubt in found if doubt.is_unlike]
