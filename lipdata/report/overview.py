"""The dataset's report: one page that shows what is in it and what is doubtful."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from lipdata.curate.selection import Selection
from lipdata.errors import LipdataError, quoted
from lipdata.pages.writing import check_page, write_page
from lipdata.report.distributions import MEANINGS, distributions
from lipdata.report.gallery import COLUMNS, Gallery
from lipdata.report.people import spread_attributes
from lipdata.report.ranking import rank
from lipdata.report.source_frames import SourceFrame, existing_folders, source_frames
from lipdata.report.split_review import review_splits
from lipdata.report.takes import count_takes
from lipdata.roi.flags import CHECKS
from lipdata.speakers.roster import Roster
from lipdata.store.dataset import Dataset
from lipdata.store.index import is_in
from lipdata.store.reviews import ACCEPTED
from lipdata.store.summary import count_flagged, summarise
from lipdata.vocabulary import captions

logger = logging.getLogger(__name__)

REPORT_FILE = "report.html"
MAX_REJECTIONS = 20_000
_ROOM = 21_000_000
"""Bytes for clips and rejections. With the other sections, a page stays under 25 MB."""
_TEMPLATE = Path(__file__).with_name("page") / "report.html"


@dataclass(frozen=True)
class Report:
    path: str
    bytes: int
    clips: int
    listed: int
    playing: int
    source_frames: int
    flagged: int
    rejected: int
    leaks: int
    """How many were found in the split in use."""
    not_checked: list[str]

    def __str__(self) -> str:
        return (
            f"Wrote {self.path} ({self.bytes / 1e6:.1f} MB). Open it in a browser.\n"
            f"{self.playing} of {self.clips} clips play. "
            f"Flagged: {self.flagged}. Rejected: {self.rejected}. Leaks found: {self.leaks}."
            + (f"\nNot checked: {', '.join(self.not_checked)}." if self.not_checked else "")
        )


def write_report(
    dataset: str | Path,
    output: str | Path | None = None,
    *,
    split_name: str | None = None,
    selection: Selection | None = None,
    sources: Sequence[str | Path] = (),
    landmark_frames: int = 24,
) -> Report:
    """Write `report.html` in the dataset's folder, or `output`.

    `selection` narrows the clips that are listed; the totals and checks stay the whole dataset's.
    `sources` are folders to look in for the videos, if those have moved.
    """
    data = Dataset(dataset, split_name)
    path = Path(output or Path(dataset) / REPORT_FILE)
    if not (output or os.access(data.path, os.W_OK)):
        raise LipdataError(f"{dataset} is read-only. Put the page elsewhere with --output.")
    check_page(path)
    folders = existing_folders(sources)
    summary = summarise(data)
    table = data.table("id", "source", "label", "speaker", "split", "flags", "review", "quality")
    chosen = _chosen(table, selection, data.roster)
    ranking = rank(table, chosen)
    splits = review_splits(data, set(chosen))
    rejections = sorted(data.rejected[:MAX_REJECTIONS], key=lambda rejection: rejection.reason)
    gallery = Gallery.of(data, ranking, splits.cited, _ROOM - len(repr(rejections).encode()))
    candidates = [p for p in (*ranking.examples, *ranking.others) if p in gallery.sprites]
    frames = source_frames(data, candidates, landmark_frames, folders)
    if gallery.unreadable:
        logger.warning("Some clips do not play. %s", gallery.unreadable[0])
    takes = count_takes(data)
    words = captions(takes.words, data.metadata.vocabulary)
    write_page(
        path,
        _TEMPLATE,
        title=data.path.resolve().name,
        summary=summary,
        shareable=partial(_without_paths, data),
        crop=data.crop,
        words=words,
        takes=takes,
        accepted=count_flagged(table.filter(is_in("review", [ACCEPTED]))),
        attributes=spread_attributes(data.roster, table),
        splits=splits,
        distributions=distributions(table),
        meanings=MEANINGS,
        gallery=gallery,
        chosen=len(chosen),
        frames=frames,
        wants_frames=landmark_frames > 0,
        rejections=rejections,
        script_data=_script_data(gallery, table, frames)
        | {"words": list(words.items()), "speakers": takes.speakers, "key": data.fingerprint},
    )
    return Report(
        str(path),
        path.stat().st_size,
        summary.clips,
        len(gallery.rows),
        len(gallery.sprites),
        len(frames),
        summary.flagged,
        summary.rejected,
        splits.leaks,
        [skipped.check for skipped in splits.not_checked],
    )


def _without_paths(data: Dataset, message: object) -> str:
    """A page gets sent to others, and a path can name its owner, so placeholders stand in."""
    places = {folder.path: "VIDEOS" for folder in data.metadata.folders if folder.path}
    places[str(data.path)] = "DATASET"
    text = str(message)
    for path in sorted(places, key=len, reverse=True):
        text = re.sub(
            rf"(?:{re.escape(quoted(path))}|{re.escape(path)})(?![\w-])", places[path], text
        )
    return text


def _chosen(table: pa.Table, selection: Selection | None, roster: Roster) -> list[int]:
    numbered = table.append_column("position", pa.array(range(len(table)), pa.int64()))
    return (selection.rows(numbered, roster) if selection else numbered)["position"].to_pylist()


def _script_data(
    gallery: Gallery, table: pa.Table, frames: dict[int, SourceFrame]
) -> dict[str, Any]:
    qualities = table["quality"].take(pa.array(gallery.sprites, pa.int64())).to_pylist()
    shown = {
        position: {
            "sprite": vars(picture),
            "quality": [_rounded(quality[check.measure]) for check in CHECKS],
            "frame": vars(frames[position]) if position in frames else None,
        }
        for (position, picture), quality in zip(gallery.sprites.items(), qualities, strict=True)
    }
    return {
        "columns": COLUMNS,
        "rows": [(position, *row) for position, row in gallery.rows.items()],
        "shown": shown,
        "checks": [(check.flag, MEANINGS[check.measure]) for check in CHECKS],
    }


def _rounded(value: float | None) -> str | None:
    return None if value is None else f"{value:.4g}"
