"""Class folders: `WORD/`, `WORD/SPEAKER/` or `SPEAKER/WORD/`, with or without split folders."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lipdata.disk.filenames import printable
from lipdata.errors import SourceError
from lipdata.sources.names import (
    is_speaker_id,
    is_take,
    name_speakers_by_prefix,
    namesakes,
    split_named,
)
from lipdata.sources.records import Listing, Recording
from lipdata.sources.tree import Entry, Tree
from lipdata.store.words import Word
from lipdata.vocabulary.spellings import Spellings

ORDERS = ("word", "word/speaker", "speaker/word")


def list_folders(tree: Tree, order: str | None, vocabulary: Sequence[Word]) -> Listing:
    """`order` is one of `ORDERS`; None works it out or asks."""
    placed, outside = by_split(tree.takes)
    notes = []
    if not any(folders for _, folders, _ in placed):
        word = printable(tree.root.resolve().name)
        placed = [Placed(entry, (word,), split) for entry, _, split in placed]
        notes.append(
            f"There are no word folders, so every clip is labelled {word!r}. If the file names "
            "hold the words, say where with --pattern, such as '{speaker}_{label}_*'."
        )
    is_given, is_word = order is not None, _word_test(vocabulary)
    order = order or _order(
        [(entry, folders) for entry, folders, _ in placed if folders], is_word, notes
    )
    recordings = [_recording(*place, order, is_given) for place in placed] + outside
    name_speakers_by_prefix(recordings, is_word)
    if names := namesakes(recordings):
        notes.append(
            f"{' and '.join(names)} count as one speaker. If they are two, "
            "add --pattern '(?P<speaker>^[^_]+_[^_.]+)'."
        )
    if all(is_speaker_id(recording.label) for recording in recordings if recording.label):
        notes.append(
            "The words look like speakers' names. If they are, use --pattern or a manifest."
        )
    return Listing(tree.root, f"class folders ({order.upper()}/)", recordings, notes=notes)


def _word_test(vocabulary: Sequence[Word]) -> Callable[[str], bool]:
    spellings = Spellings(vocabulary)
    return lambda name: bool(vocabulary and spellings.matches(name))


class Placed(NamedTuple):
    entry: Entry
    folders: tuple[str, ...]
    """Without the split's."""
    split: str | None


def by_split(takes: list[Entry]) -> tuple[list[Placed], list[Recording]]:
    """The takes with their splits, and those in some other folder that stands beside the splits."""
    level = _split_level({entry.folders for entry in takes})
    placed, outside = [], []
    for entry in takes:
        folders = entry.folders
        if level is None or len(folders) <= level:
            placed.append(Placed(entry, folders, None))
        elif split := split_named(folders[level]):
            placed.append(Placed(entry, folders[:level] + folders[level + 1 :], split))
        else:
            detail = f"Its folder {folders[level]!r} is not train, val or test. Move it into one."
            outside.append(entry.unlabelled(detail))
    return placed, outside


def _split_level(paths: set[tuple[str, ...]]) -> int | None:
    """The depth at which most folders are splits. A word called `test` does not make one."""
    for level in range(3):
        names = {folders[level] for folders in paths if len(folders) > level}
        splits = [split for name in names if (split := split_named(name))]
        if level or any(len(folders) > 1 and split_named(folders[0]) for folders in paths):
            is_level = 2 * len(splits) > len(names)
        else:  # nothing else could be the word, unless the source is one word's folder
            is_level = len(splits) == len(names) > 1
        if is_level:
            return level
    return None


def _order(
    placed: list[tuple[Entry, tuple[str, ...]]], is_word: Callable[[str], bool], notes: list[str]
) -> str:
    nested = {folders[:2]: entry for entry, folders in placed if len(folders) > 1}
    outer, inner = ({pair[level] for pair in nested} for level in (0, 1))
    if all(map(is_take, inner)):
        return "word"
    if _mostly(is_word, outer) != _mostly(is_word, inner):
        return "word/speaker" if _mostly(is_word, outer) else "speaker/word"
    if _mostly(is_speaker_id, outer) != _mostly(is_speaker_id, inner):
        return "speaker/word" if _mostly(is_speaker_id, outer) else "word/speaker"
    from lipdata.sources.same_face import speaker_level  # loads the face models

    level = speaker_level(nested)
    if level is not None:
        notes.append("The faces showed which folders are speakers; --layout overrides that.")
        return "speaker/word" if level == 0 else "word/speaker"
    (first, second), entry = next(iter(nested.items()))
    raise SourceError(
        f"In {entry.source}, which folder is the word?\n"
        f"  {first!r}, said by {second!r}: add --layout word/speaker\n"
        f"  {second!r}, said by {first!r}: add --layout speaker/word\n"
        f"  {first!r}, and {second!r} is not a speaker: add --layout word\n"
        f"  {second!r}, and {first!r} only holds the word folders: give that folder as the source"
    )


def _mostly(test: Callable[[str], bool], names: set[str]) -> bool:
    return 2 * sum(map(test, names)) > len(names)


def _recording(
    entry: Entry, folders: tuple[str, ...], split: str | None, order: str, is_given: bool
) -> Recording:
    named = dict(zip(order.split("/"), folders, strict=False))
    if not named.get("word", "").strip():
        return entry.unlabelled("It is in no word's folder. Move it into one.")
    speaker = named.get("speaker")
    if speaker and is_take(speaker) and not is_given:
        speaker = None
    return entry.recording(named["word"], speaker, split)
