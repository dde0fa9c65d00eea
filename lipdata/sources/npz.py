"""The TCN trainer's crops: `LABEL/{train,val,test}/STEM.npz`, with an optional `labels.txt`."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from lipdata.errors import SourceError
from lipdata.sources.lrw import word_and_split
from lipdata.sources.names import tidy
from lipdata.sources.records import Conventions, Listing
from lipdata.sources.speakers import name_speakers
from lipdata.sources.tree import walk
from lipdata.tables.reading import read_text

LABELS_FILE = "labels.txt"
WORDS_FILE = "words.json"
"""lipdata's export lists each folder's word here, as a folder's name cannot hold every text."""


def list_npz(root: Path) -> Listing:
    tree = walk(root.absolute())
    if not tree.arrays:
        raise SourceError(
            f"{root} is neither a dataset (it has no dataset.json) nor a folder of "
            "LABEL/SPLIT/STEM.npz files. To crop videos, use `lipdata prepare`."
        )
    recordings = [*map(word_and_split, tree.arrays), *tree.closed]
    name_speakers(recordings, may_ask=False)
    word_of = _word_finder(root)
    for recording in recordings:
        recording.label = recording.label and word_of(recording.label)
    return Listing(
        tree.root,
        "the TCN trainer's .npz layout",
        recordings,
        Conventions(word_durations=True, mouth_crops=True),
        label_order=read_labels(root / LABELS_FILE) if (root / LABELS_FILE).is_file() else [],
    )


def read_labels(path: Path) -> list[str]:
    """The words of the trainer's `--label-path` file, by class number. It lists folder names."""
    word_of = _word_finder(path.parent)
    return [word_of(tidy(line)) for line in read_text(path).splitlines() if line.strip()]


def _word_finder(root: Path) -> Callable[[str], str]:
    """Exports of release 0.1 have no list of words, and only percent-encode them."""
    path = root / WORDS_FILE
    try:
        listed = json.loads(path.read_bytes()) if path.is_file() else {}
        words = {tidy(folder): tidy(word) for folder, word in listed.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise SourceError(f"{path} does not map folders to words. Correct or remove it.") from error
    return lambda folder: words.get(folder, unquote(folder))
