"""Class folders: `WORD/`, `WORD/SPEAKER/` or `SPEAKER/WORD/`, with or without split folders."""

from lipdata.disk.filenames import printable
from lipdata.errors import SourceError
from lipdata.sources.evidence import Evidence, Sides, mostly
from lipdata.sources.file_words import find_file_words, speakers_by_face
from lipdata.sources.lexicon import is_session, is_speaker_id
from lipdata.sources.records import Listing, Recording
from lipdata.sources.speakers import name_speakers
from lipdata.sources.split_folders import Place, places
from lipdata.sources.tree import Entry, Folder, Tree

ORDERS = ("word", "word/speaker", "speaker/word")


def list_folders(
    tree: Tree, order: str | None, evidence: Evidence, reads_speakers: bool = True
) -> Listing:
    """`order` is one of `ORDERS`; None works it out or asks.

    Without `reads_speakers`, the file names are left to a pattern.
    """
    place_of = places(tree.takes)
    is_given = order is not None
    if not is_given:
        place_of = _without_sessions(place_of)
    is_flat = not any(place.names for place in place_of.values())
    own_name = printable(tree.root.resolve().name)
    if is_flat or (not is_given and _is_one_word(own_name, place_of, evidence)):
        place_of = {
            folder: place._replace(names=(own_name, *place.names))
            for folder, place in place_of.items()
        }
    notes: list[str] = []
    order = order or _order(tree, place_of, evidence, notes)
    may_be_files = order == "word" and not is_given and reads_speakers
    if may_be_files and (listing := find_file_words(tree, place_of, is_flat, evidence)):
        return listing
    if is_flat:
        notes.append(
            f"There are no word folders, so every clip is labelled {own_name!r}. If the file names "
            "hold the words, say where with --pattern, such as '{speaker}_{label}_*'."
        )
    listing = Listing(tree.root, f"class folders ({order.upper()}/)", [], notes=notes)
    named = {folder: _named(place, order, is_given) for folder, place in place_of.items()}
    for entry in tree.drain():
        listing.recordings.append(_recording(entry, place_of[entry.parent], *named[entry.parent]))
    if reads_speakers:
        notes += name_speakers(listing.recordings, evidence)
    if all(map(is_speaker_id, listing.labels())):
        notes.append(
            "The words look like speakers' names. If they are, use --pattern or a manifest."
        )
    return listing


def _without_sessions(place_of: dict[Folder, Place]) -> dict[Folder, Place]:
    """A first level of dates or days, as in `2026-03-12/WORD/`, means nothing."""
    paths = [place.names for place in place_of.values() if place.names]
    if not all(len(names) > 1 and is_session(names[0]) for names in paths):
        return place_of
    if mostly(is_speaker_id, {names[1] for names in paths if len(names) == 2}):
        return place_of  # These are words such as `left` and `right`, with their speakers.
    return {folder: place._replace(names=place.names[1:]) for folder, place in place_of.items()}


def _is_one_word(own_name: str, place_of: dict[Folder, Place], evidence: Evidence) -> bool:
    """Whether the source is the folder of one known word, which holds its speakers' folders."""
    inside = {place.names[0] for place in place_of.values() if place.names}
    return (
        evidence.is_word(own_name)
        and mostly(evidence.suggests_speaker, inside)
        and not mostly(evidence.is_word, inside)
    )


def _order(tree: Tree, place_of: dict[Folder, Place], evidence: Evidence, notes: list[str]) -> str:
    examples = {entry.parent: entry for entry in reversed(tree.takes)}
    nested = {
        place.names[:2]: examples[folder]
        for folder, place in place_of.items()
        if len(place.names) > 1
    }
    sides = Sides(*({pair[level] for pair in nested} for level in (0, 1)))
    if all(map(is_session, sides.second)) and not mostly(evidence.is_word, sides.second):
        return "word"
    level = evidence.speakers_side(sides)
    if level is None and (hints := evidence.hinted_sides(sides)) in ([0, 0], [1, 1]):
        level = hints[0]
    if level is None and (level := speakers_by_face(nested)) is not None:
        notes.append("The faces showed which folders are speakers; --layout overrides that.")
    if level is not None:
        return "speaker/word" if level == 0 else "word/speaker"
    (first, second), entry = next(iter(nested.items()))
    raise SourceError(
        f"In {entry.source}, which folder is the word?\n"
        f"  {first!r}, said by {second!r}: add --layout word/speaker\n"
        f"  {second!r}, said by {first!r}: add --layout speaker/word\n"
        f"  {first!r}, and {second!r} is not a speaker: add --layout word\n"
        f"  {second!r}, and {first!r} only holds the word folders: give that folder as the source"
    )


def _named(place: Place, order: str, is_given: bool) -> tuple[str, str | None]:
    """The word and the speaker of a folder."""
    named = dict(zip(order.split("/"), place.names, strict=False))
    speaker = named.get("speaker")
    is_speaker = speaker and (is_given or not is_session(speaker))
    return named.get("word", "").strip(), speaker if is_speaker else None


def _recording(entry: Entry, place: Place, word: str, speaker: str | None) -> Recording:
    if place.problem or not word:
        return entry.unlabelled(place.problem or "It is in no word's folder. Move it into one.")
    return entry.recording(word, speaker, place.split)
