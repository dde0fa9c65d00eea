"""Videos with a Praat TextGrid of the same name beside them."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lipdata.disk.filenames import printable
from lipdata.errors import SourceError
from lipdata.sources.annotations import is_pause, word_tiers
from lipdata.sources.evidence import Evidence, mostly
from lipdata.sources.names import tidy
from lipdata.sources.paths import Finder
from lipdata.sources.records import Listing, Recording
from lipdata.sources.speakers import name_speakers
from lipdata.sources.split_folders import places
from lipdata.sources.tree import Entry, Folder, Tree
from lipdata.tables.garbling import has_lost_characters
from lipdata.tables.reading import read_text
from lipdata.vocabulary.spellings import folded

SUFFIX = ".textgrid"


class Interval(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None


def list_textgrid(path: Path, encoding: str | None, evidence: Evidence) -> Listing:
    """List the clips of one TextGrid that is given as the source."""
    if (video := Finder().video_beside(path)) is None:
        raise SourceError(f"{path} needs exactly one video of the same name beside it.")
    folder = Folder(str(path.parent))
    tree = Tree(path.parent, [Entry(folder, video.name)], textgrids=[Entry(folder, path.name)])
    return replace(Annotated(tree, encoding, evidence).listing(), manifest=printable(path.name))


class Annotated:
    """The words that a tree's TextGrids give to its videos."""

    def __init__(self, tree: Tree, encoding: str | None, evidence: Evidence) -> None:
        self._tree, self._evidence = tree, evidence
        self._words: dict[Entry, list[Interval]] = {}
        self._faults: dict[Entry, str] = {}
        grids = {(entry.parent, tidy(entry.stem)): entry for entry in tree.textgrids}
        for video in tree.takes:
            if grid := grids.get((video.parent, tidy(video.stem))):
                try:
                    self._words[video] = read_words(Path(grid.path), encoding, evidence)
                except (SourceError, OSError) as error:
                    self._faults[video] = str(error)

    def names_the_words(self) -> bool:
        """Whether the TextGrids give the words. If not, folders do, and TextGrids time them."""
        are_usual = 2 * (len(self._words) + len(self._faults)) >= len(self._tree.takes)
        is_flat = not any(video.folders for video in self._tree.takes)
        return (are_usual or (is_flat and bool(self._words))) and not self._in_word_folders()

    def _in_word_folders(self) -> bool:
        if not self._words:
            names = {name for video in self._faults for name in video.folders[:1]}
            return mostly(self._evidence.suggests_word, names)
        said = defaultdict(list)
        for video, words in self._words.items():
            said[video.folders].append(words)
        are_words = [self._is_word_folder(*found) for found in said.items()]
        return 2 * sum(are_words) > len(are_words)

    def _is_word_folder(self, folders: tuple[str, ...], videos: list[list[Interval]]) -> bool:
        """Whether its TextGrids hold the folder's name, or all have the same single interval."""
        if any(self._spans(name, words) for name in folders for words in videos):
            return True
        texts = {tuple(word.text for word in words) for words in videos}
        is_alike = len(videos) > 1 and len(texts) == len(videos[0]) == 1
        return is_alike and bool(folders) and not self._evidence.suggests_speaker(folders[-1])

    def _spans(self, label: str, words: list[Interval]) -> list[tuple[float, float]]:
        """The spans of the intervals that spell the word, each alone or together as syllables."""
        spellings = self._evidence.spellings_of(label)
        if folded("".join(word.text for word in words)) in spellings:
            return [(words[0].start, words[-1].end)]
        return [(word.start, word.end) for word in words if folded(word.text) in spellings]

    def listing(self, reads_speakers: bool = True) -> Listing:
        """A clip for each labelled interval."""
        place_of = places(self._tree.takes)
        recordings: list[Recording] = []
        for video in self._tree.drain():
            place = place_of[video.parent]
            if place.problem or video not in self._words:
                lacking = f"It has no {video.stem}.TextGrid. Add that file."
                recordings.append(
                    video.unlabelled(place.problem or self._faults.get(video, lacking))
                )
                continue
            person = next(filter(self._evidence.suggests_speaker, place.names), None)
            for start, end, text, speaker in self._words[video]:
                found = video.recording(text, speaker or person, place.split)
                recordings.append(replace(found, start=start, end=end))
        notes = name_speakers(recordings, self._evidence) if reads_speakers else []
        layout = "TextGrids, one clip for each word"
        return Listing(self._tree.root, layout, recordings, notes=notes)

    def timed(self, listing: Listing) -> Listing:
        """Class folders, with the spans in which the TextGrids have each folder's word."""
        by_source = {video.source: words for video, words in self._words.items()}
        whole, listing.recordings, timed = listing.recordings, [], 0
        for found in whole:
            words = by_source.get(found.source, []) if found.label else []
            spans = [word[:2] for word in words]
            if len(words) > 1:
                spans = self._spans(found.label or "", words)
            listing.recordings += [replace(found, start=a, end=b) for a, b in spans] or [found]
            timed += bool(spans)
        listing.notes.append(
            f"The folders name the words, and {timed} of {len(self._tree.textgrids)} TextGrids "
            "time them. For a clip of each interval, add --layout textgrid."
        )
        return listing


def read_words(path: Path, encoding: str | None, evidence: Evidence) -> list[Interval]:
    from praatio.utilities import errors, textgrid_io  # type: ignore[import-untyped, unused-ignore]

    text = read_text(path, encoding)
    try:
        # Without a last line break, praatio drops the last interval of a short text file.
        grid = textgrid_io.parseTextgridStr(text + "\n")
        tiers = [
            (
                tier["name"],
                [(float(start), float(end), label) for start, end, label in tier["entries"]],
            )
            for tier in grid["tiers"]
            if tier["class"] == "IntervalTier"
        ]
    except (errors.PraatioException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise SourceError(f"{path} is not a TextGrid. In Praat, save it as a text file.") from error
    texts = {name: [label for _, _, label in intervals] for name, intervals in tiers}
    try:
        if len(texts) < len(tiers):
            raise ValueError("Two tiers have one name. Rename one")
        speakers = word_tiers(texts, evidence)
    except ValueError as error:
        raise SourceError(f"{path}: {error}.") from error
    words = [
        Interval(round(start, 6), round(end, 6), label, speakers[name])
        for name, intervals in tiers
        for start, end, label in intervals
        if name in speakers and not is_pause(label)
    ]
    if lost := next(filter(has_lost_characters, (word.text for word in words)), None):
        raise SourceError(f"{path} holds {lost!r}, which is missing characters. Correct it.")
    return sorted(words, key=lambda word: word.start)
