"""Turning what a lab has on disk into a list of recordings. Each layout has its own module.

listing = list_source(Path("recordings"))
print(listing.describe())
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lipdata.disk.filenames import VIDEO_SUFFIXES
from lipdata.errors import SourceError
from lipdata.sources import folders, grid, lrw, lrw1000, miracl, textgrids
from lipdata.sources.evidence import Evidence, FilesOf
from lipdata.sources.manifest import list_manifest
from lipdata.sources.npz import list_npz
from lipdata.sources.pattern import Pattern
from lipdata.sources.records import Conventions, Listing, Recording
from lipdata.sources.tree import Tree, walk
from lipdata.store.words import Word
from lipdata.tables import reading

__all__ = ["Conventions", "Listing", "Recording", "SourceOptions", "list_source"]

_CORPORA = {
    "lrw": (lrw.is_lrw, lrw.list_lrw),
    "grid": (grid.is_grid, grid.list_grid),
    "miracl": (miracl.is_miracl, miracl.list_miracl),
}
_UNREMARKABLE = ("", ".txt", ".md", ".json", ".wav")


@dataclass(frozen=True)
class SourceOptions:
    """How to read a source. What is left at None is worked out."""

    layout: str | None = None
    """One of `settings.LAYOUTS`."""
    pattern: str | None = None
    """Where a path holds the speaker, label or split: `{speaker}-{label}-*`."""
    fps: float | None = None
    """The frame rate of folders of images."""
    speaker_prefix: str | None = None
    """It is put before each speaker's name, to keep them apart from another source's."""
    encoding: str | None = None
    """The encoding of a manifest that is not UTF-8, UTF-16 or GB18030, such as `cp1252`."""


def list_source(
    source: Path,
    options: SourceOptions | None = None,
    vocabulary: Sequence[Word] = (),
    known_words: Iterable[str] = (),
    known_speakers: Iterable[str] = (),
    files_of: FilesOf | None = None,
) -> Listing:
    """The vocabulary, and the words and speakers that a dataset has, help to read the names."""
    options = options or SourceOptions()
    pattern = Pattern(options.pattern) if options.pattern else None
    prefix = options.speaker_prefix or ""
    speakers = [name.removeprefix(prefix) for name in known_speakers]
    evidence = Evidence(
        vocabulary, known_words, speakers, files_of and (lambda name: files_of(prefix + name))
    )
    listing = _list(source.absolute(), options, pattern, evidence)
    if pattern:
        pattern.apply(listing)
    if options.fps:
        listing.conventions = replace(listing.conventions, image_fps=options.fps)
    if prefix:
        listing.adopt_speakers({name: prefix + name for name in listing.speakers()})
    return listing


def _list(
    source: Path, options: SourceOptions, pattern: Pattern | None, evidence: Evidence
) -> Listing:
    layout = options.layout
    if not source.exists():
        raise SourceError(f"{source} does not exist. Name a folder of recordings, or a manifest.")
    if source.is_file():
        reading.check_format(source)
        if source.suffix.lower() == textgrids.SUFFIX:
            return textgrids.list_textgrid(source, options.encoding, evidence)
        if source.suffix.lower() not in reading.SUFFIXES:
            raise SourceError(
                f"{source} is neither a folder nor a manifest ({', '.join(reading.SUFFIXES)}). "
                "Name the folder that holds the word folders."
            )
        return list_manifest(source, options.encoding, evidence)
    if layout == "npz":
        return list_npz(source)
    if layout == "lrw1000" or (layout is None and lrw1000.is_lrw1000(source)):
        return lrw1000.list_lrw1000(source)
    tree = walk(source)
    if not tree.takes:
        raise SourceError(_nothing_found(tree))
    listing = _list_tree(tree, options, pattern, evidence)
    listing.recordings += tree.closed
    if ignored := _ignored(tree):
        listing.notes.append(f"Not videos, so left alone: {ignored}.")
    return listing


def _list_tree(
    tree: Tree, options: SourceOptions, pattern: Pattern | None, evidence: Evidence
) -> Listing:
    layout = options.layout
    if pattern and "label" in pattern.fields:
        return pattern.list_tree(tree)
    for name, (recognises, list_corpus) in _CORPORA.items():
        if layout == name or (layout is None and recognises(tree)):
            return list_corpus(tree)
    if layout not in (None, "textgrid", *folders.ORDERS):
        raise SourceError(f"There is no layout called {layout!r}. See `lipdata prepare --help`.")
    reads_speakers = not (pattern and "speaker" in pattern.fields)
    if layout in folders.ORDERS or not (layout or tree.textgrids):
        return folders.list_folders(tree, layout, evidence, reads_speakers)
    annotated = textgrids.Annotated(tree, options.encoding, evidence)
    if layout or annotated.names_the_words():
        return annotated.listing(reads_speakers)
    return annotated.timed(folders.list_folders(tree, None, evidence, reads_speakers))


def _ignored(tree: Tree) -> str:
    counts = tree.ignored.most_common(8)
    return ", ".join(f"{count} {suffix}" for suffix, count in counts if suffix not in _UNREMARKABLE)


def _nothing_found(tree: Tree) -> str:
    message = (
        f"No videos in {tree.root}. Looked in every sub-folder for folders of numbered images and "
        f"for {' '.join(sorted(VIDEO_SUFFIXES))} files, laid out as WORD/take.mp4, "
        "WORD/SPEAKER/take.mp4 or a known corpus."
    )
    if tree.arrays:
        return f"{message} To import its .npz files, use `lipdata convert`."
    return f"{message} It holds only: {_ignored(tree)}." if _ignored(tree) else message
