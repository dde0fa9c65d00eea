"""Writing a sitting's takes as a manifest for `prepare`, or as a draft of one."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lipdata.clip import OFFSET_COLUMN
from lipdata.sources.paths import relative_source
from lipdata.tables.writing import Cell, write_table


@dataclass(frozen=True)
class Take:
    start: float
    end: float
    """Of the speech, in a player's seconds. Where the sound is out of step, they are the lips'."""
    found_by: str
    """`sound`, which the lips confirmed, or `lips` alone."""
    label: str | None = None
    """Given only when its word is sure."""
    guess: str | None = None
    """Its likeliest word when that is not sure."""


@dataclass(frozen=True)
class TakeTable:
    manifest: Path
    video: Path
    speaker: str | None
    sound_delay: float
    """Seconds by which the sound is later than the lips, for `prepare --audio` to undo."""

    def write_manifest(self, takes: list[Take], any_word: str, overwrite: bool) -> None:
        """Takes without a label are left out.

        A manifest that this one replaces may have put them in the dataset. They then keep a row
        that is marked `dropped`, which sets their clips aside. Even that row needs a word.
        """
        lists_unused = self.manifest.exists() and not all(take.label for take in takes)
        rows = [
            self._row(take, label=take.label or take.guess or any_word)
            | ({"dropped": None if take.label else "yes"} if lists_unused else {})
            for take in takes
            if take.label or lists_unused
        ]
        _write(self.manifest, rows, overwrite)

    def write_draft(self, takes: list[Take]) -> Path:
        """It gets a new name each time, since someone may have corrected an earlier draft."""
        stem, suffix = self.manifest.stem, self.manifest.suffix
        names = (f"{stem}.draft{f'-{n}' * (n > 1)}{suffix}" for n in count(1))
        draft = next(path for path in map(self.manifest.with_name, names) if not path.exists())
        rows = [
            {"take": number, **self._row(take, label=None, guess=take.guess)}
            for number, take in enumerate(takes, 1)
        ]
        _write(draft, rows, overwrite=False)
        return draft

    def _row(self, take: Take, **words: Cell) -> dict[str, Cell]:
        video, folder = (
            self.video.parent.resolve() / self.video.name,
            self.manifest.parent.resolve(),
        )
        row = {"path": relative_source(video, folder), **words, "speaker": self.speaker}
        row |= {"start": take.start, "end": take.end}
        return row | ({OFFSET_COLUMN: self.sound_delay} if self.sound_delay else {})


def _write(path: Path, rows: list[dict[str, Cell]], overwrite: bool) -> None:
    write_table(path, list(rows[0]), [list(row.values()) for row in rows], overwrite)
