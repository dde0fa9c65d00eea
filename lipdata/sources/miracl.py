"""MIRACL-VC1: `SPEAKER/{words,phrases}/ITEM/TAKE/color_001.jpg`, with depth images beside."""

from lipdata.sources.records import Conventions, Listing, Recording
from lipdata.sources.tree import Entry, Tree

_FPS = 15
_ITEMS = {
    "words": "Begin,Choose,Connection,Navigation,Next,Previous,Start,Stop,Hello,Web",
    "phrases": "Stop navigation,Excuse me,I am sorry,Thank you,Good bye,I love this game,"
    "Nice to meet you,You are welcome,How are you,Have a good time",
}
_LABELS = {
    (kind, f"{number:02d}"): label
    for kind, labels in _ITEMS.items()
    for number, label in enumerate(labels.split(","), 1)
}


def is_miracl(tree: Tree) -> bool:
    return 2 * sum(map(_conforms, tree.takes)) > len(tree.takes)


def list_miracl(tree: Tree) -> Listing:
    return Listing(tree.root, "MIRACL-VC1", list(map(_recording, tree.drain())), Conventions(_FPS))


def _conforms(entry: Entry) -> bool:
    return len(entry.folders) >= 3 and entry.folders[-2] in _ITEMS and entry.name.isdigit()


def _recording(entry: Entry) -> Recording:
    if not _conforms(entry):
        return entry.unlabelled("It is not in SPEAKER/words/ITEM/TAKE. Move it there.")
    speaker, kind, item = entry.folders[-3:]
    return entry.recording(_LABELS.get((kind, item), item), speaker)
