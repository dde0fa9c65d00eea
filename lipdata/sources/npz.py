"""The TCN trainer's crops: `LABEL/{train,val,test}/STEM.npz`, with an optional `labels.txt`."""

from pathlib import Path

from lipdata.errors import SourceError
from lipdata.sources.lrw import word_and_split
from lipdata.sources.names import name_speakers_by_prefix, tidy
from lipdata.sources.records import Conventions, Listing
from lipdata.sources.tree import walk
from lipdata.tables.reading import read_text

LABELS_FILE = "labels.txt"


def list_npz(root: Path) -> Listing:
    tree = walk(root.absolute())
    if not tree.arrays:
        raise SourceError(
            f"{root} is neither a dataset (it has no dataset.json) nor a folder of "
            "LABEL/SPLIT/STEM.npz files. To crop videos, use `lipdata prepare`."
        )
    recordings = [*map(word_and_split, tree.arrays), *tree.closed]
    name_speakers_by_prefix(recordings)
    lines = read_text(root / LABELS_FILE).splitlines() if (root / LABELS_FILE).is_file() else []
    return Listing(
        tree.root,
        "the TCN trainer's .npz layout",
        recordings,
        Conventions(word_durations=True, mouth_crops=True),
        label_order=[tidy(line) for line in lines if line.strip()],
    )
