"""A model's calibration, as its run and its ONNX file both hold it."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from lipmodels.calibration.word_distance import WordDistance


@dataclass(frozen=True)
class Calibration:
    temperature: Annotated[float, Meta(gt=0)]
    """The logits are divided by this, so that their softmax gives true probabilities."""
    distance: WordDistance
    reads_logits: bool
    """The distance is measured on the logits, since the network has no usable features."""
    greatest_distance: float | None
    """A clip that is further than this from its word is taken for a word that is not known.
    None if too few validation clips were read rightly to tell."""
    least_motion: float
    """A mouth whose `peak_motion` is less than this is still."""
    longest_word: int
    """The frames that nearly all of its words fit into, or 0 if the dataset does not tell."""
    clips: int
    """The number of validation clips behind the temperature and the greatest distance."""
