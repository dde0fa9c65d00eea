"""Which file names are videos, which are the frames of one, and which are litter."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
_LITTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"})
_NUMBERED_IMAGE = re.compile(r"(.*?)(\d{1,18})(\D*)\.(?:jpe?g|png|bmp|tiff?|webp)", re.IGNORECASE)
_NOT_COLOUR = re.compile(r"depth|mask|thumb", re.IGNORECASE)


def is_litter(name: str) -> bool:
    """What file managers leave behind, such as `.DS_Store` and `._take.mp4`."""
    return name.startswith(".") or name.lower() in _LITTER


def is_video(name: str) -> bool:
    return name[name.rfind(".") :].lower() in VIDEO_SUFFIXES


def image_series(names: Iterable[str]) -> list[dict[int, str]]:
    """Group numbered images by the rest of their name, without depth maps. Longest first."""
    series: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for name in sorted(names):
        match = _NUMBERED_IMAGE.fullmatch(name)
        if match and not is_litter(name) and not _NOT_COLOUR.search(name):
            series[match[1], match[3]][int(match[2])] = name
    return sorted((dict(sorted(found.items())) for found in series.values()), key=len, reverse=True)


def content_files(path: Path) -> list[Path]:
    """The files that hold a recording: itself, or the frames in its folder."""
    if not path.is_dir():
        return [path]
    return [path / name for found in image_series(os.listdir(path)) for name in found.values()]


def printable(name: str) -> str:
    """A file name as text that can be stored: bytes that are not UTF-8 become `\\xNN`."""
    if name.isascii():
        return name
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
