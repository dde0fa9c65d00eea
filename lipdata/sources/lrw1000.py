"""LRW-1000: mouth crops in `images/ID/N.jpg`, and a list of timed words for each split."""

import csv
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.sources.manifest import bad_row, relative_source, seconds
from lipdata.sources.records import Conventions, Listing, Recording
from lipdata.tables.reading import read_text

_LISTS = {"train": "info/trn_1000.txt", "val": "info/val_1000.txt", "test": "info/tst_1000.txt"}


def is_lrw1000(root: Path) -> bool:
    return any((root / name).is_file() for name in _LISTS.values())


def list_lrw1000(root: Path) -> Listing:
    if not is_lrw1000(root):
        raise SourceError(
            f"{root} has none of {', '.join(_LISTS.values())}. Name LRW-1000's top folder."
        )
    recordings = []
    for split, name in _LISTS.items():
        lines = read_text(root / name).splitlines() if (root / name).is_file() else []
        for number, cells in enumerate(csv.reader(lines), 1):
            try:
                recordings += [_recording(root, cells, split)] if cells else []
            except ValueError as error:
                recordings.append(bad_row(name, number, str(error)))
    return Listing(
        root, "LRW-1000", recordings, Conventions(first_image=1), precropped=True, corpus="lrw1000"
    )


def _recording(root: Path, cells: list[str], split: str) -> Recording:
    if len(cells) != 5:
        raise ValueError("it is not `id,hanzi,pinyin,start,end`")
    identifier, hanzi, pinyin, start, end = (cell.strip() for cell in cells)
    folder = root / "images" / identifier
    source = relative_source(folder, root)
    return Recording(
        str(folder), source, pinyin, None, split, seconds(start), seconds(end), {"hanzi": hanzi}
    )
