"""The checks on what the sides and classes are made of. None of them finds a leak."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from lipdata.arrays import Mask
from lipdata.errors import listing
from lipdata.splits.assignment import Assignment, expected_parts
from lipdata.splits.clips import NONE, Clips, Coded
from lipdata.store.columns import Numbers
from lipdata.validation.findings import Finding, Sides

_IMBALANCE = 3
"""The commonest class may have this many times the clips of the rarest."""
_SKEW, _SIGMAS = 2, 3
_TELLING_SHARE = 0.2
_COINCIDENCE = 0.15


def coverage(sides: Sides, split: Assignment) -> Iterator[Finding]:
    """Finds empty sides, and clips that the split lacks or has lost."""
    sizes = np.bincount(split.parts[split.parts != NONE], minlength=len(split.names))
    empty = [split.names[part] for part in expected_parts(split.provenance) if not sizes[part]]
    if not (empty or sizes[1:].any()):
        empty = split.names[1:]
    if empty:
        remedy = f"Record more speakers, or {_split_again(sides)}."
        yield Finding("empty_side", False, f"No clip is in {listing(empty)}.", remedy, sides=empty)
    if len(rows := np.flatnonzero(split.parts == NONE)):
        message = f"{len(rows)} clips are on no side, so they are neither trained on nor scored."
        yield sides.finding("unassigned", False, message, _unassigned_remedy(sides, split), rows)
    lost = split.absent.filter(pc.field("part").is_valid())["id"].to_pylist()
    if lost and split.is_fixed:
        yield Finding(
            "lost_clips",
            False,
            f"{len(lost)} of the split's clips are no longer in the dataset, "
            "so new scores are not comparable with published ones.",
            f"Say so wherever you report scores, or {_split_again(sides)}.",
            clips=lost,
        )


def _split_again(sides: Sides, *options: str) -> str:
    return f"make another split with {sides.command('split', '--name NAME', *options)}"


def _unassigned_remedy(sides: Sides, split: Assignment) -> str:
    if split.is_fixed:
        return f"To use them, {_split_again(sides)}."
    naming = sides.command("relabel", "--clip SOURCE_OR_ID --to-speaker NAME")
    return (
        f"Name any unknown speakers with {naming}, then run {sides.command('split')} again. "
        "A clip gets no side if its copies or its speaker's other clips are on two."
    )


def classes_by_side(sides: Sides) -> Iterator[Finding]:
    label, side = sides.clips.label, sides.side
    assigned = side.codes != NONE
    counts = np.zeros((len(side.names), len(label.names)), int)
    np.add.at(counts, (side.codes[assigned], label.codes[assigned]), 1)
    totals = counts.sum(axis=0)
    remedy = f"Have every speaker record every word, or {_split_again(sides, '--seed N')}."
    for name, held in zip(side.names, counts, strict=True):
        for kind, classes, message in (
            ("missing_class", (held == 0) & (totals > 0) & held.any(), "has no clip of"),
            ("imbalance", _skewed(held, totals - held), "has far more or less than its share of"),
        ):
            if words := sorted(label.names[code] for code in np.flatnonzero(classes)):
                message = f"{name} {message} {listing(words)}."
                yield Finding(kind, False, message, remedy, labels=words, sides=[name])


def _skewed(here: Numbers, elsewhere: Numbers) -> Mask:
    """Classes whose share of one side is far from their share of the rest, and not by chance."""
    sizes = np.maximum([here.sum(), elsewhere.sum()], 1)
    one, other, overall = here / sizes[0], elsewhere / sizes[1], (here + elsewhere) / sizes.sum()
    by_chance = np.sqrt(overall * (1 - overall) * (1 / sizes).sum())
    is_far = np.maximum(one, other) > _SKEW * np.minimum(one, other)
    return (np.minimum(one, other) > 0) & is_far & (abs(one - other) > _SIGMAS * by_chance)


def class_sizes(clips: Clips) -> Iterator[Finding]:
    counts, names = np.bincount(clips.label.codes), clips.label.names
    if rare := sorted(np.flatnonzero(_IMBALANCE * counts < counts.max()), key=counts.__getitem__):
        sizes = listing([f"{names[code]} has {counts[code]}" for code in rare])
        message = f"{names[counts.argmax()]} has {counts.max()} clips, but {sizes}."
        remedy = "Record more of the rare words, and look at accuracy by word as well as overall."
        yield Finding("imbalance", False, message, remedy, labels=[names[code] for code in rare])


def camera_formats(clips: Clips) -> Coded:
    """Frame rates are rounded, since phones vary theirs from take to take."""
    width, height, fps, codec = clips.read("camera").flatten()
    rate = pc.multiply(pc.round(pc.divide(fps, 5)), 5)
    width, height, rate = (column.cast("string") for column in (width, height, rate))
    pieces = width, "x", height, " ", codec, " at about ", rate, " fps"
    return Coded.of(pc.binary_join_element_wise(*pieces, ""))


def confounds(sides: Sides, trait: Coded, kind: str, noun: str) -> Iterator[Finding]:
    """Finds values of `trait` that occur with only one word, or supply all of a word's clips."""
    label, known = sides.clips.label, trait.codes != NONE
    words, values = label.codes[known], trait.codes[known]
    cells, counts = np.unique(values * len(label.names) + words, return_counts=True)
    value, word = np.divmod(cells, len(label.names))
    of_word, of_value = np.bincount(label.codes)[word], np.bincount(values)[value]
    other_words = len(values) - np.bincount(words)[word]
    elsewhere = (of_value - counts) / np.maximum(1, other_words)
    sole_word = (counts == of_value) & (counts >= _TELLING_SHARE * of_word)
    sole_value = (counts == of_word) & (elsewhere <= 0.5) & (elsewhere**counts < _COINCIDENCE)
    suspects = defaultdict(list)
    for cell in np.flatnonzero((sole_word | sole_value) & (counts > 1) & (other_words > 0)):
        suspects[value[cell], bool(sole_word[cell])].append(word[cell])
    for (code, is_sole_word), theirs in suspects.items():
        rows = np.flatnonzero(trait.codes == code)
        rows = rows[np.isin(label.codes[rows], theirs)]
        who, what = f"{noun} {trait.names[code]}", listing(label.among(rows))
        fact = f"Only {what} has clips from {who}"
        if not is_sole_word:
            fact = f"Every clip of {what} is from {who}"
        message = f"{fact}, so a model can learn the {noun} in place of the word."
        yield sides.finding(kind, False, message, f"Record every word with every {noun}.", rows)
