"""Class folders: `WORD/`, `WORD/SPEAKER/` or `SPEAKER/WORD/`, with or without split folders."""

from lipdata.errors import SourceError
from lipdata.filenames import printable
from lipdata.sources.names import is_speaker_id, is_take, name_speakers_by_prefix, split_named
from lipdata.sources.records import Listing, Recording
from lipdata.sources.tree import Entry, Tree

ORDERS = ("word", "word/speaker", "speaker/word")


def list_folders(tree: Tree, order: str | None = None) -> Listing:
    """`order` is one of `ORDERS`; None works it out or asks."""
    split_level = _split_level(tree.takes)
    placed = [(entry, *_without_split(entry, split_level)) for entry in tree.takes]
    notes = []
    if not any(folders for _, folders, _ in placed):
        word = printable(tree.root.resolve().name)
        placed = [(entry, (word,), split) for entry, _, split in placed]
        notes.append(
            f"There are no word folders, so every clip is labelled {word!r}. If the file names "
            "hold the words, say where with --pattern, such as '{speaker}_{label}_*'."
        )
    order = order or _order([(entry, folders) for entry, folders, _ in placed if folders], notes)
    recordings = [_recording(entry, folders, split, order) for entry, folders, split in placed]
    name_speakers_by_prefix(recordings)
    if all(is_speaker_id(recording.label) for recording in recordings if recording.label):
        notes.append(
            "The words look like speakers' names. If they are, use --pattern or a manifest."
        )
    return Listing(tree.root, f"class folders ({order.upper()}/)", recordings, notes=notes)


def _split_level(takes: list[Entry]) -> int | None:
    """The depth at which every folder is a split. One word called `test` does not make one."""
    paths = {entry.folders for entry in takes}
    for level in range(3):
        names = {folders[level] for folders in paths if len(folders) > level}
        splits = set(map(split_named, names))
        only_a_word = level == 0 and len(names) == 1 and all(len(folders) < 2 for folders in paths)
        if (
            names
            and not only_a_word
            and (None not in splits or ({"train", "test"} <= splits and level))
        ):
            return level
    return None


def _without_split(entry: Entry, level: int | None) -> tuple[tuple[str, ...], str | None]:
    folders = entry.folders
    if level is None or len(folders) <= level or not (split := split_named(folders[level])):
        return folders, None
    return folders[:level] + folders[level + 1 :], split


def _order(placed: list[tuple[Entry, tuple[str, ...]]], notes: list[str]) -> str:
    nested = {folders[:2]: entry for entry, folders in placed if len(folders) > 1}
    outer, inner = ({pair[level] for pair in nested} for level in (0, 1))
    if all(map(is_take, inner)):
        return "word"
    outer_ids, inner_ids = (
        2 * sum(map(is_speaker_id, names)) > len(names) for names in (outer, inner)
    )
    if outer_ids != inner_ids:
        return "speaker/word" if outer_ids else "word/speaker"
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


def _recording(entry: Entry, folders: tuple[str, ...], split: str | None, order: str) -> Recording:
    named = dict(zip(order.split("/"), folders, strict=False))
    if not named.get("word", "").strip():
        return entry.unlabelled("It is in no word's folder. Move it into one.")
    speaker = named.get("speaker")
    return entry.recording(named["word"], None if speaker and is_take(speaker) else speaker, split)
