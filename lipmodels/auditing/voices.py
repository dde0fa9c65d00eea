"""Which word each clip sounds like, going by its speaker's other takes."""

from collections import defaultdict

import numpy as np

from lipdata.arrays import Floats, Mask
from lipdata.progress import progress_bar
from lipdata.sittings.distances import warped
from lipdata.sittings.take_features import stored_sound_features
from lipdata.store.dataset import Dataset
from lipmodels.loading import Positions

_MOST_EXAMPLES = 12
"""Of each word by one speaker, so that time grows no faster than the dataset."""
_NEAREST = 3
"""Takes that a word's distance is the mean of. One alone might itself be mislabelled."""
_TAKES_AT_ONCE = 256


def sound_evidence(data: Dataset, classes: Positions, words: int) -> tuple[Floats, Mask]:
    """(clips, words), higher for a word that the clip sounds like; and the clips that this is for.

    Sound cannot dispute a clip whose speaker has no other take of its word, so that row is 0.
    Clips of unknown speakers are compared with each other.
    """
    by_speaker = defaultdict(list)
    heard, speakers = np.flatnonzero(data.has_audio), data.column("speaker")
    for position in heard:
        by_speaker[speakers[position]].append(position)
    evidence, compared = np.zeros((len(data), words), np.float32), np.zeros(len(data), bool)
    with progress_bar(len(heard), "Comparing sound", "clip", transient=True) as bar:
        for own in map(np.array, by_speaker.values()):
            examples = np.concatenate(
                [own[classes[own] == word][:_MOST_EXAMPLES] for word in np.unique(classes[own])]
            )
            known = _features(data, examples)
            for takes in np.array_split(own, range(_TAKES_AT_ONCE, len(own), _TAKES_AT_ONCE)):
                distances = warped(_features(data, takes), known)
                distances[takes[:, None] == examples] = np.nan
                likeness = -np.log(_by_word(distances, classes[examples], words) + 1e-6)
                usable = np.isfinite(likeness[np.arange(len(takes)), classes[takes]])
                likeness = likeness[usable] - np.nanmedian(likeness[usable], axis=1, keepdims=True)
                evidence[takes[usable]], compared[takes] = np.nan_to_num(likeness), usable
                bar.update(len(takes))
    return evidence, compared


def _features(data: Dataset, positions: Positions) -> Floats:
    takes = data.take(positions)
    spans = enumerate(zip(takes.column("word"), takes.column("length"), strict=True))
    return np.stack([stored_sound_features(np.asarray(takes.audio(n)), *span) for n, span in spans])


def _by_word(distances: Floats, classes: Positions, words: int) -> Floats:
    """The mean distance to each word's nearest takes, or NaN for a word that has none."""
    means = np.full((len(distances), words), np.nan, np.float32)
    for word in np.unique(classes):
        nearest = np.ma.masked_invalid(np.sort(distances[:, classes == word])[:, :_NEAREST])
        means[:, word] = nearest.mean(axis=1).filled(np.nan)
    return means
