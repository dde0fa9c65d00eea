"""Files named after their words: `张三/太阳_1.mp4`, or `太阳_张三_1.mp4` all in one folder."""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from lipdata.sources.evidence import Evidence, Sides, mostly
from lipdata.sources.lexicon import CAMERA, FILLER, SPEAKER_ID, is_full_name
from lipdata.sources.questions import Reading, answer, ask, counted
from lipdata.sources.records import Listing
from lipdata.sources.split_folders import Place
from lipdata.sources.stems import Kind, fields_of, stem_of, without_take_number, word_of
from lipdata.sources.tree import Entry, Folder, Tree

_PHRASE = re.compile(r"p\d+", re.IGNORECASE)
_MOST_READ = 20_000
_Pair = tuple[str, str]
_Reader = Callable[[Entry], _Pair | None]


def speakers_by_face(takes: dict[tuple[str, ...], Entry]) -> int | None:
    """Which of two names is the speaker's, given a take for each pair of them."""
    takes = {pair: entry for pair, entry in takes.items() if _has_content(entry)}
    if min(len({pair[side] for pair in takes}) for side in (0, 1)) < 2:
        return None
    from lipdata.sources.same_face import speaker_level  # It loads the face models.

    return speaker_level(takes)


def _has_content(entry: Entry) -> bool:
    return os.path.exists(entry.path) and (
        os.path.isdir(entry.path) or os.path.getsize(entry.path) > 0
    )


def find_file_words(
    tree: Tree, place_of: dict[Folder, Place], is_flat: bool, evidence: Evidence
) -> Listing | None:
    """List files whose names hold the words. None means that the folders name the words."""

    def folder_and_name(entry: Entry) -> _Pair | None:
        names = place_of[entry.parent].names
        word = _word_of(without_take_number(stem_of(entry.name)), names[0]) if names else ""
        return (names[0], word) if word else None

    def two_names(entry: Entry) -> _Pair | None:
        return _two_names(without_take_number(stem_of(entry.name)))

    sample = tree.takes[:: 1 + len(tree.takes) // _MOST_READ]
    folders = {place.names[0] for place in place_of.values() if place.names}
    if mostly(evidence.is_word, folders):
        return None
    if is_flat and (pairs := _pairs(sample, two_names)) and not _repeats(folders, pairs):
        side = _side_in_name(pairs, sample, two_names, folders, evidence)
        return None if side is None else _listing(tree, place_of, two_names, side)
    pairs = _pairs(sample, folder_and_name)
    if is_flat and not mostly(evidence.suggests_speaker, folders):
        words = _sides(pairs).second
        if len(words) < 2 or not mostly(evidence.suggests_word, words):
            return None
        return _listing(
            tree, place_of, lambda entry: (pair := folder_and_name(entry)) and ("", pair[1]), 0
        )
    if pairs and _folders_are_speakers(pairs, sample, folder_and_name, evidence):
        return _listing(tree, place_of, folder_and_name, 0)
    return None


_word_of = lru_cache(maxsize=2**14)(word_of)


@lru_cache(maxsize=2**14)
def _two_names(stem: str) -> _Pair | None:
    names = [part for part in fields_of(stem, ()) if part.kind in (Kind.TEXT, Kind.SPEAKER_ID)]
    if len(names) != 2 or CAMERA.match(stem) or is_full_name(stem[names[0].start : names[1].stop]):
        return None
    return names[0].text, names[1].text


def _pairs(sample: list[Entry], read: _Reader) -> dict[tuple[str, ...], Entry]:
    """One take for each pair of names. It is empty unless most takes have such a pair."""
    found = [(pair, entry) for entry in sample if (pair := read(entry))]
    return dict(reversed(found)) if 2 * len(found) > len(sample) else {}


def _sides(pairs: dict[tuple[str, ...], Entry]) -> Sides:
    return Sides(*({pair[side] for pair in pairs} for side in (0, 1)))


def _repeats(folders: set[str], pairs: dict[tuple[str, ...], Entry]) -> bool:
    return any(folder in pair for pair in pairs for folder in folders)


def _recurs(pairs: dict[tuple[str, ...], Entry], side: int) -> bool:
    """Whether most names on that side are found with several names of the other."""
    counts = Counter(pair[side] for pair in pairs)
    return mostly(lambda name: counts[name] > 1, counts)


def _folders_are_speakers(
    pairs: dict[tuple[str, ...], Entry], sample: list[Entry], read: _Reader, evidence: Evidence
) -> bool:
    sides = _sides(pairs)
    are_known = mostly(evidence.is_word, sides.second)
    if not are_known and mostly(_is_no_word, sides.second):
        return False
    side, hints = evidence.speakers_side(sides), evidence.hinted_sides(sides)
    could_be_words = _recurs(pairs, 1) or mostly(evidence.suggests_word, sides.second)
    is_known = are_known or mostly(evidence.is_speaker, sides.first)
    if side == 0 and not is_known and (1 in hints or mostly(_PHRASE.fullmatch, sides.first)):
        side, hints = None, [0, *hints]  # Codes such as `p01` may also number phrases.
    if side is not None:
        return side == 0 and (could_be_words or _are_numbered(sample))
    if hints[:2] == [0, 0]:
        return True
    if (hints and 0 not in hints) or not could_be_words:
        return False
    side = speakers_by_face(pairs)
    if side is None and 0 in hints:
        raise ask(
            f"In {next(iter(pairs.values())).source}, which name is the word?",
            [
                (f"the folders are {counted(sides.first, 'word')}", "--layout word"),
                answer(_readings(sample, read, 0, names_speakers=any(e.folders for e in sample))),
            ],
        )
    return side == 0


def _is_no_word(name: str) -> bool:
    return bool(
        SPEAKER_ID.match(name) or FILLER.fullmatch(name) or (len(name) < 2 and name.isascii())
    )


def _are_numbered(sample: list[Entry]) -> bool:
    return mostly(lambda stem: stem[-1:].isdigit(), [stem_of(entry.name) for entry in sample])


def _side_in_name(
    pairs: dict[tuple[str, ...], Entry],
    sample: list[Entry],
    read: _Reader,
    folders: set[str],
    evidence: Evidence,
) -> int | None:
    """Which of two names in a file's name is the speaker's, if the other is a word."""
    sides = _sides(pairs)
    words = sides.passing(evidence.suggests_word)
    if words is not None and mostly(evidence.suggests_speaker, sides[1 - words]):
        return 1 - words
    if (known := sides.passing(evidence.is_word)) is not None:
        return 1 - known
    if not (_recurs(pairs, 0) and _recurs(pairs, 1)) or mostly(evidence.suggests_word, folders):
        return None
    shown = evidence.speakers_side(sides)
    readings = [_readings(sample, read, side) for side in (0, 1) if shown in (None, side)]
    speakers = [{source: Reading(one.speaker) for source, one in way.items()} for way in readings]
    one_word = counted(folders, "word")
    raise ask(
        f"There are no word folders. In {next(iter(pairs.values())).source}, which is the word?",
        [
            *map(answer, readings),
            *((f"{one_word} and {people}", option) for people, option in map(answer, speakers)),
        ],
    )


def _readings(
    sample: list[Entry], read: _Reader, side: int, names_speakers: bool = True
) -> dict[str, Reading]:
    pairs = ((entry.source, read(entry)) for entry in sample)
    return {
        source: Reading(pair[side] if names_speakers else None, pair[1 - side])
        for source, pair in pairs
        if pair
    }


def _listing(tree: Tree, place_of: dict[Folder, Place], read: _Reader, side: int) -> Listing:
    """`side` says which of each pair of names is the speaker's."""
    recordings = []
    for entry in tree.drain():
        place = place_of[entry.parent]
        if not place.problem and (pair := read(entry)):
            recordings.append(entry.recording(pair[1 - side], pair[side] or None, place.split))
        else:
            detail = "Its name does not hold a word as the others do. Rename it."
            recordings.append(entry.unlabelled(place.problem or detail))
    note = "The file names hold the words. If the folders do, add --layout word."
    return Listing(tree.root, "files named after their words", recordings, notes=[note])
