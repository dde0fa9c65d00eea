"""The folder of source videos that `record` fills. It lies beside the dataset, not in it.

SPEAKER/WORD/SPEAKER_TIME.webm          the takes
SPEAKER/.unused/WORD/SPEAKER_TIME.webm  those that were doubtful or redone
SPEAKER/prompts_TIME.csv                the log of a sitting that another camera filmed
takes.csv                               a manifest, made anew from the files
"""

import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from lipdata.disk.filenames import is_litter
from lipdata.disk.files import delete, holds_files, publish, replacing
from lipdata.errors import LipdataError, quoted
from lipdata.tables.writing import write_table

_UNUSED = ".unused"
"""`prepare` passes over hidden folders, so these takes stay out when it reads the whole folder."""
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$')


class RecordingsFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.manifest = root / "takes.csv"
        self.progress = root / ".sitting.json"
        """Also marks the folder as one of `record`'s."""

    def check(self, dataset: Path, is_dataset_new: bool) -> None:
        """Whatever the folder holds will enter the dataset, so it must be the dataset's own."""
        if self.root.resolve().is_relative_to(dataset.resolve()):
            raise LipdataError(f"{self.root} is inside the dataset. Name another --recordings.")
        if holds_files(self.root) and not self.progress.exists():
            raise LipdataError(f"{self.root} holds other files. Name a new --recordings folder.")
        if is_dataset_new and self.takes():
            raise LipdataError(
                f"{self.root} holds takes, but {dataset} is not a dataset. To use them, run "
                f"`lipdata prepare {quoted(self.manifest)} {quoted(dataset)}` first. To start "
                "afresh, name a new --recordings folder."
            )

    def save(self, speaker: str, word: str, video: bytes) -> Path:
        """A take is unused until it is kept, so a kill never lets an unjudged one in."""
        name = _escaped(speaker)
        path = self.root / name / _UNUSED / _escaped(word) / f"{name}_{_now()}.webm"
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(video)
        return path

    def keep(self, unused: Path) -> Path:
        return _move(unused, unused.parents[2] / unused.parent.name)

    def discard(self, kept: Path) -> Path:
        return _move(kept, kept.parents[1] / _UNUSED / kept.parent.name)

    def new_log(self, speaker: str) -> Path:
        return self.root / _escaped(speaker) / f"prompts_{_now()}.csv"

    def takes(self) -> list[Path]:
        paths = *self.root.glob("*/*/*.webm"), *self.root.glob(f"*/{_UNUSED}/*/*.webm")
        return sorted(path for path in paths if not is_litter(path.name))

    def write_manifest(self, has_withdrawn: Callable[[str], bool]) -> int:
        """Returns its rows. Unused takes are `dropped`, which sets aside any that is stored."""
        rows = [
            (path.as_posix(), unquote(path.parent.name), speaker, "yes" * (_UNUSED in path.parts))
            for path in (take.relative_to(self.root) for take in self.takes())
            if not has_withdrawn(speaker := unquote(path.parts[0]))
        ]
        if rows:
            write_table(self.manifest, ("path", "label", "speaker", "dropped"), rows, True)
        else:
            delete(self.manifest, missing_ok=True)
        return len(rows)


def _escaped(name: str) -> str:
    """One folder's name on any system. `unquote` gives the name back."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)


def _now() -> str:
    return datetime.now().strftime("%Y%m%d-%H%M%S-%f")[:-3]


def _move(path: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    publish(path, folder / path.name)
    return folder / path.name
